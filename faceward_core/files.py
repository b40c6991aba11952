"""Checks on inputs, and outputs that appear whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from faceward_core.errors import InputError


def check_input(path: Path) -> None:
    if not path.exists():
        raise InputError(path, "no such file")
    if path.is_dir():
        raise InputError(path, "is a folder, not a file")
    if path.stat().st_size == 0:
        raise InputError(path, "the file is empty")


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, an output file that would replace an input or cannot be written."""
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(path, "is also an input, and inputs are never overwritten")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(path, f"cannot be written, because {parent} is not a writable folder")


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(path, f"could not be written: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Delete what `kill -9` or a power cut left of earlier tries at `path`. A run still writing it then fails."""
    for partial in path.parent.glob(f"{_partial_prefix(path)}*"):
        partial.unlink(missing_ok=True)


def _partial_prefix(path: Path) -> str:
    # A hash, because the name itself may be as long as names can be.
    return f".partial-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}-"


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_output`, for a folder that must be new or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(path, "already exists and is not an empty folder")
    partial = path.absolute().with_name(f".partial-{secrets.token_hex(6)}")
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(path.absolute())
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_output(path) as partial:
        partial.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def files_under(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """The visible files below `folder` with one of the lower-case suffixes, in any letter case."""
    wanted = set(suffixes)
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in wanted
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
