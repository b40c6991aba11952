"""Play the forger against a protected video, whichever tool made it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import torch

from faceward.workflows.forging import FaceSpan, ForgerPlan, scaled_network
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import CONTROLS
from faceward_core.cache import cache_key, cached_file
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.extraction import list_sources
from faceward_core.faces.footage import find_faces
from faceward_core.faces.shape import bounding_box, pixel_window
from faceward_core.files import check_output, marked, write_text
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.forger import Forger, Forgery
from faceward_core.forgery.results import EVALUATION_FORMAT, Evaluation, ForgerCheck, Measurement
from faceward_core.media.routes import ROUTES, find_route
from faceward_core.media.samples import ASTRONAUT, resolve
from faceward_core.media.video import VideoInfo, count_frames, probe, read_fine_frames
from faceward_core.metrics.visibility import Visibility, rms_difference, visibility
from faceward_core.progress import steps
from faceward_core.protect.application import write_protected
from faceward_core.report.evaluation import evaluation_page

MIN_FRAMES, MAX_FRAMES = 8, 1000
# No protection that hopes to go unseen changes a face by this much, and another face or take does.
DIFFERENT_VIDEO_LEVELS = 20
FAINTEST = 0.01
_REPORT_FILES = {
    "report.html": marked(r"(?s)<title>faceward: .*#verdict"),
    "result.json": marked(r'^\{\s*"format": \d+,\s*"s_tmp":'),
}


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
        for route in self.routes:
            find_route(route)


@dataclass(frozen=True)
class _Pair:
    """The same stretch of both videos, as files of its own if the videos are longer."""

    original: Path
    protected: Path
    span: FaceSpan
    track: int
    first_frame: int
    other_tracks: int


def evaluate(
    original: str | Path,
    protected: str | Path,
    output: str | Path | None = None,
    trial: Trial = Trial(),
    options: RunOptions = RunOptions(),
    overwrite: bool = False,
) -> Evaluation:
    """With `output`, also write `report.html` and `result.json` into that folder."""
    source, protected, output = resolve(original), Path(protected), Path(output) if output else None
    inputs = [source, protected, *list_sources([trial.target, *trial.footage])]
    if output:
        check_report_folder(output, inputs, overwrite)
    pair, info = _choose_stretch(source, protected, trial, options), probe(source)
    rate = float(info.rate)
    before, after = (
        Clip.read(path, pair.span.landmarks, options.finder) for path in (pair.original, pair.protected)
    )
    if info.transfer == "sdr":
        cost = visibility(before.in_box(after.pixels), before.in_box(before.pixels), rate, options.device)
    else:
        cost = _hdr_visibility(source, protected, pair, info, options.device)
    if 2 * after.frames_lost > len(pair.span.frames) or cost.rms > DIFFERENT_VIDEO_LEVELS:
        raise InputError(protected, f"has no face in common with {source}")
    strength = _equal_strength(pair, before, cost.rms, options)
    videos = {"protected": pair.protected} | {
        name: _control(name, pair.original, strength, options) for name in CONTROLS
    }
    forgers, checks = _train_forgers(pair.original, videos, pair.span, trial, options)
    measurements, shown = _measure(pair, videos, forgers, trial, options)
    aligned = shown
    if not options.finder.sees_landmarks:
        # A box that sits a pixel differently in the two files would count as damage.
        same_place = replace(shown.protected, landmarks=shown.clean.landmarks)
        aligned = Forgery.make(next(iter(forgers.values())), shown.clean, same_place, shown.clean_swap)
    damage = visibility(
        shown.clean.in_box(aligned.net_swap),
        shown.clean.in_box(shown.clean_swap),
        rate,
        options.device,
        info.transfer,
    )
    result = Evaluation(
        original=source,
        protected=protected,
        finder=options.finder.name,
        track=pair.track,
        first_frame=pair.first_frame,
        frames=len(pair.span.frames),
        other_tracks=pair.other_tracks,
        source_visibility=cost,
        swap_visibility=damage,
        checks=checks,
        measurements=measurements,
        transfer=info.transfer,
    )
    if output:
        write_text(
            output / "report.html", evaluation_page(result, before, after, shown, rate, float(info.aspect))
        )
        write_text(output / "result.json", json.dumps(as_json(result), indent=2, default=str))
    return result


def check_report_folder(folder: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    for name, is_ours in _REPORT_FILES.items():
        check_output(folder / name, inputs, overwrite=overwrite, is_ours=is_ours)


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


def _choose_stretch(source: Path, protected: Path, trial: Trial, options: RunOptions) -> _Pair:
    first, second = probe(source), probe(protected)
    if (first.width, first.height) != (second.width, second.height):
        sizes = f"is {second.width} x {second.height}, but {source} is {first.width} x {first.height}"
        raise InputError(protected, f"{sizes}; they must be the same size")
    # Counted apart from finding faces, which takes ten times as long, so that a wrong pair is refused quickly.
    lengths = count_frames(source), count_frames(protected)
    if lengths[0] != lengths[1]:
        counts = f"has {lengths[1]} frames, but {source} has {lengths[0]}"
        raise InputError(protected, f"{counts}; they must be the same length")
    footage = find_faces(source, options.finder)
    number = footage.most_prominent(None if trial.track is None else [trial.track])
    track = footage.tracks[number]
    span = FaceSpan(track.frames[: trial.frames], track.landmarks[: trial.frames])
    if len(span.frames) < MIN_FRAMES:
        raise InputError(source, f"its face is on screen for fewer than {MIN_FRAMES} frames in a row")
    if len(span.frames) < footage.frame_count:
        source, protected = span.excerpt(source), span.excerpt(protected)
    whole = FaceSpan(range(len(span.frames)), span.landmarks)
    return _Pair(source, protected, whole, number, track.start, len(footage.tracks) - 1)


def _hdr_visibility(
    source: Path, protected: Path, pair: _Pair, info: VideoInfo, device: torch.device
) -> Visibility:
    """From the files themselves, since clips have only 8 bits."""
    frames = range(pair.first_frame, pair.first_frame + len(pair.span.frames))
    window = pixel_window(bounding_box(pair.span.landmarks), info.height, info.width)
    test, reference = (
        torch.stack(
            [torch.tensor(picture[window]).permute(2, 0, 1) for picture in read_fine_frames(path, frames)]
        )
        for path in (protected, source)
    )
    return visibility(test, reference, float(info.rate), device, info.transfer)


def _equal_strength(pair: _Pair, before: Clip, difference: float, options: RunOptions) -> float:
    """The epsilon at which a control's file, its own encoding included, differs as much as the protected one."""
    if difference == 0:
        return 0.0
    encoded = Clip.read(
        _control("noise", pair.original, FAINTEST, options), pair.span.landmarks, options.finder
    )
    floor = rms_difference(before.in_box(encoded.pixels), before.in_box(before.pixels))
    # A file that was encoded better than ours would otherwise leave the controls with nothing.
    return max(difference**2 - floor**2, difference**2 / 4) ** 0.5


