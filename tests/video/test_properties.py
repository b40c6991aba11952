"""Seeded property tests of geometry, augmentation and the budget."""

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kornia.geometry.transform import get_rotation_matrix2d, warp_affine
from skimage.color import rgb2lab

from datamodules.augmentation import DICE, Augmentation
from faceward_core.faces.alignment import (
    Framing,
    crop_window,
    cut_crop,
    fit_similarity,
    map_points,
    paste_crop,
)
from faceward_core.faces.crops import Crops, Frames
from faceward_core.faces.extraction import thinned
from faceward_core.faces.motion import move
from faceward_core.faces.shape import AVERAGE_SHAPE, bounding_box, face_mask, pixel_window
from faceward_core.media.planes import Change, add_change, plane_arrays
from faceward_core.media.video import to_picture
from faceward_core.metrics.colour import lab_to_srgb, to_lab
from faceward_core.protect.changes import frame_change
from faceward_core.protect.perturber import Budget
from faceward_core.protect.tremor import TremorGenerator, TremorSpec

seeds, angles = st.integers(0, 2**16), st.floats(-0.8, 0.8)


def placed(angle, width, x, y):
    turn = width * np.exp(1j * angle)
    points = (AVERAGE_SHAPE - 0.5) @ [1, 1j] * turn + complex(x, y)
    return np.c_[points.real, points.imag]


@given(angles, st.floats(20, 900), st.floats(-50, 500), st.floats(-50, 500))
def test_a_similarity_is_recovered(angle, width, x, y):
    target = placed(angle, width, x, y)
    assert map_points(fit_similarity(AVERAGE_SHAPE, target), AVERAGE_SHAPE) == pytest.approx(target, abs=1e-6)


@given(angles, st.floats(20, 150))
def test_cutting_and_pasting_agree_on_where_pixels_are(angle, width):
    y, x = np.indices((400, 400))
    ramps = np.dstack([x * 0.6, y * 0.6, x * 0]).round().astype(np.uint8)
    matrix = Framing(32).fit(placed(angle, width, 200, 200))
    window = crop_window(matrix, 32, 400, 400)
    pasted = paste_crop(cut_crop(ramps, matrix, 32).float(), matrix, window)
    inside = paste_crop(torch.ones(1, 32, 32), matrix, window)[0] > 0.999
    error = (pasted - torch.from_numpy(ramps[window]).permute(2, 0, 1))[:2, inside]
    assert error.mean(1).abs().max() < 0.3


@given(seeds, st.floats(0.5, 8), st.integers(1, 3))
def test_no_perturber_can_exceed_the_budget_even_where_faces_overlap(seed, epsilon, people):
    random, picture = np.random.default_rng(seed), np.zeros((120, 160, 3), np.uint8)
    shapes = [placed(random.uniform(-0.5, 0.5), 50, *random.uniform(10, 110, 2)) for _ in range(people)]
    faces = Crops.join(Crops.cut(picture, shape, Framing(32)) for shape in shapes)
    wild = torch.from_numpy(random.normal(0, 100, (people, 3, 32, 32))).float()
    change = frame_change(faces, wild, Budget(2 * epsilon, epsilon), 120, 160)
    whole = np.zeros((3, 120, 160))
    whole[:, *change.window] = change.levels
    assert 0 < np.abs(whole).max() <= 2 * epsilon + 1e-4
    for shape in shapes:
        power = np.square(whole).mean(0)
        assert power[pixel_window(bounding_box(shape), 120, 160)].mean() ** 0.5 <= epsilon * 1.001
        assert np.average(power, weights=face_mask(shape, 120, 160)) ** 0.5 <= epsilon * 1.02


@given(
    st.lists(st.floats(-4, 4), min_size=3, max_size=3),
    st.integers(0, 9),
    st.sampled_from([1, 5, 9]),
    st.sampled_from([1, 2]),
)
def test_a_change_arrives_unbiased_in_any_colour_space_and_nowhere_else(rgb, corner, colorspace, color_range):
    frame = av.VideoFrame(64, 64, "yuv420p")
    frame.colorspace, frame.color_range = colorspace, color_range
    for plane in plane_arrays(frame):
        plane[:] = np.random.default_rng(0).integers(110, 146, plane.shape)
    before = to_picture(frame).astype(float)
    window = (slice(corner, corner + 41), slice(corner + 1, corner + 42))
    add_change(frame, Change(window, np.float32(rgb)[:, None, None] * np.ones((3, 41, 41), np.float32)))
    difference = to_picture(frame) - before
    assert difference[12:36, 12:36].mean((0, 1)) == pytest.approx(rgb, abs=0.2)
    assert not difference[56:].any() and not difference[:, 56:].any()


