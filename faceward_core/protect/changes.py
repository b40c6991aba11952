"""From a perturber's output on crops to the change for each frame: only the change is resampled."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing, crop_window, map_points, paste_crop, scaling, shifting
from faceward_core.faces.crops import Crops
from faceward_core.faces.footage import Footage
from faceward_core.faces.shape import bounding_box, overlap, pixel_window
from faceward_core.media.pictures import Picture
from faceward_core.media.pixels import shrink
from faceward_core.media.planes import Change
from faceward_core.protect.perturber import Budget, Perturber

BATCH_FRAMES = 8
# The share of a crop's width over which the change fades out, so that it leaves no square.
FEATHER = 0.06
# The canvas has at least this many pixels to each of a crop, or else the picture's own.
CANVAS_DETAIL = 2.5


class Changes:
    """The changes for some tracks of a video. `share` weakens them."""

    def __init__(
        self,
        footage: Footage,
        tracks: Sequence[int],
        perturber: Perturber,
        device: torch.device,
        share: float = 1.0,
    ) -> None:
        self.footage, self.device = footage, device
        self.perturber = perturber.to(device)
        self.tracks = {number: footage.tracks[number] for number in tracks}
        centres = (torch.arange(perturber.framing.size, device=device) + 0.5) / perturber.framing.size
        ramp = (torch.minimum(centres, 1 - centres) / FEATHER).clamp(max=1)
        self.gain = ramp[:, None] * ramp * (255 * share)

    def __call__(self, pictures: Iterable[Picture], start: int = 0) -> Iterator[list[Change]]:
        numbered = enumerate(pictures, start)
        while batch := list(islice(numbered, BATCH_FRAMES)):
            yield from self._batch(batch)

    @torch.no_grad()
    def _batch(self, batch: Sequence[tuple[int, Picture]]) -> list[list[Change]]:
        first, last = batch[0][0], batch[-1][0]
        near = {
            n: track.frames
            for n, track in self.tracks.items()
            if track.start <= last and first < track.frames.stop
        }
        present = [[number for number, frames in near.items() if frame in frames] for frame, _ in batch]
        if not any(present):
            return [[] for _ in batch]
        faces = Crops.join(
            _cut(picture, self.tracks[n].at(frame), self.perturber.framing, self.footage.face_id(n, frame))
            for (frame, picture), numbers in zip(batch, present, strict=True)
            for n in numbers
        )
        levels = self.perturber(faces.frames(self.device)) * self.gain
        if not levels.isfinite().all():
            raise InputError(
                self.footage.path, f"training {self.perturber.method} diverged; try another seed"
            )
        height, width = batch[0][1].shape[:2]
        rows = torch.arange(len(faces)).split([len(numbers) for numbers in present])
        budget = self.perturber.budget
        return [
            [
                frame_change(faces[group], levels[group], budget, height, width)
                for group in _touching(own.tolist(), faces, height, width)
            ]
            for own in rows
        ]


def _cut(picture: Picture, landmarks: np.ndarray, framing: Framing, face_id: int) -> Crops:
    """`Crops.cut`, from a window that is first shrunk the quick way to about twice the crop's size."""
    matrix = framing.fit(landmarks)
    rows, columns = crop_window(matrix, framing.size, *picture.shape[:2])
    factor = max(1, math.ceil(0.4 / np.hypot(*matrix[0, :2])))
    to_small = scaling(1 / factor) @ shifting(-columns.start, -rows.start)
    crop = Crops.cut(
        shrink(picture[rows, columns], factor), map_points(to_small, landmarks), framing, face_id
    )
    return replace(crop, landmarks=torch.tensor(landmarks)[None], matrices=torch.from_numpy(matrix)[None])


def _touching(numbers: Sequence[int], faces: Crops, height: int, width: int) -> list[list[int]]:
    """Faces whose windows meet share a canvas and its budget. The space between the others is left alone."""
    if len(numbers) == 1:
        return [list(numbers)]
    groups: list[tuple[list[int], np.ndarray]] = []
    for number in numbers:
        rows, columns = crop_window(faces.matrices[number].numpy(), faces.pixels.shape[-1], height, width)
        # A margin, since neighbouring pixels share their colour samples.
        members, box = (
            [number],
            np.array([columns.start - 1, rows.start - 1, columns.stop + 1, rows.stop + 1]),
        )
        while (
            met := next((at for at, (_, other) in enumerate(groups) if overlap(box, other)), None)
        ) is not None:
            others, other = groups.pop(met)
            members, box = others + members, bounding_box(np.array([box, other]))
        groups.append((members, box))
    return [members for members, _ in groups]


def frame_change(faces: Crops, levels: Tensor, budget: Budget, height: int, width: int) -> Change:
    """Lay each face's change onto one canvas, and hold that canvas to the budget.

    For large faces the canvas is coarser than the picture. Enlarging it only averages, so the budget still holds.
    """
    matrices, size = faces.matrices.numpy(), levels.shape[-1]
    windows = [crop_window(matrix, size, height, width) for matrix in matrices]
    top, left = (min(window[axis].start for window in windows) for axis in (0, 1))
    bottom, right = (max(window[axis].stop for window in windows) for axis in (0, 1))
    step = max(1, int(1 / (CANVAS_DETAIL * np.hypot(*matrices[:, 0, :2].T).max())))
    to_canvas = scaling(1 / step) @ shifting(-left, -top)
    shape = math.ceil((bottom - top) / step), math.ceil((right - left) / step)
    canvas, regions = levels.new_zeros(3, *shape), levels.new_zeros(2 * len(faces), *shape)
    for face, matrix in enumerate(matrices @ np.linalg.inv(to_canvas)):
        rows, columns = crop_window(matrix, size, *shape)
        mask = faces.pixels[face, 3:].to(levels.device) / 255
        pasted = paste_crop(torch.cat([levels[face], mask]), matrix, (rows, columns))
        canvas[:, rows, columns] += pasted[:3]
        # "Over the face" can mean its outline or its box; the budget holds for both.
        regions[2 * face, rows, columns] = pasted[3]
        box = bounding_box(map_points(to_canvas, faces.landmarks[face].numpy()))
        regions[2 * face + 1][pixel_window(box, *shape)] = 1
    canvas = budget.enforce(canvas, regions)
    if step > 1:
        canvas = functional.interpolate(canvas[None], scale_factor=step, mode="bilinear")[0]
    return Change(np.s_[top:bottom, left:right], canvas[:, : bottom - top, : right - left].cpu().numpy())
