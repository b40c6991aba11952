"""The paper's CNN detectors, and the trained branch of the default one."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import full_precision
from faceward_core.morph.systems.branches import LocalNet, patch_loss
from faceward_core.morph.systems.cnn import CHECKPOINT_KEY, CHECKPOINT_VERSION, Classifier
from faceward_core.shared_batch_norm import share_batch_norm


class MorphDetector(LightningModule):
    """A classifier from timm with one output, the logit of "morph".

    Args:
        architecture: Any model name that timm knows.
        pretrained: Start from its ImageNet weights, which come from Hugging Face.
        learning_rate: AdamW's highest, which is reached after a tenth of the run and then falls to 0.
        weight_decay: AdamW's.
    """

    def __init__(
        self,
        architecture: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.02,
    ) -> None:
        super().__init__()
        self.architecture, self.learning_rate, self.weight_decay = architecture, learning_rate, weight_decay
        self.network = Classifier(architecture, pretrained)

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer.world_size > 1:
            self.network.backbone = share_batch_norm(self.network.backbone, self.trainer.strategy.root_device)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(pictures)

    def training_step(self, batch: dict[str, Tensor], batch_index: int) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(self(batch["pictures"]), batch["is_morph"].float())
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch["index"]))
        return loss

    def validation_step(self, batch: dict[str, Tensor], batch_index: int) -> dict[str, Tensor]:
        # bfloat16 has so few digits that scores would tie.
        with full_precision(self.device):
            return {"index": batch["index"], "is_morph": batch["is_morph"], "score": self(batch["pictures"])}

    test_step = predict_step = validation_step  # type: ignore[assignment]

    def configure_optimizers(self) -> Any:
        return _adamw(self, self.learning_rate, self.weight_decay)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # An evaluation leaves these people out.
        people = getattr(self.trainer.datamodule, "training_people", ())  # type: ignore[attr-defined]
        checkpoint[CHECKPOINT_KEY] = {
            "version": CHECKPOINT_VERSION,
            "architecture": self.architecture,
            "people": sorted(people),
        }


class LocalBranch(LightningModule):
    """Trains the default detector's network on patches."""

    def __init__(self) -> None:
        super().__init__()
        self.network = LocalNet(pretrained=True)

    def training_step(self, batch: dict[str, Tensor], batch_index: int) -> Tensor:
        return patch_loss(self.network(batch["pictures"]), batch["is_morph"])

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters(), 2.0)

    def configure_optimizers(self) -> Any:
        return _adamw(self, learning_rate=1e-3, weight_decay=0.02)


def _adamw(module: LightningModule, learning_rate: float, weight_decay: float) -> dict[str, Any]:
    optimizer = torch.optim.AdamW(module.parameters(), learning_rate, weight_decay=weight_decay)
    total = max(1, module.trainer.estimated_stepping_batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, 10 * (step + 1) / total, max(0, 1 - step / total) / 0.9)
    )
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
