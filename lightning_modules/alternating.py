"""Manual optimization for protections that train a generator and a swapper in turns."""

from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor

from faceward_core.errors import UsageError
from lightning_modules.protection import Protection


class Alternating(Protection):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.automatic_optimization = False

    def setup(self, stage: str) -> None:
        if self.scales_gradients:
            raise UsageError("alternating training needs precision 32 or bf16-mixed, not 16-mixed")

    def update(
        self, optimizer: LightningOptimizer, loss_of: Callable[[], Tensor], last: bool = False
    ) -> Tensor:
        """One step on the optimizer's own weights; the others get no gradient.

        Only an iteration's `last` step goes through Lightning, so that `global_step` counts iterations.
        """
        with self.toggled_optimizer(optimizer):
            loss = loss_of()
            self._backward(loss, optimizer)
            (optimizer if last else optimizer.optimizer).step()
            optimizer.zero_grad()
        # Autocast would go on using its copies of the old weights.
        torch.clear_autocast_cache()
        return loss.detach()

    def _backward(self, loss: Tensor, optimizer: LightningOptimizer) -> None:
        """DDP would send every network's gradients after each step, also of those that have none."""
        strategy = self.trainer.strategy
        if not isinstance(strategy, DDPStrategy):
            self.manual_backward(loss)
            return
        with strategy.block_backward_sync():
            self.manual_backward(loss)
        own = [weights for group in optimizer.param_groups for weights in group["params"]]
        gradients = [weights.grad for weights in own if weights.grad is not None]
        mean = strategy.reduce(torch.cat([gradient.flatten() for gradient in gradients]))
        for gradient, part in zip(gradients, mean.split([one.numel() for one in gradients]), strict=True):
            gradient.copy_(part.view(gradient.shape))
