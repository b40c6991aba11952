"""One face through a short stretch of video, held in memory for measuring."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Crops
from faceward_core.faces.finders import FaceFinder
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.faces.shape import bounding_box, overlap, pixel_window
from faceward_core.media.video import read_frames
from faceward_core.metrics.temporal import squared_steps, video_steps

# How far around the face's box, in face widths, pixels are kept. It covers the loosest framing.
MARGIN = 0.55
SAME_FACE_OVERLAP = 0.3


@dataclass(frozen=True)
class Clip:
    pixels: Tensor
    """(frames, 3, height, width) uint8: a fixed window around the face."""
    landmarks: np.ndarray
    """(frames, 68, 2) in the window, as found in this very file."""
    box: tuple[slice, slice]
    """The part of the window that holds the expected landmarks throughout."""
    steps_outside: Tensor
    """What the rest of the picture adds to each step of E_tmp."""
    window_share: float
    frames_lost: int
    """Frames in which the face was not found again; the expected landmarks stand in."""

    @classmethod
    def read(cls, path: Path, expected: np.ndarray, finder: FaceFinder) -> "Clip":
        """The face that lies near the `expected` landmarks, one set for each of the file's frames."""
        found = _match_face(find_faces(path, finder, required=False), expected)
        box, margin = bounding_box(expected), MARGIN * np.ptp(expected[..., 0], axis=1).max()
        regions, whole_steps, previous = [], [], None
        for picture in read_frames(path):
            rows, columns = pixel_window(box + np.array([-1, -1, 1, 1]) * margin, *picture.shape[:2])
            whole = torch.from_numpy(picture).permute(2, 0, 1)
            regions.append(whole[:, rows, columns].clone())
            if previous is not None:
                whole_steps.append(squared_steps(previous, whole))
            previous = whole
        pixels, corner = torch.stack(regions), np.array([columns.start, rows.start])
        share = pixels[0].numel() / whole.numel()
        landmarks = np.array(
            [guess if points is None else points for points, guess in zip(found, expected, strict=True)]
        )
        return cls(
            pixels,
            landmarks - corner,
            pixel_window(box - np.tile(corner, 2), *pixels.shape[2:]),
            torch.stack(whole_steps) - video_steps(pixels) * share,
            share,
            sum(points is None for points in found),
        )

    def crops(self, framing: Framing) -> Crops:
        if framing not in self._crops:
            pairs = zip(self.pixels.permute(0, 2, 3, 1).numpy(), self.landmarks, strict=True)
            self._crops[framing] = Crops.join(
                Crops.cut(*pair, framing, number) for number, pair in enumerate(pairs)
            )
        return self._crops[framing]

    @cached_property
    def _crops(self) -> dict[Framing, Crops]:
        return {}

    def whole_frame_steps(self, pixels: Tensor) -> Tensor:
        """The steps of E_tmp for the whole picture, with `pixels` in place of the window."""
        return self.steps_outside + video_steps(pixels) * self.window_share

    def in_box(self, pixels: Tensor) -> Tensor:
        return pixels[..., self.box[0], self.box[1]]


def _match_face(footage: Footage, expected: np.ndarray) -> list[np.ndarray | None]:
    """For each expected set of landmarks, those of the face found there."""
    matches: list[np.ndarray | None] = []
    for frame, points in enumerate(expected):
        present = [track.at(frame) for track in footage.tracks if frame in track.frames]
        scores = [overlap(bounding_box(points), bounding_box(other)) for other in present]
        matches.append(
            present[int(np.argmax(scores))] if max(scores, default=0) > SAME_FACE_OVERLAP else None
        )
    return matches
