"""Choose where, and at what precision, networks run."""

import torch

from faceward_core.errors import UsageError


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(f"the device {name!r} is not available here") from error
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support bfloat16 is emulated, and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def full_precision(device: torch.device) -> torch.autocast:
    """For measurements: bfloat16's own noise is a good part of a 2-level perturbation."""
    return torch.autocast(device.type, enabled=False)
