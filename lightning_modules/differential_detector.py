"""The detector that compares a document's photo with a trusted capture."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from datamodules.visits import Visits
from faceward_core.errors import UsageError
from faceward_core.morph.faces import Face, LabelledFaces
from faceward_core.morph.systems.branches import FeatureSpec
from faceward_core.morph.systems.default import DefaultNetwork
from faceward_core.morph.systems.differential import DifferentialNetwork, DifferentialSystem
from lightning_modules.morph_detector import ClosedFormDetector


class DifferentialDetector(ClosedFormDetector):
    """Copies the single-photo detector that its data names, and learns what a capture adds to it.

    Args:
        features: Those of that detector.
    """

    system_name = "differential"
    network: DifferentialNetwork

    def __init__(self, features: FeatureSpec = FeatureSpec(), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = DifferentialNetwork(DefaultNetwork(features, pretrained=False))

    def system(self) -> DifferentialSystem:
        return DifferentialSystem(self.network, self.device)

    def fit_in_closed_form(self, examples: LabelledFaces) -> None:
        if not isinstance(data := self.data, Visits):
            raise UsageError("DifferentialDetector needs Visits as its data")
        data.copy_start_to(self.network.single)
        self.network.passes_below.fill_(data.passes_below)
        self.system().fit(examples)
        self.train()

    def forward(self, faces: Sequence[Face]) -> Tensor:
        return torch.from_numpy(self.system().score(faces)).float().to(self.device)
