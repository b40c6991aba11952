"""LightningCLI for every module, with a folder for each run."""

import os
import warnings
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, Namespace
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI, SaveConfigCallback
from pytorch_lightning.loggers import CSVLogger, WandbLogger

from callbacks.snapshots import LAST_CHECKPOINT, Snapshots
from callbacks.throughput import Throughput
from faceward.training.configs import find_configs, root_cause
from faceward.training.runs import CONFIG_FILE, RunFolder, StoredRun
from faceward.training.trainer import trainer_settings
from faceward_core.cache import cache_key
from faceward_core.checkpoints import Checkpoint
from faceward_core.errors import InputError, UsageError
from faceward_core.files import write_text
from faceward_core.plugins import search_current_folder
from lightning_modules.base import BaseModule, unless_listed

_LIGHTNINGS_NAMES = ("last", "best", "hpc")


def run_training(arguments: Sequence[str | Path]) -> LightningCLI:
    """Run `fit`, `validate`, `test` or `predict` with train.py's arguments. Shipped configs are found by name."""
    words, configs = find_configs(list(map(str, arguments)))
    search_current_folder()
    with warnings.catch_warnings():
        # Neither applies: the arguments are passed on purpose, and the crops are already in memory.
        warnings.filterwarnings("ignore", "LightningCLI's args parameter|.*does not have many workers")
        # These are between Lightning and the libraries that it uses.
        warnings.filterwarnings(
            "ignore",
            r"Precision .* model summary|.*LeafSpec|\s*(By default only one|``instantiate)|predict returned None",
        )
        try:
            return _TrainingCLI(
                args=words,
                save_config_callback=_SaveConfig,
                trainer_defaults={"check_val_every_n_epoch": None},
                parser_kwargs={"exit_on_error": False},
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except ArgumentError as error:
            cause = root_cause(error)
            raise (InputError(", ".join(configs), cause) if configs else UsageError(cause)) from error


class _TrainingCLI(LightningCLI):
    _run_folder: RunFolder | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._asked = kwargs["args"][:1]
        try:
            super().__init__(**kwargs)
        except Exception:
            if self._run_folder:
                self._run_folder.discard_if_unused()
            raise

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """Only the one that was asked for, since each one's parser is slow to build."""
        known = super().subcommands()
        return {name: known[name] for name in self._asked if name in known} or known

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        path = dict(pairwise(args)).get("--ckpt_path")
        if path in (None, "null", *_LIGHTNINGS_NAMES):
            super().parse_arguments(parser, args)
        else:
            self.config = StoredRun(Checkpoint(path)).parse(parser, args)
        # Before a random seed is drawn, which would differ between processes and after a requeue.
        self._config_key = cache_key(parser.dump(self.config)) if "SLURM_JOB_ID" in os.environ else ""

    def _parse_ckpt_path(self) -> None:
        """LightningCLI would import a class that the file names, and let it override the options."""

    def before_instantiate_classes(self) -> None:
        config = self.config[self.subcommand]
        # What the user asked for, before this run's folder and defaults are filled in.
        self.requested = yaml.safe_load(self._parser(self.subcommand).dump(config, skip_unset=False))
        self._run_folder = RunFolder(Path(config.trainer.default_root_dir or "runs"), self._config_key)
        self.folder = self._run_folder.path
        config.trainer.default_root_dir = str(self.folder)
        in_slurm = "SLURM_JOB_ID" in os.environ
        if self.subcommand == "fit" and in_slurm and (self.folder / LAST_CHECKPOINT).exists():
            config.ckpt_path = str(self.folder / LAST_CHECKPOINT)
        for logger in _as_list(config.trainer.logger):
            if not isinstance(logger, Namespace):
                continue
            if logger.get("init_args.save_dir") == ".":
                logger.init_args.save_dir = str(self.folder.absolute())
            named = (
                logger.get("init_args.id") or logger.get("init_args.version") or "WANDB_RUN_ID" in os.environ
            )
            if in_slurm and logger.class_path.endswith(".WandbLogger") and not named:
                # A requeued job comes back to its folder, and so to its wandb run.
                logger.init_args.id = cache_key(self.folder.absolute())[:16]

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except ValueError as error:
            raise ArgumentError(None, str(error)) from error
        path, stage = self.config[self.subcommand].get("ckpt_path"), str(self.subcommand)
        ours = isinstance(self.model, BaseModule)
        if ours and stage != "fit" and self.model.needs_checkpoint(stage) and not path:
            raise UsageError(f"{stage} needs --ckpt_path; without it the weights are random")
        if path and path not in _LIGHTNINGS_NAMES:
            checkpoint = Checkpoint(path)
            if ours:  # now, for a clear error where Lightning would give a traceback
                checkpoint.restore(self.model)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = dict(self._get(self.config_init, "trainer").items()) | kwargs
        if given["logger"] is not False:
            loggers = [logger for logger in _as_list(given["logger"]) if logger is not True]
            # A requeued job gets a new version, since the logger would delete the first part's file.
            has_csv = any(isinstance(logger, CSVLogger) for logger in loggers)
            given["logger"] = loggers + ([] if has_csv else [CSVLogger(self.folder, name="logs")])
        callbacks = given["callbacks"] = _as_list(given["callbacks"])
        if isinstance(self.model, BaseModule):
            snapshots = [] if given["enable_checkpointing"] is False else [Snapshots()]
            callbacks += unless_listed(
                [*snapshots, Throughput(), *self.model.run_folder_callbacks()], callbacks
            )
        if given["enable_checkpointing"] is None and any(isinstance(one, Snapshots) for one in callbacks):
            given["enable_checkpointing"] = any(isinstance(one, ModelCheckpoint) for one in callbacks)
        self.save_config_kwargs["requested"] = self.requested
        return self._instantiate_trainer(trainer_settings(self.model, given), [])

    def _run_subcommand(self, subcommand: str) -> None:
        super()._run_subcommand(subcommand)
        for logger in self.trainer.loggers:
            if isinstance(logger, WandbLogger) and self.trainer.is_global_zero:
                # Left until the process exits, wandb would print its summary after our result.
                logger.experiment.finish()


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
    return list(value) if isinstance(value, list) else [] if value is None else [value]
