"""The figures in docs/results.md for the default protection, beside OGAN and the controls.

    FACEWARD_DATA=... python benchmarks/protection.py routes architectures length footage transfer ablation budgets

Networks and routes are cached, so a run that is stopped goes on where it was. Every forger trains on the
uploaded protected video, and shares no weights, seed, framing or target person with the protector.
"""

import argparse
import os
import subprocess
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from faceward.training.jobs import Job, fit
from faceward.workflows.forging import FaceSpan, ForgerPlan, scaled_network
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe, trained
from faceward_core.cache import cache_key, cached_file
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.forger import Forger, Forgery
from faceward_core.media.routes import ROUTES
from faceward_core.media.samples import ASTRONAUT
from faceward_core.metrics.visibility import Visibility, visibility
from faceward_core.progress import tell
from faceward_core.protect.application import write_protected
from faceward_core.protect.tremor import JOD_LOSS_PER_EPSILON
from faceward_core.tables import format_table

TOOLS = RunOptions()
RATE = 25
METHODS = ("tremor", "ogan")
# The method was developed on talkers 1, 3 and 5.
TALKERS = (1, 3, 5, 6, 7)
ABLATIONS = {
    "as shipped": {},
    "anchor alone": {"pattern": 0.0, "protected_batches": 0},
    "pattern alone": {"anchor": 0.0},
    "no masking beside the face": {"masking": False},
    "pattern of 32 x 32": {"cells": 32},
    "no visibility cost": {"caution": 0.0},
    "sign flips every frame": {"holds": [1]},
}


def clips_of(talker: int) -> list[Path]:
    return sorted((Path(os.environ["FACEWARD_DATA"]) / "video" / f"talker{talker:02d}").glob("*.mpg"))


def scene_of(video: Path) -> FaceSpan:
    track = max(find_faces(video, TOOLS.finder).tracks, key=lambda track: track.prominence)
    return FaceSpan(track.frames, track.landmarks)


def protect(
    video: Path, method: str, seed: int = 0, trained_on: Path | None = None, **changes: object
) -> Path:
    plan = Recipe(method, seed=seed).plan([trained_on or video], None, TOOLS)
    if isinstance(plan, Job):
        # Both methods begin with the same pretraining, which is run once.
        swapper = fit(replace(plan, config="ogan/noise-cpu"), TOOLS.device, "Pretraining")
        plan = replace(plan, model={**plan.model, "swapper_checkpoint": str(swapper.path), **changes})
    footage = find_faces(video, TOOLS.finder)
    key = cache_key(
        footage.key, JOD_LOSS_PER_EPSILON, plan.key() if isinstance(plan, Job) else (method, seed)
    )
    return cached_file(
        "protected",
        f"{key}.mp4",
        lambda path: write_protected(
            footage, footage.checked(None), trained(plan, TOOLS), path, TOOLS.device
        ),
    )


def forger_of(video: Path, protected: Path, seed: int = 0, **model: object) -> Forger:
    plan = ForgerPlan([scene_of(video).routed(protected, "upload")], [ASTRONAUT], seed, model=model)
    forger = plan.train(TOOLS)
    check = plan.check(forger, scene_of(video).clip(video, "upload", TOOLS.finder), TOOLS)
    if not check.learned_to_swap:
        print(
            f"Note: the forger of {video.parent.name}, seed {seed}, {model} did not pass the check: {check}"
        )
    return forger


def forge(forger: Forger, video: Path, protected: Path, route: str = "upload") -> Forgery:
    return Forgery.make(
        forger, *(scene_of(video).clip(path, route, TOOLS.finder) for path in (video, protected))
    )


def net(forger: Forger, video: Path, protected: Path, route: str = "upload") -> float:
    return forge(forger, video, protected, route).scores().net_s_tmp


def cost(video: Path, protected: Path) -> Visibility:
    clean, other = (Clip.read(path, scene_of(video).landmarks, TOOLS.finder) for path in (video, protected))
    return visibility(clean.in_box(other.pixels), clean.in_box(clean.pixels), RATE, TOOLS.device)


def damage(forgery: Forgery) -> float:
    swaps = map(forgery.clean.in_box, (forgery.net_swap, forgery.clean_swap))
    return visibility(*swaps, RATE, TOOLS.device).jod


def summary(label: str, video: Path, protected: Path, forger: Forger) -> list[str]:
    seen = cost(video, protected)
    nets = [net(forger, video, protected, route) for route in ("upload", "half_rate", "smoothed", "denoised")]
    figures = [*nets, seen.jod, damage(forge(forger, video, protected))]
    row = [label, *(f"{figure:z.2f}" for figure in figures), f"{seen.psnr:.1f}"]
    tell(str(row))
    return row


SUMMARY = ["Upload", "Half rate", "Smoothed", "Denoised", "JOD of source", "JOD of swap", "PSNR dB"]


