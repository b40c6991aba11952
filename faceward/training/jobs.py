"""Train from a config on behalf of a command: quietly, cached, and resuming where a run was killed."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from jsonargparse import ArgumentError, ArgumentParser, Namespace
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from callbacks.snapshots import Snapshots
from callbacks.throughput import Progress
from datamodules.base import FaceCrops
from faceward.training.configs import find_config, root_cause
from faceward.training.trainer import on_device, trainer_settings
from faceward_core.cache import cache_folder, cache_key, cached
from faceward_core.checkpoints import Checkpoint
from faceward_core.devices import has_fast_bfloat16
from faceward_core.errors import InputError, UsageError
from faceward_core.files import file_digest
from faceward_core.plugins import is_built_in, load_class, search_current_folder, source_digest
from faceward_core.settings import read_yaml
from faceward_core.swap.pretrained import pretrained_file
from lightning_modules.base import BaseModule

SNAPSHOT_SECONDS = 20
# Of a config's `trainer`, what decides the weights. The rest is about a run's folder, logs and devices.
_LEARNING = ("max_epochs", "max_steps", "limit_train_batches", "accumulate_grad_batches", "gradient_clip_val")
_TRAINING_CODE = ("lightning_modules", "datamodules", "callbacks", "faceward_core")


@dataclass(frozen=True)
class Job:
    """A config, with some arguments of its model and its data replaced."""

    config: str | Path | Mapping[str, Any]
    """A file, a shipped config's name, or the content of one."""
    seed: int
    model: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    validate: bool = False

    @cached_property
    def _content(self) -> Mapping[str, Any]:
        return self.config if isinstance(self.config, Mapping) else read_yaml(find_config(self.config))

    @cached_property
    def settings(self) -> Namespace:
        search_current_folder()
        parts = {}
        for name, changes in {"model": self.model, "data": self.data}.items():
            part = self._content.get(name)
            parts[name] = _merged(
                {"class_path": part} if isinstance(part, str) else part, {"init_args": changes}
            )
        with self._naming_the_config():
            return _parser().parse_object(parts)

    @property
    def learning(self) -> dict[str, Any]:
        return {
            name: value for name, value in (self._content.get("trainer") or {}).items() if name in _LEARNING
        }

    def build(self, part: str) -> Any:
        """The `model` or the `data`."""
        with torch.random.fork_rng([]), self._naming_the_config():
            torch.manual_seed(self.seed)
            return _parser(part).instantiate(Namespace({part: self.settings[part]}))[part]

    def key(self) -> str:
        """Changes with the settings and with the content of the files that they name."""
        model = self.settings.model.as_dict()
        if given := model.get("init_args", {}).get("swapper_checkpoint"):
            model["init_args"]["swapper_checkpoint"] = file_digest(Path(given))
        # A swapper's is the name of a shipped file; a detector's is only true or false.
        if isinstance(family := model.get("init_args", {}).get("pretrained"), str) and family:
            model["init_args"]["pretrained"] = file_digest(pretrained_file(family))
        data = [self.settings.data.class_path, self.build("data").fingerprint()]
        return cache_key(self.seed, model, data, self.learning, self.validate)

    def code_key(self) -> str:
        """Changes with our code, with that of the classes that the config names, and with PyTorch."""
        sources = [source_digest(load_class(path)) for path in _class_paths(self.settings.as_dict())]
        return cache_key(_own_code(), sources, torch.__version__)

    @contextmanager
    def _naming_the_config(self) -> Iterator[None]:
        try:
            yield
        except (ArgumentError, ValueError) as error:
            if isinstance(self.config, Mapping):
                raise UsageError(root_cause(error)) from error
            raise InputError(find_config(self.config), root_cause(error)) from error


def fit(job: Job, device: torch.device, description: str, start_from: Path | None = None) -> Checkpoint:
    """The job's trained weights. `start_from` is a checkpoint from an earlier point of the same run."""
    key = cache_key(job.key(), job.code_key(), device.type, has_fast_bfloat16(device))
    snapshot = cache_folder("models") / f"{key}.resume.ckpt"

    def write(entry: Path) -> None:
        resume = start_from
        with suppress(InputError):  # there is no snapshot, or a damaged one
            resume = Checkpoint(snapshot).path
        snapshots = Snapshots(snapshot, SNAPSHOT_SECONDS)
        trainer = train(job, job.build("model"), job.build("data"), device, description, [snapshots], resume)
        trainer.save_checkpoint(entry, weights_only=False)
        snapshot.unlink(missing_ok=True)

    return cached("models", f"{key}.ckpt", write, Checkpoint)


def fitted_model(job: Job, device: torch.device, description: str) -> Any:
    return job.build("model").restore(fit(job, device, description)).eval()


def restored_model(checkpoint: Checkpoint, configs: Sequence[str | Path]) -> Any:
    """The checkpoint's module. A plug-in is built from the first of the user's configs that names it."""
    if not (needed := _plug_ins(checkpoint.record.get("model"))):
        return BaseModule.load_from_checkpoint(checkpoint.path).eval()
    for job in (Job(config, 0) for config in configs):
        if needed <= _plug_ins(job.settings.model.as_dict()):
            return job.build("model").restore(checkpoint).eval()
    raise InputError(checkpoint.path, f"was trained with the plug-in {min(needed)}; name its config too")


def train(
    job: Job,
    model: BaseModule,
    data: FaceCrops,
    device: torch.device,
    description: str,
    callbacks: list[Callback] | None = None,
    resume: Path | None = None,
) -> Trainer:
    quiet = {
        **dict.fromkeys(
            ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
        ),
        # Only the validation that ends the run, if any.
        **({"val_check_interval": 10**9} if job.validate else {"limit_val_batches": 0}),
        "benchmark": True,
        "callbacks": [Progress(description), *(callbacks or [])],
        "plugins": [LightningEnvironment()],  # one process, even inside a SLURM job
    }
    with quiet_lightning(), torch.random.fork_rng([]):
        torch.manual_seed(job.seed)
        trainer = Trainer(**trainer_settings(model, job.learning | on_device(device) | quiet))
        trainer.fit(model, datamodule=data, ckpt_path=resume, weights_only=True)
    return trainer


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


def _parser(only: str | None = None) -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False)
    for part, base in {"model": BaseModule, "data": FaceCrops}.items():
        if only in (None, part):
            parser.add_subclass_arguments(base, part, required=True)
    return parser


def _merged(settings: Any, changes: Any) -> Any:
    if not isinstance(changes, Mapping):
        return changes
    settings = settings if isinstance(settings, Mapping) else {}
    return {**settings, **{name: _merged(settings.get(name), value) for name, value in changes.items()}}


def _class_paths(settings: Any) -> Iterator[str]:
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from [value] if name == "class_path" else _class_paths(value)


def _plug_ins(settings: Any) -> set[str]:
    """By name alone, since a package can offer one class under several paths."""
    return {str(path).rpartition(".")[2] for path in _class_paths(settings) if not is_built_in(path)}


@cache
def _own_code() -> str:
    folders = [Path(str(spec and spec.origin)).parent for spec in map(find_spec, _TRAINING_CODE)]
    return cache_key([file_digest(path) for folder in folders for path in sorted(folder.rglob("*.py"))])
