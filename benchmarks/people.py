"""The people of the video benchmarks. None of them was in any pretraining."""

import os
from pathlib import Path

from faceward_core.cache import cached_file
from faceward_core.media.routes import Route, send

FRAMES = 75
PEOPLE = {
    "talker 3": "video/talker03",
    "talker 7": "video/talker07",
    "room, 720p": "wild/woman-room-720p.mp4",
    "portrait, 1080p": "wild/portrait-1080p.mp4",
    "address, 480p": "wild/address-480p.mp4",
    # For comparing designs, so that the five above stay unseen.
    "talker 5": "video/talker05",
    "man, dim": "wild/webcam-man-2.mp4",
    "webcam, 720p": "wild/webcam-woman-720p.mp4",
}
JUDGED, DEVELOPMENT = list(PEOPLE)[:5], list(PEOPLE)[5:]


def clip_of(person: str) -> Path:
    """The first three seconds or so, without loss."""
    source = Path(os.environ["FACEWARD_DATA"]) / PEOPLE[person]
    source = min(source.iterdir()) if source.is_dir() else source
    name = f"{source.stem}-{FRAMES}.mp4"
    return cached_file("benchmarks", name, lambda entry: send(source, entry, Route("", crf=0), range(FRAMES)))
