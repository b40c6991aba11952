"""Play the forger: swap a clip's face, and score what a protection did to the result."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from faceward_core.devices import full_precision
from faceward_core.faces.alignment import Framing, crop_window, paste_crop
from faceward_core.faces.shape import face_mask
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.tricks import Trick
from faceward_core.metrics.temporal import e_tmp, s_tmp, video_steps
from faceward_core.swap.network import AnySwapper, Merging, Prediction, Swapper, blend
from faceward_core.threads import side_by_side

_BATCH = 16


@dataclass(frozen=True)
class Forger:
    swapper: AnySwapper
    framing: Framing
    device: torch.device
    merging: Merging = field(default_factory=Merging)

    @property
    def has_codes(self) -> bool:
        """A user's network shows only its input and its output."""
        return isinstance(self.swapper, Swapper)

    @torch.no_grad()
    def swap_faces(self, faces: Tensor, trick: Trick = Trick()) -> Tensor:
        """For a clip's aligned faces, their swaps and masks as four channels, on the CPU."""
        swapper, faces = self.swapper.to(self.device), trick.faces(faces.to(self.device))
        with full_precision(self.device):
            if trick.codes and isinstance(swapper, Swapper):
                codes = trick.codes(torch.cat(list(map(swapper.encode, faces.split(_BATCH)))))
                parts = list(map(swapper.decoder_b, codes.split(_BATCH)))
            else:
                parts = [swapper(batch, "b") for batch in faces.split(_BATCH)]
            merged = self.merging.apply(Prediction(*map(torch.cat, zip(*parts, strict=True))), faces)
        return trick.swaps(torch.cat(merged, 1)).cpu()

    def swap(self, clip: Clip, *backgrounds: Tensor, trick: Trick = Trick()) -> list[Tensor]:
        """The clip's swapped face laid over each background, as uint8 like `clip.pixels`."""
        crops = clip.crops(self.framing)
        layers = self.swap_faces(crops.frames().faces, trick)
        results = [background.clone() for background in backgrounds]

        def paste(frame: int) -> None:
            matrix = crops.matrices[frame].numpy()
            window = crop_window(matrix, self.framing.size, *clip.pixels.shape[2:])
            pasted = paste_crop(layers[frame], matrix, window, "bicubic").clamp_(0, 1)
            for result in results:
                region = result[frame][np.s_[:, window[0], window[1]]]
                region[:] = blend(Prediction(pasted[:3] * 255, pasted[3:]), region.float()).round_()

        with side_by_side(paste, range(len(layers))) as done:
            list(done)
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
        cls,
        forger: Forger,
        clean: Clip,
        protected: Clip,
        clean_swap: Tensor | None = None,
        trick: Trick = Trick(),
    ) -> "Forgery":
        if clean_swap is None:
            (clean_swap,) = forger.swap(clean, clean.pixels, trick=trick)
        return cls(
            clean, protected, clean_swap, *forger.swap(protected, protected.pixels, clean.pixels, trick=trick)
        )

    @classmethod
    def given(cls, clean: Clip, protected: Clip, clean_swap: Tensor, protected_swap: Tensor) -> "Forgery":
        """From another tool's finished swaps. Its mask is unknown, so the face's outline stands in."""
        masks = np.stack([face_mask(points, *clean.pixels.shape[2:]) for points in clean.landmarks])
        net_swap = torch.where(torch.from_numpy(masks[:, None] > 0.5), protected_swap, clean_swap)
        return cls(clean, protected, clean_swap, protected_swap, net_swap)

    def box_steps(self, pixels: Tensor) -> Tensor:
        return video_steps(self.clean.in_box(pixels))

    @property
    def net_s_tmp(self) -> float:
        return s_tmp(self.box_steps(self.net_swap), self.box_steps(self.clean_swap))

    def scores(self) -> Scores:
        attacked = self.protected.whole_frame_steps(self.protected_swap)
        clean = self.clean.whole_frame_steps(self.clean_swap)
        return Scores(
            s_tmp=s_tmp(attacked, clean),
            net_s_tmp=self.net_s_tmp,
            source_s_tmp=s_tmp(self.box_steps(self.protected.pixels), self.box_steps(self.clean.pixels)),
            e_tmp=e_tmp(attacked),
            e_tmp_clean=e_tmp(clean),
            frames_lost=self.protected.frames_lost,
        )
