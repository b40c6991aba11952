"""Check that a swapper learned to swap. Nothing can be concluded from one that did not. It needs no download."""

import functools
from dataclasses import dataclass

import dlib
import numpy as np
import torch
from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import full_precision
from faceward_core.faces.crops import Frames
from faceward_core.faces.motion import move
from faceward_core.swap.network import AnySwapper

MIN_FOLLOWING = 0.5
MIN_LIKENESS = 0.4
# A swap must be this clear a face, or, where the source is turned or dim, nearly as clear as that.
MIN_CLARITY, SHARE_OF_SOURCE = 1.0, 0.75
# A nudge inside the range that every forger's augmentation covers.
NUDGE = 0.03
_SIDE = 64
# B's looks are the span of this many components of this many views.
_COMPONENTS, _VIEWS = 64, 300
_hog = functools.cache(dlib.get_frontal_face_detector)


@dataclass(frozen=True)
class Competence:
    follows_input: float
    """The correlation between how the swap should change when its input moves and how it does. A fixed
    picture scores 0."""
    looks_like_target: float
    """Of the features that set A apart from any view of B, the share that the swap has lost. A copy scores 0."""
    clarity: float
    """The margin by which HOG, which goes by edges, takes the swap for a face. A photo has about 1.5, a blur 0.4."""
    learned_to_swap: bool


@torch.no_grad()
def competence(swapper: AnySwapper, a: Frames, b: Frames) -> Competence:
    directions = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]], device=a.faces.device)
    shifts = NUDGE * directions[torch.arange(len(a.faces)) % 4]
    nudge = functools.partial(move, degrees=torch.zeros_like(shifts[:, 0]), shift=shifts)
    with full_precision(a.faces.device):
        swapped, moved = swapper.face(a.faces, "b"), swapper.face(nudge(a.faces), "b")
    inside = (a.masks.mean(0) * b.masks.mean(0) > 0.5)[0]
    actual, wanted = ((after - swapped)[..., inside].flatten() for after in (moved, nudge(swapped)))
    following = float(torch.cosine_similarity(actual, wanted, dim=0))
    likeness = _likeness(swapped.cpu(), a.faces.cpu(), b.faces.cpu(), inside.cpu())
    # Some swappers draw only inside the mask, and others' outlines differ from A's.
    clarity = max(_clarity(swapped), _clarity(torch.lerp(a.faces, swapped, a.masks)))
    clear = clarity >= max(0, min(MIN_CLARITY, SHARE_OF_SOURCE * _clarity(a.faces)))
    # HOG evens out contrast, so it also takes the blur of a very clear face for one.
    clear &= _sharpness(swapped) >= SHARE_OF_SOURCE * min(_sharpness(a.faces), _sharpness(b.faces))
    return Competence(
        following, likeness, clarity, following >= MIN_FOLLOWING and likeness >= MIN_LIKENESS and clear
    )


def _likeness(swapped: Tensor, a: Tensor, b: Tensor, inside: Tensor) -> float:
    # Away from the outline, which a swap takes from A.
    core = functional.avg_pool2d(_grey(inside[None, None].float()), 7, 1, 3)[0, 0] > 0.99

    def features(faces: Tensor) -> Tensor:
        """Without the light, which a swap also takes from A."""
        fine, broad = (gaussian_blur2d(_grey(faces) + 0.05, 15, (sigma, sigma)).log() for sigma in (0.7, 3.0))
        values = (fine - broad)[:, 0, core]
        return functional.normalize(values - values.mean(1, keepdim=True))

    dice = torch.rand(_VIEWS, 4, generator=torch.Generator().manual_seed(0)) * 2 - 1
    views = move(
        _grey(b)[torch.arange(_VIEWS) % len(b)], 10 * dice[:, 0], 0.05 * dice[:, 1:3], 1 + 0.05 * dice[:, 3]
    )
    looks = torch.linalg.svd(features(views), full_matrices=False).Vh[:_COMPONENTS]
    left, own = (float((1 - (features(faces) @ looks.T).square().sum(1)).mean()) for faces in (swapped, a))
    return 1 - left / max(own, 1e-3)


def _sharpness(faces: Tensor) -> float:
    """Fine detail against broad, in the middle of the face."""
    grey = _grey(faces)
    fine, middle, broad = (
        gaussian_blur2d(grey, 15, (sigma, sigma))[..., 16:52, 16:48] for sigma in (0.6, 1.2, 3.0)
    )
    return float((fine - middle).norm() / (middle - broad).norm().clamp(min=1e-6))


def _clarity(faces: Tensor) -> float:
    padded = functional.pad(_grey(faces[:: -(-len(faces) // 8)]), [_SIDE // 4] * 4, mode="replicate").cpu()
    pictures = (functional.interpolate(padded, scale_factor=2, mode="bicubic").clamp(0, 1) * 255).byte()
    return float(
        np.median([max(_hog().run(picture[0].numpy(), 0, -2)[1], default=-2) for picture in pictures])
    )


def _grey(faces: Tensor) -> Tensor:
    return functional.interpolate(faces.mean(1, keepdim=True).cpu(), _SIDE, mode="bilinear", antialias=True)