def routes(seeds: int) -> str:
    nets, talkers = defaultdict(list), defaultdict(list)
    for seed, talker in product(range(seeds), TALKERS):
        video = clips_of(talker)[0]
        for method in METHODS:
            protected = protect(video, method, seed)
            forger = forger_of(video, protected, seed)
            # The controls meet the forger that trained on tremor, for the first seed.
            controls = ("noise", "edges") if (method, seed) == ("tremor", 0) else ()
            for name, path in [(method, protected), *((name, protect(video, name)) for name in controls)]:
                for route in ROUTES:
                    nets[route, name].append(net(forger, video, path, route))
            seen = cost(video, protected)
            figures = (
                nets["upload", method][-1],
                seen.jod,
                seen.psnr,
                damage(forge(forger, video, protected)),
            )
            talkers[talker, method].append(figures)
            tell(
                f"{talker} {seed} {method} {figures} {[round(nets[route, method][-1], 2) for route in ROUTES]}"
            )
    names = (*METHODS, "noise", "edges")
    by_route = [[r, *(f"{fmean(nets[r, n]):z.2f} ± {stdev(nets[r, n]):.2f}" for n in names)] for r in ROUTES]
    by_talker = [
        [str(talker), method, *(f"{fmean(column):.2f}" for column in zip(*runs, strict=True))]
        for (talker, method), runs in talkers.items()
    ]
    header = ["Talker", "Method", "Net S_tmp, upload", "JOD of source", "PSNR dB", "JOD of swap"]
    return format_table(["Route", *names], by_route) + "\n\n" + format_table(header, by_talker)


def architectures() -> str:
    rows = []
    for size, architecture in product((64, 128), ("dfl-h128", "dfl-sae", "realface")):
        model = scaled_network(architecture)
        if size == 128:  # half as wide and trained for less long, to end in minutes
            width = model["network"].get("width", 0.125) / 2
            model = {
                "network": {"architecture": architecture, "size": size, "width": width},
                "iterations": 1000,
            }
        row = [architecture, str(size)]
        for method in METHODS:
            pairs = [(video, protect(video, method)) for video in (clips_of(3)[0], clips_of(6)[0])]
            row.append(f"{fmean(net(forger_of(*pair, **model), *pair) for pair in pairs):.2f}")
        rows.append(row)
        tell(str(row))
    return format_table(["Architecture", "Pixels", *METHODS], rows)


def length() -> str:
    """A forger who has nothing but the protected clip, and goes on training."""
    video, lengths, rows = clips_of(3)[0], (2000, 4000, 6000), []
    for method in METHODS:
        protected = protect(video, method)
        forgers = ForgerPlan([scene_of(video).routed(protected, "upload")], [ASTRONAUT]).train_on(
            lengths, TOOLS
        )
        rows.append([method, *(f"{net(forger, video, protected):.2f}" for forger in forgers)])
    return format_table(["Method", *(f"{count:,}" for count in lengths)], rows)


def footage() -> str:
    """Seven of talker 1's 72 clips are protected, by a protection that trained on the first."""
    videos, rows = clips_of(1), []
    for method in METHODS:
        protected = [protect(video, method, trained_on=videos[0]) for video in videos[:7]]
        uploads = [
            scene_of(video).routed(path, "upload") for video, path in zip(videos, protected, strict=False)
        ]
        forger = ForgerPlan([*uploads, *videos[7:]], [ASTRONAUT]).train(TOOLS)
        figures = []
        for video, path in zip(videos, protected, strict=False):
            forgery = forge(forger, video, path)
            figures.append((forgery.scores().net_s_tmp, 10 - cost(video, path).jod, 10 - damage(forgery)))
        flicker, source, swap = map(fmean, zip(*figures, strict=True))
        others = fmean(row[0] for row in figures[1:])
        rows.append(
            [method, *(f"{x:.2f}" for x in (figures[0][0], others, flicker, source, swap, swap / source))]
        )
    header = [
        "Method",
        "Net S_tmp, clip trained on",
        "Other 6 clips",
        "All 7",
        "JOD lost by source",
        "By swap",
        "Ratio",
    ]
    return format_table(header, rows)


def transfer() -> str:
    """One trained protection, on its own clip and on that clip scaled up."""
    video = clips_of(3)[0]
    command = ["ffmpeg", "-v", "error", "-i", video, "-vf", "scale=-2:1080", "-crf", "12", "-an"]
    large = cached_file(
        "protected", "talker03-1080p.mp4", lambda path: subprocess.run([*command, path], check=True)
    )
    rows = []
    for label, source in (("360 x 288", video), ("1350 x 1080", large)):
        protected = protect(source, "tremor", trained_on=video)
        rows.append(summary(label, source, protected, forger_of(source, protected)))
    return format_table(["Size", *SUMMARY], rows)


def variants(title: str, changes: dict[str, dict[str, object]]) -> str:
    video = clips_of(3)[0]
    files = {label: protect(video, "tremor", **change) for label, change in changes.items()}
    return format_table(
        [title, *SUMMARY], [summary(n, video, f, forger_of(video, f)) for n, f in files.items()]
    )


EXPERIMENTS = {
    "routes": lambda: routes(options.seeds),
    "architectures": architectures,
    "length": length,
    "footage": footage,
    "transfer": transfer,
    "ablation": lambda: variants("Variant", ABLATIONS),
    "budgets": lambda: variants(
        "Epsilon", {f"{epsilon:g}": {"epsilon": epsilon} for epsilon in (1.0, 2.0, 4.0)}
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=list(EXPERIMENTS))
    parser.add_argument("--seeds", type=int, default=2, help="for `routes`")
    options = parser.parse_args()
    for experiment in options.experiments:
        print(f"## {experiment}\n\n{EXPERIMENTS[experiment]()}\n", flush=True)
