"""The figures in docs/results.md for the default protection, beside OGAN at the same JOD and the controls.

    FACEWARD_DATA=... python benchmarks/protection.py [--forger developer] [quiver tuned ogan tremor CHECKPOINT ...]

Each case is `faceward protect` and then `faceward evaluate`, whose report lands in faceward-benchmark/. A case
that has its result there is not run again. Compare designs with `--forger developer`, which also takes other people.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from people import DEVELOPMENT, JUDGED, clip_of

from faceward.workflows.evaluate import Trial, evaluate
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe, trained
from faceward.workflows.stretches import cut_excerpts
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.results import route_name
from faceward_core.forgery.tricks import TRICKS
from faceward_core.protect.application import write_protected
from faceward_core.protect.sight import JOD_POWER
from faceward_core.tables import format_table

OPTIONS = RunOptions()
ROUTES = ("upload", "crf28", "half_rate", "smoothed", "denoised", "half_size")
JOD_TOLERANCE = 0.02
Result = dict[str, Any]


def protected_file(method: str, person: str, jod: float | None = None) -> Path:
    """With `jod`, a method whose budget is in levels gets the epsilon that leaves the face that much."""
    source, stem = clip_of(person), Path(method).stem
    if (path := Path("faceward-benchmark", "protected", stem, source.name)).exists():
        return path
    footage = find_faces(source, OPTIONS.finder)
    kind = "checkpoint" if method.endswith(".ckpt") else "preset" if method == "tuned" else "method"
    recipe = Recipe(**{kind: method}, pretrained=True)
    perturber = trained(recipe.plan([source], None, OPTIONS), OPTIONS)
    for _ in range(4):
        write_protected(footage, footage.checked(None), perturber, path, OPTIONS.device)
        if jod is None or perturber.budget.sight:
            break
        (excerpt, *_), _ = cut_excerpts([source, path], footage.most_prominent(), 100, OPTIONS)
        if abs(excerpt.cost.jod - jod) < JOD_TOLERANCE:
            break
        perturber.epsilon *= ((10 - jod) / (10 - excerpt.cost.jod)) ** (1 / JOD_POWER)
    return path


def result_of(method: str, person: str, forger: str, first: Result | None = None) -> Result:
    """The first method meets every route, trick and control, and sets the JOD. The others meet the upload."""
    folder = Path("faceward-benchmark", forger, Path(method).stem, clip_of(person).stem)
    if not (folder / "result.json").exists():
        protected = protected_file(method, person, first and first["source_visibility"]["jod"])
        track = find_faces(clip_of(person), OPTIONS.finder).most_prominent()
        trial = Trial(architectures=[forger], routes=ROUTES, forgers=["trained"], track=track)
        trial = replace(trial, routes=(), controls=(), tricks=()) if first else trial
        evaluate(clip_of(person), protected, folder, trial, OPTIONS)
    return json.loads((folder / "result.json").read_bytes())


def net(result: Result, route: str, video: str = "protected") -> float:
    cases = (one for one in result["measurements"] if (one["route"], one["video"]) == (route, video))
    return fmean(one["scores"]["net_s_tmp"] for one in cases)


def print_tables(results: dict[str, dict[str, Result]]) -> None:
    method, cases = next(iter(results.items()))
    videos = {method: "protected", "noise": "noise", "edges": "edges"}

    def mean(figure: Callable[..., float], *arguments: str) -> float:
        return fmean(figure(one, *arguments) for one in cases.values())

    rows = [
        [route_name(route), *(f"{mean(net, route, video):z.2f}" for video in videos.values())]
        for route in ROUTES
    ]
    print(format_table(["Route", *videos], rows), end="\n\n")
    rows = [
        [
            trick.description,
            f"{mean(lambda one, name: one['tricks'][name]['damage']['net_s_tmp'], name):z.2f}",
            f"{mean(lambda one, name: one['tricks'][name]['mouth_kept'], name):.0%}",
        ]
        for name, trick in TRICKS.items()
    ]
    print(format_table(["Trick", method, "Mouth movement kept"], rows), end="\n\n")
    columns: dict[str, Callable[[Result], float]] = {
        "Net S_tmp": lambda one: one["net_s_tmp"],
        "JOD of source": lambda one: one["source_visibility"]["jod"],
        "Tint": lambda one: one["source_visibility"]["tint"],
        "JOD of swap": lambda one: one["swap_visibility"]["jod"],
    }
    rows = []
    for method, cases in results.items():
        for person, one in cases.items():
            noticed = next(iter(one["answers"].values())).partition(".")[0]
            rows.append([method, person, *(f"{figure(one):z.2f}" for figure in columns.values()), noticed])
        overall = (f"{fmean(map(figure, cases.values())):z.2f}" for figure in columns.values())
        rows.append([method, "mean", *overall, ""])
    print(format_table(["Method", "Person", *columns, "Noticed"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "methods", nargs="*", default=["quiver", "tuned", "ogan"], help="names, YAML files or checkpoints"
    )
    parser.add_argument("--forger", choices=["judge", "developer"], default="judge")
    options = parser.parse_args()
    results: dict[str, dict[str, Result]] = {}
    for method in options.methods:
        firsts = next(iter(results.values()), {})
        results[method] = {
            person: result_of(method, person, options.forger, firsts.get(person))
            for person in (JUDGED if options.forger == "judge" else DEVELOPMENT)
        }
    print_tables(results)
