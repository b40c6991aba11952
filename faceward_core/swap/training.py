"""How a swapper trains: which part of the paper's Algorithm 1 an iteration belongs to, and with what steps."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch

from faceward_core.devices import no_autocast


class Stage(NamedTuple):
    data: Literal["all", "protected", "rest"]
    """Where A's batch comes from."""
    batch: int
    """How many batches have been taken from that set before."""


@dataclass(frozen=True)
class Schedule:
    """Plain `iterations`, then `epochs` over the protected frames and the rest of A's data."""

    iterations: int
    epochs: int = 0
    max_protected_batches: int | None = None

    def __post_init__(self) -> None:
        if min(self.iterations, self.epochs, self.max_protected_batches or 0) < 0:
            raise ValueError("numbers of iterations and epochs cannot be negative")

    def length(self, protected_batches: int, rest_batches: int) -> int:
        epochs = self.epochs
        if self.max_protected_batches is not None:
            epochs = min(epochs, math.ceil(self.max_protected_batches / protected_batches))
        return self.iterations + epochs * (protected_batches + rest_batches)

    def stage(self, iteration: int, protected_batches: int, rest_batches: int) -> Stage:
        if iteration < self.iterations:
            return Stage("all", iteration)
        epoch, batch = divmod(iteration - self.iterations, protected_batches + rest_batches)
        if batch < protected_batches:
            return Stage("protected", epoch * protected_batches + batch)
        return Stage("rest", epoch * rest_batches + batch - protected_batches)


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal (Jordan et al., 2024). PyTorch's takes no convolutions, and timm's needs bfloat16."""

    # Newton and Schulz's iteration, with the coefficients of that work.
    ROUNDS, LINEAR, CUBIC, QUINTIC = 4, 3.4445, -4.775, 2.0315
    # The RMS of a step of Adam, so that learning rates carry over.
    RMS = 0.2

    def __init__(
        self, parameters: Iterable[torch.nn.Parameter], lr: float, momentum: float, decay: float
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        (group,) = self.param_groups
        for weights in group["params"]:
            if (gradient := weights.grad) is not None:
                with torch.no_grad(), no_autocast(weights.device):
                    mean = self.state[weights].setdefault("mean", torch.zeros_like(gradient))
                    ahead = gradient.lerp(mean.lerp_(gradient, 1 - group["momentum"]), group["momentum"])
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(
                        self._orthogonal(ahead.reshape(len(ahead), -1)).view(ahead.shape), alpha=group["lr"]
                    )
        return loss

    def _orthogonal(self, matrix: torch.Tensor) -> torch.Tensor:
        if len(matrix) > matrix.shape[1]:
            return self._orthogonal(matrix.T).T.contiguous()
        matrix = matrix / (matrix.norm() + 1e-12)
        for _ in range(self.ROUNDS):
            gram = matrix @ matrix.T
            matrix = matrix.addmm(
                gram.addmm(gram, gram, beta=self.CUBIC, alpha=self.QUINTIC), matrix, beta=self.LINEAR
            )
        return matrix * self.RMS * matrix.shape[1] ** 0.5


@dataclass(frozen=True)
class AdamSpec:
    """The defaults are the paper's for swappers.

    Args:
        muon: Take Muon's steps instead, with the first beta. A narrow swapper then needs a third as many.
    """

    lr: float = 5e-5
    betas: tuple[float, float] = (0.5, 0.999)
    weight_decay: float = 0.0
    muon: bool = False

    def build(self, parameters: Iterable[torch.nn.Parameter]) -> torch.optim.Optimizer:
        if self.muon:
            return Muon(parameters, self.lr, self.betas[0], self.weight_decay)
        return torch.optim.Adam(
            parameters,
            self.lr,
            self.betas,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=True,
            fused=True,
        )


@dataclass(frozen=True)
class Pacing:
    """How the swapper's steps are sized over a run. The paper's are constant.

    Args:
        warmup: Iterations over which the learning rate rises from 0.
        decay: The last share of the run, over which it falls to 0.
        clip: The largest norm of the gradient.
    """

    warmup: int = 0
    decay: float = 0.0
    clip: float | None = None

    def factor(self, iteration: int, total: int) -> float:
        left = (total - iteration) / (self.decay * total) if self.decay else 1
        return max(0, min(1, (iteration + 1) / max(self.warmup, 1), left))

    def prepare(self, optimizer: torch.optim.Optimizer, lr: float, iteration: int, total: int) -> None:
        """Before a step, once the gradients are there."""
        (group,) = optimizer.param_groups
        group["lr"] = lr * self.factor(iteration, total)
        if self.clip:
            torch.nn.utils.clip_grad_norm_(group["params"], self.clip, foreach=True)
