"""The results of an evaluation, and what they mean in plain words."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from faceward_core.forgery.competence import Competence
from faceward_core.forgery.forger import Scores
from faceward_core.metrics.visibility import Visibility

EVALUATION_FORMAT = 1
# A route counts as held from this net S_tmp on, if that is also well above what random noise does.
HOLDS_FROM = 0.15
TIMES_NOISE = 3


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


@dataclass(frozen=True)
class ForgerCheck:
    architecture: str
    seed: int
    trained_on: str
    competence: Competence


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
    original: Path
    protected: Path
    finder: str
    track: int
    first_frame: int
    frames: int
    other_tracks: int
    """How many other faces or shots the original has, which were not measured."""
    source_visibility: Visibility
    """The protected file against the original, in the face's box."""
    swap_visibility: Visibility
    """The protected swap against the clean swap, after upload."""
    checks: list[ForgerCheck]
    measurements: list[Measurement]
    transfer: str = "sdr"
    """`sdr`, `hlg` or `pq`, which chooses the display that JOD is measured on."""

    @property
    def routes(self) -> list[str]:
        return list(dict.fromkeys(one.route for one in self.measurements))

    def average(self, route: str = "upload", video: str = "protected", forger: str = "trained") -> Average:
        return average_of(
            one for one in self.measurements if (one.route, one.video, one.forger) == (route, video, forger)
        )

    def holds(self, route: str) -> bool:
        return self.average(route).net_s_tmp >= max(
            HOLDS_FROM, TIMES_NOISE * self.average(route, "noise").net_s_tmp
        )

    @property
    def verdict(self) -> str:
        if self.source_visibility.rms == 0:
            return "The face is the same in both files, so it is not protected."
        if not all(check.competence.learned_to_swap for check in self.checks):
            return "A test forger did not learn to swap, so these figures prove nothing either way."
        held = [route for route in self.routes if self.holds(route)]
        failed = [route for route in self.routes if route not in held]
        if not held:
            return (
                "The protection does not hold: on no route does the swap shake clearly more than a clean one."
            )
        damage, cost = 10 - self.swap_visibility.jod, 10 - self.source_visibility.jod
        return " ".join(
            [
                "After upload, a forger who trained on this file gets a swap with",
                f"{self.average().net_s_tmp:.0%} more flicker.",
                f"The protection holds after {_listed(held)}"
                + (f", but not after {_listed(failed)}." if failed else "."),
                f"The swap loses {damage:.2f} JOD and the source {cost:.2f}, so the damage is "
                + ("easier" if damage > cost else "no easier")
                + " to see than the protection.",
            ]
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        nets = {
            "Net S_tmp": ("protected", "trained"),
            "Untrained forger": ("protected", "untrained"),
            "Noise": ("noise", "trained"),
            "Edge flicker": ("edges", "trained"),
        }
        measured = {(one.video, one.forger) for one in self.measurements}
        nets = {name: case for name, case in nets.items() if case in measured}
        rows = []
        for route in self.routes:
            own = self.average(route)
            figures = [_net(self.average(route, *case)) for case in nets.values()]
            figures += [f"{own.s_tmp:z.2f}", f"{own.source_s_tmp:z.2f}", f"{own.e_tmp:.1f}"]
            rows.append([route_name(route), *figures, "yes" if self.holds(route) else "no"])
        return ["Route", *nets, "S_tmp", "Source S_tmp", "E_tmp", "Holds"], rows

    def visibility_table(self) -> tuple[list[str], list[list[str]]]:
        pairs = {"Source": self.source_visibility, "Swap": self.swap_visibility}
        rows = [
            [name, f"{v.rms:.2f}", f"{v.psnr:.1f}", f"{v.ssim:.3f}", f"{v.jod:.2f}"]
            for name, v in pairs.items()
        ]
        jod = "JOD" if self.transfer == "sdr" else f"JOD on an HDR display ({self.transfer.upper()})"
        return ["Change in", "RMS levels", "PSNR dB", "SSIM", jod], rows


def route_name(route: str) -> str:
    return {"crf28": "CRF 28", "jpeg": "JPEG frames", "smoothed": "smoothing", "denoised": "denoising"}.get(
        route, route.replace("_", " ")
    )


def _net(result: Average) -> str:
    return f"{result.net_s_tmp:z.2f}" + ("" if result.spread is None else f" ± {result.spread:.2f}")


def _listed(routes: list[str]) -> str:
    names = list(map(route_name, routes))
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
