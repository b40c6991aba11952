"""Videos that are edited, joined, damaged or oddly labelled come out as a player shows them."""

import re
import struct

import numpy as np
import pytest
import torch
from videos import (
    face_video,
    ffmpeg,
    ffprobe,
    frame_times,
    pictures,
    rewrite_boxes,
    rms,
    sound_of,
    spoil_packets,
    streams,
)

from faceward.workflows import protect as workflow
from faceward_core.media.routes import ROUTES, send
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.media.video import read_fine_frames
from faceward_core.metrics.visibility import video_quality

TONE = "-f lavfi -i sine=r=48000:d=0.48"


@pytest.fixture
def protect(faceward):
    """Gives the output and its notices."""

    def run(source, suffix=".mp4"):
        output = source.with_name(f"out{suffix}")
        result = faceward("protect", source, "-o", output, "--method=edges", "--finder=box", "--json")
        assert result.code == 0, result.err
        return output, " ".join(result.json["notices"])

    return run


def duration(path):
    return float(ffprobe(path)["format"]["duration"])


def edited(folder, spans, codec="aac", inputs="", options=""):
    """One second, of which these spans are shown. They hold a quiet tone, and all the rest is loud."""
    shown = "+".join(f"between(t\\,{start - 0.002}\\,{end + 0.002})" for start, end in spans)
    sound = f"-f lavfi -i 'aevalsrc=if({shown}\\,0.1*sin(1500*t)\\,0.9*sin(6000*t)):s=48000:d=1'"
    path = face_video(folder / "in.mov", f"-g 5 -bf 0 -c:a {codec} {options}", 25, f"{sound} {inputs}")
    scales = iter(int(stream["time_base"].split("/")[1]) for stream in ffprobe(path)["streams"])

    def change(name, content):
        if name != b"elst":
            return content
        scale, (delay,) = next(scales), struct.unpack_from(">i", content, 12)
        entries = (
            (round(1000 * (end - start)), delay + round(scale * start), 1 << 16) for start, end in spans
        )
        return struct.pack(">4xI", len(spans)) + b"".join(struct.pack(">Iii", *entry) for entry in entries)

    return rewrite_boxes(path, change)


@pytest.mark.parametrize(
    ("spans", "codec", "suffix"),
    [
        ([(0.6, 1.0)], "aac", ".mkv"),
        ([(0.6, 1.0)], "aac", ".mp4"),
        ([(0.0, 0.4)], "aac", ".mov"),
        ([(0.0, 0.4)], "alac", ".mkv"),
        ([(0.0, 0.2), (0.6, 0.8)], "aac", ".mpg"),
        ([(0.6, 0.8), (0.2, 0.4)], "pcm_s16le", ".avi"),
    ],
)
def test_trimmed_sound_is_gone_and_not_just_hidden(spans, codec, suffix, protect, tmp_path):
    output, _ = protect(edited(tmp_path, spans, codec), suffix)
    stored = sound_of(output, options="-ignore_editlist 1" if suffix in (".mp4", ".mov") else "")
    assert np.abs(stored).max() < 0.25
    assert len(stored) / 8000 == pytest.approx(0.4, abs=0.05)
    assert min(rms(stored[start : start + 200]) for start in range(400, 2800, 100)) > 0.05
    assert len(pictures(output)) == 10
    starts = [float(stream["start_time"]) for stream in ffprobe(output)["streams"]]
    assert starts[0] == pytest.approx(starts[1], abs=0.03)


def test_a_trimmed_fragmented_file_starts_where_a_player_starts_it(protect, tmp_path):
    whole = face_video(tmp_path / "whole.mp4", frames=25, inputs="-f lavfi -i sine")
    source = ffmpeg("-ss 0.6 -i", whole, "-c copy -movflags frag_keyframe+delay_moov", tmp_path / "in.mp4")
    output, _ = protect(source, ".mkv")
    assert (len(pictures(output)), len(sound_of(output)) / 8000) == (10, pytest.approx(0.45, abs=0.05))


def test_subtitles_and_chapters_follow_the_edits(protect, tmp_path):
    parts = {"First": (0, 300), "Secret": (300, 500), "Last": (500, 999)}
    cues = (
        f"1\n00:00:00,{start:03} --> 00:00:00,{end:03}\n{name}\n\n" for name, (start, end) in parts.items()
    )
    (tmp_path / "words.srt").write_text("".join(cues))
    chapters = (
        f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={a}\nEND={b}\ntitle={name}\n" for name, (a, b) in parts.items()
    )
    (tmp_path / "meta.txt").write_text(";FFMETADATA1\n" + "".join(chapters))
    inputs = f"-i '{tmp_path / 'words.srt'}' -i '{tmp_path / 'meta.txt'}'"
    source = edited(
        tmp_path, [(0.0, 0.2), (0.6, 0.8)], inputs=inputs, options="-c:s mov_text -map_chapters 3"
    )
    output, _ = protect(source, ".mkv")
    assert b"Secret" not in output.read_bytes()
    words = ffmpeg("-i", output, tmp_path / "back.srt").read_text()
    cues = re.findall(r",(\d)\d\d --> \S+,(\d)\d\d\n(\w+)", words)
    assert cues == [("0", "2", "First"), ("2", "4", "Last")]
    found = [(one["tags"]["title"], float(one["start_time"])) for one in ffprobe(output)["chapters"]]
    assert found == [("First", 0), ("Last", 0.2)]


