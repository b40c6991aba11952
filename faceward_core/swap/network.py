"""A face swapper: one shared encoder, and a decoder for each of two people."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from faceward_core.errors import UsageError
from faceward_core.swap.architectures import DecoderLayout, NetworkSpec, Stem
from faceward_core.swap.layers import Bottleneck, chain, down, initialise, output_chain, up

Person = Literal["a", "b"]
QUICK_START_GAIN = 0.6


class Prediction(NamedTuple):
    face: Tensor
    mask: Tensor


def _stem(spec: NetworkSpec, inputs: int, stem: Stem | None) -> tuple[nn.Sequential, int]:
    """The layers, and the number of channels that they put out."""
    if stem is None:
        return nn.Sequential(), inputs
    channels = spec.channels(stem.channels)
    bottleneck = Bottleneck(inputs, spec.channels(stem.code), channels, spec.size // 16)
    return nn.Sequential(bottleneck, *chain(up, channels, [(channels, stem.residuals)])), channels


class Decoder(nn.Module):
    def __init__(self, spec: NetworkSpec, inputs: int, layout: DecoderLayout) -> None:
        super().__init__()
        self.stem, channels = _stem(spec, inputs, layout.stem)
        self.face = output_chain(channels, spec.stages(layout.face), 3)
        self.mask = output_chain(channels, spec.stages(layout.mask), 1)

    def forward(self, code: Tensor) -> Prediction:
        features = self.stem(code)
        return Prediction(_squash(self.face(features)), _squash(self.mask(features)))


class AnySwapper(nn.Module):
    """What training and attacks need of a swapper: `forward`, and `size`, the side of its crops."""

    size: int

    def forward(self, faces: Tensor, person: Person) -> Prediction:
        """The paper's f_A or f_B."""
        raise NotImplementedError

    def face(self, faces: Tensor, person: Person) -> Tensor:
        return self(faces, person).face

    def both(self, a: Tensor, b: Tensor) -> tuple[Prediction, Prediction]:
        return self(a, "a"), self(b, "b")

    def autoencoder_parameters(self, person: Person) -> list[nn.Parameter]:
        """It may list more: an optimizer leaves alone what gets no gradient."""
        return list(self.parameters())


class PluggedSwapper(AnySwapper):
    """A user's network."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        if not isinstance(size := getattr(network, "size", None), int):
            raise ValueError(f"{type(network).__name__} needs an attribute `size`, the side of its crops")
        self.network, self.size = network, size

    def forward(self, faces: Tensor, person: Person) -> Prediction:
        outputs = self.network(faces, person)
        shapes = [faces.shape, (len(faces), 1, *faces.shape[2:])]
        if isinstance(outputs, Tensor) or [output.shape for output in outputs] != shapes:
            name = type(self.network).__name__
            raise UsageError(
                f"{name}.forward must return a face of the input's shape and a mask of one channel"
            )
        return Prediction(*(output.float() for output in outputs))


class Swapper(AnySwapper):
    """An architecture of the table."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec, self.size = spec, spec.size
        stages = spec.stages(spec.layout.encoder)
        stem, channels = _stem(spec, stages[-1][0], spec.layout.stem)
        self.encoder = chain(down, 3, stages).extend(stem)
        self.decoder_a = Decoder(spec, channels, spec.layout.a)
        self.decoder_b = Decoder(spec, channels, spec.layout.b)
        initialise(self, QUICK_START_GAIN if spec.quick_start else 1.0)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def decoder(self, person: Person) -> Decoder:
        return self.decoder_a if person == "a" else self.decoder_b

    def encode(self, faces: Tensor) -> Tensor:
        return self.encoder(self._prepared(faces))

    def short_code(self, faces: Tensor) -> Tensor:
        """The few numbers that a face passes through, where the encoder has a bottleneck."""
        place, bottleneck = self._bottleneck()
        return bottleneck.to_code(self.encoder[:place](self._prepared(faces)))

    def from_short_code(self, code: Tensor, person: Person) -> Prediction:
        place, bottleneck = self._bottleneck()
        return self.decoder(person)(self.encoder[place + 1 :](bottleneck.to_map(code)))

    def _bottleneck(self) -> tuple[int, Bottleneck]:
        return next((place, one) for place, one in enumerate(self.encoder) if isinstance(one, Bottleneck))

    def _prepared(self, faces: Tensor) -> Tensor:
        return (faces * 2 - 1 if self.spec.quick_start else faces).contiguous(
            memory_format=torch.channels_last
        )

    def forward(self, faces: Tensor, person: Person) -> Prediction:
        return self.decoder(person)(self.encode(faces))

    def both(self, a: Tensor, b: Tensor) -> tuple[Prediction, Prediction]:
        """With one pass through the shared encoder."""
        code_a, code_b = self.encode(torch.cat([a, b])).split([len(a), len(b)])
        return self.decoder_a(code_a), self.decoder_b(code_b)

    def face(self, faces: Tensor, person: Person) -> Tensor:
        """The face output alone, which saves the mask head's work."""
        decoder = self.decoder(person)
        return _squash(decoder.face(decoder.stem(self.encode(faces))))

    def autoencoder_parameters(self, person: Person) -> list[nn.Parameter]:
        return [*self.encoder.parameters(), *self.decoder(person).parameters()]


@dataclass(frozen=True)
class Merging:
    """What forgers' tools do to a swap before they blend it in. The paper does neither.

    Args:
        match_colour: Shift the swap to the mean colour of the face that it covers.
        feather: Shrink and soften the mask by this share of the crop's width.
    """

    match_colour: bool = False
    feather: float = 0.0

    def apply(self, prediction: Prediction, faces: Tensor) -> Prediction:
        face, mask = prediction
        if self.match_colour:
            shift = ((faces - face) * mask).sum((2, 3), True) / mask.sum((2, 3), True).clamp(min=1e-3)
            face = (face + shift).clamp(0, 1)
        if radius := round(self.feather * mask.shape[-1]):
            # Padding with zeros also fades the mask where it meets the crop's edge.
            mask = mask * (2 * functional.avg_pool2d(mask, 2 * radius + 1, 1, radius) - 1).clamp(min=0)
        return Prediction(face, mask)


def blend(prediction: Prediction, background: Tensor) -> Tensor:
    """Equation 13: the predicted face over the background, through the predicted mask."""
    return torch.lerp(background, prediction.face, prediction.mask)


def _squash(logits: Tensor) -> Tensor:
    # In bfloat16 a bright pixel would be off by a whole level.
    return logits.float().sigmoid()
