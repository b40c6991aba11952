"""Defends faces against forgery: the command line and the Python API, which docs/python.md walks through.

Each name is imported when it is first used, since PyTorch and Lightning take seconds.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "faceward.workflows.protect": ["protect_video"],
    "faceward.workflows.faces": ["show_faces", "Choice", "AddedFace"],
    "faceward.workflows.recipes": ["Recipe"],
    "faceward.workflows.evaluate": ["evaluate", "Trial"],
    "faceward.workflows.options": ["RunOptions"],
    "faceward.workflows.extract": ["extract_faces"],
    "faceward.workflows.detect": ["detect_morphs"],
    "faceward.workflows.examiner": ["Examiner"],
    "faceward_core.morph.findings": ["Finding"],
    "faceward.workflows.morph": ["make_morphs"],
    "faceward.workflows.mad_fit": ["fit_detector", "FitOptions"],
    "faceward.workflows.mad_evaluate": ["evaluate_systems"],
    "faceward.training.cli": ["run_training"],
    "faceward_core.errors": ["InputError", "UsageError"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("faceward")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'faceward' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
