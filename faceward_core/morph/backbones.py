"""Pretrained networks from timm."""

from typing import Any

import timm
import torch
from torch import Tensor

from faceward_core.errors import InputError, UsageError

DINOV2 = {size: f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base")}
CROP_SIZE = 224


def check_architecture(name: str) -> None:
    # timm also takes folders and addresses as names, and a model file must not be able to choose those.
    if ":" in name or not timm.is_model(name):
        raise UsageError(f"timm has no architecture {name!r}")


def make_backbone(name: str, pretrained: bool = True, **options: Any) -> Any:
    check_architecture(name)
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        cause = "could not be downloaded; without a network, copy it into the Hugging Face cache (HF_HOME)"
        raise InputError(f"huggingface.co/timm/{name}", cause) from error


def imagenet_normalised(pictures: Tensor) -> Tensor:
    """From (N, 3, height, width) in 0..1."""
    mean, deviation = (
        torch.tensor(values, device=pictures.device).view(3, 1, 1)
        for values in (timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    )
    return (pictures - mean) / deviation


def as_pictures(crops: Tensor) -> Tensor:
    """(N, height, width, 3) uint8 as (N, 3, height, width) in 0..1, which leaves them channels-last."""
    return crops.permute(0, 3, 1, 2) / 255
