"""Quiver, the default protection."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.faces import ProtectedBatch, TrainingBatch
from faceward_core.devices import full_precision
from faceward_core.protect.damage import Objective, after_codec, damage, fill_limits, likeness, up_and_down
from faceward_core.protect.quiver import QuiverGenerator, QuiverSpec, shipped_generator
from faceward_core.protect.sight import Sight, blur
from faceward_core.swap.network import Merging
from faceward_core.swap.pretrained import Family, load_surrogate
from faceward_core.swap.training import AdamSpec, Pacing
from lightning_modules.alternating import Alternating

_COLOUR_MATCHED = Merging(match_colour=True)
# In pixels of the crop: how much a video's coarser colour and a forger's resampling blur a change.
_BLURS = (0.3, 0.5, 0.8)


class Quiver(Alternating):
    """Trains the generator against the module's swapper and its rivals, which take turns.

    Args:
        epsilon: The budget; 2 stands for 9.55 JOD and a tint of 4.
        generator: The network and its rhythm. Its framing is the swapper's.
        from_shipped: Go on from the generator that ships, in place of a new one.
        objective: What the generator is trained for.
        rivals: More shipped swappers to train against. They stay as they are.
        protected_batches: How many steps the generator takes, rounded up to whole epochs.
        adapt_every: After so many of them, the swapper takes a step on the protected faces, as a forger's would.
            With 0 it never does.
        generator_optimizer: Adam's settings for the generator.
        generator_pacing: Warm-up, decay and clipping of its steps.
    """

    perturber: QuiverGenerator

    def __init__(
        self,
        epsilon: float = 2.0,
        generator: QuiverSpec = QuiverSpec(),
        from_shipped: bool = False,
        objective: Objective = Objective(),
        rivals: tuple[Family, ...] = (),
        protected_batches: int = 2000,
        adapt_every: int = 0,
        generator_optimizer: AdamSpec = AdamSpec(4e-3, (0.9, 0.99), muon=True),
        generator_pacing: Pacing = Pacing(10, 0.7, 1.0),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        spec = replace(generator, size=self.framing.size, coverage=self.framing.coverage)
        self.perturber = QuiverGenerator(spec, epsilon, torch.initial_seed())
        if from_shipped:
            self.perturber = shipped_generator(epsilon, self.perturber.seed).train()
            if self.perturber.framing != self.framing:
                raise ValueError("the shipped generator needs the framing of the pretrained surrogate")
        loaded = [load_surrogate(family) for family in rivals]
        if any(framing.size != self.framing.size for _, framing in loaded):
            raise ValueError("the rivals and the swapper must have one size")
        self.rivals = nn.ModuleList(rival.requires_grad_(False) for rival, _ in loaded)
        self.zooms = [1.0, *(framing.coverage / self.framing.coverage for _, framing in loaded)]
        self.schedule = replace(
            self.schedule, epochs=protected_batches, max_protected_batches=protected_batches
        )
        self.objective, self.adapt_every = objective, adapt_every
        self.generator_optimizer, self.generator_pacing = generator_optimizer, generator_pacing

    @cached_property
    def sight(self) -> Sight:
        limits = self.perturber.budget.sight
        assert limits is not None
        return Sight(replace(limits, tint=limits.tint * self.objective.tint_room), self.framing, self.device)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [super().configure_optimizers(), self.generator_optimizer.build(self.perturber.parameters())]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        super().on_before_optimizer_step(optimizer)
        if optimizer is self.trainer.optimizers[1]:
            done, total = (count - self.schedule.iterations for count in (self.global_step, self.total_steps))
            self.generator_pacing.prepare(optimizer, self.generator_optimizer.lr, done, total)

    def training_step(self, batch: TrainingBatch) -> None:
        optimizers: Any = self.optimizers()
        swapper_optimizer, generator_optimizer = optimizers
        if (protected := batch.protected) is None:
            self.update(swapper_optimizer, lambda: self.swapper_loss(batch), last=True)
            return
        if self.adapt_every and self.global_step % self.adapt_every == 0:
            with torch.no_grad(), full_precision(self.device):
                changed = protected.frames.faces + self._changes(protected)[0]
                adapting = replace(batch, a=protected.augment(changed.clamp(0, 1)))
            self.update(swapper_optimizer, lambda: self.swapper_loss(adapting))
        loss = self.update(generator_optimizer, lambda: self._generator_loss(protected), last=True)
        self.log_losses(loss_adversarial=loss)

    def _changes(self, batch: ProtectedBatch) -> tuple[Tensor, Tensor, float]:
        """What a forger would get of them, the patterns, and the width at which the faces are shown."""
        (faces, masks, _), spec = batch.frames, self.perturber.spec
        random = np.random.default_rng([self.perturber.seed, self.global_step, self.global_rank])
        width = float(np.exp(random.uniform(*np.log(self.objective.widths))))
        weights = random.standard_normal((len(faces), spec.patterns, spec.regions, spec.regions))
        patterns = self.perturber.patterns(faces, masks)
        changes = self.perturber.mix(faces, masks, patterns, faces.new_tensor(weights))
        changes = blur(
            fill_limits(self.sight, batch.frames, changes, width, batch.dice[:, -5:]),
            float(random.choice(_BLURS)),
        )
        return after_codec(255 * changes, self.objective.dead_zone) / 255, patterns, width

    def _generator_loss(self, batch: ProtectedBatch) -> Tensor:
        changes, patterns, width = self._changes(batch)
        swappers: list[Any] = [self.swapper, *self.rivals]
        # Each swapper gets its own faces of the batch, so that more of them cost no more.
        shares = [
            slice((self.global_step + n) % len(swappers), None, len(swappers)) for n in range(len(swappers))
        ]
        swaps = [
            up_and_down(
                swapper, batch.frames.faces[own], changes[own], batch.dice[own], zoom, _COLOUR_MATCHED
            )
            for swapper, zoom, own in zip(swappers, self.zooms, shares, strict=True)
            if len(changes[own])
        ]
        up, down = map(torch.cat, zip(*swaps, strict=True))
        harm = damage(self.sight, up, down, width, self.objective).mean()
        return self.objective.variety * likeness(patterns) - harm
