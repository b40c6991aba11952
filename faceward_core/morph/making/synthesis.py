"""Training examples, made as real ones are: sitters, then a camera, then the morph, then its delivery.

The order matters. Averaging thins out a camera's noise inside the face only, and a network learns that
contrast, rather than one camera's noise, only if the noise was there before the morph.
"""

from collections.abc import Callable, Sequence

import numpy as np

from faceward_core.media.pixels import rescale, resize
from faceward_core.morph.backbones import CROP_SIZE
from faceward_core.morph.faces import CROP_SPAN
from faceward_core.morph.making import blending
from faceward_core.morph.making.cameras import Camera, log_uniform
from faceward_core.morph.making.chains import random_chain
from faceward_core.morph.making.framing import HEAD_SPAN
from faceward_core.morph.making.scenes import Scene
from faceward_core.morph.making.warping import Interpolation, Mesh, Portrait, warp

SMALLEST_FACE = 40
# Each sitting gives two bona fide examples and two morphs, in this order.
SITTING_LABELS = (0, 0, 1, 1)
# Each visit gives a bona fide photo, a morph of that person, and a capture of them at a second sitting.
VISIT_LABELS = (0, 1, 0)
_SEAMS: tuple[blending.Seam, ...] = ("plain", "matched", "seamless")


