"""Hold a perturbation to its limit of visibility, on the very video that it is for."""

from collections.abc import Sequence
from itertools import islice, tee

import torch
from torch.nn import functional

from faceward_core.faces.footage import Footage
from faceward_core.faces.shape import bounding_box, pixel_window
from faceward_core.media.video import probe, read_frames
from faceward_core.metrics.visibility import video_quality
from faceward_core.protect.changes import Changes
from faceward_core.protect.perturber import Perturber

SAMPLE_FRAMES = 48
# A wider face is judged scaled down and from as much closer; the change has no fine detail to lose.
MAX_WIDTH = 128
ROUNDS = 4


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
    pictures, again = tee(islice(read_frames(footage.path), frames.start, frames.stop))
    samples = []
    for picture, change in zip(
        pictures, Changes(footage, [number], perturber, device)(again, frames.start), strict=True
    ):
        assert change is not None
        both = torch.zeros(6, *picture.shape[:2])
        both[3:, change.window[0], change.window[1]] = torch.from_numpy(change.levels)
        rows, columns = pixel_window(box, *picture.shape[:2])
        both[:3, rows, columns] = torch.from_numpy(picture[rows, columns]).permute(2, 0, 1)
        samples.append(
            functional.interpolate(both[None, :, rows, columns] / 255, scale_factor=zoom, mode="area")
        )
    faces, changes = torch.cat(samples).chunk(2, 1)
    share, rate = 1.0, float(probe(footage.path).rate)
    for _ in range(ROUNDS):
        loss = 10 - video_quality((faces + share * changes).clamp(0, 1), faces, rate, device, zoom)
        if loss <= limit:
            break
        share *= 0.99 * limit / loss  # the loss is close to proportional
    return share
