"""Many sittings, made on all cores and kept in a file, since they are seen several times."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

from faceward_core.cache import cache_folder
from faceward_core.morph.faces import CROP_SIZE, Face, LabelledFaces
from faceward_core.morph.making.decoders import train_decoders
from faceward_core.morph.making.framing import head, read_framed
from faceward_core.morph.making.morpher import DEFAULT_AUTOENCODER, LatentMixer
from faceward_core.morph.making.synthesis import SITTING_LABELS, VISIT_LABELS, SittingSimulator
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample
from faceward_core.progress import steps

_MAX_WORKERS = 16
# Of each class, sittings draw on at most this many photos, which are held in memory.
MAX_SOURCES = 2000
_SITTINGS_A_DECODER, _SITTINGS_A_PICTURE = 60, 8
Simulation = Callable[[SittingSimulator, np.random.Generator], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Generators:
    """How many small `decoders` are trained, and how many pictures are `autoencoded` by a large network."""

    decoders: int = 0
    autoencoded: int = 0
    autoencoder: str = DEFAULT_AUTOENCODER

    def __post_init__(self) -> None:
        if min(self.decoders, self.autoencoded) < 0:
            raise ValueError("decoders and autoencoded must be 0 or more")

    def equip(self, simulator: SittingSimulator, sittings: int, seed: int, device: torch.device) -> None:
        """A few sittings get fewer, since they would not repay the time. Each seed has other decoders."""
        first, count = seed * self.decoders, min(self.decoders, sittings // _SITTINGS_A_DECODER)
        simulator.decoders = train_decoders(
            [one.pixels for one in simulator.heads], range(first, first + count)
        )
        count = min(self.autoencoded, sittings // _SITTINGS_A_PICTURE)
        remedy = "copy it into the Hugging Face cache (HF_HOME), or set `generators.autoencoded` to 0 in the config"
        simulator.autoencode(LatentMixer(self.autoencoder, device, remedy), count, seed)


@dataclass(frozen=True)
class Pool:
    """`crops` is (sittings, faces of each, side, side, 3); `widths` holds the width in pixels that each face had."""

    crops: np.ndarray
    widths: np.ndarray

    def labelled_faces(self) -> LabelledFaces:
        return self._faces(list(np.ndindex(*self.widths.shape)))

    def one_pair_each(self, sittings: int) -> LabelledFaces:
        """A morph and its host from each of the first sittings: the most scenes for a number of faces."""
        numbers = range(min(sittings, len(self.crops)))
        return self._faces([(number, number % 2 + morph) for number in numbers for morph in (0, 2)])

    def with_captures(self) -> LabelledFaces:
        """Of a pool of visits: each bona fide photo and then its morph, both with the visit's capture."""
        places = list(np.ndindex(len(self.crops), 2))
        faces = [replace(self._face(place), capture=self._face((place[0], 2))) for place in places]
        return LabelledFaces(faces, np.array([VISIT_LABELS[slot] for _, slot in places], bool))

    def _faces(self, places: list[Any]) -> LabelledFaces:
        labels = np.array([SITTING_LABELS[slot] for _, slot in places], bool)
        return LabelledFaces(list(map(self._face, places)), labels)

    def _face(self, place: Any) -> Face:
        return Face(self.crops[place], np.array([0, 0, 1, 1]) * self.widths[place])


class _Sittings(Dataset[tuple[np.ndarray, np.ndarray]]):
    """Each has its own seed, so the pool does not depend on the number of workers."""

    def __init__(self, simulators: Sequence[SittingSimulator], simulation: Simulation, seed: int) -> None:
        self.simulators, self.simulation, self.seed = simulators, simulation, seed

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        # Two at a time, since `Pool.one_pair_each` takes another kind of pair from every second sitting.
        turn, which = divmod(index // 2, len(self.simulators))
        return self.simulation(
            self.simulators[which], np.random.default_rng([self.seed, 2 * turn + index % 2])
        )


def _use_one_thread(worker: int) -> None:
    threadpool_limits(1)


def at_most(samples: Sequence[Sample], seed: int) -> list[Sample]:
    shuffled = [samples[index] for index in np.random.default_rng(seed).permutation(len(samples))]
    return [
        one for label in (False, True) for one in [s for s in shuffled if s.is_morph == label][:MAX_SOURCES]
    ]


def _simulator(samples: Sequence[Sample], reader: FaceReader) -> SittingSimulator:
    framed, _ = read_framed(samples, reader)
    bona_fide = [sample for sample in framed if not sample.is_morph]
    tools = sorted({sample.tool for sample in framed if sample.is_morph})
    return SittingSimulator(
        [head(framed[sample]) for sample in bona_fide],
        [sample.people[0] for sample in bona_fide],
        [
            [head(framed[sample]) for sample in framed if sample.is_morph and sample.tool == tool]
            for tool in tools
        ],
    )


def simulate_sittings(
    sets: Sequence[Sequence[Sample]],
    reader: FaceReader,
    count: int,
    seed: int,
    description: str,
    simulation: Simulation,
    generators: Generators,
    device: torch.device,
) -> Pool:
    """The sets take turns, and people are morphed only within their own."""
    simulators = [_simulator(at_most(samples, seed), reader) for samples in sets]
    for simulator in simulators:
        generators.equip(simulator, count // len(sets), seed, device)
    # The file has no name, so no face stays on the disk however the process ends.
    with tempfile.TemporaryFile(dir=cache_folder("sittings")) as file:
        workers = min(torch.get_num_threads(), _MAX_WORKERS, count // 50)
        loader = DataLoader(
            _Sittings(simulators, simulation, seed),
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
        shape = (count, len(widths[0]), CROP_SIZE, CROP_SIZE, 3)
        return Pool(np.memmap(file, np.uint8, "r", shape=shape), np.array(widths))
