"""Read videos: which files are videos, what they hold, and their frames as upright RGB."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from faceward_core.errors import InputError
from faceward_core.files import files_under
from faceward_core.media.photos import PHOTO_SUFFIXES
from faceward_core.media.pictures import Orientation, Picture, to_fine_picture, to_lazy_picture, to_picture
from faceward_core.media.source import open_video

PROTECTED_MARK = "Protected with faceward"
# A file with such a name is meant as a video, so it is an error if it does not decode.
_VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv",
    ".3gp", ".3g2", ".vob", ".mxf", ".dv", ".ogv",
)  # fmt: skip
# FFmpeg also plays text as a film, and follows playlists and numbered names to other files.
_NOT_VIDEO_FORMATS = ("tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat", "image2")
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
# By FFmpeg's AVColorTransferCharacteristic.
_HDR_TRANSFERS = {16: "pq", 18: "hlg"}


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    rate: Fraction
    estimated_frames: int | None
    aspect: Fraction
    """How much wider than high a pixel of the upright picture is shown."""
    transfer: str
    """`sdr`, `hlg` or `pq`."""


def is_video(path: Path) -> bool:
    """Whether at least two frames decode. An animated GIF is a video."""
    if path.suffix.lower() in PHOTO_SUFFIXES and _is_still(path):
        return False
    try:
        with open_video(path) as video:
            return video.format not in _NOT_VIDEO_FORMATS and len(list(islice(video.frames(), 2))) == 2
    except (InputError, av.FFmpegError):
        return False


def is_photo(path: Path) -> bool:
    """By content. The name decides only for a file that is neither, and so which reader says what is wrong."""
    return (path.suffix.lower() in PHOTO_SUFFIXES or _is_still(path)) and not is_video(path)


def _is_still(path: Path) -> bool:
    failures = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError)
    formats = ("JPEG", "TIFF", "HEIF", "BMP", *_ANIMATED_FORMATS)
    with (
        suppress(*failures),
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=formats) as picture,
    ):
        return not (picture.format in _ANIMATED_FORMATS and getattr(picture, "is_animated", False))
    return False


def find_videos(folder: Path) -> list[Path]:
    """The files below the folder that decode as video, or are named like one."""
    return [path for path in files_under(folder) if path.suffix.lower() in _VIDEO_SUFFIXES or is_video(path)]


def is_protected(path: Path) -> bool:
    """Whether the file carries faceward's mark: in a tag or, since MPEG has none, before its first picture."""
    with suppress(InputError), open_video(path) as video:
        if video.format == "mpeg":
            return PROTECTED_MARK.encode() in bytes(next(video.video_packets()))
        return any(PROTECTED_MARK in value for value in video.container.metadata.values())
    return False


def probe(path: Path) -> VideoInfo:
    with open_video(path) as video:
        first, aspect = next(video.frames()), video.aspect or Fraction(1)
        width, height = first.width, first.height
        if Orientation.of(first).sideways:
            width, height, aspect = height, width, 1 / aspect
        transfer = _HDR_TRANSFERS.get(first.color_trc, "sdr")
        return VideoInfo(width, height, video.rate, video.estimated_frames, aspect, transfer)


def enlarged_size(path: Path) -> tuple[int, int] | None:
    with open_video(path) as video:
        return video.larger_size


def _timed_frames(path: Path, numbers: Collection[int] | None) -> Iterator[tuple[float, av.VideoFrame]]:
    with open_video(path) as video:
        first, stop = None, None if numbers is None else max(numbers) + 1
        for number, frame in enumerate(islice(video.frames(), stop)):
            time = frame.time or 0.0
            first = time if first is None else first
            if numbers is None or number in numbers:
                yield time - first, frame


def read_timed_frames(
    path: Path, numbers: Collection[int] | None = None, exact: bool = True
) -> Iterator[tuple[float, np.ndarray]]:
    """(seconds since the first frame, picture) for each frame, or for those with these numbers."""
    reformatter = VideoReformatter()
    return ((time, to_picture(frame, reformatter, exact)) for time, frame in _timed_frames(path, numbers))


def read_lazily(path: Path, numbers: Collection[int] | None = None) -> Iterator[tuple[float, Picture]]:
    """Like `read_timed_frames`, for looking at windows."""
    reformatter = VideoReformatter()
    return ((time, to_lazy_picture(frame, reformatter)) for time, frame in _timed_frames(path, numbers))


def read_frames(
    path: Path, numbers: Collection[int] | None = None, exact: bool = True
) -> Iterator[np.ndarray]:
    return (picture for _, picture in read_timed_frames(path, numbers, exact))


def read_fine_frames(path: Path, frames: range) -> Iterator[np.ndarray]:
    """Pictures as floats in levels of 255, with all the bits that the file has.

    On an HDR display, rounding to 8 bits shows as much as a protection does.
    """
    with open_video(path) as video:
        yield from map(to_fine_picture, islice(video.frames(), frames.start, frames.stop))


def count_frames(path: Path) -> int:
    with open_video(path) as video:
        return sum(1 for _ in video.frames())
