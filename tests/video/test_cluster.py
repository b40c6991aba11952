"""Several processes, resuming, SLURM's signal, wandb and sweeps."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
import yaml
from wandb_logs import read_wandb_run

from callbacks import snapshots
from faceward.training import jobs
from faceward.training.configs import CONFIGS
from faceward.training.dashboards import CHARTS, ITERATION, dashboard
from faceward.training.sweep import Sweep
from faceward_core.media.samples import ASTRONAUT

ROOT = Path(__file__).parents[2]
KINDS = ["swap/smoke", "ogan/smoke", "ogan/tremor-smoke"]
EVERY_ITERATION = "--trainer.callbacks=[{class_path: callbacks.snapshots.Snapshots, init_args: {seconds: 0}}]"

posix_only = pytest.mark.skipif(os.name != "posix", reason="SLURM needs a shell and signals")

PROBE = '''
import torch
from pytorch_lightning import Callback


class Probe(Callback):
    """Keeps each process's gradients, step by step, and its final weights."""

    def on_train_start(self, trainer, model):
        self.gradients = []
        for optimizer in trainer.optimizers:
            optimizer.register_step_post_hook(self.keep)

    def keep(self, optimizer, *_):
        self.gradients.append(torch.cat([p.grad.flatten() for p in optimizer.param_groups[0]["params"]]))

    def on_train_end(self, trainer, model):
        scores = {name: value.item() for name, value in trainer.callback_metrics.items()}
        kept = {"gradients": self.gradients, "weights": model.state_dict(), "scores": scores}
        torch.save(kept, f"{trainer.world_size}-{trainer.global_rank}.pt")
