"""Train a detector on three quarters of the people, calibrate it on the others, and write its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from datamodules.portraits import Portraits, Sittings
from datamodules.visits import Visits
from faceward.training.jobs import Job, fit
from faceward.workflows.mad_systems import CnnTraining, SystemFactory
from faceward_core.devices import pick_device
from faceward_core.errors import InputError, UsageError
from faceward_core.files import as_paths, check_output
from faceward_core.morph.calibration import BSCER, MACER
from faceward_core.morph.datasets import PeopleBy, read_dataset
from faceward_core.morph.detector import Card, Detector, is_detector, score_and_novelty
from faceward_core.morph.manifest import MANIFEST_NAME
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.systems.differential import DifferentialSystem
from faceward_core.morph.systems.linear import RESAMPLED_FOURIER, feature_extractor
from faceward_core.plugins import to_plain

MIN_PEOPLE = 8
_CONFIGS = {
    "default": "morph/default",
    "differential": "morph/differential",
    "differential:recogniser": "morph/differential-recogniser",
}


@dataclass(frozen=True)
class FitOptions:
    """`bscer` is the share of bona fide photos that may be called morphs, `macer` of morphs bona fide.

    What is left as None is the config's.
    """

    system: str = "default"
    tools: Sequence[str] = ()
    sittings: int | None = None
    bscer: float | None = None
    macer: float | None = None
    people_by: PeopleBy = "auto"
    finder: str = "auto"
    face_models: str | Path | None = None
    seed: int = 0
    config: str | Path | None = None
    """Names the plug-in in a `checkpoint:` or a `model:`."""
    overwrite: bool = False

    @property
    def trains(self) -> bool:
        """Otherwise the system is a finished one, which only gets new thresholds."""
        return self.system in _CONFIGS or self.system.partition(":")[0] in ("cnn", "config", "lbp", "fourier")


def fit_detector(
    datasets: str | Path | Sequence[str | Path],
    output: str | Path,
    options: FitOptions = FitOptions(),
    device: str = "auto",
) -> Card:
    paths, output = as_paths(datasets), Path(output)
    kind, _, setting = options.system.partition(":")
    if options.system == "lbp:all" or kind in ("progan", "baseline"):
        raise UsageError(f"{options.system} is for `mad evaluate`; it cannot become a detector")
    samples = read_dataset(paths, options.tools, options.people_by)
    manifests = [path / MANIFEST_NAME if path.is_dir() else path for path in paths]
    inputs = [*manifests, Path(setting), *(sample.path for sample in samples)]
    check_output(output, inputs, overwrite=options.overwrite, is_ours=is_detector)
    has_morphs = any(sample.is_morph for sample in samples)
    data = _given(options, "face_models", "people_by", "seed") | {
        "train": list(map(str, paths)),
        "val": None,
        "tools": list(options.tools),
        "val_tools": None,
        "min_people": MIN_PEOPLE,
        **({} if options.finder == "auto" else {"finder": options.finder}),
    }
    if kind == "cnn" and not has_morphs:
        raise InputError(paths[0], "holds no morphs to train a CNN on; make some with `faceward morph`")
    detector = (_train if options.trains else _calibrate)(options, data, has_morphs, pick_device(device))
    detector.save(output)
    return detector.card


def _train(options: FitOptions, data: dict[str, Any], has_morphs: bool, device: torch.device) -> Detector:
    kind, _, setting = options.system.partition(":")
    config: Any = setting if kind == "config" else _CONFIGS.get(options.system)
    if kind == "cnn":
        config = CnnTraining().config(setting)
    elif config is None:
        feature_extractor(options.system)
        features = RESAMPLED_FOURIER if kind == "fourier" and not has_morphs else options.system
        model = {"class_path": "lightning_modules.morph_detector.LinearDetector"}
        config = {
            "model": model | {"init_args": {"features": features}},
            "data": {"class_path": f"datamodules.portraits.{'Portraits' if has_morphs else 'Sittings'}"},
        }
    job = Job(config, options.seed, _given(options, "bscer", "macer"), data, validate=True)
    if isinstance(job.build("data"), Sittings):
        job = replace(job, data=data | _given(options, "sittings"))
    checkpoint = fit(job, device, "Training")
    card = TypeAdapter(Card).validate_python(checkpoint.record["card"])
    return Detector(job.build("model").restore(checkpoint).system(), card)


def _calibrate(options: FitOptions, data: dict[str, Any], has_morphs: bool, device: torch.device) -> Detector:
    """New thresholds for a finished system, on the people that it was not trained on."""
    factory = SystemFactory(
        FaceReader(options.finder, options.face_models), device, configs=as_paths(options.config)
    )
    system, trained_on = factory.load(options.system)
    simulated = data | _given(options, "sittings")
    if isinstance(system, DifferentialSystem):
        portraits: Portraits = Visits(**simulated, recogniser=system.uses_recogniser)
    else:
        portraits = Portraits(**data) if has_morphs else Sittings(**simulated)
    portraits.pretrained_on = trained_on
    portraits.split(train_on_none=True)
    held_out = portraits.held_out()
    rates = {"bscer": BSCER, "macer": MACER} | _given(options, "bscer", "macer")
    scored = (*score_and_novelty(system, held_out.faces), held_out.is_morph)
    return Detector(system, portraits.card(options.system.partition(":")[0], held_out.faces, scored, rates))


def _given(options: FitOptions, *names: str) -> dict[str, Any]:
    return to_plain({name: value for name in names if (value := getattr(options, name)) is not None})
