"""Checks on inputs and outputs, and outputs that appear whole or not at all."""

import hashlib
import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faceward_core.errors import InputError

_HEAD_BYTES = 2**16


def as_paths(names: str | Path | Iterable[str | Path] | None) -> list[Path]:
    """One name, several or none."""
    return [Path(names)] if isinstance(names, str | Path) else list(map(Path, names or ()))


def check_input(path: Path) -> None:
    if not path.exists():
        raise InputError(path, "no such file")
    if path.is_dir():
        raise InputError(path, "is a folder, not a file")
    if path.stat().st_size == 0:
        raise InputError(path, "the file is empty")


def check_output(
    path: Path,
    inputs: Iterable[Path] = (),
    *,
    overwrite: bool = False,
    is_ours: Callable[[Path], bool] = lambda path: False,
) -> None:
    """Refuse, before any work is done, an output file that would lose data or cannot be written.

    Without `overwrite`, an existing file is replaced only if `is_ours` knows it for this command's own output.
    """
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(path, "is also an input, and inputs are never overwritten")
        if not path.is_file():
            raise InputError(path, "is a device or a pipe; name a file to write")
        # The mode, because root may write anything.
        if not overwrite and not path.stat().st_mode & stat.S_IWUSR:
            raise InputError(path, "is write-protected; pass --overwrite to replace it")
        if not overwrite and not is_ours(path):
            raise InputError(
                path, "exists, and this command did not write it; pass --overwrite to replace it"
            )
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(path, f"cannot be written, because {parent} is not a writable folder")


def marked(pattern: str) -> Callable[[Path], bool]:
    """For `is_ours`: whether the regular expression occurs near the start of a file."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as stream:
            return re.search(pattern.encode(), stream.read(_HEAD_BYTES)) is not None

    return is_ours


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block succeeds.

    What `kill -9` or a power cut left of an earlier try is removed. A run that is still writing it then fails.
    """
    # A hash, because the name itself may be as long as names can be.
    scratch = path.with_name(f".partial-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}")
    own = scratch / secrets.token_hex(6)
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        own.mkdir(parents=True)
        partial = own / f"partial{path.suffix}"
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(path, f"could not be written: {error.strerror or error}") from error
    finally:
        shutil.rmtree(own, ignore_errors=True)
        with suppress(OSError):
            scratch.rmdir()


def check_new_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(path, "already exists and is not an empty folder")
    check_output(path / "any")


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_output`, for a folder that must be new or empty."""
    check_new_folder(path)
    with atomic_output(path.resolve()) as partial:
        partial.mkdir()
        yield partial
        if path.exists():  # Windows replaces no folder, not even an empty one
            path.resolve().rmdir()


def write_text(path: Path, text: str) -> None:
    with atomic_output(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_shared_text(path: Path, make: Callable[[], str]) -> None:
    """For a summary that each task of a job array writes when it ends: one at a time, so the last knows all."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        write_text(path, make())


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def files_under(folder: Path, suffixes: Iterable[str] | None = None) -> list[Path]:
    """The visible files below `folder`, or those with one of the lower-case suffixes in any letter case."""
    wanted = None if suffixes is None else set(suffixes)
    return sorted(
        path
        for path in folder.rglob("*")
        if (wanted is None or path.suffix.lower() in wanted)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