def test_ordinary_sound_is_copied_bit_for_bit(protect, tmp_path):
    source = face_video(tmp_path / "in.mp4", inputs=TONE)
    output, notices = protect(source)
    assert (notices, np.array_equal(sound_of(output), sound_of(source))) == ("", True)


def test_tracks_without_a_decoder_are_left_out_with_a_notice(faceward, tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nHello\n")
    options = "-map 0 -map 1 -map 1 -map 2 -c:a:0 aac -c:a:1 alac -c:s ttml"
    source = face_video(tmp_path / "in.mp4", options, inputs=f"{TONE} -i '{tmp_path / 'words.srt'}'")
    source.write_bytes(source.read_bytes().replace(b"alac", b"apac"))
    summary = faceward("protect", source, "-o", tmp_path / "out.mp4", "--method=edges").out
    assert "sound in track 2 was left out" in summary and "subtitles in track 3 were left out" in summary
    assert [stream["codec_name"] for stream in ffprobe(tmp_path / "out.mp4")["streams"]] == ["h264", "aac"]


def test_sound_that_matroska_cannot_hold_is_converted(protect, tmp_path):
    source = face_video(tmp_path / "in.vob", "-q:v 2 -c:a pcm_dvd -ac 2", inputs=TONE)
    assert rms(sound_of(protect(source, ".mkv")[0])) == pytest.approx(rms(sound_of(source)), rel=0.1)


def test_hidden_borders_and_the_aspect_ratio_hold_in_the_copy_and_along_a_route(protect, tmp_path):
    stored = face_video(tmp_path / "in.mp4", "-vf setsar=3/2")
    whole = pictures(stored)
    aperture = struct.pack(">I4s8i", 40, b"clap", 200, 1, 220, 1, 8, 1, -4, 1)
    source = rewrite_boxes(stored, lambda name, content: content + aperture * (name == b"avc1"))
    send(source, tmp_path / "sent.mp4", ROUTES["half_size"])
    for path in (protect(source)[0], tmp_path / "sent.mp4"):
        assert rms(pictures(path) - whole[:, 14:234, 36:236]) < 6
        assert streams(path, "video")[0]["sample_aspect_ratio"] == "3:2"


def test_the_rate_comes_from_the_timestamps(protect, tmp_path):
    timing = "-vf 'settb=1/1000,setpts=N*33+mod(N*N*7\\,19)' -fps_mode passthrough -enc_time_base 1/1000"
    source = face_video(tmp_path / "in.webm", f"{timing} -c:v libvpx -b:v 1M", 40)
    # A browser writes no default duration, so that element becomes a void one.
    source.write_bytes(
        re.sub(rb"(?s)\x23\xe3\x83\x84....", b"\xec\x86" + bytes(6), source.read_bytes(), count=1)
    )
    assert streams(source, "video")[0]["r_frame_rate"] == "1000/1"
    output, _ = protect(source)
    assert streams(output, "video")[0]["level"] <= 21
    assert frame_times(output) == pytest.approx(frame_times(source), abs=0.002)


def joined(folder, *options):
    beep = "-f lavfi -i 'aevalsrc=sin(3000*t)*between(t\\,0.2\\,0.3):d=0.48'"
    parts = [
        face_video(folder / "part.ts", f"-c:v libx264 {one}", inputs=beep).read_bytes() for one in options
    ]
    (folder / "in.ts").write_bytes(b"".join(parts))
    return folder / "in.ts"


@pytest.mark.parametrize("second", ["", "-output_ts_offset 5000"])
def test_joined_recordings_play_one_after_the_other_in_step(second, protect, tmp_path):
    output, _ = protect(joined(tmp_path, "", second))
    times = frame_times(output)
    assert (len(times), duration(output)) == (24, pytest.approx(1, abs=0.1))
    loud = np.flatnonzero(np.abs(sound_of(output)) > 0.3) / 8000
    assert loud[loud > 0.5][0] - loud[0] == pytest.approx(times[12], abs=0.02)


def test_a_picture_whose_size_changes_is_fitted_into_the_first(protect, tmp_path):
    output, notices = protect(joined(tmp_path, "", "-vf scale=128:128,crop=96:128"))
    shown = pictures(output)
    assert "size changes at 0.5 s" in notices
    assert shown[12:, :, :28].max() < 12
    assert rms((shown[12:] - shown[:12])[:, :, 36:220]) < 12


def test_a_picture_that_starts_small_keeps_its_later_detail(protect, tmp_path):
    output, notices = protect(joined(tmp_path, "-vf scale=192:192", ""))
    assert "size changes at 0.5 s; all frames were scaled to fit 256 x 256" in notices
    assert rms(pictures(output)[12:] - pictures(face_video(tmp_path / "whole.mp4"))) < 4.5


def test_a_stream_that_starts_inside_a_packet_is_written(protect, tmp_path):
    source = face_video(tmp_path / "in.vob", "-q:v 2 -g 6 -bf 2 -c:a mp2", 30, "-f lavfi -i sine=d=1.2")
    source.write_bytes(source.read_bytes()[2048 * 20 :])
    output, _ = protect(source)
    assert len(pictures(output)) == len(pictures(source)) > 10
    assert rms(sound_of(output)) > 0.05


@pytest.mark.parametrize("frame", [5, 18])
def test_a_bad_packet_costs_only_its_own_frame_or_sound(frame, protect, tmp_path):
    beep = "-f lavfi -i 'aevalsrc=sin(3000*t)*gt(t\\,0.5):d=0.8'"
    source = face_video(tmp_path / "in.mp4", "-g 1", 20, beep)
    spoil_packets(spoil_packets(source, "v", np.s_[frame : frame + 1]), "a", np.s_[4:7])
    output, notices = protect(source)
    assert "1 damaged frame" in notices and "3 damaged packet" in notices
    assert len(pictures(output)) == 19
    assert np.argmax(np.abs(sound_of(output)) > 0.3) / 8000 == pytest.approx(0.5, abs=0.01)


def test_a_file_whose_end_never_arrived_is_refused(faceward, tmp_path):
    source = spoil_packets(face_video(tmp_path / "in.mp4", frames=30), "v", np.s_[10:])
    assert "truncated" in faceward("protect", source, "-o", tmp_path / "out.mp4", "--method=edges").err


@pytest.mark.parametrize(("rate", "written"), [("30.015", "30/1"), ("29.96", "30000/1001")])
def test_mpeg_gets_the_nearest_rate_that_it_has(rate, written, protect, tmp_path):
    output, notices = protect(face_video(tmp_path / "in.mp4", f"-r {rate}"), ".mpg")
    assert (streams(output, "video")[0]["r_frame_rate"], f"instead of {rate}" in notices) == (written, True)


def test_a_pause_in_the_picture_lasts_as_long_at_a_fixed_rate(protect, tmp_path):
    source = face_video(tmp_path / "in.mkv", "-vf 'setpts=PTS+gt(N\\,5)*0.4/TB' -fps_mode passthrough")
    output, notices = protect(source, ".avi")
    assert (len(pictures(output)), "10 repeated" in notices) == (22, True)


def test_what_stops_the_writing_is_found_before_the_faces_are(faceward, tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "find_faces", lambda *_: pytest.fail("the long work began"))
    too_wide = ffmpeg("-f lavfi -i color=s=16400x16:d=0.1 -c:v ffv1", tmp_path / "wide.mkv")
    assert "cannot be written as .mpg" in faceward("protect", too_wide, "-o", tmp_path / "out.mpg").err
    cut = face_video(tmp_path / "cut.mkv", frames=50)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 4])
    assert "truncated" in faceward("protect", cut, "-o", tmp_path / "out.mp4").err


