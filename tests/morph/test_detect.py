import numpy as np
import pytest
import torch
from PIL import Image, ImageCms
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import blur, rescale, to_grey
from faceward_core.morph.detector import SHIPPED, Detector
from faceward_core.morph.faces import read_face
from faceward_core.morph.systems.default import DefaultSystem


@pytest.fixture(scope="module")
def formats(tmp_path_factory, portrait):
    folder, picture = tmp_path_factory.mktemp("formats"), Image.fromarray(portrait)
    sideways = Image.Exif()
    sideways[0x0112] = 6
    picture.save(folder / "plain.png")
    picture.save(folder / "PLAIN.JPG", quality=95)
    picture.save(folder / "phone.heic", quality=90)
    picture.save(
        folder / "profile.tif", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    )
    picture.convert("RGBA").save(folder / "alpha.png")
    picture.convert("CMYK").save(folder / "cmyk.jpg", quality=95)
    for suffix in ("jpg", "heic"):
        picture.rotate(90, expand=True).save(
            folder / f"rotated.{suffix}", exif=sideways.tobytes(), quality=95
        )
    picture.convert("L").save(folder / "grey.png")
    picture.convert("LA").save(folder / "grey-alpha.png")
    Image.fromarray(to_grey(portrait).astype(np.uint16) * 257).save(folder / "grey-16.png")
    return folder


def test_every_format_gives_the_same_picture(formats, portrait):
    for path in formats.iterdir():
        expected = to_grey(portrait)[..., None] if "grey" in path.name else portrait
        assert np.abs(read_photo(path).astype(int) - expected).mean() < 3, path.name


def test_transparent_parts_are_white(tmp_path):
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert (read_photo(tmp_path / "clear.png") == 255).all()


def test_every_format_gives_the_same_verdict(faceward, formats):
    # The other files give the very pixels of one of these, or differ from one only by EXIF's rotation.
    names = ["plain.png", "PLAIN.JPG", "rotated.heic", "cmyk.jpg", "grey-16.png"]
    result = faceward("detect", *(formats / name for name in names), "--json")
    assert result.code == 0
    assert [finding["verdict"] for finding in result.json] == ["bona_fide"] * len(names)
    assert np.ptp([finding["score"] for finding in result.json]) < 0.1
    assert result.json[0]["calibration"]["bona_fide_accused"] <= 0.02


def test_a_bad_photo_is_a_result_and_the_batch_goes_on(faceward, tmp_path, portrait, formats):
    write_photo(tmp_path / "blank.png", np.full((300, 300, 3), 128, np.uint8))
    write_photo(tmp_path / "dot.png", np.zeros((1, 1, 3), np.uint8))
    Image.new("1", (10_000, 9_000)).save(tmp_path / "huge.png")
    (tmp_path / "cut.jpg").write_bytes((formats / "PLAIN.JPG").read_bytes()[:9000])
    (tmp_path / "text.jpg").write_text("hello")
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "folder").mkdir()
    causes = {
        "blank.png": "no face",
        "dot.png": "no face",
        "huge.png": "80 megapixels",
        "cut.jpg": "damaged",
        "text.jpg": "not a photo",
        "empty.jpg": "empty",
        "absent.jpg": "no such file",
        "folder": "no photos",
    }
    result = faceward("detect", *(tmp_path / name for name in causes), formats / "plain.png", "--json")
    *bad, good = result.json
    assert (result.code, good["verdict"]) == (1, "bona_fide")
    for finding, (name, cause) in zip(bad, causes.items(), strict=True):
        assert (finding["verdict"], finding["score"]) == ("error", None)
        assert cause in finding["reason"]
        assert f"{name}: {finding['reason']}" in result.err


def test_photos_unlike_the_calibration_are_unsure(faceward, tmp_path, portrait, monkeypatch):
    # The score of a sure morph, so that only the doubt can make them unsure.
    monkeypatch.setattr(DefaultSystem, "score_and_novelty", lambda *_: ([99.0], [0.0]))
    write_photo(tmp_path / "blurrier.png", blur(portrait, 6))
    write_photo(tmp_path / "compressed.jpg", portrait, quality=8)
    write_photo(tmp_path / "cuts.png", portrait[:, 205:])
    write_photo(tmp_path / "darker.png", portrait // 25)
    write_photo(tmp_path / "wide.png", rescale(portrait, 0.14))
    findings = faceward("detect", tmp_path, "--json").json
    for finding, word in zip(findings, ["blurrier", "compressed", "cuts", "darker", "wide"], strict=True):
        assert finding["verdict"] == "unsure"
        assert word in finding["reason"]


def test_a_verdict_follows_from_what_is_printed(faceward, toy, tmp_path, monkeypatch):
    calibration = Detector.load(None, torch.device("cpu")).card.calibration
    band = calibration.band_for(read_face(toy / "toy0.jpg").width)
    low, high, limit = round(band.bona_fide_below, 3), round(band.morph_from, 3), calibration.most_novel
    cases = [
        (low - 0.001, limit, "bona_fide", f"{low - 0.001:.3f}"),
        (low - 0.0004, 0, "unsure", f"{low:.3f}"),
        (high - 0.0004, 0, "morph", f"{high:.3f}"),
        (low / 2, limit + 0.01, "unsure", "set aside"),
    ]
    outputs = (([calibration.raw_score(score)], [novelty]) for score, novelty, *_ in cases)
    monkeypatch.setattr(DefaultSystem, "score_and_novelty", lambda *_: next(outputs))
    out = faceward("detect", *[toy / "toy0.jpg"] * len(cases)).out
    rows = [[cell.strip() for cell in line.split("|")[2:4]] for line in out.splitlines() if "toy0" in line]
    assert rows == [list(case[2:]) for case in cases]
    assert f"morph from {high:.3f}, bona fide below {low:.3f}" in out


def test_report_shows_the_evidence_and_keeps_names_as_text(faceward, tmp_path, portrait):
    write_photo(tmp_path / "<b>bold.png", portrait)
    result = faceward(
        "detect", tmp_path / "<b>bold.png", tmp_path / "absent.png", "--report", tmp_path / "out"
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "were called morphs" in result.out
    assert "&lt;b&gt;bold.png" in page
    assert "<b>bold" not in page
    assert page.count('src="data:image/jpeg') == 11
    assert "no such file" in page


def test_model_files_are_checked(faceward, tmp_path, formats):
    assert SHIPPED.stat().st_size < 5e6
    with safe_open(SHIPPED, "numpy") as file:
        newer = {key: text.replace('"version": 1', '"version": 2') for key, text in file.metadata().items()}
    save_file(load_file(SHIPPED), tmp_path / "newer", newer)
    save_file({"other": np.zeros(1)}, tmp_path / "foreign")
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:100_000])
    for name, cause in {"newer": "format 2", "foreign": "not a detector", "cut": "damaged"}.items():
        result = faceward("detect", formats / "plain.png", "--model", tmp_path / name)
        assert result.code == 1
        assert cause in result.err
