"""A route of your own. From this folder: faceward evaluate talk.mp4 safe.mp4 --route posterise.Posterise"""

from collections.abc import Iterator

import numpy as np

from faceward_core.media.routes import PictureRoute


class Posterise(PictureRoute):
    crf = 20

    def __call__(self, pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """One (height, width, 3) uint8 picture for each that comes."""
        return (picture // 16 * 16 + 8 for picture in pictures)
