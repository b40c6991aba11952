"""Write a protected copy of a video."""

from collections.abc import Sequence
from pathlib import Path

import torch

from faceward_core.faces.footage import Footage
from faceward_core.media.encoding import DEFAULT_CRF
from faceward_core.media.rewriting import rewrite_video
from faceward_core.progress import steps
from faceward_core.protect.calibration import allowed_share
from faceward_core.protect.changes import Changes
from faceward_core.protect.perturber import Perturber


def write_protected(
    footage: Footage,
    tracks: Sequence[int],
    perturber: Perturber,
    output: Path,
    device: torch.device,
    crf: float = DEFAULT_CRF,
    keep_location: bool = False,
) -> float:
    """Returns the share of the perturber's strength that its limit of visibility allowed."""
    share = allowed_share(footage, tracks, perturber, device)
    changes = Changes(footage, tracks, perturber, device, share)
    description = f"Writing {output.name}"
    rewrite_video(
        footage.path,
        output,
        lambda pictures: changes(steps(pictures, description, footage.frame_count)),
        crf,
        keep_location,
    )
    return share
