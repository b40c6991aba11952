"""Choose and set up the encoder for an output video."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import Colorspace

from faceward_core.errors import InputError
from faceward_core.media.pictures import EXACT, Orientation
from faceward_core.media.planes import COLOUR_TAGS
from faceward_core.media.timing import fraction

DEFAULT_CRF = 14


@dataclass(frozen=True)
class Container:
    format: str
    video_codecs: tuple[str, ...]
    """The first is the usual one."""
    audio_codecs: tuple[str, ...] | None
    """What ordinary players accept in it, and None for anything. Other sound is converted to the first."""
    text_codec: str | None = None

    @property
    def fixed_rate(self) -> bool:
        """These old containers have no tag for the orientation either."""
        return self.format in ("avi", "vob")


_MP4 = Container(
    "mp4", ("libx264", "libx265", "libvpx-vp9"), ("aac", "mp3", "ac3", "eac3", "alac"), "mov_text"
)
_MPEG = Container("vob", ("mpeg2video",), ("mp2", "mp3", "ac3"))
CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": Container(
        "mov",
        ("libx264", "libx265"),
        ("aac", "ac3", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le"),
        "mov_text",
    ),
    ".mkv": Container("matroska", _MP4.video_codecs, None, "subrip"),
    ".webm": Container("webm", ("libvpx-vp9", "libsvtav1"), ("opus", "vorbis"), "webvtt"),
    ".avi": Container("avi", ("libx264",), ("pcm_s16le", "mp3", "mp2", "ac3")),
    ".mpg": _MPEG,
    ".mpeg": _MPEG,
}


def container_for(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(path, f"the output's name must end in one of {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


def open_output(path: Path) -> OutputContainer:
    name = container_for(path).format
    options = {"movflags": "+faststart"} if name in ("mp4", "mov") else {}
    if name == "matroska":
        options["write_crc32"] = "0"  # `matroska.set_display_size` changes the header
    return av.open(str(path.absolute()), "w", format=name, container_options=options)


def choose_codec(container: Container, frame: av.VideoFrame) -> tuple[str, str]:
    """The encoder and the pixel format that keep the frame's size and depth, and that players accept."""
    codecs = container.video_codecs
    odd = bool(frame.width % 2 or frame.height % 2)
    deep = max(component.bits for component in frame.format.components) > 8
    # Players decode odd-sized VP9 and 10-bit HEVC, but few decode either as H.264.
    # PyAV's VP9 encoder has only 8 bits, so WebM takes AV1, whose encoder wants an even size of at least 64.
    av1_fits = not odd and min(frame.width, frame.height) >= 64
    wishes = ["libx265"] * deep + ["libsvtav1"] * (deep and av1_fits) + ["libvpx-vp9"] * odd
    codec = next((wish for wish in wishes if wish in codecs), codecs[0])
    # H.264 and HEVC can store an odd size only without chroma subsampling.
    layout = "yuv444p" if odd and codec.startswith("libx26") else "yuv420p"
    return codec, layout + ("10le" if deep and codec in ("libx265", "libsvtav1") else "")


def nearest_rate(codec: str, rate: Fraction) -> Fraction:
    allowed = [fraction(cast(Fraction, one)) for one in av.Codec(codec, "w").frame_rates or ()]
    return min(allowed, key=lambda other: abs(other - rate), default=rate)


def convert(frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
    """The frame in a YUV format. YUV input keeps its matrix and range; RGB becomes limited-range BT.709."""
    if frame.format.is_rgb or frame.format.has_palette:
        return frame.reformat(
            format=pixel_format, dst_colorspace=Colorspace.ITU709, dst_color_range="MPEG", interpolation=EXACT
        )
    return frame.reformat(format=pixel_format, dst_color_range=frame.color_range, interpolation=EXACT)


def add_video_stream(
    output: OutputContainer,
    codec: str,
    first: av.VideoFrame,
    rate: Fraction,
    crf: float,
    aspect: Fraction,
    extra_options: dict[str, str] | None = None,
) -> av.VideoStream:
    """A stream for frames like `first`, with its colour tags, orientation and time base."""
    options = {
        # x264's AVX-512 lookahead gives other bytes on each run unless it is told to be independent of the CPU.
        "libx264": {"crf": f"{crf}", "x264-params": "cpu-independent=1"},
        "libx265": {"crf": f"{crf}", "x265-params": "log-level=error"},
        "libvpx-vp9": {"crf": f"{round(crf)}", "b": "0", "cpu-used": "4", "row-mt": "1"},
        "libsvtav1": {"crf": f"{round(crf)}", "preset": "8"},
        "mpeg2video": {"qmin": "1", "qmax": "2", "b": "50M", "g": "15"},
    }[codec] | (extra_options or {})
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints its settings otherwise
    if output.format.name == "avi":
        options["bf"] = "0"  # AVI has no timestamps with which to reorder frames
    stream = cast(av.VideoStream, output.add_stream(codec, rate, options))
    encoder = stream.codec_context
    encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, first.format.name
    encoder.thread_type = "AUTO"
    stream.time_base = encoder.time_base = fraction(first.time_base)
    if aspect:
        encoder.sample_aspect_ratio = aspect
    for tag in COLOUR_TAGS:
        setattr(encoder, tag, getattr(first, tag))
    if codec == "libx265" and output.format.name in ("mp4", "mov"):
        encoder.codec_tag = "hvc1"  # Apple's players refuse the default tag
    stream.set_display_matrix(Orientation.of(first).matrix)
    return stream


def encode(stream: av.VideoStream, frame: av.VideoFrame) -> list[av.Packet]:
    # A decoded frame remembers its type, which would force the encoder's choice.
    frame.pict_type = av.video.frame.PictureType.NONE
    return stream.encode(frame)


def write_frames(
    path: Path,
    frames: Iterable[av.VideoFrame],
    rate: Fraction,
    crf: float,
    aspect: Fraction = Fraction(0),
    preset: str = "medium",
) -> None:
    """Write 8-bit 4:2:0 frames of even size as silent H.264 at a constant rate."""
    with open_output(path) as output:
        stream = None
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.duration = index, 1 / rate, 1
            # x264's result depends on its number of threads, and a measurement must not.
            stream = stream or add_video_stream(
                output, "libx264", frame, rate, crf, aspect, {"threads": "3", "preset": preset}
            )
            output.mux(encode(stream, frame))
        if stream:
            output.mux(stream.encode())


def write_pictures(
    path: Path, pictures: Iterable[np.ndarray], rate: Fraction | int, crf: float, preset: str = "medium"
) -> None:
    """Write (height, width, 3) RGB pictures; an odd last row or column is left out."""
    even = (picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2] for picture in pictures)
    frames = (av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24") for picture in even)
    write_frames(path, (convert(frame, "yuv420p") for frame in frames), Fraction(rate), crf, preset=preset)
