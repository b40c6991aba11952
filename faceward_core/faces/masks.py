"""Face masks from landmarks."""

import numpy as np
from scipy.spatial import ConvexHull

# The jaw with the bridge of the nose, and the brows with the cheekbones and the tip of the nose.
_PARTS = ([*range(17), 27], [0, 1, 15, 16, *range(17, 27), 33])


def face_mask(landmarks: np.ndarray, height: int, width: int) -> np.ndarray:
    """The union of convex hulls as float32 in 0..1, with an edge one pixel soft."""
    y, x = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    distances = []
    for part in _PARTS:
        # QJ lets Qhull accept the collinear points of a failed fit.
        sides = ConvexHull(landmarks[part], qhull_options="QJ").equations.astype(np.float32)[..., None, None]
        distances.append((sides[:, 0] * x + (sides[:, 1] * y + sides[:, 2])).max(0))
    return np.clip(0.5 - np.min(distances, 0), 0, 1)
