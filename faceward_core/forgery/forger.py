"""Play the forger: swap a clip's face, and score what a protection did to the result."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from faceward_core.devices import full_precision
from faceward_core.faces.alignment import Framing, crop_window, paste_crop
from faceward_core.forgery.clips import Clip
from faceward_core.metrics.temporal import e_tmp, s_tmp, video_steps
from faceward_core.swap.network import AnySwapper, Prediction, blend


@dataclass(frozen=True)
class Forger:
    swapper: AnySwapper
    framing: Framing
    device: torch.device

    @torch.no_grad()
    def swap(self, clip: Clip, *backgrounds: Tensor) -> list[Tensor]:
        """The clip's swapped face laid over each background, as uint8 like `clip.pixels`."""
        crops = clip.crops(self.framing)
        swapper = self.swapper.to(self.device)
        batches = crops.frames(self.device).faces.split(16)
        with full_precision(self.device):
            layers = torch.cat([torch.cat(swapper(faces, "b"), 1).cpu() for faces in batches])
        results = [background.clone() for background in backgrounds]
        for frame, (layer, matrix) in enumerate(zip(layers, crops.matrices.numpy(), strict=True)):
            window = crop_window(matrix, self.framing.size, *clip.pixels.shape[2:])
            pasted = paste_crop(layer, matrix, window)
            for result in results:
                region = result[frame][np.s_[:, window[0], window[1]]]
                region[:] = blend(Prediction(pasted[:3] * 255, pasted[3:]), region.float()).round_()
        return results


@dataclass(frozen=True)
class Scores:
    s_tmp: float
    """The paper's, on whole frames. It includes the source's own flicker around the face."""
    net_s_tmp: float
    """Both swaps laid over the clean frames, inside the face's box: only what went through the network."""
    source_s_tmp: float
    """The source against the clean source, inside the same box."""
    e_tmp: float
    e_tmp_clean: float
    frames_lost: int


@dataclass(frozen=True)
class Forgery:
    """One forger's work on a clean clip and on its protected twin."""

    clean: Clip
    protected: Clip
    clean_swap: Tensor
    protected_swap: Tensor
    net_swap: Tensor

    @classmethod
    def make(
        cls, forger: Forger, clean: Clip, protected: Clip, clean_swap: Tensor | None = None
    ) -> "Forgery":
        if clean_swap is None:
            (clean_swap,) = forger.swap(clean, clean.pixels)
        return cls(clean, protected, clean_swap, *forger.swap(protected, protected.pixels, clean.pixels))

    def box_steps(self, pixels: Tensor) -> Tensor:
        return video_steps(self.clean.in_box(pixels))

    def scores(self) -> Scores:
        attacked = self.protected.whole_frame_steps(self.protected_swap)
        clean = self.clean.whole_frame_steps(self.clean_swap)
        return Scores(
            s_tmp=s_tmp(attacked, clean),
            net_s_tmp=s_tmp(self.box_steps(self.net_swap), self.box_steps(self.clean_swap)),
            source_s_tmp=s_tmp(self.box_steps(self.protected.pixels), self.box_steps(self.clean.pixels)),
            e_tmp=e_tmp(attacked),
            e_tmp_clean=e_tmp(clean),
            frames_lost=self.protected.frames_lost,
        )
