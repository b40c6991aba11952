"""A photo, a TIFF or a PDF as pages of pictures, from a file, from its bytes or from an array."""

import hashlib
import io
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from faceward_core.errors import InputError
from faceward_core.files import check_input
from faceward_core.media import pdf, photos
from faceward_core.media.photos import Scan

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | np.ndarray
DOCUMENT_SUFFIXES = photos.PHOTO_SUFFIXES | {".pdf"}
MAX_PAGES = 500
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101
# PDFium does not bear two threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Document:
    """`sha256` is that of the very bytes that the pages are read from. An array's is that of its values."""

    name: str
    sha256: str
    _readers: Sequence[Callable[[], list[Scan]]]

    @property
    def pages(self) -> int:
        return len(self._readers)

    def scans(self, page: int) -> list[Scan]:
        """Pages count from 1."""
        with _ONE_AT_A_TIME:
            return self._readers[page - 1]()


def name_of(source: Source) -> str:
    """One line of valid text, whatever the file is called."""
    if not isinstance(source, str | os.PathLike):
        return "<array>" if isinstance(source, np.ndarray) else "<bytes>"
    name = os.fspath(source).encode(errors="backslashreplace").decode()
    return name.replace("\n", r"\n").replace("\r", r"\r")


def open_document(source: Source) -> Document:
    name = name_of(source)
    if isinstance(source, np.ndarray):
        scan = _from_array(name, source)
        return Document(name, hashlib.sha256(source.tobytes()).hexdigest(), [lambda: [scan]])
    content = _read(Path(source)) if isinstance(source, str | os.PathLike) else bytes(memoryview(source))
    photos.check_bytes(name, len(content))
    with _ONE_AT_A_TIME:
        is_pdf = pdf.is_pdf(content)
        pages = range(pdf.count_pages(name, content)) if is_pdf else _frames(name, content)
    if not 0 < len(pages) <= MAX_PAGES:
        raise InputError(name, f"is over the limit of {MAX_PAGES} pages" if pages else "has no pages")
    readers = [partial(pdf.read_page if is_pdf else _read_frame, name, content, page) for page in pages]
    return Document(name, hashlib.sha256(content).hexdigest(), readers)


def _read(path: Path) -> bytes:
    try:
        check_input(path)
        photos.check_bytes(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(path, f"could not be read: {error.strerror}") from error


def _frames(name: str, content: bytes) -> Sequence[int]:
    """Only a TIFF's further frames are pages. Other formats keep previews, depth maps and animations there."""
    with photos.open_picture(name, io.BytesIO(content)) as picture:
        if picture.format != "TIFF":
            return [picture.tell()]
        pages: list[int] = []
        for frame in range(2 * MAX_PAGES + 1):
            try:
                picture.seek(frame)
            except EOFError:
                return pages or [0]
            if not picture.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:  # type: ignore[attr-defined]
                pages.append(frame)
        return range(MAX_PAGES + 1)


def _read_frame(name: str, content: bytes, frame: int) -> list[Scan]:
    with photos.open_picture(name, io.BytesIO(content)) as picture:
        picture.seek(frame)
        photos.check_pixels(name, *picture.size)
        encoding = photos.encoding_of(picture, len(content))
        return [Scan(photos.upright_pixels(picture), encoding)]


def _from_array(name: str, array: np.ndarray) -> Scan:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        wanted = "uint8 of shape (height, width), (height, width, 3) for RGB or (height, width, 4) for RGBA"
        raise InputError(name, f"is {array.dtype} of shape {array.shape}, and must be {wanted}")
    photos.check_pixels(name, *array.shape[:2])
    picture = Image.fromarray(array)
    return Scan(photos.upright_pixels(picture), photos.encoding_of(picture, array.size))
