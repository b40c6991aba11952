"""The pictures on a PDF's pages. PDFium runs no scripts here, and serves one thread at a time."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import combinations

import numpy as np
from pypdfium2 import PdfBitmap, PdfDocument, PdfImage, PdfiumError, PdfMatrix, PdfPage, raw

from faceward_core.errors import InputError
from faceward_core.media.photos import Encoding, Scan, check_pixels, encoding_of, open_picture

# A page that has to be drawn gets its finest picture's resolution, within these limits.
_DOTS_PER_INCH, _MAX_DRAWN_PIXELS = (150, 600), 40e6
_POINTS_PER_INCH = 72
# Rules and bullets are smaller than this many pixels a side.
_SMALLEST_SIDE = 8
_MAX_SEPARATE_PICTURES, _MAX_SEPARATE_PIXELS = 50, 100e6
# Either can lay a picture over the page.
_COVERING_ANNOTATIONS = (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WIDGET)


def is_pdf(content: bytes) -> bool:
    return content[:1024].lstrip(b"\xef\xbb\xbf \t\r\n\0").startswith(b"%PDF-")


def count_pages(name: str, content: bytes) -> int:
    with _opened(name, content) as document:
        return len(document)


def read_page(name: str, content: bytes, index: int) -> list[Scan]:
    """The embedded pictures, pixel for pixel; or the page as a viewer draws it, where they are not what it shows."""
    with _opened(name, content) as document:
        page = document[index]
        images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        for image in images:
            check_pixels(name, *image.get_px_size())
        images = [image for image in images if min(image.get_px_size()) >= _SMALLEST_SIDE]
        if not images or not _stand_alone(images) or _may_be_covered(page):
            return [_drawn(name, page, images)]
        images.sort(key=lambda image: (-round(_bounds(image)[3]), _bounds(image)[0]))
        return [
            Scan(_pixels(image.get_bitmap()), _encoding(name, image), _pitches(image)[0]) for image in images
        ]


@contextmanager
def _opened(name: str, content: bytes) -> Iterator[PdfDocument]:
    try:
        with closing(PdfDocument(content)) as document:
            document.init_forms()
            yield document
    except PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        cause = "needs a password; save a copy without one" if locked else f"is a damaged PDF: {error}"
        raise InputError(name, cause) from error


def _placement(image: PdfImage) -> PdfMatrix:
    """From the unit square to the page, through the groups that hold the picture."""
    matrix, group = image.get_matrix(), image.container
    while group is not None:
        matrix, group = matrix.multiply(group.get_matrix()), group.container
    return matrix


def _bounds(image: PdfImage) -> np.ndarray:
    """Left, bottom, right and top."""
    return np.array(_placement(image).on_rect(0, 0, 1, 1))


def _pitches(image: PdfImage) -> np.ndarray:
    """The width and the height of a pixel, in points."""
    return np.linalg.norm(np.reshape(_placement(image).get()[:4], (2, 2)), axis=1) / image.get_px_size()


def _stand_alone(images: list[PdfImage]) -> bool:
    """Scanners also write a page as strips or as layers, and editors stretch, tilt and mirror pictures."""
    pixels = sum(np.prod(image.get_px_size()) for image in images)
    if len(images) > _MAX_SEPARATE_PICTURES or pixels > _MAX_SEPARATE_PIXELS:
        return False
    for image in images:
        (a, b, c, d), (across, down) = _placement(image).get()[:4], _pitches(image)
        square_on = min(abs(a), abs(b)) <= 0.02 * max(abs(a), abs(b))
        if a * d <= b * c or not square_on or not np.isclose(across, down, rtol=0.03, atol=0):
            return False
    return not any(
        (np.maximum(one[:2], other[:2]) < np.minimum(one[2:], other[2:]) + 0.5).all()
        for one, other in combinations(map(_bounds, images), 2)
    )


def _may_be_covered(page: PdfPage) -> bool:
    kinds = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kinds.append(raw.FPDFAnnot_GetSubtype(annotation))
        raw.FPDFPage_CloseAnnot(annotation)
    return any(kind in _COVERING_ANNOTATIONS for kind in kinds)


def _drawn(name: str, page: PdfPage, images: list[PdfImage]) -> Scan:
    finest = min((_pitches(image).min() for image in images), default=0)
    dots = np.clip(_POINTS_PER_INCH / finest, *_DOTS_PER_INCH) if finest else _DOTS_PER_INCH[1] / 2
    scale = min(dots / _POINTS_PER_INCH, np.sqrt(_MAX_DRAWN_PIXELS / max(1, np.prod(page.get_size()))))
    pixels = _pixels(page.render(scale))
    # Drawing hides how hard the pictures were compressed, which the largest of them still tells.
    largest = max(images, key=lambda image: np.prod(image.get_px_size()), default=None)
    encoding = _encoding(name, largest) if largest else Encoding(0, 0, 0, 0.0)
    return Scan(pixels, replace(encoding, width=pixels.shape[1], height=pixels.shape[0]))


def _pixels(bitmap: PdfBitmap) -> np.ndarray:
    return np.array(bitmap.to_pil().convert("RGB"))


def _encoding(name: str, image: PdfImage) -> Encoding:
    if image.get_filters(skip_simple=True) != ["DCTDecode"]:
        width, height = image.get_px_size()
        return Encoding(width, height, 0, 0.0)
    jpeg = bytes(image.get_data(decode_simple=True))
    with open_picture(name, io.BytesIO(jpeg)) as picture:
        return encoding_of(picture, len(jpeg))
