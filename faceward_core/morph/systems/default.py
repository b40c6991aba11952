"""The default system: a linear probe on frozen DINOv2 features, plus a small network for local traces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from faceward_core.morph.faces import Face
from faceward_core.morph.systems.branches import FrozenFeatures, LocalNet, face_window, standardised
from faceward_core.morph.systems.cnn import picture_batches
from faceward_core.morph.systems.interface import State

# No single feature may decide, however strange the photo: each counts for at most this many deviations.
_LIMIT = 5.0
_INVERSE_PENALTY = 1e-3
_SCALE = ":scale"


@dataclass(frozen=True)
class Probe:
    centre: np.ndarray
    spread: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, is_morph: np.ndarray) -> Self:
        """Overwrites `features`, which can take gigabytes."""
        centre, importance = features.mean(axis=0), FrozenFeatures.importance.numpy()
        features -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features)) + np.float32(1e-4)
        features /= spread
        features.clip(-_LIMIT, _LIMIT, out=features)
        features *= importance
        fitted = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300, tol=3e-4).fit(features, is_morph)
        return cls(centre, spread, (fitted.coef_[0] * importance).astype(np.float32), fitted.intercept_)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.centre) / self.spread).clip(-_LIMIT, _LIMIT) @ self.weights + self.bias


class DefaultSystem:
    def __init__(self, local: LocalNet, probe: Probe, device: torch.device) -> None:
        self.local, self.probe, self.device = local.to(device).eval(), probe, device
        self.frozen = FrozenFeatures().to(device)

    def score(self, faces: Sequence[Face]) -> np.ndarray:
        """The sum of the two branches' logits."""
        scores = []
        for pictures in picture_batches(faces, self.device):
            evidence = self._evidence(pictures)
            window = face_window(evidence.shape[-1])
            local = (evidence * window).sum(dim=(1, 2)) / window.sum()
            scores.append(self.probe(self.frozen(pictures).cpu().numpy()) + local.numpy())
        return np.concatenate(scores).astype(float)

    def heat_map(self, face: Face) -> np.ndarray:
        """The local branch's logits, faded where they do not count."""
        evidence = self._evidence(next(picture_batches([face], self.device)))[0]
        return (evidence * face_window(len(evidence))).numpy()

    @torch.inference_mode()
    def _evidence(self, pictures: Tensor) -> Tensor:
        plain, mirrored = self.local(standardised(torch.cat([pictures, pictures.flip(3)]))).chunk(2)
        return ((plain + mirrored.flip(2)) / 2).cpu()

    def state(self) -> State:
        """Convolutions are stored in 8 bits with a scale for each filter. DINOv2 is not stored."""
        arrays = {f"probe.{name}": values for name, values in vars(self.probe).items()}
        for name, tensor in self.local.state_dict().items():
            values = tensor.cpu().contiguous().numpy()
            if values.ndim == 4:
                scale = np.abs(values).max(axis=(1, 2, 3), keepdims=True).clip(1e-12) / 127
                arrays[name + _SCALE], values = scale, np.rint(values / scale).astype(np.int8)
            arrays[name] = values
        return {"kind": "default"}, arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], device: torch.device) -> Self:
        local = LocalNet(pretrained=False)
        local.load_state_dict(
            {name: torch.tensor(arrays[name] * arrays.get(name + _SCALE, 1)) for name in local.state_dict()}
        )
        return cls(local, Probe(*(arrays[f"probe.{name}"] for name in Probe.__dataclass_fields__)), device)
