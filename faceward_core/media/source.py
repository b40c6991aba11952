"""An open video file: its packets on one clock, and its frames as a player shows them."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer

from faceward_core.errors import InputError
from faceward_core.files import check_input
from faceward_core.media.edits import UNEDITED, EditLists, read_edit_lists
from faceward_core.media.geometry import Fitter, hidden_borders, larger_size
from faceward_core.media.timing import StampChooser, Timeline, fraction, frame_rate, seconds

MAX_PIXELS = 8192 * 4320
MAX_FRAMES = 1_000_000
LAST_FRAMES = 8
RATE_PACKETS = 120
_SEEK_MARGIN = 2
# FFmpeg's AVFieldOrder values for interlaced video, by the field that is shown first.
_FIELD_ORDERS = {2: "tt", 4: "tt", 3: "bb", 5: "bb"}
# PyAV 19 always reads tags this way, and has no such argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}

Notify = Callable[[str], None]
"""Takes a sentence on something that a copy will not have as the original has it."""


def ignore(notice: str) -> None:
    pass


def decoded(packet: av.Packet) -> list[Any] | None:
    """The frames that the packet completes, or None if it is damaged."""
    try:
        return list(packet.decode())
    except MemoryError:
        raise
    except av.FFmpegError:
        return None


@contextmanager
def open_video(path: Path, **options: str) -> Iterator["Video"]:
    """`options` are the demuxer's."""
    check_input(path)
    # An absolute path keeps FFmpeg from reading a colon as a protocol, and a playlist stays off the network.
    options["protocol_whitelist"] = "file"
    try:
        container = av.open(str(path.absolute()), "r", container_options=options, **_ANY_TAGS)
    except PermissionError as error:
        raise InputError(path, "may not be read") from error
    except av.FFmpegError as error:
        raise InputError(path, "is not a readable video; it may be truncated or damaged") from error
    with container:
        yield Video(path, container)


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(path, f"{width} x {height} is above the limit of 8192 x 4320 pixels")


@lru_cache(256)
def _larger_size(path: Path, *version: int) -> tuple[int, int] | None:
    """A file is opened many times, and this reads all of it."""
    with open_video(path) as video:
        # The decoder's aspect ratio is then that of the frame that it gives.
        video.decoder.thread_type = "SLICE"
        size = larger_size(islice(video.container.demux(video.stream), MAX_FRAMES), video.stream)
    _check_size(path, *size or (0, 0))
    return size


