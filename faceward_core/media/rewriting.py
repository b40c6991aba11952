"""Stream a video into a new file, changing a few pixels and nothing else."""

import heapq
import math
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from faceward_core.errors import InputError
from faceward_core.files import atomic_output
from faceward_core.media import encoding, matroska
from faceward_core.media.filters import chroma_location
from faceward_core.media.pictures import Orientation, Picture, to_lazy_picture
from faceward_core.media.planes import Change, add_change, turned_upright
from faceward_core.media.side_tracks import TRIAL_PACKETS
from faceward_core.media.sound import sound_track
from faceward_core.media.source import Notify, Video, ignore, open_video
from faceward_core.media.subtitles import subtitle_track
from faceward_core.media.tags import copy_chapters, public_tags
from faceward_core.media.timing import fraction, seconds, shift
from faceward_core.media.video import PROTECTED_MARK, probe

Editor = Callable[[Iterator[Picture]], Iterator[Sequence[Change]]]
"""Yields the changes for each picture. It may read a few pictures ahead, to work in batches."""

TRIAL_FRAMES = 3
EXCERPT_CRF = 1
# In seconds: a time that a user types may be just after the start of the frame that is meant.
_ROUNDING = 0.002
_MPEG_USER_DATA, _MPEG_GROUP = b"\0\0\1\xb2", b"\0\0\1\xb8"


def _unchanged(pictures: Iterator[Picture]) -> Iterator[Sequence[Change]]:
    return (() for _ in pictures)


def check_rewritable(
    source: Path, destination: Path, crf: float = encoding.DEFAULT_CRF, keep_location: bool = False
) -> None:
    """Refuse now, and not after training, what would stop the writing: read all packets, and write a few."""
    with open_video(source) as video:
        deque(video.video_packets(), maxlen=0)
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch) / f"trial{destination.suffix}"
        try:
            _write(source, trial, _unchanged, crf, keep_location, ignore, trial=True)
        except av.FFmpegError as error:
            cause = f"cannot be written as {destination.suffix} ({error.strerror}); try another kind of file"
            raise InputError(source, cause) from error


def rewrite_video(
    source: Path,
    destination: Path,
    editor: Editor,
    crf: float = encoding.DEFAULT_CRF,
    keep_location: bool = False,
    notify: Notify = ignore,
) -> None:
    with atomic_output(destination) as partial:
        try:
            _write(source, partial, editor, crf, keep_location, notify)
        except av.FFmpegError as error:
            raise InputError(destination, f"could not be written: {error.strerror}") from error
        before, after = probe(source), probe(partial)
    if abs(after.aspect / before.aspect - 1) > 0.01:
        notify(f"{destination.suffix} cannot hold the aspect ratio, so the picture is shown stretched.")


def write_excerpt(source: Path, destination: Path, start: float, duration: float | None) -> None:
    """Some seconds of the video with their sound, as good as lossless, and without faceward's mark."""
    with open_video(source) as video:
        try:
            with encoding.open_output(destination) as output:
                output.metadata.update(public_tags(video.container.metadata, keep_location=True))
                copy = _Copy(video, output, encoding.container_for(destination), EXCERPT_CRF, True, ignore)
                copy.run_excerpt(Fraction(start), math.inf if duration is None else duration)
        except av.FFmpegError as error:
            raise InputError(source, f"those seconds could not be cut out: {error.strerror}") from error
    copy.finish(destination)


def _write(
    source: Path,
    path: Path,
    editor: Editor,
    crf: float,
    keep_location: bool,
    notify: Notify,
    trial: bool = False,
) -> None:
    with open_video(source) as video:
        output = encoding.open_output(path)
        try:
            tags = public_tags(video.container.metadata, keep_location)
            comment = tags.pop("comment", None) or tags.pop("COMMENT", "")
            output.metadata.update(tags, comment=f"{comment}\n{PROTECTED_MARK}".strip())
            copy = _Copy(video, output, encoding.container_for(path), crf, keep_location, notify)
            copy_chapters(video, output)
            copy.run(editor, trial)
            output.close()
        finally:
            with suppress(av.FFmpegError):
                output.close()
    copy.finish(path)


