"""The differential system: the default one's view of a photo, set against its view of a trusted capture.

Some real faces look blended and some morphs look rough. The capture shows how the person looks unmorphed.
"""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.devices import full_precision
from faceward_core.errors import UsageError
from faceward_core.morph.backbones import as_pictures
from faceward_core.morph.faces import CROP_SIZE, Face, LabelledFaces
from faceward_core.morph.systems.default import PENALTY_PER_FEATURE, DefaultNetwork, DefaultSystem
from faceward_core.morph.systems.interface import State
from faceward_core.progress import steps

CUES = (
    "photo's score",
    "capture's score",
    "photo's probe",
    "capture's probe",
    "likeness",
    "recogniser's distance",
)
# Cues that are learned on simulated visits look better there than they are, and one regression on all of them
# passed most GAN morphs. The mean of three that know more and more stays close to the single-photo score.
_REGRESSIONS = ((0, 1, 5), (0, 1, 4, 5), (0, 1, 2, 3, 4, 5))
_NUISANCES = 32
_OWN = "differential."
_FOLDS = 5
# For a visit's bona fide photo, morph and capture.
_TARGETS = np.array([-1, 2, -1], np.float32)
# One capture often meets several photos, and one morph two captures. Each takes 0.3 MB here.
_REMEMBERED = 256


