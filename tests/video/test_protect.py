"""`faceward protect`: what changes, what does not, and what is refused."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from videos import face_video, ffmpeg, ffprobe, pictures, rms, streams, two_people

from faceward_core.media import rewriting
from faceward_core.media.samples import ASTRONAUT, resolve

FACE, CORNER = np.s_[:, 85:175, 85:175], np.s_[:, :24, :24]


@pytest.mark.parametrize("method", ["tremor", "ogan", "distorting", "noise", "edges"])
def test_each_method_changes_the_face_alone_and_keeps_its_budget(method, faceward, tmp_path, monkeypatch):
    changes, add = [], rewriting.add_change
    monkeypatch.setattr(
        rewriting, "add_change", lambda frame, change: changes.append(change) or add(frame, change)
    )
    source, output = face_video(tmp_path / "in.mp4", "-crf 10"), tmp_path / "out.mp4"
    result = faceward(
        "protect",
        source,
        "-o",
        output,
        "--method",
        method,
        "--preset=draft",
        "--crf=1",
        "--epsilon=3",
        "--json",
    )
    assert (result.json["method"], result.json["frames"], result.json["unprotected_times"]) == (
        method,
        12,
        [],
    )
    assert len(changes) == 12
    assert max(np.abs(change.levels).max() for change in changes) <= (6 if method == "tremor" else 3)
    difference = pictures(output) - pictures(source)
    assert 1 < rms(difference[FACE]) < 3.6
    assert rms(difference[CORNER]) < 0.8
    assert abs(difference[CORNER].mean()) < 0.1


def test_the_seed_decides_the_result(faceward, tmp_path):
    source, outputs = face_video(tmp_path / "in.mp4"), []
    for index, seed in enumerate((1, 1, 2)):
        faceward("protect", source, "-o", tmp_path / f"{index}.mp4", "--method=noise", "--seed", seed)
        outputs.append(pictures(tmp_path / f"{index}.mp4"))
    assert (outputs[0] == outputs[1]).all()
    assert (outputs[0] != outputs[2]).any()


def test_real_footage_keeps_its_frames_and_sound_with_no_face_model(faceward, data_folder, tmp_path):
    source, output = data_folder / "video/talker03/brbk7n.mpg", tmp_path / "out.mp4"
    result = faceward("protect", source, "-o", output, "--method=ogan", "--preset=draft", "--finder=box")
    assert (
        "75 frames" in result.out and "found with box" in result.out and "was seen is protected" in result.out
    )
    (video,), (sound,) = streams(output, "video"), streams(output, "audio")
    assert (video["nb_frames"], video["profile"], video["pix_fmt"], video["chroma_location"]) == (
        "75",
        "High",
        "yuv420p",
        "center",
    )
    assert (sound["codec_name"], float(sound["duration"])) == ("aac", pytest.approx(3, abs=0.1))


@pytest.mark.parametrize("filters", ["null", "trim=end_frame=1,loop=74:1", "noise=alls=8:allf=t"])
def test_the_output_is_at_most_three_times_a_crf_18_encode(filters, faceward, tmp_path):
    source, output = face_video(tmp_path / "in.mp4", f"-vf {filters}", frames=50), tmp_path / "out.mp4"
    assert faceward("protect", source, "-o", output, "--preset=draft").code == 0
    assert output.stat().st_size <= 3 * ffmpeg("-i", source, "-crf 18", tmp_path / "plain.mp4").stat().st_size


def bad_input(kind, folder):
    path = folder / "in.mp4"
    if kind == "empty":
        path.touch()
    elif kind == "text":
        path.write_text("not a video")
    elif kind == "faceless":
        ffmpeg("-f lavfi -i testsrc2=d=0.4", path)
    elif kind == "sound":
        ffmpeg("-f lavfi -i sine=d=0.4", path)
    elif kind == "huge":
        path = ffmpeg("-f lavfi -i color=s=8200x4400 -frames:v 1 -c:v mjpeg", folder / "in.avi")
    elif kind.startswith("cut"):
        options = "-movflags faststart" if kind == "cut-streamable.mp4" else ""
        path = face_video(folder / kind, f"-q:v 2 {options}", frames=50)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("missing", "no such file"),
        ("empty", "empty"),
        ("text", "not a readable video"),
        ("faceless", "no face"),
        ("sound", "no video track"),
        ("huge", "limit"),
        *((f"cut{ending}", "truncated") for ending in (".mp4", "-streamable.mp4", ".mkv", ".avi", ".mpg")),
    ],
)
def test_bad_input_gives_one_line_and_no_output(kind, cause, faceward, tmp_path):
    source = bad_input(kind, tmp_path)
    before = set(tmp_path.iterdir())
    result = faceward("protect", source, "-o", tmp_path / "new" / "out.mp4", "--finder=box")
    assert (result.code, result.out) == (1, "")
    assert result.err.count("\n") == 1
    assert str(source) in result.err and cause in result.err
    assert set(tmp_path.iterdir()) == before


def test_an_input_is_never_overwritten(faceward, tmp_path):
    source = face_video(tmp_path / "in.mp4")
    content = source.read_bytes()
    (tmp_path / "link.mp4").symlink_to(source)
    for arguments in (
        [source, "-o", source],
        [source, "-o", tmp_path / "link.mp4"],
        [ASTRONAUT, "-o", source, "--target", source],
    ):
        result = faceward("protect", *arguments, "--method=noise")
        assert (result.code, "never overwritten" in result.err) == (1, True)
    assert source.read_bytes() == content


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_while_writing_keeps_the_earlier_output(failure, faceward, tmp_path, monkeypatch):
    def fail(*_):
        raise failure

    output = tmp_path / "out.mp4"
    output.write_text("earlier")
    monkeypatch.setattr(rewriting, "add_change", fail)
    assert faceward("protect", ASTRONAUT, "-o", output, "--method=noise", "--overwrite").code in (1, 130)
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "earlier"


def test_a_run_killed_while_writing_leaves_no_output_and_the_next_one_tidies_up(faceward, tmp_path):
    command = ["protect", ASTRONAUT, "-o", str(tmp_path / "out.mp4"), "--method=noise"]
    program = (
        "import os, sys; from faceward.cli.main import main; from faceward_core.media import rewriting;"
        "rewriting.add_change = lambda *_: os.kill(os.getpid(), 9);"
        "main(sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", program, *command], capture_output=True).returncode == -9
    assert [path.name[:9] for path in tmp_path.iterdir()] == [".partial-"]
    assert faceward(*command).code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["out.mp4"]


def test_protecting_twice_is_noticed(faceward, tmp_path):
    faceward("protect", face_video(tmp_path / "in.mp4"), "-o", tmp_path / "once.mkv", "--method=noise")
    twice = ["protect", tmp_path / "once.mkv", "-o", tmp_path / "twice.mp4", "--method=noise"]
    assert "already protected" in faceward(*twice).err
    assert faceward(*twice, "--again").code == 0


def test_a_long_run_gives_its_estimate_and_asks(faceward, tmp_path):
    result = faceward(
        "protect", ASTRONAUT, "-o", tmp_path / "out.mp4", "--method=ogan", "--preset=paper", "--device=cpu"
    )
    assert (result.code, "hours" in result.err, "--yes" in result.err) == (2, True, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "option", ["--epsilon=0", "--epsilon=nan", "--epsilon=300", "--seed=-1", "--device=abacus"]
)
def test_wrong_usage(option, faceward, tmp_path):
    assert faceward("protect", ASTRONAUT, "-o", tmp_path / "out.mp4", option).code == 2


def test_a_changed_input_never_hits_the_cache(faceward, tmp_path):
    source, arguments = tmp_path / "in.mp4", ["-o", tmp_path / "out.mp4", "--method=noise", "--json"]
    face_video(source)
    assert len(faceward("protect", source, *arguments).json["tracks"]) == 1
    two_people(source, "hstack", frames=12)
    assert len(faceward("protect", source, *arguments).json["tracks"]) == 2


def test_the_cache_is_private_and_clearing_it_spares_other_files(faceward, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEWARD_CACHE", str(tmp_path))
    faceward("protect", ASTRONAUT, "-o", tmp_path / "out.mp4", "--method=noise")
    assert (tmp_path / "faceward").stat().st_mode & 0o077 == 0
    assert faceward("cache", "clear", "--json").json["bytes"] > 0
    assert [path.name for path in tmp_path.iterdir()] == ["out.mp4"]


def test_a_folder_goes_on_past_a_bad_video(faceward, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/bad.mp4").touch()
    shutil.copy(resolve(ASTRONAUT), tmp_path / "in/deep/good.MP4")
    result = faceward("protect", tmp_path / "in", "-o", tmp_path / "out", "--method=noise", "--json")
    assert (result.code, ["error" in entry for entry in result.json]) == (1, [True, False])
    assert "faceward" in ffprobe(tmp_path / "out/deep/good.MP4")["format"]["tags"]["comment"]
    assert faceward("protect", tmp_path / "in", "-o", tmp_path / "in", "--method=noise").code == 1
