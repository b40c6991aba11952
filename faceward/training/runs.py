"""What a run leaves and a later one takes up: a folder of its own, and the settings in its checkpoints."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser, Namespace

from faceward_core.checkpoints import Checkpoint
from faceward_core.errors import InputError
from faceward_core.plugins import from_plain, is_built_in, load_class, to_plain

CONFIG_FILE = "config.yaml"
# How the first process tells the ones that it starts where the run lives.
_SHARED = "FACEWARD_RUN_FOLDER"


class RunFolder:
    def __init__(self, root: Path, config_key: str) -> None:
        """A SLURM job comes back to the same folder when it is requeued with the same config."""
        self._new_parents = [folder for folder in (root, *root.parents) if not folder.exists()]
        if "SLURM_JOB_ID" in os.environ:
            self.path = root / f"job_{os.environ['SLURM_JOB_ID']}_{config_key[:6]}"
        elif os.environ.get("LOCAL_RANK", "0") != "0":
            # Only the first process writes. One that torchrun started is not told where, and need not be.
            self.path = Path(os.environ.get(_SHARED, root))
        else:
            self.path = _claim(root)
            os.environ[_SHARED] = str(self.path)

    def discard_if_unused(self) -> None:
        """For a run that failed before it began; the loggers write before the data is read."""
        if os.environ.get("LOCAL_RANK", "0") == "0" and not (self.path / CONFIG_FILE).exists():
            shutil.rmtree(self.path, ignore_errors=True)
            with suppress(OSError):
                for folder in self._new_parents:
                    folder.rmdir()


def _claim(root: Path) -> Path:
    for number in itertools.count():
        # Making the folder is what claims it, even against a run that starts at the same moment.
        with suppress(FileExistsError):
            (root / f"run_{number}").mkdir(parents=True)
            break
    return root / f"run_{number}"


class StoredRun:
    """A checkpoint's model and data, as a config beneath the user's own.

    The parser imports whatever class a config names, so only built-in classes and plain arguments get into it.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.path = checkpoint.path
        self.config: dict[str, Any] = {}
        self.plug_ins: dict[str, object] = {}
        """By key, what was left out and the user has to name again."""
        for part in ("model", "data"):
            stored = checkpoint.record.get(part) or {}
            if is_built_in(stored.get("class_path")):
                arguments, others = from_plain(load_class(stored["class_path"]), stored["init_args"])
                if not str(arguments.get("finder", "auto")).isalnum():
                    others["finder"] = arguments.pop("finder")
                self.config[part] = {"class_path": stored["class_path"], "init_args": to_plain(arguments)}
                self.plug_ins |= {f"{part}.init_args.{name}": value for name, value in others.items()}
            elif stored:
                self.plug_ins[part] = stored.get("class_path")

    def parse(self, parser: ArgumentParser, words: list[str]) -> Namespace:
        subcommand, *options = words
        try:
            config = parser.parse_args([subcommand, "--config", yaml.safe_dump(self.config), *options])
        except ArgumentError:
            if "model" in self.plug_ins and not any(word.startswith(("--config", "-c")) for word in options):
                raise self._needs_config("model") from None
            raise
        run, data = config[subcommand], self.config.get("data", {}).get("init_args", {})
        if data.get("tracks") and run.get("data.init_args.a") != data["a"]:
            del data["tracks"]  # they number the faces of other footage
            return self.parse(parser, words)
        for key in self.plug_ins:
            if run.get(key) in (None, "auto"):
                raise self._needs_config(key)
        if run.get("data") is None and self.config:
            raise InputError(self.path, "does not record its data; add that run's config with --config")
        return config

    def _needs_config(self, key: str) -> InputError:
        stored = self.plug_ins[key]
        name = stored.get("class_path") if isinstance(stored, dict) else stored
        return InputError(
            self.path, f"was trained with the plug-in {name or key}; add its config with --config"
        )
