"""Batch normalisation over the batches of all processes. Without it, replicas keep different statistics."""

import torch
from timm.layers import convert_sync_batchnorm
from torch import Tensor, distributed, nn
from torch.distributed.nn.functional import all_gather


def share_batch_norm(network: nn.Module, device: torch.device) -> nn.Module:
    if device.type == "cuda":
        return convert_sync_batchnorm(network)
    # SyncBatchNorm refuses a CPU, so there each layer is shown the whole batch and gives back its own rows.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(_gather)
            layer.register_forward_hook(_own_rows)
    return network


def _gather(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return torch.cat(all_gather(inputs[0].contiguous())) if layer.training else inputs[0]


def _own_rows(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    return (
        output.chunk(distributed.get_world_size())[distributed.get_rank()].clone()
        if layer.training
        else output
    )
