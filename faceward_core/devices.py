"""Choose where, and at what precision, networks run."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar, cast

import torch

from faceward_core.errors import UsageError
from faceward_core.progress import tell

Function = TypeVar("Function", bound=Callable[..., Any])


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return _best_device()
    if fault := _fault_of(name):
        raise UsageError(f"the device {name!r} cannot be used here: {fault}")
    return torch.device(name)


@functools.cache
def _best_device() -> torch.device:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    # Each process of a distributed run tries its own GPU first, since trying one reserves memory on it.
    own = int(os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", 0)))
    names = [f"cuda:{(own + index) % count}" for index in range(count)]
    for name in names + ["mps"] * torch.backends.mps.is_available():
        if not (fault := _fault_of(name)):
            return torch.device(name)
        tell(f"Not using {name}: {fault}")
    return torch.device("cpu")


def _fault_of(name: str) -> str | None:
    """A GPU that this PyTorch has no kernels for counts as available, and fails only when it computes."""
    try:
        torch.ones(2, device=name).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().partition("\n")[0][:120] or "it is not available"
    return None


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support bfloat16 is emulated, and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # ATEN_CPU_CAPABILITY can hold PyTorch below what the processor has.
    uses_avx512 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and torch.cpu._is_avx512_bf16_supported()


def no_autocast(device: torch.device) -> AbstractContextManager[Any]:
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


def fast_precision(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16) if has_fast_bfloat16(device) else no_autocast(device)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """For measurements. The noise of bfloat16, or of a GPU's TF32, is a good part of a 2-level perturbation."""
    backends: list[Any] = [torch.backends.cudnn.conv, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        with no_autocast(device):
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


def constant(values: Any, device: torch.device) -> torch.Tensor:
    """Numbers in nested tuples, copied to the device only once: each copy makes a GPU finish its queue first."""
    return torch.tensor(values, device=device) if torch.compiler.is_compiling() else _constant(values, device)


@functools.cache
def _constant(values: Any, device: torch.device) -> torch.Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)


def compiled(function: Function, wanted: bool) -> Function:
    """Compiling functions, rather than networks, leaves the state dict's keys alone."""
    return cast(Function, _compile(function)) if wanted else function


@functools.cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False)


def load_unless_meta(network: torch.nn.Module, weights: dict[str, torch.Tensor]) -> None:
    """A network on the meta device is only there to be counted, and has no room for them."""
    if not next(network.parameters()).is_meta:
        network.load_state_dict(weights)
