"""The forger's side, shared by `evaluate`, `study` and `demo`: routes, fresh swappers, and their swaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from faceward.training.jobs import Job, fit, fitted_model
from faceward.workflows.options import RunOptions
from faceward_core.cache import cache_key, cached_file
from faceward_core.devices import full_precision
from faceward_core.faces.crops import Crops
from faceward_core.faces.extraction import Extractor
from faceward_core.faces.finders import FaceFinder
from faceward_core.files import file_digest
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.competence import Competence, competence
from faceward_core.forgery.forger import Forger
from faceward_core.media.routes import PictureRoute, Route, find_route, send
from faceward_core.plugins import source_digest
from lightning_modules.face_swap import FaceSwap

ROUTES_FORMAT = 2
# Protectors' seeds lie below this, so no forger ever shares one.
FORGER_SEEDS = 2**31


@dataclass(frozen=True)
class FaceSpan:
    """A face in a range of frames, as the original shows it."""

    frames: range
    landmarks: np.ndarray

    def routed(self, video: Path, route: str) -> Path:
        """These frames of the video, after the route."""
        return self._sent(video, route, find_route(route))

    def excerpt(self, video: Path) -> Path:
        """These frames alone, without loss."""
        return self._sent(video, "excerpt", Route("lossless", crf=0))

    def _sent(self, video: Path, name: str, route: Route | PictureRoute) -> Path:
        key = cache_key(ROUTES_FORMAT, file_digest(video), self.frames, name, source_digest(type(route)))
        return cached_file("routes", f"{key}.mp4", lambda entry: send(video, entry, route, self.frames))

    def clip(self, video: Path, route: str, finder: FaceFinder) -> Clip:
        """The face as a forger finds it after the route."""
        return Clip.read(self.routed(video, route), self.landmarks[:: find_route(route).stride], finder)


@dataclass(frozen=True)
class ForgerPlan:
    footage: Sequence[str | Path]
    target: Sequence[str | Path]
    seed: int = 0
    config: str = "swap/forger"
    model: Mapping[str, Any] = field(default_factory=dict)
    """Replaces arguments of the config's model."""

    def job(self, options: RunOptions) -> Job:
        data = {"a": list(map(str, self.footage)), "b": list(map(str, self.target)), **options.data_settings}
        if options.finder_name == "auto":
            del data["finder"]  # the config may name one
        return Job(self.config, FORGER_SEEDS + self.seed, self.model, data)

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

    def check(self, forger: Forger, clean: Clip, options: RunOptions) -> Competence:
        target: Crops = Extractor(options.finder, forger.framing, limit=100).one_person(self.target)
        faces = clean.crops(forger.framing)[:32].frames(forger.device)
        with full_precision(forger.device):
            return competence(forger.swapper.to(forger.device), faces, target.frames(forger.device))


def scaled_network(architecture: str) -> dict[str, Any]:
    """The model arguments for an architecture at about the cost of the forger's own dfl-h128."""
    # The other two have decoders twice as wide, with residual blocks on top.
    narrower = {} if architecture == "dfl-h128" else {"width": 0.0625}
    return {"network": {"architecture": architecture, **narrower}}


def as_forger(model: FaceSwap, options: RunOptions) -> Forger:
    return Forger(model.swapper, model.framing, options.device)
