"""Make and inspect test videos with FFmpeg's own programs, which share no code with the product's reader."""

import json
import shlex
import shutil
import struct
import subprocess

import numpy as np
import pytest

from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve


def ffmpeg(*parts):
    """Strings are split like a shell's words, and paths are not. Returns the last part."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    words = [word for part in parts for word in (shlex.split(part) if isinstance(part, str) else [str(part)])]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words], check=True)
    return parts[-1]


def face_video(path, options="", frames=12, inputs=""):
    """The built-in sample, saved with other options."""
    length = (
        f"-t {frames / 25}" if inputs else f"-frames:v {frames}"
    )  # a count of frames cuts the sound short
    return ffmpeg("-i", resolve(ASTRONAUT), inputs, length, options, path)


def two_people(path, graph, frames=24):
    return ffmpeg(
        "-i",
        resolve(ASTRONAUT),
        "-i",
        resolve(HOPPER),
        f"-filter_complex '{graph}' -frames:v {frames} -crf 10",
        path,
    )


def ffprobe(path, *options):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_format", "-show_chapters"]
    return json.loads(subprocess.run([*command, *options, str(path)], check=True, capture_output=True).stdout)


def streams(path, kind):
    return [stream for stream in ffprobe(path)["streams"] if stream["codec_type"] == kind]


def frame_times(path):
    frames = ffprobe(path, "-show_frames", "-select_streams", "v")["frames"]
    times = np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in frames])
    return times - times[0]


def pictures(path):
    """As a player shows them: (frames, height, width, 3) floats."""
    (video,) = streams(path, "video")
    turned = any(abs(side.get("rotation", 0)) in (90, 270) for side in video.get("side_data_list", []))
    shape = (video["width"], video["height"]) if turned else (video["height"], video["width"])
    options = (
        "-fps_mode passthrough -sws_flags bilinear+accurate_rnd+full_chroma_int -f rawvideo -pix_fmt rgb24 -"
    )
    raw = subprocess.run(
        ["ffmpeg", "-v", "error", "-i", str(path), *options.split()], check=True, capture_output=True
    )
    return np.frombuffer(raw.stdout, np.uint8).reshape(-1, *shape, 3).astype(np.float32)


def sound_of(path, track=0, options=""):
    """Mono at 8 kHz, as a player plays it."""
    mono = f"-map 0:a:{track} -af aresample=8000:async=1:first_pts=0 -ac 1 -f f32le -"
    command = ["ffmpeg", "-v", "error", *options.split(), "-i", str(path), *mono.split()]
    return np.frombuffer(subprocess.run(command, check=True, capture_output=True).stdout, np.float32)


def rewrite_boxes(path, change):
    """In an MP4 with its header at the end, give each box the content `change(name, content)`."""
    headers = dict.fromkeys([b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl"], 0) | {b"stsd": 8}

    def rewritten(data):
        result = b""
        while data:
            size, name = struct.unpack_from(">I4s", data)
            content, data = data[8:size], data[size:]
            if name in headers:
                content = content[: headers[name]] + rewritten(content[headers[name] :])
            content = change(name, content)
            result += struct.pack(">I4s", len(content) + 8, name) + content
        return result

    path.write_bytes(rewritten(path.read_bytes()))
    return path


def spoil_packets(path, track, chosen):
    content = bytearray(path.read_bytes())
    for packet in ffprobe(path, "-show_packets", "-select_streams", track)["packets"][chosen]:
        start, size = int(packet["pos"]), int(packet["size"])
        content[start : start + size] = b"\x7f" * size
    path.write_bytes(content)
    return path


def rms(values):
    return float(np.sqrt(np.square(values).mean()))
