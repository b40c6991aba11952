"""The device and the face finder, which every video workflow takes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from faceward_core.devices import pick_device
from faceward_core.faces.finders import FaceFinder, make_finder


@dataclass(frozen=True)
class RunOptions:
    device_name: str = "auto"
    finder_name: str = "auto"
    face_models: Path | None = None

    @property
    def device(self) -> torch.device:
        return pick_device(self.device_name)

    @cached_property
    def finder(self) -> FaceFinder:
        return make_finder(self.finder_name, self.face_models, str(self.device))

    @property
    def data_settings(self) -> dict[str, Any]:
        """What the user chose, to replace a config's own."""
        chosen = {"finder": self.finder_name, "face_models": self.face_models and str(self.face_models)}
        return {name: value for name, value in chosen.items() if value not in (None, "auto")}
