"""Read a wandb sweep file, and list the runs that it asks for."""

from dataclasses import dataclass, field
from typing import Any, Literal

from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Parameter:
    values: list[Any] | None = None
    value: Any = None
    distribution: (
        Literal["categorical", "constant", "uniform", "int_uniform", "log_uniform_values"] | None
    ) = None
    min: int | float | None = None
    max: int | float | None = None

    def __post_init__(self) -> None:
        if (
            not self.values
            and self.value is None
            and (self.min is None or self.max is None or self.min > self.max)
        ):
            raise ValueError("needs `value`, `values`, or a `min` that is not above its `max`")

    def choices(self) -> Any:
        """A list, or a SciPy distribution."""
        if self.min is None or self.max is None:
            return self.values or [self.value]
        # As in wandb, two whole numbers and no distribution mean whole numbers.
        whole = self.distribution is None and isinstance(self.min, int) and isinstance(self.max, int)
        if whole or self.distribution == "int_uniform":
            return range(int(self.min), int(self.max) + 1)
        if self.distribution == "log_uniform_values":
            return stats.loguniform(self.min, self.max)
        return stats.uniform(self.min, self.max - self.min)


@dataclass(frozen=True)
class Metric:
    name: str
    goal: Literal["minimize", "maximize"] = "minimize"


@dataclass(frozen=True)
class SweepFile:
    method: Literal["grid", "random"]
    metric: Metric
    parameters: dict[str, Parameter]
    command: list[str]
    run_cap: int | None = None
    program: str = "train.py"
    name: str = ""
    description: str = ""
    project: str = ""
    entity: str = ""
    early_terminate: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if "fit" not in self.command:
            raise ValueError("command must run `fit`")
        choices = {name: parameter.choices() for name, parameter in self.parameters.items()}
        if self.method == "random" and not self.run_cap:
            raise ValueError("a random sweep needs a run_cap")
        if self.method == "grid" and any(hasattr(choice, "rvs") for choice in choices.values()):
            raise ValueError("a grid sweep cannot have a continuous parameter")
        if not 0 < (self.run_cap or len(ParameterGrid(choices))) <= MAX_TRIALS:
            raise ValueError(f"a sweep can have from 1 to {MAX_TRIALS:,} runs")

    def trials(self) -> list[dict[str, Any]]:
        """The same list on every machine, so that an array's task can pick its own."""
        choices = {name: parameter.choices() for name, parameter in self.parameters.items()}
        if self.method == "random":
            drawn = list(ParameterSampler(choices, self.run_cap, random_state=0))
        else:
            grid = ParameterGrid(choices)
            drawn = [grid[index] for index in range(min(len(grid), self.run_cap or MAX_TRIALS))]
        return [
            {name: float(f"{v:.6g}") if isinstance(v, float) else v for name, v in t.items()} for t in drawn
        ]

    def arguments(self, trial: dict[str, Any]) -> list[str]:
        """train.py's arguments, from `fit` on, as a wandb agent would pass them."""
        options = [f"--{name}={value}" for name, value in trial.items()]
        words = self.command[self.command.index("fit") :]
        at = words.index("${args}") if "${args}" in words else len(words)
        return [*words[:at], *options, *words[at + 1 :]]
