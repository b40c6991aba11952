"""Checkpoints as Lightning's users expect them, and the files of the first release."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from safetensors.torch import load_file

from faceward.training import jobs
from faceward_core.faces.crops import Crops, Frames
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY
from faceward_core.morph.systems.default import DefaultSystem
from faceward_core.protect.checkpoints import SwapCheckpoint
from lightning_modules.base import BaseModule
from lightning_modules.face_swap import FaceSwap
from lightning_modules.morph_detector import MorphDetector

# Written by commit 01702b6 from the built-in samples, with what it computed from them.
VERSION_1 = Path(__file__).with_name("version1")
EXPECTED = json.loads((VERSION_1 / "expected.json").read_bytes())


def frames(size):
    faces = torch.linspace(0, 1, 6 * size * size).view(2, 3, size, size).mul(40).sin() * 0.4 + 0.5
    return Frames(faces, torch.ones(2, 1, size, size), np.array([5, 6]))


@pytest.mark.parametrize(
    "config",
    [
        "swap/smoke",
        "ogan/smoke",
        "ogan/tremor-smoke",
        "ogan/distorting-smoke",
        "morph/smoke",
        "morph/default-smoke",
    ],
)
def test_a_checkpoint_alone_rebuilds_and_tests_its_module(config, train):
    run = train("fit", f"--config={config}", "--trainer.max_steps=2", "--seed_everything=3")
    path, fitted = run.folder / "last.ckpt", run.model.cpu().eval()
    loaded = type(fitted).load_from_checkpoint(str(path)).eval()
    assert (
        loaded.hparams | {"pretrained": 0} == fitted.hparams | {"pretrained": 0} and len(loaded.hparams) > 4
    )
    inputs = frames(224 if "morph" in config else 32)
    with torch.no_grad():
        assert torch.equal(
            *(model(inputs if "ogan" in config else inputs.faces) for model in (loaded, fitted))
        )
    name = "auc" if "morph" in config else "e_tmp_clean"
    tested = train("test", "--ckpt_path", path).trainer.callback_metrics[f"test/{name}"]
    assert tested.item() == pytest.approx(run.trainer.callback_metrics[f"val/{name}"].item())


def test_options_win_over_what_is_stored_and_tracks_do_not_pass_to_other_footage(train):
    swapper = train("fit", "--config=swap/smoke", "--trainer.max_steps=1").folder / "last.ckpt"
    options = [
        "--model.epsilon=3",
        "--model.angle=4",
        "--data.tracks=[0]",
        f"--model.swapper_checkpoint={swapper}",
    ]
    path = train("fit", "--config=ogan/smoke", "--trainer.max_steps=1", *options).folder / "last.ckpt"
    swapper.unlink()
    same = train("validate", f"--ckpt_path={path}", "--model.epsilon=5")
    assert (same.model.perturber.epsilon, same.model.perturber.spec.angle, same.datamodule.tracks) == (
        5,
        4,
        [0],
    )
    other = train("predict", f"--ckpt_path={path}", f"--data.a={HOPPER}")
    assert other.datamodule.tracks is None
    assert [file.name for file in (other.folder / "protected").iterdir()] == ["hopper-1.mp4"]
    assert FaceSwap.load_from_checkpoint(path, epsilon=1).perturber.epsilon == 1


@pytest.mark.parametrize(
    "arguments", ["test --config=ogan/smoke", "validate --config=morph/smoke", "predict --config=ogan/smoke"]
)
def test_random_weights_are_not_scored(arguments, faceward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = faceward("train", *arguments.split())
    assert (result.code, "needs --ckpt_path" in result.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("model", None, "planted.Thing"),
        ("data", None, "planted.Thing"),
        ("model", "swapper", {"class_path": "planted.Thing"}),
        ("model", "swapper", "planted.Thing"),
        ("data", "finder", "planted.Thing"),
    ],
)
def test_a_class_that_only_the_file_names_is_never_imported(part, key, value, train, faceward):
    Path("planted.py").write_text("class Thing: pass")
    content = torch.load(train("fit", "--config=swap/smoke", "--trainer.max_steps=1").folder / "last.ckpt")
    stored = content["faceward"][part]
    (stored["init_args"] if key else stored)[key or "class_path"] = value
    torch.save(content, "named.ckpt")
    result = faceward("train", "test", "--ckpt_path=named.ckpt")
    assert (result.code, "plug-in planted.Thing; add its config" in result.err) == (1, True)
    if part == "model":
        with pytest.raises(Exception, match=r"named\.ckpt"):
            FaceSwap.load_from_checkpoint("named.ckpt")
    assert "planted" not in sys.modules


def test_weights_that_do_not_fit_give_one_line(train, faceward):
    path = train("fit", "--config=swap/smoke", "--trainer.max_steps=1").folder / "last.ckpt"
    result = faceward("train", "test", "--ckpt_path", path, "--model.network.width=0.2")
    assert (result.code, "last.ckpt: its weights do not fit" in result.err) == (1, True)


def test_cached_weights_serve_only_the_same_code_and_precision(monkeypatch):
    def path():
        return jobs.fit(jobs.Job("swap/smoke", 0, {"iterations": 1}), torch.device("cpu"), "Training").path

    first, fast = path(), jobs.has_fast_bfloat16(torch.device("cpu"))
    assert path() == first
    monkeypatch.setattr(jobs, "has_fast_bfloat16", lambda device: not fast)
    assert (second := path()) != first
    monkeypatch.setattr(jobs, "_own_code", lambda: "edited")
    assert path() not in (first, second)


@pytest.mark.parametrize("name", ["swap", "ogan", "tremor", "distorting"])
def test_version_1_checkpoints_give_what_they_gave(name):
    path, inputs = VERSION_1 / f"{name}.ckpt", frames(16)
    module, checkpoint = BaseModule.load_from_checkpoint(path), SwapCheckpoint(path)
    with torch.no_grad():
        for swapper in (module.swapper, checkpoint.swapper()):
            assert swapper(inputs.faces, "b").face.flatten()[::200].tolist() == pytest.approx(
                EXPECTED[name]["swap"], abs=1e-5
            )
        for perturber in (module.perturber, checkpoint.perturber()) if name != "swap" else ():
            # The attack's two steps follow the sign of gradients, which rounding can turn.
            margin = 1.1 if name == "distorting" else 0.01
            assert (255 * perturber(inputs)).flatten()[::200].tolist() == pytest.approx(
                EXPECTED[name]["change"], abs=margin
            )


def test_version_1_runs_resume_predict_and_protect(train, faceward):
    stored = ["--config", VERSION_1 / "ogan.yaml", "--ckpt_path", VERSION_1 / "ogan.ckpt"]
    assert train("fit", *stored, "--trainer.max_steps=5").trainer.global_step == 5
    assert len(list((train("predict", *stored).folder / "protected").iterdir())) == 1
    assert "does not record its data" in faceward("train", "test", *stored[2:]).err
    result = faceward(
        "protect", ASTRONAUT, "-o", "out.mp4", "--checkpoint", VERSION_1 / "tremor.ckpt", "--json"
    ).json
    assert (result["method"], result["epsilon"]) == ("tremor", 3)
    morph = train(
        "fit",
        "--config=morph/smoke",
        "--model.architecture=test_efficientnet",
        "--ckpt_path",
        VERSION_1 / "morph.ckpt",
        "--trainer.max_epochs=2",
    )
    assert morph.trainer.global_step == 2 * morph.trainer.num_training_batches
    assert (
        MorphDetector.load_from_checkpoint(VERSION_1 / "morph.ckpt").hparams.architecture
        == "test_efficientnet"
    )


@pytest.mark.parametrize("name", ["lbp", "cnn", "shipped"])
def test_version_1_detectors_give_the_scores_that_they_gave(name, faceward):
    model = ["--model", VERSION_1 / f"{name}.safetensors"]
    (finding,) = faceward(
        "detect", get_sample_data("grace_hopper.jpg", asfileobj=False), *model, "--json"
    ).json
    assert finding["verdict"] == EXPECTED[name]["verdict"]
    assert finding["score"] == pytest.approx(EXPECTED[name]["score"], rel=0.15 if name == "shipped" else 1e-3)


def test_version_1_crops_open():
    assert Crops(**load_file(VERSION_1 / "crops.safetensors")).frames().faces.shape == (10, 3, 16, 16)


def test_a_version_1_detector_still_passes_no_unfamiliar_photo(faceward, monkeypatch):
    outputs = iter([([-99.0], [0.0]), ([-99.0], [5.0])])
    monkeypatch.setattr(DefaultSystem, "score_and_novelty", lambda *_: next(outputs))
    photo = resolve(TOY, PORTRAIT_SETS).with_name("toy0.jpg")
    findings = faceward("detect", photo, photo, "--model", VERSION_1 / "shipped.safetensors", "--json").json
    assert [finding["verdict"] for finding in findings] == ["bona_fide", "unsure"]
