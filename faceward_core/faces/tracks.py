"""A track is one person's face over consecutive frames. Make steady tracks from what a follower saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from faceward_core.faces.alignment import map_points
from faceward_core.faces.detection import CLEAR, SURE
from faceward_core.faces.following import STILL_THERE, Follower, Sighting
from faceward_core.faces.patches import features

# A follower was on a face if the finder gave it this score once, or CLEAR in so many frames.
CONVINCING, CLEAR_FRAMES = 0.85, 3
# A track reaches this many frames beyond where the finder is sure of it, if it still sees something there.
FRINGE = 2
# The weight that a detection keeps from one frame to the next, where the movement between them is known.
MEMORY = 0.85
# Some frame of a person is this like some frame of a moment later; the second figure holds for one who keeps still.
SAME_LOOK = (0.78, 0.84)
# A cut changes the look this many times as much as the frames around it do.
SUDDEN = 5
# Pairs of: the frames on each side of a moment that a dissolve may take up, and those beyond that are compared.
COMPARISONS = ((12, 100), (30, 120), (72, 240), (4, 75))
COMPARED_FRAMES, FEWEST_COMPARED = 24, 4
# Slow changes that are found this many frames apart are one.
SAME_CHANGE = 16
# Values of `Track.turn`: nearly from the front, and with the far eye almost hidden.
FRONTAL, TURNED = 0.5, 1.2


@dataclass(frozen=True)
class Track:
    start: int
    landmarks: np.ndarray
    """(frames, 68, 2)"""
    scores: np.ndarray
    """The finder's, for each frame; 0 where the place was worked out from other frames."""
    added: bool = False
    """Whether the user pointed it out."""

    @property
    def frames(self) -> range:
        return range(self.start, self.start + len(self.landmarks))

    @property
    def width(self) -> float:
        return float(np.median(np.ptp(self.landmarks[..., 0], axis=1)))

    @property
    def prominence(self) -> float:
        return self.width * len(self.landmarks)

    @property
    def turn(self) -> np.ndarray:
        """For each frame: 0 from the front, and 1 where the nose's tip stands under an eye."""
        points = self.landmarks[:, [36, 39, 42, 45, 30, 48, 54]] @ np.array([1, 1j])
        left, right, nose, mouth = (
            points[:, :2].mean(1),
            points[:, 2:4].mean(1),
            points[:, 4],
            points[:, 5:].mean(1),
        )
        eyes = (left + right) / 2
        across = np.exp(-1j * np.angle((mouth - eyes) / 1j))
        return np.abs(((nose - eyes) * across).real) / np.maximum(((right - left) * across).real / 2, 1e-3)

    def part(self, first: int, stop: int) -> "Track":
        """Counted from the track's start."""
        return Track(self.start + first, self.landmarks[first:stop], self.scores[first:stop], self.added)

    def at(self, frame: int) -> np.ndarray:
        return self.landmarks[frame - self.start]


def tracks_of(follower: Follower) -> list[Track]:
    """None if it followed something else than a face, and several if the face became another."""
    scores = np.array([sighting.score for sighting in follower.sightings], np.float32)
    seen = np.flatnonzero(scores)
    if not follower.trusted:
        if scores.max() < CONVINCING and (scores >= CLEAR).sum() < CLEAR_FRAMES:
            return []
        sure = np.flatnonzero(scores >= SURE)
        seen = seen[(seen >= sure[0] - FRINGE) & (seen <= sure[-1] + FRINGE)]
    kept = slice(seen[0], seen[-1] + 1)
    sightings, start = follower.sightings[kept], follower.start + int(seen[0])
    whole = Track(start, _steadied(sightings), scores[kept] * (scores[kept] >= STILL_THERE), follower.trusted)
    edges = [0, *_changes_of_person(whole, [sighting.patch for sighting in sightings]), len(sightings)]
    return [whole.part(*pair) for pair in pairwise(edges)]


def _steadied(sightings: Sequence[Sighting]) -> np.ndarray:
    """Each frame's landmarks as the mean of the detections around it, carried there by the measured movement.

    A detector's points tremble by a pixel or two. Plain smoothing would hide that too, but lag behind a quick head.
    """
    weights = np.array([sighting.score for sighting in sightings]) ** 4
    sums = np.array([sighting.landmarks for sighting in sightings], np.float32) * weights[:, None, None]
    totals, total_weights = sums.copy(), weights.copy()
    for order in (range(len(sums)), range(len(sums) - 1, -1, -1)):
        carried, weight = sums[order[0]], weights[order[0]]
        for source, target in pairwise(order):
            movement = sightings[max(source, target)].movement
            if movement is None or weight == 0:
                carried, weight = sums[target], weights[target]
                continue
            moved = map_points(movement if target > source else np.linalg.inv(movement), carried / weight)
            weight *= MEMORY
            totals[target] += moved * weight
            total_weights[target] += weight
            carried, weight = moved * weight + sums[target], weight + weights[target]
    known = np.flatnonzero(total_weights)
    means = (totals[known] / total_weights[known, None, None]).reshape(len(known), -1)
    filled = [np.interp(np.arange(len(sums)), known, values).astype(np.float32) for values in means.T]
    return np.stack(filled, 1).reshape(-1, 68, 2)


def _changes_of_person(track: Track, patches: Sequence[np.ndarray]) -> list[int]:
    """Where a cut, a dissolve or a passer-by put another face in the same place: the old look never comes back.

    A needless split costs no protection.
    """

    def looks(frames: np.ndarray) -> np.ndarray:
        return features(np.array([patches[frame] for frame in frames], np.float32))

    def sides(frames: np.ndarray, middle: int, gap: int, reach: int) -> list[np.ndarray]:
        edges = np.searchsorted(frames, np.add(middle, [[-gap - reach, -gap], [gap, gap + reach]]))
        return [frames[first : stop : (stop - first) // COMPARED_FRAMES + 1] for first, stop in edges]

    def differ(old: np.ndarray, new: np.ndarray) -> bool:
        stillness = min(np.square(side.mean(0)).sum() for side in (old, new))
        return (old @ new.T).max() < np.clip(stillness - 0.05, *SAME_LOOK)

    clear = np.flatnonzero(track.scores >= CLEAR)
    steps = np.array([1 - np.dot(*looks(np.array(pair))) for pair in pairwise(clear)])
    changes = [
        int(clear[at + 1])
        for at in np.flatnonzero(steps > 1 - SAME_LOOK[1])
        if steps[at] > SUDDEN * np.median(steps[max(0, at - 3) : at + 4])
        and differ(looks(clear[: at + 1][-COMPARED_FRAMES:]), looks(clear[at + 1 :][:COMPARED_FRAMES]))
    ]
    # A turn or a hand changes the look too, so slow changes are judged on the best views only.
    best = clear[
        (track.turn[clear] < FRONTAL) & (track.scores[clear] > np.quantile(track.scores, 0.9) - 0.03)
    ]
    for gap, reach in COMPARISONS:
        for middle in range(gap, len(patches) - gap, gap):
            before, after = sides(best, middle, gap, reach)
            if min(len(before), len(after)) < FEWEST_COMPARED:
                continue
            if any(before[-1] - SAME_CHANGE < other <= after[0] + SAME_CHANGE for other in changes):
                continue
            old, new = looks(before), looks(after)
            if differ(old, new):
                leaning = np.cumsum(looks(np.arange(before[0], after[-1])) @ (old.mean(0) - new.mean(0)))
                change = int(before[0] + leaning.argmax()) + 1
                if all(abs(change - other) > SAME_CHANGE for other in changes):
                    changes.append(change)
    return sorted(changes)
