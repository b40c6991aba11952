"""The two branches of the default detector. They err on different people, which is why both are there."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.devices import fast_precision, has_fast_bfloat16, no_autocast
from faceward_core.morph.backbones import CROP_SIZE, DINOV2, imagenet_normalised, make_backbone

# DINOv2's last two blocks are not run, which saves a sixth of the time.
_BLOCKS = 10
# Patches stay this far inside the crop, so that each shows some of the face.
_PATCH, _PATCH_MARGIN = 96, 24
_TOKEN_SIDE = CROP_SIZE // 14


def face_window(side: int) -> Tensor:
    """A soft oval over the face, in 0..1. Outside it, a spliced morph is one person's picture."""
    places = (torch.arange(side) + 0.5) / side * 2 - 1
    return torch.sigmoid(12 * (0.72 - torch.sqrt(1.2 * places**2 + (places[:, None] - 0.05) ** 2)))


def standardised(pictures: Tensor) -> Tensor:
    """Take out exposure, white balance and contrast, which belong to the camera."""
    spread, level = torch.std_mean(pictures[..., 30:-30, 30:-30], dim=(2, 3), keepdim=True)
    return 0.7 * (pictures - level) / (spread.mean(dim=1, keepdim=True) + 4 / 255)


class LocalNet(nn.Module):
    """Three stages of ResNet-18, from standardised pictures to a logit for every 16 x 16 pixels.

    It is trained on small patches, which show ghosts, seams and thinned noise but hardly who the sitter is.
    """

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        backbone = make_backbone("resnet18.a1_in1k", pretrained, features_only=True, out_indices=[3])
        self.backbone = backbone.to(memory_format=torch.channels_last)
        self.head = nn.Conv2d(256, 1, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.backbone(pictures)[0]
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
        block = np.repeat([False, True], 4 * {"small": 384, "base": 768}[self.size])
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

    regions: Tensor

    def __init__(self, spec: FeatureSpec, device: torch.device) -> None:
        super().__init__()
        self.spec = spec
        self.transformer = make_backbone(DINOV2[spec.size], img_size=CROP_SIZE, weight_init="skip").eval()
        del self.transformer.blocks[_BLOCKS:]
        face = face_window(_TOKEN_SIDE).flatten()
        regions = functional.normalize(torch.stack([face, 1 - face]), p=1)
        self.register_buffer("regions", functional.pad(regions, (1, 0)))
        self.to(device)
        for layer in self.transformer.blocks.modules():
            # Autocast would convert these weights again for every photo.
            if isinstance(layer, nn.Linear) and has_fast_bfloat16(device):
                layer.bfloat16()

    @torch.no_grad()
    def forward(self, pictures: Tensor) -> Tensor:
        tokens = self.transformer._pos_embed(self.transformer.patch_embed(imagenet_normalised(pictures)))
        statistics = []
        for number, block in enumerate(self.transformer.blocks):
            with fast_precision(pictures.device):
                tokens = tokens + block.ls1(block.attn(block.norm1(tokens)))
                hidden = block.mlp.act(block.mlp.fc1(block.norm2(tokens)))
                tokens = tokens + block.ls2(block.mlp.fc2(hidden))
            if number >= self.spec.first_block:
                statistics += self._statistics(tokens, hidden)
        return torch.cat(statistics, dim=1)

    def _statistics(self, tokens: Tensor, hidden: Tensor) -> list[Tensor]:
        normed, on_face = functional.layer_norm(tokens, tokens.shape[-1:]), self.regions[0]
        face, around = (self.regions @ normed).unbind(1)
        deviation = (on_face @ normed.square() - face.square()).clamp(min=0).sqrt()
        return [normed[:, 0], face, around, deviation, on_face @ hidden.float()]


@functools.lru_cache(1)
def frozen_features(spec: FeatureSpec, device: torch.device) -> FrozenFeatures:
    """Kept outside the networks that use it, so that no checkpoint holds it and DDP does not share it."""
    # The first call may come in any mode, and must not use up the caller's random numbers.
    with torch.inference_mode(False), torch.random.fork_rng([]):
        return FrozenFeatures(spec, device)
