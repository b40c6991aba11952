"""Pretrain a swapper on pairs of faces, which does in minutes what forgers' pretraining does in weeks."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from datamodules.faces import PairNeeds, TrainingBatch
from faceward_core.swap.loss import twin_losses
from faceward_core.swap.network import Swapper
from lightning_modules.face_swap import FaceSwap


class PairedPretraining(FaceSwap):
    """Face n of `b` has the expression, pose and light of face n of `a`, and decoder B learns to draw it from that.

    Args:
        own_share: The share of a batch that decoder A also draws again, as in plain pretraining. It keeps in the
            code what people look like.
    """

    swapper: Swapper

    def __init__(self, own_share: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.own_share = own_share

    def pair_needs(self) -> PairNeeds:
        return replace(super().pair_needs(), paired=True)

    def swapper_loss(self, batch: TrainingBatch) -> Tensor:
        assert batch.a is not None
        own = round(self.own_share * len(batch.a.faces))
        loss_a, loss_b = twin_losses(self.swapper, batch.a, batch.b, own, self.loss_spec, self.emphasis)
        self.log_losses(loss_a=loss_a, loss_b=loss_b)
        return self.own_share * loss_a + loss_b
