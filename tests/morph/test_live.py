"""A photo and a live capture."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from safetensors.numpy import load_file
from scipy.special import expit

from faceward import Examiner, UsageError
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import blur, encode_jpeg
from faceward_core.morph.captures import read_pairs, with_captures
from faceward_core.morph.datasets import read_dataset
from faceward_core.morph.detector import SHIPPED, SHIPPED_DIFFERENTIAL, Detector
from faceward_core.morph.making import blending
from faceward_core.morph.making.framing import read_framed
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import without


@pytest.fixture(scope="module")
def examiner(recogniser_folder):
    return Examiner(device="cpu", face_models=recogniser_folder)


def test_the_shipped_differential_detector_is_built_on_the_shipped_single_one():
    """After a change of that one, refit this one as the model card says."""
    differential = load_file(SHIPPED_DIFFERENTIAL)
    for name, values in load_file(SHIPPED).items():
        assert np.allclose(differential[name], values, rtol=1e-5, atol=0), name
    assert not Detector.load(SHIPPED_DIFFERENTIAL, torch.device("cpu")).system.uses_recogniser
    alone = Detector.load(None, torch.device("cpu")).card.calibration
    threshold = alone.probability(differential["differential.passes_below"][0])
    assert threshold == pytest.approx(alone.bands[-1].bona_fide_below)


def test_a_morph_is_told_from_the_real_photo_by_a_new_capture(examiner, data_folder):
    trained_on = examiner.loaded(with_capture=True).detector.card.training_people
    people = without(read_dataset([data_folder / "photos/neutral_front"]), trained_on)[:2]
    portraits = list(read_framed(people, FaceReader())[0].values())
    morph = blending.average(blending.to_common_shape(portraits, [1, 1]), [1, 1])
    capture = data_folder / f"photos/smiling_front/{people[0].people[0]}_08.jpg"
    [real], [morphed] = examiner.judge_all([portraits[0].pixels, morph.pixels], [capture] * 2)
    assert (real.verdict, real.same_person, morphed.verdict) == ("bona_fide", True, "morph")
    assert real.band != examiner.loaded(with_capture=False).detector.card.calibration.band_for(
        real.face_width
    )


def test_a_capture_that_proves_nothing_passes_nobody(examiner, two_people, light_backbone, monkeypatch):
    system = examiner.loaded(with_capture=True).detector.system
    monkeypatch.setattr(system, "score", lambda faces: np.array([-99.0]))
    photo, stranger = two_people
    for threshold, verdict in ((-1e9, "unsure"), (1e9, "bona_fide")):
        monkeypatch.setitem(system.network._buffers, "passes_below", torch.tensor([threshold]))
        assert examiner.judge(photo, photo[:, ::-1])[0].verdict == verdict
    for capture, verdict, reason in (
        (stranger, "unsure", "different person"),
        (encode_jpeg(photo, 90), "unsure", "copy of the photo"),
        (blur(photo[:, ::-1], 3.5), "unsure", "in the capture, the face is blurrier"),
        (np.hstack(two_people), "error", "the capture <array>: 2 faces"),
        ("absent.jpg", "error", "the capture absent.jpg: no such file"),
    ):
        [finding] = examiner.judge(photo, capture)
        assert (finding.verdict, reason in finding.reason) == (verdict, True), finding.reason
    monkeypatch.setattr(system, "score", lambda faces: np.array([99.0]))
    for threshold, verdict in ((-1e9, "morph"), (1e9, "unsure")):
        monkeypatch.setitem(system.network._buffers, "passes_below", torch.tensor([threshold]))
        assert examiner.judge(photo, stranger)[0].verdict == verdict
    with pytest.raises(UsageError, match="lists"):
        examiner.judge_all("photo.jpg")


def test_pairs_as_spreadsheets_save_them(tmp_path, faceward):
    (tmp_path / "pairs.csv").write_text(
        "\ufeffGate 4;\n\nLive;PHOTO;note\r\nl\\1.jpg; a,b.jpg;x\r\n;;\r\n", "utf-8"
    )
    assert read_pairs(tmp_path / "pairs.csv") == [(tmp_path / "a,b.jpg", tmp_path / "l/1.jpg")]
    (tmp_path / "pairs.csv").write_text("photo,live\na.jpg,b.jpg\nc.jpg,\n")
    assert (
        "pairs.csv: line 3: the column live is empty"
        in faceward("detect", "--pairs", tmp_path / "pairs.csv").err
    )
    assert faceward("detect", "a.jpg", "--pairs", tmp_path / "pairs.csv").code == faceward("detect").code == 2


def test_a_morphs_source_is_never_its_capture(tmp_path):
    names = [
        "set/ann_1.png",
        "set/m.png",
        "live/ann_1.jpg",
        "live/ann_2.png",
        "live/bob_1.png",
        "live/bob_2.png",
    ]
    for level, name in enumerate(names):
        write_photo(tmp_path / name, np.full((2, 2), level, np.uint8))
    shutil.copy(tmp_path / "set/ann_1.png", tmp_path / "live/ann_3.png")
    (tmp_path / "set/manifest.csv").write_text(
        "path;label;people;settings\nann_1.png;bona_fide;ann;\nm.png;morph;ann+bob;"
        + json.dumps({"sources": ["bob_1.png"]})
    )
    pairs = with_captures(read_dataset([tmp_path / "set"]), read_dataset([tmp_path / "live"]))
    assert [(one.path.stem, one.capture.stem) for one in pairs] == [
        ("ann_1", "ann_2"),
        ("m", "ann_2"),
        ("m", "bob_2"),
    ]


def test_fit_with_the_recogniser_then_detect_and_evaluate(
    faceward, toy, tmp_path, monkeypatch, recogniser_folder, light_backbone, quick_model
):
    monkeypatch.chdir(tmp_path)
    fit = ["mad", "fit", toy, "-o", "model", "--system=differential:recogniser", "--sittings=3"]
    card = faceward(*fit, "--face-models", recogniser_folder, "--json").json
    assert (len(card["training_people"]), card["calibration_people"]) == (9 + 76 + 206, 3)

    unseen = without(read_dataset([toy]), card["training_people"])
    for one in (one for one in unseen if not one.is_morph):
        write_photo(Path(f"live/{one.path.stem}_2.png"), read_photo(one.path)[:, ::-1])
    Path("pairs.csv").write_text(f"photo,live\n{unseen[0].path},live/{unseen[0].path.stem}_2.png\n")
    detect = ["detect", "--pairs=pairs.csv", "--model=model", "--json"]
    assert "resnet_model_v1.dat: could not be downloaded" in faceward(*detect).err
    monkeypatch.setenv("FACEWARD_FACE_MODELS", str(recogniser_folder))
    [finding] = faceward(*detect).json
    assert (finding["same_person"], finding["calibration"]["morphs"]) == (True, 2)
    assert "none was given" in faceward("detect", unseen[0].path, "--model=model").err
    assert "judges photos alone" in faceward("detect", "--pairs=pairs.csv", "--model", quick_model).err

    sets = {"pairs": {"paths": str(toy), "captures": "live", "test_only": True}}
    sets["alone"] = {"paths": str(toy), "test_only": True}
    Path("tables.yaml").write_text(yaml.safe_dump({"datasets": sets, "systems": ["model:model"]}))
    [row] = faceward("mad", "evaluate", "tables.yaml", "--json").json["results"]
    assert (row["test"], row["bona_fide"], row["morphs"]) == ("pairs", 3, 4)
    raw = -float(Path("faceward-mad", row["scores"]).read_text().splitlines()[1].rpartition(",")[2])
    assert expit(card["calibration"]["slope"] * raw + card["calibration"]["offset"]) == pytest.approx(
        finding["score"]
    )
