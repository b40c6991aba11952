"""The ResNet50-ProGAN detector of Wang et al. (2020), used as it is."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torchvision.models import resnet50

from faceward_core.errors import InputError, UsageError
from faceward_core.morph.backbones import as_pictures, imagenet_normalised
from faceward_core.morph.faces import Face
from faceward_core.morph.systems.interface import State
from faceward_core.progress import steps
from faceward_core.torch_files import read_torch_file


class ProganSystem:
    """The checkpoint is a dict with a torchvision ResNet-50 of one output under `model`."""

    def __init__(self, checkpoint: Path, device: torch.device) -> None:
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
        return np.array([self.network(imagenet_normalised(as_pictures(crop))).item() for crop in crops])

    def state(self) -> State:
        raise UsageError("the ProGAN detector is used as it is, from its own checkpoint")