class SittingSimulator:
    """Makes examples from heads, as `framing.head` cuts them. `given` holds finished morphs, by tool."""

    def __init__(
        self, heads: Sequence[Portrait], people: Sequence[str], given: Sequence[Sequence[Portrait]]
    ) -> None:
        self.heads, self.people, self.given = heads, np.array(people), given
        colours = np.array([resize(head.pixels, 12, 12)[1:-1, 2:-2].ravel() for head in heads], np.float32)
        shapes = np.array([head.landmarks.ravel() for head in heads])
        self.looks = np.hstack(
            [part / (np.linalg.norm(part.std(axis=0)) + 1e-6) for part in (colours, shapes)]
        )

    def sitting(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Four crops with SITTING_LABELS, and the width in pixels that each face had."""
        scene, photograph = self._studio(rng)
        sitters = [photograph(self.heads[index]) for index in self._cast(rng, alone=0.08)]
        bona_fide, morphs = _morph(sitters, rng)
        if self.given and rng.random() < 0.25:
            of_one_tool = self.given[int(rng.integers(len(self.given)))]
            morphs[1] = photograph(of_one_tool[int(rng.integers(len(of_one_tool)))])
        # A morph and its host get the same dice, so the morphing is all that a training step sees differ.
        seeds = np.tile(rng.integers(2**63, size=2), 2)
        return _stacked(self._delivered([*bona_fide, *morphs], seeds, scene))

    def visit(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Three crops with VISIT_LABELS, and their widths. The person lends the morph its hair half the time."""
        scene, photograph = self._studio(rng)
        cast = self._cast(rng, alone=0)
        bona_fide, morphs = _morph([photograph(self.heads[index]) for index in cast], rng)
        seeds = np.tile(rng.integers(2**63), 2)
        photos = self._delivered([bona_fide[0], morphs[rng.integers(2)]], seeds, scene)
        # A real second photo differs in ways that no simulation knows, so it is taken where there is one.
        others = np.setdiff1d(np.flatnonzero(self.people == self.people[cast[0]]), cast)
        _, photograph_again = self._studio(rng)
        capture = photograph_again(self.heads[rng.choice(others) if len(others) else cast[0]]).pixels
        return _stacked([*photos, self._crop(rescale(capture, min(1, rng.uniform(0.6, 1.5))), rng)])

    def _studio(self, rng: np.random.Generator) -> tuple[Scene, Callable[[Portrait], Portrait]]:
        full = len(self.heads[0].pixels)
        scene = Scene.random(rng, round(full * min(1, rng.uniform(0.42, 1.2))))
        camera = Camera.random(rng) if rng.random() < 0.85 else None

        def photograph(head: Portrait) -> Portrait:
            posed = scene.pose(head, rng)
            used = Camera.random(rng) if rng.random() < 0.05 else camera
            return Portrait(used.shoot(posed.pixels, rng), posed.landmarks) if used else posed

        return scene, photograph

    def _delivered(
        self, portraits: list[Portrait], seeds: np.ndarray, scene: Scene
    ) -> list[tuple[np.ndarray, float]]:
        smallest = min(0.8, SMALLEST_FACE * HEAD_SPAN / scene.side)
        return [
            self._crop(random_chain(portrait.pixels, dice, smallest), dice)
            for portrait, dice in zip(portraits, map(np.random.default_rng, seeds), strict=True)
        ]

    def _cast(self, rng: np.random.Generator, alone: float) -> list[int]:
        first = int(rng.integers(len(self.heads)))
        same = self.people == self.people[first]
        if rng.random() < alone or same.all():
            # A person morphed with themself keeps the network from telling morphs by unknown identities.
            return [first, int(rng.choice(np.flatnonzero(same)))]
        others = np.flatnonzero(~same)
        if rng.random() < 0.8:
            distances = np.linalg.norm(self.looks[others] - self.looks[first], axis=1)
            others = others[np.argsort(distances)[: len(others) // 8 + 1]]
        count = int(rng.integers(2, 7)) if rng.random() < 0.1 else 1
        return [first, *rng.choice(others, min(count, len(others)), replace=False)]

    def _crop(self, head: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """With the width that the face had. A face finder's box is off by about this much."""
        side = round(len(head) * CROP_SPAN / HEAD_SPAN * log_uniform(rng, 0.89, 1.12))
        spare = len(head) - side
        top, left = np.rint(spare / 2 + rng.normal(0, 0.02 * side, 2)).clip(0, spare).astype(int)
        return resize(head[top : top + side, left : left + side], CROP_SIZE, CROP_SIZE), len(head) / HEAD_SPAN


def _stacked(examples: list[tuple[np.ndarray, float]]) -> tuple[np.ndarray, np.ndarray]:
    crops, widths = zip(*examples, strict=True)
    return np.stack(crops), np.array(widths)


def _morph(sitters: list[Portrait], rng: np.random.Generator) -> tuple[list[Portrait], list[Portrait]]:
    """Two bona fide pictures and two morphs, by a tool whose every setting is drawn at random."""
    mesh: Mesh = "triangles" if rng.random() < 0.65 else "spline"
    interpolation: Interpolation = "bilinear" if rng.random() < 0.45 else "bicubic"
    error = rng.uniform(0, 0.005) * blending.face_width(sitters[0].landmarks)
    marked = [Portrait(one.pixels, rng.normal(one.landmarks, error)) for one in sitters]
    weights = rng.dirichlet(np.full(len(sitters), 25.0))
    warped = blending.to_common_shape(marked, weights, mesh, interpolation)
    several = len(sitters) > 2
    whole = blending.average(warped, weights)
    if rng.random() < (0.5 if several else 0.15):
        whole = blending.restore_texture(whole, warped)

    def finish(index: int) -> Portrait:
        if rng.random() < (0.8 if several else 0.2):
            return whole
        face, host = whole, warped[index]
        if rng.random() < 0.2:
            face, host = warp(whole, marked[index].landmarks, mesh, "bicubic"), marked[index]
        mask = blending.splice_mask(
            host, rng.uniform(0.8, 1.02), rng.uniform(0, 0.2), log_uniform(rng, 0.01, 0.07)
        )
        return blending.splice(face, host, mask, _SEAMS[rng.integers(len(_SEAMS))])

    # A face that is warped but not mixed is one person's, so resampling alone never means a morph.
    bona_fide = [warped[index] if rng.random() < 0.45 else sitters[index] for index in (0, 1)]
    return bona_fide, [finish(0), finish(1)]
