"""The paper's CNNs, once trained, as detection systems."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from faceward_core.errors import InputError
from faceward_core.morph.backbones import CROP_SIZE, as_pictures, imagenet_normalised, make_backbone
from faceward_core.morph.faces import Face
from faceward_core.morph.systems.interface import State
from faceward_core.progress import steps
from faceward_core.torch_files import read_torch_file

CHECKPOINT_KEY, CHECKPOINT_VERSION = "morph_detector", 1
_BATCH = 4


def picture_batches(faces: Sequence[Face], device: torch.device) -> Iterator[Tensor]:
    for start in steps(range(0, len(faces), _BATCH), "Scoring"):
        crops = np.stack([face.at_size(CROP_SIZE) for face in faces[start : start + _BATCH]])
        yield as_pictures(torch.from_numpy(crops).to(device))


class Classifier(nn.Module):
    """From (N, 3, height, width) pictures in 0..1 to N logits of "morph"."""

    def __init__(self, architecture: str, pretrained: bool) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = make_backbone(architecture, pretrained, num_classes=1).to(
            memory_format=torch.channels_last
        )
        # timm draws some one-output heads so wide that a short run only undoes them.
        for parameter in self.backbone.get_classifier().parameters():
            nn.init.zeros_(parameter)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.backbone(imagenet_normalised(pictures))[:, 0].float()


class CnnSystem:
    def __init__(self, network: Classifier, device: torch.device) -> None:
        self.network, self.device = network.to(device).eval(), device

    @torch.inference_mode()
    def score(self, faces: Sequence[Face]) -> np.ndarray:
        return torch.cat(list(map(self.network, picture_batches(faces, self.device)))).cpu().double().numpy()

    def state(self) -> State:
        arrays = {
            name: tensor.cpu().contiguous().numpy() for name, tensor in self.network.state_dict().items()
        }
        return {"kind": "cnn", "architecture": self.network.architecture}, arrays

    @classmethod
    def from_arrays(cls, architecture: str, arrays: dict[str, np.ndarray], device: torch.device) -> Self:
        network = Classifier(architecture, pretrained=False)
        network.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})
        return cls(network, device)


def load_checkpoint(path: Path, device: torch.device) -> tuple[CnnSystem, frozenset[str]]:
    """The network in a checkpoint of MorphDetector, and the people that it was trained on."""
    content = read_torch_file(path)
    description = content.get(CHECKPOINT_KEY, {})
    if description.get("version") != CHECKPOINT_VERSION:
        raise InputError(path, f"is not a checkpoint of MorphDetector in format {CHECKPOINT_VERSION}")
    arrays = {name.removeprefix("network."): tensor.numpy() for name, tensor in content["state_dict"].items()}
    return CnnSystem.from_arrays(description["architecture"], arrays, device), frozenset(
        description["people"]
    )
