"""Does the written file keep the limits of sight? Every track of some hard clips, by the full ColorVideoVDP.

    FACEWARD_DATA=... python benchmarks/limits.py [CLIP ...]

paused.png has a frame of each clip's main face, before and after: look at it.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from faceward.workflows.options import RunOptions
from faceward.workflows.protect import protect_video
from faceward.workflows.stretches import Excerpt
from faceward_core.faces.footage import find_faces
from faceward_core.forgery.sampling import MIN_FRAMES, Stretch
from faceward_core.media.photos import write_photo
from faceward_core.media.pixels import resize
from faceward_core.tables import format_table

OPTIONS = RunOptions()
FRAMES = 120
# With the seconds that are protected.
CLIPS = {
    "awkward/bright-then-dark.mp4": None,
    "awkward/hlg.mov": None,
    "awkward/120fps.mp4": None,
    "awkward/repeated-frames.mp4": None,
    "wild/film-cuts.webm": 8,
    "wild/group-dim-720p.mp4": 1.5,
    "wild/tilt-and-hand.mp4": 1.5,
    "wild/signing.mkv": 2,
    "wild/two-men-240p.mp4": 2,
    "wild/conversation-200s.mp4": 2,
    "wild/webcam-man-1.mp4": 2,
}


def measure(clip: str, output: Path) -> tuple[list[str], np.ndarray]:
    source = Path(os.environ["FACEWARD_DATA"]) / clip
    source = protect_video(source, output, options=OPTIONS, duration=CLIPS.get(clip)).excerpt or source
    footage = find_faces(source, OPTIONS.finder)
    ranked = sorted(enumerate(footage.tracks), key=lambda pair: -pair[1].prominence)
    excerpts = [
        Excerpt(footage, Stretch(0, number, track.frames[:FRAMES]), [source, output], OPTIONS)
        for number, track in ranked
        if len(track.frames) >= MIN_FRAMES
    ]
    jods, tints = zip(*((one.cost.jod, one.cost.tint) for one in excerpts), strict=True)
    before, after = excerpts[0].clips()
    faces = [before.in_box(one.pixels)[MIN_FRAMES - 1].permute(1, 2, 0).numpy() for one in (before, after)]
    ranges = [f"{min(own):.2f} to {max(own):.2f}" for own in (jods, tints)]
    return [clip, str(len(excerpts)), *ranges], np.vstack([resize(face, 200, 200) for face in faces])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows, pairs = zip(
            *(measure(clip, Path(scratch, "safe.mkv")) for clip in sys.argv[1:] or CLIPS), strict=True
        )
    write_photo(Path("paused.png"), np.hstack(pairs))
    print(format_table(["Clip", "Tracks", "JOD", "Tint"], list(rows)))