def _control(name: str, original: Path, strength: float, options: RunOptions) -> Path:
    if strength == 0:
        return original
    footage, (kind, framing) = find_faces(original, options.finder), CONTROLS[name]
    perturber = kind(framing, max(round(strength, 2), FAINTEST), 0)
    return cached_file(
        "controls",
        f"{cache_key(EVALUATION_FORMAT, footage.key, name, perturber.epsilon)}.mkv",
        lambda entry: write_protected(footage, footage.checked(None), perturber, entry, options.device),
    )


def _measure(
    pair: _Pair,
    videos: dict[str, Path],
    forgers: dict[tuple[str, str, int], Forger],
    trial: Trial,
    options: RunOptions,
) -> tuple[list[Measurement], Forgery]:
    """All scores, and the first forgery: the protected video after upload, by a forger who trained on it."""
    measurements, shown = [], None
    for route in steps(dict.fromkeys(["upload", *trial.routes]), "Swapping"):
        clean = pair.span.clip(pair.original, route, options.finder)
        clean_swaps = {key: forger.swap(clean, clean.pixels)[0] for key, forger in forgers.items()}
        for video, path in videos.items():
            clip = pair.span.clip(path, route, options.finder)
            for kind, architecture, seed in product(trial.forgers, trial.architectures, trial.seeds):
                own = video if trial.train_on_controls else "protected"
                key = (own if kind == "trained" else "original", architecture, seed)
                forgery = Forgery.make(forgers[key], clean, clip, clean_swaps[key])
                measurements.append(Measurement(video, kind, architecture, seed, route, forgery.scores()))
                shown = shown or forgery
    assert shown is not None
    return measurements, shown


def _train_forgers(
    source: Path, videos: dict[str, Path], span: FaceSpan, trial: Trial, options: RunOptions
) -> tuple[dict[tuple[str, str, int], Forger], list[ForgerCheck]]:
    """Forgers by what they trained on, architecture and seed."""
    sets = {
        name: [span.routed(path, "upload"), *trial.footage]
        for name, path in videos.items()
        if name == "protected" or trial.train_on_controls
    }
    # As in the paper, the untrained forger never sees these frames, unless they are all there is.
    if "untrained" in trial.forgers:
        sets["original"] = list(trial.footage or [span.routed(source, "upload")])
    clean = span.clip(source, "upload", options.finder)
    forgers, checks = {}, []
    runs = list(product(sets, trial.architectures, trial.seeds))
    for count, (name, architecture, seed) in enumerate(runs, 1):
        plan = ForgerPlan(sets[name], [trial.target], seed, trial.config, scaled_network(architecture))
        forger = forgers[name, architecture, seed] = plan.train(
            options, f"Training forger {count} of {len(runs)}"
        )
        checks.append(ForgerCheck(architecture, seed, name, plan.check(forger, clean, options)))
    return forgers, checks
