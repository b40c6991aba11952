"""The commands in the README and the docs work, at smoke scale."""

import re
import shlex
import shutil
from itertools import chain
from pathlib import Path

import pytest
from diffusers import AutoencoderKL
from videos import face_video

from faceward.cli.main import build_parser
from faceward.training.sweep import Run
from faceward_core.media.photos import write_photo
from faceward_core.media.samples import HOPPER, resolve
from faceward_core.media.video import read_frames
from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMOKE = {
    "demo": ["--preset=draft"],
    "protect": ["--preset=draft"],
    "evaluate": ["--forger=swap/smoke", "--route=upload"],
    "study": ["--list"],
    "sweep": ["--run=0"],
    "morph": ["--landmark=12", "--deep=12", "--autoencoder=vae"],
    "mad fit": ["--system=config:morph/default-smoke"],
    "train fit --config configs/morph": ["--trainer.max_steps=1"],
    "train fit --config configs/morph/default": ["--data.sittings=2", "--model.features.size=small"],
}
# These need a server, GPUs or SLURM. Their arguments are checked, and other tests run what they can of them.
PARSED_ONLY = re.compile(r"dashboard|trainer/ddp|--slurm")


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line.replace("python train.py", "faceward train"), comments=True)
            if words[:1] == ["faceward"]:
                yield words[1:]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The files that the docs speak of. Twelve disguises of one portrait stand in for a set of people."""
    folder = tmp_path_factory.mktemp("workspace")
    (folder / "clips").mkdir()
    shutil.copy(face_video(folder / "talk.mp4", frames=8), folder / "clips")
    write_photo(folder / "photo.jpg", next(read_frames(resolve(HOPPER))))
    write_photo(folder / "scans/b.png", next(read_frames(resolve(HOPPER))))
    shutil.copytree(
        resolve(TOY, PORTRAIT_SETS).parent,
        folder / "photos",
        ignore=shutil.ignore_patterns("*-vs-*", "manifest*"),
    )
    tiny = AutoencoderKL(block_out_channels=[4], norm_num_groups=2, mid_block_add_attention=False)
    tiny.save_pretrained(folder / "vae")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_commands(page, workspace, faceward, train, tmp_path, monkeypatch):
    shutil.copytree(workspace, tmp_path, dirs_exist_ok=True)
    if "cache clear" in page.read_text(encoding="utf-8"):
        monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path / "cache"))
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
        small = [word.replace("$FACEWARD_DATA", ".") for word in small]
        smoke = [options for start, options in SMOKE.items() if " ".join(words).startswith(start)]
        result = faceward(*small, *chain(*smoke))
        assert result.code == 0, (words, result.err)


def test_the_python_page_runs(workspace, tmp_path, monkeypatch):
    shutil.copytree(workspace, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), names)
    assert 0 < names["finding"].score < 1 and Path("safe.mp4").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
