"""Handcrafted features with linear discriminant analysis, and linear score fusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import fft

from faceward_core.errors import UsageError
from faceward_core.media.photos import Encoding
from faceward_core.media.pixels import to_grey
from faceward_core.morph.faces import Face
from faceward_core.morph.lbp import Pattern, lbp_histogram
from faceward_core.morph.systems.interface import State

PROFILE_LENGTH = 100


def log_spectrum(grey: np.ndarray) -> np.ndarray:
    """In decibels, with the constant term in the middle."""
    return 20 * np.log10(np.abs(fft.fftshift(fft.fft2(grey.astype(np.float32), norm="ortho"))) + 1e-3)


def spectral_profile(grey: np.ndarray, length: int = PROFILE_LENGTH) -> np.ndarray:
    """From frequency 0 to the Nyquist limit. The profile is resampled to `length`, never the picture."""
    rows, columns = (fft.fftshift(fft.fftfreq(side)) for side in grey.shape)
    side = min(grey.shape)
    ring = np.rint(np.hypot(rows[:, None], columns) * side).astype(int).ravel()
    rings = side // 2 + 1
    means = np.bincount(ring, log_spectrum(grey).ravel())[:rings] / np.bincount(ring)[:rings]
    return np.interp(np.linspace(0, 0.5, length), np.arange(rings) / side, means)


RESAMPLED_FOURIER = "fourier:resampled"
"""Simulated sittings are all of one size, so what is trained on them must see photos at that size too."""
LINEAR_KINDS = ("fourier", "lbp", "baseline")


def feature_extractor(name: str) -> Callable[[Face], np.ndarray]:
    """`fourier`, `fourier:resampled`, `baseline`, `lbp` or `lbp:PATTERN`."""
    kind, _, setting = name.partition(":")
    if kind == "lbp":
        try:
            return partial(_texture, Pattern.parse(setting) if setting else Pattern())
        except ValueError as error:
            raise UsageError(str(error)) from error
    if name == RESAMPLED_FOURIER:
        return _resampled_spectrum
    if name not in LINEAR_KINDS:
        raise UsageError(f"unknown system {name!r}")
    return _spectrum if name == "fourier" else _size_and_compression


def _texture(pattern: Pattern, face: Face) -> np.ndarray:
    return lbp_histogram(face.grey, pattern)


def _spectrum(face: Face) -> np.ndarray:
    return spectral_profile(to_grey(face.pixels))


def _resampled_spectrum(face: Face) -> np.ndarray:
    return spectral_profile(to_grey(face.crop))


def _size_and_compression(face: Face) -> np.ndarray:
    """If these tell the classes apart, so can any system, without learning a thing about morphs."""
    file = face.encoding
    if file is None:
        raise UsageError("the baseline scores files only")
    return np.log1p([file.width, file.height, file.file_bytes, file.mean_quantisation_step])


@dataclass(frozen=True)
class LinearSystem:
    name: str
    weights: np.ndarray
    bias: float

    @classmethod
    def fit(cls, name: str, faces: Sequence[Face], is_morph: np.ndarray) -> Self:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        features = np.array(list(map(feature_extractor(name), faces)))
        centre, spread = features.mean(axis=0), features.std(axis=0)
        spread[spread < 1e-9] = np.inf
        # Up to 256 features from a few hundred photos need a shrunk covariance. The speck of noise keeps
        # a feature that is constant within each class, which is a perfect shortcut, from being dropped.
        standard = (features - centre) / spread + np.random.default_rng(0).normal(0, 1e-3, features.shape)
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=[0.5, 0.5]).fit(
            standard, is_morph
        )
        weights = lda.coef_[0] / spread
        return cls(name, weights, float(lda.intercept_[0] - weights @ centre))

    def score(self, faces: Sequence[Face]) -> np.ndarray:
        extract = feature_extractor(self.name)
        return np.array([extract(face) @ self.weights + self.bias for face in faces])

    def state(self) -> State:
        return {"kind": "linear", "name": self.name, "bias": self.bias}, {"weights": self.weights}


def fuse(calibration_scores: np.ndarray, is_morph: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Regress the label on the calibration scores, a column a system, and apply the fit to `scores`."""
    from sklearn.linear_model import LinearRegression

    return LinearRegression().fit(calibration_scores, is_morph.astype(float)).predict(scores)


def feature_count(name: str) -> int:
    return len(
        feature_extractor(name)(Face(np.zeros((32, 32, 3), np.uint8), np.zeros(4), Encoding(1, 1, 1, 1)))
    )
