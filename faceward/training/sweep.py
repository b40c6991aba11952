"""Read a wandb sweep file, and run it with no wandb server: here, or as a SLURM job array."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from faceward.training.configs import find_config
from faceward_core.cache import cache_key
from faceward_core.errors import InputError, UsageError
from faceward_core.files import write_text
from faceward_core.progress import steps
from faceward_core.settings import load_settings
from faceward_core.tables import format_table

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


SWEEP_FORMAT = 1


@dataclass(frozen=True)
class Run:
    number: int
    parameters: dict[str, Any]
    arguments: list[str]
    folder: Path

    @property
    def metrics(self) -> dict[str, float] | None:
        """None until the run has finished."""
        path = self.folder / "result.json"
        return json.loads(path.read_bytes())["metrics"] if path.exists() else None

    def __call__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-P", "-m", "faceward", "train", "--json", *self.arguments]
        # wandb keeps its logs in the run's folder, for `wandb sync` from a machine that is online.
        environment = {"WANDB_MODE": "offline", **os.environ}
        with (self.folder / "log.txt").open("a") as log:
            done = subprocess.run(
                [*command, f"--trainer.default_root_dir={self.folder}"],
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
            )
        if done.returncode == 0:
            result = {"format": SWEEP_FORMAT, "parameters": self.parameters, **json.loads(done.stdout)}
            write_text(self.folder / "result.json", json.dumps(result, indent=2))


class Sweep:
    def __init__(self, config: str | Path, output: str | Path, options: Sequence[str] = ()) -> None:
        """`options` are passed to every run, after the file's own."""
        self.file = load_settings(find_config(config), SweepFile)
        self.output = output = Path(output)
        self.runs = []
        for number, trial in enumerate(self.file.trials()):
            arguments = [*self.file.arguments(trial), *options]
            # The name changes with the arguments, so an edited sweep never takes an old result for its own.
            self.runs.append(
                Run(number, trial, arguments, output / f"{number:04d}_{cache_key(arguments)[:6]}")
            )

    def pending(self, only: Sequence[int] | None = None) -> list[Run]:
        if only and max(only) >= len(self.runs):
            raise UsageError(f"there is no run {max(only)}; the runs are 0 to {len(self.runs) - 1}")
        return [run for run in self.runs if (not only or run.number in only) and run.metrics is None]

    def run_here(self, only: Sequence[int] | None = None) -> None:
        for run in steps(self.pending(only), "Sweeping"):
            run()

    def run_on_slurm(self, sbatch: Mapping[str, str], only: Sequence[int] | None = None) -> None:
        """Submit the unfinished runs as one array with these sbatch options, and wait for it."""
        import submitit

        try:
            executor = submitit.SlurmExecutor(self.output / "slurm")
        except RuntimeError as error:
            raise UsageError("--slurm needs SLURM's commands on the PATH") from error
        options = {key.lstrip("-").replace("-", "_"): value for key, value in sbatch.items()}
        # Since SLURM 22.05, srun does not inherit this from sbatch.
        cores = options.setdefault("cpus_per_task", "4")
        executor.update_parameters(
            job_name="faceward-sweep",
            time=240,
            ntasks_per_node=1,
            additional_parameters=options,
            srun_args=[f"--cpus-per-task={cores}"],
        )
        try:
            with executor.batch():
                jobs = [executor.submit(run) for run in self.pending(only)]
        except submitit.core.utils.FailedJobError as error:
            raise InputError("sbatch", f"refused the array: {' '.join(str(error).split())}") from error
        for job in steps(jobs, "Waiting for SLURM"):
            job.wait()

    def ranking(self) -> list[dict[str, Any]]:
        """The best run first, and last those with no value of the metric."""
        name, sign = self.file.metric.name, 1 if self.file.metric.goal == "minimize" else -1
        rows: list[dict[str, Any]] = [
            {
                "run": run.number,
                "value": (run.metrics or {}).get(name),
                "parameters": run.parameters,
                "folder": run.folder,
            }
            for run in self.runs
        ]
        return sorted(rows, key=lambda row: (row["value"] is None, sign * (row["value"] or 0)))

    def table(self) -> str:
        names = list(self.file.parameters)
        rows = []
        for row in self.ranking():
            missing = "none: see its log.txt" if row["folder"].exists() else "not run"
            value = missing if row["value"] is None else f"{row['value']:.4g}"
            rows.append([row["folder"].name, value, *(str(row["parameters"][name]) for name in names)])
        return format_table(["Run", self.file.metric.name, *(name.rsplit(".")[-1] for name in names)], rows)
