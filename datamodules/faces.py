"""Face crops of two people, from videos or photo folders."""

import math
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.augmentation import Augmentation
from datamodules.base import Draw, FaceCrops
from faceward_core.devices import compiled, full_precision
from faceward_core.errors import UsageError
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames, as_frames
from faceward_core.faces.extraction import Extractor, list_sources
from faceward_core.faces.finders import make_finder
from faceward_core.faces.footage import find_faces
from faceward_core.faces.identity import find_recogniser
from faceward_core.files import as_paths, file_digest
from faceward_core.media.samples import ASTRONAUT, HOPPER
from faceward_core.media.video import is_photo
from faceward_core.progress import tell
from faceward_core.swap.loss import Examples
from faceward_core.swap.pretrained import FACE_SAMPLES
from faceward_core.swap.training import Schedule, Stage


@dataclass(frozen=True)
class PairNeeds:
    """All that a model tells its data."""

    framing: Framing
    schedule: Schedule
    protects: bool = False
    """Whether every face of `a` is wanted, and not only the sharp ones of the main person."""
    compiles: bool = False
    paired: bool = False
    """Whether face n of `b` mirrors face n of `a`, so that the two are drawn and augmented together."""


@runtime_checkable
class LearnsFromPairs(Protocol):
    def pair_needs(self) -> PairNeeds: ...


@dataclass
class ProtectedBatch:
    """Frames that are perturbed first and augmented afterwards."""

    frames: Frames
    dice: Tensor
    """Uniform random numbers, a row for each face."""
    ranges: Augmentation
    compiles: bool = False

    def augment(self, perturbed: Tensor) -> Examples:
        with full_precision(perturbed.device):
            examples = compiled(Augmentation.examples, self.compiles)
            return examples(self.ranges, perturbed, self.frames.masks, self.dice)


@dataclass
class TrainingBatch:
    a: Examples | None
    """None when `protected` takes its place."""
    b: Examples
    protected: ProtectedBatch | None = None


