"""Time what users call, on a small and a ten times larger input, with peak memory, beside a peer or a release.

    python benchmarks/speed.py [--avx2] [--release DIR] [--deface PROGRAM] [--device cuda] [CASE...]

The inputs come from FACEWARD_DATA. Each side is a process of its own on all cores, with an empty cache.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import speed_commands
import speed_training
from timing import AVX2, Bench, Figures

from faceward_core.tables import format_table

CASES = speed_commands.CASES | speed_training.CASES


def cells(figures: Figures) -> list[str]:
    notes = [f"{name} {value:.4g}" for name, value in figures.items() if name not in ("seconds", "megabytes")]
    seconds = f"{figures['seconds']:.3g}" + (f" ({', '.join(notes)})" if notes else "")
    return [seconds, f"{figures['megabytes']:.0f}"]


def measure(case: str, bench: Bench, alone: bool) -> list[list[str]]:
    lines = []
    for row in CASES[case](bench):
        ours = row.ours()
        others = {} if alone else {name: other() for name, other in row.others.items()}
        beside = [
            [name, *cells(one), f"{one['seconds'] / ours['seconds']:.2f}"] for name, one in others.items()
        ]
        for other in beside or [[""] * 4]:
            lines.append([row.work, row.size, *cells(ours), *other])
            print(" | ".join(lines[-1]), file=sys.stderr, flush=True)
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    absolute = {"type": lambda text: Path(text).absolute()}
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument(
        "--avx2", action="store_true", help="as on an ordinary CPU: no AVX-512 and no bfloat16"
    )
    parser.add_argument("--device", default="cpu", help="with cuda, the swappers have the paper's size")
    parser.add_argument("--alone", action="store_true", help="time faceward only")
    parser.add_argument(
        "--release", **absolute, help='a checkout; 0.1.0 needs pip install -t DIR --no-deps "av<19"'
    )
    parser.add_argument("--deface", **absolute, help="from an environment that also has onnx and onnxruntime")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    data = Path(folder).absolute() if (folder := os.environ.get("FACEWARD_DATA")) else None
    bench = Bench(data, options.device, options.release, options.deface, options.avx2)
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", **(AVX2 if options.avx2 else {}), **os.environ}
    lines, failed = [], False
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for case in options.cases or CASES:
            try:
                lines += measure(case, bench, options.alone)
            except RuntimeError as error:
                print(f"{case} failed: {error}", file=sys.stderr)
                failed = True
    print(format_table(["Work", "Input", "Seconds", "MB", "Beside", "Seconds", "MB", "Times as fast"], lines))
    if not data:
        print(
            "FACEWARD_DATA is not set, so every video was a built-in one of 256 x 256 pixels, whatever its label."
        )
    return failed


if __name__ == "__main__":
    sys.exit(main())
