"""The two branches of the default detector. They err on different people, which is why both are there."""

import functools
from collections import OrderedDict
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.devices import no_autocast
from faceward_core.morph.backbones import make_backbone
from faceward_core.morph.faces import CROP_SIZE
from faceward_core.morph.transformer import TOKEN_SIDE, WIDTHS, Transformer

# DINOv2's last two blocks are not run, which saves a sixth of the time.
_BLOCKS = 10
# Patches stay this far inside the crop, so that each shows some of the face.
_PATCH, _PATCH_MARGIN = 96, 24


def face_window(side: int) -> Tensor:
    """A soft oval over the face, in 0..1. Outside it, a spliced morph is one person's picture."""
    places = (torch.arange(side) + 0.5) / side * 2 - 1
    return torch.sigmoid(12 * (0.72 - torch.sqrt(1.2 * places**2 + (places[:, None] - 0.05) ** 2)))


def standardised(pictures: Tensor) -> Tensor:
    """Take out exposure, white balance and contrast, which belong to the camera."""
    spread, level = torch.std_mean(pictures[..., 30:-30, 30:-30], dim=(2, 3), keepdim=True)
    return 0.7 * (pictures - level) / (spread.mean(dim=1, keepdim=True) + 4 / 255)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut * (stride > 1))

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


def _resnet_stages() -> nn.Module:
    """With timm's names and first values for the weights, and without the seconds that importing it takes."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        act1=nn.ReLU(inplace=True),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for number, (inputs, outputs) in enumerate(pairwise((64, 64, 128, 256)), 1):
        layers[f"layer{number}"] = nn.Sequential(_Residual(inputs, outputs), _Residual(outputs, outputs))
    stages = nn.Sequential(layers)
    for layer in stages.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(layer, _Residual):
            nn.init.zeros_(layer.bn2.weight)
    return stages


class LocalNet(nn.Module):
    """Three stages of ResNet-18, from standardised pictures to a logit for every 16 x 16 pixels.

    It is trained on small patches, which show ghosts, seams and thinned noise but hardly who the sitter is.
    """

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.backbone = _resnet_stages().to(memory_format=torch.channels_last)
        if pretrained:
            start = make_backbone("resnet18.a1_in1k", features_only=True, out_indices=[3])
            self.backbone.load_state_dict(start.state_dict())
        self.head = nn.Conv2d(256, 1, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.backbone(pictures)
        with no_autocast(pictures.device):
            return self.head(features.float())[:, 0]


def cut_patches(pictures: Tensor, dice: Tensor) -> Tensor:
    """A patch of each picture, at the place that its two uniform numbers choose."""
    corners = _PATCH_MARGIN + (dice * (CROP_SIZE - 2 * _PATCH_MARGIN - _PATCH + 1)).long()
    rows, columns = (corners[..., None] + torch.arange(_PATCH, device=dice.device)).unbind(1)
    each = torch.arange(len(pictures), device=dice.device)[:, None, None]
    return pictures.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def patch_loss(evidence: Tensor, is_morph: Tensor) -> Tensor:
    """Cross-entropy of the whole patch, and of each place in it."""
    entropy, target = functional.binary_cross_entropy_with_logits, is_morph.float()
    return entropy(evidence.mean(dim=(1, 2)), target) + entropy(
        evidence, target[:, None, None].expand_as(evidence)
    )


@dataclass(frozen=True)
class FeatureSpec:
    """Which DINOv2, and the first of its blocks that is read. Reading the earlier ones gained nothing."""

    size: Literal["small", "base"] = "base"
    first_block: int = 4

    def __post_init__(self) -> None:
        if not 0 <= self.first_block < _BLOCKS:
            raise ValueError(f"first_block must be from 0 to {_BLOCKS - 1}")

    @property
    def hidden_units(self) -> np.ndarray:
        """Which of the features are the MLP's."""
        block = np.repeat([False, True], 4 * WIDTHS[self.size])
        return np.tile(block, _BLOCKS - self.first_block)

    @property
    def importance(self) -> np.ndarray:
        """Each of the five statistics gets the same say, although the MLP's has four times the numbers."""
        return np.where(self.hidden_units, np.float32(0.5), np.float32(1))


class FrozenFeatures(nn.Module):
    """Statistics of the middle blocks of DINOv2, which is never trained and so forgets no camera.

    For each block: the class token, the tokens' mean on the face and around it, their deviation on the
    face, and the mean there of the MLP's hidden units.
    """

    def __init__(self, spec: FeatureSpec, device: torch.device) -> None:
        super().__init__()
        self.spec, self.transformer = spec, Transformer(spec.size, _BLOCKS, device)
        face = face_window(TOKEN_SIDE).flatten()
        regions = functional.normalize(torch.stack([face, 1 - face]), p=1)
        self.regions = functional.pad(regions, (1, 0)).to(device)

    @torch.no_grad()
    def forward(self, pictures: Tensor) -> Tensor:
        read = islice(self.transformer(pictures), self.spec.first_block, None)
        return torch.cat([part for block in read for part in self._statistics(*block)], dim=1)

    def _statistics(self, tokens: Tensor, hidden: Tensor) -> list[Tensor]:
        normed, on_face = functional.layer_norm(tokens, tokens.shape[-1:]), self.regions[0]
        face, around = (self.regions @ normed).unbind(1)
        deviation = (on_face @ normed.square() - face.square()).clamp(min=0).sqrt()
        return [normed[:, 0], face, around, deviation, on_face @ hidden.float()]


@functools.lru_cache(1)
def frozen_features(spec: FeatureSpec, device: torch.device) -> FrozenFeatures:
    """Kept outside the networks that use it, so that no checkpoint holds it and DDP does not share it."""
    # The first call may come in any mode.
    with torch.inference_mode(False):
        return FrozenFeatures(spec, device)
