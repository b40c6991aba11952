"""Play the forger against a protected video, whichever tool made it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from faceward.workflows.forging import ForgerPlan, forger_model
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import CONTROLS
from faceward.workflows.stretches import Excerpt, cut_excerpts
from faceward_core.errors import UsageError
from faceward_core.faces.extraction import list_sources
from faceward_core.files import as_paths, check_output, marked, write_text
from faceward_core.forgery.forger import Forger, Forgery
from faceward_core.forgery.results import (
    EVALUATION_FORMAT,
    Damage,
    Evaluation,
    ForgerCheck,
    Measurement,
    Sample,
    TrickResult,
)
from faceward_core.forgery.sampling import MIN_FRAMES
from faceward_core.forgery.tricks import TRICKS, mouth_kept
from faceward_core.forgery.verdict import answers
from faceward_core.media.routes import ROUTES, find_route
from faceward_core.media.samples import resolve
from faceward_core.progress import steps
from faceward_core.report.evaluation import evaluation_page
from faceward_core.swap.pretrained import FACE_SAMPLES

MAX_FRAMES = 1000
_REPORT_FILES = {
    "report.html": marked(r"(?s)<title>faceward: .*#verdict"),
    "result.json": marked(r'^\{\s*"format": \d+,\s*"s_tmp":'),
}
Forgers = dict[tuple[str, str, int], Forger]
"""By what they trained on, architecture and seed."""


@dataclass(frozen=True)
class Trial:
    """What the forger has and does."""

    target: str | Path | None = None
    """The face to swap in; by default the config's, who is nobody real."""
    footage: Sequence[str | Path] = ()
    """Unprotected footage of the most prominent person that the forger also has."""
    seeds: Sequence[int] = (0,)
    architectures: Sequence[str] = ()
    """Pretrained families, or rows of the table; by default the config's own network."""
    routes: Sequence[str] = tuple(ROUTES)
    forgers: Sequence[str] = ("trained", "untrained")
    train_on_controls: bool = False
    config: str | Path = "swap/forger"
    track: int | None = None
    frames: int = 100
    tricks: Sequence[str] = tuple(TRICKS)
    swaps: Sequence[str | Path] = ()
    """Another tool's swaps of the original and of the protected video. With them, nothing is trained."""
    controls: Sequence[str] = tuple(CONTROLS)

    def __post_init__(self) -> None:
        if not MIN_FRAMES <= self.frames <= MAX_FRAMES or not self.seeds:
            raise UsageError(f"a trial needs a seed, and between {MIN_FRAMES} and {MAX_FRAMES} frames")
        if len(self.swaps) not in (0, 2) or not set(self.tricks) <= set(TRICKS):
            raise UsageError(f"swaps come in a pair, and the tricks are {', '.join(TRICKS)}")
        if not set(self.controls) <= set(CONTROLS):
            raise UsageError(f"the controls are {', '.join(CONTROLS)}")
        for route in self.routes:
            find_route(route)


def evaluate(
    original: str | Path,
    protected: str | Path,
    output: str | Path | None = None,
    trial: Trial = Trial(),
    options: RunOptions = RunOptions(),
    overwrite: bool = False,
) -> Evaluation:
    """With `output`, also write `report.html` and `result.json` into that folder."""
    videos = [resolve(original), Path(protected), *as_paths(trial.swaps)]
    others = list_sources([*as_paths(trial.target), *trial.footage], FACE_SAMPLES)
    if output:
        check_report_folder(Path(output), [*videos, *others], overwrite)
    excerpts, unsampled = cut_excerpts(videos, trial.track, trial.frames, options)
    main = excerpts[0]
    forging = _GivenSwaps() if trial.swaps else _OwnForgers(excerpts, trial, options)
    shown = forging.after_upload(main)
    samples = [
        _sample(excerpt, shown if excerpt is main else forging.after_upload(excerpt))
        for excerpt in steps(excerpts, "Sampling")
    ]
    result = Evaluation(
        original=videos[0],
        protected=videos[1],
        finder=options.finder.name,
        track=samples[0].track,
        first_frame=samples[0].first_frame,
        frames=samples[0].frames,
        other_tracks=unsampled,
        source_visibility=samples[0].source,
        swap_visibility=main.swap_visibility(shown, samples[0].damage.jod),
        checks=forging.checks,
        measurements=forging.by_route(main, shown, samples[0].damage.jod),
        samples=samples,
        tricks=forging.by_trick(main, shown),
        transfer=main.info.transfer,
    )
    # The first sample has been measured again, with every seed and beside the noise control.
    result = replace(result, samples=[replace(samples[0], damage=result.damage("upload")), *samples[1:]])
    if output:
        page = evaluation_page(result, *main.clips(), shown, float(main.info.rate), float(main.info.aspect))
        write_text(Path(output) / "report.html", page)
        write_text(Path(output) / "result.json", json.dumps(as_json(result), indent=2, default=str))
    return result


