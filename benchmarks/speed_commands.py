"""speed.py's cases for the commands and the Python API. `dashboard` only talks to wandb's server, and has none."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from timing import FFMPEG, Bench, Row, command, program

from faceward_core.media.encoding import DEFAULT_CRF

# A first call loads what a running program would already have.
_PROTECT = """
import sys, time, faceward
options = faceward.RunOptions(sys.argv[3])
faceward.protect_video(sys.argv[1], "out/first.mp4", options=options)
started = time.perf_counter()
faceward.protect_video(sys.argv[2], "out/safe.mp4", options=options)
print(f"seconds={time.perf_counter() - started}")
"""
_JUDGE = """
import pathlib, sys, time, faceward
examiner, photos = faceward.Examiner(device=sys.argv[2]), list(pathlib.Path(sys.argv[1]).iterdir())
examiner.judge(photos[0])
started = time.perf_counter()
list(examiner.judge_all(photos))
print(f"seconds={time.perf_counter() - started}")
"""
_LBP = """
import sys, timeit, numpy, skimage.data, skimage.feature
from faceward_core.morph.lbp import PATTERNS, lbp_labels
side, pattern = int(sys.argv[2]), next(one for one in PATTERNS if (one.shape, one.binning) == ("circle", "uniform"))
grey = numpy.tile(skimage.data.camera(), (2, 2))[:side, :side].copy()
theirs = lambda: skimage.feature.local_binary_pattern(grey, pattern.neighbours, pattern.radius, "nri_uniform")
work = theirs if sys.argv[1] == "theirs" else lambda: lbp_labels(grey, pattern)
print(f"seconds={numpy.median(timeit.repeat(work, number=1, repeat=20))}")
"""


def _both(bench: Bench, work: str, size: str, *words: object) -> Row:
    words = (*words, f"--device={bench.device}")
    return Row(work, size, bench.faceward(*words), bench.earlier(*words))


def _new(bench: Bench, work: str, size: str, *words: object) -> Row:
    """Of what the first release lacks."""
    return _both(bench, work, size, *words)._replace(others={})


def start(bench: Bench) -> Iterator[Row]:
    yield Row("--help", "", bench.faceward("--help"), bench.earlier("--help") if not bench.avx2 else {})
    yield _new(bench, "cache clear", "empty", "cache", "clear")


def demo(bench: Bench) -> Iterator[Row]:
    yield _both(bench, "demo", "built in", "demo", "-o", "out/demo")


def protect(bench: Bench) -> Iterator[Row]:
    for name, label, short in (
        ("webcam-woman-720p.mp4", "720p", 6),
        ("portrait-1080p.mp4", "1080p", 2),
        ("conversation-200s.mp4", "288p", 20),
    ):
        for seconds in (short, 10 * short):
            video = bench.video(name, seconds)
            encode = ["-i", video, "-c:v", "libx264", "-crf", DEFAULT_CRF, "-c:a", "copy", "out/safe.mp4"]
            peers = {"ffmpeg": command(*FFMPEG, *encode)}
            if bench.deface and label != "288p":
                scale = "640x360" if label == "720p" else "360x640"
                peers["deface"] = command(bench.deface, video, "--scale", scale, "-o", "out/safe.mp4")
            row = _new(bench, "protect", f"{seconds} s of {label}", "protect", video, "-o", "out/safe.mp4")
            yield row._replace(others=peers)


def faces(bench: Bench) -> Iterator[Row]:
    for seconds in (1.7, 17):
        video, size = bench.video("group-dim-720p.mp4", seconds), f"{seconds} s of a group, 720p"
        yield _new(bench, "faces", size, "faces", video, "-o", "out/faces.html")


def extract(bench: Bench) -> Iterator[Row]:
    for seconds in (2, 20):
        video = bench.video("portrait-1080p.mp4", seconds)
        yield _both(bench, "extract", f"{seconds} s of 1080p", "extract", video, "-o", "out/crops")


def evaluate(bench: Bench) -> Iterator[Row]:
    for seconds in (5, 50):
        video = bench.video("webcam-man-1.mp4", seconds)
        safe = video.with_stem(f"{video.stem}-safe")
        bench.faceward("protect", video, "-o", safe)()
        yield _both(bench, "evaluate", f"{seconds} s of 300p", "evaluate", video, safe, "-o", "out/report")


def study(bench: Bench) -> Iterator[Row]:
    for seconds in (1, 10):
        folder = Path(f"corpus-{seconds}")
        for person, name in zip("abc", ("webcam-man-1", "conversation-200s", "tilt-and-hand"), strict=True):
            (folder / person).mkdir(parents=True)
            shutil.copy(bench.video(f"{name}.mp4", seconds), folder / person)
        shutil.copy(bench.video("webcam-man-2.mp4", seconds), folder / "a")
        (folder / "study.yaml").write_text(
            "{a: a, b: b, c: c, protected: 1, methods: [ogan], preset: draft, forger: swap/smoke,"
            " iterations: [20], architectures: [dfl-h128]}"
        )
        words = ["study", folder / "study.yaml", "--data", folder, "-o", "out/study"]
        yield _both(bench, "study, smoke configs", f"{seconds} s a person", *words)


def sweep(bench: Bench) -> Iterator[Row]:
    for runs in (1, 10):
        Path("sweep.yaml").write_text(
            f"{{program: train.py, method: grid, metric: {{name: val/loss_a, goal: minimize}},"
            f" parameters: {{seed_everything: {{values: {list(range(runs))}}}}},"
            " command: ['${env}', '${interpreter}', '${program}', fit, --config=swap/smoke, '${args}']}"
        )
        words = ["sweep", "sweep.yaml", "-o", "out/sweep", "--trainer.precision=32-true"]
        yield _both(bench, "sweep of swap/smoke", f"{runs} runs", *words)


def detect(bench: Bench) -> Iterator[Row]:
    for count in (1, 10, 100):
        yield _both(bench, "detect", f"{count} photos", "detect", bench.portraits(count, "congress"))


def detect_pairs(bench: Bench) -> Iterator[Row]:
    for count in (5, 50):
        folders = [bench.portraits(count, name) for name in ("congress", "congress-again")]
        rows = (f"{folders[0]}/{number}.jpg,{folders[1]}/{number}.jpg\n" for number in range(count))
        Path("pairs.csv").write_text("photo,live\n" + "".join(rows))
        words = ["detect", "--pairs=pairs.csv", "--report=out/report", "--csv=out/results.csv"]
        yield _new(bench, "detect --pairs --report --csv", f"{count} pairs", *words)


def morph(bench: Bench) -> Iterator[Row]:
    for people in (10, 100):
        words = ["morph", bench.portraits(people, "congress"), "-o", "out/morphs", f"--deep={people // 10}"]
        yield _both(bench, "morph", f"{people} people, {people // 10} deep", *words)


def mad_fit(bench: Bench) -> Iterator[Row]:
    for system, small in (("default", 25), ("differential", 10), ("lbp", 25)):
        for count in (small, 10 * small):
            words = ["mad", "fit", bench.portraits(40, "congress"), "-o", "out/model.safetensors"]
            words += [f"--system={system}", f"--sittings={count}"]
            row = _new if system == "differential" else _both
            yield row(bench, f"mad fit --system {system}", f"{count} sittings", *words)


def mad_evaluate(bench: Bench) -> Iterator[Row]:
    for people in (16, 160):
        sets = ", ".join(
            f"{tool}: {{paths: {bench.morphs(people)}, tools: [{tool}]}}" for tool in ("whole", "spliced")
        )
        Path("tables.yaml").write_text(
            f"{{datasets: {{{sets}}}, systems: [fourier, lbp], output: out/tables}}"
        )
        yield _both(bench, "mad evaluate", f"{people} people", "mad", "evaluate", "tables.yaml")


def python(bench: Bench) -> Iterator[Row]:
    for seconds in (3, 30):
        videos = [bench.video("woman-room-720p.mp4", length) for length in (1, seconds)]
        yield Row("protect_video", f"{seconds} s of 720p", program(_PROTECT, *videos, bench.device), {})
    for count in (10, 100):
        yield Row(
            "Examiner.judge_all", f"{count} photos", program(_JUDGE, bench.portraits(count), bench.device), {}
        )
    for side in (256, 810):
        peer = {"scikit-image": program(_LBP, "theirs", side)}
        yield Row("LBP", f"{side} x {side}", program(_LBP, "ours", side), peer)


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (
        *(start, demo, protect, faces, extract, evaluate, study, sweep),
        *(detect, detect_pairs, morph, mad_fit, mad_evaluate, python),
    )
}
