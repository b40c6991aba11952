"""Error rates of a morph detector, as ISO/IEC 20059 names them. A higher score means more likely a morph.

MACER is the share of morphs that score below the threshold, and BSCER the share of bona fide photos
that score at or above it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

OPERATING_POINTS = (0.01, 0.05, 0.1)


@dataclass(frozen=True)
class ErrorCurve:
    """Both rates at every threshold that makes a difference, from the lowest up."""

    thresholds: np.ndarray
    macer: np.ndarray
    bscer: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_morph: np.ndarray, weights: np.ndarray | None = None) -> Self:
        scores, is_morph = np.asarray(scores, float), np.asarray(is_morph, bool)
        weights = np.ones(len(scores)) if weights is None else weights
        if not np.isfinite(scores).all():
            raise ValueError("a score is not a finite number")
        if not (weights[is_morph].sum() and weights[~is_morph].sum()):
            raise ValueError("error rates need both morphs and bona fide photos")
        levels, rank = np.unique(scores, return_inverse=True)
        morphs, bona_fide = (
            np.r_[0, np.bincount(rank, weights * members, len(levels)).cumsum()]
            for members in (is_morph, ~is_morph)
        )
        thresholds = np.r_[levels[0], (levels[:-1] + levels[1:]) / 2, np.nextafter(levels[-1], np.inf)]
        return cls(thresholds, morphs / morphs[-1], (bona_fide[-1] - bona_fide) / bona_fide[-1])

    @property
    def auc(self) -> float:
        return float(np.trapezoid(1 - self.bscer, self.macer))

    @property
    def equal_error_index(self) -> int:
        """Where the two rates are closest, as in bob.measure."""
        return int(np.argmin(np.abs(self.macer - self.bscer)))

    @property
    def eer(self) -> float:
        return float(self.macer[self.equal_error_index] + self.bscer[self.equal_error_index]) / 2

    def index_at_bscer(self, limit: float) -> int:
        """The lowest threshold that keeps BSCER within the limit."""
        return int(np.flatnonzero(self.bscer <= limit)[0])

    def index_at_macer(self, limit: float) -> int:
        """The highest threshold that keeps MACER within the limit."""
        return int(np.flatnonzero(self.macer <= limit)[-1])

    def summary(self) -> dict[str, float]:
        rates = {"auc": self.auc, "eer": self.eer}
        for limit in OPERATING_POINTS:
            rates[f"macer_at_bscer_{100 * limit:g}"] = float(self.macer[self.index_at_bscer(limit)])
            rates[f"bscer_at_macer_{100 * limit:g}"] = float(self.bscer[self.index_at_macer(limit)])
        return rates


def intervals_by_person(
    scores: np.ndarray,
    is_morph: np.ndarray,
    people: Sequence[Sequence[str]],
    rounds: int = 500,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """95% intervals of the summary, from drawing people with replacement. Empty if there are too few.

    Photos of one person are not independent trials. A photo counts as often as its person is drawn. A
    morph counts as often as the pair of its first two people is: with all members of a large average
    required, hardly a draw would hold one.
    """
    index = {name: place for place, name in enumerate(sorted({name for group in people for name in group}))}
    nobody = len(index)
    pairs = np.array([([index[name] for name in group] + [nobody])[:2] for group in people])
    rng = np.random.default_rng(seed)
    summaries = []
    for _ in range(rounds):
        counts = np.r_[np.bincount(rng.integers(nobody, size=nobody), minlength=nobody), 1]
        weights = counts[pairs].prod(axis=1)
        if weights[is_morph].any() and weights[~is_morph].any():
            summaries.append(ErrorCurve.of(scores, is_morph, weights).summary())
    if len(summaries) < rounds / 2:
        return {}
    bounds = np.percentile([list(summary.values()) for summary in summaries], [2.5, 97.5], axis=0)
    return {name: (float(low), float(high)) for name, low, high in zip(summaries[0], *bounds, strict=True)}
