"""LightningCLI for all three kinds of training, with a folder for each run."""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import ArgumentError, Namespace
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI, SaveConfigCallback
from pytorch_lightning.loggers import CSVLogger, WandbLogger

from callbacks.snapshots import LAST_CHECKPOINT, Snapshots
from faceward.training.configs import find_config, root_cause
from faceward.training.run_folder import CONFIG_FILE, RunFolder
from faceward_core.cache import cache_key
from faceward_core.devices import has_fast_bfloat16, pick_device
from faceward_core.errors import InputError, UsageError
from faceward_core.files import write_text
from faceward_core.protect.checkpoints import read_checkpoint
from faceward_core.settings import read_yaml


def run_training(arguments: Sequence[str]) -> LightningCLI:
    """Run `fit`, `validate`, `test` or `predict`. Shipped configs are found by name."""
    arguments, configs = _find_configs(arguments)
    # Last, so that users' own components are found but their files cannot hide ours.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with warnings.catch_warnings():
        # Neither applies: the arguments are passed on purpose, and the crops are already in memory.
        warnings.filterwarnings("ignore", "LightningCLI's args parameter|.*does not have many workers")
        # These are between Lightning and the libraries that it uses.
        warnings.filterwarnings(
            "ignore", r"Precision .* model summary|.*LeafSpec|\s*(By default only one|``instantiate)"
        )
        try:
            return _TrainingCLI(
                args=arguments,
                save_config_callback=_SaveConfig,
                parser_kwargs={"exit_on_error": False},
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except ArgumentError as error:
            cause = root_cause(error)
            raise (InputError(", ".join(configs), cause) if configs else UsageError(cause)) from error


def _find_configs(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The arguments with each config's name replaced by its file, and those files."""
    resolved: list[str] = []
    configs: list[str] = []
    for argument in arguments:
        for word in argument.split("=", 1) if argument.startswith("--config=") else [argument]:
            if resolved and resolved[-1] in ("--config", "-c"):
                path = find_config(word)
                settings = read_yaml(path)  # first, for its clearer errors
                configs.append(str(path))
                # jsonargparse decodes a file by the locale, and needs its path only to find files that it includes.
                word = str(path) if path.read_bytes().isascii() else yaml.safe_dump(settings)
            resolved.append(word)
    return resolved, configs


class _TrainingCLI(LightningCLI):
    _run_folder: RunFolder | None = None

    def __init__(self, **kwargs: Any) -> None:
        try:
            super().__init__(**kwargs)
        except Exception:
            if self._run_folder:
                self._run_folder.discard_if_unused()
            raise

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        super().parse_arguments(parser, args)
        # Before a random seed is drawn, which would differ between processes and after a requeue.
        self._config_key = cache_key(parser.dump(self.config))

    def _parse_ckpt_path(self) -> None:
        """Only check the file. LightningCLI would import a class that it names, and let it override the options."""
        path = self.config[self.config.subcommand].get("ckpt_path")
        if path and path not in ("last", "best", "hpc"):
            read_checkpoint(Path(path))

    def before_instantiate_classes(self) -> None:
        config = self.config[self.subcommand]
        # What the user asked for, before this run's folder and defaults are filled in.
        self.requested = yaml.safe_load(self._parser(self.subcommand).dump(config, skip_unset=False))
        trainer = config.trainer
        self._run_folder = RunFolder(Path(trainer.default_root_dir or "runs"), self._config_key)
        self.folder = self._run_folder.path
        trainer.default_root_dir = str(self.folder)
        if (
            self.subcommand == "fit"
            and "SLURM_JOB_ID" in os.environ
            and (self.folder / LAST_CHECKPOINT).exists()
        ):
            config.ckpt_path = str(self.folder / LAST_CHECKPOINT)
        if trainer.precision is None and trainer.accelerator in ("auto", "cpu", "gpu", "cuda"):
            device = pick_device("cpu" if trainer.accelerator == "cpu" else "auto")
            trainer.precision = "bf16-mixed" if has_fast_bfloat16(device) else "32-true"

    def instantiate_classes(self) -> None:
        for logger in _as_list(self.config[self.subcommand].trainer.logger):
            if isinstance(logger, Namespace) and logger.get("init_args.save_dir") == ".":
                logger.init_args.save_dir = str(self.folder.absolute())
        try:
            super().instantiate_classes()
        except ValueError as error:
            raise ArgumentError(None, str(error)) from error

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        settings = self._get(self.config_init, "trainer")
        callbacks = _as_list(settings.callbacks)
        if settings.logger in (None, True):
            # A requeued job gets a new version, since the logger would delete the first part's file.
            kwargs["logger"] = CSVLogger(self.folder, name="logs")
        if settings.enable_checkpointing is None and any(isinstance(c, Snapshots) for c in callbacks):
            kwargs["enable_checkpointing"] = any(isinstance(c, ModelCheckpoint) for c in callbacks)
        if _is_distributed(settings) and not self.model.automatic_optimization:
            # Each alternating step leaves the other network without gradients.
            kwargs["strategy"] = "ddp_find_unused_parameters_true"
        self.save_config_kwargs["requested"] = self.requested
        return super().instantiate_trainer(**kwargs)

    def _run_subcommand(self, subcommand: str) -> None:
        super()._run_subcommand(subcommand)
        for logger in self.trainer.loggers:
            if isinstance(logger, WandbLogger) and self.trainer.is_global_zero:
                # Left until the process exits, wandb would print its summary after our result.
                logger.experiment.finish()


def _is_distributed(trainer: Namespace) -> bool:
    devices = trainer.devices
    if devices in ("auto", -1, "-1"):
        devices = 1 if trainer.accelerator == "cpu" else max(1, torch.cuda.device_count())
    several = len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"
    return bool(
        trainer.strategy == "ddp" or (trainer.strategy == "auto" and (several or trainer.num_nodes > 1))
    )


class _SaveConfig(SaveConfigCallback):
    """Lightning's own writes into the logger's folder, which wandb shares between runs."""

    def __init__(self, *args: Any, requested: dict[str, Any]) -> None:
        super().__init__(*args)
        self.requested = requested

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.is_global_zero and not self.already_saved:
            write_text(
                Path(trainer.default_root_dir) / CONFIG_FILE,
                yaml.safe_dump(self.requested, sort_keys=False),
            )
            for logger in trainer.loggers:
                logger.log_hyperparams(self.requested)
            self.already_saved = True


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
