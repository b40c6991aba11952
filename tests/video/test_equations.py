"""The paper's equations against values worked out by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.metrics.temporal import e_tmp, s_tmp, video_steps
from faceward_core.protect.distorting import DistortingAttack, DistortingSpec, descend, distortion_loss
from faceward_core.protect.ogan import OganGenerator, OganSpec, adversarial_loss, generator_loss
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.layers import ShuffledOutput
from faceward_core.swap.loss import (
    Examples,
    autoencoder_loss,
    face_loss,
    mask_loss,
    pair_losses,
    reconstruction_loss,
)
from faceward_core.swap.network import Prediction, Swapper, blend

TINY = NetworkSpec("dfl-h128", 16, 0.03)


def row(*values):
    return torch.tensor(values).view(1, 1, 1, -1)


def frames(count=3, size=16):
    faces = torch.rand(count, 3, size, size, generator=torch.Generator().manual_seed(0))
    return Frames(faces, torch.ones(count, 1, size, size), np.arange(count))


def flat_swapper():
    """A gives 0.5 everywhere with a mask of 0.5; B gives 0.75 with a mask of 0.25."""
    swapper = Swapper(TINY)
    with torch.no_grad():
        for parameter in swapper.parameters():
            parameter.zero_()
        swapper.decoder_b.face[-1].bias.fill_(math.log(3))
        swapper.decoder_b.mask[-1].bias.fill_(-math.log(3))
    return swapper


def generator(epsilon=2.0, seed=0, angle=10, shift=12.8):
    return OganGenerator(OganSpec(TINY, Framing(16), angle, shift), epsilon, seed)


def test_equations_1_to_3():
    face, truth, mask, predicted_mask = row(0.5, 0.2), row(0.1, 1.0), row(1.0, 0.25), row(0.7, 0.35)
    assert face_loss(face, truth, mask) == pytest.approx((0.4 + 0.8 * 0.25) / 2)
    assert mask_loss(predicted_mask, mask) == pytest.approx((0.3 + 0.1) / 2)
    assert reconstruction_loss(Prediction(face, predicted_mask), truth, mask) == pytest.approx(0.5)


@given(st.floats(0.5, 16), st.floats(0.1, 50))
def test_equation_5_holds_by_construction(epsilon, gain):
    network = generator(epsilon)
    with torch.no_grad():
        network.network[-1][-1].weight.mul_(gain)
        change = network(frames())
    assert 0 < change.abs().max() <= epsilon / 255 + 1e-6


def test_equations_6_and_7_use_decoder_a_and_the_moved_face():
    faces, moved = torch.zeros(1, 3, 16, 16), torch.full((1, 3, 16, 16), 0.9)
    masks = torch.zeros(1, 1, 16, 16)
    masks[..., :4] = 1
    assert adversarial_loss(flat_swapper(), faces, moved, masks).item() == pytest.approx(0.4 / 4)
    loss = generator_loss(generator(), flat_swapper(), faces, masks, torch.ones(1, 3), moved)
    assert loss.item() == pytest.approx(0.4 / 4)


def test_n_rotates_and_then_shifts():
    dot = torch.zeros(1, 1, 16, 16)
    dot[0, 0, 2, 7] = 1
    # A quarter turn takes row 2, column 7 to row 7, column 13; 32/256 of 16 pixels is 2.
    moved = generator(angle=90, shift=32).move(dot, torch.tensor([[1.0, -1.0, 0.5]]))
    assert moved[0, 0, 8, 11] == pytest.approx(1, abs=1e-4)


def test_each_frame_keeps_one_target_whatever_the_batch():
    many = frames(400)
    targets = generator().targets(many)
    assert torch.equal(generator().targets(Frames(*(part[[7, 3]] for part in many))), targets[[7, 3]])
    assert not torch.equal(generator(seed=1).targets(many), targets)
    assert targets.abs().max() <= 1
    assert targets.std(0).tolist() == pytest.approx([3**-0.5] * 3, abs=0.04)


def test_equations_8_and_9():
    ones = torch.ones(2, 3, 16, 16)
    examples = Examples(ones * 0.3, ones * 0.2, ones[:, :1])
    expected = [0.3 + 0.5, 0.55 + 0.75]
    assert [autoencoder_loss(flat_swapper(), who, examples).item() for who in "ab"] == pytest.approx(expected)
    assert [loss.item() for loss in pair_losses(flat_swapper(), examples, examples)] == pytest.approx(
        expected
    )


def test_equation_11():
    faces, current, gradient = row(0.5, 0.5, 0.99, 0.5), row(0.5, 0.58, 0.99, 0.45), row(3.0, -0.1, -1.0, 0.0)
    assert descend(current, gradient, faces, 0.04, 0.1).flatten().tolist() == pytest.approx(
        [0.46, 0.6, 1.0, 0.45]
    )


def test_equation_12():
    assert distortion_loss(row(0.4, 0.1), row(0.1, 0.5)).item() == pytest.approx(-0.5)


def test_equation_13():
    assert blend(
        Prediction(row(1.0, 0.8), row(0.25, 1.0)), row(0.2, 0.0)
    ).flatten().tolist() == pytest.approx([0.4, 0.8])
    attack = DistortingAttack(DistortingSpec(TINY, 0.7, 0, 0.001), 2, 0, flat_swapper())
    assert attack.swap(torch.full((1, 3, 16, 16), 0.2)).mean().item() == pytest.approx(
        0.75 * 0.25 + 0.2 * 0.75
    )


def test_descent_moves_the_swap_further_than_its_random_start():
    torch.manual_seed(0)
    swapper, batch = Swapper(TINY), frames()
    losses = []
    for steps in (0, 10):
        attack = DistortingAttack(DistortingSpec(TINY, 0.7, steps, 0.01), 8, 0, swapper)
        assert attack(batch).abs().max() <= 8 / 255 + 1e-6
        losses.append(distortion_loss(attack.swap(attack.protect(batch)), attack.swap(batch.faces)).sum())
    assert losses[1] < 1.5 * losses[0] < 0
    assert all(parameter.grad is None for parameter in swapper.parameters())


def test_equations_14_and_15():
    # Three frames of two pixels. One pixel moves by (0.3, 0.4, 0) and then stays: 0.25 / (2 pixels * 2 steps).
    video = torch.zeros(3, 3, 1, 2)
    video[1:, :2, 0, 0] = torch.tensor([0.3, 0.4])
    assert e_tmp(video_steps(video)) == pytest.approx(250)
    assert e_tmp(video_steps((video * 255).round().byte())) == pytest.approx(250, rel=0.01)
    assert s_tmp(video_steps(video * 1.5), video_steps(video)) == pytest.approx(0.5)
    assert s_tmp(video_steps(video * 0), video_steps(video * 0)) == 0


@pytest.mark.parametrize(
    ("architecture", "millions"),
    [("dfl-h128", 48.2), ("dfl-h128-full", 107.7), ("dfl-sae", 130.0), ("realface", 370.2)],
)
def test_parameter_counts_without_mask_heads(architecture, millions):
    with torch.device("meta"):
        swapper = Swapper(NetworkSpec(architecture))
        face, mask = swapper(torch.empty(2, 3, 128, 128), "b")
    count = sum(weights.numel() for name, weights in swapper.named_parameters() if ".mask." not in name)
    assert round(count / 1e6, 1) == millions
    assert (face.shape, mask.shape) == ((2, 3, 128, 128), (2, 1, 128, 128))


@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 6))
def test_the_fast_output_layer_is_a_shuffle_and_a_5x5_convolution(inputs, outputs, side):
    layer, features = ShuffledOutput(inputs, outputs), torch.randn(2, 4 * inputs, side, side)
    plain = functional.conv2d(functional.pixel_shuffle(features, 2), layer.weight, layer.bias, padding=2)
    assert torch.allclose(layer(features), plain, atol=1e-5)
