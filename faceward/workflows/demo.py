"""Protect the built-in sample, and try one small swapper on it."""

from pathlib import Path

from faceward.workflows.evaluate import Trial, evaluate
from faceward.workflows.options import RunOptions
from faceward.workflows.protect import Recipe, protect_video
from faceward_core.forgery.results import Evaluation
from faceward_core.media.samples import ASTRONAUT, HOPPER

_FORGERS = {"draft": "swap/smoke", "standard": "swap/demo"}


def demo(output: Path, preset: str = "standard", options: RunOptions = RunOptions()) -> Evaluation:
    protected = protect_video(ASTRONAUT, output / "protected.mp4", Recipe(preset=preset), options).output
    # With two portraits in all, the protector and the forger have to share person B.
    trial = Trial(
        HOPPER, routes=("upload", "half_rate", "smoothed"), forgers=("trained",), config=_FORGERS[preset]
    )
    return evaluate(ASTRONAUT, protected, output, trial, options)
