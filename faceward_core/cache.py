"""The cache of faces and models. It holds people's faces, so only its owner may read it."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path
from safetensors import SafetensorError

from faceward_core.errors import InputError
from faceward_core.files import atomic_output, file_digest, write_text

Content = TypeVar("Content")


def cache_root() -> Path:
    # Always a folder of our own, so that clearing it cannot touch the user's other files.
    chosen = os.environ.get("FACEWARD_CACHE")
    return Path(chosen).absolute() / "faceward" if chosen else user_cache_path("faceward")


def cache_folder(kind: str) -> Path:
    root = cache_root()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / kind).mkdir(exist_ok=True)
    return root / kind


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def cached(kind: str, name: str, write: Callable[[Path], object], read: Callable[[Path], Content]) -> Content:
    """What `read` makes of the entry `name`. `write` makes the entry if it is missing or `read` fails on it.

    Of several processes, one makes it.
    """
    entry = cache_folder(kind) / name
    with FileLock(f"{entry}.lock"):
        if entry.exists():
            with suppress(InputError, SafetensorError, LookupError, TypeError, ValueError):
                return read(entry)
        with atomic_output(entry) as partial:
            try:
                write(partial)
            except SafetensorError as error:  # its form of a full disk
                raise OSError(str(error)) from error
        return read(entry)


def cached_file(kind: str, name: str, write: Callable[[Path], object]) -> Path:
    """The path of an entry that is opened later, such as a video. A checksum beside it tells damage."""
    checksum = cache_folder(kind) / f"{name}.sha256"

    def write_with_checksum(partial: Path) -> None:
        write(partial)
        write_text(checksum, file_digest(partial))

    def verified(entry: Path) -> Path:
        if not checksum.exists() or checksum.read_bytes() != file_digest(entry).encode():
            raise InputError(entry, "is damaged")
        return entry

    return cached(kind, name, write_with_checksum, verified)


def clear_cache() -> int:
    """Delete the cache, and return the number of bytes freed."""
    root = cache_root()
    if not root.exists():
        return 0
    size = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
    shutil.rmtree(root)
    return size
