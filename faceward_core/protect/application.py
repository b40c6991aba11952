"""Write a protected copy of a video."""

from collections.abc import Sequence
from pathlib import Path

import torch

from faceward_core.faces.footage import Footage
from faceward_core.media.encoding import DEFAULT_CRF
from faceward_core.media.rewriting import rewrite_video
from faceward_core.media.source import Notify, ignore
from faceward_core.progress import steps
from faceward_core.protect.changes import Changes
from faceward_core.protect.perturber import Perturber
from faceward_core.threads import torch_threads

LIGHT_WEIGHTS = 500_000


def write_protected(
    footage: Footage,
    tracks: Sequence[int],
    perturber: Perturber,
    output: Path,
    device: torch.device,
    crf: float = DEFAULT_CRF,
    keep_location: bool = False,
    notify: Notify = ignore,
) -> float:
    """Returns the share of the perturber's changes that its limits of sight let through."""
    description = f"Writing {output.name}"
    # Beside the encoder, PyTorch's threads mostly spin and wait for each other, unless the network is large.
    is_light = sum(weights.numel() for weights in perturber.parameters()) < LIGHT_WEIGHTS
    with torch_threads(1 if is_light else torch.get_num_threads()):
        changes = Changes(footage, tracks, perturber, device)
        rewrite_video(
            footage.path,
            output,
            lambda pictures: changes(steps(pictures, description, footage.frame_count)),
            crf,
            keep_location,
            notify,
        )
    return changes.share
