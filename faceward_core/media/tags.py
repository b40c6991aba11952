"""Carry tags and chapters over to a rewritten video."""

from fractions import Fraction

import av
from av.container import OutputContainer

from faceward_core.media.source import Video
from faceward_core.media.timing import seconds

# Tags that can give away where a video was shot.
_LOCATION_WORDS = ("location", "gps", "xyz", "latitude", "longitude")
_TRACK_TAGS = ("language", "title", "handler_name")


def _valid_text(tags: dict[str, str]) -> dict[str, str]:
    """Bytes that were not UTF-8 become replacement characters, since Matroska allows nothing else."""

    def valid(text: str) -> str:
        return text.encode(errors="surrogateescape").decode(errors="replace")

    return {valid(key): valid(text) for key, text in tags.items()}


def public_tags(tags: dict[str, str], keep_location: bool) -> dict[str, str]:
    tags = _valid_text(tags)
    if not keep_location:
        return {key: text for key, text in tags.items() if not any(w in key.lower() for w in _LOCATION_WORDS)}
    # MP4 stores only the plain tag, and an iPhone writes its own.
    places = [text for key, text in tags.items() if key.lower().endswith("iso6709")]
    return {"location": places[0], **tags} if places else dict(tags)


def copy_track_tags(source: av.stream.Stream, copy: av.stream.Stream) -> None:
    copy.disposition = source.disposition
    copy.metadata.update(
        {tag: text for tag, text in _valid_text(source.metadata).items() if tag in _TRACK_TAGS}
    )


def copy_chapters(video: Video, output: OutputContainer) -> None:
    """The chapters that a player shows, at the times at which it shows them."""
    with video.unedited() as unedited:
        chapters = unedited.container.chapters()
    length = seconds(video.container.duration, Fraction(1, av.time_base))
    shown = []
    for edit in video.edit_lists.of_chapters:
        for chapter in chapters:
            start, end = (
                seconds(stamp, chapter["time_base"]) for stamp in (chapter["start"], chapter["end"])
            )
            if span := edit.shown(start, max(end, start + Fraction(1, 1000))):
                start, end = (max(time - video.start, Fraction(0)) for time in span)
                if not length or start < length:
                    shown.append((start, min(end, length or end), _valid_text(chapter["metadata"])))
    if shown:
        output.set_chapters(
            [
                {
                    "id": number,
                    "start": round(start * 1000),
                    "end": round(end * 1000),
                    "time_base": Fraction(1, 1000),
                    "metadata": tags,
                }
                for number, (start, end, tags) in enumerate(shown, 1)
            ]
        )
