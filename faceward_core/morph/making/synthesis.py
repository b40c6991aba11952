"""Training examples, made as real ones are: sitters, then a camera, then the morph, then its delivery.

The order matters. Averaging thins out a camera's noise inside the face only, and a network learns that
contrast, rather than one camera's noise, only if the noise was there before the morph.
"""

from collections.abc import Callable, Sequence

import numpy as np

from faceward_core.media.pixels import rescale, resize
from faceward_core.morph.faces import CROP_SIZE, CROP_SPAN
from faceward_core.morph.making import blending
from faceward_core.morph.making.cameras import Camera, log_uniform
from faceward_core.morph.making.chains import random_chain
from faceward_core.morph.making.decoders import SmallDecoder
from faceward_core.morph.making.framing import HEAD_SPAN
from faceward_core.morph.making.morpher import LatentMixer
from faceward_core.morph.making.scenes import Scene
from faceward_core.morph.making.warping import Interpolation, Mesh, Portrait, match_edges, resized, warp
from faceward_core.progress import steps

SMALLEST_FACE = 40
# Each sitting gives two bona fide examples and two morphs, in this order.
SITTING_LABELS = (0, 0, 1, 1)
# Each visit gives a bona fide photo, a morph of that person, and a capture of them at a second sitting.
VISIT_LABELS = (0, 1, 0)
# The other sittings keep the light and the shape of the photos, so that real ones look like some examples.
_STAGED = 0.5
_SEAMS: tuple[blending.Seam, ...] = ("plain", "matched", "seamless")


class SittingSimulator:
    """Makes examples from heads, as `framing.head` cuts them. `given` holds finished morphs, by tool."""

    def __init__(
        self, heads: Sequence[Portrait], people: Sequence[str], given: Sequence[Sequence[Portrait]]
    ) -> None:
        self.heads, self.people, self.given = heads, np.array(people), given
        self.decoders: Sequence[SmallDecoder] = ()
        self.autoencoded: list[tuple[Portrait, Portrait]] = []
        """Real heads, each with a generated one of its size and shape."""
        colours = np.array([resize(head.pixels, 12, 12)[1:-1, 2:-2].ravel() for head in heads], np.float32)
        shapes = np.array([head.landmarks.ravel() for head in heads])
        self.looks = np.hstack(
            [part / (np.linalg.norm(part.std(axis=0)) + 1e-6) for part in (colours, shapes)]
        )

    def autoencode(self, mixer: LatentMixer, count: int, seed: int) -> None:
        """A large autoencoder takes seconds a picture, so its pictures are made once and sit many times."""
        for number in steps(range(count), "Autoencoding faces"):
            rng = np.random.default_rng([seed, number, 1])
            side = 8 * int(rng.integers(18, 29))
            cast = [resized(self.heads[index], side) for index in self._cast(rng, alone=0)]
            weights = np.ones(len(cast))
            host, *guests = blending.to_common_shape(cast, weights, "spline")
            aligned = [host, *(match_edges(guest, host) for guest in guests)]
            # In turn: one person's reconstruction, a blend's, and a mixture of two people's latents.
            sources = ([host], [blending.average(aligned, weights)], aligned[:2])[number % 3]
            drawn = mixer.decoded(
                np.stack([one.pixels for one in sources]), [1 / len(sources)] * len(sources)
            )
            self.autoencoded.append((host, Portrait(drawn, host.landmarks)))

    def sitting(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Four crops with SITTING_LABELS, and the width in pixels that each face had."""
        scene, photograph = self._studio(rng)
        sitters = [photograph(self.heads[index]) for index in self._cast(rng, alone=0.08)]
        bona_fide, morphs = _morph(sitters, rng)
        kind = rng.random()
        if self.autoencoded and kind < 0.35:
            bona_fide[1], morphs[1] = self._autoencoded_pair(scene, rng)
        elif self.decoders and kind > 0.65:
            morphs[1] = self._redrawn(morphs[1] if rng.random() < 0.75 else bona_fide[1], rng)
        elif self.given and rng.random() < 0.25:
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

    def _autoencoded_pair(self, scene: Scene, rng: np.random.Generator) -> list[Portrait]:
        """Both get the same pose and mostly no camera, whose noise would bury the generator's traces."""
        real, drawn = self.autoencoded[rng.integers(len(self.autoencoded))]
        seed, camera = rng.integers(2**63), Camera.random(rng) if rng.random() < 0.25 else None
        pair = []
        for head in (real, drawn):
            dice = np.random.default_rng(seed)
            posed = scene.pose(resized(head, len(self.heads[0].pixels)), dice)
            pair.append(Portrait(camera.shoot(posed.pixels, dice), posed.landmarks) if camera else posed)
        return pair

    def _redrawn(self, portrait: Portrait, rng: np.random.Generator) -> Portrait:
        """At any scale, since a generator's pixels are seldom the photo's."""
        decoder, side = self.decoders[int(rng.integers(len(self.decoders)))], len(portrait.pixels)
        drawn = decoder.redraw(rescale(portrait.pixels, rng.uniform(256, 384) / side), rng)
        return Portrait(resize(drawn, side, side, "lanczos"), portrait.landmarks)

    def _studio(self, rng: np.random.Generator) -> tuple[Scene, Callable[[Portrait], Portrait]]:
        full = len(self.heads[0].pixels)
        side, staged = round(full * min(1, rng.uniform(0.42, 1.4))), rng.random() < _STAGED
        scene = Scene.random(rng, side) if staged else Scene.plain(side)
        camera = Camera.random(rng) if rng.random() < (0.85 if staged else 0.25) else None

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
    if rng.random() < 0.6:
        warped[1:] = [match_edges(guest, warped[0]) for guest in warped[1:]]
    whole = blending.average(warped, weights)
    if rng.random() < (0.5 if several else 0.15):
        whole = blending.restore_texture(whole, warped)

    def finish(index: int) -> Portrait:
        face, host = whole, warped[index]
        if rng.random() < 0.12:
            face = blending.borrow_texture(face, host, rng.uniform(0.004, 0.01))
        if rng.random() < (0.8 if several else 0.35):
            return face
        if rng.random() < 0.2:
            face, host = warp(face, marked[index].landmarks, mesh, "bicubic"), marked[index]
        mask = blending.splice_mask(
            host, rng.uniform(0.8, 1.02), rng.uniform(0, 0.2), log_uniform(rng, 0.01, 0.07)
        )
        return blending.splice(face, host, mask, _SEAMS[rng.integers(len(_SEAMS))])

    # A face that is warped but not mixed is one person's, so resampling alone never means a morph.
    bona_fide = [warped[index] if rng.random() < 0.45 else sitters[index] for index in (0, 1)]
    return bona_fide, [finish(0), finish(1)]