class Video:
    """It can be read once."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self.container, self.format = path, container, container.format.name.split(",")[0]
        cover_art = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams or streams[0].codec_context is None:
            raise InputError(path, "has no video track that can be decoded")
        self.stream, self.decoder = streams[0], streams[0].codec_context
        _check_size(path, self.decoder.width, self.decoder.height)
        self.decoder.thread_type = "AUTO"
        if self.format == "avi":  # the timestamps that PyAV has FFmpeg make up misplace B-frames
            container.flags &= ~cast(int, av.container.Flags.gen_pts.value)
        self.aspect = fraction(self.stream.sample_aspect_ratio)
        self.field_order = _FIELD_ORDERS.get(self.decoder.field_order)
        # MPEG streams start at an arbitrary time, which players of other containers would wait for.
        self.start = Fraction(max(container.start_time or 0, 0), av.time_base)
        self.may_restart = bool(container.format.flags & cast(int, av.format.Flags.ts_discont.value))
        self.timeline = Timeline()

    def unedited(self) -> AbstractContextManager["Video"]:
        """The file once more, with its tracks as they are stored, whatever their edit lists say."""
        return open_video(self.path, ignore_editlist="1") if self.format == "mov" else open_video(self.path)

    @cached_property
    def edit_lists(self) -> EditLists:
        return read_edit_lists(self.path) if self.format == "mov" else EditLists()

    @cached_property
    def rate(self) -> Fraction:
        stamps = []
        with open_video(self.path) as again, suppress(av.FFmpegError):
            shown = (one for one in again.container.demux(again.stream) if one.size and not one.is_discard)
            for packet in islice(shown, RATE_PACKETS):
                stamps.append(packet.dts if self.format == "avi" else packet.pts)
        times = [] if None in stamps else [seconds(stamp, self.stream.time_base) for stamp in stamps]
        declared = [fraction(self.stream.guessed_rate), fraction(self.stream.average_rate)]
        return frame_rate(declared, times, self.field_order is not None)

    @property
    def larger_size(self) -> tuple[int, int] | None:
        """The size of all frames, if that is not the first one's."""
        if (self.estimated_frames or 0) > MAX_FRAMES:
            return None  # it is about to be refused
        status = self.path.stat()
        return _larger_size(self.path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns)

    @property
    def estimated_frames(self) -> int | None:
        count = round((self.container.duration or 0) / av.time_base * self.rate) or self.stream.frames
        # A clock that restarts makes the duration meaningless.
        return None if self.may_restart and count > MAX_FRAMES else count or None

    def skip_towards(self, time: Fraction) -> None:
        """Go on from a key frame some seconds before that time, where an index makes that safe."""
        plain = self.format in ("mov", "matroska") and len(self.edit_lists.of(self.stream.id)) == 1
        if plain and _SEEK_MARGIN < time < (self.container.duration or 0) / av.time_base:
            self.container.seek(
                int((time - _SEEK_MARGIN) / fraction(self.stream.time_base)), stream=self.stream
            )

    def track_packets(self, index: int) -> Iterator[av.Packet]:
        """One track's packets, and an empty one at the end."""
        for stream in self.container.streams:
            if stream.index != index and not self.may_restart:
                stream.discard = av.stream.Discard.all
        return (packet for packet in self._demux() if packet.stream and packet.stream.index == index)

    def video_packets(self) -> Iterator[av.Packet]:
        """Like `track_packets`, and refuses a file that ends before its header says, or within a packet."""
        count, end, cut_at = 0, 0.0, -math.inf
        for packet in self._demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.is_corrupt:
                cut_at = count
            if packet.stream is self.stream:
                count += bool(packet.size)
                yield packet
        promised = ((self.container.duration or 0) + min(self.container.start_time or 0, 0)) / av.time_base
        if self.format == "avi":  # FFmpeg scales an AVI's duration to the bytes that are left
            promised = float(seconds(self.stream.frames, self.stream.time_base))
        if self.edit_lists.fragmented:  # its duration counts what was trimmed off its start
            promised -= float(max((edits[0].start for edits in self.edit_lists.by_track.values()), default=0))
        ends_early = not self.timeline.restarts and 0 < end < promised - 0.25 - 2 / self.rate
        if ends_early or count - cut_at <= LAST_FRAMES:
            raise self._damaged(count)

    def frames(self, notify: Notify = ignore) -> Iterator[av.VideoFrame]:
        """The frames that decode, all of one size and with rising timestamps. Refuses a truncated file."""
        time_base, stamp_of = fraction(self.stream.time_base), StampChooser()
        period = max(1, round(1 / (self.rate * time_base)))
        fit, previous = Fitter(hidden_borders(self.stream), self.larger_size), None
        edited, estimate = self.edit_lists.of(self.stream.id) != UNEDITED, self.estimated_frames or 0
        for count, frame in enumerate(self._decode(notify), 1):
            if max(count, estimate) > MAX_FRAMES:
                raise InputError(self.path, f"is longer than the limit of {MAX_FRAMES:,} frames")
            stamp = stamp_of(frame)
            if edited and stamp is not None and stamp <= -period:
                continue  # FFmpeg leaves in what was trimmed off a fragmented file
            if stamp is None:
                stamp = (self.stream.start_time or 0) if previous is None else previous + period
            elif previous is not None and stamp <= previous:
                # Half steps catch up with the sound again after a small overlap.
                slight = self.may_restart and (previous - stamp) * time_base < 1
                stamp = previous + (max(1, period // 2) if slight else period)
            frame.pts, frame.time_base, previous = stamp, time_base, stamp
            frame.duration = frame.duration if frame.duration > period // 4 else period
            yield fit(frame, fraction(self.decoder.sample_aspect_ratio))
        if previous is None:
            raise self._damaged(0)
        if fit.whole and fit.resized_at is not None:
            time, (width, height, *_) = fit.resized_at - self.start, fit.whole
            notify(
                f"The picture's size changes at {time:.1f} s; all frames were scaled to fit {width} x {height}."
            )

    def _decode(self, notify: Notify) -> Iterator[av.VideoFrame]:
        count, glitches = 0, []
        indexed = self.format in ("mov", "matroska") and bool(self.container.duration)
        awaited: list[int] = []

        def batches() -> Iterator[list[av.VideoFrame] | None]:
            for packet in self.video_packets():
                if indexed and packet.pts is not None and not packet.is_discard:
                    awaited.append(packet.pts)
                # The end is judged by the second decoding, which sees all of its errors.
                yield decoded(packet) if packet.size or not indexed else decoded(packet) or []
            if awaited:
                yield from self._decode_again(min(awaited))

        for frames in batches():
            if frames is None:
                glitches.append(count)
            for frame in frames or ():
                if frame.is_corrupt:
                    glitches.append(count)
                awaited[:] = [stamp for stamp in awaited if frame.pts is not None and stamp > frame.pts]
                count += 1
                yield frame
        # Players pass over a glitch. One at the end is where the file was cut, unless an index shows it whole.
        if sum(count - at <= LAST_FRAMES for at in glitches) > (2 if indexed else 0):
            raise self._damaged(count)
        if damaged := max(len(glitches), len(awaited)):
            notify(f"{damaged} damaged frame(s) were skipped or patched up; those nearby may show it.")

    def _decode_again(self, start: int) -> Iterator[list[av.VideoFrame] | None]:
        """The frames from `start` on. After an error among the last, PyAV drops those that other threads hold."""
        with open_video(self.path) as again, suppress(av.FFmpegError):
            again.decoder.thread_type = "SLICE"
            again.container.seek(start, stream=again.stream)
            for packet in again.container.demux(again.stream):
                if (frames := decoded(packet)) is not None:
                    yield [frame for frame in frames if frame.pts is not None and frame.pts >= start]
                elif (packet.pts or 0) >= start:
                    yield None

    def _demux(self) -> Iterator[av.Packet]:
        count = 0
        try:
            for packet in self.container.demux():
                if self.may_restart and packet.size:
                    self.timeline.place(packet)
                count += packet.stream is self.stream
                yield packet
        except av.FFmpegError as error:
            raise self._damaged(count) from error

    def _damaged(self, frames: int) -> InputError:
        return InputError(self.path, f"is truncated or damaged after {frames} frames")
