"""The default system: a linear probe on frozen DINOv2 features, plus a small network for local traces."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from pydantic import TypeAdapter
from sklearn.linear_model import Ridge
from torch import Tensor

from faceward_core.morph.faces import Face
from faceward_core.morph.systems.branches import (
    FeatureSpec,
    FrozenFeatures,
    LocalNet,
    face_window,
    standardised,
)
from faceward_core.morph.systems.cnn import picture_batches
from faceward_core.morph.systems.interface import State

# No single feature may decide, however strange the photo: each counts for at most this many deviations.
_LIMIT = 5.0
_PENALTY_PER_FEATURE = 0.25
# The probe aims at plus or minus this. It then has about twice the say of the local branch's logit, which
# is sharper on a familiar camera but takes everything from a strange one for bona fide.
_TARGET = 16.0
# A file without `features` was made with these.
_UNNAMED_FEATURES = {"size": "small", "first_block": 0}
_SCALE = ":scale"


@dataclass(frozen=True)
class Probe:
    centre: np.ndarray
    spread: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, is_morph: np.ndarray, importance: np.ndarray) -> Self:
        """Overwrites `features`, which can take gigabytes."""
        centre = features.mean(axis=0)
        features -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features)) + np.float32(1e-4)
        features /= spread
        features.clip(-_LIMIT, _LIMIT, out=features)
        features *= importance
        targets = np.where(is_morph, _TARGET, -_TARGET).astype(np.float32)
        fitted = Ridge(_PENALTY_PER_FEATURE * len(importance), copy_X=False).fit(features, targets)
        return cls(centre, spread, fitted.coef_ * importance, np.atleast_1d(fitted.intercept_))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self._standard(features) @ self.weights + self.bias

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """How far the features lie from those trained on: the logarithm of their mean square, so about 0 there."""
        return np.log(np.square(self._standard(features)).mean(axis=1))

    def _standard(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.centre) / self.spread).clip(-_LIMIT, _LIMIT)


class DefaultSystem:
    def __init__(self, local: LocalNet, frozen: FrozenFeatures, probe: Probe, device: torch.device) -> None:
        self.local, self.frozen, self.probe, self.device = local.to(device).eval(), frozen, probe, device

    def score(self, faces: Sequence[Face]) -> np.ndarray:
        return self.score_and_novelty(faces)[0]

    def score_and_novelty(self, faces: Sequence[Face]) -> tuple[np.ndarray, np.ndarray]:
        """A score is the sum of the two branches'."""
        scores, novelty = [], []
        for pictures in picture_batches(faces, self.device):
            evidence = self._evidence(pictures)
            window = face_window(evidence.shape[-1])
            local = (evidence * window).sum(dim=(1, 2)) / window.sum()
            features = self.frozen(pictures).cpu().numpy()
            scores.append(self.probe(features) + local.numpy())
            novelty.append(self.probe.novelty(features))
        return np.concatenate(scores).astype(float), np.concatenate(novelty).astype(float)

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
        return {"kind": "default", "features": asdict(self.frozen.spec)}, arrays

    @classmethod
    def from_state(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        local = LocalNet(pretrained=False)
        local.load_state_dict(
            {name: torch.tensor(arrays[name] * arrays.get(name + _SCALE, 1)) for name in local.state_dict()}
        )
        frozen = FrozenFeatures(
            TypeAdapter(FeatureSpec).validate_python(settings.get("features", _UNNAMED_FEATURES)), device
        )
        probe = Probe(*(arrays[f"probe.{name}"] for name in Probe.__dataclass_fields__))
        if probe.weights.shape != frozen.importance.shape:
            raise ValueError("the probe does not fit its features")
        return cls(local, frozen, probe, device)
