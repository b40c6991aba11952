"""OGAN: the paper's Algorithm 1."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from datamodules.faces import ProtectedBatch, TrainingBatch
from faceward_core.devices import compiled
from faceward_core.protect.ogan import OganGenerator, OganSpec, generator_loss
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.loss import Examples
from faceward_core.swap.training import AdamSpec
from lightning_modules.alternating import Alternating


class OGAN(Alternating):
    """The schedule and the data module run the algorithm's loops; a training step is the body of one.

    Args:
        epsilon: The budget, in levels of 255.
        angle: Theta, the largest target rotation in degrees.
        shift: Psi, the largest target shift in pixels of a 256-pixel crop.
        batch_iters: Generator steps on each protected batch.
        epochs: M, the passes over A's data.
        max_protected_batches: End with the epoch that reaches this many, so that a longer video trains no longer.
        generator_width: Multiplies the generator's channels; 1 is the paper's.
        generator_size: The generator's own resolution; by default the swapper's.
        generator_optimizer: Adam's settings for the generator.
        autoencoder_optimizer: Adam's settings for f_A and f_B after pretraining.
    """

    perturber: OganGenerator

    def __init__(
        self,
        epsilon: float = 2.0,
        angle: float = 10.0,
        shift: float = 12.8,
        batch_iters: int = 8,
        epochs: int = 1024,
        max_protected_batches: int | None = None,
        generator_width: float = 1.0,
        generator_size: int | None = None,
        generator_optimizer: AdamSpec = AdamSpec(5e-5, (0.9, 0.9999)),
        autoencoder_optimizer: AdamSpec = AdamSpec(5e-5, (0.9, 0.9999)),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if batch_iters < 1:
            raise ValueError("batch_iters must be at least 1")
        network = NetworkSpec("dfl-h128", generator_size or self.framing.size, generator_width)
        spec = OganSpec(network, self.framing, angle, shift)
        self.perturber = OganGenerator(spec, epsilon, torch.initial_seed())
        self.schedule = replace(self.schedule, epochs=epochs, max_protected_batches=max_protected_batches)
        self.batch_iters = batch_iters
        self.generator_optimizer, self.autoencoder_optimizer = generator_optimizer, autoencoder_optimizer

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            super().configure_optimizers(),
            self.generator_optimizer.build(self.perturber.parameters()),
            self.autoencoder_optimizer.build(self.swapper.autoencoder_parameters("a")),
            self.autoencoder_optimizer.build(self.swapper.autoencoder_parameters("b")),
        ]

    def training_step(self, batch: TrainingBatch) -> None:
        optimizers: Any = self.optimizers()
        pretraining, opt_g, opt_a, opt_b = optimizers
        if self.global_step < self.schedule.iterations:  # lines 1-3
            self.update(pretraining, lambda: self.swapper_loss(batch), last=True)
            return
        # Lines 9-18, or 25.
        a = self._protected_examples(batch.protected, opt_g) if batch.protected else batch.a
        assert a is not None
        loss_a = self.update(opt_a, lambda: self.autoencoder_loss("a", a))  # line 19 or 26
        loss_b = self.update(opt_b, lambda: self.autoencoder_loss("b", batch.b), last=True)  # line 22 or 29
        self.log_losses(loss_a=loss_a, loss_b=loss_b)

    def _protected_examples(self, batch: ProtectedBatch, opt_g: Any) -> Examples:
        frames = batch.frames
        targets = self.perturber.targets(frames)  # lines 4-6 and 9
        moved = self.perturber.move(frames.faces, targets)  # lines 10-12
        loss_of = partial(
            compiled(generator_loss, self.compiles),
            self.perturber,
            self.swapper,
            frames.faces,
            frames.masks,
            targets,
            moved,
        )
        for _ in range(self.batch_iters):  # lines 13-16
            loss = self.update(opt_g, loss_of)
        self.log_losses(loss_adversarial=loss)
        with torch.no_grad():
            adversarial = self.perturber.generate(frames.faces, targets)  # line 17
        torch.clear_autocast_cache()
        return batch.augment(adversarial)  # line 18
