"""Pair look-alikes, as an attacker would."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from faceward_core.media.pixels import resize
from faceward_core.morph.backbones import DINOV2, as_pictures, imagenet_normalised, make_backbone
from faceward_core.morph.making.framing import head
from faceward_core.morph.making.warping import Portrait
from faceward_core.morph.samples import dev_people
from faceward_core.progress import steps

_SIDE = 126


@torch.inference_mode()
def appearance(framed: Sequence[Portrait], device: torch.device) -> np.ndarray:
    """DINOv2 features, which stand in for a face recogniser's."""
    network = make_backbone(DINOV2["small"], img_size=_SIDE).to(device).eval()
    crops = torch.from_numpy(np.stack([resize(head(portrait).pixels, _SIDE, _SIDE) for portrait in framed]))
    batches = steps(crops.split(16), "Comparing faces", -(-len(crops) // 16))
    features = torch.cat([network(imagenet_normalised(as_pictures(batch.to(device)))) for batch in batches])
    return torch.nn.functional.normalize(features).cpu().numpy()


def pair_photos(
    framed: Sequence[Portrait], people: Sequence[str], features: np.ndarray, count: int, seed: int
) -> list[tuple[int, int]]:
    """Up to `count` pairs of photos: everyone's closest look-alike first, then everyone's next.

    Partners come from the same side of the default split, which would otherwise discard 3 morphs in 8.
    """
    rng = np.random.default_rng(seed)
    names = sorted(set(people))
    photos = [np.flatnonzero(np.array(people) == name) for name in names]
    looks = np.array([features[indices].mean(axis=0) for indices in photos])
    in_dev = np.isin(names, list(dev_people(names)))
    waiting = {
        int(person): [
            int(other)
            for other in np.linalg.norm(looks - looks[person], axis=1).argsort(kind="stable")
            if other != person and in_dev[other] == in_dev[person]
        ]
        for person in rng.permutation(len(names))
    }
    pairs: list[tuple[int, int]] = []
    while len(pairs) < count and any(waiting.values()):
        for person, others in waiting.items():
            if others:
                partner = others.pop(0)
                waiting[partner].remove(person)
                choices = product([rng.choice(photos[person])], photos[partner])
                first, second = min(
                    choices, key=lambda pair: _shape_distance(framed[pair[0]], framed[pair[1]])
                )
                pairs.append((int(first), int(second)))
    return pairs[:count]


def _shape_distance(first: Portrait, second: Portrait) -> float:
    """Keeps a smile from being mixed with closed lips."""
    return float(np.linalg.norm(first.landmarks[17:] - second.landmarks[17:]))
