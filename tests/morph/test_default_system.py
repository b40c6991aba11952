"""The default system's parts: its backbone, the generators that it learns from, and the shipped recipe."""

from pathlib import Path

import numpy as np
import pytest
import torch

from faceward_core.morph import transformer
from faceward_core.morph.backbones import DINOV2, as_pictures, imagenet_normalised, make_backbone
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import read_face
from faceward_core.morph.making import decoders, pool
from faceward_core.morph.making.morpher import LatentMixer
from faceward_core.morph.making.warping import Portrait, match_edges
from faceward_core.morph.samples import split

CPU = torch.device("cpu")


@pytest.mark.parametrize(("eight_bits", "least", "most"), [(False, 0, 1e-4), (True, 1e-3, 0.1)])
def test_the_backbone_is_timms(toy, monkeypatch, eight_bits, least, most):
    if eight_bits and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("needs an x86 processor")
    monkeypatch.setattr(transformer, "has_fast_bfloat16", lambda device: False)
    if not eight_bits:
        monkeypatch.setattr(transformer, "has_fast_eight_bits", lambda: False)
    pictures = as_pictures(torch.from_numpy(read_face(toy / "toy0.jpg").at_size(224))[None])
    with torch.no_grad():
        *_, (tokens, _) = transformer.Transformer("small", 3, CPU)(pictures)
        timms = make_backbone(DINOV2["small"], img_size=224, weight_init="skip").eval()
        expected = timms.blocks[:3](timms._pos_embed(timms.patch_embed(imagenet_normalised(pictures))))
    assert least <= (tokens - expected).norm() / expected.norm() < most


def test_a_small_decoder_learns_to_redraw(two_people, monkeypatch):
    def error(steps):
        monkeypatch.setattr(decoders, "STEPS", steps)
        [decoder] = decoders.train_decoders([two_people[0]], range(1))
        unseen = two_people[1][:197]
        return np.abs(decoder.redraw(unseen, np.random.default_rng(0)) - unseen.astype(int)).mean()

    assert 1 < error(80) < 0.8 * error(2)


def test_matching_edges_removes_a_ghost(two_people):
    model, shifted = (Portrait(np.roll(two_people[0], shift, (0, 1)), np.zeros((68, 2))) for shift in (0, 2))
    before, after = (
        np.abs(one.pixels / 1 - model.pixels).mean() for one in (shifted, match_edges(shifted, model))
    )
    assert after < 0.5 * before


def test_the_shipped_recipe_goes_on_from_a_detector_with_both_kinds_of_generator(
    train, toy, tmp_path, monkeypatch, light_backbone
):
    real = [sample for sample in read_dataset([toy]) if not sample.is_morph]
    (tmp_path / "sets").mkdir()
    for role, samples in zip(("training", "calibration"), split(real, real), strict=True):
        for source, part in (("congress", samples[::2]), ("frll", samples[1::2])):
            rows = "".join(f"{one.path},bona_fide,{one.people[0]}\n" for one in part)
            (tmp_path / f"sets/{source}-{role}.csv").write_text("path,label,people\n" + rows)
    monkeypatch.setattr(decoders, "STEPS", 2)
    monkeypatch.setattr(pool, "_SITTINGS_A_DECODER", 4)
    monkeypatch.setattr(pool, "_SITTINGS_A_PICTURE", 4)
    # White and black, so that the pool shows where each kind of generator was at work.
    monkeypatch.setattr(LatentMixer, "decoded", lambda self, faces, weights: np.full_like(faces[0], 255))
    monkeypatch.setattr(decoders.SmallDecoder, "redraw", lambda self, pixels, rng: np.zeros_like(pixels))
    start = Path(__file__).parents[1] / "version1/shipped.safetensors"
    options = ["--data.sittings=8", f"--data.start_from={start}", "--data.batch_size=2"]
    run = train(
        "fit", "--config=morph/shipped", *options, "--trainer.max_steps=1", "--trainer.limit_val_batches=0"
    )
    middles = run.datamodule.pool.crops[:, :, 60:-60, 60:-60].mean(axis=(2, 3, 4))
    assert (middles[:, 3] < 30).any() and (middles[:, 3] > middles[:, 1] + 60).any()
    assert (middles[:, :3] > 30).all()
    assert len(run.datamodule.training_people) == 9 + 76
    before = Detector.load(start, CPU).system.network.local.head.weight
    assert 0 < (run.model.network.local.head.weight.cpu() - before).norm() < 0.1 * before.norm()