class DifferentialNetwork(nn.Module):
    """A second probe on the `single` detector's features, and a weighted sum of the CUES.

    `nuisances` are the main directions in which two pictures of one person differ: light, camera and printer.
    `passes_below` is the raw score under which the `single` detector passes a photo.
    """

    centre: Tensor
    scale: Tensor
    probe: Tensor
    nuisances: Tensor
    weights: Tensor
    passes_below: Tensor

    def __init__(self, single: DefaultNetwork) -> None:
        super().__init__()
        self.single, count = single, len(single.probe.weights)
        sizes = {"centre": count, "scale": count, "probe": count, "weights": len(CUES), "passes_below": 1}
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("nuisances", torch.zeros(_NUISANCES, count // 2, dtype=torch.float16))

    def forward(self, photo: Tensor, capture: Tensor, distance: Tensor) -> Tensor:
        """Each face is its single-photo score followed by its features."""
        return self.cues(photo, capture, distance) @ self.weights

    def cues(self, photo: Tensor, capture: Tensor, distance: Tensor) -> Tensor:
        first, second = ((face[1:] - self.centre) * self.scale for face in (photo, capture))
        # Of the statistics, these say most of who it is, and none of them looks at hair or wall.
        on_face = torch.stack([first, second])[:, torch.from_numpy(self.single.probe.spec.hidden_units)]
        nuisances = self.nuisances.float()
        who = on_face - on_face @ nuisances.T @ nuisances
        likeness = functional.cosine_similarity(who[0], who[1], dim=0)
        return torch.stack(
            [photo[0], capture[0], first @ self.probe, second @ self.probe, likeness, distance]
        )


class DifferentialSystem:
    def __init__(self, network: DifferentialNetwork, device: torch.device) -> None:
        self.network, self.device = network.to(device).eval(), device
        self.single_photo = DefaultSystem(network.single, device)
        self._described = functools.lru_cache(_REMEMBERED)(self._describe)

    @property
    def uses_recogniser(self) -> bool:
        return bool(self.network.weights[-1] != 0)

    @torch.inference_mode()
    def score(self, faces: Sequence[Face]) -> np.ndarray:
        with full_precision(self.device):
            needed = self.uses_recogniser
            return np.array(
                [self.network(*self._pair(face, needed)).item() for face in steps(faces, "Comparing")]
            )

    @torch.inference_mode()
    def passes_alone(self, face: Face) -> bool:
        """A capture from the photo's own studio resembles even a morph, so it must not be enough to clear one."""
        with full_precision(self.device):
            return bool(self._pair(face, False)[0][0] < self.network.passes_below)

    @torch.no_grad()
    def fit(self, examples: LabelledFaces) -> None:
        """The examples are visits: each a bona fide photo and then a morph, with one capture."""
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import KFold

        network, importance = self.network, self.network.single.probe.spec.importance
        with full_precision(self.device):
            pairs = [self._pair(face, False) for face in steps(examples.faces, "Comparing")]
        visits = [
            (real, morph, capture)
            for (real, capture, _), (morph, *_) in zip(pairs[::2], pairs[1::2], strict=True)
        ]
        features = np.array([[face[1:].cpu().numpy() for face in visit] for visit in visits])
        centre, scale = (
            features.mean(axis=(0, 1)),
            importance / (features.std(axis=(0, 1)) + np.float32(0.05)),
        )
        features -= centre
        features *= scale
        network.centre.copy_(torch.from_numpy(centre))
        network.scale.copy_(torch.from_numpy(scale))

        def fit_cues(chosen: np.ndarray) -> None:
            ridge = Ridge(PENALTY_PER_FEATURE * len(importance), copy_X=False)
            ridge.fit(features[chosen].reshape(-1, len(importance)), np.tile(_TARGETS, len(chosen)))
            network.probe.copy_(torch.from_numpy(ridge.coef_))
            changes = (features[chosen, 0] - features[chosen, 2])[:, network.single.probe.spec.hidden_units]
            directions = np.linalg.svd(changes, full_matrices=False).Vh[:_NUISANCES]
            network.nuisances.zero_()[: len(directions)] = torch.from_numpy(directions)

        # A cue is nearly always right about its own examples, so it is weighed by those that it has not seen.
        cues = np.empty((len(pairs), len(CUES)))
        for seen, unseen in KFold(min(_FOLDS, len(visits))).split(features):
            fit_cues(seen)
            for index in np.r_[2 * unseen, 2 * unseen + 1]:
                cues[index] = network.cues(*pairs[index]).cpu().numpy()
        fit_cues(np.arange(len(visits)))
        network.weights.copy_(torch.from_numpy(_weigh(cues, examples.is_morph)))

    def _pair(self, face: Face, needs_identity: bool) -> tuple[Tensor, Tensor, Tensor]:
        if face.capture is None:
            raise UsageError("the differential system needs a capture for each photo")
        distance = face.distance_to_capture
        if needs_identity and distance is None:
            raise UsageError("this differential system needs dlib's face recogniser")
        photo, capture = (self._described(one.crop.tobytes()) for one in (face, face.capture))
        return photo, capture, photo.new_tensor(distance or 0.0)

    def _describe(self, crop: bytes) -> Tensor:
        pixels = torch.frombuffer(bytearray(crop), dtype=torch.uint8).view(1, CROP_SIZE, CROP_SIZE, 3)
        pictures, single = as_pictures(pixels.to(self.device)), self.network.single
        features = single.probe.standard_features(pictures)
        return torch.cat([single.probe.score(features)[0] + single.local_score(pictures), features[0]])

    def state(self) -> State:
        """With the single-photo detector inside, so that the file outlives the one that it was built on."""
        settings, arrays = self.single_photo.state()
        own = {
            _OWN + name: values.cpu().numpy() for name, values in self.network.named_buffers(recurse=False)
        }
        return {"kind": "differential", "single_photo": settings}, arrays | own

    @classmethod
    def from_state(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        network = DifferentialNetwork(
            DefaultSystem.from_state(settings["single_photo"], arrays, device).network
        )
        for name, values in network.named_buffers(recurse=False):
            values.copy_(torch.tensor(arrays[_OWN + name]).view_as(values))
        return cls(network, device)


def _weigh(cues: np.ndarray, is_morph: np.ndarray) -> np.ndarray:
    """There is no bias, since the calibration adds its own."""
    from sklearn.linear_model import LogisticRegression

    spread, weights = cues.std(axis=0) + 1e-9, np.zeros(len(CUES))
    standard = (cues - cues.mean(axis=0)) / spread
    for known in map(list, _REGRESSIONS):
        weights[known] += LogisticRegression().fit(standard[:, known], is_morph).coef_[0]
    return weights / spread / len(_REGRESSIONS)


def default_system_in(system: object) -> DefaultSystem | None:
    inner = system.single_photo if isinstance(system, DifferentialSystem) else system
    return inner if isinstance(inner, DefaultSystem) else None
