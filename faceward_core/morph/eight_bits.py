"""A linear layer in 8-bit arithmetic, which is about twice as fast on x86 processors that lack bfloat16."""

import functools

import torch
from torch import Tensor

# AVX2 adds two products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63


class EightBitLinear:
    """Each output has its own scale, and so has each token: a few of a transformer's are far larger than the rest."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-12) / _LARGEST_WEIGHT
        whole = (weight / self.scales[:, None]).round_()
        self.packed, self.bias = torch.ops.onednn.qlinear_prepack(whole.char(), None), bias
        self.sums = whole.sum(1) * self.scales
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        least = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - least).clamp(min=1e-12) / 255
        levels = torch.addcmul(0.5 - least / step, rows, 1 / step).byte()
        products = torch.ops.onednn.qlinear_pointwise(
            levels,
            1.0,
            0,
            self.packed,
            self.scales,
            self.zero_points,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        return products.mul_(step).addcmul_(least, self.sums).add_(self.bias).unflatten(0, inputs.shape[:-1])


@functools.cache
def has_fast_eight_bits() -> bool:
    """PyTorch does not promise to keep these operations, so they are tried first."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    try:
        ones = torch.ones(2, 64)
        return torch.allclose(
            EightBitLinear(ones, torch.zeros(2))(ones.tril()), ones.tril() @ ones.T, atol=0.1
        )
    except (AttributeError, RuntimeError, TypeError):
        return False
