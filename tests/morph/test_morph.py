import csv
import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from diffusers import AutoencoderKL

from faceward_core.media.photos import read_encoding, read_photo
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.making.morpher import LatentMixer
from faceward_core.morph.making.warping import Portrait, warp
from faceward_core.morph.samples import dev_people, split


@pytest.fixture
def photos(tmp_path, toy):
    (tmp_path / "photos/deeper").mkdir(parents=True)
    for number in range(8):
        shutil.copy(toy / f"toy{number}.jpg", tmp_path / "photos/deeper")
    (tmp_path / "photos/broken.jpg").write_text("not a photo")
    return tmp_path / "photos"


def test_makes_a_labelled_set_without_a_landmark_model(faceward, photos, tmp_path, monkeypatch):
    AutoencoderKL(block_out_channels=[4], norm_num_groups=2, mid_block_add_attention=False).save_pretrained(
        tmp_path / "vae"
    )
    options = ["--landmark", 7, "--deep", 1, "--autoencoder", tmp_path / "vae", "--finder", "box", "--json"]
    made = faceward("morph", photos, "-o", tmp_path / "set", *options).json
    assert made["morphs"] == {"deep": 1, "whole": 7, "spliced": 7}
    assert "broken.jpg" in made["left_out"][0]
    samples = read_dataset([tmp_path / "set"])
    assert sum(map(len, split(samples, samples))) == len(samples) == 8 + 15
    encodings = [read_encoding(sample.path) for sample in samples]
    assert len({(one.width, one.height, one.mean_quantisation_step) for one in encodings}) == 1
    last = list(csv.DictReader((tmp_path / "set/manifest.csv").read_text().splitlines()))[-1]
    assert json.loads(last["settings"])["sources"] == [f"{name}.jpg" for name in last["people"].split("+")]

    monkeypatch.setattr(
        LatentMixer, "_decode_mixture", lambda *_: pytest.fail("the deep morph was not cached")
    )
    faceward("morph", photos, "-o", tmp_path / "again", *options)
    for sample in samples:
        assert (
            sample.path.read_bytes()
            == (tmp_path / "again" / sample.path.relative_to(tmp_path / "set")).read_bytes()
        )


def test_refusals_leave_nothing_behind(faceward, photos, tmp_path):
    for output, options, cause in [
        (photos, [], "already exists"),
        (photos / "set", [], "lies inside"),
        (tmp_path / "set", ["--people-by", "folder"], "at least two people"),
        (tmp_path / "set", ["--autoencoder", photos], "could not be loaded"),
    ]:
        result = faceward("morph", photos, "-o", output, *options)
        assert result.code == 1
        assert cause in result.err
    assert list(tmp_path.iterdir()) == [photos]


@pytest.mark.parametrize("mesh", ["triangles", "spline"])
def test_warp_carries_pixels_with_their_landmark(mesh):
    pixels = np.zeros((120, 100, 3), np.uint8)
    pixels[48:53, 38:43] = 255
    moved = warp(Portrait(pixels, np.array([[40.0, 50], [70, 90]])), np.array([[47.0, 45], [70, 90]]), mesh)
    assert np.argwhere(moved.pixels[..., 0] > 128).mean(axis=0) == pytest.approx((45, 47), abs=1)


def test_real_morphs_match_both_people_and_are_detected(faceward, data_folder, tmp_path):
    """On people of the development split, whom the shipped detector was not trained on."""
    paths = sorted((data_folder / "photos").rglob("*.jpg"))
    chosen = sorted(dev_people(path.name[:3] for path in paths))[:5]
    (tmp_path / "photos").mkdir()
    for path in paths:
        if path.name[:3] in chosen:
            shutil.copy(path, tmp_path / "photos")
    models = Path(find_spec("face_recognition_models").origin).with_name("models")
    options = ["--landmark", 4, "--deep", 0, "--face-models", models, "--json"]
    made = faceward("morph", tmp_path / "photos", "-o", tmp_path / "set", *options).json
    assert made["match_both"]["whole"] >= 3
    assert read_photo(next((tmp_path / "set/bona_fide").iterdir())).shape == (600, 450, 3)
    findings = faceward("detect", tmp_path / "set", "--json").json
    accused = [Path(finding["path"]).parent.name for finding in findings if finding["verdict"] == "morph"]
    assert accused.count("bona_fide") <= 1
    assert accused.count("morph_whole") + accused.count("morph_spliced") >= 6


def test_a_plus_in_a_name_gives_a_set_that_can_be_read(faceward, photos, tmp_path):
    (photos / "deeper/toy0.jpg").rename(photos / "ann+bob.jpg")
    assert faceward("morph", photos, "-o", tmp_path / "set", "--deep=0", "--landmark=8").code == 0
    samples = read_dataset([tmp_path / "set"])
    assert {len(sample.people) - sample.is_morph for sample in samples} == {1}
    assert len({person for sample in samples for person in sample.people}) == 8
