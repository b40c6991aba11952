"""From a system's score to a verdict with known error rates, for the photos that those rates hold for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit, logit

from faceward_core.media.pixels import to_grey
from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.faces import Face

# The usual shares of bona fide photos called morphs, and of morphs called bona fide.
BSCER, MACER = 0.02, 0.05
SMALL_FACE = 110
# Small faces get thresholds of their own once there are this many bona fide ones to set them by.
_BAND_PHOTOS = 40
# About JPEG quality 28. Training goes down to 35.
_COARSEST_JPEG_STEP = 100
_LEAST_VISIBLE = 0.85
# Dots that were compressed or resampled have many shades again, but neighbours still differ by this much.
_FEW_SHADES, _DOTTED_STEP = 16, 30
DIGITS = 3
"""Scores and thresholds are compared as they are printed."""
# What a measure below and above its calibrated range says of the photo.
_COMPLAINTS = {
    "brightness": ("darker", "brighter"),
    "contrast": ("flatter", "harsher"),
    "sharpness": ("blurrier", "noisier"),
}
# How far past each end of its range a measure may go. Blur makes real faces look morphed, so it gets none.
_MARGINS = ((-0.25, 0.25), (-0.25, 0.25), (0.0, 0.2))
_NOVELTY_MARGIN = 0.25
# Detectors without that limit score unfamiliar photos too low, by about this much for each unit of novelty.
_FALL_PER_NOVELTY = 30.0


def measure(face: Face) -> dict[str, float]:
    """Logarithms. Sharpness compares the steepest edges at two scales, so smooth skin does not lower it."""
    grey = face.grey[32:-32, 32:-32].astype(np.float32)
    slopes = (np.hypot(*np.gradient(gaussian_filter(grey, sigma))) for sigma in (0.7, 3))
    fine, coarse = (np.percentile(slope, 98) for slope in slopes)
    values = (grey.mean() + 1, grey.std() + 1, (fine + 0.1) / (coarse + 0.1))
    return {name: float(np.log(value)) for name, value in zip(_COMPLAINTS, values, strict=True)}


def _lacks_shades(face: Face) -> bool:
    grey = to_grey(face.pixels)
    shades = np.flatnonzero(np.bincount(grey.ravel()))
    # A dark photo has few shades too, but they lie side by side.
    in_steps = len(shades) <= _FEW_SHADES and np.ptp(shades) > 2 * _FEW_SHADES
    return bool(in_steps or np.abs(np.diff(grey.astype(np.int16))).mean() > _DOTTED_STEP)


@dataclass(frozen=True)
class Band:
    """Thresholds for faces at least `narrowest` pixels wide, and how they did on the calibration photos."""

    narrowest: float
    bona_fide_below: float
    morph_from: float
    bona_fide_photos: int
    morphs: int
    bona_fide_accused: float
    bona_fide_unsure: float
    morphs_passed: float
    morphs_unsure: float
    ranges: dict[str, tuple[float, float]]

    def verdict(self, score: float) -> Literal["morph", "bona_fide", "unsure"]:
        score, low, high = (round(value, DIGITS) for value in (score, self.bona_fide_below, self.morph_from))
        return "morph" if score >= high else "bona_fide" if score < low else "unsure"

    @classmethod
    def fit(
        cls,
        narrowest: float,
        scores: np.ndarray,
        is_morph: np.ndarray,
        measures: np.ndarray,
        bscer: float,
        macer: float,
    ) -> Self:
        curve = ErrorCurve.of(scores, is_morph)
        # Where the classes are far apart the two thresholds change places, and what lies between is unsure.
        low, high = sorted([curve.index_at_macer(macer), curve.index_at_bscer(bscer)])
        ends = (np.stack([measures.min(axis=0), measures.max(axis=0)], axis=1) + _MARGINS).tolist()
        return cls(
            narrowest=narrowest,
            bona_fide_below=float(curve.thresholds[low]),
            morph_from=float(curve.thresholds[high]),
            bona_fide_photos=int((~is_morph).sum()),
            morphs=int(is_morph.sum()),
            bona_fide_accused=float(curve.bscer[high]),
            bona_fide_unsure=float(curve.bscer[low] - curve.bscer[high]),
            morphs_passed=float(curve.macer[low]),
            morphs_unsure=float(curve.macer[high] - curve.macer[low]),
            ranges={name: (start, end) for name, (start, end) in zip(_COMPLAINTS, ends, strict=True)},
        )


@dataclass(frozen=True)
class Calibration:
    """`bands` go from small faces to large. `slope` and `offset` map a raw score to log odds."""

    slope: float
    offset: float
    eer: float
    bands: list[Band]
    most_novel: float | None = None
    """The limit for how unfamiliar a photo may be. Earlier files have none."""
    usual_novelty: float = 0.0
    """In those files, the calibration photos' own, for which the thresholds already allow."""

    @classmethod
    def fit(
        cls,
        raw: np.ndarray,
        novelty: np.ndarray,
        is_morph: np.ndarray,
        faces: Sequence[Face],
        bscer: float,
        macer: float,
    ) -> Self:
        from sklearn.linear_model import LogisticRegression

        centre, spread = raw.mean(), raw.std() + 1e-9
        line = LogisticRegression(class_weight="balanced").fit(((raw - centre) / spread)[:, None], is_morph)
        # A system that is worse than chance must not be turned round into a good one.
        slope = max(float(line.coef_[0, 0]), 1e-3) / spread
        offset = float(line.intercept_[0]) - slope * centre
        scores = expit(slope * raw + offset)
        widths, *others = np.array([[face.width, *measure(face).values()] for face in faces]).T
        narrowest, small = float(np.floor(0.9 * widths.min())), widths < SMALL_FACE
        groups = {narrowest: small, SMALL_FACE: ~small}
        if (
            min(np.sum(group & (is_morph == label)) for group in groups.values() for label in (0, 1))
            < _BAND_PHOTOS
        ):
            groups = {narrowest: small | ~small}
        bands = [
            Band.fit(start, scores[group], is_morph[group], np.transpose(others)[group], bscer, macer)
            for start, group in groups.items()
        ]
        most_novel = max(0.0, float(novelty.max())) + _NOVELTY_MARGIN
        return cls(float(slope), float(offset), ErrorCurve.of(raw, is_morph).eer, bands, most_novel)

    def probability(self, raw: float) -> float:
        return float(expit(self.slope * raw + self.offset))

    def passes_despite(self, novelty: float, raw: float, band: Band) -> bool:
        """False where a detector that has no `most_novel` may have scored this photo too low."""
        if self.most_novel is not None or novelty <= self.usual_novelty:
            return True
        return (
            self.probability(raw + _FALL_PER_NOVELTY * (novelty - self.usual_novelty)) < band.bona_fide_below
        )

    def raw_score(self, probability: float) -> float:
        return float((logit(probability) - self.offset) / self.slope)

    def band_for(self, face_width: float) -> Band:
        return next((band for band in reversed(self.bands) if face_width >= band.narrowest), self.bands[0])

    def doubt(self, face: Face, novelty: float = 0.0) -> str | None:
        """Why the error rates do not hold for this face, if they do not."""
        band = self.band_for(face.width)
        if face.width < band.narrowest:
            return f"the face is {face.width:.0f} pixels wide; calibration starts at {band.narrowest:.0f}"
        if face.visible < _LEAST_VISIBLE:
            return "the photo's edge cuts through the face"
        if not face.frontal:
            return "the face is turned, tilted or covered more than any in the calibration"
        if face.encoding and face.encoding.mean_quantisation_step > _COARSEST_JPEG_STEP:
            return "the JPEG is compressed harder than any in the calibration"
        if _lacks_shades(face):
            return "the face is made of dots or a few shades, as by a fax; scan it in grey or colour"
        for name, value in measure(face).items():
            low, high = band.ranges[name]
            if not low <= value <= high:
                return f"the face is {_COMPLAINTS[name][value > high]} than any in the calibration"
        if self.most_novel is not None and novelty > self.most_novel:
            return "the picture is less like the training photos than any in the calibration"
        return None
