"""Protect a video: find its faces, train what the method needs, and write the protected copy."""

import time
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faceward.training.estimate import estimate_seconds
from faceward.workflows.options import RunOptions
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.alignment import Framing
from faceward_core.faces.extraction import list_sources, tracks_of
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.files import check_output, files_under
from faceward_core.media.encoding import CONTAINERS, DEFAULT_CRF, container_for
from faceward_core.media.rewriting import check_rewritable
from faceward_core.media.samples import HOPPER, resolve
from faceward_core.media.video import find_videos, is_photo, is_protected
from faceward_core.protect.application import write_protected
from faceward_core.protect.checkpoints import Checkpoint
from faceward_core.protect.controls import EdgeFlicker, RandomNoise
from faceward_core.protect.perturber import MAX_EPSILON, Perturber

# Lightning takes seconds to import, so it is left until there is something to train.
if TYPE_CHECKING:
    from faceward.training.jobs import Job

DEFAULT_METHOD = "tremor"
DEFAULT_EPSILON = 2.0
PRESETS = {"draft": "smoke", "standard": "cpu", "paper": "paper"}
# Noise at the swappers' own resolution is the kind that hurts them most.
CONTROLS = {"noise": (RandomNoise, Framing(64)), "edges": (EdgeFlicker, Framing(128))}
_CONFIG_PREFIXES = {"tremor": "ogan/tremor-", "ogan": "ogan/", "distorting": "ogan/distorting-"}
LONG_RUN_SECONDS = 3600


@dataclass(frozen=True)
class Recipe:
    """How to get a perturber. What is left as None comes from the checkpoint, or is the default."""

    method: str | None = None
    epsilon: float | None = None
    preset: str = "standard"
    footage: Sequence[str | Path] = ()
    target: str | Path = HOPPER
    seed: int = 0
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, *_CONFIG_PREFIXES, *CONTROLS) or self.preset not in PRESETS:
            raise UsageError(f"there is no method {self.method!r} with a preset {self.preset!r}")
        if self.epsilon is not None and not 0 < self.epsilon <= MAX_EPSILON:
            raise UsageError(f"epsilon is in levels of 255, above 0 and at most {MAX_EPSILON}")

    def plan(
        self, videos: Sequence[Path], tracks: list[int] | None, options: RunOptions
    ) -> "Perturber | Job":
        """The perturber if it needs no training, and otherwise the training."""
        saved = Checkpoint(self.checkpoint) if self.checkpoint else None
        method = self.method or (saved and saved.method) or DEFAULT_METHOD
        epsilon = self.epsilon or DEFAULT_EPSILON
        if saved and saved.method == method:
            perturber = saved.perturber()
            perturber.epsilon = self.epsilon or perturber.epsilon
            return perturber
        if saved and saved.method:
            raise InputError(saved.path, f"holds a {saved.method} protection, not {method}")
        if method in CONTROLS:
            kind, framing = CONTROLS[method]
            return kind(framing, epsilon, self.seed)
        from faceward.training.jobs import Job

        model: dict[str, Any] = {"epsilon": epsilon}
        if saved:
            model |= {key: saved.description[key] for key in ("network", "coverage")}
            model["swapper_checkpoint"] = str(saved.path)
        data = {
            "a": list(map(str, videos)),
            "a_extra": list(map(str, self.footage)),
            "b": str(self.target),
            "tracks": tracks,
            **options.data_settings,
        }
        return Job(_CONFIG_PREFIXES[method] + PRESETS[self.preset], self.seed, model, data)


@dataclass(frozen=True)
class TrackSummary:
    track: int
    start: float
    end: float
    width: int
    """Of the face, in pixels."""
    position: tuple[int, int]
    protected: bool


@dataclass(frozen=True)
class Protected:
    input: Path
    output: Path
    method: str
    epsilon: float
    share: float
    """How much of the method's full strength its limit of visibility allowed."""
    finder: str
    frames: int
    tracks: list[TrackSummary]
    unprotected_times: list[tuple[float, float]]
    """The ranges, in seconds, with no protected face."""
    seconds: float
    notices: list[str]
    """What the copy does not have as the original has it, such as a track that was left out."""


