"""A calibrated system, and its file: safetensors, with a JSON card in the metadata."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save
from torch import nn

from faceward_core.checkpoints import load_weights
from faceward_core.errors import InputError
from faceward_core.files import atomic_output, check_input, marked
from faceward_core.morph.calibration import Band, Calibration
from faceward_core.morph.faces import Face
from faceward_core.morph.systems.cnn import Classifier, NetworkSystem
from faceward_core.morph.systems.default import DefaultSystem
from faceward_core.morph.systems.differential import DifferentialSystem
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import LinearSystem

SHIPPED = Path(__file__).with_name("detector.safetensors")
SHIPPED_DIFFERENTIAL = SHIPPED.with_name("differential.safetensors")
FORMAT_VERSION = 1
_ENOUGH_PEOPLE = 50
_CARD_KEY = "faceward.detector"
is_detector = marked(re.escape(_CARD_KEY))


@dataclass(frozen=True)
class Card:
    """`name` is the system's, and `fitted_with` the options of the fit."""

    name: str
    calibration: Calibration
    training_people: list[str]
    calibration_people: int
    fitted_with: dict[str, Any]

    @property
    def weaknesses(self) -> list[str]:
        """Why its error rates may be far from those that were asked for."""
        found = []
        for band in self.calibration.bands:
            for rate, count, kind in (
                ("bscer", band.bona_fide_photos, "bona fide photos"),
                ("macer", band.morphs, "morphs"),
            ):
                # By the rule of three, fewer cannot show that a rate is met even if none of them errs.
                if count < (needed := math.ceil(3 / self.fitted_with[rate])):
                    found.append(
                        f"a threshold for faces from {band.narrowest:.0f} pixels wide rests on {count} {kind}, "
                        f"and a rate of {self.fitted_with[rate]:.1%} takes {needed}"
                    )
        if self.calibration_people < _ENOUGH_PEOPLE:
            found.append(
                f"the thresholds rest on {self.calibration_people} people, whatever was simulated from their "
                f"photos; use at least {_ENOUGH_PEOPLE}"
            )
        return found


@dataclass(frozen=True)
class Judgement:
    score: float
    verdict: Literal["morph", "bona_fide", "unsure"]
    reason: str | None
    band: Band


@dataclass(frozen=True)
class Detector:
    system: System
    card: Card

    @property
    def needs_capture(self) -> bool:
        return isinstance(self.system, DifferentialSystem)

    def judge(self, face: Face) -> Judgement:
        calibration = self.card.calibration
        (raw,), (novelty,) = score_and_novelty(self.system, [face])
        score, band = calibration.probability(raw), calibration.band_for(face.width)
        if doubt := calibration.doubt(face, novelty):
            return Judgement(score, "unsure", doubt, band)
        if self.needs_capture and face.capture and (doubt := calibration.doubt(face.capture)):
            return Judgement(score, "unsure", f"in the capture, {doubt}", band)
        verdict, system = band.verdict(score), self.system
        if verdict == "unsure":
            return Judgement(score, verdict, "the score lies between the two thresholds", band)
        if verdict == "bona_fide" and not calibration.passes_despite(novelty, raw, band):
            return Judgement(score, "unsure", "a photo this unfamiliar needs a lower score to pass", band)
        if (
            verdict == "bona_fide"
            and isinstance(system, DifferentialSystem)
            and not system.passes_alone(face)
        ):
            return Judgement(score, "unsure", "without the capture, the photo scores too high to pass", band)
        return Judgement(score, verdict, None, band)

    def save(self, path: Path) -> None:
        settings, arrays = self.system.state()
        description = json.dumps({"version": FORMAT_VERSION, "system": settings, "card": asdict(self.card)})
        with atomic_output(path) as partial:
            partial.write_bytes(save(arrays, {_CARD_KEY: description}))

    @classmethod
    def load(cls, path: Path | None, device: torch.device, networks: Sequence[nn.Module] = ()) -> Self:
        """Without a path, the detector that ships. A plug-in's needs its class among the user's `networks`."""
        path = path or SHIPPED
        check_input(path)
        try:
            with safe_open(path, "numpy") as file:
                description = json.loads((file.metadata() or {})[_CARD_KEY])
            if (version := description["version"]) != FORMAT_VERSION:
                raise InputError(
                    path, f"has detector format {version}; this faceward reads format {FORMAT_VERSION}"
                )
            card = TypeAdapter(Card).validate_python(description["card"])
            arrays = load_file(path)
            if not all(np.isfinite(values).all() for values in arrays.values()):
                raise InputError(path, "is damaged: some of its weights are not numbers")
            system = description["system"]
            if system["kind"] != "plug-in":
                return cls(_restore_system(system, arrays, device), card)
            name = str(system["class_path"]).rpartition(".")[2]
            if (network := next((one for one in networks if type(one).__name__ == name), None)) is None:
                raise InputError(
                    path, f"holds the plug-in {system['class_path']}; name its config with --config"
                )
            load_weights(network, {name: torch.tensor(values) for name, values in arrays.items()}, path)
            return cls(NetworkSystem(network, device), card)
        except (SafetensorError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(path, "is not a detector from `faceward mad fit`, or is damaged") from error


def score_and_novelty(system: System, faces: Sequence[Face]) -> tuple[np.ndarray, np.ndarray]:
    """Only the default system can tell how unfamiliar a photo is."""
    if isinstance(system, DefaultSystem):
        return system.score_and_novelty(faces)
    return system.score(faces), np.zeros(len(faces))


def _restore_system(settings: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device) -> System:
    """The inverse of `System.state`."""
    if settings["kind"] == "default":
        return DefaultSystem.from_state(settings, arrays, device)
    if settings["kind"] == "differential":
        return DifferentialSystem.from_state(settings, arrays, device)
    if settings["kind"] == "cnn":
        network = Classifier(settings["architecture"], pretrained=False)
        network.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})
        return NetworkSystem(network, device)
    return LinearSystem(settings["name"], arrays["weights"], settings["bias"])
