"""Detection systems by the names that `mad fit --system` and `mad evaluate` take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from datamodules.portraits import Portraits
from faceward.training.jobs import Job, restored_model, train
from faceward.workflows.examiner import load_detector
from faceward_core.checkpoints import Checkpoint
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.identity import fetch_recogniser
from faceward_core.morph.backbones import check_architecture
from faceward_core.morph.detector import SHIPPED, SHIPPED_DIFFERENTIAL
from faceward_core.morph.lbp import PATTERNS
from faceward_core.morph.protocols import Candidate
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample, labels_of, person_name
from faceward_core.morph.systems.cnn import ProganSystem
from faceward_core.morph.systems.differential import DifferentialSystem
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import LINEAR_KINDS, LinearSystem, feature_extractor
from faceward_core.plugins import instantiate
from lightning_modules.morph_detector import DetectorModule

SYSTEM_NAMES = (
    "shipped, differential, fourier, lbp[:PATTERN], lbp:all, cnn:NAME,"
    " and config, checkpoint, progan or model with :FILE"
)
# A user who trains `default` or `differential` with `mad fit` expects `mad evaluate` to know that name too.
_SHIPPED = {
    **dict.fromkeys(("shipped", "default"), SHIPPED),
    **dict.fromkeys(("shipped:differential", "differential"), SHIPPED_DIFFERENTIAL),
}


@dataclass(frozen=True)
class CnnTraining:
    epochs: int = 10
    batch_size: int = 16
    learning_rate: float = 1e-3
    pretrained: bool = True

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 2 or not self.learning_rate > 0:
            raise ValueError("needs at least 1 epoch, a batch_size of at least 2 and a learning_rate above 0")

    def config(self, architecture: str) -> dict[str, Any]:
        check_architecture(architecture)
        model = {
            "architecture": architecture,
            "pretrained": self.pretrained,
            "learning_rate": self.learning_rate,
        }
        data = {"train": [], "batch_size": self.batch_size}
        return {
            "model": {"class_path": "lightning_modules.morph_detector.MorphDetector", "init_args": model},
            "data": {"class_path": "datamodules.portraits.Portraits", "init_args": data},
            "trainer": {"max_epochs": self.epochs},
        }


@dataclass(frozen=True)
class PluggedSystem:
    """A user's class with `score(faces)`. With `fit(faces, is_morph)` it is trained; otherwise it may list `people`."""

    class_path: str
    init_args: dict[str, Any] = field(default_factory=dict)
    name: str | None = None


@dataclass(frozen=True)
class SystemFactory:
    reader: FaceReader
    device: torch.device
    seed: int = 0
    cnn: CnnTraining = CnnTraining()
    configs: Sequence[str | Path] = ()
    """Those that name the plug-ins in checkpoints and detector files."""

    def candidates(self, name: str | PluggedSystem) -> list[Candidate]:
        """One candidate, or for `lbp:all` one for each pattern. Files are read now, so a bad one fails early."""
        if isinstance(name, PluggedSystem):
            return [self._plugged(name)]
        kind, _, setting = name.partition(":")
        if name == "lbp:all":
            return [candidate for pattern in PATTERNS for candidate in self.candidates(f"lbp:{pattern.name}")]
        if kind in LINEAR_KINDS:
            feature_extractor(name)
            return [Candidate(name, kind, partial(self._fit_linear, name))]
        if kind in ("cnn", "config"):
            job = Job(self.cnn.config(setting) if kind == "cnn" else setting, self.seed, data={"train": []})
            if job.build("data").__class__ is not Portraits:
                raise InputError(setting, "the tables train on their own sets, so its data must be Portraits")
            return [Candidate(name, name, partial(self._train, job))]
        system, people = self.load(name)
        compares = isinstance(system, DifferentialSystem)
        if isinstance(system, DifferentialSystem) and system.uses_recogniser:
            self.reader.recogniser = fetch_recogniser(self.reader.face_models)
        return [Candidate(name, name, lambda samples: system, people, needs_captures=compares)]

    def load(self, name: str) -> tuple[System, frozenset[str]]:
        """A finished system, and the people that it was trained on."""
        kind, _, file = name.partition(":")
        if path := Path(file) if kind == "model" and file else _SHIPPED.get(name):
            detector = load_detector(path, self.device, self.configs)
            return detector.system, frozenset(detector.card.training_people)
        if kind == "checkpoint" and file:
            checkpoint = Checkpoint(file)
            if "people" not in checkpoint.record:
                raise InputError(file, "is not a checkpoint of a morph detector")
            model: DetectorModule = restored_model(checkpoint, self.configs)
            return model.to(self.device).system(), frozenset(checkpoint.record["people"])
        if kind == "progan" and file:
            return ProganSystem(Path(file), self.device), frozenset()
        raise UsageError(f"unknown system {name!r}; the systems are {SYSTEM_NAMES}")

    def _fit_linear(self, name: str, samples: Sequence[Sample]) -> System:
        # What LinearDetector does, without a Trainer for each of the tables' hundreds of fits.
        return LinearSystem.fit(name, self.reader.faces(samples), labels_of(samples))

    def _train(self, job: Job, samples: Sequence[Sample]) -> System:
        model, data = job.build("model"), job.build("data")
        data.face_reader, data.training_samples = self.reader, samples
        train(job, model, data, self.device, "Training")
        return model.to(self.device).system()

    def _plugged(self, entry: PluggedSystem) -> Candidate:
        name, system = entry.name or entry.class_path, instantiate(entry.class_path, entry.init_args)
        if not hasattr(system, "score"):
            raise UsageError(f"{entry.class_path} has no method `score`")
        if not hasattr(system, "fit"):
            people = frozenset(map(person_name, getattr(system, "people", ())))
            return Candidate(name, name, lambda samples: system, people)

        def fit(samples: Sequence[Sample]) -> System:
            fresh = instantiate(entry.class_path, entry.init_args)
            fresh.fit(self.reader.faces(samples), labels_of(samples))
            return fresh

        return Candidate(name, name, fit)
