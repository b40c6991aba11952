"""Every shipped video config through train.py's entry point."""

import csv
import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from videos import pictures

from faceward.training.configs import CONFIGS
from faceward.training.jobs import Job
from faceward_core.media.photos import read_photo
from faceward_core.media.samples import ASTRONAUT, HOPPER

SHIPPED = sorted(
    f"{kind}/{path.stem}" for kind in ("swap", "ogan", "quiver") for path in (CONFIGS / kind).glob("*.yaml")
)
SMALL = [
    *(
        "--model.pretrained=null",
        "--model.network.size=32",
        "--model.network.width=0.03",
        "--model.iterations=2",
        "--trainer.log_every_n_steps=1",
    ),
    *(f"--data.a={ASTRONAUT}", f"--data.b={HOPPER}", "--data.a_extra=null", "--data.finder=auto"),
    *("--data.batch_size=5", "--data.max_crops=10"),
]
SHORTER = {
    "OGAN": ["--model.epochs=1", "--model.generator_width=0.03"],
    "Distorting": ["--model.steps=2"],
    "Tremor": ["--model.protected_batches=2"],
    "Quiver": ["--model.protected_batches=2", "--model.rivals=[]", "--model.from_shipped=false"],
}


def logged(cli):
    with (cli.folder / "logs/version_0/metrics.csv").open() as file:
        return [{name: float(value) for name, value in row.items() if value} for row in csv.DictReader(file)]


@pytest.mark.parametrize("config", SHIPPED)
def test_config_builds_at_full_size_and_trains_scaled_down(config, train):
    with torch.device("meta"):
        model = Job(config, 0).build("model")
    assert (model.framing.size, model.swapper.spec.width) == (128, 1) or "paper" not in config
    cli = train("fit", "--config", f"configs/{config}.yaml", *SMALL, *SHORTER.get(type(model).__name__, []))
    rows = logged(cli)
    assert rows[0]["train/loss_a"] > 0
    assert rows[-1]["step"] == cli.trainer.global_step - 1
    assert any("val/e_tmp_clean" in row and ("val/net_s_tmp" in row) == model.protects for row in rows[-2:])
    assert (cli.folder / "last.ckpt").is_file()
    assert read_photo(next((cli.folder / "panels").iterdir())).std() > 10


def test_the_paper_config_has_the_published_hyperparameters():
    with torch.device("meta"):
        ogan, distorting = (Job(name, 0).build("model") for name in ("ogan/paper", "ogan/distorting-paper"))
    data = Job("ogan/paper", 0).build("data")
    spec, optimizers = (
        ogan.perturber.spec,
        (ogan.swapper_optimizer, ogan.generator_optimizer, ogan.autoencoder_optimizer),
    )
    assert (ogan.schedule.iterations, ogan.schedule.epochs, ogan.schedule.max_protected_batches) == (
        200_000,
        1024,
        None,
    )
    assert (ogan.perturber.epsilon, spec.angle, spec.shift, ogan.batch_iters, data.batch_size) == (
        2,
        10,
        12.8,
        8,
        64,
    )
    assert [(o.lr, o.betas, o.weight_decay) for o in optimizers] == [
        (5e-5, (0.5, 0.999), 0),
        *[(5e-5, (0.9, 0.9999), 0)] * 2,
    ]
    assert (distorting.perturber.spec.steps, distorting.perturber.spec.step_size) == (1000, 0.001)
    assert not ogan.swapper.spec.quick_start


@pytest.mark.parametrize("architecture", ["dfl-h128", "dfl-sae", "realface"])
def test_each_architecture_learns(architecture, train):
    options = [
        f"--model.network.architecture={architecture}",
        "--model.network.width=0.03",
        "--model.iterations=80",
    ]
    losses = [
        row["train/loss_a"]
        for row in logged(train("fit", "--config=swap/smoke", *options))
        if "train/loss_a" in row
    ]
    assert losses[-1] < 0.7 * losses[0]


def test_validate_test_predict_and_protect_reuse_a_checkpoint(train, faceward):
    fitted = train("fit", "--config=ogan/smoke")
    checkpoint = fitted.folder / "last.ckpt"
    # The checkpoint's seed fixes the targets, whatever seed is given later.
    same = ["--config", fitted.folder / "config.yaml", "--ckpt_path", checkpoint, "--seed_everything=5"]
    expected = fitted.trainer.callback_metrics["val/e_tmp"].item()
    for command, name in (("validate", "val/e_tmp"), ("test", "test/e_tmp")):
        assert train(command, *same).trainer.callback_metrics[name].item() == pytest.approx(expected)
    (predicted,) = (train("predict", *same).folder / "protected").iterdir()
    result = faceward("protect", ASTRONAUT, "-o", "out.mp4", "--checkpoint", checkpoint, "--json")
    assert result.json["method"] == "ogan"
    assert (pictures(predicted) == pictures("out.mp4")).all()
    refused = faceward("protect", ASTRONAUT, "-o", "no.mp4", "--checkpoint", checkpoint, "--method=tremor")
    assert (refused.code, "holds a" in refused.err) == (1, True)


