"""The stretches that `evaluate` measures, cut from each of its videos, with controls of the same strength."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from faceward.workflows.forging import FaceSpan, excerpt
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import CONTROLS
from faceward_core.cache import cache_key, cached_file
from faceward_core.errors import InputError
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.faces.people import Cast
from faceward_core.faces.shape import bounding_box, pixel_window
from faceward_core.forgery.clips import Clip
from faceward_core.forgery.forger import Forger, Forgery
from faceward_core.forgery.results import EVALUATION_FORMAT
from faceward_core.forgery.sampling import MIN_FRAMES, Stretch, choose_stretches
from faceward_core.forgery.tricks import Trick
from faceward_core.media.video import count_frames, probe, read_fine_frames
from faceward_core.metrics.visibility import Visibility, quality_of_swap, rms_difference, visibility
from faceward_core.protect.application import write_protected

ROLES = ("original", "protected", "clean swap", "protected swap")
# No protection that hopes to go unseen changes a face by this much, and another face or take does.
DIFFERENT_VIDEO_LEVELS = 20
# Encoding a file again changes a face by less than this, and a swap by more.
LEAST_SWAP_LEVELS = 5
FAINTEST = 0.01


def cut_excerpts(
    videos: Sequence[Path], track: int | None, frames: int, options: RunOptions
) -> tuple[list["Excerpt"], int]:
    """The excerpts of videos in the order of ROLES, and how many tracks have none."""
    _check_alike(videos)
    footage = find_faces(videos[0], options.finder)
    wanted = footage.checked(None if track is None else [track])
    people = [
        [number for number in own if number in wanted] for own in Cast(footage, options.face_models).people
    ]
    if not (stretches := choose_stretches(footage, people, frames)):
        raise InputError(videos[0], f"its face is on screen for fewer than {MIN_FRAMES} frames in a row")
    excerpts = [Excerpt(footage, stretch, videos, options) for stretch in stretches]
    if 2 * excerpts[0].clip("protected").frames_lost > len(stretches[0].frames) or any(
        one.cost.rms > DIFFERENT_VIDEO_LEVELS for one in excerpts
    ):
        raise InputError(videos[1], f"has no face in common with {videos[0]}")
    return excerpts, len(footage.tracks) - len({stretch.track for stretch in stretches})


def _check_alike(videos: Sequence[Path]) -> None:
    """Apart from finding faces, which takes far longer, so that a wrong file is refused quickly."""
    source, *others = videos
    first = probe(source)
    for other, info in zip(others, map(probe, others), strict=True):
        if (first.width, first.height) != (info.width, info.height):
            sizes = f"is {info.width} x {info.height}, but {source} is {first.width} x {first.height}"
            raise InputError(other, f"{sizes}; they must be the same size")
    length = count_frames(source)
    for other in others:
        if (count := count_frames(other)) != length:
            raise InputError(
                other, f"has {count} frames, but {source} has {length}; they must be the same length"
            )


class Excerpt:
    """One stretch of every video, as files of its own if the videos are longer."""

    def __init__(
        self, footage: Footage, stretch: Stretch, videos: Sequence[Path], options: RunOptions
    ) -> None:
        self.stretch, self.options, self.info = stretch, options, probe(footage.path)
        self.sources = dict(zip(ROLES, videos, strict=False))
        track, frames = footage.tracks[stretch.track], stretch.frames
        self.seconds: tuple[float, float] = tuple(
            footage.times[[frames.start, frames.stop]].round(3).tolist()
        )
        place = FaceSpan(frames, track.landmarks[frames.start - track.start : frames.stop - track.start])
        whole = len(frames) == footage.frame_count
        self.files = {role: path if whole else excerpt(path, frames) for role, path in self.sources.items()}
        self.span = replace(place, frames=range(len(frames)))

    def clip(self, video: str, route: str | None = None) -> Clip:
        """One of ROLES or CONTROLS, as it is or after a route. Clips of HD faces are large, so none is kept."""
        path = self.files.get(video) or self._control(video, self._equal_strength)
        finder = self.options.finder
        return self.span.clip(path, route, finder) if route else Clip.read(path, self.span.landmarks, finder)

    def clips(self, route: str | None = None) -> tuple[Clip, Clip]:
        return self.clip("original", route), self.clip("protected", route)

    @cached_property
    def cost(self) -> Visibility:
        """The protected file against the original, in the face's box."""
        if self.info.transfer == "sdr":
            before, after = self.clips()
            return self._visibility(before.in_box(after.pixels), before.in_box(before.pixels))
        # From the files themselves, since clips have only 8 bits.
        window = pixel_window(bounding_box(self.span.landmarks), self.info.height, self.info.width)
        pictures = (
            read_fine_frames(self.sources[role], self.stretch.frames) for role in ("protected", "original")
        )
        test, reference = (
            torch.stack([torch.tensor(one[window]).permute(2, 0, 1) for one in own]) for own in pictures
        )
        return self._visibility(test, reference)

    def forgery(
        self,
        forger: Forger,
        clean: Clip,
        protected: Clip,
        clean_swap: Tensor | None = None,
        trick: Trick = Trick(),
    ) -> Forgery:
        if not self.options.finder.sees_landmarks:
            # A box that sits a pixel differently in the two files would count as damage.
            protected = replace(protected, landmarks=clean.landmarks)
        return Forgery.make(forger, clean, protected, clean_swap, trick)

    def given_forgery(self) -> Forgery:
        clips = clean, protected = self.clips()
        swaps = [self.clip(role).pixels for role in ROLES[2:]]
        for role, swap, clip in zip(ROLES[2:], swaps, clips, strict=True):
            if rms_difference(clip.in_box(swap), clip.in_box(clip.pixels)) < LEAST_SWAP_LEVELS:
                where = f"person {self.stretch.person} at {self.seconds[0]:.1f} s"
                raise InputError(
                    self.sources[role], f"{where} is not swapped in it; choose who is with --track"
                )
        return Forgery.given(clean, protected, *swaps)

    def swap_jod(self, forgery: Forgery, stride: int = 1) -> float:
        test, reference = map(forgery.clean.in_box, (forgery.net_swap, forgery.clean_swap))
        rate = float(self.info.rate) / stride
        return quality_of_swap(test, reference, rate, self.options.device, self.info.transfer)

    def swap_visibility(self, forgery: Forgery, jod: float) -> Visibility:
        swaps = map(forgery.clean.in_box, (forgery.net_swap, forgery.clean_swap))
        return self._visibility(next(swaps), next(swaps), jod)

    def _visibility(self, test: Tensor, reference: Tensor, jod: float | None = None) -> Visibility:
        return visibility(
            test, reference, float(self.info.rate), self.options.device, self.info.transfer, jod
        )

    @cached_property
    def _equal_strength(self) -> float:
        """The epsilon at which a control's file, its own encoding included, differs as much as the protected one."""
        if (difference := self.cost.rms) == 0:
            return 0.0
        before = self.clip("original")
        encoded = Clip.read(self._control("noise", FAINTEST), self.span.landmarks, self.options.finder)
        floor = rms_difference(before.in_box(encoded.pixels), before.in_box(before.pixels))
        # A file that was encoded better than ours would otherwise leave the controls with nothing.
        return max(difference**2 - floor**2, difference**2 / 4) ** 0.5

    def _control(self, name: str, strength: float) -> Path:
        if strength == 0:
            return self.files["original"]
        footage, (kind, framing) = find_faces(self.files["original"], self.options.finder), CONTROLS[name]
        perturber = kind(framing, max(round(strength, 2), FAINTEST), 0)
        return cached_file(
            "controls",
            f"{cache_key(EVALUATION_FORMAT, footage.key, name, perturber.epsilon)}.mkv",
            lambda entry: write_protected(
                footage, footage.checked(None), perturber, entry, self.options.device
            ),
        )
