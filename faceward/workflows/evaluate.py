"""Play the forger against a protected video, whichever tool made it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from faceward.workflows.forging import ForgerPlan, Scene, scaled_network
from faceward.workflows.protect import CONTROLS
from faceward.workflows.tools import Tools
from faceward_core.cache import cache_key, cached_file
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.clips import Clip, match_face
from faceward_core.faces.extraction import list_sources
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.files import check_output, write_text
from faceward_core.media.routes import ROUTES
from faceward_core.media.samples import ASTRONAUT, resolve
from faceward_core.media.video import probe
from faceward_core.metrics.evaluation import EVALUATION_FORMAT, Evaluation, ForgerCheck, Measurement
from faceward_core.metrics.visibility import visibility
from faceward_core.progress import steps
from faceward_core.protect.application import write_protected
from faceward_core.protect.perturber import MAX_EPSILON
from faceward_core.report.evaluation import evaluation_page
from faceward_core.swap.forger import Forger, Forgery

MIN_FRAMES, MAX_FRAMES = 8, 1000
# No protection that hopes to go unseen changes a face by this much, and another face or take does.
DIFFERENT_VIDEO_LEVELS = 20


@dataclass(frozen=True)
class Trial:
    """What the forger has and does."""

    target: str | Path = ASTRONAUT
    footage: Sequence[str | Path] = ()
    """Unprotected footage of the same person that the forger also has."""
    seeds: Sequence[int] = (0,)
    architectures: Sequence[str] = ("dfl-h128",)
    routes: Sequence[str] = tuple(ROUTES)
    forgers: Sequence[str] = ("trained", "untrained")
    train_on_controls: bool = False
    config: str = "swap/forger"
    track: int | None = None
    frames: int = 100

    def __post_init__(self) -> None:
        if not MIN_FRAMES <= self.frames <= MAX_FRAMES or not self.seeds:
            raise UsageError(f"a trial needs a seed, and between {MIN_FRAMES} and {MAX_FRAMES} frames")


def evaluate(
    original: str | Path,
    protected: Path,
    output: Path | None = None,
    trial: Trial = Trial(),
    tools: Tools = Tools(),
) -> Evaluation:
    """With `output`, also write `report.html` and `result.json` into that folder."""
    source = resolve(original)
    inputs = [source, protected, *list_sources([trial.target, *trial.footage])]
    for name in ("report.html", "result.json") if output else ():
        check_output(Path(output or "") / name, inputs)
    footage, track, scene = _common_scene(source, protected, trial, tools)
    rate = float(probe(source).rate)
    files = [
        Clip.read(path, scene.landmarks, tools.finder, scene.frames.start) for path in (source, protected)
    ]
    cost = visibility(files[0].in_box(files[1].pixels), files[0].in_box(files[0].pixels), rate, tools.device)
    if cost.rms > DIFFERENT_VIDEO_LEVELS:
        raise InputError(
            protected, f"has no face in common with {source}: they differ by {cost.rms:.0f} levels there"
        )
    videos = {"protected": protected} | {
        name: _control(name, footage, track, cost.rms, tools) for name in CONTROLS
    }

    forgers, checks = _train_forgers(source, videos, scene, trial, tools)
    measurements = []
    shown = None
    for route in steps(dict.fromkeys(["upload", *trial.routes]), "Swapping"):
        clean = scene.clip(source, route, tools.finder)
        for video, path in videos.items():
            clip = scene.clip(path, route, tools.finder)
            for kind, architecture, seed in product(trial.forgers, trial.architectures, trial.seeds):
                trained_on = (
                    "original" if kind == "untrained" else video if trial.train_on_controls else "protected"
                )
                forgery = Forgery.make(forgers[trained_on, architecture, seed], clean, clip)
                measurements.append(Measurement(video, kind, architecture, seed, route, forgery.scores()))
                shown = shown or forgery
    assert shown is not None
    damage = visibility(
        shown.clean.in_box(shown.net_swap), shown.clean.in_box(shown.clean_swap), rate, tools.device
    )
    result = Evaluation(
        source,
        protected,
        tools.finder.name,
        track,
        scene.frames.start,
        len(scene.frames),
        len(footage.tracks) - 1,
        cost,
        damage,
        checks,
        measurements,
    )
    if output:
        write_text(output / "report.html", evaluation_page(result, files[0], files[1], shown, rate))
        write_text(output / "result.json", json.dumps(as_json(result), indent=2, default=str))
    return result


def as_json(result: Evaluation) -> dict[str, Any]:
    routes = {
        route: asdict(result.average(route)) | {"holds": result.holds(route)} for route in result.routes
    }
    head = {
        "format": EVALUATION_FORMAT,
        **asdict(result.average()),
        "verdict": result.verdict,
        "routes": routes,
    }
    return head | asdict(result)


def _common_scene(source: Path, protected: Path, trial: Trial, tools: Tools) -> tuple[Footage, int, Scene]:
    first, second = probe(source), probe(protected)
    if (first.width, first.height) != (second.width, second.height):
        sizes = f"is {second.width} x {second.height}, but {source} is {first.width} x {first.height}"
        raise InputError(protected, f"{sizes}; they must be the same size")
    footage, twin = find_faces(source, tools.finder), find_faces(protected, tools.finder)
    if footage.frame_count != twin.frame_count:
        counts = f"has {twin.frame_count} frames, but {source} has {footage.frame_count}"
        raise InputError(protected, f"{counts}; they must be the same length")
    numbers = footage.checked(None if trial.track is None else [trial.track])
    number = max(numbers, key=lambda number: footage.tracks[number].prominence)
    track = footage.tracks[number]
    scene = Scene(track.frames[: trial.frames], track.landmarks[: trial.frames])
    if len(scene.frames) < MIN_FRAMES:
        raise InputError(source, f"its face is on screen for fewer than {MIN_FRAMES} frames in a row")
    matches = match_face(twin, scene.landmarks, scene.frames.start)
    if 2 * sum(points is not None for points in matches) < len(matches):
        raise InputError(protected, f"has no face in common with {source}")
    return footage, number, scene


def _control(name: str, footage: Footage, track: int, strength: float, tools: Tools) -> Path:
    """The original, perturbed as strongly as the protected file differs from it, its encoding included."""
    if strength == 0:
        return footage.path
    kind, framing = CONTROLS[name]
    perturber = kind(framing, min(round(strength, 2) or 0.01, MAX_EPSILON), 0)
    key = cache_key(EVALUATION_FORMAT, footage.key, track, name, perturber.epsilon)
    return cached_file(
        "controls",
        f"{key}.mkv",
        lambda entry: write_protected(footage, [track], perturber, entry, tools.device),
    )


def _train_forgers(
    source: Path, videos: dict[str, Path], scene: Scene, trial: Trial, tools: Tools
) -> tuple[dict[tuple[str, str, int], Forger], list[ForgerCheck]]:
    """Forgers by what they trained on, architecture and seed."""
    sets = {
        name: [scene.routed(path, "upload"), *trial.footage]
        for name, path in videos.items()
        if name == "protected" or trial.train_on_controls
    }
    # As in the paper, the untrained forger never sees these frames, unless they are all there is.
    if "untrained" in trial.forgers:
        sets["original"] = list(trial.footage or [scene.routed(source, "upload")])
    clean = scene.clip(source, "upload", tools.finder)
    forgers, checks = {}, []
    runs = list(product(sets, trial.architectures, trial.seeds))
    for count, (name, architecture, seed) in enumerate(runs, 1):
        plan = ForgerPlan(sets[name], [trial.target], seed, trial.config, scaled_network(architecture))
        forger = forgers[name, architecture, seed] = plan.train(
            tools, f"Training forger {count} of {len(runs)}"
        )
        checks.append(ForgerCheck(architecture, seed, name, plan.check(forger, clean, tools)))
    return forgers, checks
