"""The Distorting attack: projected gradient descent away from the clean swap."""

from dataclasses import dataclass

import torch
from torch import Tensor

from faceward_core.devices import fast_precision
from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.protect.perturber import Perturber
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.network import AnySwapper, Swapper, blend


@dataclass(frozen=True)
class DistortingSpec:
    network: NetworkSpec | None
    """None for a user's own swapper."""
    coverage: float
    steps: int
    step_size: float


def distortion_loss(swapped: Tensor, clean_swapped: Tensor) -> Tensor:
    """Equation 12, for each picture."""
    return -torch.linalg.vector_norm((swapped - clean_swapped).flatten(1), dim=1)


def project(adversarial: Tensor, faces: Tensor, radius: float) -> Tensor:
    """The clip of equation 11."""
    return adversarial.clamp(faces - radius, faces + radius).clamp(0, 1)


def descend(adversarial: Tensor, gradient: Tensor, faces: Tensor, step_size: float, radius: float) -> Tensor:
    """The update of equation 11."""
    return project(adversarial - step_size * gradient.sign(), faces, radius)


class DistortingAttack(Perturber):
    method = "distorting"
    spec_type = DistortingSpec
    spec: DistortingSpec

    def __init__(
        self, spec: DistortingSpec, epsilon: float, seed: int, swapper: AnySwapper | None = None
    ) -> None:
        if swapper is None:
            assert spec.network is not None
            swapper = Swapper(spec.network)
        super().__init__(spec, Framing(swapper.size, spec.coverage), epsilon, seed)
        self.swapper = swapper

    def swap(self, faces: Tensor) -> Tensor:
        """The paper's H."""
        return blend(self.swapper(faces, "b"), faces)

    def forward(self, frames: Frames) -> Tensor:
        radius = self.epsilon / 255
        noise = self.draw(frames, lambda random: random.uniform(-radius, radius, frames.faces.shape[1:]))
        with torch.inference_mode(False), torch.enable_grad(), fast_precision(noise.device):
            faces = frames.faces.clone(memory_format=torch.channels_last)
            clean_swapped = self.swap(faces).detach()
            adversarial = project(faces + noise, faces, radius)
            for _ in range(self.spec.steps):
                # A view, because autocast keeps its copy of any other leaf until the attack ends.
                adversarial = adversarial.requires_grad_().view_as(faces)
                loss = distortion_loss(self.swap(adversarial), clean_swapped).sum()
                # Asking for the input's gradient alone skips those of the weights.
                (gradient,) = torch.autograd.grad(loss, adversarial)
                adversarial = descend(adversarial.detach(), gradient, faces, self.spec.step_size, radius)
        return adversarial - faces
