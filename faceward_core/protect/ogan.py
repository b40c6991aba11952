"""OGAN's generator, its affine targets and its loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.faces.alignment import Framing
from faceward_core.faces.crops import Frames
from faceward_core.faces.motion import move
from faceward_core.protect.perturber import Perturber
from faceward_core.swap.architectures import NetworkSpec
from faceward_core.swap.layers import Bottleneck, ShuffledOutput, chain, down, initialise, output_chain, up
from faceward_core.swap.loss import face_loss
from faceward_core.swap.network import AnySwapper


@dataclass(frozen=True)
class OganSpec:
    network: NetworkSpec
    framing: Framing
    angle: float
    """The paper's Theta, in degrees."""
    shift: float
    """The paper's Psi, in pixels of a 256-pixel crop."""


def adversarial_loss(swapper: AnySwapper, adversarial: Tensor, moved: Tensor, masks: Tensor) -> Tensor:
    """Equation 6: A's autoencoder should turn the protected face into the moved one."""
    return face_loss(swapper.face(adversarial, "a"), moved, masks)


class OganGenerator(Perturber):
    """dfl-h128 with one decoder, whose output is epsilon times tanh.

    N enters before the tanh: the decoder draws one picture for each of N's three numbers, and those weight
    the sum. A generator that gets N as an input instead learns to ignore it and saturates on one fixed pattern.
    """

    method = "ogan"
    spec_type = OganSpec
    spec: OganSpec

    def __init__(self, spec: OganSpec, epsilon: float, seed: int) -> None:
        super().__init__(spec, spec.framing, epsilon, seed)
        network, layout = spec.network, spec.network.layout
        assert layout.stem is not None
        stages, code = network.stages(layout.encoder), network.channels(layout.stem.code)
        self.network = nn.Sequential(
            chain(down, 3, stages),
            Bottleneck(stages[-1][0], code, code, network.size // 16),
            up(code, code),
            output_chain(code, network.stages(layout.a.face), 3 * 3),
        )
        initialise(self)
        with torch.no_grad():
            for layer in self.network[2:].modules():
                if isinstance(layer, ShuffledOutput):
                    layer.weight.mul_(0.1)  # start where tanh still has a slope
                elif isinstance(layer, nn.Conv2d):
                    # The four pixels of a shuffle start equal: compression would erase a checkerboard.
                    layer.weight.copy_(layer.weight[::4].repeat_interleave(4, 0))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def targets(self, frames: Frames) -> Tensor:
        """Each face's fixed N: angle, shift right and shift down, as shares of their limits."""
        return self.draw(frames, lambda random: random.uniform(-1, 1, 3))

    def move(self, faces: Tensor, targets: Tensor) -> Tensor:
        """N(x): rotate, then shift."""
        return move(faces, targets[:, 0] * self.spec.angle, targets[:, 1:] * self.spec.shift / 256)

    def generate(self, faces: Tensor, targets: Tensor) -> Tensor:
        """G(x, N)."""
        small = functional.adaptive_avg_pool2d(faces, self.spec.network.size) - 0.5
        pictures = (
            self.network(small.contiguous(memory_format=torch.channels_last)).float().unflatten(1, (3, 3))
        )
        logits = (pictures * targets[:, :, None, None, None]).sum(1)
        change = functional.interpolate(logits, faces.shape[-2:], mode="bilinear").tanh() * (
            self.epsilon / 255
        )
        return (faces + change).clamp(0, 1)

    def forward(self, frames: Frames) -> Tensor:
        return self.generate(frames.faces, self.targets(frames)) - frames.faces


def generator_loss(
    generator: OganGenerator,
    swapper: AnySwapper,
    faces: Tensor,
    masks: Tensor,
    targets: Tensor,
    moved: Tensor,
) -> Tensor:
    """One batch of the sum in equation 7."""
    return adversarial_loss(swapper, generator.generate(faces, targets), moved, masks)