class FacePair(FaceCrops):
    """Crops are cut once, cached, and kept on the training device.

    Args:
        a: Videos, photos or folders of person A. For a protection, these are the frames to protect.
        b: The same for person B. `sample:nobody-FAMILY` is the one that a pretrained swapper draws.
        a_extra: More footage of A, which is never protected.
        batch_size: Faces a side, over all devices together.
        augmentation: Affine, colour and warp ranges.
        finder: A finder's name, or the class path of your own.
        face_models: A folder with the finder's model files, and dlib's recogniser if you have it.
        tracks: The tracks of `a` to protect; by default all.
        max_crops: About how many crops each of the three sets may have; more are thinned evenly.
        validation_frames: How many of the first frames of `a` are measured.
        aligned: Whether photos are faces that are already aligned. By default, those of faceswap,
            DeepFaceLab and `faceward extract` are recognised.
        many_people: Keep everyone in `a`, as for pretraining, even where the recogniser is at hand.
    """

    one_pass = True
    overlap = 1
    pool: Tensor
    """(crops, 4, size, size) uint8, ordered as `a`, `a_extra`, `b`."""
    counts: tuple[int, int, int]
    ids: Tensor | np.ndarray
    """Of `a`."""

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
        aligned: bool | None = None,
        many_people: bool = False,
    ) -> None:
        super().__init__(batch_size, augmentation)
        if min(max_crops, validation_frames) < 1 or not (a and b):
            raise ValueError("a and b need footage, and max_crops and validation_frames must be positive")
        self.a, self.b, self.a_extra = as_paths(a), as_paths(b), as_paths(a_extra)
        self.finder, self.face_models, self.tracks = finder, face_models, tracks
        self.max_crops, self.validation_frames = max_crops, validation_frames
        self.aligned, self.many_people = aligned, many_people

    @property
    def needs(self) -> PairNeeds:
        model = self.attached.lightning_module
        if not isinstance(model, LearnsFromPairs):
            raise UsageError(
                f"FacePair feeds swappers and protections, and {type(model).__name__} is neither"
            )
        return model.pair_needs()

    def setup(self, stage: str) -> None:
        # Every process runs this. The cache's locks let one of them do the work.
        needs = self.needs
        finder = make_finder(self.finder, self.face_models, str(self.attached.strategy.root_device))
        recogniser = None if self.many_people else find_recogniser(self.face_models)
        report = tell if self.attached.is_global_zero else lambda text: None
        self.extractor = Extractor(
            finder, needs.framing, recogniser, self.max_crops, self.aligned, report, FACE_SAMPLES
        )
        if stage == "predict":
            return
        person = self.extractor.one_person
        a = self.extractor.everyone(self.a, self.tracks, "a") if needs.protects else person(self.a, "a")
        extra, b = (
            person(sources, name) if sources and stage == "fit" else a[:0]
            for name, sources in (("a_extra", self.a_extra), ("b", self.b))
        )
        self.counts = (len(a), len(extra), len(b))
        if needs.paired and stage == "fit" and len(a) + len(extra) != len(b):
            raise UsageError(f"pairs need as many faces of A as of B, not {len(a) + len(extra)} and {len(b)}")
        self.pool, self.ids = torch.cat([a.pixels, extra.pixels, b.pixels]), a.ids

    def fingerprint(self) -> dict[str, Any]:
        roles = {"a": self.a, "b": self.b, "a_extra": self.a_extra}
        return {
            **self.hparams,
            **{
                role: list(map(file_digest, list_sources(sources, FACE_SAMPLES)))
                for role, sources in roles.items()
            },
            "finder": make_finder(self.finder, self.face_models).name,
            "face_models": find_recogniser(self.face_models) is not None,
        }

    def epoch_length(self) -> int:
        return self.needs.schedule.length(*map(self._batches, self.counts[:2]))

    def choose(self, step: int) -> np.ndarray:
        """(2, batch): A's crops and B's."""
        stage, (protected, rest, b) = self._stage(step), self.counts
        parts = {"all": (0, protected + rest), "protected": (0, protected), "rest": (protected, rest)}
        sides = ((*parts[stage.data], stage.batch), (protected + rest, b, step))
        return np.stack(
            [
                first + self.shuffled([first], count, self._batches(count), batch)
                for first, count, batch in sides
            ]
        )

    def draw(self, step: int, rank: int = 0, world_size: int = 1) -> Draw:
        draw = super().draw(step, rank, world_size)
        if self.needs.paired and draw.dice is not None:
            draw.indices[1], draw.dice[1] = draw.indices[0] + sum(self.counts[:2]), draw.dice[0]
        return draw

    def measured_count(self) -> int:
        return self.counts[0] if self.attached.testing else min(self.counts[0], self.validation_frames)

    def predict_dataloader(self) -> DataLoader[Any]:
        """The videos in `a`, each with the tracks to protect."""
        paths = [path for path in list_sources(self.a) if not is_photo(path)]
        if not paths or len({path.stem.casefold() for path in paths}) < len(paths):
            raise UsageError("predict needs videos in `a`, and their names must differ")
        videos = [find_faces(path, self.extractor.finder) for path in paths]
        jobs: Any = [(footage, footage.checked(self.tracks)) for footage in videos]
        return DataLoader(jobs, collate_fn=itemgetter(0))

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if isinstance(batch, Draw):
            self.pool = self.pool.to(device)
            batch.pixels = self.pool[torch.tensor(batch.indices).to(device, non_blocking=True)]
            batch.dice = None if batch.dice is None else batch.dice.to(device, non_blocking=True)
        return batch

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not isinstance(batch, Draw):
            return batch
        assert batch.pixels is not None
        if batch.dice is None or batch.step is None:
            return as_frames(batch.pixels, np.asarray(self.ids)[batch.indices])
        if self._stage(batch.step).data == "protected":
            frames = as_frames(batch.pixels[0], np.asarray(self.ids)[batch.indices[0]])
            protected = ProtectedBatch(frames, batch.dice[0], self.augmentation, self.needs.compiles)
            return TrainingBatch(None, self._examples(batch.pixels[1], batch.dice[1]), protected)
        both = self._examples(batch.pixels.flatten(0, 1), batch.dice.flatten(0, 1))
        a, b = (Examples(*side) for side in zip(*(part.chunk(2) for part in both), strict=True))
        return TrainingBatch(a, b)

    def _examples(self, pixels: Tensor, dice: Tensor) -> Examples:
        faces, masks = (pixels / 255).split(3, 1)
        return compiled(Augmentation.examples, self.needs.compiles)(self.augmentation, faces, masks, dice)

    def _stage(self, step: int) -> Stage:
        return self.needs.schedule.stage(step, *map(self._batches, self.counts[:2]))

    def _batches(self, count: int) -> int:
        return math.ceil(count / self.batch_size)
