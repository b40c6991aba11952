"""Give all frames of a video one size: without the borders that players hide, and as large as the largest."""

import re
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import av

from faceward_core.media.filters import filter_chain

# Each key frame that is looked at lies this many times as far into the video as the last.
_SPACING = 1.1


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


def larger_size(packets: Iterable[av.Packet], stream: av.VideoStream) -> tuple[int, int] | None:
    """The largest picture, in pixels of the first one's shape, unless that is the first. Browsers start small.

    Only key frames are decoded, and later ones further apart.
    """
    forms, due = [], 0.0
    with suppress(av.FFmpegError):  # whoever reads the frames says what is damaged
        for number, packet in enumerate(packets):
            if not packet.size or (packet.is_keyframe and number >= due):
                due, decoder = _SPACING * number, stream.codec_context
                with suppress(av.FFmpegError):
                    forms += [
                        (one.width, one.height, decoder.sample_aspect_ratio or 1) for one in packet.decode()
                    ]
    width, height, aspect = max(forms, key=lambda form: form[0] * form[1], default=(0, 0, 1))
    if not forms or (width, height) == forms[0][:2]:
        return None
    return round(width * aspect / forms[0][2]), height


class Fitter:
    """Crops frames, and scales them into `size` or else the first one's, with black bars if need be."""

    def __init__(self, borders: Borders, size: tuple[int, int] | None) -> None:
        self.borders, self.size = borders, size
        self.whole: tuple[int, int, Fraction, str] | None = None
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
        if self.form and self.form[:2] != (frame.width, frame.height):
            self.resized_at = self.resized_at or frame.time
        self.whole = self.whole or (*(self.size or (width, height)), aspect, frame.format.name)
        full_width, full_height, full_aspect, pixel_format = self.whole
        if (width, height) != (full_width, full_height):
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
