"""Write a protected copy of a video."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from faceward_core.faces.footage import Footage
from faceward_core.media.encoding import DEFAULT_CRF
from faceward_core.media.rewriting import rewrite_video
from faceward_core.media.source import Notify, ignore
from faceward_core.progress import steps
from faceward_core.protect.changes import Changes
from faceward_core.protect.perturber import Perturber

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
    with _threads_for(perturber):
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


@contextmanager
def _threads_for(perturber: Perturber) -> Iterator[None]:
    """One, unless it is a large network. Beside the encoder, PyTorch's threads mostly spin and wait for each other."""
    threads = torch.get_num_threads()
    if sum(weights.numel() for weights in perturber.parameters()) < LIGHT_WEIGHTS:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