def trained(plan: "Perturber | Job", options: RunOptions) -> Perturber:
    if isinstance(plan, Perturber):
        return plan
    from faceward.training.jobs import fit

    return fit(plan, options.device, "Training the protection").perturber()


def protect_video(
    video: str | Path,
    output: Path,
    recipe: Recipe = Recipe(),
    options: RunOptions = RunOptions(),
    *,
    tracks: Sequence[int] | None = None,
    person: Path | None = None,
    crf: float = DEFAULT_CRF,
    keep_location: bool = False,
    again: bool = False,
    overwrite: bool = False,
    confirm_long_run: Callable[[float], None] = lambda seconds: None,
) -> Protected:
    """Protect every face, or those of `tracks`, or those of the person in a photo.

    `confirm_long_run` gets the estimate of a run of over an hour, and may raise to stop it.
    """
    started, source, device = time.monotonic(), resolve(video), options.device
    others = list_sources([*recipe.footage, recipe.target])
    container_for(output)
    inputs = [source, *others, *filter(None, [recipe.checkpoint, person])]
    check_output(output, inputs, overwrite=overwrite, is_ours=is_protected)
    if is_photo(source):
        raise InputError(
            source, "is a photo; protection works on the change from frame to frame, so it needs a video"
        )
    if is_protected(source) and not again:
        raise InputError(
            source, "is already protected; start from the original, or pass --again to add to it"
        )
    check_rewritable(source, output, crf)
    footage = find_faces(source, options.finder)
    chosen = (
        tracks_of(person, footage, options.finder, options.face_models) if person else footage.checked(tracks)
    )
    plan = recipe.plan([source], chosen, options)
    seconds = estimate_seconds(plan, sum(len(footage.tracks[number].frames) for number in chosen), device)
    if seconds > LONG_RUN_SECONDS:
        confirm_long_run(seconds)
    perturber = trained(plan, options)
    notices: list[str] = []
    share = write_protected(footage, chosen, perturber, output, device, crf, keep_location, notices.append)
    return Protected(
        source,
        output,
        perturber.method,
        perturber.epsilon,
        round(share, 3),
        options.finder.name,
        footage.frame_count,
        summarise_tracks(footage, chosen),
        footage.times_without(chosen),
        round(time.monotonic() - started, 1),
        notices,
    )


def folder_jobs(
    folder: Path, output: Path, overwrite: bool = False
) -> tuple[list[tuple[Path, Path]], list[Path]]:
    """Each video below the folder with its place below `output`, and the files that are not videos."""
    if output.resolve().is_relative_to(folder.resolve()):
        raise InputError(output, f"lies in the input folder {folder}; name a folder outside it")
    videos = find_videos(folder)
    if not videos:
        raise InputError(folder, "holds no videos")
    names = _output_names([video.relative_to(folder) for video in videos])
    jobs = [(video, output / names[video.relative_to(folder)]) for video in videos]
    for _, path in jobs:
        check_output(path, videos, overwrite=overwrite, is_ours=is_protected)
    return jobs, sorted(set(files_under(folder)) - set(videos))


def _output_names(names: Sequence[Path]) -> dict[Path, Path]:
    """A name for each copy, no two of them alike even where letter case and the spelling of accents do not count."""

    def folded(name: Path) -> str:
        return unicodedata.normalize("NFD", str(name)).casefold()

    taken, chosen = {folded(parent) for name in names for parent in name.parents}, {}
    # Those that can keep their names choose first.
    for name in sorted(names, key=lambda name: name.suffix.lower() not in CONTAINERS):
        wish = name if name.suffix.lower() in CONTAINERS else Path(f"{name}.mp4")
        numbered = (wish.with_stem(f"{wish.stem}-{number}") for number in count(2))
        chosen[name] = next(free for free in chain([wish], numbered) if folded(free) not in taken)
        taken.add(folded(chosen[name]))
    return chosen


def summarise_tracks(footage: Footage, chosen: Sequence[int]) -> list[TrackSummary]:
    summaries = []
    for number, track in enumerate(footage.tracks):
        start, end = footage.times[[track.frames.start, track.frames.stop]].round(3).tolist()
        x, y = track.landmarks.mean((0, 1)).round().astype(int).tolist()
        summaries.append(TrackSummary(number, start, end, round(track.width), (x, y), number in chosen))
    return summaries
