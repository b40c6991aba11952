"""Check that a swapper learned to swap. Nothing can be concluded from one that did not."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from faceward_core.faces.crops import Frames
from faceward_core.faces.motion import move
from faceward_core.swap.network import AnySwapper

MIN_FOLLOWING = 0.5
MIN_LIKENESS = 0.2
# A nudge inside the range that every forger's augmentation covers.
NUDGE = 0.03


@dataclass(frozen=True)
class Competence:
    follows_input: float
    """The correlation between how the swap should change when its input moves and how it does. A fixed
    picture scores 0."""
    looks_like_target: float
    """1 if the swap's features are those of B's average face, and -1 if they are still A's."""
    learned_to_swap: bool


@torch.no_grad()
def competence(swapper: AnySwapper, a: Frames, b: Frames) -> Competence:
    swapped = swapper.face(a.faces, "b")
    directions = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]], device=swapped.device)
    shifts = NUDGE * directions[torch.arange(len(swapped)) % 4]
    nudge = partial(move, degrees=torch.zeros_like(shifts[:, 0]), shift=shifts)
    inside = (a.masks.mean(0) * b.masks.mean(0) > 0.5).expand(3, -1, -1)
    actual, wanted = swapper.face(nudge(a.faces), "b") - swapped, nudge(swapped) - swapped
    following = _correlation(actual[:, inside], wanted[:, inside])
    result, face_a, face_b = (_shading(faces.mean(0), inside) for faces in (swapped, a.faces, b.faces))
    # All faces correlate well, so the lead is taken as a share of how much these two differ.
    difference = max(1 - _correlation(face_a, face_b), 1e-3)
    likeness = (_correlation(result, face_b) - _correlation(result, face_a)) / difference
    return Competence(following, likeness, following >= MIN_FOLLOWING and likeness >= MIN_LIKENESS)


def _shading(face: Tensor, inside: Tensor) -> Tensor:
    """Without the mean colour, which swappers take over from their input."""
    values = face[inside].view(3, -1)
    return values - values.mean(1, keepdim=True)


def _correlation(first: Tensor, second: Tensor) -> float:
    return float(torch.cosine_similarity(first.flatten(), second.flatten(), dim=0))
