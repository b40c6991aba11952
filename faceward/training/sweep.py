"""Run a wandb sweep file with no wandb server: here, or as a SLURM job array."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faceward.training.configs import find_config
from faceward.training.sweep_space import SweepFile
from faceward_core.cache import cache_key
from faceward_core.errors import UsageError
from faceward_core.files import write_text
from faceward_core.progress import steps
from faceward_core.settings import load_settings
from faceward_core.tables import format_table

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
    def __init__(self, config: str | Path, output: Path, options: Sequence[str] = ()) -> None:
        """`options` are passed to every run, after the file's own."""
        self.file = load_settings(find_config(config), SweepFile)
        self.output = output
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
        executor.update_parameters(
            job_name="faceward-sweep", time=240, ntasks_per_node=1, additional_parameters=dict(sbatch)
        )
        with executor.batch():
            jobs = [executor.submit(run) for run in self.pending(only)]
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
