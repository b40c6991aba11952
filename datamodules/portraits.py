"""Labelled portraits, split by person."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from datamodules.augmentation import Augmentation
from datamodules.portraits_batches import Epochs
from faceward_core.errors import InputError
from faceward_core.morph.backbones import CROP_SIZE, as_pictures
from faceward_core.morph.datasets import PeopleBy, read_dataset
from faceward_core.morph.making.toy import resolve_toy
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample, has_both_classes, people_in
from faceward_core.morph.splits import split
from faceward_core.progress import tell

# Resampling blurs the traces of a morph and a warp imitates them, so by default pictures do not move.
GENTLE = Augmentation(rotation=0, zoom=0, shift=0, lightness=0.1, colour=0.03, clahe=0, warp=0)


class _Crops(Dataset[dict[str, Any]]):
    def __init__(self, reader: FaceReader, samples: Sequence[Sample]) -> None:
        self.reader, self.samples = reader, samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self.samples[index]
        return {
            "index": index,
            "crops": self.reader.face(sample).at_size(CROP_SIZE),
            "is_morph": sample.is_morph,
        }


class ChosenPortraits(LightningDataModule):
    """Serves samples that the caller has chosen. A batch has `pictures` in 0..1, `is_morph` and `index`."""

    def __init__(
        self,
        reader: FaceReader,
        training: Sequence[Sample] = (),
        batch_size: int = 16,
        augmentation: Augmentation = GENTLE,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        self.reader, self.augmentation = reader, augmentation
        self.batch_size, self.num_workers = batch_size, num_workers
        self.training_samples = training
        self.validation_samples: Sequence[Sample] = ()

    @property
    def training_people(self) -> frozenset[str]:
        return people_in(self.training_samples)

    def train_dataloader(self) -> Epochs:
        assert self.trainer is not None
        crops = _Crops(self.reader, self.training_samples)
        return Epochs(
            crops, len(crops), self.batch_size, torch.initial_seed(), self.num_workers, self.trainer
        )

    def val_dataloader(self) -> DataLoader[dict[str, Any]]:
        crops = _Crops(self.reader, self.validation_samples)
        return DataLoader(crops, self.batch_size, num_workers=self.num_workers)

    test_dataloader = predict_dataloader = val_dataloader

    def on_after_batch_transfer(self, batch: dict[str, Tensor], dataloader_idx: int) -> dict[str, Tensor]:
        pictures = as_pictures(batch.pop("crops"))
        if (dice := batch.pop("dice", None)) is not None:
            pictures = self.augmentation.move(self.augmentation.recolour(pictures, dice), dice)
            if self.augmentation.warp:
                pictures = self.augmentation.distort(pictures, dice)
        return {**batch, "pictures": pictures}


class Portraits(ChosenPortraits):
    """Three quarters of the people train and the rest validate, within one set or between two.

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
    """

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
    ) -> None:
        super().__init__(FaceReader(), (), batch_size, augmentation, num_workers)
        if share_people and not (val or val_tools):
            raise ValueError("share_people is for two sets; name the second with val or val_tools")
        self.sets = ((train, tools or ()), (val or train, val_tools or (() if val else tools or ())))
        self.share_people, self.people_by, self.seed = share_people, people_by, seed

    def setup(self, stage: str) -> None:
        if self.training_samples:
            return
        sources = [[names] if isinstance(names, str) else names for names, _ in self.sets]
        train, val = (
            self.reader.usable(
                read_dataset([resolve_toy(Path(name)) for name in names], tools, self.people_by)
            )
            for names, (_, tools) in zip(sources, self.sets, strict=True)
        )
        parts = split(train, val, self.seed, self.share_people)
        for part, names, role in zip(parts, sources, ("training", "validation"), strict=True):
            if not has_both_classes(part):
                raise InputError(names[0], f"split by person, it lacks morphs or bona fide photos for {role}")
        self.training_samples, self.validation_samples = parts
        if shared := self.training_people & people_in(self.validation_samples):
            tell(f"The paper's protocol: {len(shared)} people are in both training and validation.")
