"""How much of the default protection is left after longer training, and after a change of frame rate. Needs ffmpeg.

FACEWARD_DATA=... python benchmarks/endurance.py [training] [rates]
"""

import subprocess
import sys
from pathlib import Path
from statistics import fmean

from people import JUDGED, clip_of
from protection import OPTIONS, protected_file

from faceward.training.jobs import Job
from faceward.workflows.forging import ForgerPlan
from faceward.workflows.protect import protect_video
from faceward.workflows.stretches import Excerpt, cut_excerpts
from faceward_core.forgery.forger import Forger
from faceward_core.tables import format_table

RATES = (30, 24, 60, 120)


def excerpt_of(original: Path, protected: Path) -> Excerpt:
    return cut_excerpts([original, protected], None, 100, OPTIONS)[0][0]


def judge(person: str, times: int = 1) -> Forger:
    """It trains on the uploaded protected clip."""
    upload = excerpt_of(clip_of(person), protected_file("quiver", person)).clip("protected", "upload")
    usual = Job("swap/forger", 0).settings.model.init_args.iterations
    return ForgerPlan([upload], model={"pretrained": "judge", "iterations": usual * times}).train(OPTIONS)


def strength(forger: Forger, excerpt: Excerpt) -> float:
    return excerpt.forgery(forger, *excerpt.clips("upload")).net_s_tmp


def after_training(person: str) -> list[float]:
    excerpt = excerpt_of(clip_of(person), protected_file("quiver", person))
    return [strength(judge(person, times), excerpt) for times in (1, 5)]


def converted(source: Path, name: str, filters: str) -> Path:
    path = Path("faceward-benchmark", "rates", f"{source.stem}-{name}.mp4")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        lossless = ["-crf", "0", "-preset", "ultrafast", "-map_metadata", "-1"]
        subprocess.run(["ffmpeg", "-v", "error", "-i", source, "-vf", filters, *lossless, path], check=True)
    return path


def at_rates(person: str) -> list[float]:
    """The clip is brought to each rate by blending frames, protected, and two seconds are brought to 30."""
    forger, strengths = judge(person), []
    for rate in RATES:
        source = converted(
            clip_of(person), str(rate), f"trim=end=2.2,framerate={rate}:interp_start=0:interp_end=255"
        )
        if not (protected := source.with_stem(f"{source.stem}-protected")).exists():
            protect_video(source, protected, options=OPTIONS)
        pair = (converted(one, "to-30", "fps=30,trim=end_frame=60") for one in (source, protected))
        strengths.append(strength(forger, excerpt_of(*pair)))
    return strengths


PARTS = {
    "training": (after_training, ["Usual training", "5 times as long"]),
    "rates": (at_rates, [f"{rate} a second" for rate in RATES]),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        measure, columns = PARTS[part]
        figures = {person: measure(person) for person in JUDGED}
        figures["mean"] = means = list(map(fmean, zip(*figures.values(), strict=True)))
        rows = [[name, *(f"{figure:z.2f}" for figure in own)] for name, own in figures.items()]
        print(
            format_table(
                ["Person", *columns], [*rows, ["kept", *(f"{mean / means[0]:.0%}" for mean in means)]]
            )
        )