class _Copy:
    def __init__(
        self,
        video: Video,
        output: OutputContainer,
        kind: encoding.Container,
        crf: float,
        keep_location: bool,
        notify: Notify,
    ) -> None:
        self.video, self.output, self.kind, self.notify = video, output, kind, notify
        self._add_video_stream(crf)
        streams = video.container.streams
        tracks = [sound_track(video, sound, kind, notify) for sound in streams.audio]
        tracks += [
            subtitle_track(video, subtitles, kind, keep_location, notify) for subtitles in streams.subtitles
        ]
        self.side_packets = [track(output) for track in tracks if track]

    def _add_video_stream(self, crf: float) -> None:
        with open_video(self.video.path) as again:
            first = next(again.frames())
        self.first_time = seconds(first.pts, first.time_base)
        codec, self.pixel_format = encoding.choose_codec(self.kind, first)
        if first.format.components[0].bits > 8 and "10" not in self.pixel_format:
            self.notify("The picture was reduced to 8 bits; an .mp4, .mov or .mkv file holds 10.")
        self.rate = encoding.nearest_rate(codec, self.video.rate)
        template, aspect = encoding.convert(first, self.pixel_format), self.video.aspect
        options = {"chroma_sample_location": chroma_location(template)}
        if codec == "libx264" and self.video.field_order:
            options |= {"flags": "+ildct+ilme", "field_order": self.video.field_order}
        if self.kind.fixed_rate:
            aspect = 1 / aspect if aspect and Orientation.of(first).sideways else aspect
            template = turned_upright(template)
            template.time_base = 1 / self.rate
        self.stream = encoding.add_video_stream(self.output, codec, template, self.rate, crf, aspect, options)
        self.display_size = None
        if self.kind.format in ("matroska", "webm") and aspect not in (0, 1):
            self.display_size = template.width * aspect, template.height
            self.stream.metadata["title"] = matroska.PLACEHOLDER

    def run(self, editor: Editor, trial: bool) -> None:
        frames = self._edited(islice(self.video.frames(self.notify), TRIAL_FRAMES if trial else None), editor)
        others = (islice(track, TRIAL_PACKETS if trial else None) for track in self.side_packets)
        self._mux(frames, others)

    def run_excerpt(self, start: Fraction, duration: float) -> None:
        """`start` counts from the first frame."""
        self.video.skip_towards(self.first_time + start)
        first = float(self.first_time + start) - _ROUNDING
        frames = dropwhile(lambda frame: (frame.time or 0) < first, self.video.frames())
        frames_within = takewhile(lambda frame: (frame.time or 0) < first + duration, frames)
        if (opening := next(frames_within, None)) is None:
            raise InputError(self.video.path, f"has no frames in the chosen seconds, from {float(start):g} s")
        late = seconds(opening.pts, opening.time_base) - self.video.start

        def shifted(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
            for packet in packets:
                shift(packet, -late)
                if (time := seconds(packet.pts, packet.time_base)) >= duration:
                    return
                if time >= 0:
                    yield packet

        edited = self._edited(chain([opening], frames_within), _unchanged, late)
        self._mux(edited, map(shifted, self.side_packets))

    def finish(self, path: Path) -> None:
        """After the output is closed."""
        if self.display_size:
            matroska.set_display_size(path, *self.display_size)

    def _mux(self, frames: Iterable[av.VideoFrame], others: Iterable[Iterator[av.Packet]]) -> None:
        packets = self._encoded(self._at_fixed_rate(frames) if self.kind.fixed_rate else frames)
        for packet in heapq.merge(packets, *others, key=lambda one: seconds(one.dts, one.time_base)):
            self.output.mux(packet)

    def _edited(
        self, frames: Iterable[av.VideoFrame], editor: Editor, late: Fraction = Fraction(0)
    ) -> Iterator[av.VideoFrame]:
        waiting: deque[av.VideoFrame] = deque()

        def pictures() -> Iterator[Picture]:
            reformatter = VideoReformatter()
            for frame in frames:
                waiting.append(frame)
                yield to_lazy_picture(frame, reformatter)

        for changes in editor(pictures()):
            frame = encoding.convert(waiting.popleft(), self.pixel_format)
            for change in changes:
                add_change(frame, change)
            frame.pts = (frame.pts or 0) - round((self.video.start + late) / fraction(frame.time_base))
            yield frame

    def _at_fixed_rate(self, frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Drops or repeats a frame whenever the picture would get a whole frame out of step with the sound."""
        slot, dropped, repeated, previous, lead = 0, 0, 0, None, Fraction(0)
        for frame in map(turned_upright, frames):
            due = seconds(frame.pts, frame.time_base) * self.rate - lead
            if previous is None and self.kind.format != "avi":
                slot = max(0, round(due))
            elif previous is None and due <= 2:  # AVI cannot start its picture late, but this is not noticed
                lead, due = due, Fraction(0)
            if previous is not None and due <= slot - 1:
                dropped += 1
                continue
            gap = max(0, int(due - slot + Fraction(1, 20)))
            for shown in chain((previous or frame for _ in range(gap)), [frame]):
                shown.pts, shown.time_base, shown.duration = slot, 1 / self.rate, 1
                slot += 1
                yield shown
            previous, repeated = frame, repeated + gap
        if dropped or repeated or self.rate != self.video.rate:
            was = "" if self.rate == self.video.rate else f" instead of {float(self.video.rate):g}"
            self.notify(
                f"The rate is a fixed {float(self.rate):g} frames a second{was}: "
                f"{dropped} frame(s) were dropped and {repeated} repeated."
            )

    def _encoded(self, frames: Iterable[av.VideoFrame]) -> Iterator[av.Packet]:
        def packets() -> Iterator[av.Packet]:
            for frame in frames:
                yield from encoding.encode(self.stream, frame)
            yield from self.stream.encode()

        for number, packet in enumerate(packets()):
            yield _with_mark(packet) if number == 0 and self.kind.format == "vob" else packet


def _with_mark(packet: av.Packet) -> av.Packet:
    """MPEG has no tags, but its video may have user data between the sequence header and the first group."""
    mark = _MPEG_USER_DATA + PROTECTED_MARK.encode()
    marked = av.Packet(bytes(packet).replace(_MPEG_GROUP, mark + _MPEG_GROUP, 1))
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(marked, name, getattr(packet, name))
    return marked
