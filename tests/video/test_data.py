"""What a training set is made of."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from videos import face_video

from faceward.training.estimate import estimate_seconds
from faceward.workflows.forging import ForgerPlan
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe
from faceward.workflows.study import Study
from faceward_core.faces.alignment import Framing
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import IDS_PER_TRACK
from faceward_core.media.photos import write_photo
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.media.video import read_frames

ONE_STEP = ["fit", "--config=swap/smoke", "--model.iterations=1"]


def test_many_files_are_thinned_over_their_whole_length():
    frames = Extractor(make_finder(), Framing(16), limit=300).everyone([ASTRONAUT] * 30).ids % IDS_PER_TRACK
    assert len(frames) == 300
    assert np.histogram(frames, 5, (0, 50))[0].min() >= 20


def test_files_without_a_face_are_counted_and_named(train, capsys):
    for index, picture in enumerate(list(read_frames(resolve(HOPPER)))[:3]):
        write_photo(Path(f"photos/{index}.PNG"), picture)
    write_photo(Path("photos/wall.png"), picture * 0)
    face_video(Path("photos/dark.mp4").absolute(), "-vf geq=0", frames=2)
    assert train(*ONE_STEP, "--data.a=photos").datamodule.counts[0] == 3
    printed = capsys.readouterr().err
    assert "Side a: 3 faces from 3 files. No face in 2 more" in printed and "wall.png" in printed
    assert "Side b: 20 faces from 1 file." in printed


def save_as(tool, picture, number):
    if tool == "faceswap":
        text = PngImagePlugin.PngInfo()
        text.add_itxt("faceswap", "{}")
        picture.save(f"faces/face{number}.png", pnginfo=text)
    elif tool == "deepfacelab":
        picture.save(f"faces/face{number}.jpg", quality=100, extra=b"\xff\xef\x00\x06junk")
    else:
        picture.save(f"faces/{number:05}_0.png" if tool == "numbered" else f"faces/{number}.png")


@pytest.mark.parametrize(
    ("tool", "coverage"), [("faceswap", 0.4), ("deepfacelab", 0.7), ("numbered", 0.7), ("other", 0.7)]
)
def test_aligned_faces_all_train_and_are_framed_like_the_other_side(tool, coverage, train):
    def crops(framing):
        return Extractor(make_finder(), framing).everyone([HOPPER])[:4].pixels

    Path("faces").mkdir()
    pictures = crops(Framing(160, coverage))[:, :3].permute(0, 2, 3, 1).numpy().copy()
    pictures[3, :, 40:] = 90  # no finder sees a face here, as with a hard profile
    for number, picture in enumerate(pictures):
        save_as(tool, Image.fromarray(picture), number)
    data = train(*ONE_STEP, "--data.a=faces", *["--data.aligned=true"] * (tool == "other")).datamodule
    assert data.counts[0] == 4
    difference = (data.pool[:3].cpu().float() - crops(Framing(32))[:3]).abs()
    assert difference[:, :3].mean() < (3 if coverage == 0.7 else 14) and difference[:, 3].mean() < 25


def test_the_folder_of_extract_trains_without_its_masks(train, faceward):
    faceward("extract", face_video(Path("in.mp4").absolute(), frames=3), "-o", "faces", "--size=32")
    assert train(*ONE_STEP, "--data.a=faces").datamodule.counts[0] == 3


@pytest.mark.parametrize(("asked", "used"), [("auto", "fan"), ("box", "box")])
def test_the_papers_configs_keep_their_finder_unless_another_is_asked_for(asked, used, tmp_path):
    options = RunOptions(finder_name=asked)
    jobs = [
        Recipe("ogan", preset="paper").plan([resolve(ASTRONAUT)], None, options),
        ForgerPlan([ASTRONAUT], [HOPPER], config="swap/paper").job(options),
    ]
    assert [job.build("data").finder for job in jobs] == [used] * 2
    assert Study("study/paper", tmp_path, tmp_path, options).options.finder_name == used


def test_the_estimate_counts_the_extra_footage(monkeypatch):
    monkeypatch.setattr("faceward.training.estimate._operations_per_second", lambda device: 1e9)
    options = RunOptions()
    alone, more = (
        estimate_seconds(
            Recipe("tremor", footage=footage).plan([resolve(HOPPER)], None, options), 50, options.device
        )
        for footage in ([], [ASTRONAUT] * 9)
    )
    assert more > 2 * alone
