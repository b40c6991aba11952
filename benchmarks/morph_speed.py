"""Time LBP against scikit-image's, and `detect` for a photo once the detector is loaded.

python benchmarks/morph_speed.py FOLDER_OF_PORTRAITS...
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from skimage.data import camera
from skimage.feature import local_binary_pattern

from faceward.workflows.examiner import Examiner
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
    examiner = Examiner(device="cpu")
    for folder in sys.argv[1:]:
        seconds = median_seconds(partial(examiner.judge, path) for path in find_photos(Path(folder))[:21])
        print(f"detect, {folder}: {seconds:.3f} s a photo on {torch.get_num_threads()} threads")
