import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.data import camera
from skimage.feature import local_binary_pattern
from sklearn.metrics import roc_auc_score

from faceward_core.metrics.biometric import ErrorCurve, intervals_by_person
from faceward_core.morph.lbp import PATTERNS, Pattern, lbp_histogram, lbp_labels
from faceward_core.morph.systems.linear import fuse, spectral_profile

SKIMAGE_METHODS = {"raw": "default", "uniform": "nri_uniform", "ri": "ror", "riu2": "uniform"}
BINS = {
    4: {"raw": 16, "uniform": 15, "ri": 6, "riu2": 6},
    8: {"raw": 256, "uniform": 59, "ri": 36, "riu2": 10},
}


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.name)
def test_lbp(pattern):
    full_of_ties = np.random.default_rng(0).integers(100, 103, (40, 57), np.uint8)
    for grey in (camera()[100:200, 150:290], full_of_ties):
        histogram = lbp_histogram(grey, pattern)
        assert (len(histogram), histogram.sum()) == (
            BINS[pattern.neighbours][pattern.binning],
            pytest.approx(1),
        )
        if pattern.shape == "circle":
            expected = local_binary_pattern(
                grey, pattern.neighbours, pattern.radius, SKIMAGE_METHODS[pattern.binning]
            )
            np.testing.assert_array_equal(lbp_labels(grey, pattern), expected)
        elif pattern.binning in ("ri", "riu2"):
            np.testing.assert_allclose(lbp_histogram(np.rot90(grey), pattern), histogram)


def test_square_lbp_sets_a_bit_where_the_neighbour_is_at_least_the_centre():
    grey = np.array([[0, 0, 5], [9, 5, 4], [0, 0, 0]], np.uint8)
    assert lbp_labels(grey, Pattern(8, 1, "square", "raw"))[1, 1] == 0b00010010


@pytest.mark.parametrize("side", [120, 400])
def test_spectral_profile_shows_a_band_at_its_frequency_for_any_picture_size(side):
    in_band = np.abs(np.hypot(*np.meshgrid(*[np.fft.fftfreq(side)] * 2)) - 0.25) < 0.05
    noise = np.fft.fft2(np.random.default_rng(0).normal(0, 1, (side, side)))
    profile = spectral_profile(np.fft.ifft2(noise * np.where(in_band, 100, 1)).real, 101)
    assert profile[45:56].mean() - profile[70:].mean() == pytest.approx(40, abs=1)


def test_rates_of_a_worked_example():
    curve = ErrorCurve.of(np.array([1, 2, 3, 6, 4, 5, 7, 8]), np.arange(8) >= 4)
    assert (curve.eer, curve.auc, curve.thresholds[curve.equal_error_index]) == (0.25, 0.875, 4.5)
    assert (curve.summary()["macer_at_bscer_1"], curve.summary()["bscer_at_macer_1"]) == (0.5, 0.25)


@given(*[st.lists(st.integers(-5, 5), min_size=1, max_size=30)] * 2)
def test_rates_agree_with_counting(bona_fide, morphs):
    scores, is_morph = np.array(bona_fide + morphs), np.repeat([False, True], [len(bona_fide), len(morphs)])
    curve = ErrorCurve.of(scores, is_morph)
    assert curve.auc == pytest.approx(roc_auc_score(is_morph, scores))
    assert curve.macer == pytest.approx([np.mean(morphs < threshold) for threshold in curve.thresholds])
    assert curve.bscer == pytest.approx([np.mean(bona_fide >= threshold) for threshold in curve.thresholds])


def test_one_class_has_no_error_rates():
    with pytest.raises(ValueError, match="both"):
        ErrorCurve.of(np.arange(3), np.ones(3))


def test_copies_of_a_photo_do_not_narrow_the_interval():
    people = [(str(n),) for n in range(20)] + [(str(n), str((n + 1) % 20)) for n in range(20)]
    is_morph = np.arange(40) >= 20
    scores = np.random.default_rng(0).normal(is_morph)
    once = intervals_by_person(scores, is_morph, people)["auc"]
    assert once[0] < ErrorCurve.of(scores, is_morph).auc < once[1]
    assert intervals_by_person(np.tile(scores, 10), np.tile(is_morph, 10), people * 10)[
        "auc"
    ] == pytest.approx(once)


def test_fusion_beats_each_of_two_independent_systems():
    is_morph = np.arange(2000) % 2 == 1
    known, new = np.random.default_rng(0).normal(1.5 * is_morph[:, None], 1, (2, 2000, 2)) * (1, 100)
    alone = min(ErrorCurve.of(column, is_morph).eer for column in new.T)
    assert ErrorCurve.of(fuse(known, is_morph, new), is_morph).eer < 0.75 * alone
