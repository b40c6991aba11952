"""Several people, entrances, cuts, edges and sizes; and the finders."""

import json
import os

import numpy as np
import pytest
import torch
from videos import face_video, pictures, rms, two_people

from faceward_core.faces.alignment import Framing
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.faces.identity import find_recogniser
from faceward_core.faces.tracking import track_faces
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.media.video import read_frames, read_timed_frames

LEFT, RIGHT = np.s_[:, 90:170, 90:170], np.s_[:, 90:170, 346:426]
ONE_THEN_THE_OTHER = "[0]trim=end_frame=17[a];[1]trim=end_frame=7[b];[a][b]concat"


@pytest.fixture
def protect(faceward, tmp_path):
    def run(source, *options):
        result = faceward(
            "protect",
            source,
            "-o",
            tmp_path / "out.mp4",
            "--method=edges",
            "--epsilon=12",
            "--json",
            *options,
        )
        assert result.code == 0, result.err
        return result.json, pictures(tmp_path / "out.mp4") - pictures(source)

    return run


def test_everyone_is_protected_unless_one_is_chosen(protect, faceward, recogniser_folder, tmp_path):
    source = two_people(tmp_path / "in.mp4", "hstack", frames=10)
    _, change = protect(source)
    assert min(rms(change[LEFT]), rms(change[RIGHT])) > 6
    write_photo(tmp_path / "her.jpg", list(read_frames(resolve(HOPPER)))[30])
    for choice in (["--track=1"], ["--person", tmp_path / "her.jpg", "--face-models", recogniser_folder]):
        summary, change = protect(source, *choice)
        assert [track["protected"] for track in summary["tracks"]] == [False, True]
        assert rms(change[LEFT]) < 3 < 6 < rms(change[RIGHT])
    assert "no track 2" in faceward("protect", source, "-o", tmp_path / "no.mp4", "--track=2").err


def test_the_summary_lists_the_time_without_a_face(protect, tmp_path):
    cover = "drawbox=60:40:140:180:gray:fill:enable=lt(n\\,7)+gte(n\\,20)"
    summary, change = protect(face_video(tmp_path / "in.mp4", f"-vf 'pad=512:400,{cover}'", frames=30))
    assert summary["unprotected_times"] == [[0, 0.28], [0.8, 1.2]]
    assert [rms(frame[None][LEFT]) > 6 for frame in change] == [False] * 7 + [True] * 13 + [False] * 10


def test_a_cut_starts_a_new_track_with_no_frame_missed(protect, tmp_path):
    summary, _ = protect(two_people(tmp_path / "in.mp4", ONE_THEN_THE_OTHER))
    assert [(track["start"], track["end"]) for track in summary["tracks"]] == [(0, 0.68), (0.68, 0.96)]


@pytest.mark.parametrize(
    ("name", "filters", "width"),
    [
        ("small", "scale=92:92,pad=320:240:100:70", 40),
        ("large", "crop=200:200,scale=1800:1800", 1000),
        ("at the edge", "crop=176:256:80:0", 115),
        ("moving", "pad=640:256:192:0,crop=448:256:n*14:0", 115),
        ("tilting past the detector", "rotate=n*0.07", 115),
    ],
)
def test_hard_faces_are_followed_throughout(name, filters, width, protect, tmp_path):
    summary, _ = protect(
        face_video(
            tmp_path / "in.mp4", f"-vf {filters} -preset ultrafast", frames=4 if name == "large" else 12
        )
    )
    assert summary["unprotected_times"] == []
    assert summary["tracks"][0]["width"] == pytest.approx(width, rel=0.25)


def test_a_training_set_drops_blurry_crops_and_other_people(recogniser_folder, tmp_path):
    framing, finder = Framing(96), make_finder()
    blurred = face_video(tmp_path / "blur.mp4", "-vf 'gblur=sigma=3:enable=between(n\\,4\\,6)'")
    kept = Extractor(finder, framing).one_person([blurred]).ids
    assert (kept - kept[0]).tolist() == [0, 1, 2, 3, 7, 8, 9, 10, 11]
    beside = two_people(tmp_path / "pair.mp4", "[1]scale=160:160,pad=256:256[b];[0][b]hstack", frames=10)
    assert Extractor(finder, framing).one_person([beside]).landmarks[..., 0].max() < 256
    after = two_people(tmp_path / "cut.mp4", ONE_THEN_THE_OTHER)
    assert len(Extractor(finder, framing, find_recogniser(recogniser_folder)).one_person([after])) == 17


def test_extract_writes_aligned_crops_masks_and_landmarks(faceward, tmp_path):
    source, output = face_video(tmp_path / "in.mp4", "-vf rotate=0.2", frames=3), tmp_path / "faces"
    assert faceward("extract", source, "-o", output, "--size=64", "--json").json["faces"] == 3
    face = json.loads((output / "landmarks.json").read_text())["faces"][2]
    aligned = np.c_[face["landmarks"], np.ones(68)] @ np.array(face["matrix"]).T
    assert np.abs(aligned - Framing(64).template)[17:].mean() < 2
    mask = read_photo(output / "masks" / face["name"])
    assert (mask[32, 32, 0], mask[0, 0, 0], read_photo(output / "faces" / face["name"]).shape) == (
        255,
        0,
        (64, 64, 3),
    )
    assert "already exists" in faceward("extract", source, "-o", output).err


def test_the_box_finder_stays_close_to_the_landmarks(protect):
    source = resolve(ASTRONAUT)
    box, auto = (protect(source, f"--finder={name}")[0] for name in ("box", "auto"))
    assert box["finder"] == "box"
    assert box["tracks"][0]["position"] == pytest.approx(auto["tracks"][0]["position"], abs=8)


def test_the_fan_adapter_runs_on_weights_from_a_folder(faceward, tmp_path):
    """The published weights are a download, so these are random: this checks loading and shapes only."""
    from face_alignment.detection.sfd.net_s3fd import s3fd
    from face_alignment.models import FAN

    missing = faceward(
        "protect", ASTRONAUT, "-o", tmp_path / "out.mp4", "--finder=fan", "--face-models", tmp_path
    )
    assert (missing.code, "2DFAN4" in missing.err) == (1, True)
    torch.manual_seed(0)
    torch.save(s3fd().state_dict(), tmp_path / "s3fd-619a316812.pth")
    torch.save(FAN(4).state_dict(), tmp_path / "2DFAN4-11f355bf06.pth.tar")
    finder, picture = (
        make_finder("fan", tmp_path),
        next(read_frames(resolve(ASTRONAUT)))[64:192, 64:192].copy(),
    )
    # Random weights see hundreds of faces, and each would cost a pass through FAN.
    detector = finder._aligner.face_detector
    columns = np.shape(detector.detect_from_image(picture.copy()))[1:]
    detector.detect_from_image = lambda picture: [[10, 10, 118, 118, 0.9]]
    (face,) = finder.find(picture)
    assert (columns in ((), (5,)), face.landmarks.shape, face.score) == (True, (68, 2), 0.9)


def test_scanning_on_several_threads_finds_the_same_tracks(tmp_path, monkeypatch):
    source, found = two_people(tmp_path / "in.mp4", f"{ONE_THEN_THE_OTHER},loop=2:24", frames=72), []
    for cores in (1, 4):
        monkeypatch.setattr(os, "cpu_count", lambda cores=cores: cores)
        found.append(
            [(t.start, t.landmarks.tolist()) for t in track_faces(read_timed_frames(source), make_finder())]
        )
    assert found[0] == found[1]
    assert [start for start, _ in found[0]] == [0, 17, 24, 41, 48, 65]
