"""Tracks on hard faces, where they end, how steady they are, and their grouping into people."""

import numpy as np
import pytest
from videos import face_video, two_people

from faceward_core.faces.alignment import shifting
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.faces.people import Cast
from faceward_core.faces.tracking import track_faces
from faceward_core.media.pixels import sample_square, to_uint8
from faceward_core.media.samples import ASTRONAUT, resolve
from faceward_core.media.video import read_frames

# Both faces in one place before one grey wall, so that only the faces tell the change.
ALIKE = ";".join(f"[{n}]crop=120:140:68:56,pad=400:300:140:80:gray[{name}]" for n, name in enumerate("ab"))


@pytest.fixture
def tracks(yunet_file):
    return lambda video: find_faces(video, make_finder("yunet"), required=False).tracks


def spans(tracks):
    return [(track.start, track.frames.stop) for track in tracks]


@pytest.mark.parametrize(
    ("filters", "width"),
    [
        ("scale=54:54,pad=1920:1080:900:500:gray", 24),
        ("crop=160:128:48:72,scale=-2:2160,pad=3840:2160:500:0", 1900),
        ("lutrgb=r=val/14:g=val/14:b=val/14", 115),
        ("transpose", 115),
        ("drawbox=84:138:88:52:lightblue:fill", 115),
    ],
    ids=["24 pixels", "all of 4K", "dim", "lying down", "masked"],
)
def test_hard_faces_are_found(filters, width, tracks, tmp_path):
    (track,) = tracks(face_video(tmp_path / "in.mp4", f"-vf {filters} -preset ultrafast", frames=3))
    assert (track.frames, track.width) == (range(3), pytest.approx(width, rel=0.25))


@pytest.mark.parametrize("seconds", [0.04, 0.8])
def test_a_track_does_not_pass_to_the_next_person(seconds, tracks, tmp_path):
    video = two_people(tmp_path / "in.mp4", f"{ALIKE};[a][b]xfade=duration={seconds}:offset=0.6", frames=50)
    (_, end), (start, stop) = spans(tracks(video))
    assert (start, end, stop) == (pytest.approx(15 + 12.5 * seconds, abs=1 + 6 * seconds), start, 50)


def test_a_track_ends_when_its_face_fades_into_scenery(tracks, tmp_path):
    graph = "mandelbrot=256x256:25,format=yuv420p,settb=1/25[b];[0]settb=1/25[a];[a][b]xfade=duration=0.6:offset=0.4"
    ((start, stop),) = spans(tracks(two_people(tmp_path / "in.mp4", graph, frames=40)))
    assert (start, 14 < stop <= 25) == (0, True)


def test_a_face_stays_with_its_person_when_another_walks_in_front(tracks, tmp_path):
    graph = "[0]pad=640:256:192:0:gray[a];[1]crop=130:200:63:20[b];[a][b]overlay=n*10:20"
    found = tracks(two_people(tmp_path / "in.mp4", graph, frames=50))
    travels = sorted(np.ptp(track.landmarks[..., 0].mean(1)) for track in found)
    assert travels[-1] > 450
    assert travels[-2] < 60


def test_alignment_follows_a_quick_head_without_trembling(yunet_file):
    picture, random = next(read_frames(resolve(ASTRONAUT))), np.random.default_rng(0)
    shifts = np.stack([20 * np.sin(np.arange(30) / 2), 8 * np.cos(np.arange(30) / 5)], 1)
    moved = (
        sample_square(picture, shifting(*-shift), 256) + random.normal(0, 4, picture.shape)
        for shift in shifts
    )
    (track,) = track_faces(((n / 25, to_uint8(each)) for n, each in enumerate(moved)), make_finder("yunet"))
    errors = track.landmarks - shifts[:, None]
    assert np.diff(errors, axis=0).std() < 0.15


@pytest.mark.parametrize("recogniser", [True, False])
def test_tracks_are_grouped_into_people_across_cuts(recogniser, recogniser_folder, tmp_path):
    # Without the recogniser only a shot that comes back is known again, so only with it is this one mirrored.
    graph = "[0]trim=end_frame=6,split[a][c];[1]trim=end_frame=6[b];"
    graph += f"[c]{'hflip,eq=gamma=1.4' if recogniser else 'null'}[d];[a][b][d]concat=3"
    footage = find_faces(two_people(tmp_path / "in.mp4", graph, frames=18), make_finder())
    cast = Cast(footage, recogniser_folder if recogniser else tmp_path)
    assert (cast.people, cast.lacked_recogniser) == ([[0, 2], [1]], not recogniser)
