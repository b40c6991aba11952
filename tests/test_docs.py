"""The commands in the README and the docs work, at smoke scale."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from videos import face_video

from faceward.cli.main import build_parser
from faceward.workflows.sweep import Run
from faceward_core.media.photos import write_photo
from faceward_core.media.samples import HOPPER, resolve
from faceward_core.media.video import read_frames

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMOKE = {
    "demo": ["--preset=draft"],
    "protect": ["--preset=draft"],
    "evaluate": ["--forger=swap/smoke"],
    "study": ["--list"],
    "sweep": ["--run=0"],
    "extract": [],
    "cache": [],
    "train": [],
}
# These need a server, GPUs or SLURM, or hundreds of portraits. Their arguments are checked, and other tests run them.
PARSED_ONLY = re.compile(r"dashboard|trainer/ddp|--slurm|morph|^mad|^detect|FACEWARD_DATA")


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line.replace("python train.py", "faceward train"), comments=True)
            if words[:1] == ["faceward"]:
                yield words[1:]


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_commands(page, faceward, train, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path / "cache"))
    (tmp_path / "clips").mkdir()
    shutil.copy(face_video(tmp_path / "talk.mp4", frames=8), tmp_path / "clips")
    write_photo(tmp_path / "photos/b.png", next(read_frames(resolve(HOPPER))))
    start = Run.__call__

    def start_small(run):
        run.arguments[:] = [word.replace("/cpu", "/smoke") for word in run.arguments]
        start(run)

    monkeypatch.setattr(Run, "__call__", start_small)
    for words in commands(page):
        if PARSED_ONLY.search(" ".join(words)):
            arguments, unknown = build_parser().parse_known_args(words)
            assert "passed_on" in arguments or not unknown, words
            continue
        small = [re.sub(r"(ogan|swap)([/-])(cpu|paper)", r"\1\2smoke", word) for word in words]
        result = faceward(*small, *SMOKE[words[0]])
        assert result.code == 0, (words, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
