"""Protect a video: find its faces, train what the method needs, and write the protected copy."""

import time
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING

from faceward.training.estimate import estimate_seconds
from faceward.workflows.faces import Choice, Who, page_path, write_page
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe, trained
from faceward_core.errors import InputError
from faceward_core.faces.extraction import list_sources
from faceward_core.faces.footage import NO_FACE, find_faces
from faceward_core.faces.summary import FaceSummary, summarise
from faceward_core.faces.tracking import AddedFace
from faceward_core.files import as_paths, check_output, files_under
from faceward_core.media.encoding import CONTAINERS, DEFAULT_CRF, container_for
from faceward_core.media.rewriting import check_rewritable
from faceward_core.media.samples import ASTRONAUT, resolve
from faceward_core.media.video import find_videos, is_photo, is_protected, probe
from faceward_core.protect.application import write_protected
from faceward_core.protect.perturber import Perturber

if TYPE_CHECKING:
    from faceward.training.jobs import Job

LONG_RUN_SECONDS = 3600


@dataclass(frozen=True)
class Protected(FaceSummary):
    input: Path
    output: Path
    method: str
    epsilon: float
    share: float
    """How much of the method's changes its limits of sight let through, on average."""
    seconds: float
    notices: list[str]
    """What the copy does not have as the original has it, such as a track that was left out, and
    options that had no effect."""
    report: Path | None
    excerpt: Path | None
    """The chosen seconds of the original, in the cache: what `evaluate` compares the copy with."""


def protect_video(
    video: str | Path,
    output: str | Path,
    recipe: Recipe = Recipe(),
    options: RunOptions = RunOptions(),
    *,
    tracks: Sequence[int] | None = None,
    person: Who | Sequence[Who] | None = None,
    added: Sequence[AddedFace] = (),
    start: float = 0.0,
    duration: float | None = None,
    report: str | Path | None = None,
    crf: float = DEFAULT_CRF,
    keep_location: bool = False,
    again: bool = False,
    overwrite: bool = False,
    confirm_long_run: Callable[[float], None] = lambda seconds: None,
) -> Protected:
    """Protect every face, or those of `tracks`, or those of a person; and the `added` ones.

    With `start` or `duration`, the copy holds only those seconds. `report` is the page of `show_faces`.
    `confirm_long_run` gets the estimate of a run of over an hour, and may raise to stop it.
    """
    started, source, device = time.monotonic(), resolve(video), options.device
    output, options = Path(output), recipe.with_finder(options)
    choice = Choice(tracks, person, added, start, duration)
    others = list_sources([*recipe.footage, *as_paths(recipe.target)])
    container_for(output)
    inputs = [source, *others, *as_paths(recipe.checkpoint), *choice.photos]
    check_output(output, inputs, overwrite=overwrite, is_ours=is_protected)
    page = page_path(report, inputs, overwrite) if report else None
    if is_photo(source):
        raise InputError(
            source, "is a photo; protection works on the change from frame to frame, so it needs a video"
        )
    if is_protected(source) and not again:
        raise InputError(
            source, "is already protected; start from the original, or pass --again to add to it"
        )
    check_rewritable(source, output, crf, keep_location)
    excerpt = choice.excerpt(source)

    def is_long(plan: "Perturber | Job", faces: int) -> bool:
        if (seconds := estimate_seconds(plan, faces, device)) > LONG_RUN_SECONDS:
            confirm_long_run(seconds)
        return seconds > LONG_RUN_SECONDS

    # Before the search for faces, which can itself be long; and again if that finds more than one a frame.
    frames = probe(excerpt).estimated_frames or 0
    confirmed = is_long(plan := recipe.plan([excerpt], None, options), frames)
    cast, chosen = choice.search(source, excerpt, options)
    if not chosen:
        raise InputError(source, f"{NO_FACE}; point one out with --add-face")
    footage = cast.footage
    if not isinstance(plan, Perturber):
        # Training finds the faces by itself, so it does not have those that were added.
        found = len(find_faces(excerpt, options.finder, required=False).tracks)
        known = [number for number in chosen if number < found]
        plan = replace(plan, data={**plan.data, **({"tracks": known} if known else {"a": [ASTRONAUT]})})
    if not confirmed and (faces := sum(len(footage.tracks[number].frames) for number in chosen)) > frames:
        is_long(plan, faces)
    perturber, notices = trained(plan, options), recipe.notices(plan)
    # Telling people apart reads the video again, which it can do beside the encoder. Ctrl-C does not wait for it.
    with ThreadPool(1) as pool:
        summarising = pool.apply_async(summarise, (cast, chosen, options.finder))
        share = write_protected(
            footage, chosen, perturber, output, device, crf, keep_location, notices.append
        )
        summary = summarising.get()
    if page:
        write_page(page, source, cast, summary, "protected")
    return Protected(
        **vars(summary),
        input=source,
        output=output,
        method=perturber.method,
        epsilon=perturber.epsilon,
        share=round(share, 3),
        seconds=round(time.monotonic() - started, 1),
        notices=notices,
        report=page,
        excerpt=None if excerpt == source else excerpt,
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