def test_a_swapper_exports_nothing_but_can_start_a_protection(train, faceward):
    checkpoint = (
        train("fit", "--config=swap/smoke", "--model.network.architecture=dfl-sae").folder / "last.ckpt"
    )
    refused = faceward("train", "predict", "--config=swap/smoke")
    assert (refused.code, "does not export" in refused.err) == (2, True)
    result = faceward(
        "protect", ASTRONAUT, "-o", "out.mp4", "--preset=draft", "--checkpoint", checkpoint, "--json"
    )
    assert result.json["method"] == "tremor"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("batch_iters", "batch_itres", "batch_itres"),
        ("trainer:", "trainr:", "trainr"),
        ("width: 0.0625,", "widht: 0.0625,", "widht"),
        ("size: 32", "size: 30", "multiple of 16"),
        ("epsilon: 2", "epsilon: 2\n    epsilon: 3", "set twice"),
        ("epsilon: 2", "epsilon: -1", "epsilon"),
        ("a: sample:astronaut", "a: gone.mp4", "gone.mp4: no such file"),
    ],
)
def test_a_bad_config_gives_one_line_and_leaves_nothing(old, new, cause, faceward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("typo.yaml").write_text((CONFIGS / "ogan/smoke.yaml").read_text().replace(old, new, 1))
    result = faceward("train", "fit", "--config", "typo.yaml")
    (line,) = [line for line in result.err.splitlines() if "error" in line]
    assert result.code == 1
    assert cause in line and ("typo.yaml" in line or "gone" in cause) and len(line) < 300
    assert [path.name for path in tmp_path.iterdir()] == ["typo.yaml"]


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("exploded"),)


@pytest.mark.parametrize(
    "content", [{"state_dict": Bomb()}, {"state_dict": {}, "faceward": {"format": 99}}, [1]]
)
def test_a_foreign_checkpoint_is_refused_and_runs_no_code(content, faceward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(content, "bad.ckpt")
    for command in (
        ["protect", ASTRONAUT, "-o", "out.mp4", "--checkpoint"],
        ["train", "fit", "--config=ogan/smoke", "--ckpt_path"],
    ):
        result = faceward(*command, "bad.ckpt")
        assert (result.code, "bad.ckpt" in result.err) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.ckpt"]


def test_each_run_has_its_own_folder_and_json_is_alone_on_stdout(faceward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [
        faceward("train", "fit", "--config=swap/smoke", f"--model.iterations={n}", "--json") for n in (1, 2)
    ]
    configs = [yaml.safe_load(Path(json.loads(run.out)["folder"], "config.yaml").read_text()) for run in runs]
    assert [config["model"]["init_args"]["iterations"] for config in configs] == [1, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_with_accents_is_read_in_any_unicode_encoding(encoding, train, tmp_path):
    (tmp_path / "mine.yaml").write_text("trainer: {default_root_dir: Läufe, max_steps: 1}", encoding=encoding)
    assert train("fit", "--config=swap/smoke", "--config=mine.yaml").folder.parent.name == "Läufe"


@pytest.mark.parametrize("title", ["Runs", "Läufe"])
def test_a_config_includes_the_file_beside_it(title, train, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/short.yaml").write_text("max_steps: 1")
    (tmp_path / "mine/run.yaml").write_text(f"# {title}\ntrainer: short.yaml", encoding="utf-8")
    assert train("fit", "--config=swap/smoke", "--config=mine/run.yaml").trainer.global_step == 1


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("config", ["swap/smoke", "morph/smoke"])
def test_gradients_are_clipped_at_any_precision(config, precision, train):
    options = [
        f"--trainer.precision={precision}",
        "--trainer.max_steps=1",
        "--trainer.gradient_clip_val=1e-4",
    ]
    model = train("fit", f"--config={config}", *options, "--trainer.limit_val_batches=0").model
    (optimizer,) = model.trainer.optimizers
    mean = torch.cat([state["exp_avg"].flatten() for state in optimizer.state.values()])
    assert mean.norm().item() == pytest.approx(1e-4 * (1 - optimizer.defaults["betas"][0]), rel=0.01)


KEPT_MEGABYTES = """
import os, pathlib, torch, faceward
from callbacks.throughput import Throughput

def resident():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

def note(*_):
    before = resident()
    torch.ones(2**26)
    kept.append(resident() - before)

kept, Throughput.on_train_batch_end = [], note
faceward.run_training(["fit", "--config=swap/smoke", "--trainer.max_steps=1", "--trainer.accelerator=cpu"])
note()
print("", *kept)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told")
def test_freed_memory_is_kept_while_training_and_no_longer(tmp_path):
    # In a new process, whose heap has no large holes from other tests.
    printed = subprocess.check_output([sys.executable, "-c", KEPT_MEGABYTES], cwd=tmp_path)
    during, after = map(float, printed.split()[-2:])
    assert during > 200 > after
