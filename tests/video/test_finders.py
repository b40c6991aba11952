"""The finders, and how their models reach the user. Downloads come from a server of the test's own."""

import bz2
import hashlib
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from videos import two_people

from faceward_core.downloads import DownloadError, ModelFile, offline
from faceward_core.faces import finders, identity
from faceward_core.faces.alignment import Framing, cut_crop, map_points
from faceward_core.faces.finders import find_in_picture, make_finder
from faceward_core.faces.yunet import YUNET, OnnxRuntimeNetwork, TorchNetwork
from faceward_core.media.photos import write_photo
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.media.video import read_frames


@pytest.fixture(scope="module")
def portrait():
    return next(read_frames(resolve(ASTRONAUT)))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A fresh machine, and a function that offers a file on loopback and returns its address."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    root = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(finders, "YUNET", replace(YUNET, url=f"{root}/yunet.onnx"))
    monkeypatch.setattr(identity, "RECOGNISER", replace(identity.RECOGNISER, url=f"{root}/recogniser"))
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("FACEWARD_FACE_MODELS", raising=False)
    monkeypatch.delenv("FACEWARD_OFFLINE")
    finders._best_at_hand.cache_clear()

    def offer(name, content):
        (tmp_path / name).write_bytes(content)
        return f"{root}/{name}"

    yield offer
    server.shutdown()
    server.server_close()
    finders._best_at_hand.cache_clear()


def test_yunet_is_downloaded_once(yunet_file, served, faceward, tmp_path):
    served("yunet.onnx", yunet_file.read_bytes())
    first = faceward("extract", ASTRONAUT, "-o", tmp_path / "faces", "--size=16", "--json")
    assert (first.json["finder"], "Downloading" in first.err) == ("yunet", True)
    (tmp_path / "yunet.onnx").unlink()
    assert make_finder("yunet").name == "yunet"


@pytest.mark.parametrize("answer", [None, b"<html>Please log in</html>"])
def test_hog_serves_when_the_download_fails(answer, served, capsys, tmp_path):
    if answer:
        served("yunet.onnx", answer)
    assert make_finder().name in ("dlib", "box")
    assert "may miss faces in profile" in capsys.readouterr().err
    assert not list(tmp_path.glob("cache/**/*.onnx"))


def test_a_packed_model_is_unpacked_mended_and_not_fetched_offline(served):
    address = served("model.dat.bz2", bz2.compress(b"weights"))
    model = ModelFile("model.dat", address, hashlib.sha256(b"weights").hexdigest())
    with offline(), pytest.raises(DownloadError, match="FACEWARD_OFFLINE"):
        model.fetch()
    model.fetch().write_bytes(b"damaged")
    assert model.fetch().read_bytes() == b"weights"


def test_a_wrong_file_in_the_folder_is_named(faceward, tmp_path):
    (tmp_path / YUNET.name).write_bytes(b"not a network")
    result = faceward("extract", ASTRONAUT, "-o", tmp_path / "faces", "--face-models", tmp_path)
    assert (result.code, f"{tmp_path / YUNET.name}: is damaged" in result.err) == (1, True)


def test_the_graph_for_other_devices_gives_the_same_outputs(yunet_file, portrait):
    batch = np.stack([portrait, portrait[::-1]]).transpose(0, 3, 1, 2)[..., :224].copy()
    ours, theirs = TorchNetwork(yunet_file, "cpu")(batch), OnnxRuntimeNetwork(yunet_file)(batch)
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, atol=1e-3)


@pytest.mark.parametrize(("size", "coverage"), [(48, 1.0), (112, 0.9), (1500, 1.0), (2000, 0.02)])
def test_a_still_is_framed_as_by_hog_at_any_size(size, coverage, yunet_file, portrait):
    (reference,) = find_in_picture(portrait, finders._hog_finder(None))
    side = coverage * size
    matrix = np.diag([side / 128, side / 128, 1]) @ Framing(128, 1).fit(reference.landmarks)
    matrix[:2, 2] += (size - side) / 2
    picture = cut_crop(portrait, matrix, size).permute(1, 2, 0).numpy()
    (face,) = find_in_picture(picture, make_finder("yunet"))
    assert np.abs(face.landmarks - map_points(matrix, reference.landmarks))[17:].mean() < 0.05 * side


def test_a_users_finder_is_named_by_its_class_path(faceward, tmp_path, monkeypatch):
    (tmp_path / "my_finder.py").write_text(
        "from faceward_core.faces.finders import Detection, FaceFinder, make_finder\n"
        "class Mine(FaceFinder):\n"
        "    face_widths = (80, 10_000)\n"
        "    def __init__(self, device):\n"
        "        self.hog = make_finder('box', device=device)\n"
        "    def find(self, picture):\n"
        "        return [Detection.from_box(box) for box in self.hog.detect(picture)]\n"
    )
    monkeypatch.chdir(tmp_path)
    result = faceward("extract", ASTRONAUT, "-o", "faces", "--size=16", "--finder=my_finder.Mine", "--json")
    assert (result.json["finder"], result.json["faces"] > 0) == ("my_finder.Mine", True)
    for name in ("my_finder.Detection", "my_finder.FaceFinder", "nothing"):
        assert faceward("extract", ASTRONAUT, "-o", "none", f"--finder={name}").code == 2


def test_fan_says_what_to_install_where_opencv_does_not_load(faceward, tmp_path, monkeypatch):
    for name in [
        name for name in sys.modules if name.startswith(("face_alignment", "faceward_core.faces.fan"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "cv2", None)
    result = faceward("faces", ASTRONAUT, "-o", tmp_path, "--finder=fan")
    assert (result.code, "libgl1" in result.err.splitlines()[-1]) == (1, True)


def test_a_person_is_chosen_by_photo_with_a_downloaded_recogniser(
    served, recogniser_folder, portrait, faceward, tmp_path
):
    served("recogniser", (recogniser_folder / identity.RECOGNISER_FILE).read_bytes())
    write_photo(tmp_path / "her.png", portrait)
    video = two_people(tmp_path / "in.mp4", "hstack", frames=3)
    result = faceward("faces", video, "-o", tmp_path, "--person", tmp_path / "her.png", "--json")
    assert [track["protected"] for track in result.json["tracks"]] == [True, False]


def test_a_stranger_is_known_by_a_downloaded_recogniser(
    served, recogniser_folder, portrait, faceward, tmp_path
):
    write_photo(tmp_path / "her.png", portrait)
    write_photo(tmp_path / "other.png", next(read_frames(resolve(HOPPER))))
    command = ["detect", tmp_path / "her.png", "--live", tmp_path / "other.png", "--finder=box", "--json"]
    unchecked = faceward(*command)
    assert (unchecked.json[0]["same_person"], "is not checked" in unchecked.err) == (None, True)
    served("recogniser", (recogniser_folder / identity.RECOGNISER_FILE).read_bytes())
    assert faceward(*command).json[0]["same_person"] is False
