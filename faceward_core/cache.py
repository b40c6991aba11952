"""The cache of faces and models. It holds people's faces, so only its owner may read it."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from faceward_core.files import atomic_output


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


def cached_file(kind: str, name: str, write: Callable[[Path], object]) -> Path:
    """The cache entry `name`, made by `write` unless it exists. Of several processes, one makes it."""
    entry = cache_folder(kind) / name
    with FileLock(f"{entry}.lock"):
        if not entry.exists():
            with atomic_output(entry) as partial:
                write(partial)
    return entry


def clear_cache() -> int:
    """Delete the cache, and return the number of bytes freed."""
    root = cache_root()
    if not root.exists():
        return 0
    size = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
    shutil.rmtree(root)
    return size
