"""The forger's side, shared by `evaluate`, `study` and `demo`: routes, fresh swappers, and their swaps."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from faceward.training.jobs import Job, fit, fitted_model
from faceward.workflows.options import RunOptions
from faceward_core.cache import cache_key, cached_file
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Crops, save_tensors
from faceward_core.faces.extraction import CROPS_SUFFIX, Extractor
from faceward_core.faces.finders import FaceFinder
from faceward_core.files import file_digest
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.competence import Competence, competence
from faceward_core.forgery.forger import Forger
from faceward_core.media.routes import PictureRoute, Route, find_route, send
from faceward_core.plugins import source_digest
from faceward_core.swap.pretrained import FACE_SAMPLES, FAMILIES, nobody
from lightning_modules.face_swap import FaceSwap

ROUTES_FORMAT = 3
# Protectors' seeds lie below this, so no forger ever shares one.
FORGER_SEEDS = 2**31


def excerpt(video: Path, frames: range) -> Path:
    """These frames alone, without loss."""
    return _sent(video, frames, "excerpt", Route("lossless", crf=0))


def _sent(video: Path, frames: range, name: str, route: Route | PictureRoute) -> Path:
    key = cache_key(ROUTES_FORMAT, file_digest(video), frames, name, source_digest(type(route)))
    return cached_file("routes", f"{key}.mp4", lambda entry: send(video, entry, route, frames))


@dataclass(frozen=True)
class FaceSpan:
    """A face in a range of frames, as the original shows it."""

    frames: range
    landmarks: np.ndarray

    def routed(self, video: Path, route: str) -> Path:
        """These frames of the video, after the route."""
        return _sent(video, self.frames, route, find_route(route))

    def clip(self, video: Path, route: str, finder: FaceFinder) -> Clip:
        """The face as a forger finds it after the route."""
        return Clip.read(self.routed(video, route), self.landmarks[:: find_route(route).stride], finder)


@dataclass(frozen=True)
class ForgerPlan:
    footage: Sequence[str | Path | Clip]
    """Of person A. A clip gives its own face alone, whoever else is in the picture."""
    target: Sequence[str | Path] = ()
    """Person B; by default the config's."""
    seed: int = 0
    config: str | Path = "swap/forger"
    model: Mapping[str, Any] = field(default_factory=dict)
    """Replaces arguments of the config's model."""

    def job(self, options: RunOptions) -> Job:
        data: dict[str, Any] = {"many_people": any(isinstance(one, Clip) for one in self.footage)}
        if family := self.model.get("pretrained"):
            data["b"] = nobody(family)
        if self.target:
            data["b"] = list(map(str, self.target))
        data |= options.data_settings
        job = Job(self.config, FORGER_SEEDS + self.seed, self.model, data)
        framing = job.build("model").framing if data["many_people"] else None
        files = [
            _crops_file(one, framing) if framing and isinstance(one, Clip) else one for one in self.footage
        ]
        return replace(job, data=data | {"a": list(map(str, files))})

    def train(self, options: RunOptions, description: str = "Training a forger") -> Forger:
        return as_forger(fitted_model(self.job(options), options.device, description), options)

    def train_on(self, iterations: Sequence[int], options: RunOptions) -> list[Forger]:
        """One run, as it stands after each of these rising numbers of iterations."""
        forgers, earlier = [], None
        for count in iterations:
            job = replace(self, model={**self.model, "iterations": count}).job(options)
            checkpoint = fit(job, options.device, "Training a forger", earlier)
            forgers.append(as_forger(job.build("model").restore(checkpoint).eval(), options))
            earlier = checkpoint.path
        return forgers

    def faces_of_b(self, framing: Framing, options: RunOptions) -> Crops:
        extractor = Extractor(options.finder, framing, limit=100, samples=FACE_SAMPLES)
        return extractor.one_person(self.job(options).build("data").b)[:100]

    def check(self, forger: Forger, clean: Clip, options: RunOptions) -> Competence:
        a, b = clean.crops(forger.framing)[:48], self.faces_of_b(forger.framing, options)
        return competence(forger.swapper.to(forger.device), a.frames(forger.device), b.frames(forger.device))


def forger_model(architecture: str, narrow: bool = True) -> dict[str, Any]:
    """The model arguments for a pretrained family, or for a row of the table, which then trains from nothing."""
    if architecture in FAMILIES:
        return {"pretrained": architecture}
    # dfl-sae and realface have decoders twice as wide as dfl-h128's, with residual blocks on top.
    narrower = {"width": 0.0625} if narrow and architecture in ("dfl-sae", "realface") else {}
    return {"pretrained": None, "network": {"architecture": architecture, **narrower}}


def as_forger(model: FaceSwap, options: RunOptions) -> Forger:
    return Forger(model.swapper, model.framing, options.device, model.merging)


def _crops_file(clip: Clip, framing: Framing) -> Path:
    crops = clip.crops(framing)
    key = cache_key(hashlib.sha256(crops.pixels.numpy().tobytes()).hexdigest())
    return cached_file("crops", f"{key}{CROPS_SUFFIX}", lambda entry: save_tensors(crops.tensors(), entry))
