"""Protect the built-in sample, and try one small swapper on it."""

from pathlib import Path

from faceward.workflows.evaluate import Trial, check_report_folder, evaluate
from faceward.workflows.options import RunOptions
from faceward.workflows.protect import Recipe, protect_video
from faceward_core.downloads import offline
from faceward_core.forgery.results import Evaluation
from faceward_core.media.samples import ASTRONAUT, HOPPER

_FORGERS = {"draft": "swap/smoke", "standard": "swap/demo"}


def demo(
    output: Path, preset: str = "standard", options: RunOptions = RunOptions(), overwrite: bool = False
) -> Evaluation:
    check_report_folder(output, [], overwrite)
    protected = output / "protected.mp4"
    # With two portraits in all, the protector and the forger have to share person B.
    trial = Trial(
        HOPPER, routes=("upload", "half_rate", "smoothed"), forgers=("trained",), config=_FORGERS[preset]
    )
    with offline():
        protect_video(ASTRONAUT, protected, Recipe(preset=preset), options, overwrite=overwrite)
        return evaluate(ASTRONAUT, protected, output, trial, options, overwrite)
