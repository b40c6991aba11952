"""The default protection: what a viewer sees of it in the written file, and what a forger can know of it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import deltaE_ciede2000, rgb2lab
from videos import face_video, ffmpeg, pictures, rms, two_people

from faceward.training import jobs
from faceward.workflows.options import RunOptions
from faceward.workflows.stretches import cut_excerpts
from faceward_core.media import rewriting
from faceward_core.metrics.colour import colour_distance
from faceward_core.metrics.jod import FlickerMeter, JodMeter
from faceward_core.protect.quiver import SHIPPED, shipped_generator

FACE = np.s_[:, 85:175, 85:175]
CPU = torch.device("cpu")


@pytest.fixture
def protect(faceward, tmp_path, monkeypatch):
    """Gives the copy, and the change that each frame got around the face."""
    monkeypatch.setattr(jobs, "fit", lambda *_: pytest.fail("something was trained"))
    add = rewriting.add_change

    def run(source, *options):
        changes, output = [], tmp_path / f"safe-{source.name}"

        def noting(frame, change):
            whole = np.zeros((3, frame.height, frame.width))
            whole[:, *change.window] = change.levels
            changes.append(whole[FACE].ravel())
            return add(frame, change)

        monkeypatch.setattr(rewriting, "add_change", noting)
        assert faceward("protect", source, "-o", output, "--json", *options).json["method"] == "quiver"
        return output, np.array(changes)

    return run


def costs(source, copy):
    return [excerpt.cost for excerpt in cut_excerpts([source, copy], None, 100, RunOptions())[0]]


def test_a_light_shot_and_a_dark_one_each_keep_the_budget(protect, tmp_path):
    dim = "lutrgb=val/2.5:val/2.5:val/2.5,format=yuv420p"
    shots = f"[0]trim=end_frame=24[light];[1]trim=end_frame=24,{dim}[dark];[light][dark]concat"
    source = two_people(tmp_path / "in.mp4", shots, frames=48)
    first, second = costs(source, protect(source)[0])
    for cost in (first, second):
        assert cost.jod >= 9.55 and cost.tint <= 4
        assert cost.rms > 2
    assert max(first.tint, second.tint) > 2.8
    assert SHIPPED.stat().st_size <= 5e6


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_the_budget_holds_on_an_hdr_display(transfer, protect, tmp_path):
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    options = f"-vf lutyuv=y=16+(val-16)*0.7 -pix_fmt yuv420p10le -crf 5 {tags}"
    source = face_video(tmp_path / "in.mp4", options, frames=24)
    (cost,) = costs(source, protect(source)[0])
    assert 9.55 <= cost.jod < 9.85 and cost.tint <= 4


def test_the_budget_scales_with_epsilon(protect, tmp_path):
    source = face_video(tmp_path / "in.mp4")
    weak, usual = (rms(protect(source, f"--epsilon={epsilon}")[1]) for epsilon in (1, 2))
    assert 1.4 < usual / weak < 2.1


def test_the_rhythm_follows_time_and_a_repeated_frame_repeats_its_change(protect, tmp_path):
    plain = face_video(tmp_path / "plain.mp4", "-crf 1", frames=25)
    doubled = ffmpeg("-i", plain, "-vf fps=50 -crf 0", tmp_path / "doubled.mp4")
    _, changes = protect(doubled)
    assert len(changes) == 50 and (changes[::2] == changes[1::2]).all()
    # Grain makes each frame a new one.
    _, changes = protect(ffmpeg("-i", plain, "-vf fps=75,noise=alls=6:allf=t", tmp_path / "fast.mp4"))
    alike = np.diagonal(np.corrcoef(changes), 1)
    assert len(changes) == 75 and 7 <= (alike < 0.9).sum() <= 13


def test_the_changes_do_not_repeat_and_only_the_original_gives_them(protect, tmp_path):
    source = face_video(tmp_path / "in.mp4", frames=40)
    (_, first), (_, again) = protect(source), protect(source)
    assert (first == again).all()
    power = np.linalg.svd(first, compute_uv=False) ** 2
    # The file's hash draws five mixtures, of which one may dominate. A single pattern would have 0.99.
    assert power[0] < 0.9 * power.sum()
    # A forger has the weights and the seed, and at best another encoding of the footage.
    _, guess = protect(ffmpeg("-i", source, "-crf 12", tmp_path / "other.mp4"))
    assert rms(first - guess) > rms(first)


@pytest.mark.parametrize("light", ["null", "lutrgb=g=val/4:b=val/4"], ids=["white", "red"])
def test_the_flicker_is_far_below_the_thresholds_for_flashes(light, protect, tmp_path):
    """WCAG 2: a flash changes relative luminance by 0.1, or 320 (R - G - B) of a saturated red by 20, over a
    quarter of the central field of view. Here the face alone fills that field."""
    still = f"-vf trim=end_frame=1,loop=30:1,{light} -pix_fmt yuv420p -crf 1"
    shown = pictures(protect(face_video(tmp_path / "in.mp4", still, frames=25))[0])[FACE] / 255
    linear = np.where(shown > 0.04045, ((shown + 0.055) / 1.055) ** 2.4, shown / 12.92)
    saturated = (linear[..., 0] >= 0.8 * linear.sum(-1)).any(0)
    swings = (
        np.ptp(linear @ [0.2126, 0.7152, 0.0722], axis=0) / 0.1,
        saturated * np.ptp(320 * (linear @ [1, -1, -1]).clip(0), axis=0) / 20,
    )
    assert rms(np.ptp(shown, axis=0)) > 3 / 255
    assert max(np.percentile(swing, 75) for swing in swings) < 0.5


@given(st.tuples(*[st.integers(30, 225)] * 3), st.tuples(*[st.integers(-5, 5)] * 3))
def test_the_quick_colour_distance_is_ciede2000(colour, change):
    colour, change = np.array([colour]) / 255, np.array([change]) / 255
    quick = colour_distance(*(torch.tensor(one).float().view(1, 3, 1, 1) for one in (colour, change)))
    assert quick.item() == pytest.approx(
        deltaE_ciede2000(rgb2lab(colour), rgb2lab(colour + change)).item(), rel=0.2, abs=0.01
    )


@pytest.mark.parametrize(("rate", "hold", "hue"), [(25, 2, (1, 1, 1)), (60, 6, (3, -1, 0))])
def test_one_picture_predicts_the_jod_of_its_flicker(rate, hold, hue):
    random = torch.Generator().manual_seed(0)
    picture, change = (
        torch.nn.functional.interpolate(torch.rand(1, 1, 8, 8, generator=random), 40, mode="bilinear")
        for _ in range(2)
    )
    picture, change = (0.4 + 0.2 * picture).repeat(1, 3, 1, 1), (change - 0.5) * 0.05
    change, signs = change * torch.tensor(hue).view(3, 1, 1), torch.arange(2.0 * rate) // hold % 2 * 2 - 1
    video = picture.expand(len(signs), -1, -1, -1)
    measured = 10 - JodMeter(video, rate, CPU, 0.25)(video + signs.view(-1, 1, 1, 1) * change)
    assert FlickerMeter(signs, rate, CPU)(picture, change, 0.25).item() == pytest.approx(measured, rel=0.15)


def test_the_tuned_preset_goes_on_from_the_shipped_generator(faceward, tmp_path, monkeypatch):
    fitted, fitted_model = [], jobs.fitted_model

    def briefly(job, *rest):
        short = {"iterations": 2, "protected_batches": 2}
        fitted.append(fitted_model(replace(job, model=job.model | short), *rest))
        return fitted[0]

    monkeypatch.setattr(jobs, "fitted_model", briefly)
    source = face_video(tmp_path / "in.mp4")
    result = faceward("protect", source, "-o", tmp_path / "out.mp4", "--preset=tuned", "--json").json
    assert (result["method"], result["notices"]) == ("quiver", [])
    tuned, shipped = (one.network.head.weight.cpu() for one in (fitted[0].perturber, shipped_generator(2, 0)))
    assert 0 < (tuned - shipped).norm() < 0.05 * shipped.norm()
