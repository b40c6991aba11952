"""A frozen DINOv2, run straight from timm's file on Hugging Face.

Importing timm and building its whole model takes longer than all the rest of judging one photo.
"""

from collections.abc import Iterator

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from faceward_core.devices import has_fast_bfloat16, no_autocast
from faceward_core.morph.backbones import DINOV2, REVISIONS, imagenet_normalised, not_downloaded
from faceward_core.morph.eight_bits import EightBitLinear, has_fast_eight_bits
from faceward_core.morph.faces import CROP_SIZE

_HEAD_WIDTH, _PATCH = 64, 14
WIDTHS = {"small": 384, "base": 768}
TOKEN_SIDE = CROP_SIZE // _PATCH


def _read_weights(name: str, blocks: int) -> dict[str, Tensor]:
    wanted = ("cls_token", "pos_embed", "patch_embed", *(f"blocks.{number}." for number in range(blocks)))
    try:
        path = hf_hub_download(f"timm/{name}", "model.safetensors", revision=REVISIONS[name])
        with safe_open(path, "pt") as file:
            keys = file.keys()
            return {key: file.get_tensor(key) for key in keys if key.startswith(wanted)}
    except (OSError, RuntimeError, SafetensorError) as error:
        raise not_downloaded(name) from error


class Transformer:
    """The first `blocks` of one, for pictures of CROP_SIZE."""

    def __init__(self, size: str, blocks: int, device: torch.device) -> None:
        self.blocks = blocks
        self.dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        weights = _read_weights(DINOV2[size], blocks)
        first, places = weights["pos_embed"][:, :1], weights["pos_embed"][:, 1:]
        grid = places.unflatten(1, (round(places.shape[1] ** 0.5), -1)).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, TOKEN_SIDE, mode="bicubic", antialias=True)
        weights["pos_embed"] = torch.cat([first, grid.flatten(2).mT], 1)
        self.weights = {
            key: values.to(device, self.dtype if ".attn." in key or ".mlp." in key else None)
            for key, values in weights.items()
        }
        self.eight_bits: dict[str, EightBitLinear] = {}
        if device.type == "cpu" and self.dtype == torch.float32 and has_fast_eight_bits():
            names = [key.removesuffix(".weight") for key, values in weights.items() if values.ndim == 2]
            for name in names:
                self.eight_bits[name] = EightBitLinear(
                    self.weights.pop(f"{name}.weight"), weights[f"{name}.bias"]
                )

    def __call__(self, pictures: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """After each block, its tokens and its MLP's hidden units. The class token comes first."""
        with no_autocast(pictures.device):
            tokens = self._embed(pictures)
        for block in (f"blocks.{number}" for number in range(self.blocks)):
            with no_autocast(pictures.device):
                parts = self._linear(f"{block}.attn.qkv", self._norm(f"{block}.norm1", tokens))
                heads = parts.unflatten(2, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
                attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
                tokens = self._add(f"{block}.ls1", tokens, self._linear(f"{block}.attn.proj", attended))
                hidden = functional.gelu(
                    self._linear(f"{block}.mlp.fc1", self._norm(f"{block}.norm2", tokens))
                )
                tokens = self._add(f"{block}.ls2", tokens, self._linear(f"{block}.mlp.fc2", hidden))
            yield tokens, hidden

    def _embed(self, pictures: Tensor) -> Tensor:
        patches = functional.conv2d(imagenet_normalised(pictures), *self._layer("patch_embed.proj"), _PATCH)
        first = self.weights["cls_token"].expand(len(patches), -1, -1)
        return torch.cat([first, patches.flatten(2).mT], 1) + self.weights["pos_embed"]

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        if name in self.eight_bits:
            return self.eight_bits[name](inputs)
        return functional.linear(inputs.to(self.dtype), *self._layer(name))

    def _norm(self, name: str, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[-1:], *self._layer(name), 1e-6)

    def _add(self, name: str, tokens: Tensor, change: Tensor) -> Tensor:
        return tokens.addcmul(change.float(), self.weights[f"{name}.gamma"])
