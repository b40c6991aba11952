"""Time LBP against scikit-image's, and `detect` beside an earlier release, as on a CPU without bfloat16.

    python benchmarks/morph_speed.py FOLDER_OF_PORTRAITS [RELEASE]

RELEASE holds a checkout. Each figure is from whole commands: one photo, and the time that 20 more add.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from evaluate_speed import AVX2, WITHOUT_BFLOAT16
from skimage.data import camera
from skimage.feature import local_binary_pattern
from speed import timed_command

from faceward_core.media.photos import find_photos
from faceward_core.morph.lbp import PATTERNS, lbp_labels

SKIMAGE_METHODS = {"raw": "default", "uniform": "nri_uniform", "ri": "ror", "riu2": "uniform"}


def median_seconds(calls):
    """The first call only warms up."""
    seconds = []
    for call in calls:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return np.median(seconds[1:])


if __name__ == "__main__":
    grey = camera()[128:384, 128:384]
    for pattern in (pattern for pattern in PATTERNS if pattern.shape == "circle"):
        method = SKIMAGE_METHODS[pattern.binning]
        peer = median_seconds(
            [partial(local_binary_pattern, grey, pattern.neighbours, pattern.radius, method)] * 20
        )
        own = median_seconds([partial(lbp_labels, grey, pattern)] * 20)
        print(f"LBP {pattern.name}: {1000 * own:.2f} ms, {peer / own:.1f} times as fast as scikit-image")
    photos = find_photos(Path(sys.argv[1]))[:21]
    for checkout in (Path(__file__).absolute().parents[1], *sys.argv[2:]):
        os.environ |= AVX2 | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-c", WITHOUT_BFLOAT16, "detect", "--device=cpu"]
        # The first run fills the disk's cache.
        _, one, many = (timed_command(*command, *photos[:count])["seconds"] for count in (1, 1, len(photos)))
        print(
            f"detect, {checkout}: {one:.1f} s for one photo, {(many - one) / (len(photos) - 1):.2f} s for each more"
        )
