"""Two built-in clips, animated from public-domain portraits that ship with scikit-image and Matplotlib."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from faceward_core.cache import cached_file
from faceward_core.errors import InputError
from faceward_core.media.encoding import write_pictures
from faceward_core.media.photos import read_photo

PREFIX = "sample:"
ASTRONAUT, HOPPER = f"{PREFIX}astronaut", f"{PREFIX}hopper"
FRAMES, RATE, SIDE, FACE_WIDTH = 50, 25, 256, 115


Samples = Mapping[str, tuple[str, Callable[[Path], object]]]
"""For each `sample:` name, its place in the cache and what writes it there."""


def _clip(name: str) -> tuple[str, Callable[[Path], object]]:
    place = f"samples/{name.removeprefix(PREFIX)}-1.mp4"
    return place, lambda path: write_pictures(path, _animate(name), RATE, crf=10)


CLIPS: Samples = {name: _clip(name) for name in (ASTRONAUT, HOPPER)}


def resolve(source: str | Path, samples: Samples = CLIPS) -> Path:
    """The file behind a path, or behind the name of one of these samples."""
    if not str(source).startswith(PREFIX):
        return Path(source)
    if str(source) not in samples:
        raise InputError(source, f"is not a built-in sample of this kind; choose {' or '.join(samples)}")
    place, write = samples[str(source)]
    kind, name = place.split("/")
    return cached_file(kind, name, write)


def _portrait(name: str) -> tuple[np.ndarray, tuple[float, float], float]:
    """The picture, the centre of its face, and the face's width."""
    if name == ASTRONAUT:
        from skimage.data import astronaut

        return astronaut(), (223, 126), 92
    from matplotlib.cbook import get_sample_data

    return read_photo(Path(get_sample_data("grace_hopper.jpg", asfileobj=False))), (265, 240), 190


def _animate(name: str) -> Iterator[np.ndarray]:
    """The head sways, turns a little and talks. Coordinates are in face widths from its centre."""
    from scipy.ndimage import map_coordinates

    picture, (centre_x, centre_y), width = _portrait(name)
    y, x = (np.indices((SIDE, SIDE)) - SIDE / 2) / FACE_WIDTH

    def bump(at_y: float, spread_x: float, spread_y: float) -> np.ndarray:
        return np.exp(-((x / spread_x) ** 2) - ((y - at_y) / spread_y) ** 2)

    head, nose, jaw = bump(-0.1, 0.9, 1.0), bump(0.0, 0.4, 0.5), bump(0.4, 0.3, 0.17)
    for frame in range(FRAMES):
        phase = 2 * np.pi * frame / FRAMES
        tilt = 0.04 * np.sin(phase) * head
        moved_x = x + tilt * (y - 0.6) + 0.025 * np.sin(phase + 1) * nose
        moved_y = y - tilt * x + 0.012 * np.sin(2 * phase) * nose - 0.03 * np.sin(2.5 * phase) ** 2 * jaw
        where = [centre_y + moved_y * width, centre_x + moved_x * width]
        yield np.dstack([map_coordinates(picture[..., c], where, order=1, mode="mirror") for c in range(3)])
