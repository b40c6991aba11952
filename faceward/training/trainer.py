"""The Trainer of every run, whether train.py starts it or a command does."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning import LightningModule

from faceward_core.devices import has_fast_bfloat16, pick_device
from lightning_modules.base import BaseModule


def trainer_settings(model: LightningModule, given: Mapping[str, Any]) -> dict[str, Any]:
    """The Trainer's arguments. What `given` leaves as None is decided by the module and the hardware."""
    settings = {name: value for name, value in given.items() if value is not None}
    if isinstance(model, BaseModule):
        settings = {"num_sanity_val_steps": 0, **model.trainer_defaults, **settings}
    # A whole number of steps between validations then counts across epochs, and may be longer than the run.
    settings.setdefault(
        "check_val_every_n_epoch", None if type(settings.get("val_check_interval")) is int else 1
    )
    accelerator = settings.get("accelerator", "auto")
    if accelerator in ("auto", "cpu", "gpu", "cuda", "mps"):
        device = pick_device("auto" if accelerator in ("auto", "gpu", "cuda") else accelerator)
        settings.setdefault("precision", "bf16-mixed" if has_fast_bfloat16(device) else "32-true")
        if accelerator == "auto":
            settings["accelerator"] = device.type
    if _is_distributed(settings) and not model.automatic_optimization:
        # Each alternating step leaves the other network without gradients.
        settings["strategy"] = "ddp_find_unused_parameters_true"
    return settings


def on_device(device: torch.device) -> dict[str, Any]:
    return {"accelerator": device.type, "devices": [device.index or 0] if device.type == "cuda" else 1}


def _is_distributed(settings: Mapping[str, Any]) -> bool:
    devices, strategy = settings.get("devices", "auto"), settings.get("strategy", "auto")
    if devices in ("auto", -1, "-1"):
        devices = max(1, torch.cuda.device_count()) if settings.get("accelerator") in ("gpu", "cuda") else 1
    several = len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"
    return bool(strategy == "ddp" or (strategy == "auto" and (several or settings.get("num_nodes", 1) > 1)))
