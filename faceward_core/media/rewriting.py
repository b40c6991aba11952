"""Stream a video into a new file, changing a few pixels and nothing else."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import VideoReformatter

from faceward_core.errors import InputError
from faceward_core.files import atomic_output
from faceward_core.media import encoding
from faceward_core.media.filters import chroma_location
from faceward_core.media.planes import Change, add_change
from faceward_core.media.side_tracks import add_side_tracks, copy_chapters, public_tags
from faceward_core.media.video import PROTECTED_MARK, decode, demux, frame_rate, open_video, to_picture

Editor = Callable[[Iterator[np.ndarray]], Iterator[Change | None]]
"""Yields one change for each picture. It may read a few pictures ahead, to work in batches.

The pictures are only looked at, so they are converted the fast way.
"""

# FFmpeg's AVFieldOrder values for interlaced video whose top or bottom field is shown first.
_TOP_FIELD_FIRST, _BOTTOM_FIELD_FIRST = (2, 4), (3, 5)


def check_rewritable(source: Path, destination: Path) -> None:
    """Refuse now, and not after training, a track that the destination's container cannot hold."""
    kind = encoding.container_for(destination)
    with open_video(source) as (container, _), av.open(io.BytesIO(), "w", format=kind.format) as output:
        add_side_tracks(source, container, output, kind)


def rewrite_video(
    source: Path,
    destination: Path,
    editor: Editor,
    crf: float = encoding.DEFAULT_CRF,
    keep_location: bool = False,
) -> None:
    with open_video(source) as (container, stream):
        first = next(decode(source, container, stream))
    with open_video(source) as (container, stream), atomic_output(destination) as partial:
        output = encoding.open_output(partial)
        try:
            tags = public_tags(container.metadata, keep_location)
            comment = tags.pop("comment", None) or tags.pop("COMMENT", "")
            output.metadata.update(tags, comment=f"{comment}\n{PROTECTED_MARK}".strip())
            kind = encoding.container_for(destination)
            _Copy(source, container, stream, output, kind, first, crf).run(editor)
            output.close()
        except av.FFmpegError as error:
            raise InputError(destination, f"could not be written: {error.strerror}") from error
        finally:
            with suppress(av.FFmpegError):
                output.close()


class _Copy:
    def __init__(
        self,
        path: Path,
        container: InputContainer,
        stream: av.VideoStream,
        output: OutputContainer,
        kind: encoding.Container,
        first: av.VideoFrame,
        crf: float,
    ) -> None:
        self.items = demux(path, container, stream)
        self.output = output
        # MPEG streams start at an arbitrary time, which players of other containers would wait for.
        self.start = Fraction(max(container.start_time or 0, 0), av.time_base)
        codec, self.pixel_format = encoding.choose_codec(kind, first)
        template = encoding.convert(first, self.pixel_format)
        options = _interlacing(stream) if codec == "libx264" else {}
        options["chroma_sample_location"] = chroma_location(template)
        self.video = encoding.add_video_stream(output, codec, template, frame_rate(stream), crf, options)
        if aspect := stream.sample_aspect_ratio:
            self.video.sample_aspect_ratio = self.video.codec_context.sample_aspect_ratio = aspect
        self.side_tracks = add_side_tracks(path, container, output, kind)
        copy_chapters(container, output)
        self.waiting: list[av.VideoFrame] = []

    def run(self, editor: Editor) -> None:
        for change in editor(self._pictures()):
            frame = encoding.convert(self.waiting.pop(0), self.pixel_format)
            if change is not None:
                add_change(frame, change)
            encoding.encode(self.output, self.video, frame)
        self.output.mux(self.video.encode())
        for track in self.side_tracks.values():
            track.finish()

    def _pictures(self) -> Iterator[np.ndarray]:
        """Yield the video's pictures, and write the other tracks on the way."""
        reformatter = VideoReformatter()
        for item in self.items:
            offset = round(self.start / item.time_base) if item.time_base else 0
            if item.pts is not None:
                item.pts -= offset
            if isinstance(item, av.VideoFrame):
                self.waiting.append(item)
                yield to_picture(item, reformatter, exact=False)
            elif item.stream.index in self.side_tracks:
                if item.dts is not None:
                    item.dts -= offset
                self.side_tracks[item.stream.index].write(item)


def _interlacing(stream: av.VideoStream) -> dict[str, str]:
    order = stream.codec_context.field_order
    if order not in _TOP_FIELD_FIRST + _BOTTOM_FIELD_FIRST:
        return {}
    return {"flags": "+ildct+ilme", "field_order": "tt" if order in _TOP_FIELD_FIRST else "bb"}
