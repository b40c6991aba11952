"""When frames are shown."""

import math
from fractions import Fraction

import av


def fraction(value: "Fraction | None") -> Fraction:
    """PyAV's rationals are `Fraction` or None before version 19, and a class of its own since. Unknown is 0."""
    return Fraction(value.numerator, value.denominator) if value else Fraction(0)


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
