"""What a detection system offers, and how a network's system gets its pictures."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from faceward_core.morph.backbones import as_pictures, stacked_crops
from faceward_core.morph.faces import Face
from faceward_core.progress import steps

State = tuple[dict[str, Any], dict[str, np.ndarray]]
"""Settings that JSON can hold, with the system's `kind` among them, and arrays."""
_BATCH = 4


class System(Protocol):
    def score(self, faces: Sequence[Face]) -> np.ndarray:
        """One number a face, higher for a morph."""

    def state(self) -> State:
        """All that is needed to rebuild the system. The tables do without it."""


def picture_batches(faces: Sequence[Face], device: torch.device) -> Iterator[Tensor]:
    for start in steps(range(0, len(faces), _BATCH), "Scoring"):
        yield as_pictures(stacked_crops(faces, range(len(faces))[start : start + _BATCH]).to(device))


def arrays_of(network: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().contiguous().numpy() for name, tensor in network.state_dict().items()}
