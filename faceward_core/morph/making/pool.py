"""Many sittings, made on all cores and kept in a file, since they are seen several times."""

import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from faceward_core.cache import cache_folder
from faceward_core.morph.backbones import CROP_SIZE
from faceward_core.morph.faces import Face
from faceward_core.morph.making.synthesis import SITTING_LABELS, SittingSimulator
from faceward_core.progress import steps

_MAX_WORKERS = 16


@dataclass(frozen=True)
class Pool:
    """`crops` is (sittings, 4, side, side, 3); `widths` holds the width in pixels that each face had."""

    crops: np.ndarray
    widths: np.ndarray

    def labelled_faces(self) -> tuple[list[Face], np.ndarray]:
        return self._faces(list(np.ndindex(*self.widths.shape)))

    def one_pair_each(self, sittings: int) -> tuple[list[Face], np.ndarray]:
        """A morph and its host from each of the first sittings: the most scenes for a number of faces."""
        numbers = range(min(sittings, len(self.crops)))
        return self._faces([(number, number % 2 + morph) for number in numbers for morph in (0, 2)])

    def _faces(self, places: list[Any]) -> tuple[list[Face], np.ndarray]:
        faces = [Face(self.crops[place], np.array([0, 0, 1, 1]) * self.widths[place]) for place in places]
        return faces, np.array([SITTING_LABELS[slot] for _, slot in places], bool)


class _Sittings(Dataset[tuple[np.ndarray, np.ndarray]]):
    """Each has its own seed, so the pool does not depend on the number of workers."""

    def __init__(self, simulator: SittingSimulator, seed: int) -> None:
        self.simulator, self.seed = simulator, seed

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.simulator.sitting(np.random.default_rng([self.seed, index]))


def _use_one_thread(worker: int) -> None:
    threadpool_limits(1)


def make_pool(simulator: SittingSimulator, count: int, seed: int, description: str) -> Pool:
    # The file has no name, so no face stays on the disk however the process ends.
    with tempfile.TemporaryFile(dir=cache_folder("sittings")) as file:
        workers = min(torch.get_num_threads(), _MAX_WORKERS, count // 50)
        loader = DataLoader(
            _Sittings(simulator, seed),
            batch_size=None,
            sampler=range(count),
            num_workers=workers if workers > 1 else 0,
            worker_init_fn=_use_one_thread,
        )
        widths = []
        for crops, sizes in steps(loader, description, count):
            file.write(crops.numpy().tobytes())
            widths.append(sizes.numpy())
        file.flush()
        shape = (count, len(SITTING_LABELS), CROP_SIZE, CROP_SIZE, 3)
        return Pool(np.memmap(file, np.uint8, "r", shape=shape), np.array(widths))
