"""How `protect` and `study` come by a perturber: shipped, from a checkpoint, with no network, or by training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faceward.training.configs import finder_of
from faceward.workflows.options import RunOptions
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.alignment import Framing
from faceward_core.media.samples import HOPPER
from faceward_core.protect.checkpoints import SwapCheckpoint
from faceward_core.protect.controls import EdgeFlicker, RandomNoise
from faceward_core.protect.perturber import MAX_EPSILON, Perturber
from faceward_core.protect.quiver import shipped_generator

# Lightning takes seconds to import, so it is left until there is something to train.
if TYPE_CHECKING:
    from faceward.training.jobs import Job

DEFAULT_METHOD = "quiver"
# For a user who brings a swapper to train against, and names no method.
DEFAULT_TRAINED_METHOD = "tremor"
DEFAULT_EPSILON = 2.0
PRESETS = {"draft": "smoke", "standard": "cpu", "tuned": "cpu", "paper": "paper"}
# Noise at the swappers' own resolution is the kind that hurts them most.
CONTROLS = {"noise": (RandomNoise, Framing(64)), "edges": (EdgeFlicker, Framing(128))}
_CONFIG_PREFIXES = {"tremor": "ogan/tremor-", "ogan": "ogan/", "distorting": "ogan/distorting-"}
_FROM_SURROGATE = {"pretrained": "surrogate", "iterations": 100, "optimizer": {"lr": 3e-4, "weight_decay": 0}}
METHODS = (DEFAULT_METHOD, *_CONFIG_PREFIXES, *CONTROLS)


@dataclass(frozen=True)
class Recipe:
    """How to get a perturber. What is left as None comes from the checkpoint or the config."""

    method: str | Path | None = None
    """A method's name, or the YAML file of any protection that train.py can fit."""
    epsilon: float | None = None
    preset: str = "standard"
    footage: Sequence[str | Path] = ()
    target: str | Path | None = None
    seed: int = 0
    checkpoint: str | Path | None = None
    pretrained: bool = False
    """Whether a method that trains starts from the shipped surrogate, as Quiver did, and not from nothing."""

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS) and not self._is_config:
            raise UsageError(
                f"there is no method {self.method!r}; choose {', '.join(METHODS)} or a YAML file"
            )
        if self.preset not in PRESETS:
            raise UsageError(f"there is no preset {self.preset!r}; choose {', '.join(PRESETS)}")
        if self.epsilon is not None and not 0 < self.epsilon <= MAX_EPSILON:
            raise UsageError(f"epsilon is in levels of 255, above 0 and at most {MAX_EPSILON}")

    def with_finder(self, options: RunOptions) -> RunOptions:
        """Unless the user chose a finder, the config's own serves the whole job, so track numbers agree."""
        method = str(self.method or DEFAULT_METHOD)
        if options.finder_name != "auto" or method in (DEFAULT_METHOD, *CONTROLS):
            return options
        return replace(options, finder_name=finder_of(self._config(method)))

    def plan(
        self, videos: Sequence[Path], tracks: list[int] | None, options: RunOptions
    ) -> "Perturber | Job":
        """The perturber if it needs no training, and otherwise the training."""
        saved = SwapCheckpoint(self.checkpoint) if self.checkpoint else None
        method = str(self.method or (saved.method or DEFAULT_TRAINED_METHOD if saved else DEFAULT_METHOD))
        if saved and saved.method:
            return self._stored(saved, method)
        if method == DEFAULT_METHOD and saved:
            raise InputError(saved.path, f"holds a swapper, and {method} has its own; choose another method")
        if method == DEFAULT_METHOD and self.preset != "tuned":
            return shipped_generator(self.epsilon or DEFAULT_EPSILON, self.seed)
        if method in CONTROLS:
            kind, framing = CONTROLS[method]
            return kind(framing, self.epsilon or DEFAULT_EPSILON, self.seed)
        from faceward.training.jobs import Job

        model: dict[str, Any] = {"epsilon": self.epsilon} if self.epsilon else {}
        if saved:
            model |= {"coverage": saved.record["coverage"], "swapper_checkpoint": str(saved.path)}
            if saved.record["network"] or not self._is_config:
                model["network"] = asdict(saved.network)
        data: dict[str, Any] = {
            "a": list(map(str, videos)),
            "a_extra": list(map(str, self.footage)),
            "tracks": tracks,
        }
        if self.pretrained and not saved:
            from faceward_core.swap.pretrained import nobody

            model |= _FROM_SURROGATE
            data["b"] = nobody("surrogate")
        # A pretrained swapper has its own person B, and a plug-in's config may.
        if self.target or self.preset == "paper":
            data["b"] = str(self.target or HOPPER)
        return Job(self._config(method), self.seed, model, data | self.with_finder(options).data_settings)

    def notices(self, plan: "Perturber | Job") -> list[str]:
        """What the user should know of how the options were taken."""
        if not isinstance(plan, Perturber):
            draft = "The draft preset is for trying a file out. It protects little: do not publish this."
            return [draft] if self.preset == "draft" else []
        given = {"--footage": self.footage, "--target": self.target, "--preset": self.preset != "standard"}
        unused = " and ".join(option for option, value in given.items() if value)
        return [f"Nothing was trained, so {unused} had no effect."] if unused else []

    @property
    def _is_config(self) -> bool:
        return str(self.method).lower().endswith((".yaml", ".yml"))

    def _config(self, method: str) -> str:
        if method == DEFAULT_METHOD:
            return "quiver/tuned"
        return method if self._is_config else _CONFIG_PREFIXES[method] + PRESETS[self.preset]

    def _stored(self, saved: SwapCheckpoint, method: str) -> Perturber:
        if self._is_config:
            from faceward.training.jobs import restored_model

            perturber = restored_model(saved, [method]).perturber
        elif saved.method == method:
            perturber = saved.perturber()
        else:
            raise InputError(saved.path, f"holds a {saved.method} protection, not {method}")
        perturber.epsilon = self.epsilon or saved.record["perturber"]["epsilon"]
        return perturber


def trained(plan: "Perturber | Job", options: RunOptions) -> Perturber:
    if isinstance(plan, Perturber):
        return plan
    from faceward.training.jobs import fitted_model

    return fitted_model(plan, options.device, "Training the protection").perturber
