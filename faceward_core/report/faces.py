"""The page of `faceward faces`: each person, a timeline of who is protected when, and the video with boxes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from faceward_core.faces.people import Cast, clarity
from faceward_core.faces.shape import bounding_box
from faceward_core.faces.summary import FaceSummary, in_words, person_in_words
from faceward_core.faces.tracks import TURNED
from faceward_core.files import marked
from faceward_core.media.encoding import write_pictures
from faceward_core.media.pixels import encode_jpeg, resize, with_boxes
from faceward_core.media.video import probe, read_frames
from faceward_core.progress import steps
from faceward_core.report.page import data_uri, render

COLOURS = {"protected": "#2da44e", "turned": "#e3a008", "left_out": "#e5484d"}
FILM_SIDE, FILM_RATE, FILM_CRF = 720, Fraction(30), 28
# The film is part of the page, and browsers give up on a few hundred megabytes, so a long one has fewer frames.
MOST_FILM_FRAMES = 18_000
is_faces_page = marked("<title>faceward: faces in ")


def faces_page(name: str, cast: Cast, summary: FaceSummary, verb: str) -> str:
    """`verb` is what the page calls the chosen faces, such as `protected`."""
    info, times = probe(cast.footage.path), cast.footage.times
    start, seconds = float(times[0]), float(times[-1] - times[0])
    rate = min(info.rate, FILM_RATE, Fraction(MOST_FILM_FRAMES / seconds).limit_denominator(100))
    shown = np.array([info.width * float(info.aspect), info.height])
    width, height = (2 * max(1, round(side / 2)) for side in shown * min(1, FILM_SIDE / shown.max()))
    with tempfile.TemporaryDirectory() as scratch:
        film = Path(scratch) / "film.mp4"
        write_pictures(film, _boxed(cast, summary, rate, width, height), rate, FILM_CRF, preset="veryfast")
        return render(
            "faces.html",
            name=name,
            summary=summary,
            verb=verb,
            thumbnails=[_thumbnail(cast, numbers) for numbers in cast.people],
            film=data_uri(film.read_bytes(), "video/mp4"),
            clock={"start": start, "seconds": seconds, "rate": float(rate)},
            picture={"width": info.width, "height": info.height},
            colours=COLOURS,
            in_words=in_words,
            person_in_words=person_in_words,
        )


def _thumbnail(cast: Cast, numbers: list[int]) -> str:
    best = max(numbers, key=lambda number: clarity(cast.footage.tracks[number]).max())
    return data_uri(encode_jpeg(cast.headshots[best][0].pixels, 85), "image/jpeg")


def _boxed(cast: Cast, summary: FaceSummary, rate: Fraction, width: int, height: int) -> Iterator[np.ndarray]:
    """The video at a constant rate and a small size, with each face's box and number."""
    footage, boxes = cast.footage, defaultdict(list)
    for person in summary.people:
        for number in person.tracks:
            track = footage.tracks[number]
            for frame, turn in zip(track.frames, track.turn, strict=True):
                state = "turned" if turn > TURNED else "protected"
                state = state if summary.tracks[number].protected else "left_out"
                boxes[frame].append((bounding_box(track.at(frame)), str(person.person), COLOURS[state]))
    # A frame is shown in the slots whose middle falls within its time.
    slots = np.diff(np.round((footage.times - footage.times[0]) * float(rate)).astype(int))
    slots[0] += not slots.any()
    frames = np.flatnonzero(slots).tolist()
    pictures = steps(read_frames(footage.path, set(frames), exact=False), "Drawing boxes", len(frames))
    for frame, picture in zip(frames, pictures, strict=True):
        scale = np.tile([width / picture.shape[1], height / picture.shape[0]], 2)
        scaled = [((box * scale).tolist(), label, colour) for box, label, colour in boxes[frame]]
        yield from [with_boxes(resize(picture, width, height, "box"), scaled)] * slots[frame]
