"""Video in, the same video out."""

import av
import numpy as np
import pytest
from videos import face_video, ffmpeg, ffprobe, frame_times, pictures, rms, sound_of, streams

from faceward_core.media.denoise import hqdn3d
from faceward_core.media.samples import ASTRONAUT, resolve
from faceward_core.media.video import read_frames, to_picture

TAGS = [
    "width",
    "height",
    "sample_aspect_ratio",
    "color_space",
    "color_transfer",
    "color_primaries",
    "field_order",
]
BT2020 = "-vf scale=out_color_matrix=bt2020 -colorspace bt2020nc -color_primaries bt2020"
CASES = {
    "hevc.mov": ("-c:v libx265 -x265-params log-level=none", ".mov"),
    "vp9.webm": ("-c:v libvpx-vp9 -cpu-used 8", ".webm"),
    "av1.mkv": ("-c:v libaom-av1 -cpu-used 8 -usage realtime", ".mkv"),
    "prores.mov": ("-c:v prores_ks", ".mp4"),
    "mpeg4.avi": ("-c:v mpeg4 -q:v 2 -bf 2", ".avi"),
    "h264.avi": ("-c:v libx264", ".mp4"),
    "mjpeg.avi": ("-c:v mjpeg -q:v 2", ".mp4"),
    "mpeg2.mpg": ("-c:v mpeg2video -q:v 2 -bf 2", ".mpg"),
    "transport.ts": ("-c:v libx264", ".mp4"),
    "rgb.mov": ("-c:v png", ".mp4"),
    "ntsc.mp4": ("-r 30000/1001", ".mp4"),
    "sixty.mkv": ("-r 60", ".mp4"),
    "variable.mp4": ("-vf 'settb=1/600,setpts=N*20+N*N' -fps_mode passthrough -enc_time_base 1/600", ".mp4"),
    "odd.webm": ("-vf scale=255:253 -cpu-used 8", ".mp4"),
    "odd.mov": ("-vf scale=255:253 -pix_fmt yuv444p", ".mov"),
    "anamorphic.mp4": ("-vf setsar=4/3", ".mp4"),
    "anamorphic.mkv": ("-vf setsar=4/3", ".mkv"),
    "anamorphic.webm": ("-vf setsar=3/2 -cpu-used 8", ".webm"),
    "interlaced.mp4": ("-vf setfield=tff -flags +ildct+ilme", ".mp4"),
    "bottom-first.mp4": ("-vf setfield=bff -flags +ildct+ilme", ".mp4"),
    "full-range.mp4": ("-pix_fmt yuvj420p", ".mp4"),
    "bt601.mp4": (
        "-vf scale=out_color_matrix=bt601 -colorspace smpte170m -color_primaries smpte170m",
        ".mp4",
    ),
    "hlg.mp4": (f"{BT2020} -color_trc arib-std-b67 -pix_fmt yuv420p10le", ".mp4"),
    "pq.mkv": (f"{BT2020} -color_trc smpte2084 -pix_fmt yuv420p10le", ".webm"),
    "grey.mkv": ("-pix_fmt gray -c:v ffv1", ".mp4"),
    "Café: ünï 1.MP4": ("", ".MP4"),
}


@pytest.fixture
def protect(faceward):
    def run(source, suffix, *options):
        output = source.with_name(f"out: é{suffix}")
        result = faceward("protect", source, "-o", output, "--method=edges", "--epsilon=12", *options)
        assert result.code == 0, result.err
        return output

    return run


def assert_only_the_face_changed(source, output):
    difference = pictures(output) - pictures(source)
    assert rms(difference[:, 90:170, 90:170]) > 6
    assert rms(difference[:, :24]) < 3.5
    assert np.abs(difference[:, :24].mean((0, 1, 2))).max() < 0.8


@pytest.mark.parametrize("name", CASES)
def test_picture_timing_and_tags_are_kept(name, protect, tmp_path):
    options, suffix = CASES[name]
    source = face_video(tmp_path / name, options)
    output = protect(source, suffix)
    assert_only_the_face_changed(source, output)
    before, after = frame_times(source), frame_times(output)
    known = np.isfinite(before + after)  # AVI and MPEG leave some frames without a timestamp
    assert after[known] == pytest.approx(before[known], abs=0.002)
    (original,), (written,) = streams(source, "video"), streams(output, "video")
    tags = [tag for tag in TAGS if tag in original and original[tag] != "gbr"]
    assert {tag: written.get(tag, original[tag]) for tag in tags} == {tag: original[tag] for tag in tags}
    assert all(tag in written for tag in tags if tag != "field_order")
    assert ("10" in written["pix_fmt"]) == ("10" in original["pix_fmt"])
    durations = [float(ffprobe(path)["format"]["duration"]) for path in (source, output)]
    assert durations[1] == pytest.approx(durations[0], abs=0.09)


