"""Detection systems by the names that `mad fit --system` and `mad evaluate` take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from pytorch_lightning import LightningDataModule, LightningModule

from callbacks.progress import Progress
from datamodules.portraits import ChosenPortraits
from faceward.training.jobs import quiet_lightning, quiet_trainer
from faceward_core.errors import UsageError
from faceward_core.morph.backbones import check_architecture
from faceward_core.morph.detector import Detector
from faceward_core.morph.lbp import PATTERNS
from faceward_core.morph.protocols import Candidate
from faceward_core.morph.reader import FaceReader, labels_of
from faceward_core.morph.samples import Sample
from faceward_core.morph.systems.cnn import CnnSystem, load_checkpoint
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import LINEAR_KINDS, LinearSystem, feature_extractor
from faceward_core.morph.systems.progan import ProganSystem
from lightning_modules.morph_detector import MorphDetector

Model = TypeVar("Model", bound=LightningModule)
SYSTEM_NAMES = "shipped, fourier, lbp[:PATTERN], lbp:all, cnn:NAME, checkpoint:FILE, progan:FILE, model:FILE"


@dataclass(frozen=True)
class CnnTraining:
    epochs: int = 10
    batch_size: int = 16
    learning_rate: float = 1e-3
    pretrained: bool = True

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 2 or not self.learning_rate > 0:
            raise ValueError("needs at least 1 epoch, a batch_size of at least 2 and a learning_rate above 0")


@dataclass(frozen=True)
class SystemFactory:
    reader: FaceReader
    device: torch.device
    seed: int
    cnn: CnnTraining

    def candidates(self, name: str) -> list[Candidate]:
        """One candidate, or for `lbp:all` one for each pattern. Files are read now, so a bad one fails early."""
        kind, _, setting = name.partition(":")
        if name == "lbp:all":
            return [candidate for pattern in PATTERNS for candidate in self.candidates(f"lbp:{pattern.name}")]
        if kind in LINEAR_KINDS:
            feature_extractor(name)
            return [Candidate(name, kind, partial(self._fit_linear, name))]
        if kind == "cnn":
            check_architecture(setting)
            return [Candidate(name, name, partial(self._train_cnn, setting))]
        system, people = self._load(kind, Path(setting) if setting else None)
        return [Candidate(name, name, lambda samples: system, people)]

    def _load(self, kind: str, path: Path | None) -> tuple[System, frozenset[str]]:
        # A user who trains `default` with `mad fit` expects `mad evaluate` to know that name too.
        if kind in (("model",) if path else ("shipped", "default")):
            detector = Detector.load(path, self.device)
            return detector.system, frozenset(detector.card.training_people)
        if kind == "checkpoint" and path:
            return load_checkpoint(path, self.device)
        if kind == "progan" and path:
            return ProganSystem(path, self.device), frozenset()
        raise UsageError(f"unknown system {kind!r}; the systems are {SYSTEM_NAMES}")

    def _fit_linear(self, name: str, samples: Sequence[Sample]) -> System:
        return LinearSystem.fit(name, self.reader.faces(samples), labels_of(samples))

    def _train_cnn(self, architecture: str, samples: Sequence[Sample]) -> System:
        build = partial(MorphDetector, architecture, self.cnn.pretrained, self.cnn.learning_rate)
        data = ChosenPortraits(self.reader, samples, self.cnn.batch_size)
        return CnnSystem(self.train(build, data, self.cnn.epochs).network, self.device)

    def train(self, build: Callable[[], Model], data: LightningDataModule, epochs: int) -> Model:
        with torch.random.fork_rng([]), quiet_lightning():
            torch.manual_seed(self.seed)
            model = build()
            quiet_trainer(self.device, [Progress("Training", epochs)], epochs).fit(model, datamodule=data)
        return model
