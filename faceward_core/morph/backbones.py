"""Pretrained networks from timm, and what they need: their input, and batch statistics shared by processes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from faceward_core.devices import constant
from faceward_core.errors import InputError, UsageError
from faceward_core.morph.faces import Face

DINOV2 = {size: f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base")}
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# A detector's thresholds hold for these exact weights.
REVISIONS = {
    DINOV2["base"]: "4685c99dabffe5affac90bd99dbffd25801ae58d",
    DINOV2["small"]: "4610ca143709d58a633b6397a74412c2c3842454",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
}


def check_architecture(name: str) -> None:
    import timm  # takes seconds, and `detect` does without it

    # timm also takes folders and addresses as names, and a model file must not be able to choose those.
    if ":" in name or not timm.is_model(name):
        raise UsageError(f"timm has no architecture {name!r}")


def make_backbone(name: str, pretrained: bool = True, **options: Any) -> Any:
    import timm

    check_architecture(name)
    if name in REVISIONS:
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"timm/{name}@{REVISIONS[name]}"}
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise not_downloaded(name) from error


def not_downloaded(name: str) -> InputError:
    cause = "could not be downloaded; without a network, copy it into the Hugging Face cache (HF_HOME)"
    return InputError(f"huggingface.co/timm/{name}", cause)


def imagenet_normalised(pictures: Tensor) -> Tensor:
    """From (N, 3, height, width) in 0..1."""
    mean, deviation = constant(_IMAGENET, pictures.device).view(2, 3, 1, 1)
    return (pictures - mean) / deviation


def stacked_crops(faces: Sequence[Face], indices: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.stack([faces[index].crop for index in indices]))


def as_pictures(crops: Tensor) -> Tensor:
    """(N, height, width, 3) uint8 as (N, 3, height, width) in 0..1, which leaves them channels-last."""
    return crops.permute(0, 3, 1, 2) / 255


def share_batch_norm(network: nn.Module, device: torch.device) -> nn.Module:
    """Normalise over the batches of all processes. Otherwise, replicas keep different statistics."""
    if device.type == "cuda":
        from timm.layers import convert_sync_batchnorm

        return convert_sync_batchnorm(network)
    # SyncBatchNorm refuses a CPU, so there each layer is shown the whole batch and gives back its own rows.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(_gather)
            layer.register_forward_hook(_own_rows)
    return network


def _gather(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    from torch.distributed.nn.functional import all_gather

    return torch.cat(all_gather(inputs[0].contiguous())) if layer.training else inputs[0]


def _own_rows(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    return (
        output.chunk(distributed.get_world_size())[distributed.get_rank()].clone()
        if layer.training
        else output
    )
