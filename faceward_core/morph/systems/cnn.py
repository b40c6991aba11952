"""Networks as detection systems: the paper's CNNs, a user's own, and the ProGAN detector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from faceward_core.checkpoints import read_torch_file
from faceward_core.devices import full_precision
from faceward_core.errors import InputError, UsageError
from faceward_core.morph.backbones import as_pictures, imagenet_normalised, make_backbone
from faceward_core.morph.faces import Face
from faceward_core.morph.systems.interface import State, arrays_of, picture_batches
from faceward_core.plugins import class_path_of
from faceward_core.progress import steps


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


class NetworkSystem:
    """A `Classifier`, or a user's network with the same input and output."""

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.network, self.device = network.to(device).eval(), device

    @torch.inference_mode()
    def score(self, faces: Sequence[Face]) -> np.ndarray:
        with full_precision(self.device):
            scores = [logits(self.network, pictures) for pictures in picture_batches(faces, self.device)]
        return torch.cat(scores).cpu().double().numpy()

    def state(self) -> State:
        if type(self.network) is Classifier:
            return {"kind": "cnn", "architecture": self.network.architecture}, arrays_of(self.network)
        return {"kind": "plug-in", "class_path": class_path_of(type(self.network))}, arrays_of(self.network)


def logits(network: nn.Module, pictures: Tensor) -> Tensor:
    output = network(pictures)
    if output.numel() != len(pictures):
        raise UsageError(f"{type(network).__name__} must give one logit a picture, not {tuple(output.shape)}")
    return output.flatten().float()


class ProganSystem:
    """ResNet50-ProGAN of Wang et al. (2020): a torchvision ResNet-50 of one output, under the key `model`."""

    def __init__(self, checkpoint: Path, device: torch.device) -> None:
        from torchvision.models import resnet50

        self.device = device
        self.network = resnet50(num_classes=1)
        try:
            self.network.load_state_dict(read_torch_file(checkpoint)["model"])
        except (KeyError, RuntimeError, TypeError) as error:
            raise InputError(
                checkpoint, "holds no ResNet-50 with one output under the key 'model'"
            ) from error
        self.network.to(device).eval()

    @torch.inference_mode()
    def score(self, faces: Sequence[Face]) -> np.ndarray:
        # Resizing would erase the generator's fingerprint, so each face goes in alone, at its own size.
        crops = (
            torch.from_numpy(face.pixels)[None].to(self.device) for face in steps(faces, "ProGAN detector")
        )
        with full_precision(self.device):
            return np.array([self.network(imagenet_normalised(as_pictures(crop))).item() for crop in crops])

    def state(self) -> State:
        raise UsageError("the ProGAN detector is used as it is, from its own checkpoint")
