"""From a perturber's output on crops to the change for each frame: only the change is resampled."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from faceward_core.errors import InputError
from faceward_core.faces.alignment import crop_window, paste_crop
from faceward_core.faces.crops import Crops
from faceward_core.faces.footage import Footage
from faceward_core.faces.shape import bounding_box, pixel_window
from faceward_core.media.planes import Change
from faceward_core.protect.perturber import Budget, Perturber

BATCH_FRAMES = 8
# The share of a crop's width over which the change fades out, so that it leaves no square.
FEATHER = 0.06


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

    def __call__(self, pictures: Iterable[np.ndarray], start: int = 0) -> Iterator[Change | None]:
        numbered = enumerate(pictures, start)
        while batch := list(islice(numbered, BATCH_FRAMES)):
            yield from self._batch(batch)

    @torch.no_grad()
    def _batch(self, batch: Sequence[tuple[int, np.ndarray]]) -> list[Change | None]:
        present = [
            [number for number, track in self.tracks.items() if frame in track.frames] for frame, _ in batch
        ]
        if not any(present):
            return [None] * len(batch)
        faces = Crops.join(
            Crops.cut(
                picture, self.tracks[n].at(frame), self.perturber.framing, self.footage.face_id(n, frame)
            )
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
            frame_change(faces[own], levels[own], budget, height, width) if len(own) else None for own in rows
        ]


def frame_change(faces: Crops, levels: Tensor, budget: Budget, height: int, width: int) -> Change:
    """Lay each face's change onto one canvas, and hold that canvas to the budget."""
    matrices = faces.matrices.numpy()
    windows = [crop_window(matrix, levels.shape[-1], height, width) for matrix in matrices]
    top, left = (min(window[axis].start for window in windows) for axis in (0, 1))
    bottom, right = (max(window[axis].stop for window in windows) for axis in (0, 1))
    canvas = levels.new_zeros(3, bottom - top, right - left)
    regions = levels.new_zeros(2 * len(faces), *canvas.shape[1:])
    for face, (rows, columns) in enumerate(windows):
        place = np.s_[..., rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
        mask = faces.pixels[face, 3:].to(levels.device) / 255
        pasted = paste_crop(torch.cat([levels[face], mask]), matrices[face], (rows, columns))
        canvas[place] += pasted[:3]
        # "Over the face" can mean its outline or its box; the budget holds for both.
        regions[2 * face][place] = pasted[3]
        box = bounding_box(faces.landmarks[face].numpy() - [left, top])
        regions[2 * face + 1][pixel_window(box, *canvas.shape[1:])] = 1
    return Change((slice(top, bottom), slice(left, right)), budget.enforce(canvas, regions).cpu().numpy())
