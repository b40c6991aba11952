"""The spectral feature of Durall et al.: the log magnitude of the Fourier transform, averaged over rings."""

import numpy as np
from scipy import fft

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
