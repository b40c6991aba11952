"""Protect a video: find its faces, train what the method needs, and write the protected copy."""

import time
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from faceward.training.estimate import estimate_seconds
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe, trained
from faceward_core.errors import InputError
from faceward_core.faces.extraction import list_sources
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.faces.people import Cast
from faceward_core.files import as_paths, check_output, files_under
from faceward_core.media.encoding import CONTAINERS, DEFAULT_CRF, container_for
from faceward_core.media.rewriting import check_rewritable
from faceward_core.media.samples import resolve
from faceward_core.media.video import find_videos, is_photo, is_protected, probe
from faceward_core.protect.application import write_protected
from faceward_core.protect.perturber import Perturber

if TYPE_CHECKING:
    from faceward.training.jobs import Job

LONG_RUN_SECONDS = 3600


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


def protect_video(
    video: str | Path,
    output: str | Path,
    recipe: Recipe = Recipe(),
    options: RunOptions = RunOptions(),
    *,
    tracks: Sequence[int] | None = None,
    person: str | Path | None = None,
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
    output, options = Path(output), recipe.with_finder(options)
    others = list_sources([*recipe.footage, recipe.target])
    container_for(output)
    inputs = [source, *others, *as_paths(recipe.checkpoint), *as_paths(person)]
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

    def is_long(plan: "Perturber | Job", faces: int) -> bool:
        if (seconds := estimate_seconds(plan, faces, device)) > LONG_RUN_SECONDS:
            confirm_long_run(seconds)
        return seconds > LONG_RUN_SECONDS

    # Before the search for faces, which can itself be long; and again if that finds more than one a frame.
    frames = probe(source).estimated_frames or 0
    confirmed = is_long(plan := recipe.plan([source], None, options), frames)
    footage = find_faces(source, options.finder)
    chosen = (
        Cast(footage, options.face_models).tracks_of_photo(Path(person), options.finder)
        if person
        else footage.checked(tracks)
    )
    if not isinstance(plan, Perturber):
        plan = replace(plan, data={**plan.data, "tracks": chosen})
    if not confirmed and (faces := sum(len(footage.tracks[number].frames) for number in chosen)) > frames:
        is_long(plan, faces)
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
