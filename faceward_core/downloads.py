"""Model files that are fetched from their authors on first use, and checked against a pinned SHA-256."""

import bz2
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from faceward_core.cache import cached
from faceward_core.errors import InputError
from faceward_core.files import file_digest
from faceward_core.progress import tell

OFFLINE_SWITCH = "FACEWARD_OFFLINE"
TIMEOUT_SECONDS = 10
# Whatever answers at the address, such as a hotel's login page, may not fill the memory.
MAX_BYTES = 2**26


class DownloadError(InputError):
    """The file is not at hand, and could not be fetched."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.reason = reason
        self.cause = f"could not be downloaded ({reason}); put it in a folder and pass --face-models"


def is_offline() -> bool:
    return os.environ.get(OFFLINE_SWITCH, "") not in ("", "0")


@contextmanager
def offline() -> Iterator[None]:
    """Nothing is downloaded inside the block, nor by the processes that it starts."""
    before = os.environ.get(OFFLINE_SWITCH, "")
    os.environ[OFFLINE_SWITCH] = "1"
    try:
        yield
    finally:
        os.environ[OFFLINE_SWITCH] = before


def models_folder(models: Path | str | None) -> Path | None:
    """The folder of face models that the user named, as an argument or in FACEWARD_FACE_MODELS."""
    named = models or os.environ.get("FACEWARD_FACE_MODELS")
    if named and not Path(named).is_dir():
        raise InputError(named, "no such folder of face models")
    return Path(named) if named else None


@dataclass(frozen=True)
class ModelFile:
    name: str
    url: str
    sha256: str
    """Of the file itself, which an address that ends in .bz2 holds packed."""

    def fetch(self, models: Path | str | None = None) -> Path:
        """From the user's folder, or else from the cache, or else from the address."""
        folder = models_folder(models)
        if folder and (folder / self.name).is_file():
            return self._verified(folder / self.name)
        return cached("models", self.name, lambda entry: entry.write_bytes(self._download()), self._verified)

    def _verified(self, path: Path) -> Path:
        if file_digest(path) != self.sha256:
            raise InputError(path, f"is damaged, or is not the file at {self.url}")
        return path

    def _download(self) -> bytes:
        if is_offline():
            raise DownloadError(self.name, f"{OFFLINE_SWITCH} is set")
        tell(f"Downloading {self.url}")
        try:
            with urlopen(self.url, timeout=TIMEOUT_SECONDS) as response:
                content = response.read(MAX_BYTES)
            if self.url.endswith(".bz2"):
                content = bz2.BZ2Decompressor().decompress(content, MAX_BYTES)
        except (OSError, HTTPException) as error:
            raise DownloadError(self.name, str(getattr(error, "reason", error))) from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise DownloadError(self.name, "what arrived has the wrong SHA-256")
        return content
