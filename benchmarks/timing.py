"""How speed.py times a piece of work, and the inputs that it cuts to size."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

Figures = dict[str, float]
"""`seconds`, `megabytes`, and whatever shows that the work was done equally well."""
FFMPEG = ["ffmpeg", "-v", "error", "-y"]
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
# The first release asks the processor itself for bfloat16, whatever PyTorch is held to.
_WITHOUT_BFLOAT16 = "import torch; torch.cpu._is_avx512_bf16_supported = lambda: False\n"
_MAIN = "import sys; from faceward.cli.main import main; sys.exit(main(sys.argv[1:]))"
# A small Python starts each command, since a peak of memory is inherited and never forgotten.
_WATCH = """
import resource, subprocess, sys, time
started, status = time.perf_counter(), subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)
print("", time.perf_counter() - started, peak)
sys.exit(status)
"""


class Row(NamedTuple):
    work: str
    size: str
    ours: Callable[[], Figures]
    others: dict[str, Callable[[], Figures]]


def run(*command: object, **environment: str) -> tuple[Figures, str]:
    """A whole command with an empty cache and no `out`, and what it printed. Memory is its largest process's."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    with tempfile.TemporaryDirectory(dir=".") as cache:
        settings = os.environ | {"FACEWARD_CACHE": str(Path(cache).absolute()), **environment}
        words = [sys.executable, "-S", "-c", _WATCH, *map(str, command)]
        done = subprocess.run(words, env=settings, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1:])
    printed, _, last = done.stdout.rstrip().rpartition("\n")
    return dict(zip(("seconds", "megabytes"), map(float, last.split()), strict=True)), printed


def command(*words: object) -> Callable[[], Figures]:
    return lambda: run(*words)[0]


def program(code: str, *arguments: object, **environment: str) -> Callable[[], Figures]:
    """Python that times itself, and ends by printing its figures as NAME=VALUE."""

    def measure() -> Figures:
        figures, printed = run(sys.executable, "-P", "-c", code, *arguments, **environment)
        pairs = (pair.split("=") for pair in printed.splitlines()[-1].split())
        return figures | {name: float(value) for name, value in pairs}

    return measure


@dataclass(frozen=True)
class Bench:
    data: Path | None
    """Without real inputs, the built-in samples stand in."""
    device: str
    release: Path | None
    deface: Path | None
    avx2: bool

    def faceward(self, *words: object) -> Callable[[], Figures]:
        return command(sys.executable, "-P", "-m", "faceward", *words)

    def earlier(self, *words: object) -> dict[str, Callable[[], Figures]]:
        """The same command in the release, if there is one."""
        start = ["env", f"PYTHONPATH={self.release}", sys.executable, "-P", "-c"]
        return (
            {"release": command(*start, _WITHOUT_BFLOAT16 * self.avx2 + _MAIN, *words)}
            if self.release
            else {}
        )

    def video(self, name: str, seconds: float) -> Path:
        """The start of a clip in `wild`, which is repeated if it is too short."""
        from faceward_core.media.samples import ASTRONAUT, resolve

        path = Path(f"{Path(name).stem}-{seconds}.mp4")
        source = self.data / "wild" / name if self.data else resolve(ASTRONAUT)
        if not path.exists():
            looped = ["-stream_loop", "-1", "-i", source, "-t", str(seconds)]
            subprocess.run([*FFMPEG, *looped, "-c", "copy", path], check=True)
        return path

    def portraits(self, count: int, name: str = "congress-again") -> Path:
        """A folder of so many people."""
        from faceward_core.media.samples import resolve
        from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY

        folder = Path(f"{name}-{count}")
        source = self.data / name if self.data else resolve(TOY, PORTRAIT_SETS).parent
        photos = sorted(source.glob("*.jpg"))
        folder.mkdir(exist_ok=True)
        for number in range(count):
            shutil.copy(photos[number % len(photos)], folder / f"{number}.jpg")
        return folder

    def morphs(self, people: int) -> Path:
        """A labelled set with landmark morphs of so many people."""
        folder = Path(f"morphs-{people}")
        if not folder.exists():
            self.faceward("morph", self.portraits(people, "congress"), "-o", folder, "--deep=0")()
        return folder
