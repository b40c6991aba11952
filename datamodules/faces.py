"""Face crops of two people, from videos or photo folders."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.augmentation import Augmentation
from datamodules.draws import Draw, Draws, check_divides
from faceward_core.errors import UsageError
from faceward_core.faces.crops import Frames, as_frames
from faceward_core.faces.extraction import Extractor, is_photo, list_sources
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.faces.identity import find_recogniser
from faceward_core.media.samples import ASTRONAUT, HOPPER
from faceward_core.swap.batches import Examples, ProtectedBatch, TrainingBatch


class FacePair(LightningDataModule):
    """Crops are cut once, cached, and kept on the training device.

    The model supplies `framing`, `schedule`, `protects` and `hot`.

    Args:
        a: Videos, photos or folders of person A. For a protection, these are the frames to protect.
        b: The same for person B.
        a_extra: More footage of A, which is never protected.
        batch_size: Faces a side, over all devices together.
        augmentation: Affine, colour and warp ranges.
        finder: auto, dlib, fan or box.
        face_models: A folder with the finder's model files, and dlib's recogniser if you have it.
        tracks: The tracks of `a` to protect; by default all.
        max_crops: About how many crops each of the three sets may have; more are thinned evenly.
        validation_frames: How many of the first frames of `a` are measured.
    """

    def __init__(
        self,
        a: str | list[str] = ASTRONAUT,
        b: str | list[str] = HOPPER,
        a_extra: str | list[str] | None = None,
        batch_size: int = 64,
        augmentation: Augmentation = Augmentation(),
        finder: str = "auto",
        face_models: str | None = None,
        tracks: list[int] | None = None,
        max_crops: int = 20_000,
        validation_frames: int = 150,
    ) -> None:
        super().__init__()
        if min(batch_size, max_crops, validation_frames) < 1 or not (a and b):
            raise ValueError(
                "a and b need footage, and batch_size, max_crops and validation_frames must be positive"
            )
        self.a, self.b, self.a_extra = _as_list(a), _as_list(b), _as_list(a_extra)
        self.batch_size, self.augmentation = batch_size, augmentation
        self.finder, self.face_models, self.tracks = finder, face_models, tracks
        self.max_crops, self.validation_frames = max_crops, validation_frames
        self.seed = torch.initial_seed()

    def setup(self, stage: str) -> None:
        # Every process runs this. The cache's locks let one of them do the work.
        assert self.trainer is not None
        model: Any = self.trainer.lightning_module
        finder = make_finder(self.finder, self.face_models, str(self.trainer.strategy.root_device))
        self.extractor = Extractor(finder, model.framing, find_recogniser(self.face_models), self.max_crops)
        a = (
            self.extractor.everyone(self.a, self.tracks)
            if model.protects
            else self.extractor.one_person(self.a)
        )
        extra = self.extractor.one_person(self.a_extra) if self.a_extra else a[:0]
        b = self.extractor.one_person(self.b)
        self.augment = partial(model.compiled(Augmentation.__call__), self.augmentation)
        self.counts = (len(a), len(extra), len(b))
        self.pool, self.ids = torch.cat([a.pixels, extra.pixels, b.pixels]), a.ids

    def train_dataloader(self) -> Draws:
        assert self.trainer is not None
        model: Any = self.trainer.lightning_module
        rank, world_size = self.trainer.global_rank, self.trainer.world_size
        check_divides(self.batch_size, world_size)
        return Draws(
            model.schedule,
            *self.counts,
            self.batch_size,
            self.seed,
            rank,
            world_size,
            self.trainer.global_step,
        )

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seed = state_dict["seed"]

    def val_dataloader(self) -> DataLoader[Any]:
        indices: Any = range(min(self.counts[0], self.validation_frames))
        return DataLoader(indices, self.batch_size)

    def test_dataloader(self) -> DataLoader[Any]:
        indices: Any = range(self.counts[0])
        return DataLoader(indices, self.batch_size)

    def predict_dataloader(self) -> DataLoader[Any]:
        """The videos in `a`, each with the tracks to protect."""
        paths = [path for path in list_sources(self.a) if not is_photo(path)]
        if not paths or len({path.stem for path in paths}) < len(paths):
            raise UsageError("predict needs videos in `a`, and their names must differ")
        videos = [find_faces(path, self.extractor.finder) for path in paths]
        jobs: Any = [(footage, footage.checked(self.tracks)) for footage in videos]
        return DataLoader(jobs, collate_fn=itemgetter(0))

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        self.pool = self.pool.to(device)
        if isinstance(batch, Draw):
            return self._training_batch(batch)
        return self._frames(batch) if isinstance(batch, Tensor) else batch

    def _frames(self, indices: Tensor) -> Frames:
        return as_frames(self.pool[indices.to(self.pool.device, non_blocking=True)], self.ids[indices])

    def _examples(self, indices: Tensor, dice: Tensor) -> Examples:
        faces, masks, _ = as_frames(self.pool[indices.to(self.pool.device, non_blocking=True)], indices)
        return self.augment(faces, masks, dice)

    def _training_batch(self, draw: Draw) -> TrainingBatch:
        dice = draw.dice.to(self.pool.device, non_blocking=True)
        if draw.protected:
            protected = ProtectedBatch(self._frames(draw.indices[0]), dice[0], self.augment)
            return TrainingBatch(None, self._examples(draw.indices[1], dice[1]), protected)
        both = self._examples(draw.indices.flatten(), dice.flatten(0, 1))
        a, b = (Examples(*side) for side in zip(*(part.chunk(2) for part in both), strict=True))
        return TrainingBatch(a, b)


def _as_list(sources: str | Sequence[str] | None) -> list[str]:
    return [sources] if isinstance(sources, str) else list(sources or [])
