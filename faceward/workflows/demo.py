"""Protect the built-in sample, and try the judging swapper on it."""

from pathlib import Path

from faceward.workflows.evaluate import Trial, check_report_folder, evaluate
from faceward.workflows.options import RunOptions
from faceward.workflows.protect import protect_video
from faceward_core.downloads import offline
from faceward_core.forgery.results import Evaluation
from faceward_core.media.samples import ASTRONAUT

_FORGERS = {"draft": "swap/smoke", "standard": "swap/demo"}


def demo(
    output: Path, preset: str = "standard", options: RunOptions = RunOptions(), overwrite: bool = False
) -> Evaluation:
    check_report_folder(output, [], overwrite)
    protected = output / "protected.mp4"
    routes, tricks = ("upload", "smoothed"), ("swap_smoothed", "subtracted_1")
    trial = Trial(routes=routes, forgers=("trained",), config=_FORGERS[preset], tricks=tricks)
    with offline():
        protect_video(ASTRONAUT, protected, options=options, overwrite=overwrite)
        return evaluate(ASTRONAUT, protected, output, trial, options, overwrite)
