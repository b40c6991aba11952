"""Seeing and repairing who is protected: the summary, the page, excerpts and added faces."""

import numpy as np
import pytest
from videos import face_video, ffmpeg, pictures, rms, streams, two_people

from faceward_core.media.video import is_protected

STRONG = ["--method=edges", "--epsilon=12"]
# Two people for 0.4 s, of whom the right one then leaves; and nobody from 0.8 s.
LEAVING = "hstack,drawbox=256:0:256:256:gray:fill:enable=gte(n\\,10),drawbox=0:0:256:256:gray:fill:enable=gte(n\\,20)"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return two_people(tmp_path_factory.mktemp("pair") / "<b>two.mp4", LEAVING, frames=25)


def test_the_summary_tells_a_face_left_out_from_an_empty_shot(pair, faceward, tmp_path):
    command = ["protect", pair, "-o", "out.mp4", *STRONG, "--person=1"]
    summary = faceward(*command, "--json", "--report").json
    assert [(each["protected_times"], each["left_out_times"]) for each in summary["people"]] == [
        ([[0, 0.8]], []),
        ([], [[0, 0.4]]),
    ]
    assert (summary["left_out_times"], summary["faceless_times"]) == ([[0, 0.4]], [[0.8, 1]])
    assert "NOT protected: person 2" in (tmp_path / summary["report"]).read_text()
    text = faceward(*command, "--finder=box").out
    assert "Person 2 (track 1): seen but NOT protected at 0.00-0.40 s" in text
    assert "No face was seen at 0.80-1.00 s" in text and "in profile may be missed" in text
    assert "Every" not in text


def test_a_head_in_profile_is_counted_apart(yunet_file, data_folder, faceward):
    video = data_folder / "wild/group-dim-720p.mp4"
    people = faceward("faces", video, "--start=7.2", "--duration=0.4", "--json").json["people"]
    assert [bool(person["turned_times"]) for person in people] == [False, True]


def test_a_box_dragged_on_the_page_adds_that_face(pair, faceward, open_page):
    assert faceward("faces", pair, "-o", "page.html").code == 0
    page = open_page("page.html")
    page.wait_for_function("film.readyState >= 2")
    assert (page.inner_text("h1"), page.locator(".person img").count()) == ("Faces in <b>two.mp4", 2)
    line = page.locator(".line").first
    line.click(position={"x": line.bounding_box()["width"] * 0.22, "y": 5})
    page.click("#forward")
    x, y = (page.locator("#film").bounding_box()[axis] for axis in "xy")
    page.mouse.move(x + 330, y + 60)
    page.mouse.down()
    page.mouse.move(x + 440, y + 200)
    page.mouse.up()
    repair = page.inner_text("#repair")
    assert repair == "--add-face 0.240:330,60,440,200"
    tracks = faceward("faces", pair, "--person=1", *repair.split(), "--json").json["tracks"]
    assert [track["protected"] for track in tracks[:2]] == [True, True]


@pytest.mark.parametrize(("when", "frames"), [("0.2", range(12)), ("0.2-0.6", range(16))])
def test_a_face_that_no_finder_sees_is_followed_from_its_box(when, frames, faceward, tmp_path):
    """A patch of texture stands for it. It moves, and is gone from frame 12."""
    graph = "[1]scale=16:16,scale=96:96[b];[0][b]overlay=20+50*t:70:enable=lt(n\\,12)"
    inputs = "-f lavfi -i color=gray:320x240:25 -f lavfi -i mandelbrot=64x64:1,loop=-1:1"
    source = ffmpeg(inputs, f"-filter_complex '{graph}' -frames:v 20 -crf 10", tmp_path / "in.mp4")
    command = ["protect", source, "-o", "out.mp4", *STRONG]
    assert "--add-face" in faceward(*command).err
    (track,) = faceward(*command, f"--add-face={when}:30,70,126,166", "--json").json["tracks"]
    assert (track["start"], track["end"]) == (0, frames.stop / 25)
    change = pictures(tmp_path / "out.mp4") - pictures(source)
    assert min(rms(change[n, 90:150, 40 + 2 * n : 100 + 2 * n]) for n in range(12)) > 4
    assert rms(change[:, :, 200:]) < 1


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_chosen_seconds_are_protected_with_their_sound(suffix, faceward, tmp_path):
    options = "-vf 'loop=-1:75,setpts=N/25/TB,drawbox=0:0:40:40:white:fill:enable=eq(n\\,83)' -g 10 -preset veryfast"
    source = face_video(tmp_path / f"in{suffix}", options, frames=100, inputs="-f lavfi -i sine=d=4")
    result = faceward("protect", source, "-o", "out.mp4", *STRONG, "--start=3.2", "--duration=0.4", "--json")
    assert result.json["people"][0]["protected_times"] == [[3.2, 3.6]]
    copy, original = pictures(tmp_path / "out.mp4"), pictures(source)[80:90]
    assert (copy[:, :30, :30].mean((1, 2, 3)) > 250).tolist() == [frame == 3 for frame in range(10)]
    assert rms((copy - original)[:, 90:170, 90:170]) > 6
    assert float(streams(tmp_path / "out.mp4", "audio")[0]["duration"]) == pytest.approx(0.4, abs=0.06)
    excerpt = tmp_path / result.json["excerpt"]
    assert np.abs(pictures(excerpt) - original).mean() < 1 and not is_protected(excerpt)


@pytest.mark.parametrize(
    ("option", "code", "cause"),
    [
        ("--start=9", 1, "two.mp4: has no frames"),
        ("--duration=0", 2, "above 0"),
        ("--start=soon", 2, "not a time"),
        ("--person=3", 1, "two.mp4: has no person 3"),
        ("--add-face=5:10,10,90,90", 1, "outside 0 to 1.00 s"),
        ("--add-face=0:600,10,690,90", 1, "outside its 512 x 256"),
        ("--add-face=0:90,10,10,90", 2, "left, top, right, bottom"),
        ("--add-face=10,10,90,90", 2, "is not like"),
        ("--output=thesis.html", 1, "--overwrite"),
    ],
)
def test_bad_choices_give_one_line(option, code, cause, pair, faceward, tmp_path):
    (tmp_path / "thesis.html").write_text("mine")
    result = faceward("faces", pair, option)
    assert (result.code, cause in result.err.splitlines()[-1]) == (code, True), result.err
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.html"]
