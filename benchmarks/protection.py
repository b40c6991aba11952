"""The figures in docs/results.md for the default protection, beside OGAN and the controls.

    FACEWARD_DATA=... python benchmarks/protection.py [--forger developer] [--seeds N] [tremor ogan]

Each case is `faceward protect` and then `faceward evaluate`, whose report lands in faceward-benchmark/. A case
that has its result there is not run again. Compare designs with `--forger developer`, which also takes other people.
"""

import argparse
import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from people import DEVELOPMENT, JUDGED, clip_of

from faceward.training.jobs import Job, fit
from faceward.workflows.evaluate import Trial, evaluate
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe, trained
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.results import route_name
from faceward_core.forgery.tricks import TRICKS
from faceward_core.protect.application import write_protected
from faceward_core.tables import format_table

OPTIONS = RunOptions()
ROUTES = ("upload", "crf28", "half_rate", "smoothed", "denoised")


def result_of(method: str, person: str, seed: int, forger: str) -> dict[str, Any]:
    folder = Path("faceward-benchmark", forger, Path(method).stem, f"{clip_of(person).stem}-{seed}")
    if not (folder / "result.json").exists():
        footage = find_faces(clip_of(person), OPTIONS.finder)
        plan = Recipe(method, seed=seed).plan([footage.path], None, OPTIONS)
        if method in ("tremor", "ogan") and isinstance(plan, Job):
            # Both begin with the same pretraining, which is run once.
            swapper = fit(replace(plan, config="ogan/noise-cpu"), OPTIONS.device, "Pretraining")
            plan = replace(plan, model={"swapper_checkpoint": str(swapper.path)})
        protected = folder / "protected.mp4"
        write_protected(footage, footage.checked(None), trained(plan, OPTIONS), protected, OPTIONS.device)
        trial = Trial(seeds=[seed], architectures=[forger], routes=ROUTES, forgers=["trained"])
        evaluate(footage.path, protected, folder, replace(trial, track=footage.most_prominent()), OPTIONS)
    return json.loads((folder / "result.json").read_bytes())


def mean_net(results: list[dict[str, Any]], route: str, video: str = "protected") -> str:
    cases = [one for result in results for one in result["measurements"]]
    nets = [one["scores"]["net_s_tmp"] for one in cases if (one["route"], one["video"]) == (route, video)]
    return f"{fmean(nets):z.2f}"


def print_tables(results: dict[str, dict[tuple[str, int], dict[str, Any]]]) -> None:
    by_method = {method: list(cases.values()) for method, cases in results.items()}
    first = next(iter(by_method.values()))
    rows = [
        [route_name(route), *(mean_net(own, route) for own in by_method.values())]
        + [mean_net(first, route, control) for control in ("noise", "edges")]
        for route in ROUTES
    ]
    print(format_table(["Route", *by_method, "noise", "edges"], rows), end="\n\n")
    rows = [
        [trick.description]
        + [
            f"{fmean(one['tricks'][name]['damage']['net_s_tmp'] for one in own):z.2f}"
            for own in by_method.values()
        ]
        + [f"{fmean(one['tricks'][name]['mouth_kept'] for one in first):.0%}"]
        for name, trick in TRICKS.items()
    ]
    print(format_table(["Trick", *by_method, "Mouth movement kept"], rows), end="\n\n")
    rows = [
        [
            *(person, str(seed), method, f"{one['net_s_tmp']:z.2f}"),
            *(f"{one['source_visibility'][name]:.2f}" for name in ("jod", "tint")),
            f"{one['swap_visibility']['jod']:.2f}",
            next(iter(one["answers"].values())).partition(".")[0],
        ]
        for method, cases in results.items()
        for (person, seed), one in cases.items()
    ]
    print(
        format_table(
            ["Person", "Seed", "Method", "Net S_tmp", "JOD of source", "Tint", "JOD of swap", "Noticed"], rows
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "methods", nargs="*", default=["tremor", "ogan"], help="names, or YAML files of protections"
    )
    parser.add_argument("--forger", choices=["judge", "developer"], default="judge")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    cases = list(product(JUDGED if options.forger == "judge" else DEVELOPMENT, range(options.seeds)))
    print_tables(
        {
            method: {case: result_of(method, *case, options.forger) for case in cases}
            for method in options.methods
        }
    )
