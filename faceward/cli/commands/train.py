"""`faceward train`, which is also train.py."""

import argparse
import os

from faceward.cli.common import Commands, Outcome, add_command


def add_parser(commands: Commands) -> None:
    summary = "fit, validate, test or predict from a config, with LightningCLI's options"
    add_command(commands, "train", summary, run, passes_on=True)


def run(args: argparse.Namespace) -> Outcome:
    from faceward.training.cli import run_training
    from faceward_core.devices import pick_device

    arguments = list(args.passed_on)
    if args.device != "auto":
        device = pick_device(args.device)
        arguments.append(f"--trainer.accelerator={device.type}")
        if device.type == "cuda" and device.index is not None:
            arguments.append(f"--trainer.devices=[{device.index}]")
    trainer = run_training(arguments).trainer
    if not trainer.is_global_zero:
        raise SystemExit(0)  # the first process reports for all
    metrics = {name: float(value) for name, value in trainer.callback_metrics.items() if value.isfinite()}
    folder = os.path.relpath(trainer.default_root_dir)
    return Outcome({"folder": folder, "metrics": metrics}, f"The run is in {folder}")
