"""Read swappers and perturbers from training checkpoints, without Lightning and without running code."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from torch import nn

from faceward_core.errors import InputError
from faceward_core.protect.controls import RandomNoise
from faceward_core.protect.distorting import DistortingAttack
from faceward_core.protect.ogan import OganGenerator
from faceward_core.protect.perturber import Perturber
from faceward_core.protect.tremor import TremorGenerator
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.network import Swapper
from faceward_core.torch_files import read_torch_file

CHECKPOINT_FORMAT = 1
PERTURBERS: dict[str, Any] = {
    kind.method: kind for kind in (TremorGenerator, OganGenerator, DistortingAttack, RandomNoise)
}


def describe(swapper: Swapper, coverage: float, perturber: Perturber | None) -> dict[str, Any]:
    """What a checkpoint holds under the key `faceward`: plain values only."""
    description: dict[str, Any] = {
        "format": CHECKPOINT_FORMAT,
        "network": asdict(swapper.spec),
        "coverage": coverage,
    }
    if perturber is not None:
        description["perturber"] = {
            "method": perturber.method,
            "spec": asdict(perturber.spec),
            "epsilon": perturber.epsilon,
            "seed": perturber.seed,
        }
    return description


def read_checkpoint(path: Path) -> dict[str, Any]:
    content = read_torch_file(path)
    if "state_dict" not in content:
        raise InputError(path, "is not a checkpoint from train.py")
    if (version := content.get("faceward", {}).get("format", CHECKPOINT_FORMAT)) != CHECKPOINT_FORMAT:
        raise InputError(path, f"has checkpoint format {version}; upgrade faceward to open it")
    return content


class Checkpoint:
    def __init__(self, path: Path) -> None:
        content = read_checkpoint(path)
        if "network" not in content.get("faceward", {}):
            raise InputError(path, "is not a checkpoint of a swapper or a protection")
        self.path, self.description, self._weights = path, content["faceward"], content["state_dict"]

    @property
    def method(self) -> str | None:
        """None for a plain swapper."""
        return self.description.get("perturber", {}).get("method")

    @property
    def network(self) -> NetworkSpec:
        return NetworkSpec(**self.description["network"])

    @property
    def coverage(self) -> float:
        return float(self.description["coverage"])

    def swapper(self) -> Swapper:
        swapper = Swapper(self.network)
        self.restore(swapper, "swapper")
        return swapper.eval()

    def perturber(self) -> Perturber:
        if self.method not in PERTURBERS:
            raise InputError(self.path, f"holds no built-in protection, but {self.method or 'a swapper'}")
        kind, saved = PERTURBERS[self.method], self.description["perturber"]
        perturber = kind(
            TypeAdapter(kind.spec_type).validate_python(saved["spec"]), saved["epsilon"], saved["seed"]
        )
        self.restore(perturber, "perturber")
        return perturber.eval()

    def restore(self, network: nn.Module, name: str) -> None:
        prefix = f"{name}."
        own = {
            key.removeprefix(prefix): value for key, value in self._weights.items() if key.startswith(prefix)
        }
        try:
            network.load_state_dict(own)
        except RuntimeError as error:
            raise InputError(
                self.path, f"its {name} does not fit; it was trained as {self.network}"
            ) from error
