"""Nothing is lost: other people's files, damaged caches, full disks, signals and odd terminals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from matplotlib.cbook import get_sample_data
from safetensors import SafetensorError

from faceward_core.cache import cache_root
from faceward_core.faces import crops
from faceward_core.media.samples import ASTRONAUT

PHOTO = get_sample_data("grace_hopper.jpg", asfileobj=False)
LBP = Path(__file__).parent / "version1/lbp.safetensors"
DRAFT = ["protect", ASTRONAUT, "-o", "out.mp4", "--method=tremor", "--preset=draft"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (["detect", PHOTO, "--model", LBP, "--report=."], "report.html"),
        (["mad", "fit", "sample:toy", "--system=lbp", "-o", "model"], "model"),
        *((["mad", "evaluate", "tables.yaml", "-o."], name) for name in ("report.html", "results.json")),
        (["sweep", "sweep.yaml", "-o."], "ranking.md"),
    ],
)
def test_a_command_replaces_its_own_output_and_no_other_file(command, output, faceward, monkeypatch):
    Path("tables.yaml").write_text(
        yaml.safe_dump({"datasets": {"a": {"paths": "sample:toy"}}, "systems": []})
    )
    sweep = {"method": "grid", "metric": {"name": "x"}, "parameters": {"a": {"value": 1}}, "command": ["fit"]}
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    monkeypatch.setattr("faceward.training.sweep.Run.metrics", {"x": 1})
    Path(output).write_text("my thesis")
    refused = faceward(*command)
    assert (refused.code, "--overwrite" in refused.err, Path(output).read_text()) == (1, True, "my thesis")
    assert faceward(*command, "--overwrite").code == 0
    assert b"my thesis" not in Path(output).read_bytes()
    assert faceward(*command).code == 0
    Path(output).chmod(0o444)
    assert "write-protected" in faceward(*command).err


def test_damaged_cache_entries_are_made_again(faceward, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path))
    assert faceward(*DRAFT, "--device=cpu").code == 0
    before = Path("out.mp4").read_bytes()
    entries = [path for path in cache_root().glob("*/*") if path.suffix not in (".lock", ".sha256")]
    assert {path.parent.name for path in entries} >= {"samples", "tracks", "crops", "models"}
    for path in entries:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert faceward(*DRAFT, "--device=cpu").code == 0
    assert Path("out.mp4").read_bytes() == before


def no_room(*_, **__):
    raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")


@pytest.mark.parametrize(
    ("fail", "cause"),
    [
        (no_room, "No space left"),
        (lambda *_: torch.empty(2**60, dtype=torch.uint8), "out of memory"),
        (lambda *_: bytes(2**60), "out of memory"),
    ],
)
def test_a_full_disk_or_memory_gives_one_line(fail, cause, faceward, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path))
    monkeypatch.setattr(crops, "save_file", fail)
    result = faceward(*DRAFT)
    assert (result.code, cause in result.err.splitlines()[-1]) == (1, True)
    assert not list(tmp_path.rglob(".partial-*"))


def test_a_name_that_the_terminal_cannot_show_is_still_printed():
    Path("写真.jpg").write_bytes(Path(PHOTO).read_bytes())
    command = [sys.executable, "-m", "faceward", "detect", "写真.jpg", "--model", LBP]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert (done.returncode, rb"\u5199\u771f.jpg" in done.stdout) == (0, True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGKILL"])
def test_a_signal_leaves_no_partial_folder_past_the_next_run(name, faceward, tmp_path):
    program = (
        "import os, signal, sys; from faceward.cli.main import main; from faceward.workflows import extract;"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        f"extract.write_photo = lambda *_: os.kill(os.getpid(), {getattr(signal, name).value});"
        "sys.exit(main(sys.argv[1:]))"
    )
    command = ["extract", PHOTO, "-o", "faces"]
    done = subprocess.run([sys.executable, "-c", program, *command], capture_output=True)
    assert (done.returncode, len(list(tmp_path.iterdir()))) == ((130, 0) if name == "SIGHUP" else (-9, 1))
    assert faceward(*command).code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["faces"]
