"""The default system: a linear probe on frozen DINOv2 features, plus a small network for local traces."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from faceward_core.devices import full_precision
from faceward_core.morph.faces import Face, LabelledFaces
from faceward_core.morph.systems.branches import (
    FeatureSpec,
    LocalNet,
    face_window,
    frozen_features,
    standardised,
)
from faceward_core.morph.systems.interface import State, arrays_of, picture_batches

# No single feature may decide, however strange the photo: each counts for at most this many deviations.
_LIMIT = 5.0
PENALTY_PER_FEATURE = 0.25
# The probe aims at plus or minus this. It then has about twice the say of the local branch's logit, which
# is sharper on a familiar camera but takes everything from a strange one for bona fide.
_TARGET = 16.0
# A probe that is fitted again keeps this share of its weights, and learns what they leave unexplained.
_REMEMBERED = np.float32(0.5)
_SCALE = ":scale"


class Probe(nn.Module):
    """A ridge regression, fitted in closed form."""

    centre: Tensor
    spread: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self, spec: FeatureSpec) -> None:
        super().__init__()
        self.spec, count = spec, len(spec.importance)
        for name, start in {"centre": 0.0, "spread": 1.0, "weights": 0.0}.items():
            self.register_buffer(name, torch.full((count,), start))
        self.register_buffer("bias", torch.zeros(1))

    def fit(self, examples: LabelledFaces) -> None:
        from sklearn.linear_model import Ridge

        device, importance = self.bias.device, self.spec.importance
        # About a gigabyte, so it is changed in place.
        features = np.empty((len(examples.faces), len(importance)), np.float32)
        done = 0
        for pictures in picture_batches(examples.faces, device):
            features[done : done + len(pictures)] = frozen_features(self.spec, device)(pictures).cpu().numpy()
            done += len(pictures)
        centre = features.mean(axis=0)
        features -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features)) + np.float32(1e-4)
        features /= spread
        features.clip(-_LIMIT, _LIMIT, out=features)
        earlier = _REMEMBERED * (self.weights / self.spread).cpu().numpy() * spread
        targets = np.where(examples.is_morph, _TARGET, -_TARGET).astype(np.float32) - features @ earlier
        features *= importance
        ridge = Ridge(PENALTY_PER_FEATURE * len(importance), copy_X=False).fit(features, targets)
        fitted = {
            "centre": centre,
            "spread": spread,
            "weights": earlier + ridge.coef_ * importance,
            "bias": [ridge.intercept_],
        }
        self.load_state_dict({name: torch.tensor(values) for name, values in fitted.items()})

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The score, and the novelty: the logarithm of the features' mean square, so about 0 on familiar photos."""
        return self.score(self.standard_features(pictures))

    def standard_features(self, pictures: Tensor) -> Tensor:
        features = frozen_features(self.spec, pictures.device)(pictures)
        return ((features - self.centre) / self.spread).clamp(-_LIMIT, _LIMIT)

    def score(self, standard: Tensor) -> tuple[Tensor, Tensor]:
        return standard @ self.weights + self.bias, standard.square().mean(1).log()


class DefaultNetwork(nn.Module):
    def __init__(self, features: FeatureSpec, pretrained: bool) -> None:
        super().__init__()
        self.local, self.probe = LocalNet(pretrained), Probe(features)

    def evidence(self, pictures: Tensor) -> Tensor:
        """The local branch's logits, one for every 16 x 16 pixels."""
        plain, mirrored = self.local(standardised(torch.cat([pictures, pictures.flip(3)]))).chunk(2)
        return (plain + mirrored.flip(2)) / 2

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of the two branches' scores, and the novelty."""
        score, novelty = self.probe(pictures)
        return score + self.local_score(pictures), novelty

    def local_score(self, pictures: Tensor) -> Tensor:
        evidence = self.evidence(pictures)
        window = face_window(evidence.shape[-1]).to(evidence.device)
        return (evidence * window).sum((1, 2)) / window.sum()

    def stored_weights(self) -> dict[str, Tensor]:
        """The convolutions as a detector's file holds them."""
        return {
            name: torch.mul(*_eight_bits(weight))
            for name, weight in self.named_parameters()
            if weight.ndim == 4
        }


def _eight_bits(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers, and a scale for each filter."""
    scale = weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
    return (weight / scale).round(), scale


class DefaultSystem:
    def __init__(self, network: DefaultNetwork, device: torch.device) -> None:
        self.network, self.device = network.to(device).eval(), device

    def load_backbone(self) -> None:
        """Now, rather than with the first photo."""
        frozen_features(self.network.probe.spec, self.network.probe.bias.device)

    def score(self, faces: Sequence[Face]) -> np.ndarray:
        return self.score_and_novelty(faces)[0]

    @torch.inference_mode()
    def score_and_novelty(self, faces: Sequence[Face]) -> tuple[np.ndarray, np.ndarray]:
        with full_precision(self.device):
            batches = [torch.stack(self.network(batch)) for batch in picture_batches(faces, self.device)]
        scores, novelty = torch.cat(batches, 1).cpu().double().numpy()
        return scores, novelty

    @torch.inference_mode()
    def evidence_map(self, face: Face) -> np.ndarray:
        return self.network.evidence(next(picture_batches([face], self.device)))[0].cpu().numpy()

    def state(self) -> State:
        """DINOv2 is not stored."""
        arrays = {name.removeprefix("local."): values for name, values in arrays_of(self.network).items()}
        for name in [name for name, values in arrays.items() if values.ndim == 4]:
            whole, scale = _eight_bits(torch.from_numpy(arrays[name]))
            arrays[name], arrays[name + _SCALE] = whole.char().numpy(), scale.numpy()
        return {"kind": "default", "features": asdict(self.network.probe.spec)}, arrays

    @classmethod
    def from_state(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        network = DefaultNetwork(TypeAdapter(FeatureSpec).validate_python(settings["features"]), False)
        names = {name: name.removeprefix("local.") for name in network.state_dict()}
        network.load_state_dict(
            {name: torch.tensor(arrays[key] * arrays.get(key + _SCALE, 1)) for name, key in names.items()}
        )
        return cls(network, device)
