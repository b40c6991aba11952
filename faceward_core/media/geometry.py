"""Give all frames of a video one size: without the borders that players hide, and as large as the first."""

import re
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import av

from faceward_core.media.filters import filter_chain


class Borders(NamedTuple):
    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0


def hidden_borders(stream: av.VideoStream) -> Borders:
    """What the container, as opposed to the codec, has players cut off."""
    if (side_data := getattr(stream.codec_context, "coded_side_data", None)) is not None:
        return Borders(*struct.unpack("<4I", side_data.get("frame_cropping", bytes(16))))
    # PyAV 18 shows it only in FFmpeg's description of the file.
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        description = stream.container.dumps_format()  # type: ignore[attr-defined]
    finally:
        av.logging.set_level(level)
    pattern = rf"Stream #0:{stream.index}\b(?:(?!Stream #).)*Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)"
    found = re.search(pattern, description, re.DOTALL)
    left, right, top, bottom = map(int, found.groups() if found else (0, 0, 0, 0))
    return Borders(top, bottom, left, right)


class Fitter:
    """Crops frames, and scales those of another size into the first one's, with black bars if need be."""

    def __init__(self, borders: Borders) -> None:
        self.borders = borders
        self.first: tuple[int, int, Fraction, str] | None = None
        self.resized_at: float | None = None
        self.form: tuple[int, int, str] | None = None
        self.apply: Callable[[av.VideoFrame], av.VideoFrame] | None = None

    def __call__(self, frame: av.VideoFrame, aspect: Fraction) -> av.VideoFrame:
        form = (frame.width, frame.height, frame.format.name)
        if form != self.form:
            filters = self._filters(frame, aspect or Fraction(1))
            self.form, self.apply = form, filter_chain(frame, *filters) if filters else None
        return self.apply(frame) if self.apply else frame

    def _filters(self, frame: av.VideoFrame, aspect: Fraction) -> list[tuple[str, str]]:
        top, bottom, left, right = self.borders
        width, height, filters = frame.width, frame.height, []
        if any(self.borders) and left + right < width and top + bottom < height:
            width, height = width - left - right, height - top - bottom
            filters.append(("crop", f"{width}:{height}:{left}:{top}:exact=1"))
        self.first = self.first or (width, height, aspect, frame.format.name)
        full_width, full_height, full_aspect, pixel_format = self.first
        if (width, height) != (full_width, full_height):
            self.resized_at = self.resized_at or frame.time
            wider = (width * aspect / height) / (full_width * full_aspect / full_height)
            inner = full_width * min(wider, Fraction(1)), full_height / max(wider, Fraction(1))
            # Padding works in whole chroma samples, so an odd size is reached by a last crop.
            filters += [
                ("scale", ":".join(str(max(2, round(side / 2) * 2)) for side in inner)),
                ("pad", f"{full_width + full_width % 2}:{full_height + full_height % 2}:-1:-1"),
                ("crop", f"{full_width}:{full_height}:0:0:exact=1"),
            ]
        if filters or frame.format.name != pixel_format:
            filters.append(("format", pixel_format))
        return filters
