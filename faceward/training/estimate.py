"""A rough forecast of a protection's running time, from its arithmetic and this device's speed."""

import copy
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import torch

from faceward_core.devices import fast_precision
from faceward_core.errors import InputError
from faceward_core.faces.extraction import list_sources
from faceward_core.media.video import is_photo, probe
from faceward_core.protect.distorting import DistortingAttack
from faceward_core.protect.perturber import Perturber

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
        # Without the given swapper's weights, which a network that is only counted has no room for.
        given = {"swapper_checkpoint": None, "iterations": 0} if plan.model.get("swapper_checkpoint") else {}
        with torch.device("meta"):
            model, data = replace(plan, model={**plan.model, **given}).build("model"), plan.build("data")
        if not getattr(model, "protects", False):
            raise InputError(str(plan.config), "its model is not a protection")
        extra = sum(
            1 if is_photo(path) else probe(path).estimated_frames or 0 for path in list_sources(data.a_extra)
        )
        protected, rest = (
            -(-min(count, data.max_crops) // data.batch_size) for count in (max(faces, 1), extra)
        )
        generator_steps = (model.schedule.length(protected, 0) - model.schedule.iterations) * getattr(
            model, "batch_iters", 1
        )
        iterations = model.schedule.length(protected, rest)
        passes = data.batch_size * (
            iterations * 2 * TRAINING_PASSES + generator_steps * (TRAINING_PASSES + 1)
        )
        perturber, swapper = model.perturber, model.swapper
    elif isinstance(plan, DistortingAttack):
        perturber, swapper = plan, copy.deepcopy(plan.swapper).to("meta")
    else:
        return 0.0
    from torch.utils.flop_counter import FlopCounterMode

    if isinstance(perturber, DistortingAttack):
        passes += faces * perturber.spec.steps * ATTACK_PASSES
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        swapper.eval()(torch.empty(1, 3, swapper.size, swapper.size), "b")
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
