"""Protect the built-in sample, and try one small swapper on it."""

from pathlib import Path

from faceward.workflows.evaluate import Trial, evaluate
from faceward.workflows.protect import Recipe, protect_video
from faceward.workflows.tools import Tools
from faceward_core.media.samples import ASTRONAUT, HOPPER
from faceward_core.metrics.evaluation import Evaluation

_FORGERS = {"draft": "swap/smoke", "standard": "swap/demo"}


def demo(output: Path, preset: str = "standard", tools: Tools = Tools()) -> Evaluation:
    protected = protect_video(ASTRONAUT, output / "protected.mp4", Recipe(preset=preset), tools).output
    # With two portraits in all, the protector and the forger have to share person B.
    trial = Trial(
        HOPPER, routes=("upload", "half_rate", "smoothed"), forgers=("trained",), config=_FORGERS[preset]
    )
    return evaluate(ASTRONAUT, protected, output, trial, tools)