def check_report_folder(folder: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    for name, is_ours in _REPORT_FILES.items():
        check_output(folder / name, inputs, overwrite=overwrite, is_ours=is_ours)


def as_json(result: Evaluation) -> dict[str, Any]:
    routes = {
        route: asdict(result.average(route))
        | {"swap_jod": result.damage(route).jod, "holds": result.holds(route)}
        for route in result.routes
    }
    head = {
        "format": EVALUATION_FORMAT,
        **asdict(result.average()),
        "verdict": result.verdict,
        "answers": answers(result),
        "routes": routes,
    }
    return head | asdict(result)


def _sample(excerpt: Excerpt, forgery: Forgery) -> Sample:
    person, track, frames = excerpt.stretch
    return Sample(
        person, track, frames.start, len(frames), *excerpt.seconds, excerpt.cost, _damage(excerpt, forgery)
    )


def _damage(excerpt: Excerpt, forgery: Forgery) -> Damage:
    return Damage(forgery.net_s_tmp, excerpt.swap_jod(forgery))


class _GivenSwaps:
    def __init__(self) -> None:
        self.checks: list[ForgerCheck] = []

    def after_upload(self, excerpt: Excerpt) -> Forgery:
        return excerpt.given_forgery()

    def by_route(self, excerpt: Excerpt, uploaded: Forgery, jod: float) -> list[Measurement]:
        return [Measurement("protected", "trained", "given", 0, "upload", uploaded.scores(), jod)]

    def by_trick(self, excerpt: Excerpt, uploaded: Forgery) -> dict[str, TrickResult]:
        return {}


class _OwnForgers:
    """Each person gets a forger who trains on all their stretches. The first one's gets rivals too."""

    def __init__(self, excerpts: Sequence[Excerpt], trial: Trial, options: RunOptions) -> None:
        self.trial, self.options = trial, options
        self.variants = list(product(trial.architectures or [""], trial.seeds))
        self.checks: list[ForgerCheck] = []
        self.forgers: dict[int, Forgers] = {}
        for person in dict.fromkeys(excerpt.stretch.person for excerpt in excerpts):
            own = [excerpt for excerpt in excerpts if excerpt.stretch.person == person]
            self.forgers[person] = self._train(own, first=not self.forgers)

    def after_upload(self, excerpt: Excerpt) -> Forgery:
        return excerpt.forgery(self._usual(excerpt), *excerpt.clips("upload"))

    def by_route(self, excerpt: Excerpt, uploaded: Forgery, jod: float) -> list[Measurement]:
        routes = steps(dict.fromkeys(["upload", *self.trial.routes]), "Swapping")
        return [one for route in routes for one in self._after_route(excerpt, route, uploaded, jod)]

    def _after_route(
        self, excerpt: Excerpt, route: str, uploaded: Forgery, uploaded_jod: float
    ) -> Iterator[Measurement]:
        trial, forgers = self.trial, self.forgers[excerpt.stretch.person]
        done = self._usual(excerpt) if route == "upload" else None
        clean = uploaded.clean if done else excerpt.clip("original", route)
        clean_swaps = {
            key: uploaded.clean_swap if forger is done else forger.swap(clean, clean.pixels)[0]
            for key, forger in forgers.items()
        }
        for video in ("protected", *trial.controls):
            clip = uploaded.protected if done and video == "protected" else excerpt.clip(video, route)
            for kind, (architecture, seed) in product(trial.forgers, self.variants):
                own = video if trial.train_on_controls else "protected"
                key = (own if kind == "trained" else "original", architecture, seed)
                jod = None
                if video == "protected" and forgers[key] is done:
                    forgery, jod = uploaded, uploaded_jod
                else:
                    forgery = excerpt.forgery(forgers[key], clean, clip, clean_swaps[key])
                    if (video, kind) == ("protected", "trained"):
                        jod = excerpt.swap_jod(forgery, find_route(route).stride)
                yield Measurement(video, kind, self._name(architecture), seed, route, forgery.scores(), jod)

    def by_trick(self, excerpt: Excerpt, uploaded: Forgery) -> dict[str, TrickResult]:
        forger, clean, protected = self._usual(excerpt), uploaded.clean, uploaded.protected
        faces = clean.crops(forger.framing).frames().faces
        plain, results = forger.swap_faces(faces), {}
        for name in steps(self.trial.tricks, "Trying tricks"):
            if (trick := TRICKS[name]).codes is None or forger.has_codes:
                damage = _damage(excerpt, excerpt.forgery(forger, clean, protected, trick=trick))
                results[name] = TrickResult(
                    damage, mouth_kept(forger.swap_faces(faces, trick), plain, forger.framing)
                )
        return results

    def _usual(self, excerpt: Excerpt) -> Forger:
        return self.forgers[excerpt.stretch.person]["protected", *self.variants[0]]

    def _name(self, architecture: str) -> str:
        return architecture or Path(self.trial.config).stem

    def _train(self, excerpts: Sequence[Excerpt], first: bool) -> Forgers:
        trial, person = self.trial, excerpts[0].stretch.person
        footage = trial.footage if first else ()
        videos = ["protected", *(trial.controls if first and trial.train_on_controls else ())]
        sets: dict[str, list[Any]] = {
            video: [*(excerpt.clip(video, "upload") for excerpt in excerpts), *footage] for video in videos
        }
        # As in the paper, the untrained forger never sees these frames, unless they are all there is.
        if first and "untrained" in trial.forgers:
            sets["original"] = list(footage) or [excerpt.clip("original", "upload") for excerpt in excerpts]
        forgers, clean = {}, excerpts[0].clip("original", "upload")
        for name, (architecture, seed) in product(sets, self.variants if first else self.variants[:1]):
            model = forger_model(architecture) if architecture else {}
            plan = ForgerPlan(sets[name], as_paths(trial.target), seed, trial.config, model)
            forger = plan.train(self.options, f"Training forger {len(self.checks) + 1}")
            forgers[name, architecture, seed] = forger
            check = plan.check(forger, clean, self.options)
            self.checks.append(ForgerCheck(self._name(architecture), seed, name, check, person))
        return forgers
