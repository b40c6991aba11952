"""Time faceward beside its baselines, on a small and a ten times larger input. Needs no network.

    python benchmarks/speed.py [--device cuda] [training distorting extraction help]

Each side runs in a process of its own, so that its peak memory is its own. On a GPU the networks are the paper's.
`protect` is timed by protect_speed.py.
"""

import argparse
import csv
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import baselines
import torch

from faceward.training.cli import run_training
from faceward.training.jobs import Job, fit, quiet_lightning
from faceward_core.devices import pick_device
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import make_finder
from faceward_core.faces.tracking import track_faces
from faceward_core.media.samples import ASTRONAUT, HOPPER, resolve
from faceward_core.media.video import read_timed_frames
from faceward_core.protect.distorting import DistortingAttack, DistortingSpec
from faceward_core.tables import format_table

Figures = dict[str, float]
Row = tuple[str, Figures, Figures]
FACEWARD = [sys.executable, "-P", "-m", "faceward"]
# Two attacks from different random starts never end on quite the same loss.
SAME_LOSS = 0.99


def with_memory(work: Callable[..., Figures], *arguments: object) -> Figures:
    figures = work(*arguments)
    # getrusage would report the parent's peak too, which survives exec.
    own = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return {"megabytes": int(own.split()[1]) / 1024} | figures


def isolated(work: Callable[..., Figures], *arguments: object) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_memory, work, *arguments).result()


def timed_command(*command: object) -> Figures:
    """Through a small Python, whose own memory does not hide the command's."""
    code = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    printed = subprocess.check_output([sys.executable, "-S", "-c", code, *map(str, command)])
    return dict(zip(("seconds", "megabytes"), map(float, printed.split()), strict=True))


def through_train_py(config: str, batch_size: int, iterations: int, device: torch.device) -> Figures:
    length = [f"--model.iterations={4 * iterations}"] if "swap" in config else ["--model.iterations=0"]
    options = [f"--data.a={ASTRONAUT}", f"--data.b={HOPPER}", "--data.a_extra=null", "--data.finder=auto"]
    options += [f"--data.batch_size={batch_size}", f"--trainer.max_steps={3 * iterations}", *length]
    options += [
        f"--trainer.log_every_n_steps={iterations}",
        f"--trainer.accelerator={device.type}",
        "--trainer.devices=1",
    ]
    options += [
        "--trainer.enable_progress_bar=false",
        "--trainer.enable_model_summary=false",
        "--trainer.limit_val_batches=0",
    ]
    with quiet_lightning():
        cli = run_training(
            [
                "fit",
                f"--config={config}",
                *options,
                *(["--config=trainer/compiled"] * (device.type == "cuda")),
            ]
        )
    with (cli.folder / "logs/version_0/metrics.csv").open() as file:
        rates = [float(row["train/iterations_per_second"]) for row in csv.DictReader(file)]
    return {"seconds": 1 / median(rates[1:])}


def training(device: torch.device) -> Iterator[Row]:
    scale, small = ("cpu", 8) if device.type == "cpu" else ("paper", 6)
    for kind, iterations in (("swap", 40), ("ogan", 10)):
        for batch_size, count in (
            (small, iterations),
            (10 * small + 4 * (scale == "paper"), max(2, iterations // 8)),
        ):
            arguments = (f"{kind}/{scale}", batch_size, count, device)
            yield (
                f"{kind} iteration, batch {batch_size}",
                isolated(through_train_py, *arguments),
                isolated(baselines.eager_training, *arguments),
            )


def attack(faces: int, device: torch.device, goal: float | None) -> Figures:
    """Foolbox without a goal; with one, ours at the fewest steps that reach it."""
    checkpoint = fit(Job("swap/demo", 0), device, "Training a swapper")
    ours = DistortingAttack(
        DistortingSpec(checkpoint.network, checkpoint.coverage, 1, 0.001), 2, 0, checkpoint.swapper()
    )
    frames = Extractor(make_finder(), ours.framing).everyone([HOPPER])[:faces].frames(device)
    ours.to(device).protect(frames)
    if goal is None:
        return baselines.foolbox_attack(ours, frames)
    for steps in (40, 100, 300, 1000):
        ours.spec, started = replace(ours.spec, steps=steps), time.perf_counter()
        reached = baselines.distance(ours, ours.protect(frames), frames)
        if reached >= SAME_LOSS * goal:
            break
    return {"seconds": time.perf_counter() - started, "distance": reached, "steps": steps}


def distorting(device: torch.device) -> Iterator[Row]:
    fit(Job("swap/demo", 0), device, "Training a swapper")
    for faces in (1, 10):
        theirs = isolated(attack, faces, device, None)
        yield f"Distorting, batch {faces}", isolated(attack, faces, device, theirs["distance"]), theirs


def full_hd(frames: int) -> Path:
    path = Path(f"1080p-{frames}.mp4")
    # Sensor noise gives the encoder as much to do as real footage does.
    filters = "scale=1080:1080,pad=1920:1080:420:0:gray,noise=alls=4:allf=t"
    source = ["-stream_loop", "-1", "-i", resolve(ASTRONAUT), "-frames:v", str(frames), "-vf", filters]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *source, "-preset", "ultrafast", "-crf", "23", path], check=True
    )
    return path


def tracking(video: Path) -> Figures:
    finder, count, started = make_finder(), int(video.stem.split("-")[1]), time.perf_counter()
    found = {
        frame
        for track in track_faces(read_timed_frames(video, exact=False), finder)
        for frame in track.frames
    }
    return {"seconds": time.perf_counter() - started, "missed": count - len(found)}


def extraction(device: torch.device) -> Iterator[Row]:
    for frames in (15, 150):
        video = full_hd(frames)
        yield (
            f"extraction, {frames} frames of 1080p",
            isolated(tracking, video),
            isolated(baselines.detect_every_frame, video),
        )


def help_screen(device: torch.device) -> Iterator[Row]:
    yield "--help", timed_command(*FACEWARD, "--help"), timed_command(sys.executable, "-c", "pass")


def cells(figures: Figures) -> list[str]:
    others = ", ".join(
        f"{name} {value:.4g}" for name, value in figures.items() if name not in ("seconds", "megabytes")
    )
    return [f"{figures['seconds']:.3g} s" + (f" ({others})" if others else ""), f"{figures['megabytes']:.0f}"]


CASES = {
    "training": training,
    "distorting": distorting,
    "extraction": extraction,
    "help": help_screen,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["FACEWARD_CACHE"] = scratch  # tracks from an earlier run would spare `protect` its search
        for case in options.cases or CASES:
            for label, ours, theirs in CASES[case](pick_device(options.device)):
                rows.append(
                    [label, *cells(ours), *cells(theirs), f"{theirs['seconds'] / ours['seconds']:.2f}"]
                )
                print(rows[-1], file=sys.stderr)
    print(format_table(["Work", "faceward", "MB", "Baseline", "MB", "Times as fast"], rows))
