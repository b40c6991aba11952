"""Make the README's picture from the film in the demo's report.

faceward demo && python scripts/readme_picture.py faceward-demo/report.html docs/result.jpg
"""

import re
import sys
import tempfile
from base64 import b64decode
from pathlib import Path

import numpy as np

from faceward_core.media.photos import write_photo
from faceward_core.media.video import read_frames
from faceward_core.report.captions import CAPTION_HEIGHT, captioned

GAIN = 16

if __name__ == "__main__":
    report, output = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        film = Path(scratch, "film.mp4")
        film.write_bytes(b64decode(re.search(r'data:video/mp4;base64,([^"]+)', report.read_text("utf-8"))[1]))
        frames = np.stack(list(read_frames(film)))
    steps = np.diff(frames[:, CAPTION_HEIGHT:].astype(np.float32), axis=0)
    flicker = (GAIN * np.sqrt(np.square(steps).mean(0))).clip(0, 255).astype(np.uint8)
    below = captioned(flicker, f"How much each changes from frame to frame, {GAIN} times amplified")
    write_photo(output, np.vstack([frames[len(frames) // 2], below]), 92)
