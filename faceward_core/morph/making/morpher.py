"""The tools of `faceward morph`: blends by landmarks, and mixtures in an autoencoder's latent space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from faceward_core.cache import cache_key, cached
from faceward_core.devices import fast_precision
from faceward_core.errors import InputError
from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import to_uint8
from faceward_core.morph.making import blending
from faceward_core.morph.making.warping import Portrait

DEFAULT_AUTOENCODER = "stabilityai/sd-vae-ft-mse"
_REVISIONS = {DEFAULT_AUTOENCODER: "31f26fdeee1355a5c34592e401dd41e45d25a493"}
SIDE = 256
_CACHE_VERSION = 1


class LatentMixer:
    """`autoencoder` is a diffusers AutoencoderKL: its name on Hugging Face, or a folder."""

    def __init__(
        self,
        autoencoder: str,
        device: torch.device,
        remedy: str = "name a folder with --autoencoder, or pass --deep 0",
    ) -> None:
        self.autoencoder, self.device, self.remedy = autoencoder, device, remedy

    def mix(self, warped: list[Portrait], weights: list[float]) -> Portrait:
        """The first portrait with the decoded mixture in place of its face, which is never rescaled."""
        host = warped[0]
        middle = (host.landmarks.min(axis=0) + host.landmarks.max(axis=0)) / 2 - (0, 10)
        left, top = np.rint(middle - SIDE / 2).clip(0, np.array(host.pixels.shape[1::-1]) - SIDE).astype(int)
        window = np.s_[top : top + SIDE, left : left + SIDE]
        pixels = host.pixels.copy()
        pixels[window] = self.decoded(np.stack([portrait.pixels[window] for portrait in warped]), weights)
        return Portrait(pixels, host.landmarks)

    def decoded(self, faces: np.ndarray, weights: list[float]) -> np.ndarray:
        """What the weighted sum of the pictures' latents decodes to. Their sides are multiples of 8."""

        def decode(path: Path) -> None:
            write_photo(path, self._decode_mixture(faces, weights))

        key = cache_key(_CACHE_VERSION, self.autoencoder, weights, faces.tobytes().hex())
        return cached("deep-morphs", f"{key}.png", decode, read_photo)

    @cached_property
    def _network(self) -> Any:
        from diffusers import AutoencoderKL

        try:
            network = AutoencoderKL.from_pretrained(
                self.autoencoder,
                revision=_REVISIONS.get(self.autoencoder),
                use_safetensors=True,
                low_cpu_mem_usage=False,
            )
        except (OSError, ValueError) as error:
            cause = f"the autoencoder could not be loaded; {self.remedy}"
            raise InputError(self.autoencoder, cause) from error
        return network.to(self.device, memory_format=torch.channels_last).eval()

    @torch.inference_mode()
    def _decode_mixture(self, faces: np.ndarray, weights: list[float]) -> np.ndarray:
        batch = torch.from_numpy(faces).to(self.device).permute(0, 3, 1, 2) / 127.5 - 1
        with fast_precision(self.device):
            latents = self._network.encode(batch).latent_dist.mode().float()
            mixture = (latents * latents.new_tensor(weights).view(-1, 1, 1, 1)).sum(dim=0, keepdim=True)
            decoded = self._network.decode(mixture).sample[0].float()
        return to_uint8(((decoded + 1) * 127.5).permute(1, 2, 0).cpu().numpy())


@dataclass(frozen=True)
class Morpher:
    """`alpha` is the second person's share of shape and texture."""

    alpha: float
    mixer: LatentMixer

    def by_landmarks(self, pair: Sequence[Portrait]) -> dict[str, Portrait]:
        """`whole`, and `spliced`, which keeps the first person's hair and background."""
        warped = blending.to_common_shape(pair, self._weights)
        whole = blending.average(warped, self._weights)
        return {"whole": whole, "spliced": blending.splice(whole, warped[0], blending.splice_mask(whole))}

    def deep(self, pair: Sequence[Portrait]) -> Portrait:
        """It keeps them too."""
        warped = blending.to_common_shape(pair, self._weights)
        # The mask must end inside the decoder's window.
        mask = blending.splice_mask(warped[0], scale=0.88, forehead=0.06, feather=0.025)
        return blending.splice(self.mixer.mix(warped, self._weights), warped[0], mask)

    @property
    def _weights(self) -> list[float]:
        return [1 - self.alpha, self.alpha]

    def settings(self, tool: str) -> dict[str, object]:
        settings: dict[str, object] = {"alpha": self.alpha, "mesh": "triangles"}
        if tool != "whole":
            settings["seam"] = "matched"
        if tool == "deep":
            settings["autoencoder"] = self.mixer.autoencoder
        return settings
