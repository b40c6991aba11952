"""Train from a config on behalf of a command: quietly, cached, and resuming where a run was killed."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from jsonargparse import ArgumentError, ArgumentParser, Namespace
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from callbacks.progress import Progress
from callbacks.snapshots import Snapshots
from datamodules.faces import FacePair
from faceward.training.configs import find_config, root_cause
from faceward_core.cache import cache_folder, cache_key, cached_file
from faceward_core.devices import has_fast_bfloat16
from faceward_core.errors import InputError
from faceward_core.faces.extraction import list_sources
from faceward_core.faces.finders import make_finder
from faceward_core.faces.identity import find_recogniser
from faceward_core.files import file_digest
from faceward_core.protect.checkpoints import CHECKPOINT_FORMAT, Checkpoint
from faceward_core.settings import read_yaml
from lightning_modules.face_swap import FaceSwap

SNAPSHOT_SECONDS = 20


@dataclass(frozen=True)
class Job:
    """The `model` and `data` of a config, with some of their arguments replaced."""

    config: str
    seed: int
    model: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)

    def settings(self) -> Namespace:
        path = find_config(self.config)
        content = read_yaml(path)
        parser = _parser()
        try:
            settings = parser.parse_object({part: content.get(part) for part in ("model", "data")})
            changes = {"model": {"init_args": dict(self.model)}, "data": {"init_args": dict(self.data)}}
            return parser.parse_object(changes, settings)
        except ArgumentError as error:
            raise InputError(path, root_cause(error)) from error

    def build(self) -> tuple[FaceSwap, FacePair]:
        with torch.random.fork_rng([]):
            torch.manual_seed(self.seed)
            built = _parser().instantiate(self.settings())
        return built.model, built.data

    def key(self) -> str:
        """Changes with the settings and with the content of the files that they name."""
        settings = self.settings().as_dict()
        model, data = settings["model"]["init_args"], settings["data"]["init_args"]
        for role in ("a", "b", "a_extra"):
            sources = [data[role]] if isinstance(data[role], str) else data[role] or []
            data[role] = [file_digest(path) for path in list_sources(sources)]
        data["finder"] = make_finder(data["finder"], data["face_models"]).name
        data["face_models"] = find_recogniser(data["face_models"]) is not None
        if model["swapper_checkpoint"]:
            model["swapper_checkpoint"] = file_digest(Path(model["swapper_checkpoint"]))
        return cache_key(CHECKPOINT_FORMAT, self.seed, settings)


def fit(job: Job, device: torch.device, description: str, start_from: Path | None = None) -> Checkpoint:
    """The job's trained weights. `start_from` is a checkpoint from an earlier point of the same run."""
    key = job.key()
    snapshot = cache_folder("models") / f"{key}.resume.ckpt"

    def train(entry: Path) -> None:
        model, data = job.build()
        with quiet_lightning():
            trainer = quiet_trainer(device, [Progress(description), Snapshots(snapshot, SNAPSHOT_SECONDS)])
            resume = snapshot if snapshot.exists() else start_from
            trainer.fit(model, datamodule=data, ckpt_path=resume, weights_only=True)
            trainer.save_checkpoint(entry, weights_only=False)
        snapshot.unlink(missing_ok=True)

    return Checkpoint(cached_file("models", f"{key}.ckpt", train))


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Lightning's banners, tips and exits are for people who set up the Trainer themselves."""
    logging.disable(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    except SystemExit as stop:  # Lightning's answer to Ctrl-C and to a kill
        raise KeyboardInterrupt from stop
    finally:
        logging.disable(logging.NOTSET)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False)
    parser.add_subclass_arguments(FaceSwap, "model", required=True)
    parser.add_subclass_arguments(FacePair, "data", required=True)
    return parser


def quiet_trainer(device: torch.device, callbacks: Sequence[Any], max_epochs: int = 1) -> Trainer:
    return Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        precision="bf16-mixed" if has_fast_bfloat16(device) else "32-true",
        benchmark=True,
        max_epochs=max_epochs,
        limit_val_batches=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=list(callbacks),
        # One process, even inside a SLURM job.
        plugins=[LightningEnvironment()],
    )
