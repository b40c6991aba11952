"""Train a detector on three quarters of the people, and calibrate it on the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules.portraits_patches import Patches
from faceward.workflows.mad_systems import CnnTraining, SystemFactory
from faceward_core.devices import pick_device
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.finders import FaceFinder, make_finder
from faceward_core.files import check_output
from faceward_core.morph.calibration import Calibration
from faceward_core.morph.datasets import PeopleBy, read_dataset
from faceward_core.morph.detector import Card, Detector, restore_system, score_and_novelty
from faceward_core.morph.faces import Face
from faceward_core.morph.making.framing import head, read_framed
from faceward_core.morph.making.pool import Pool, make_pool
from faceward_core.morph.making.synthesis import SittingSimulator
from faceward_core.morph.making.toy import resolve_toy
from faceward_core.morph.manifest import MANIFEST_NAME
from faceward_core.morph.reader import FaceReader, labels_of
from faceward_core.morph.samples import Sample, has_both_classes, people_in
from faceward_core.morph.splits import split, without
from faceward_core.morph.systems.branches import FeatureSpec, FrozenFeatures
from faceward_core.morph.systems.cnn import picture_batches
from faceward_core.morph.systems.default import DefaultSystem, Probe
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import LINEAR_KINDS, LinearSystem
from lightning_modules.morph_detector import LocalBranch

MIN_PEOPLE = 8
# Of each class and side, simulated sittings draw on at most this many photos, which are held in memory.
MAX_SOURCES = 2000
_PATCH_EPOCHS = 8
# Linear models gain little from more, and the probe's features take 0.3 MB a sitting.
_PROBE_SITTINGS = 3000


@dataclass(frozen=True)
class FitOptions:
    """`bscer` is the share of bona fide photos that may be called morphs, `macer` of morphs bona fide."""

    system: str = "default"
    tools: Sequence[str] = ()
    sittings: int = 4000
    bscer: float = 0.02
    macer: float = 0.05
    people_by: PeopleBy = "auto"
    finder: str = "auto"
    face_models: Path | None = None
    seed: int = 0


def fit_detector(datasets: Sequence[Path], output: Path, options: FitOptions, device: str = "auto") -> Card:
    kind, _, setting = options.system.partition(":")
    if options.system == "lbp:all" or kind in ("progan", "baseline"):
        raise UsageError(f"{options.system} is for `mad evaluate`; it cannot become a detector")
    samples = read_dataset([resolve_toy(path) for path in datasets], options.tools, options.people_by)
    manifests = [path / MANIFEST_NAME if path.is_dir() else path for path in datasets]
    check_output(output, [*manifests, Path(setting), *(sample.path for sample in samples)])
    factory = SystemFactory(FaceReader(), pick_device(device), options.seed, CnnTraining())
    candidate = None if options.system == "default" else factory.candidates(options.system)[0]
    samples = factory.reader.usable(samples)
    count = len(people_in(sample for sample in samples if not sample.is_morph))
    if count < MIN_PEOPLE:
        raise InputError(
            datasets[0], f"has usable bona fide photos of {count} people, and a detector needs {MIN_PEOPLE}"
        )

    training, held_out = split(samples, samples, options.seed)
    trained_on = people_in(training)
    if candidate and candidate.pretrained_on is not None:
        trained_on, held_out = candidate.pretrained_on, without(samples, candidate.pretrained_on)
    simulate = candidate is None or not any(sample.is_morph for sample in samples)
    for part in (training, held_out):
        if not (any(not sample.is_morph for sample in part) if simulate else has_both_classes(part)):
            raise InputError(datasets[0], "split by person, one side lacks morphs or bona fide photos")
    finder = make_finder(options.finder, options.face_models, str(factory.device))

    def sittings(part: Sequence[Sample], count: int, purpose: str) -> Pool:
        # The people who calibrate must not meet the very cameras that were trained on.
        seed = 2 * options.seed + (part is held_out)
        return make_pool(_simulator(part, finder, seed), count, seed, f"Simulating photos to {purpose}")

    system: System
    if candidate is None:
        system = _fit_default(sittings(training, options.sittings, "train on"), factory)
    elif simulate and kind in LINEAR_KINDS:
        pool = sittings(training, min(options.sittings, _PROBE_SITTINGS), "train on")
        system = LinearSystem.fit(options.system, *pool.labelled_faces())
    elif simulate and kind == "cnn":
        raise InputError(datasets[0], "holds no morphs to train a CNN on; make some with `faceward morph`")
    else:
        system = candidate.make(training)
    # The file rounds the weights, and the thresholds must be those of what is in the file.
    system = restore_system(*system.state(), factory.device)

    given = _at_most(held_out, options.seed)
    faces: list[Face] = list(factory.reader.faces(given))
    is_morph = labels_of(given)
    if simulate:
        simulated, labels = sittings(
            held_out, max(4, options.sittings // 10), "calibrate on"
        ).labelled_faces()
        faces, is_morph = faces + simulated, np.r_[is_morph, labels]
    calibration = Calibration.fit(
        *score_and_novelty(system, faces), is_morph, faces, options.bscer, options.macer
    )
    recorded = {name: getattr(options, name) for name in ("sittings", "bscer", "macer", "seed")}
    recorded |= {
        "finder": finder.name,
        "tools": sorted({sample.tool for sample in training if sample.is_morph}),
    }
    name = kind if candidate and candidate.pretrained_on is not None else options.system
    card = Card(name, calibration, sorted(trained_on), len(people_in(held_out)), recorded)
    Detector(system, card).save(output)
    return card


def _at_most(samples: Sequence[Sample], seed: int) -> list[Sample]:
    shuffled = [samples[index] for index in np.random.default_rng(seed).permutation(len(samples))]
    return [
        one for label in (False, True) for one in [s for s in shuffled if s.is_morph == label][:MAX_SOURCES]
    ]


def _simulator(samples: Sequence[Sample], finder: FaceFinder, seed: int) -> SittingSimulator:
    framed, _ = read_framed(_at_most(samples, seed), finder)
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


def _fit_default(pool: Pool, factory: SystemFactory) -> DefaultSystem:
    faces, is_morph = pool.one_pair_each(_PROBE_SITTINGS)
    frozen = FrozenFeatures(FeatureSpec(), factory.device)
    features = np.concatenate(
        [frozen(batch).cpu().numpy() for batch in picture_batches(faces, factory.device)]
    )
    probe = Probe.fit(features, is_morph, frozen.importance.numpy())
    del features  # about a gigabyte
    local = factory.train(LocalBranch, Patches(pool), _PATCH_EPOCHS).network
    return DefaultSystem(local, frozen, probe, factory.device)
