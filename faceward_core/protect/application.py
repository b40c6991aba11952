"""Write a protected copy of a video, within the limit of visibility on that very video."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import tee
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from faceward_core.faces.footage import Footage
from faceward_core.faces.shape import bounding_box, pixel_window
from faceward_core.media.encoding import DEFAULT_CRF
from faceward_core.media.pictures import Picture
from faceward_core.media.planes import Change
from faceward_core.media.rewriting import rewrite_video
from faceward_core.media.source import Notify, ignore
from faceward_core.media.video import probe, read_lazily
from faceward_core.metrics.jod import JodMeter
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
    """Returns the share of the perturber's strength that its limit of visibility allowed."""
    description = f"Writing {output.name}"
    with _threads_for(perturber):
        share = allowed_share(footage, tracks, perturber, device)
        changes = Changes(footage, tracks, perturber, device, share)
        rewrite_video(
            footage.path,
            output,
            lambda pictures: changes(steps(pictures, description, footage.frame_count)),
            crf,
            keep_location,
            notify,
        )
    return share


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


SAMPLE_FRAMES = 48
# A wider face is judged scaled down and from as much closer; the change has no fine detail to lose.
MAX_WIDTH = 128
ROUNDS = 8
# The sample has 8 bits, and on an HDR display their rounding masks a few per cent of the change.
HDR_MARGIN = 0.9


def allowed_share(
    footage: Footage, tracks: Sequence[int], perturber: Perturber, device: torch.device
) -> float:
    """How much of the change, at most 1, keeps the start of the most prominent face within the budget's JOD."""
    limit = perturber.budget.jod_loss
    number = footage.most_prominent(tracks)
    track = footage.tracks[number]
    frames = track.frames[:SAMPLE_FRAMES]
    if limit is None or len(frames) < 2:
        return 1.0
    box, zoom = bounding_box(track.landmarks[:SAMPLE_FRAMES]), min(1.0, MAX_WIDTH / track.width)
    pictures, again = tee(picture for _, picture in read_lazily(footage.path, frames))
    share, info = 1.0, probe(footage.path)
    if info.transfer != "sdr":
        limit *= HDR_MARGIN
    changed = zip(pictures, Changes(footage, [number], perturber, device)(again, frames.start), strict=True)
    faces, changes = torch.cat([_sample(picture, change, box, zoom) for picture, (change,) in changed]).chunk(
        2, 1
    )
    meter = JodMeter(faces, float(info.rate), device, zoom, info.transfer)
    for _ in range(ROUNDS):
        loss = 10 - meter((faces + share * changes).clamp(0, 1))
        if loss <= limit:
            break
        share *= 0.99 * limit / loss  # the loss is close to proportional
    return share


def _sample(picture: Picture, change: Change, box: np.ndarray, zoom: float) -> torch.Tensor:
    """The picture and its change inside the box, as six channels in 0..1."""
    rows, columns = pixel_window(box, *picture.shape[:2])
    (top, bottom), (left, right) = ((side.start, side.stop) for side in change.window)
    margins = (left - columns.start, columns.stop - right, top - rows.start, rows.stop - bottom)
    face = torch.from_numpy(picture[rows, columns]).permute(2, 0, 1)
    both = torch.cat([face, functional.pad(torch.from_numpy(change.levels), margins)])
    return functional.interpolate(both[None], scale_factor=zoom, mode="area") / 255
