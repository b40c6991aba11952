"""What makes `protect` quick changes neither its measure of visibility nor its budget."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from videos import face_video, ffmpeg

from faceward_core.faces.alignment import Framing
from faceward_core.faces.footage import Footage
from faceward_core.faces.shape import bounding_box, face_mask, pixel_window, shape_in_box
from faceward_core.faces.tracks import Track
from faceward_core.media.pictures import LazyPicture
from faceward_core.media.video import read_frames, read_lazily
from faceward_core.metrics.jod import JodMeter
from faceward_core.metrics.visibility import video_quality
from faceward_core.protect.changes import Changes
from faceward_core.protect.perturber import Budget, Perturber


@pytest.mark.parametrize(("height", "width", "transfer"), [(31, 40, "sdr"), (40, 31, "hlg")])
def test_the_quick_jod_is_the_librarys(height, width, transfer):
    random, device = torch.Generator().manual_seed(0), torch.device("cpu")
    reference = torch.rand(10, 3, height, width, generator=random) * 0.1 + 0.4
    test = reference + 0.02 * torch.randn(reference.shape, generator=random)
    quick = JodMeter(reference, 30, device, 0.5, transfer)(test)
    assert quick == pytest.approx(video_quality(test, reference, 30, device, 0.5, transfer), abs=1e-4)


def test_protect_imports_nothing_slow_before_it_needs_it():
    slow = {"torchvision", "matplotlib", "scipy", "pycvvdp", "pytorch_lightning"}
    code = f"import sys, faceward.workflows.protect; print(*{slow} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


class Greedy(Perturber):
    budget = Budget(peak=8, rms=2)

    def forward(self, frames):
        return (1.3 - frames.masks).expand(-1, 3, -1, -1) * 0.05


@pytest.mark.parametrize(("lefts", "canvases"), [([100], 1), ([100, 330], 1), ([100, 1000], 2)])
def test_large_faces_keep_to_the_budget_and_to_their_own_windows(lefts, canvases):
    shapes = [shape_in_box(np.array([left, 150.0, left + 400, 550])) for left in lefts]
    footage = Footage(None, "", np.arange(2), [Track(0, shape[None], np.ones(1)) for shape in shapes])
    changes = Changes(footage, range(len(shapes)), Greedy(None, Framing(32), 2, 0), torch.device("cpu"))
    found, whole = next(changes([np.zeros((720, 1600, 3), np.uint8)])), np.zeros((720, 1600))
    for change in found:
        whole[change.window] += change.levels[0]
    powers = [np.average(whole**2, weights=face_mask(shape, *whole.shape)) for shape in shapes]
    powers += [(whole**2)[pixel_window(bounding_box(shape), *whole.shape)].mean() for shape in shapes]
    assert (len(found), 1.85 < max(powers) ** 0.5 <= 2.002) == (canvases, True), powers


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("tags", ["-colorspace bt709", "-color_range pc"])
def test_a_window_of_a_lazy_picture_is_that_of_the_whole(turn, tags, tmp_path):
    plain = face_video(tmp_path / "plain.mp4", f"-vf crop=250:180 {tags}", frames=1)
    video = ffmpeg("-i", plain, f"-c copy -metadata:s:v rotate={turn}", tmp_path / "turned.mp4")
    whole, (_, lazy) = next(read_frames(video, exact=False)), next(read_lazily(video))
    assert (type(lazy), lazy.shape) == (LazyPicture, whole.shape)
    for window in (np.s_[:, :], np.s_[3:4, 7:100], np.s_[10:177, 131:999]):
        np.testing.assert_allclose(lazy[window], whole[window].astype(int), atol=1)


def test_a_short_clip_is_searched_without_pytorch_while_that_loads(yunet_file, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path))
    code = (
        "import pathlib, sys, time; from faceward_core.faces.head_start import head_start\n"
        "import faceward_core.faces.finders, faceward_core.faces.footage\n"
        "with head_start(pathlib.Path(sys.argv[1]), None):\n"
        "    while not list(pathlib.Path(sys.argv[2]).glob('*/tracks/*.safetensors')): time.sleep(0.1)"
    )
    subprocess.run(
        [sys.executable, "-c", code, face_video(tmp_path / "in.mp4"), tmp_path], check=True, timeout=60
    )