@given(seeds)
def test_augmentation_moves_face_and_mask_together_and_warps_only_the_input(seed):
    dice = torch.rand(4, DICE, generator=torch.Generator().manual_seed(seed))
    masks = torch.from_numpy(face_mask(Framing(32).template, 32, 32)).expand(4, 1, 32, 32)
    inputs, faces, moved = Augmentation(lightness=0, colour=0, clahe=0).examples(
        masks.expand(-1, 3, -1, -1), masks, dice
    )
    assert torch.allclose(faces[:, :1], moved)
    assert not torch.allclose(moved, masks) and not torch.allclose(inputs, faces)
    photos = torch.rand(4, 3, 32, 32, generator=torch.Generator().manual_seed(seed))
    batch, alone = (
        Augmentation().examples(photos, masks, dice),
        Augmentation().examples(photos[2:3], masks[:1], dice[2:3]),
    )
    assert torch.allclose(batch.inputs[2:3], alone.inputs, atol=1e-4)
    assert batch.inputs.min() >= 0 and batch.inputs.max() <= 1.0001


@given(seeds, st.integers(0, 2**50))
def test_tremors_rhythm_never_drifts_and_survives_dropped_frames(seed, first):
    generator = TremorGenerator(TremorSpec(Framing(32), 1, 0.6, (1, 2, 2, 2, 2), 16, True), 2, seed)
    signs = generator.signs(Frames(torch.zeros(1), torch.zeros(1), np.arange(first, first + 300))).flatten()
    assert signs.cumsum(0).abs().max() <= 2
    assert min(signs[start::stride].diff().abs().mean() for start in (0, 1) for stride in (1, 2, 3, 4)) > 0.1


@given(seeds)
def test_tremor_keeps_its_full_peak_off_plain_backgrounds(seed):
    torch.manual_seed(seed)
    generator = TremorGenerator(TremorSpec(Framing(64), 0, 1, (2,), cells=16, masking=True), 2, seed)
    faces, masks = torch.full((1, 3, 64, 64), 0.5), torch.zeros(1, 1, 64, 64)
    faces[..., :16] = torch.rand(64, 16)
    masks[..., 28:36, 28:36] = 1
    levels = generator.upward(faces, masks).abs()
    assert levels[..., 50:].max() <= 2 < levels[..., :16].max() <= 4


@given(st.integers(1, 3000), st.integers(2, 500), st.floats(0, 1, exclude_max=True))
def test_thinning_uses_its_share_and_leaves_no_long_gap(count, limit, phase):
    places = thinned(count, limit, phase)
    assert 0.7 * min(count, limit) <= len(places) <= limit
    assert places[0] >= 0 and places[-1] < count
    assert max(np.diff([0, *places, count])) <= count / np.ceil(limit / 10) + 1


@given(st.integers(0, 2**31))
def test_moving_crops_agrees_with_kornia(seed):
    random = torch.Generator().manual_seed(seed)
    crops, dice = torch.rand(3, 2, 17, 17, generator=random), torch.rand(3, 5, generator=random) * 2 - 1
    degrees, shift, zoom, mirrored = 40 * dice[:, 0], 0.2 * dice[:, 1:3], 1 + 0.3 * dice[:, 3], dice[:, 4] > 0
    matrices = get_rotation_matrix2d(torch.full((3, 2), 8.0), -degrees, zoom[:, None].expand(-1, 2))
    matrices[..., 2] += 17 * shift
    expected = warp_affine(crops, matrices, (17, 17), padding_mode="border")
    expected[mirrored] = expected[mirrored].flip(3)
    assert torch.allclose(move(crops, degrees, shift, zoom, mirrored), expected, atol=1e-4)


@given(st.integers(0, 2**31), st.sampled_from([0.05, 1.0]))
def test_lab_agrees_with_scikit_image_and_comes_back(seed, brightest):
    pictures = brightest * torch.rand(2, 3, 5, 4, generator=torch.Generator().manual_seed(seed))
    lab = to_lab(pictures)
    assert np.allclose(torch.stack(lab, 1), rgb2lab(pictures.numpy(), channel_axis=1), atol=0.02)
    assert torch.allclose(lab_to_srgb(*lab), pictures, atol=1e-4)
