"""The one reader of checkpoints. It needs no Lightning, runs no code, and imports nothing that a file names."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from faceward_core.errors import InputError
from faceward_core.files import check_input, marked

CHECKPOINT_FORMAT = 2
RECORD = "faceward"
"""The key of the record, which holds plain values only. docs/formats.md lists them."""
_is_pickle = marked(r"^\x80\x02")


def read_torch_file(path: Path) -> dict[str, Any]:
    """Tensors and plain values only. They are read from the disk as needed, which only the zip format allows."""
    check_input(path)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # The unpickler raises nearly any type on foreign bytes.
        if "not in the zipfile format" in str(error) and _is_pickle(path):
            cause = "has the format from before PyTorch 1.6, which this PyTorch cannot read safely"
            raise InputError(path, f"{cause}; load and save it once with PyTorch 2.14 or older") from error
        raise InputError(path, "is not a checkpoint of plain weights; it may be truncated") from error
    if not isinstance(content, dict):
        raise InputError(path, "is not a checkpoint with named parts")
    return content


class Checkpoint:
    """`record` is in the current format, and empty for a LightningModule that is not built on ours."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        content = read_torch_file(self.path)
        try:
            self.weights: dict[str, Tensor] = dict(content["state_dict"])
            self.record = _current_record(content)
            version = self.record.get("format", CHECKPOINT_FORMAT)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(path, "is not a checkpoint from train.py") from error
        if version != CHECKPOINT_FORMAT:
            raise InputError(path, f"has checkpoint format {version}; upgrade faceward to open it")

    def restore(self, network: nn.Module, name: str = "") -> None:
        """Load all weights, or those of the attribute `name`."""
        prefix = name and f"{name}."
        own = {
            key.removeprefix(prefix): value for key, value in self.weights.items() if key.startswith(prefix)
        }
        load_weights(network, own, self.path)


def load_weights(network: nn.Module, weights: Mapping[str, Tensor], source: Path) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()[:160]
        raise InputError(source, f"its weights do not fit the configured network: {detail}") from error


def _current_record(content: dict[str, Any]) -> dict[str, Any]:
    record = content.get(RECORD, {})
    if (morph := content.get("morph_detector")) and morph["version"] == 1:
        arguments = {"architecture": morph["architecture"], "pretrained": False}
        model = {"class_path": "lightning_modules.morph_detector.MorphDetector", "init_args": arguments}
        return {"format": 2, "model": model, "people": morph["people"]}
    if record.get("format") == 1:
        return record | {"format": 2, "model": _model_of_format_1(record)}
    return dict(record)


def _model_of_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 described the networks alone, so the schedule and the optimizers take their defaults."""
    name: str | None = "face_swap.FaceSwap"
    arguments = {"network": record["network"], "coverage": record["coverage"]}
    if perturber := record.get("perturber"):
        name, keys = {
            "ogan": ("ogan.OGAN", ["angle", "shift"]),
            "tremor": ("tremor.Tremor", ["anchor", "pattern", "holds", "cells", "masking"]),
            "distorting": ("protection.Distorting", ["steps", "step_size"]),
            "noise": ("protection.Noise", []),
        }.get(perturber["method"], (None, []))
        spec = perturber["spec"]
        arguments |= {"epsilon": perturber["epsilon"]} | {key: spec[key] for key in keys}
        if perturber["method"] == "ogan":
            arguments |= {f"generator_{key}": spec["network"][key] for key in ("width", "size")}
    return {"class_path": name and f"lightning_modules.{name}", "init_args": arguments}