'''


def weights(folder):
    return torch.load(folder / "last.ckpt")["state_dict"]


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("config", [*KINDS[1:], "morph/smoke", "morph/default-smoke"])
def test_two_processes_do_what_one_does(config, train, tmp_path):
    name = f"probe_{config.replace('/', '_').replace('-', '_')}"
    (tmp_path / f"{name}.py").write_text(PROBE)
    # Neither seven frames nor the toy set's five portraits divide between two processes.
    video = (
        []
        if "morph" in config
        else ["--model.iterations=2", "--data.validation_frames=7", "--trainer.max_steps=4"]
    )
    options = [
        "fit",
        f"--config={config}",
        *video,
        "--trainer.precision=32-true",
        f"--trainer.callbacks+={name}.Probe",
    ]
    train(*options, "--trainer.accelerator=cpu")
    command = [sys.executable, ROOT / "train.py", *options, "--config=trainer/ddp-cpu", "--json"]
    environment = os.environ | {"FACEWARD_CACHE": str(tmp_path / "cache"), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    alone, first, second = (torch.load(f"{run}.pt") for run in ("1-0", "2-0", "2-1"))
    assert same(first["weights"], second["weights"])
    for expected, shared in zip(alone["gradients"], first["gradients"], strict=True):
        assert (shared - expected).norm() < 0.02 * expected.norm()
    for score in [score for score in alone["scores"] if re.search("tmp|eer|auc", score)]:
        assert (
            first["scores"][score]
            == second["scores"][score]
            == pytest.approx(alone["scores"][score], rel=1e-3, abs=1e-4)
        )
    folder = Path(json.loads(done.stdout)["folder"])
    assert sorted(path.name for path in folder.parent.iterdir()) == ["run_0", "run_1"]
    assert same(weights(folder), first["weights"])
    assert not video or len(list((tmp_path / "cache/faceward/crops").glob("*.safetensors"))) == 2


class Killed(BaseException):
    pass


@pytest.fixture
def kill_at(monkeypatch):
    """Checkpoint after every iteration, and call `action` at the start of the given ones."""
    monkeypatch.setattr(snapshots, "CHECK_EVERY", 1)

    def die():
        raise Killed

    def arrange(iterations, action=die):
        remaining, seen = set(iterations), []

        def on_train_batch_start(callback, trainer, model, *_):
            if model.global_step in remaining:
                remaining.remove(model.global_step)
                action()
            seen.append(model.global_step)

        monkeypatch.setattr(snapshots.Snapshots, "on_train_batch_start", on_train_batch_start)
        return seen

    return arrange


@pytest.mark.parametrize("config", KINDS)
def test_a_killed_run_resumes_to_the_same_weights(config, train, kill_at):
    length = [] if config == "swap/smoke" else ["--model.iterations=4", "--data.a_extra=sample:astronaut"]
    options = ["fit", f"--config={config}", *length, "--trainer.accelerator=cpu", "--trainer.max_steps=13"]
    options.append(EVERY_ITERATION)
    whole = train(*options).folder
    # In pretraining, right after it, among the protected batches, among the others, and after a validation.
    stops = [2, 4, 5, 8, 10]
    seen, resume = kill_at(stops), []
    for run, _ in enumerate(stops, 1):
        with pytest.raises(Killed):
            train(*options, *resume)
        resume = [f"--ckpt_path={whole.with_name(f'run_{run}') / 'last.ckpt'}", "--seed_everything=9"]
    assert same(weights(train(*options, *resume).folder), weights(whole))
    assert seen == list(range(13))


@pytest.mark.parametrize("config", ["morph/smoke", "morph/default-smoke"])
def test_a_killed_morph_run_resumes_to_the_same_weights(config, train, kill_at):
    options = [
        "fit",
        f"--config={config}",
        "--trainer.max_epochs=2",
        "--trainer.accelerator=cpu",
        EVERY_ITERATION,
    ]
    whole = train(*options)
    epoch = whole.trainer.num_training_batches
    stops = [1, epoch, epoch + 1]
    seen, resume = kill_at(stops), []
    for run, _ in enumerate(stops, 1):
        with pytest.raises(Killed):
            train(*options, *resume)
        resume = [f"--ckpt_path={whole.folder.with_name(f'run_{run}') / 'last.ckpt'}"]
    assert same(weights(train(*options, *resume).folder), weights(whole.folder))
    assert seen == list(range(2 * epoch))


def test_wandb_gets_a_morph_runs_rates_and_det_curve_and_no_face(train):
    _, history, files = read_wandb_run(train("fit", "--config=morph/smoke", "--config=logger/wandb").folder)
    charted = {name for charts in CHARTS["morph"].values() for chart in charts for name in chart}
    assert charted | {"val/det_curve"} <= {name for row in history for name in row}
    assert [path.name.split("_")[0] for path in files if path.suffix == ".png"] == ["det"]


def test_protect_resumes(faceward, kill_at, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "SNAPSHOT_SECONDS", 0)
    command = ["protect", ASTRONAUT, "--preset=draft", "--method=ogan", "--device=cpu", "-o"]
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path / "first"))
    faceward(*command, tmp_path / "whole.mp4")
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path / "second"))
    seen = kill_at([25], lambda: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    assert faceward(*command, tmp_path / "resumed.mp4").code == 130
    signal.signal(signal.SIGINT, handler)
    assert not (tmp_path / "resumed.mp4").exists()
    faceward(*command, tmp_path / "resumed.mp4")
    assert seen == list(range(32))
    assert (tmp_path / "resumed.mp4").read_bytes() == (tmp_path / "whole.mp4").read_bytes()


@posix_only
def test_slurms_signal_saves_requeues_and_the_job_continues(train, kill_at, tmp_path, monkeypatch):
    options = ["fit", "--config=ogan/smoke", "--trainer.accelerator=cpu"]
    whole = train(*options).folder
    scontrol = tmp_path / "scontrol"
    scontrol.write_text('#!/bin/sh\necho "$@" >> requeued\n')
    scontrol.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "77")

    def warn_and_then_kill():
        if Path("requeued").exists():
            raise Killed
        signal.raise_signal(signal.SIGUSR1)

    seen = kill_at([22, 25], warn_and_then_kill)
    with pytest.raises(Killed):
        train(*options)
    assert Path("requeued").read_text() == "requeue 77\n"
    assert same(weights(train(*options).folder), weights(whole))
    assert seen == [*range(25), *range(23, 32)]


@pytest.mark.parametrize(("kind", "upload"), [("swap", False), ("ogan", False), ("ogan", True)])
def test_wandb_gets_what_its_dashboard_shows_and_faces_only_when_asked(kind, upload, train):
    panels = ["--trainer.callbacks+=callbacks.panels.PicturePanels", "--trainer.callbacks.upload=true"]
    cli = train("fit", f"--config={kind}/smoke", "--config=logger/wandb", *(panels if upload else []))
    config, history, files = read_wandb_run(cli.folder)
    assert config["model"]["init_args"]["network"]["size"] == 32
    assert "train/loss_a" in (cli.folder / "logs/version_0/metrics.csv").read_text()
    assert config["data"]["init_args"]["augmentation"]["rotation"] == 10
    charted = {name for charts in CHARTS[kind].values() for chart in charts for name in chart}
    assert charted <= {name for row in history for name in row}
    iterations = [row[ITERATION] + 1 for row in history if "train/loss_a" in row]
    assert iterations == [*range(5, cli.trainer.global_step, 5), cli.trainer.global_step]
    assert any(path.suffix == ".png" for path in files) == upload
    assert not any(path.suffix == ".ckpt" for path in files)
    assert len(
        dashboard(kind, "team", "faceward")._to_model().spec.section.panel_bank_config.sections
    ) == len(CHARTS[kind])


def test_a_sweep_runs_without_a_server_ranks_and_resumes(faceward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sweep = yaml.safe_load((CONFIGS / "sweeps/ogan.yaml").read_text())
    sweep |= {"method": "grid", "metric": {"name": "val/e_tmp", "goal": "maximize"}}
    sweep["parameters"] = {"model.init_args.epsilon": {"values": [1, 60, -1]}}
    sweep["command"] = ["${env}", "${interpreter}", "${program}", "fit", "--config=ogan/smoke", "${args}"]
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    command = ["sweep", "sweep.yaml", "--json", "--model.iterations=10", "--config=logger/wandb"]
    (first,) = [row for row in faceward(*command, "--run=1").json if row["value"]]
    result = faceward(*command)
    assert (result.code, [row["run"] for row in result.json], result.json[2]["value"]) == (1, [1, 0, 2], None)
    assert [path.name for path in Path(first["folder"]).glob("run_*")] == ["run_0"]
    _, history, _ = read_wandb_run(Path(first["folder"], "run_0"))
    assert [row["val/e_tmp"] for row in history if "val/e_tmp" in row][-1] == first["value"]


@pytest.mark.parametrize("name", ["ogan", "morph"])
def test_shipped_sweeps_give_arguments_that_train_py_accepts(name, faceward, tmp_path):
    sweep = Sweep(f"sweeps/{name}", tmp_path)
    runs = sweep.runs
    assert sweep.file.project == "faceward"
    assert [run.arguments for run in runs] == [
        run.arguments for run in Sweep(f"sweeps/{name}", tmp_path).runs
    ]
    result = faceward("train", *runs[-1].arguments, "--print_config")
    accepted = yaml.safe_load(result.out)["model"]["init_args"]
    assert all(accepted[key.rsplit(".")[-1]] == value for key, value in runs[-1].parameters.items())


def test_a_requeued_job_keeps_its_wandb_run_and_another_job_does_not(train, monkeypatch):
    ids = []
    for job in ("77", "77", "78"):
        monkeypatch.setenv("SLURM_JOB_ID", job)
        ids.append(train("fit", "--config=swap/smoke", "--config=logger/wandb").trainer.logger.version)
    assert ids[0] == ids[1] != ids[2]


@posix_only
def test_srun_is_told_the_cores_of_a_task(faceward, tmp_path, monkeypatch):
    for name, script in {"srun": 'echo "$@"', "sbatch": 'cp "$1" submitted; exit 1'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    for script in (ROOT / "cluster").iterdir():
        assert subprocess.check_output(["bash", script, "x"], text=True).startswith("--cpus-per-task=6 ")
    result = faceward("sweep", "sweeps/morph", "--slurm", "cpus-per-task=6")
    assert (result.code, "sbatch" in result.err) == (1, True)
    assert re.search(r"srun .*--cpus-per-task=6 ", Path("submitted").read_text())


def test_a_server_that_refuses_a_dashboard_gives_one_line(tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            saving = b"upsertView" in self.rfile.read(int(self.headers["Content-Length"]))
            viewer = {"data": {"viewer": {"id": "1", "entity": "me", "username": "me"}}}
            self.send_response(403 if saving else 200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"errors": [{"message": "permission denied"}]} if saving else viewer).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "API_KEY": "0" * 40,
            "MODE": "online",
        }
        settings |= dict.fromkeys(["DIR", "CONFIG_DIR", "CACHE_DIR"], str(tmp_path))
        environment = os.environ | {f"WANDB_{name}": value for name, value in settings.items()}
        command = [sys.executable, "-m", "faceward", "dashboard", "ogan", "--entity=team"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        server.shutdown()
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert re.fullmatch("faceward: error: team/faceward: wandb refused: .*", done.stderr.splitlines()[-1])
