"""The examples, copied to a folder of their own and run as their comments say."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from videos import face_video, pictures, rms

import faceward as api
from faceward.training.jobs import Job
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY
from lightning_modules.face_swap import FaceSwap

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield lambda name: shutil.copytree(EXAMPLES / name, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_a_swapper_trains_protects_and_forges(example, train, faceward):
    example("swapper")
    run = train("fit", "--config=config.yaml")
    path = run.folder / "last.ckpt"
    assert "plug-in tiny_swapper.TinySwapper" in faceward("train", "test", "--ckpt_path", path).err
    tested = train("test", "--ckpt_path", path, "--config=config.yaml").trainer.callback_metrics[
        "test/loss_a"
    ]
    assert (
        tested
        < 0.7
        * train("fit", "--config=config.yaml", "--model.iterations=1").trainer.callback_metrics["val/loss_a"]
    )
    loaded = FaceSwap.load_from_checkpoint(path, swapper=sys.modules["tiny_swapper"].TinySwapper())
    assert all(map(torch.equal, loaded.parameters(), run.model.cpu().parameters()))
    source = face_video(Path("in.mp4").absolute(), frames=8)
    for method in ("ogan/smoke", "ogan/distorting-smoke"):
        attack = train(
            "fit", f"--config={method}", "--model.swapper=tiny_swapper.TinySwapper", "--model.iterations=2"
        )
        stored = ["--checkpoint", attack.folder / "last.ckpt", "--method", attack.folder / "config.yaml"]
        assert faceward("protect", source, "-o", "out.mp4", *stored).code == 0
    result = faceward("evaluate", source, "out.mp4", "--forger=config.yaml", "--route=upload", "--json")
    assert result.json["e_tmp"] > 0


def test_a_protection_works_in_protect_and_in_a_study(example, train, faceward):
    example("protection")
    source = face_video(Path("in.mp4").absolute(), "-crf 10", frames=8)
    run = train("fit", "--config=config.yaml")
    assert run.trainer.callback_metrics["val/net_s_tmp"] > 0.2
    stored = ["--checkpoint", run.folder / "last.ckpt"]
    assert "plug-in" in faceward("protect", source, "-o", "out.mp4", *stored).err
    for options in ([], stored):
        result = faceward(
            "protect",
            source,
            "-o",
            "out.mp4",
            "--method=config.yaml",
            "--epsilon=6",
            "--crf=1",
            *options,
            "--json",
        )
        assert (result.json["method"], result.json["epsilon"]) == ("BlinkingPattern", 6)
        assert 2 < rms((pictures("out.mp4") - pictures(source))[:, 85:175, 85:175]) < 6
    blink = sys.modules["blink"].Blink.load_from_checkpoint(run.folder / "last.ckpt")
    assert torch.equal(blink.perturber.pattern, run.model.perturber.pattern.cpu())

    Path("a").mkdir()
    for frames in (8, 9):
        face_video(Path(f"a/{frames}.mp4").absolute(), frames=frames)
    study = {
        "a": "a",
        "b": str(resolve(HOPPER)),
        "c": str(resolve(HOPPER)),
        "protected": 1,
        "methods": ["./config.yaml"],
    }
    Path("study.yaml").write_text(
        yaml.safe_dump(study | {"preset": "draft", "forger": "swap/smoke", "iterations": [4]})
    )
    (row,) = faceward("study", "study.yaml", "--data=.", "--cell=0", "--json").json["rows"]
    assert row["method"] == "./config.yaml" and row["source_s_tmp"] > 0


def test_the_budget_binds_in_validation(example, train):
    example("protection")
    example("callback")
    Path("blink.py").write_text(Path("blink.py").read_text().replace("tanh() * self.epsilon", "sign() * 30"))
    run = train(
        "fit", "--config", EXAMPLES / "protection/config.yaml", "--config=config.yaml", "--model.epochs=0"
    )
    assert run.trainer.callback_metrics["val/change_rms"].item() == pytest.approx(2, abs=0.1)
    assert "val/net_s_tmp" in run.trainer.callback_metrics and (run.folder / "last.ckpt").exists()


def test_a_detector_works_in_the_tables_in_fit_and_in_detect(example, train, faceward):
    example("detector")
    photo = resolve(TOY, PORTRAIT_SETS).with_name("toy0.jpg")
    checkpoint = train("fit", "--config=config.yaml").folder / "last.ckpt"
    for system in ("config:config.yaml", f"checkpoint:{checkpoint}"):
        assert faceward("mad", "fit", TOY, "--system", system, "--config=config.yaml", "-o", "mine").code == 0
        assert "name its config" in faceward("detect", photo, "--model=mine").err
        (finding,) = faceward(
            "detect", photo, "--model=mine", "--config=config.yaml", "--report=page", "--json"
        ).json
        assert 0 < finding["score"] < 1
    systems = ["config:config.yaml", f"checkpoint:{checkpoint}", "model:mine"]
    tables = {"datasets": {"toy": {"paths": TOY}}, "systems": systems, "configs": ["config.yaml"]}
    Path("tables.yaml").write_text(yaml.safe_dump(tables))
    rows = faceward("mad", "evaluate", "tables.yaml", "--json").json["results"]
    assert [row["system"] for row in rows] == ["baseline", *systems]


def test_a_system_gets_its_row(example, faceward):
    example("system")
    rows = faceward("mad", "evaluate", "config.yaml", "--json").json["results"]
    assert [(row["system"], row["morphs"]) for row in rows][1:] == [("lbp", 2), ("smoothness", 2)]


def test_a_route_is_measured(example, faceward):
    example("route")
    source = face_video(Path("in.mp4").absolute(), frames=8)
    api.protect_video(str(source), "out.mp4", api.Recipe("edges"))
    routes = faceward(
        "evaluate", source, "out.mp4", "--route=posterise.Posterise", "--forger=swap/smoke", "--json"
    ).json["routes"]
    assert list(routes) == ["upload", "posterise.Posterise"]
    assert routes["posterise.Posterise"]["e_tmp_clean"] != routes["upload"]["e_tmp_clean"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train fit --config=swap/smoke --model.swapper=torch.nn.Identity", "attribute `size`"),
        ("train fit --config=swap/smoke --model.swapper=absent.Net", "absent"),
        ("train fit --config=morph/smoke --model.classifier=torch.nn.PReLU", "one logit a picture"),
        ("train fit --config=morph/smoke --data=datamodules.faces.FacePair", "is neither"),
        (f"protect {ASTRONAUT} -o out.mp4 --method=configs/swap/smoke.yaml", "not a protection"),
        (f"evaluate {ASTRONAUT} out.mp4 --route=pathlib.Path", "not a subclass of PictureRoute"),
    ],
)
def test_a_part_that_does_not_fit_gives_one_line(arguments, cause, example, faceward):
    result = faceward(*arguments.split())
    assert result.code in (1, 2) and cause in result.err.splitlines()[-1]


def test_the_package_is_quick_to_import_and_offers_what_it_lists(faceward):
    program = "import faceward, sys; print(faceward.__version__, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        api.__version__,
        "False",
    ]
    assert faceward("--version").out == f"faceward {api.__version__}\n"
    assert all(callable(getattr(api, name)) for name in api.__all__)


def test_cached_weights_follow_the_files_that_a_plug_in_imports(example):
    example("swapper")
    Path("widths.py").write_text("from depths import DEPTH")
    Path("depths.py").write_text("DEPTH = 1")
    Path("unrelated.py").write_text("")
    with Path("tiny_swapper.py").open("a") as file:
        file.write("import widths")
    first = Job("config.yaml", 0).code_key()
    Path("unrelated.py").write_text("DEPTH = 2")
    assert Job("config.yaml", 0).code_key() == first
    Path("depths.py").write_text("DEPTH = 2")
    assert Job("config.yaml", 0).code_key() != first
