"""When frames are shown."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

import av
import numpy as np

# In seconds. As in the ffmpeg program, a longer step in an MPEG stream is a new clock and not a pause.
_STEP_BACK, _STEP_AHEAD = 0.1, 10


class Ratio(Protocol):
    """PyAV's rationals are `Fraction` or None before version 19, and a class of its own since."""

    @property
    def numerator(self) -> int: ...
    @property
    def denominator(self) -> int: ...


def fraction(value: Ratio | None) -> Fraction:
    """Unknown is 0."""
    return Fraction(value.numerator, value.denominator) if value else Fraction(0)


def seconds(stamp: int | None, time_base: Ratio | None) -> Fraction:
    return (stamp or 0) * fraction(time_base)


def shift(packet: av.Packet, by: Fraction) -> None:
    ticks = round(by / fraction(packet.time_base))
    packet.pts, packet.dts = (None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts))


def frame_rate(declared: Sequence[Fraction], times: Sequence[Fraction], interlaced: bool) -> Fraction:
    """The first declared rate that some packets' times bear out, or else the rate of those times."""
    steps = np.diff(np.unique(np.array(times, float)))
    if len(steps) == 0:
        return next(filter(None, declared), Fraction(25))
    measured = 1 / steps[steps < 3 * np.median(steps)].mean()  # without the pauses
    lowest = 0.45 if interlaced else 0.75  # each field may be a packet
    borne_out = (rate for rate in declared if lowest < rate / measured < 1.3)
    return next(borne_out, Fraction(f"{measured:.3g}"))


class Timeline:
    """Lays the parts of joined recordings, whose clocks restart, one after the other, with all tracks in step."""

    def __init__(self) -> None:
        self.restarts = 0
        self.end = self.newest_offset = Fraction(0)
        self.offsets: dict[int, Fraction] = {}
        self.last: dict[int, Fraction] = {}

    def place(self, packet: av.Packet) -> None:
        # Other tracks are too sparse to tell a restart from a pause.
        if not packet.stream or packet.stream.type not in ("video", "audio"):
            shift(packet, self.newest_offset)
            return
        track = packet.stream.index
        offset = self.offsets.setdefault(track, self.newest_offset)
        if packet.dts is not None:
            decoded = seconds(packet.dts, packet.time_base)
            shown = decoded if packet.pts is None else seconds(packet.pts, packet.time_base)
            went_back = decoded < self.last.get(track, decoded) - _STEP_BACK
            if went_back or (self.last and decoded + offset > self.end + _STEP_AHEAD):
                follows = (
                    offset != self.newest_offset and abs(shown + self.newest_offset - self.end) < _STEP_AHEAD
                )
                if not follows:
                    self.newest_offset = self.end - shown
                    self.restarts += 1
                offset = self.offsets[track] = self.newest_offset
            end = shown + offset + seconds(packet.duration, packet.time_base)
            self.end = max(self.end, end) if self.last else end
            self.last[track] = decoded
        shift(packet, offset)


class StampChooser:
    """Of a decoded frame's two timestamps, takes the kind that has run backwards less often, as players do.

    Not every PyAV has FFmpeg's `best_effort_timestamp`.
    """

    def __init__(self) -> None:
        self.last, self.faults = [-math.inf, -math.inf], [0, 0]

    def __call__(self, frame: av.VideoFrame) -> int | None:
        known = {kind: stamp for kind, stamp in enumerate((frame.pts, frame.dts)) if stamp is not None}
        for kind, stamp in known.items():
            self.faults[kind] += stamp <= self.last[kind]
            self.last[kind] = stamp
        return known[min(known, key=self.faults.__getitem__)] if known else None
