"""Time `faceward protect` beside ffmpeg, deface and an earlier release, and measure its memory.

    python benchmarks/protect_speed.py DATA/wild [--checkpoint FILE] [--deface PROGRAM] [--release DIR] [CASE...]

Each side is a whole command with an empty cache, start-up included. The videos are real clips, repeated. Install
deface with onnx and onnxruntime in an environment of its own. DIR holds a checkout, which runs with FILE, a
protection that it trained.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import FACEWARD, Figures, timed_command

from faceward_core.media.encoding import DEFAULT_CRF
from faceward_core.tables import format_table

FFMPEG = ["ffmpeg", "-v", "error", "-y"]
# The clip, the seconds, and the sides.
CASES = {
    "short": ("woman-room-720p.mp4", 3, ["faceward", "release"]),
    "short-480p": ("address-480p.mp4", 3, ["faceward", "release"]),
    "720p": ("woman-room-720p.mp4", 60, ["faceward", "ffmpeg", "deface"]),
    "1080p": ("portrait-1080p.mp4", 60, ["faceward", "ffmpeg", "deface"]),
    "memory-1": ("portrait-1080p.mp4", 60, ["faceward"]),
    "memory-10": ("portrait-1080p.mp4", 600, ["faceward"]),
}
# A low quality halves the wait for the memory cases.
MEMORY_CRF = 35


def repeated(clip: Path, seconds: int) -> Path:
    path = Path(f"{clip.stem}-{seconds}.mp4")
    subprocess.run(
        [*FFMPEG, "-stream_loop", "-1", "-i", clip, "-t", str(seconds), "-c", "copy", path], check=True
    )
    return path


def commands(video: Path, options: argparse.Namespace) -> dict[str, list[object] | None]:
    ours = [*FACEWARD, "protect", video, "-o", "out.mp4", "--device=cpu"]
    trained = [*ours, "--checkpoint", options.checkpoint]
    return {
        "faceward": ours,
        "release": options.release and ["env", f"PYTHONPATH={options.release}", *trained],
        "ffmpeg": [*FFMPEG, "-i", video, "-c:v", "libx264", "-crf", DEFAULT_CRF, "-c:a", "copy", "out.mp4"],
        "deface": options.deface and [options.deface, video, "--scale", "640x360", "-o", "out.mp4"],
    }


def afresh(command: list[object]) -> Figures:
    Path("out.mp4").unlink(missing_ok=True)
    shutil.rmtree("cache", ignore_errors=True)
    return timed_command(*command)


def measure(case: str, options: argparse.Namespace) -> list[list[str]]:
    clip, seconds, sides = CASES[case]
    known = commands(repeated(options.folder / clip, seconds), options)
    if case.startswith("memory"):
        known["faceward"].append(f"--crf={MEMORY_CRF}")
    runs = {side: afresh(known[side]) for side in sides if known[side]}
    ours = runs["faceward"]["seconds"]
    return [
        [case, side, f"{run['seconds']:.1f}", f"{ours / run['seconds']:.2f}", f"{run['megabytes']:.0f}"]
        for side, run in runs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("folder", "--checkpoint", "--deface", "--release"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_intermixed_args()
    if options.release and not options.checkpoint:
        parser.error("--release needs --checkpoint")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ |= {
            "FACEWARD_CACHE": f"{scratch}/cache",
            "FACEWARD_OFFLINE": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        for case in options.cases or CASES:
            rows += (own := measure(case, options))
            print(own, file=sys.stderr)
    print(format_table(["Case", "Side", "Seconds", "faceward's share of it", "Peak MB"], rows))


if __name__ == "__main__":
    main()
