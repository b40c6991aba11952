"""Morph detectors: the default one, the paper's CNNs or a user's network, and the paper's linear systems."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from pytorch_lightning import Callback
from torch import Tensor, nn
from torch.nn import functional

from callbacks.calibration import Calibrate, ExportDetector
from callbacks.error_rates import ErrorRates
from callbacks.predictions import WriteScores
from datamodules.portraits import Portraits, Sittings
from faceward_core.devices import full_precision
from faceward_core.errors import UsageError
from faceward_core.morph.backbones import share_batch_norm
from faceward_core.morph.calibration import BSCER, MACER
from faceward_core.morph.faces import Face, LabelledFaces
from faceward_core.morph.systems.branches import FeatureSpec, cut_patches, patch_loss, standardised
from faceward_core.morph.systems.cnn import Classifier, NetworkSystem, logits
from faceward_core.morph.systems.default import DefaultNetwork, DefaultSystem
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import (
    RESAMPLED_FOURIER,
    LinearSystem,
    feature_count,
    feature_extractor,
)
from faceward_core.plugins import to_plain
from lightning_modules.base import BaseModule


class DetectorModule(BaseModule):
    """Scores photos, and is calibrated on the people who validate.

    Args:
        learning_rate: AdamW's highest, which is reached after a tenth of the run and then falls to 0.
        weight_decay: AdamW's.
        bscer: The share of bona fide photos that the thresholds may call morphs.
        macer: The share of morphs that they may call bona fide.
    """

    trainer_defaults: ClassVar = {"max_epochs": 10, "log_every_n_steps": 10}
    system_name: str
    network: nn.Module

    def __init__(
        self,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.02,
        bscer: float = BSCER,
        macer: float = MACER,
    ) -> None:
        super().__init__()
        if not (0 < bscer < 1 and 0 < macer < 1):
            raise ValueError("bscer and macer must be between 0 and 1")
        self.learning_rate, self.weight_decay, self.bscer, self.macer = (
            learning_rate,
            weight_decay,
            bscer,
            macer,
        )

    def system(self) -> System:
        raise NotImplementedError

    def fit_in_closed_form(self, examples: LabelledFaces) -> None:
        """Runs before the first step."""

    def scores(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """Each photo's score, and how unfamiliar it is."""
        score = self(batch["pictures"])
        return score, torch.zeros_like(score)

    @property
    def data(self) -> Portraits:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, Portraits):
            raise UsageError(f"{type(self).__name__} needs Portraits or Sittings as its data")
        return data

    def own_callbacks(self) -> list[Callback]:
        return [ErrorRates(), Calibrate(self.system_name, self.bscer, self.macer), WriteScores()]

    def run_folder_callbacks(self) -> list[Callback]:
        return [ExportDetector(self.system)]

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer.world_size > 1:
            self.network = share_batch_norm(self.network, self.trainer.strategy.root_device)

    def on_fit_start(self) -> None:
        if self.trainer.ckpt_path is None:
            self.fit_in_closed_form(self.data.fitted_on())

    def validation_step(self, batch: dict[str, Any], batch_index: int) -> dict[str, Any]:
        # bfloat16 has so few digits that scores would tie.
        with full_precision(self.device):
            score, novelty = self.scores(batch)
        return {"index": batch["index"], "is_morph": batch["is_morph"], "score": score, "novelty": novelty}

    test_step = predict_step = validation_step  # type: ignore[assignment]

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameters(),
            self.learning_rate,
            weight_decay=self.weight_decay,
            fused=not self.scales_gradients,
        )
        total = max(1, self.total_steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, 10 * (step + 1) / total, max(0, 1 - step / total) / 0.9)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def record(self) -> dict[str, Any]:
        # An evaluation leaves these people out.
        record: dict[str, Any] = super().record() | {"people": sorted(self.data.training_people)}
        if "pretrained" in self.hparams:
            record["model"]["init_args"]["pretrained"] = False
        return record


