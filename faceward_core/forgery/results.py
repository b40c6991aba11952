"""The results of an evaluation, and the researcher's tables of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from statistics import fmean, stdev

from faceward_core.forgery.competence import Competence
from faceward_core.forgery.forger import Scores
from faceward_core.forgery.tricks import TRICKS
from faceward_core.metrics.visibility import Visibility

EVALUATION_FORMAT = 1
# A swap counts as flickering from this net S_tmp on, if that is also well above what random noise does.
FLICKERS_FROM = 0.15
TIMES_NOISE = 3
# JOD lost. Beside the clean video, three viewers in four pick out the first, and five in eight the second.
PLAIN_LOSS, FAINT_LOSS = 1.0, 0.5
# A trick that leaves less of the mouth's movement ruins the forger's own swap.
USABLE_MOUTH = 0.8
Table = tuple[list[str], list[list[str]]]


class Noticed(IntEnum):
    NO = 0
    PERHAPS = 1
    YES = 2

    @classmethod
    def of(cls, value: float, faint: float, plain: float) -> "Noticed":
        return cls((value >= faint) + (value >= plain))


@dataclass(frozen=True)
class Damage:
    """What the protection did to one swap."""

    net_s_tmp: float
    jod: float
    """Against the clean swap."""
    noise: float = 0.0
    """The net S_tmp of the noise control, where it was measured."""

    @property
    def noticed(self) -> Noticed:
        # A viewer has no clean swap to compare with, so a difference that does not flicker is no damage.
        flickers = self.net_s_tmp >= max(FLICKERS_FROM, TIMES_NOISE * self.noise)
        return Noticed.of(10 - self.jod, FAINT_LOSS, PLAIN_LOSS) if flickers else Noticed.NO


@dataclass(frozen=True)
class Sample:
    """A stretch of one face, after upload."""

    person: int
    track: int
    first_frame: int
    frames: int
    start: float
    end: float
    source: Visibility
    damage: Damage


@dataclass(frozen=True)
class TrickResult:
    damage: Damage
    mouth_kept: float


@dataclass(frozen=True)
class Measurement:
    video: str
    """`protected`, or the control `noise` or `edges`."""
    forger: str
    """`trained` on the protected frames, or `untrained`."""
    architecture: str
    seed: int
    route: str
    scores: Scores
    swap_jod: float | None = None
    """Only for the protected video and a trained forger."""


@dataclass(frozen=True)
class ForgerCheck:
    architecture: str
    seed: int
    trained_on: str
    competence: Competence
    person: int = 1


@dataclass(frozen=True)
class Average:
    s_tmp: float
    net_s_tmp: float
    source_s_tmp: float
    e_tmp: float
    e_tmp_clean: float
    spread: float | None
    """The standard deviation of net S_tmp over seeds, if there are several."""


def average_of(measurements: Iterable[Measurement]) -> Average:
    chosen = list(measurements)
    seeds = {one.seed for one in chosen}
    per_seed = [fmean(one.scores.net_s_tmp for one in chosen if one.seed == seed) for seed in seeds]
    names = ("s_tmp", "net_s_tmp", "source_s_tmp", "e_tmp", "e_tmp_clean")
    means = {name: fmean(getattr(one.scores, name) for one in chosen) for name in names}
    return Average(**means, spread=stdev(per_seed) if len(seeds) > 1 else None)


@dataclass(frozen=True)
class Evaluation:
    """All but `samples` and `checks` is about the first sample, the most prominent face."""

    original: Path
    protected: Path
    finder: str
    track: int
    first_frame: int
    frames: int
    other_tracks: int
    """How many of the original's tracks no sample was taken from."""
    source_visibility: Visibility
    """The protected file against the original, in the face's box."""
    swap_visibility: Visibility
    """The protected swap against the clean swap, after upload."""
    checks: list[ForgerCheck]
    """Empty for swaps that the user made."""
    measurements: list[Measurement]
    samples: list[Sample]
    tricks: dict[str, TrickResult]
    transfer: str = "sdr"
    """`sdr`, `hlg` or `pq`, which chooses the display that JOD is measured on."""

    @property
    def routes(self) -> list[str]:
        return list(dict.fromkeys(one.route for one in self.measurements))

    def average(self, route: str = "upload", video: str = "protected", forger: str = "trained") -> Average:
        return average_of(self._case(route, video, forger))

    def damage(self, route: str) -> Damage:
        noise = self.average(route, "noise").net_s_tmp if self._case(route, "noise") else 0.0
        return Damage(
            self.average(route).net_s_tmp, fmean(one.swap_jod or 0 for one in self._case(route)), noise
        )

    def holds(self, route: str) -> bool:
        return self.damage(route).noticed > Noticed.NO

    @property
    def verdict(self) -> str:
        from faceward_core.forgery.verdict import answers

        return "\n".join(f"{question} {answer}" for question, answer in answers(self).items())

    @property
    def scope(self) -> str:
        count = len(self.samples)
        stretches = "; ".join(
            f"person {one.person} at {one.start:.1f}-{one.end:.1f} s" for one in self.samples
        )
        left = (
            f" {self.other_tracks} other track(s) were not; choose one with --track."
            if self.other_tracks
            else ""
        )
        return (
            f"{count} stretch{' was' if count == 1 else 'es were'} measured: {stretches}.{left} "
            f"Faces were found with {self.finder}."
        )

    def tables(self) -> dict[str, Table]:
        tables = {
            "Each stretch, after upload": self._sample_table(),
            "The first stretch, by route": self._route_table(),
            "The first stretch, against a forger who knows the method": self._trick_table(),
            "How visible the first stretch's changes are": self._visibility_table(),
        }
        return {title: table for title, table in tables.items() if table[1]}

    def _case(self, route: str, video: str = "protected", forger: str = "trained") -> list[Measurement]:
        return [
            one for one in self.measurements if (one.route, one.video, one.forger) == (route, video, forger)
        ]

    def _sample_table(self) -> Table:
        rows = [
            [
                *(
                    str(one.person),
                    f"{one.start:.1f}-{one.end:.1f}",
                    f"{one.source.jod:.2f}",
                    f"{one.source.tint:.1f}",
                ),
                *_damage_cells(one.damage),
            ]
            for one in self.samples
        ]
        return ["Person", "Seconds", "JOD of source", "Tint", *_DAMAGE_COLUMNS], rows

    def _route_table(self) -> Table:
        others = {
            "Untrained forger": ("protected", "untrained"),
            "Noise": ("noise", "trained"),
            "Edge flicker": ("edges", "trained"),
        }
        others = {name: case for name, case in others.items() if self._case("upload", *case)}
        rows = []
        for route in self.routes:
            own = self.average(route)
            figures = [_net(own), *_damage_cells(self.damage(route))[1:]]
            figures += [_net(self.average(route, *case)) for case in others.values()]
            figures += [f"{own.s_tmp:z.2f}", f"{own.source_s_tmp:z.2f}", f"{own.e_tmp:.1f}"]
            rows.append([route_name(route), *figures])
        return ["Route", *_DAMAGE_COLUMNS, *others, "S_tmp", "Source S_tmp", "E_tmp"], rows

    def _trick_table(self) -> Table:
        rows = [
            [TRICKS[name].description, *_damage_cells(result.damage), f"{result.mouth_kept:.0%}"]
            for name, result in self.tricks.items()
        ]
        return ["Trick", *_DAMAGE_COLUMNS, "Mouth movement kept"], rows

    def _visibility_table(self) -> Table:
        pairs = {"Source": self.source_visibility, "Swap": self.swap_visibility}
        rows = [
            [name, f"{v.rms:.2f}", f"{v.psnr:.1f}", f"{v.ssim:.3f}", f"{v.jod:.2f}", f"{v.tint:.1f}"]
            for name, v in pairs.items()
        ]
        jod = "JOD" if self.transfer == "sdr" else f"JOD on an HDR display ({self.transfer.upper()})"
        return ["Change in", "RMS levels", "PSNR dB", "SSIM", jod, "Tint"], rows


_DAMAGE_COLUMNS = ("Net S_tmp", "JOD of swap", "Noticed")


def _damage_cells(damage: Damage) -> list[str]:
    return [f"{damage.net_s_tmp:z.2f}", f"{damage.jod:.2f}", damage.noticed.name.lower()]


def route_name(route: str) -> str:
    return {"crf28": "CRF 28", "jpeg": "JPEG frames", "smoothed": "smoothing", "denoised": "denoising"}.get(
        route, route.replace("_", " ")
    )


def _net(result: Average) -> str:
    return f"{result.net_s_tmp:z.2f}" + ("" if result.spread is None else f" ± {result.spread:.2f}")
