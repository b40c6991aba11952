"""Aligned crops with their masks and landmarks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from faceward_core.cache import Content, cache_key, cached
from faceward_core.errors import InputError
from faceward_core.faces.alignment import Framing, cut_crop, map_points
from faceward_core.faces.shape import face_mask

CROPS_FORMAT = 1


class Frames(NamedTuple):
    """Faces as they are in the video: floats in 0..1, as (batch, channels, size, size)."""

    faces: Tensor
    masks: Tensor
    ids: np.ndarray
    """One number a face, which rises by one along a track. Not a tensor, which DDP would move to the GPU."""


@dataclass(frozen=True)
class Crops:
    pixels: Tensor
    """(faces, 4, size, size) uint8: red, green, blue and the mask."""
    landmarks: Tensor
    """(faces, 68, 2) in the source picture."""
    matrices: Tensor
    """(faces, 3, 3) from the source picture to the crop."""
    ids: Tensor
    """See `Footage.face_id`."""

    @classmethod
    def cut(cls, picture: np.ndarray, landmarks: np.ndarray, framing: Framing, face_id: int = 0) -> "Crops":
        matrix = framing.fit(landmarks)
        mask = torch.from_numpy(face_mask(map_points(matrix, landmarks), framing.size, framing.size))
        pixels = torch.cat([cut_crop(picture, matrix, framing.size), (mask[None] * 255).round().byte()])
        points = torch.tensor(landmarks, dtype=torch.float32)
        return cls(pixels[None], points[None], torch.from_numpy(matrix)[None], torch.tensor([face_id]))

    @classmethod
    def join(cls, parts: Iterable["Crops"]) -> "Crops":
        return cls(*map(torch.cat, zip(*(part.tensors().values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, chosen: Tensor | slice | Sequence[int]) -> "Crops":
        return Crops(*(tensor[chosen] for tensor in self.tensors().values()))

    def frames(self, device: torch.device | str = "cpu") -> Frames:
        return as_frames(self.pixels.to(device), self.ids.numpy())

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def as_frames(pixels: Tensor, ids: np.ndarray) -> Frames:
    values = pixels / 255
    return Frames(values[:, :3], values[:, 3:], ids)


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    save_file({name: one.contiguous() for name, one in tensors.items()}, path, {"format": str(CROPS_FORMAT)})


def load_crops(path: Path, framing: Framing) -> Crops:
    """A file of crops that are ready to train on, at the framing's size."""
    try:
        crops = Crops(**load_file(path))
    except (SafetensorError, TypeError) as error:
        raise InputError(path, "is not a file of crops") from error
    if crops.pixels.shape[-1] == framing.size:
        return crops
    return replace(
        crops, pixels=functional.interpolate(crops.pixels, framing.size, mode="bilinear", antialias=True)
    )


def cached_crops(key: Sequence[object], cut: Callable[[], Crops]) -> Crops:
    return cached_tensors(key, lambda: cut().tensors(), Crops)


def cached_tensors(
    key: Sequence[object], compute: Callable[[], dict[str, Tensor]], kind: Callable[..., Content]
) -> Content:
    """The one cache of crops, for videos, photos and portraits. `kind` takes the tensors by name."""
    name = f"{cache_key(CROPS_FORMAT, *key)}.safetensors"
    return cached(
        "crops", name, lambda entry: save_tensors(compute(), entry), lambda entry: kind(**load_file(entry))
    )
