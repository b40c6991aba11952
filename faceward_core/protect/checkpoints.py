"""Swappers and perturbers in a checkpoint's record. `protect` rebuilds them without importing Lightning."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from faceward_core.checkpoints import Checkpoint
from faceward_core.errors import InputError
from faceward_core.plugins import to_plain
from faceward_core.protect.controls import RandomNoise
from faceward_core.protect.distorting import DistortingAttack
from faceward_core.protect.ogan import OganGenerator
from faceward_core.protect.perturber import Perturber
from faceward_core.protect.quiver import QuiverGenerator
from faceward_core.protect.tremor import TremorGenerator
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.network import AnySwapper, Swapper

PERTURBERS: dict[str, Any] = {
    kind.method: kind
    for kind in (QuiverGenerator, TremorGenerator, OganGenerator, DistortingAttack, RandomNoise)
}


def describe_swapper(swapper: AnySwapper, coverage: float) -> dict[str, Any]:
    return {"network": asdict(swapper.spec) if isinstance(swapper, Swapper) else None, "coverage": coverage}


def describe_perturber(perturber: Perturber) -> dict[str, Any]:
    return to_plain({name: getattr(perturber, name) for name in ("method", "spec", "epsilon", "seed")})


class SwapCheckpoint(Checkpoint):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        if "network" not in self.record:
            raise InputError(path, "is not a checkpoint of a swapper or a protection")

    @property
    def method(self) -> str | None:
        """None for a plain swapper."""
        return self.record.get("perturber", {}).get("method")

    @property
    def network(self) -> NetworkSpec:
        if self.record["network"] is None:
            raise self._needs_config()
        return NetworkSpec(**self.record["network"])

    def swapper(self) -> Swapper:
        swapper = Swapper(self.network)
        self.restore(swapper, "swapper")
        return swapper.eval()

    def perturber(self) -> Perturber:
        if self.method not in PERTURBERS or (self.method == "distorting" and not self.record["network"]):
            raise self._needs_config()
        kind, saved = PERTURBERS[self.method], self.record["perturber"]
        perturber = kind(
            TypeAdapter(kind.spec_type).validate_python(saved["spec"]), saved["epsilon"], saved["seed"]
        )
        self.restore(perturber, "perturber")
        return perturber.eval()

    def _needs_config(self) -> InputError:
        return InputError(self.path, "was trained with a plug-in; name that run's config with --method")
