"""Read videos: what a file holds, and its frames as upright RGB."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter

from faceward_core.errors import InputError
from faceward_core.files import check_input, files_under
from faceward_core.media.timing import StampChooser, fraction

VIDEO_SUFFIXES = frozenset(
    {
        ".mp4",
        ".m4v",
        ".mov",
        ".mkv",
        ".webm",
        ".avi",
        ".mpg",
        ".mpeg",
        ".ts",
        ".mts",
        ".m2ts",
        ".wmv",
        ".flv",
        ".3gp",
    }
)
MAX_PIXELS = 8192 * 4320
MAX_FRAMES = 1_000_000
LAST_FRAMES = 8
# swscale's default rounding darkens by more than a level, which is half the budget.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
PROTECTED_MARK = "Protected with faceward"
# PyAV 19 always reads tags this way, and has no such argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


@dataclass(frozen=True)
class Orientation:
    """How stored pixels are turned for display."""

    matrix: tuple[int, ...] | None

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        data = frame.side_data.get("DISPLAYMATRIX")
        return cls(None if data is None else tuple(np.frombuffer(bytes(data), np.int32).tolist()))

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        """A view of stored (rows, columns, ...) pixels the way they are shown."""
        if self.matrix is None:
            return pixels
        a, b, _, c, d = self.matrix[:5]
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    rate: Fraction
    estimated_frames: int | None
    already_protected: bool


def find_videos(folder: Path) -> list[Path]:
    return files_under(folder, VIDEO_SUFFIXES)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    check_input(path)
    try:
        # An absolute path keeps FFmpeg from reading a colon as a protocol, and a playlist stays off the network.
        container = av.open(str(path.absolute()), "r", options={"protocol_whitelist": "file"}, **_ANY_TAGS)
    except av.FFmpegError as error:
        raise InputError(path, "is not a readable video; it may be truncated or damaged") from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams or streams[0].codec_context is None:
            raise InputError(path, "has no video track that can be decoded")
        stream = streams[0]
        width, height = stream.codec_context.width, stream.codec_context.height
        if width * height > MAX_PIXELS:
            raise InputError(path, f"{width} x {height} is above the limit of 8192 x 4320 pixels")
        if (_estimate_frames(container, stream) or 0) > MAX_FRAMES:
            raise InputError(path, f"is longer than the limit of {MAX_FRAMES:,} frames")
        stream.codec_context.thread_type = "AUTO"
        if container.format.name == "avi":  # the timestamps that PyAV has FFmpeg make up misplace B-frames
            container.flags &= ~cast(int, av.container.Flags.gen_pts.value)
        yield container, stream


def frame_rate(stream: av.VideoStream) -> Fraction:
    return fraction(stream.guessed_rate or stream.average_rate) or Fraction(25)


def probe(path: Path) -> VideoInfo:
    with open_video(path) as (container, stream):
        height, width = to_picture(next(decode(path, container, stream))).shape[:2]
        marked = any(PROTECTED_MARK in value for value in container.metadata.values())
        return VideoInfo(width, height, frame_rate(stream), _estimate_frames(container, stream), marked)


def demux(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame | av.Packet]:
    """The video's frames, with rising timestamps, among the other tracks' packets. Refuses a truncated file."""
    assert stream.time_base is not None
    period = max(1, round(1 / (frame_rate(stream) * stream.time_base)))
    count, end, previous = 0, 0.0, (stream.start_time or 0) - period
    glitch_at, stamp_of = -math.inf, StampChooser()
    try:
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.is_corrupt:
                glitch_at = count
            if packet.stream is not stream:
                yield packet
                continue
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    glitch_at = count
                stamp = stamp_of(frame)
                previous = previous + period if stamp is None or (count and stamp <= previous) else stamp
                frame.pts, frame.time_base = previous, stream.time_base
                count += 1
                yield frame
    except av.FFmpegError as error:
        raise _damaged(path, count) from error
    promised = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to the bytes that are left
        promised = float(stream.frames * stream.time_base)
    ends_early = 0 < end < promised - 0.25 - 2 / frame_rate(stream)
    # Players hide a glitch in the middle, and so does the decoder. One at the end is where the file was cut.
    if count == 0 or ends_early or count - glitch_at <= LAST_FRAMES:
        raise _damaged(path, count)


def decode(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    return (item for item in demux(path, container, stream) if isinstance(item, av.VideoFrame))


def to_picture(
    frame: av.VideoFrame, reformatter: VideoReformatter | None = None, exact: bool = True
) -> np.ndarray:
    """(height, width, 3) uint8 RGB, upright. Unless `exact`, it is three times as fast and a level darker."""
    interpolation = EXACT if exact else Interpolation.BILINEAR
    rgb = (reformatter or VideoReformatter()).reformat(frame, format="rgb24", interpolation=interpolation)
    return np.ascontiguousarray(Orientation.of(frame).upright(rgb.to_ndarray()))


def read_timed_frames(
    path: Path, numbers: Collection[int] | None = None, exact: bool = True
) -> Iterator[tuple[float, np.ndarray]]:
    """(seconds since the first frame, picture) for each frame, or for those with these numbers."""
    reformatter = VideoReformatter()
    with open_video(path) as (container, stream):
        first, stop = None, None if numbers is None else max(numbers) + 1
        for number, frame in enumerate(islice(decode(path, container, stream), stop)):
            first = first or frame
            if (frame.width, frame.height) != (first.width, first.height):
                raise InputError(path, f"changes its picture size at {frame.time - first.time:.1f} s")
            if numbers is None or number in numbers:
                yield frame.time - first.time, to_picture(frame, reformatter, exact)


def read_frames(
    path: Path, numbers: Collection[int] | None = None, exact: bool = True
) -> Iterator[np.ndarray]:
    return (picture for _, picture in read_timed_frames(path, numbers, exact))


def count_frames(path: Path) -> int:
    with open_video(path) as (container, stream):
        return sum(1 for _ in decode(path, container, stream))


def _estimate_frames(container: InputContainer, stream: av.VideoStream) -> int | None:
    return round((container.duration or 0) / av.time_base * frame_rate(stream)) or stream.frames or None


def _damaged(path: Path, frames: int) -> InputError:
    return InputError(path, f"is truncated or damaged after {frames} frames")
