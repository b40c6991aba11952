"""Which files are read from a folder, and which may be replaced."""

import shutil

import pytest
from videos import face_video, ffmpeg, pictures

from faceward_core.media.samples import ASTRONAUT
from faceward_core.media.video import is_photo

QUICK = ["--method=edges", "--finder=box"]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".avi", ".mpg"])
def test_protect_replaces_its_own_output_and_no_other_file(suffix, faceward, tmp_path):
    output = face_video(tmp_path / f"out{suffix}", frames=2)
    command, theirs = (
        ["protect", face_video(tmp_path / "in.mp4", frames=3), "-o", output, *QUICK],
        output.read_bytes(),
    )
    refused = faceward(*command)
    assert (refused.code, "--overwrite" in refused.err, output.read_bytes()) == (1, True, theirs)
    assert [faceward(*command, "--overwrite").code, faceward(*command).code] == [0, 0]
    assert len(pictures(output)) == 3
    output.chmod(0o444)
    assert "write-protected" in faceward(*command).err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["evaluate", ASTRONAUT, "other.mp4"], "report.html"),
        (["evaluate", ASTRONAUT, "other.mp4"], "result.json"),
        (["demo"], "result.json"),
        (["demo"], "protected.mp4"),
    ],
)
def test_a_report_replaces_no_other_file(command, name, faceward, tmp_path):
    (tmp_path / name).write_text('{"format": 1}')
    result = faceward(*command, "-o", tmp_path)
    assert (result.code, f"{name}: exists" in result.err) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"format": 1}']


def test_evaluate_goes_past_another_file_when_told_to(faceward, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    result = faceward("evaluate", ASTRONAUT, tmp_path / "none.mp4", "-o", tmp_path, "--overwrite")
    assert "none.mp4: no such file" in result.err


def test_a_folder_gives_a_copy_of_each_video_and_names_the_rest(faceward, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    kinds = {
        "a.mod": "-f vob -q:v 2",
        "b.gif": "",
        "c.MTS": "-f mpegts",
        "c.mts.MP4": "",
        "d": "-f ogg -q:v 8",
    }
    for frames, (name, options) in enumerate(kinds.items(), 2):
        face_video(folder / name, options, frames)
    (folder / "notes.txt").write_text("FFmpeg would play this as a film.\n" * 500)
    others = [
        folder / "notes.txt",
        face_video(folder / "still.gif", frames=1),
        ffmpeg("-f lavfi -i sine=d=0.1", folder / "tone.wav"),
    ]
    command = ["protect", folder, "-o", tmp_path / "out", *QUICK]
    result = faceward(*command, "--json")
    assert (result.code, [entry["input"] for entry in result.json if "skipped" in entry]) == (
        0,
        list(map(str, others)),
    )
    written = {path.name: len(pictures(path)) for path in (tmp_path / "out").iterdir()}
    assert written == {"a.mod.mp4": 2, "b.gif.mp4": 3, "c.MTS-2.mp4": 4, "c.mts.MP4": 5, "d.mp4": 6}
    summary = faceward(*command).out
    assert "Skipped 3 file(s)" in summary and "tone.wav" in summary


def test_photos_and_videos_are_told_apart_by_content(tmp_path):
    video = shutil.copy(face_video(tmp_path / "in.mp4"), tmp_path / "video.jpg")
    photo = shutil.copy(face_video(tmp_path / "in.jpg", frames=1), tmp_path / "photo.mp4")
    assert (is_photo(video), is_photo(photo)) == (False, True)
