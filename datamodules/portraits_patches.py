"""Patches of simulated sittings, for the local branch of the default detector."""

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from faceward_core.morph.backbones import CROP_SIZE, as_pictures
from faceward_core.morph.making.pool import Pool
from faceward_core.morph.making.synthesis import SITTING_LABELS
from faceward_core.morph.systems.branches import standardised

PATCH = 96
# Patches stay this far inside the crop, so that each shows some of the face.
_MARGIN = 24


class Patches(LightningDataModule):
    """A morph and its host are cut at the same place, so a batch differs in little but the morphing."""

    def __init__(self, pool: Pool, sittings_per_batch: int = 8) -> None:
        super().__init__()
        self.pool, self.sittings_per_batch = pool, sittings_per_batch

    def train_dataloader(self) -> DataLoader[int]:
        indices = list(range(len(self.pool.crops)))
        return DataLoader(indices, self.sittings_per_batch, shuffle=True, collate_fn=self._gather)  # type: ignore[arg-type]

    def _gather(self, indices: list[int]) -> Tensor:
        return torch.from_numpy(np.array(self.pool.crops[indices]))

    def on_after_batch_transfer(self, batch: Tensor, dataloader_idx: int) -> dict[str, Tensor]:
        patches = []
        for sitting in batch:
            pictures = standardised(as_pictures(sitting))
            corners = torch.randint(_MARGIN, CROP_SIZE - _MARGIN - PATCH + 1, (2, 2)).repeat(2, 1).tolist()
            cut = torch.stack(
                [one[:, y : y + PATCH, x : x + PATCH] for one, (y, x) in zip(pictures, corners, strict=True)]
            )
            patches.append(cut.flip(3) if torch.rand(()) < 0.5 else cut)
        return {
            "pictures": torch.cat(patches).contiguous(memory_format=torch.channels_last),
            "is_morph": torch.tensor(SITTING_LABELS, device=batch.device).repeat(len(batch)),
        }
