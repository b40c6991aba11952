"""Time `faceward demo` and `faceward evaluate` beside an earlier release, as on a CPU without bfloat16. Needs Linux.

    FACEWARD_DATA=... python benchmarks/evaluate_speed.py RELEASE [demo evaluate]

RELEASE holds a checkout; 0.1.0 also needs `pip install --target RELEASE --no-deps "av<19"`.
Each side is a whole command with an empty cache: `demo` on two cores, `evaluate` on one.
"""

import os
import sys
import tempfile
from pathlib import Path

from people import clip_of
from protect_speed import afresh

from faceward.workflows.protect import protect_video
from faceward_core.tables import format_table

WITHOUT_BFLOAT16 = (
    "import sys, torch; torch.cpu._is_avx512_bf16_supported = lambda: False;"
    "from faceward.cli.main import main; sys.exit(main(sys.argv[1:]))"
)
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
CORES = {"demo": 2, "evaluate": 1}


def measure(case: str, checkout: Path, inputs: list[Path]) -> float:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: CORES[case]]))
    settings = [f"PYTHONPATH={checkout}", f"OMP_NUM_THREADS={CORES[case]}", "FACEWARD_CACHE=cache"]
    command = [
        sys.executable,
        "-P",
        "-c",
        WITHOUT_BFLOAT16,
        case,
        *inputs,
        "-o",
        checkout.name,
        "--device=cpu",
    ]
    return afresh(["taskset", "-c", cores, "env", *settings, *command])["seconds"]


if __name__ == "__main__":
    checkouts, rows = [Path(__file__).absolute().parents[1], Path(sys.argv[1]).absolute()], []
    os.environ |= AVX2
    for case in sys.argv[2:] or CORES:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            inputs = [] if case == "demo" else [clip_of("talker 3"), Path("safe.mp4")]
            if inputs:
                protect_video(*inputs)
            ours, theirs = (measure(case, checkout, inputs) for checkout in checkouts)
        rows.append([case, str(CORES[case]), f"{ours:.0f} s", f"{theirs:.0f} s", f"{ours / theirs:.2f}"])
    print(format_table(["Command", "Cores", "faceward", "The release", "Share"], rows))
