"""The errors that users see as one line."""

from pathlib import Path


class InputError(Exception):
    """A file could not be processed. The command exits with status 1."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class UsageError(ValueError):
    """The options do not make sense. The command exits with status 2."""