def hdr_video(path, transfer):
    tags = f"-colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer}"
    return face_video(path, f"-vf scale=out_color_matrix=bt2020,format=yuv420p10le {tags} -crf 1", frames=8)


def test_deep_frames_are_read_finely_and_agree_with_a_player(tmp_path):
    source = hdr_video(tmp_path / "in.mp4", "arib-std-b67")
    fine = np.array(list(read_fine_frames(source, range(8))))
    assert rms(fine - pictures(source)) < 1
    assert rms(fine - fine.round()) > 0.2


def test_hdr_is_held_to_the_limit_and_measured_on_an_hdr_display(faceward, tmp_path):
    source, output = hdr_video(tmp_path / "in.mp4", "smpte2084"), tmp_path / "out.mp4"
    assert faceward("protect", source, "-o", output, "--preset=draft", "--crf=1").code == 0
    result = faceward(
        "evaluate", source, output, "-o", tmp_path, "--forger=swap/smoke", f"--target={HOPPER}", "--json"
    )
    loss = 10 - result.json["source_visibility"]["jod"]
    faces = [
        torch.from_numpy(pictures(path)[:, 80:190, 75:185]).permute(0, 3, 1, 2) / 255
        for path in (output, source)
    ]
    assert 1.5 * (10 - video_quality(*faces, 25, torch.device("cpu"))) < loss <= 0.41
    # The report is evaluate's own, so a second run gets as far as the videos.
    assert "same length" in faceward("evaluate", source, resolve(ASTRONAUT), "-o", tmp_path).err
