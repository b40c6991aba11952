"""Labelled portraits split by person, as they are or through simulated sittings."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from datamodules.augmentation import Augmentation
from datamodules.base import Draw, FaceCrops, Reader
from faceward_core.errors import InputError, UsageError
from faceward_core.files import as_paths, file_digest
from faceward_core.media.photos import PHOTO_SUFFIXES, expand_folders
from faceward_core.morph.backbones import as_pictures, stacked_crops
from faceward_core.morph.calibration import Calibration
from faceward_core.morph.datasets import PeopleBy, read_dataset
from faceward_core.morph.detector import Card, Detector
from faceward_core.morph.faces import Face, LabelledFaces
from faceward_core.morph.making.pool import Generators, Pool, at_most, simulate_sittings
from faceward_core.morph.making.synthesis import SITTING_LABELS, SittingSimulator
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample, has_both_classes, people_in, split, without
from faceward_core.morph.systems.default import DefaultNetwork, DefaultSystem
from faceward_core.progress import tell

# Resampling blurs the traces of a morph and a warp imitates them, so by default pictures do not move.
GENTLE = Augmentation(rotation=0, zoom=0, shift=0, lightness=0.1, colour=0.03, clahe=0, warp=0)
# A simulated camera has already changed the colours.
MIRROR = Augmentation(rotation=0, zoom=0, shift=0, lightness=0, colour=0, clahe=0, warp=0)
# Closed-form fits gain little from more, and the probe's features take 0.3 MB a sitting.
_FITTED_SITTINGS = 3000


class Portraits(FaceCrops):
    """Three quarters of the people train and the rest validate, within one set or between two.

    A batch has `pictures` in 0..1, `is_morph` and `index`; in training `dice`, and otherwise the whole `faces`.

    Args:
        train: Folders or manifests that together make one set. `sample:toy` is a built-in one.
        val: Another set to validate on; by default the same.
        tools: Train only on morphs of these tools.
        val_tools: Validate only on morphs of these tools.
        share_people: The paper's cross-dataset protocol: use two sets whole, even if people are in both.
        people_by: Who is who, where there is no manifest.
        seed: Chooses the quarter.
        batch_size: For all devices together.
        augmentation: For training.
        num_workers: Processes that read photos.
        photos: Photos or folders, with no labels, for `predict`; by default every photo of the sets.
        finder: A finder's name, or the class path of your own.
        face_models: A folder with the finder's model files.
        min_people: Refuse a set with usable bona fide photos of fewer people.
    """

    training_samples: Sequence[Sample] = ()
    validation_samples: Sequence[Sample] = ()
    pretrained_on: frozenset[str] = frozenset()
    """The people of a finished model that this run builds on or calibrates. They never validate."""
    measured: LabelledFaces
    """What the current stage scores."""

    def __init__(
        self,
        train: list[str] | str,
        val: list[str] | str | None = None,
        tools: list[str] | None = None,
        val_tools: list[str] | None = None,
        share_people: bool = False,
        people_by: PeopleBy = "auto",
        seed: int = 0,
        batch_size: int = 16,
        augmentation: Augmentation = GENTLE,
        num_workers: int = 0,
        photos: list[str] | str | None = None,
        finder: str = "auto",
        face_models: str | None = None,
        min_people: int = 0,
    ) -> None:
        super().__init__(batch_size, augmentation, num_workers)
        if share_people and not (val or val_tools):
            raise ValueError("share_people is for two sets; name the second with val or val_tools")
        self.sets = (
            (as_paths(train), tools or ()),
            (as_paths(val or train), val_tools or (() if val else tools or ())),
        )
        self.share_people, self.people_by, self.split_seed = share_people, people_by, seed
        self.min_people = min_people
        self.photos, self.face_reader = as_paths(photos), FaceReader(finder, face_models)

    @property
    def training_people(self) -> frozenset[str]:
        return people_in(self.training_samples) | self.pretrained_on

    def fingerprint(self) -> dict[str, Any]:
        content = [
            [(file_digest(one.path), one.is_morph, one.people, one.tool) for one in samples]
            for samples in self._listed()
        ]
        finder = [self.face_reader.finder.name, self.face_reader.outliner.name]
        return {**self.hparams, "train": content[0], "val": content[1], "finder": finder, "face_models": None}

    def setup(self, stage: str) -> None:
        if stage == "predict":
            given = [path for path, wanted in expand_folders(self.photos, PHOTO_SUFFIXES) if wanted]
            paths = given or [sample.path for samples in self._listed() for sample in samples]
            self.predicted = self.face_reader.usable(Sample(path, False, ()) for path in dict.fromkeys(paths))
            if not self.predicted:
                raise InputError(paths[0], "neither this nor any other photo could be scored")
            self.measured = self.face_reader.labelled(self.predicted)
            return
        if not self.training_samples:
            self.split()
        self.measured = self.held_out()

    def split(self, train_on_none: bool = False) -> None:
        """With `train_on_none`, for a finished model, all validate who are not among `pretrained_on`."""
        listed = self._listed()
        usable = set(self.face_reader.usable(dict.fromkeys(listed[0] + listed[1])))
        train, val = ([sample for sample in samples if sample in usable] for samples in listed)
        if (count := len(people_in(one for one in train if not one.is_morph))) < self.min_people:
            cause = f"has usable bona fide photos of {count} people, and a detector needs {self.min_people}"
            raise InputError(self.sets[0][0][0], cause)
        train, val = ([], val) if train_on_none else split(train, val, self.split_seed, self.share_people)
        parts = train, without(val, self.pretrained_on)
        for part, (paths, _), role in list(zip(parts, self.sets, ("training", "validation"), strict=True))[
            train_on_none:
        ]:
            if not self._suffices(part):
                raise InputError(paths[0], f"split by person, it lacks morphs or bona fide photos for {role}")
        self.training_samples, self.validation_samples = parts
        if self.share_people and (shared := self.training_people & people_in(self.validation_samples)):
            tell(f"The paper's protocol: {len(shared)} people are in both training and validation.")

    def held_out(self) -> LabelledFaces:
        return self.face_reader.labelled(self.validation_samples)

    def fitted_on(self) -> LabelledFaces:
        """For what is fitted in closed form."""
        return self.face_reader.labelled(self.training_samples)

    def card(
        self, name: str, faces: Sequence[Face], scored: Sequence[np.ndarray], rates: dict[str, float]
    ) -> Card:
        """With thresholds by the held-out faces, of which `scored` has the scores, the novelty and the labels."""
        scores, novelty, is_morph = scored
        calibration = Calibration.fit(scores, novelty, is_morph, faces, **rates)
        people = sorted(self.training_people), len(people_in(self.validation_samples))
        return Card(name, calibration, *people, rates | self.description())

    def description(self) -> dict[str, Any]:
        """For a detector's card."""
        tools = sorted({one.tool for one in self.training_samples or self.validation_samples if one.is_morph})
        return {"seed": self.split_seed, "finder": self.face_reader.outliner.name, "tools": tools}

    def epoch_length(self) -> int:
        # A short last batch would disturb batch normalisation, so it is left out.
        return max(1, self._training_count() // self.batch_size)

    def choose(self, step: int) -> np.ndarray:
        return self.shuffled([], self._training_count(), self.epoch_length(), step)

    def measured_count(self) -> int:
        return len(self.measured.faces)

    def reader(self, training: bool) -> Reader | None:
        return partial(stacked_crops, (self.fitted_on() if training else self.measured).faces)

    def on_after_batch_transfer(self, batch: Draw, dataloader_idx: int) -> dict[str, Any]:
        if batch.dice is None:
            assert batch.pixels is not None
            labels = torch.tensor(self.measured.is_morph[batch.indices]).to(batch.pixels.device)
            faces = self.measured.chosen(batch.indices)
            return {
                "pictures": as_pictures(batch.pixels),
                "is_morph": labels,
                "index": batch.indices,
                "faces": faces,
            }
        crops, is_morph, dice = self._training_crops(batch)
        return {
            "pictures": self.augmentation.pictures(as_pictures(crops), dice),
            "is_morph": torch.tensor(is_morph).to(crops.device, non_blocking=True),
            "index": batch.indices,
            "dice": dice,
        }

    def _training_crops(self, batch: Draw) -> tuple[Tensor, list[bool], Tensor]:
        assert batch.pixels is not None and batch.dice is not None
        return batch.pixels, [self.training_samples[index].is_morph for index in batch.indices], batch.dice

    def _training_count(self) -> int:
        return len(self.training_samples)

    def _suffices(self, samples: Sequence[Sample]) -> bool:
        return has_both_classes(samples)

    def _listed(self) -> list[list[Sample]]:
        return [read_dataset(paths, tools, self.people_by) for paths, tools in self.sets]


class Sittings(Portraits):
    """Photos and morphs simulated from the set's people, so bona fide photos alone are enough.

    Args:
        sittings: Groups of two bona fide photos and two morphs to train on. A tenth as many validate.
        batch_size: Sittings, for all devices together.
        augmentation: For training. A morph and its host get the same.
        generators: What draws generated faces for the sittings; by default nothing.
        apart: Give each folder or manifest the same number of sittings, and never morph across them.
        start_from: A detector of the default system, whose training goes on.
    """

    pool: Pool
    simulation = staticmethod(SittingSimulator.sitting)

    def __init__(
        self,
        sittings: int = 4000,
        batch_size: int = 8,
        augmentation: Augmentation = MIRROR,
        generators: Generators = Generators(),
        apart: bool = False,
        start_from: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size=batch_size, augmentation=augmentation, **kwargs)
        if not 2 <= sittings <= 100_000:
            raise ValueError("sittings must be between 2 and 100000")
        self.sittings, self.generators = sittings, generators
        self.apart, self.start_file = apart, Path(start_from) if start_from else None
        if self.start_file:
            detector = Detector.load(self.start_file, torch.device("cpu"))
            if not isinstance(detector.system, DefaultSystem):
                raise InputError(self.start_file, "is not a detector of the default system")
            self.start, self.start_card = detector.system, detector.card
            self.pretrained_on = frozenset(detector.card.training_people)

    def copy_start_to(self, network: DefaultNetwork) -> None:
        if (spec := self.start.network.probe.spec) != network.probe.spec:
            raise UsageError(f"{self.start_file} has {spec}; give the model those `features`")
        network.load_state_dict(self.start.network.state_dict())

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"start_from": self.start_file and file_digest(self.start_file)}

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":
            self.pool = self._simulate(self.training_samples, self.sittings, 0, "train on")

    def held_out(self) -> LabelledFaces:
        # The people who calibrate must not meet the very cameras that were trained on.
        simulated = self._simulate(self.validation_samples, max(4, self.sittings // 10), 1, "calibrate on")
        given = self.face_reader.labelled(at_most(self.validation_samples, self.split_seed))
        return given + simulated.labelled_faces()

    def fitted_on(self) -> LabelledFaces:
        return self.pool.one_pair_each(_FITTED_SITTINGS)

    def description(self) -> dict[str, Any]:
        return super().description() | {"sittings": self.sittings}

    def choose(self, step: int) -> np.ndarray:
        """(2, batch): each sitting once for each of its pairs."""
        return np.tile(super().choose(step), (2, 1))

    def reader(self, training: bool) -> Reader | None:
        # The pool is a file with no name, which a worker could not open.
        return None

    def on_before_batch_transfer(self, batch: Draw, dataloader_idx: int) -> Draw:
        if batch.dice is None:
            batch.pixels = stacked_crops(self.measured.faces, batch.indices)
        else:
            batch.pixels = torch.from_numpy(np.array(self.pool.crops[batch.indices[0]]))
        return batch

    def _training_crops(self, batch: Draw) -> tuple[Tensor, list[bool], Tensor]:
        assert batch.pixels is not None and batch.dice is not None
        is_morph = [bool(label) for label in SITTING_LABELS for _ in batch.indices[0]]
        return batch.pixels.transpose(0, 1).flatten(0, 1), is_morph, batch.dice.flatten(0, 1).repeat(2, 1)

    def _training_count(self) -> int:
        return self.sittings

    def _suffices(self, samples: Sequence[Sample]) -> bool:
        return any(not sample.is_morph for sample in samples)

    def _simulate(self, samples: Sequence[Sample], count: int, side: int, purpose: str) -> Pool:
        seed, description = 2 * self.split_seed + side, f"Simulating photos to {purpose}"
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        sets = [samples]
        if self.apart:
            listed = (set(read_dataset([path], (), self.people_by)) for path in self.sets[side][0])
            parts = ([one for one in samples if one in part] for part in listed)
            sets = [part for part in parts if self._suffices(part)] or sets
        return simulate_sittings(
            sets, self.face_reader, count, seed, description, self.simulation, self.generators, device
        )
