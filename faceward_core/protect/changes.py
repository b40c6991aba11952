"""From a perturber's output on crops to the change for each frame: only the change is resampled."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing, crop_window, map_points, paste_crop, scaling, shifting
from faceward_core.faces.crops import Crops, Frames
from faceward_core.faces.footage import Footage
from faceward_core.faces.shape import bounding_box, overlap, pixel_window
from faceward_core.media.pictures import Picture
from faceward_core.media.pixels import shrink
from faceward_core.media.planes import Change
from faceward_core.media.video import probe
from faceward_core.protect.perturber import Budget, Perturber
from faceward_core.protect.sight import TICKS_PER_SECOND, Faces, Sight

BATCH_FRAMES = 8
# The share of a crop's width over which the change fades out, so that it leaves no square.
FEATHER = 0.06
# The canvas has at least this many pixels to each of a crop, or else the picture's own.
CANVAS_DETAIL = 2.5
# On a face's first frame, a change has no opposite before it, and shows as a steady one would.
ONSET = 0.5
# A repeated frame differs from the first by less than this share of its brightness, after encoding. A face that
# stands still for longer than so many seconds is no repeat, and needs its flicker.
REPEAT_SHARE, LONGEST_REPEAT = 0.004, 0.09


class _Shown(NamedTuple):
    frame: int
    picture: Picture
    faces: dict[int, np.ndarray]
    """Landmarks by track."""


class Changes:
    """The changes for some tracks of a video, each within the perturber's budget."""

    def __init__(
        self, footage: Footage, tracks: Sequence[int], perturber: Perturber, device: torch.device
    ) -> None:
        self.footage, self.device, self.budget = footage, device, perturber.budget
        self.perturber = perturber.for_video(footage.key).to(device)
        self.tracks = {number: footage.tracks[number] for number in tracks}
        centres = (torch.arange(perturber.framing.size, device=device) + 0.5) / perturber.framing.size
        ramp = (torch.minimum(centres, 1 - centres) / FEATHER).clamp(max=1)
        self.fade = ramp[:, None] * ramp
        self.sight = None
        if self.budget.sight:
            info = probe(footage.path)
            self.sight = Sight(self.budget.sight, perturber.framing, device, float(info.rate), info.transfer)
        self._shares, self._faces = 0.0, 0

    @property
    def share(self) -> float:
        """How much of the perturber's changes so far the limits of sight let through, on average."""
        return self._shares / self._faces if self._faces else 1.0

    def __call__(self, pictures: Iterable[Picture]) -> Iterator[list[Change]]:
        numbered, repeats = enumerate(pictures), _Repeats()
        changes: list[Change] = []
        while batch := list(islice(numbered, BATCH_FRAMES)):
            first, last = batch[0][0], batch[-1][0]
            near = {n: one for n, one in self.tracks.items() if one.start <= last and first < one.frames.stop}
            shown = [
                _Shown(frame, picture, {n: one.at(frame) for n, one in near.items() if frame in one.frames})
                for frame, picture in batch
            ]
            again = [
                self.perturber.follows_time and repeats(one, self.footage.times[one.frame]) for one in shown
            ]
            fresh = iter(
                self._batch([one for one, repeated in zip(shown, again, strict=True) if not repeated])
            )
            for repeated in again:
                yield (changes := changes if repeated else next(fresh))

    @torch.no_grad()
    def _batch(self, batch: Sequence[_Shown]) -> list[list[Change]]:
        if not any(one.faces for one in batch):
            return [[] for _ in batch]
        faces = Crops.join(
            _cut(picture, landmarks, self.perturber.framing, self._face_id(number, frame))
            for frame, picture, present in batch
            for number, landmarks in present.items()
        )
        frames = faces.frames(self.device)
        changes = self.perturber(frames) * self.fade
        if not changes.isfinite().all():
            raise InputError(
                self.footage.path, f"training {self.perturber.method} diverged; try another seed"
            )
        levels = 255 * self._within_sight(batch, faces, frames, changes)
        height, width = batch[0].picture.shape[:2]
        return [
            [
                frame_change(faces[group], levels[group], self.budget, height, width)
                for group in _touching(own.tolist(), faces, height, width)
            ]
            for own in torch.arange(len(faces)).split([len(one.faces) for one in batch])
        ]

    def _face_id(self, track: int, frame: int) -> int:
        if self.perturber.follows_time:
            # Containers round their timestamps, to a millisecond at worst.
            frame = int((self.footage.times[frame] + 0.002) * TICKS_PER_SECOND)
        return self.footage.face_id(track, frame)

    def _within_sight(self, batch: Sequence[_Shown], crops: Crops, frames: Frames, changes: Tensor) -> Tensor:
        if self.sight is None:
            return changes
        faces, framing = Faces.within(frames.faces, frames.masks), self.perturber.framing
        shares = self.sight.allowed(faces, changes, framing.face_widths(crops.matrices.numpy()))
        self._shares, self._faces = self._shares + float(shares.sum()), self._faces + len(shares)
        shares[[one.frame == self.tracks[n].start for one in batch for n in one.faces]] *= ONSET
        return changes * shares[:, None, None, None]


class _Repeats:
    """Tells frames that only repeat an earlier one, as after a conversion to a higher rate."""

    def __init__(self) -> None:
        self.since, self.numbers = -math.inf, set[int]()
        self.looks: list[tuple[tuple[slice, slice], np.ndarray]] = []

    def __call__(self, shown: _Shown, time: float) -> bool:
        picture = shown.picture
        if (
            time - self.since < LONGEST_REPEAT
            and shown.faces.keys() == self.numbers
            and all(
                np.abs(picture[window] - look).mean() < REPEAT_SHARE * look.mean()
                for window, look in self.looks
            )
        ):
            return True
        self.since, self.numbers, self.looks = time, set(shown.faces), []
        for landmarks in shown.faces.values():
            rows, columns = pixel_window(bounding_box(landmarks), *picture.shape[:2])
            step = max(1, (columns.stop - columns.start) // 32)
            window = np.s_[rows.start : rows.stop : step, columns.start : columns.stop : step]
            self.looks.append((window, picture[window].astype(np.int16)))
        return False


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
    # Where two outlines hold one face, each change alone fills the limits.
    if budget.sight and len(faces) > 1:
        canvas /= regions[::2].sum(0).clamp(min=1)
    canvas = budget.enforce(canvas, regions)
    if step > 1:
        canvas = functional.interpolate(canvas[None], scale_factor=step, mode="bilinear")[0]
    return Change(np.s_[top:bottom, left:right], canvas[:, : bottom - top, : right - left].cpu().numpy())
