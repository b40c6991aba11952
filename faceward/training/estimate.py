"""A rough forecast of a protection's running time, from its arithmetic and this device's speed."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch.utils.flop_counter import FlopCounterMode

from faceward_core.devices import fast_precision
from faceward_core.protect.distorting import DistortingAttack
from faceward_core.protect.perturber import Perturber
from faceward_core.swap.network import Swapper

if TYPE_CHECKING:
    from faceward.training.jobs import Job

# A backward pass costs twice the forward pass with weight gradients, and as much as it without.
TRAINING_PASSES, ATTACK_PASSES = 3, 2
# The share of the probe's speed that whole networks reach.
EFFICIENCY = 0.5


def estimate_seconds(plan: "Perturber | Job", faces: int, device: torch.device) -> float:
    """Counts networks only, in passes through the swapper; a generator costs about as much as one."""
    passes = 0.0
    if not isinstance(plan, Perturber):
        settings = plan.settings().model.init_args
        with torch.device("meta"):
            model, data = replace(plan, model={**plan.model, "swapper_checkpoint": None}).build()
        batches = -(-min(faces, data.max_crops) // data.batch_size)
        alternating = model.schedule.length(batches, 0) - model.schedule.iterations
        iterations = alternating + (0 if settings.swapper_checkpoint else model.schedule.iterations)
        generator_steps = alternating * settings.get("batch_iters", 1)
        passes = data.batch_size * (
            iterations * 2 * TRAINING_PASSES + generator_steps * (TRAINING_PASSES + 1)
        )
        perturber, spec = model.perturber, model.swapper.spec
    elif isinstance(plan, DistortingAttack):
        perturber, spec = plan, plan.spec.network
    else:
        return 0.0
    if isinstance(perturber, DistortingAttack):
        passes += faces * perturber.spec.steps * ATTACK_PASSES
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        Swapper(spec)(torch.empty(1, 3, spec.size, spec.size), "b")
    return passes * counter.get_total_flops() / (EFFICIENCY * _operations_per_second(device))


def _operations_per_second(device: torch.device) -> float:
    side = 1024 if device.type == "cpu" else 4096
    matrix = torch.ones(side, side, device=device)
    times = []
    for _ in range(4):
        started = time.perf_counter()
        with fast_precision(device):
            (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times)