@pytest.mark.parametrize(
    ("turn", "degrees"), [("transpose=1", 90), ("transpose=2", 270), ("hflip,vflip", 180)]
)
def test_a_phone_video_stays_upright(turn, degrees, protect, tmp_path):
    stored = face_video(tmp_path / "stored.mp4", f"-vf pad=256:400,{turn}")
    source = tmp_path / "phone.mp4"
    with av.open(stored) as reader, av.open(source, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in reader.demux():
            if packet.size:
                packet.stream = stream
                writer.mux(packet)
    assert pictures(source).shape[1:3] == (400, 256)
    assert_only_the_face_changed(source, protect(source, ".mp4"))
    assert_only_the_face_changed(source, protect(source, ".avi"))


@pytest.mark.parametrize(
    ("first", "second"),
    [(".mkv", ".mp4"), (".mp4", ".mp4"), (".mp4", ".mkv"), (".mkv", ".webm"), (".mkv", ".mkv")],
)
def test_sound_subtitles_and_chapters_are_kept(first, second, protect, tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,200 --> 00:00:00,700\nGrüß Gott\n", encoding="utf-8")
    (tmp_path / "meta.txt").write_text(
        ";FFMETADATA1\ntitle=Talk\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=900\ntitle=Opening\n"
    )
    beep = "-f lavfi -i 'aevalsrc=sin(3000*t)*gt(t\\,0.5):d=1'"
    codecs = "-c:a:0 flac -c:a:1 ac3" if first == ".mkv" else "-c:s mov_text"
    source = ffmpeg(
        "-i", resolve(ASTRONAUT), beep, beep, "-i", tmp_path / "words.srt", "-i", tmp_path / "meta.txt",
        f"-map 0 -map 1 -map 2 -map 3 -map_metadata 4 -t 1 -ac:a:1 6 {codecs} -metadata:s:a:1 language=deu",
        tmp_path / f"in{first}",
    )  # fmt: skip
    output = protect(source, second)
    sounds, facts = streams(output, "audio"), ffprobe(output)
    assert [sound["channels"] for sound in sounds] == [1, 6]
    assert sounds[1]["tags"]["language"] == "deu"
    for track in (0, 1):
        onsets = [np.argmax(np.abs(sound_of(path, track)) > 0.1) / 8000 for path in (source, output)]
        assert onsets[1] == pytest.approx(onsets[0], abs=0.03)
    words = ffmpeg("-i", output, tmp_path / "back.srt").read_text(encoding="utf-8")
    assert "Grüß Gott" in words and "00:00:00,2" in words
    assert [chapter["tags"]["title"] for chapter in facts["chapters"]] == ["Opening"]
    assert facts["format"]["tags"]["title"] == "Talk"


def test_tags_that_are_not_utf_8_are_mended(protect, tmp_path):
    tags = tmp_path / "tags.txt"
    tags.write_bytes(b";FFMETADATA1\ntitle=Caf\xe9\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=4\ntitle=\xe9\n")
    source = ffmpeg(
        "-i", resolve(ASTRONAUT), "-f lavfi -i sine -i", tags,
        "-map_metadata 2 -map_metadata:s:a 2:g -t 0.4", tmp_path / "in.mkv",
    )  # fmt: skip
    facts = ffprobe(protect(source, ".mkv"))
    titles = [part["tags"]["title"] for part in (facts["format"], facts["streams"][1], facts["chapters"][0])]
    assert titles == ["Caf\ufffd", "Caf\ufffd", "\ufffd"]


@pytest.mark.parametrize(
    ("words", "is_place"),
    [
        ("[iso : 100] [latitude: -33.856784] [longitude: 151.215297]", True),
        ("F/2.8, SS 320, GPS (151.2152, -33.8567, 18), D 24.26m", True),
        ("$GPRMC,081500.00,A,3351.4070,S,15112.9178,E", True),
        ("42km/h S33.856784 E151.215297", True),
        ("The GPS is no help at this latitude, so go home, 2.500 people have.", False),
    ],
)
def test_subtitles_that_give_the_place_away_are_left_out(words, is_place, faceward, tmp_path):
    (tmp_path / "log.srt").write_text(
        f"1\n00:00:00,000 --> 00:00:00,100\nHi\n\n2\n00:00:00,100 --> 00:00:00,200\n{words}\n"
    )
    source = ffmpeg(
        "-i", resolve(ASTRONAUT), "-i", tmp_path / "log.srt", "-t 0.3 -c:s mov_text", tmp_path / "in.mp4"
    )
    for options in ([], ["--keep-location"]):
        result = faceward("protect", source, "-o", tmp_path / "out.mp4", "--method=noise", *options)
        kept = bool(streams(tmp_path / "out.mp4", "subtitle"))
        assert kept == (bool(options) or not is_place) == ("coordinates" not in result.out)


def test_subtitles_that_do_not_fit_are_refused(faceward, tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nHello\n")
    source = ffmpeg("-i", resolve(ASTRONAUT), "-i", tmp_path / "words.srt", tmp_path / "in.mkv")
    assert "write an .mkv" in faceward("protect", source, "-o", tmp_path / "out.avi").err


@pytest.mark.parametrize(
    "tag",
    [
        "-metadata location=+48.85+002.35/",
        "-movflags use_metadata_tags -metadata com.apple.quicktime.location.ISO6709=+48.85+002.35/",
    ],
)
def test_location_is_dropped_unless_asked_for(tag, protect, tmp_path):
    source = face_video(tmp_path / "in.mov", tag)
    assert "48.85" in str(ffprobe(source))
    assert "48.85" not in str(ffprobe(protect(source, ".mkv")))
    assert "48.85" in str(ffprobe(protect(source, ".mp4", "--keep-location")))


def test_our_denoiser_agrees_with_ffmpeg(tmp_path):
    noisy = face_video(tmp_path / "noisy.mkv", "-vf noise=alls=8:allf=t -c:v ffv1")
    expected = np.array(
        list(read_frames(ffmpeg("-i", noisy, "-vf hqdn3d -c:v ffv1", tmp_path / "clean.mkv"))), float
    )
    with av.open(noisy) as container:
        ours = np.array([to_picture(frame) for frame in hqdn3d(container.decode(video=0))])
    assert rms(ours - expected) < 0.25 * rms(np.array(list(read_frames(noisy))) - expected)