class MorphDetector(DetectorModule):
    """A classifier with one output, the logit of "morph".

    Args:
        architecture: Any model name that timm knows.
        pretrained: Start from its ImageNet weights, which come from Hugging Face.
        learning_rate: AdamW's highest, which is reached after a tenth of the run and then falls to 0.
        weight_decay: AdamW's.
        classifier: Your own network in place of timm's, from (N, 3, 224, 224) pictures in 0..1 to N logits.
    """

    def __init__(
        self,
        architecture: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.02,
        classifier: nn.Module | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, weight_decay=weight_decay, **kwargs)
        self.hparams["classifier"] = to_plain(classifier)
        self.network = Classifier(architecture, pretrained) if classifier is None else classifier
        self.system_name = f"cnn:{architecture}" if classifier is None else type(classifier).__name__

    def system(self) -> System:
        return NetworkSystem(self.network, self.device)

    def forward(self, pictures: Tensor) -> Tensor:
        return logits(self.network, pictures)

    def training_step(self, batch: dict[str, Any], batch_index: int) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(self(batch["pictures"]), batch["is_morph"].float())
        self.log_losses(loss=loss)
        return loss


class DefaultDetector(DetectorModule):
    """A probe on frozen DINOv2 features, fitted first, and a local branch that then trains on patches.

    Args:
        features: Which DINOv2, and which of its blocks.
        pretrained: Start the local branch from ImageNet weights.
    """

    # DINOv2 makes a validation take minutes on a CPU, so there is only the one that ends a run.
    trainer_defaults: ClassVar = {"max_epochs": 8, "val_check_interval": 10**9, "gradient_clip_val": 2.0}
    system_name = "default"
    network: DefaultNetwork

    def __init__(self, features: FeatureSpec = FeatureSpec(), pretrained: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = DefaultNetwork(features, pretrained)

    def system(self) -> System:
        return DefaultSystem(self.network, self.device)

    def fit_in_closed_form(self, examples: LabelledFaces) -> None:
        if isinstance(data := self.data, Sittings) and data.start_file:
            data.copy_start_to(self.network)
        with full_precision(self.device):
            self.network.probe.fit(examples)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.scores({"pictures": pictures})[0]

    def scores(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        # The file rounds the weights, and the thresholds must be those of what is in the file.
        return torch.func.functional_call(self.network, self.network.stored_weights(), batch["pictures"])

    def training_step(self, batch: dict[str, Any], batch_index: int) -> Tensor:
        patches = cut_patches(standardised(batch["pictures"]), batch["dice"][:, -2:])
        loss = patch_loss(self.network.local(patches), batch["is_morph"])
        self.log_losses(loss=loss)
        return loss


class ClosedFormDetector(DetectorModule):
    """Is fitted before its one step, which does nothing. Its `forward` takes whole faces."""

    trainer_defaults: ClassVar = {"max_epochs": 1, "limit_train_batches": 1, "log_every_n_steps": 1}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.automatic_optimization = False

    def scores(self, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        return super().scores({"pictures": batch["faces"]})

    def training_step(self, batch: dict[str, Any], batch_index: int) -> None:
        self.optimizers().step()  # type: ignore[union-attr]  # with no gradient, this only counts the step

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters())


class LinearDetector(ClosedFormDetector):
    """Linear discriminant analysis of handcrafted features.

    Args:
        features: `fourier`, `lbp` or `lbp:PATTERN`; for Sittings, `fourier:resampled` in place of the first.
    """

    def __init__(self, features: str = "lbp", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.system_name, self.network = features, nn.Linear(feature_count(features), 1)

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.system_name == "fourier" and isinstance(self.data, Sittings):
            raise UsageError(f"sittings are resampled, so the features must be {RESAMPLED_FOURIER}")
        super().setup(stage)

    def system(self) -> System:
        weights, bias = (values.detach().cpu().double().numpy() for values in self.network.parameters())
        return LinearSystem(self.system_name, weights[0], float(bias[0]))

    def fit_in_closed_form(self, examples: LabelledFaces) -> None:
        fitted = LinearSystem.fit(self.system_name, examples.faces, examples.is_morph)
        self.network.load_state_dict(
            {"weight": torch.tensor(fitted.weights[None]), "bias": torch.tensor([fitted.bias])}
        )

    def forward(self, faces: Sequence[Face]) -> Tensor:
        features = np.array(list(map(feature_extractor(self.system_name), faces)), np.float32)
        return self.network(torch.from_numpy(features).to(self.device))[:, 0]
