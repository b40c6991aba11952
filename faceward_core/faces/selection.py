"""Decide which crops belong in a training set."""

import numpy as np
import torch
from kornia.filters import laplacian
from torch import Tensor

from faceward_core.faces.alignment import map_points
from faceward_core.faces.crops import Crops
from faceward_core.faces.footage import IDS_PER_TRACK
from faceward_core.faces.identity import SAME_PERSON_DISTANCE, Recogniser

# A crop is blurry when it has less than this share of the typical crop's fine detail.
MIN_SHARPNESS = 0.35
# The recogniser is slow, and a track shows one person, so a few crops speak for it.
SAMPLES_PER_TRACK = 3


def sharp(crops: Crops) -> Tensor:
    """Which crops are not much blurrier than the others."""
    detail = []
    for start in range(0, len(crops), 256):
        faces, masks, _ = crops[start : start + 256].frames()
        detail.append((laplacian(faces.mean(1, keepdim=True), 3).square() * masks).mean((1, 2, 3)))
    energy = torch.cat(detail)
    return energy >= MIN_SHARPNESS * energy.median()


def main_person(crops: Crops, recogniser: Recogniser) -> Tensor:
    """Which crops show the person who appears in most of them."""
    _, track_of, lengths = (crops.ids // IDS_PER_TRACK).unique(return_inverse=True, return_counts=True)
    points = torch.stack([embed(crops[track_of == track], recogniser) for track in range(len(lengths))])
    alike = torch.cdist(points, points) < SAME_PERSON_DISTANCE
    return alike[(alike * lengths).sum(1).argmax()][track_of]


def embed(track: Crops, recogniser: Recogniser) -> Tensor:
    """Who the crops of one track show."""
    embeddings = []
    for pick in np.unique(np.linspace(0, len(track) - 1, SAMPLES_PER_TRACK).astype(int)):
        landmarks = map_points(track.matrices[pick].numpy(), track.landmarks[pick].numpy())
        embeddings.append(recogniser.embed(track.pixels[pick, :3].permute(1, 2, 0).numpy(), landmarks))
    return torch.from_numpy(np.mean(embeddings, 0))
