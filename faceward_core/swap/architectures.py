"""The paper's three swappers and our three narrow ones as a table, and how to scale them down."""

from dataclasses import dataclass
from typing import Literal

from faceward_core.swap.layers import Stages


@dataclass(frozen=True)
class Stem:
    """Dense `code`, dense to a map of `channels`, and one Up with `residuals` blocks."""

    code: int
    channels: int
    residuals: int = 0


@dataclass(frozen=True)
class DecoderLayout:
    face: Stages
    mask: Stages
    stem: Stem | None = None


@dataclass(frozen=True)
class Layout:
    encoder: Stages
    stem: Stem | None
    a: DecoderLayout
    b: DecoderLayout


def _plain(*channels: int) -> Stages:
    return [(count, 0) for count in channels]


def _dfl_h128(code: int) -> Layout:
    stages = _plain(code, code // 2, code // 4)
    decoder = DecoderLayout(stages, stages)
    return Layout(_plain(128, 256, 512, 1024), Stem(code, code), decoder, decoder)


def _narrow(encoder: Stages, stem: Stem, face: Stages) -> Layout:
    decoder = DecoderLayout(face, _plain(8, 4, 4))
    return Layout(encoder, stem, decoder, decoder)


_SAE_DECODER = DecoderLayout([(504, 2), (252, 2), (126, 2)], _plain(168, 84, 42))

LAYOUTS = {
    # The paper uses faceswap's low-memory variant.
    "dfl-h128": _dfl_h128(256),
    "dfl-h128-full": _dfl_h128(512),
    "dfl-sae": Layout(_plain(126, 252, 504, 1008), Stem(512, 512), _SAE_DECODER, _SAE_DECODER),
    "realface": Layout(
        [(128, 2), (256, 2), (512, 2), (1024, 0)],
        None,
        a=DecoderLayout(_plain(341, 170, 85), _plain(384, 192, 96), Stem(938, 512, 1)),
        b=DecoderLayout([(512, 2), (256, 2), (128, 0)], _plain(384, 192, 96), Stem(1408, 768, 1)),
    ),
    # For 64 pixels on a CPU. Scaling the others down that far leaves a code too short for a face.
    "narrow": _narrow(_plain(16, 32, 64, 128), Stem(128, 64), _plain(64, 32, 8)),
    "narrow-deep": _narrow([(16, 0), (24, 0), (48, 1), (96, 1)], Stem(96, 48, 1), _plain(48, 24, 8)),
    "narrow-residual": _narrow(_plain(24, 32, 64, 96), Stem(112, 64, 1), [(48, 1), (24, 0), (16, 0)]),
}


@dataclass(frozen=True)
class NetworkSpec:
    """A network of the table, at some scale.

    Args:
        architecture: The row of the table.
        size: The side of the input in pixels, a multiple of 16.
        width: Multiplies every number of channels; 1 is the paper's.
        quick_start: Centre the input and start from smaller weights. Unlike faceswap's own start, this lets a
            narrow network learn a clean swap in a thousand iterations.
    """

    architecture: Literal[
        "dfl-h128", "dfl-h128-full", "dfl-sae", "realface", "narrow", "narrow-deep", "narrow-residual"
    ] = "dfl-h128"
    size: int = 128
    width: float = 1.0
    quick_start: bool = False

    def __post_init__(self) -> None:
        if self.size % 16 or not 16 <= self.size <= 1024:
            raise ValueError(f"size must be a multiple of 16 up to 1024, not {self.size}")
        if not 0 < self.width <= 4:
            raise ValueError(f"width must be above 0 and at most 4, not {self.width}")

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.architecture]

    def channels(self, published: int) -> int:
        # Multiples of 4 run much faster than odd counts.
        return published if self.width == 1 else max(4, 4 * round(published * self.width / 4))

    def stages(self, published: Stages) -> Stages:
        return [(self.channels(count), residuals) for count, residuals in published]
