"""Find a video's people, choose whom to protect, and show that on a page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faceward.workflows.options import RunOptions
from faceward_core.cache import cache_key, cached_file
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.footage import find_faces, with_added
from faceward_core.faces.people import Cast
from faceward_core.faces.summary import FaceSummary, summarise
from faceward_core.faces.tracking import AddedFace
from faceward_core.files import check_output, file_digest, write_text
from faceward_core.media.rewriting import write_excerpt
from faceward_core.media.samples import resolve
from faceward_core.media.video import is_photo

EXCERPT_FORMAT = 2
Who = str | Path | int
"""A photo of a person, or that person's number in the summary."""


@dataclass(frozen=True)
class Choice:
    """Which seconds of a video and which of its faces are meant. All times are the whole video's."""

    tracks: Sequence[int] | None = None
    person: Who | Sequence[Who] | None = None
    added: Sequence[AddedFace] = ()
    start: float = 0.0
    duration: float | None = None

    def __post_init__(self) -> None:
        if self.tracks and self.people:
            raise UsageError("choose by tracks or by person, not both")
        if not (self.start >= 0 and (self.duration is None or self.duration > 0)):
            raise UsageError("the start cannot be negative, and the duration must be above 0")

    @property
    def people(self) -> list[Who]:
        return [self.person] if isinstance(self.person, Who) else list(self.person or ())

    @property
    def photos(self) -> list[Path]:
        return [Path(who) for who in self.people if not isinstance(who, int)]

    def excerpt(self, video: Path) -> Path:
        """The video itself, or its chosen seconds as a file in the cache."""
        if not self.start and self.duration is None:
            return video
        suffix = video.suffix.lower() if video.suffix.lower() in (".mp4", ".m4v", ".mov") else ".mkv"
        name = cache_key(EXCERPT_FORMAT, file_digest(video), self.start, self.duration) + suffix
        return cached_file(
            "excerpts", name, lambda entry: write_excerpt(video, entry, self.start, self.duration)
        )

    def search(self, video: Path, excerpt: Path, options: RunOptions) -> tuple[Cast, list[int]]:
        """Who is in the excerpt, and the numbers of the chosen tracks."""
        try:
            footage = find_faces(excerpt, options.finder, required=False)
            footage = with_added(
                replace(footage, times=footage.times + self.start), self.added, options.finder
            )
            cast = Cast(footage, options.face_models)
            if not footage.tracks:
                return cast, []
            chosen = {number for number, track in enumerate(footage.tracks) if track.added}
            for who in self.people:
                if isinstance(who, int):
                    chosen.update(cast.tracks_of_person(who))
                else:
                    chosen.update(cast.tracks_of_photo(Path(who), options.finder))
            return cast, sorted(chosen.union(() if self.people else footage.checked(self.tracks)))
        except InputError as error:
            if error.path != excerpt:
                raise
            raise InputError(video, error.cause) from error


@dataclass(frozen=True)
class Faces(FaceSummary):
    input: Path
    report: Path


def page_path(named: str | Path, inputs: Sequence[Path], overwrite: bool) -> Path:
    """The checked place of a page, for which the user named an HTML file or a folder."""
    from faceward_core.report.faces import is_faces_page

    path = Path(named) if Path(named).suffix.lower() in (".html", ".htm") else Path(named) / "faces.html"
    check_output(path, inputs, overwrite=overwrite, is_ours=is_faces_page)
    return path


def write_page(path: Path, video: Path, cast: Cast, summary: FaceSummary, verb: str) -> None:
    from faceward_core.report.faces import faces_page

    write_text(path, faces_page(video.name, cast, summary, verb))


def show_faces(
    video: str | Path,
    output: str | Path,
    choice: Choice = Choice(),
    options: RunOptions = RunOptions(),
    *,
    overwrite: bool = False,
) -> Faces:
    """Write the page that shows whom `protect_video` would protect with this choice."""
    source = resolve(video)
    page = page_path(output, [source, *choice.photos], overwrite)
    if is_photo(source):
        raise InputError(source, "is a photo, not a video")
    cast, chosen = choice.search(source, choice.excerpt(source), options)
    summary = summarise(cast, chosen, options.finder)
    write_page(page, source, cast, summary, "to be protected")
    return Faces(**vars(summary), input=source, report=page)
