"""Rerun the OGAN paper's study: protect, train forgers, and measure, one resumable cell at a time."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from faceward.training.configs import find_config
from faceward.training.jobs import Job
from faceward.workflows.forging import FaceSpan, ForgerPlan, excerpt, forger_model
from faceward.workflows.options import RunOptions
from faceward.workflows.recipes import Recipe, trained
from faceward_core.cache import cache_key, cached_file
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.extraction import list_sources
from faceward_core.faces.footage import Footage, find_faces
from faceward_core.files import as_paths, check_output, marked, write_shared_text, write_text
from faceward_core.forgery.forger import Forgery
from faceward_core.media.routes import find_route
from faceward_core.plugins import source_digest
from faceward_core.progress import tell
from faceward_core.protect.application import write_protected
from faceward_core.protect.perturber import Perturber
from faceward_core.report.study import Cell, study_tables
from faceward_core.settings import load_settings
from faceward_core.swap.architectures import LAYOUTS
from faceward_core.swap.pretrained import FAMILIES

STUDY_FORMAT = 1
_TABLES_MARK = "^### Table I: training resistance"


@dataclass(frozen=True)
class StudyConfig:
    """Paths are relative to the data folder."""

    a: str | tuple[str, ...]
    """A folder of person A's videos, or a list of them."""
    protected: int
    """How many of them, by name, are protected. The rest is the forger's extra footage."""
    b: str | None
    """None is each pretrained swapper's own person B."""
    c: str
    methods: tuple[str, ...]
    """As for `protect --method`: names, or the YAML files of your own protections."""
    preset: str
    """The protectors' preset."""
    forger: str
    """The forgers' training config."""
    iterations: tuple[int, ...]
    """The tables use the first; the others extend the first architecture's training on target B."""
    controls: tuple[str, ...] = ()
    """More methods. No forger trains on them; they meet the first method's forgers, and the excluded ones."""
    architectures: tuple[str, ...] = ("dfl-h128", "dfl-sae", "realface")
    """Rows of the table, which train from nothing, or the pretrained `judge` and `developer`."""
    narrow: bool = False
    """Scale the larger architectures down to about the first one's cost."""
    route: str = "upload"
    epsilon: float = 2.0
    seed: int = 0
    pretrained: bool = False
    """Whether the protectors start from the pretrained `surrogate`."""
    frames: int | None = None
    """Protect and measure only so many frames of each video, from its start."""

    def __post_init__(self) -> None:
        if not (self.methods and self.architectures and self.iterations) or self.protected < 1:
            raise ValueError(
                "a study needs a method, an architecture, a number of iterations and a protected video"
            )
        if list(self.iterations) != sorted(set(self.iterations)):
            raise ValueError("iterations must rise")
        if not set(self.architectures) <= {*LAYOUTS, *FAMILIES}:
            raise ValueError(f"architectures are {', '.join([*LAYOUTS, *FAMILIES])}")
        find_route(self.route)
        for method in (*self.methods, *self.controls):
            Recipe(method, self.epsilon, self.preset)


class Study:
    def __init__(
        self,
        config: str | Path,
        data: Path,
        output: Path,
        options: RunOptions = RunOptions(),
        overwrite: bool = False,
    ) -> None:
        self.config = load_settings(find_config(config), StudyConfig)
        self.output, self.overwrite = output, overwrite
        self.options = Recipe(self.config.methods[0], preset=self.config.preset).with_finder(options)
        self.a = [data / name for name in as_paths(self.config.a)]
        people = {"B": self.config.b, "C": self.config.c}
        self.targets = {role: [data / name for name in as_paths(names)] for role, names in people.items()}
        first = self.config.architectures[0]
        swappers = [(first, "B"), (first, "C"), *((other, "B") for other in self.config.architectures[1:])]
        self.cells = [
            Cell(method, *swapper) for swapper in swappers for method in (*self.config.methods, None)
        ]

    def run(self, only: Sequence[int] | None = None) -> dict[str, Any]:
        """Run the unfinished cells, or those numbered `only`, and write tables of all that is finished."""
        if unknown := set(only or ()) - set(range(len(self.cells))):
            raise UsageError(f"there is no cell {min(unknown)}; the cells are 0 to {len(self.cells) - 1}")
        check_output(self.output / "tables.md", overwrite=self.overwrite, is_ours=marked(_TABLES_MARK))
        for number, cell in enumerate(self.cells):
            if (only is None or number in only) and self._finished(cell) is None:
                tell(f"Cell {number}: {cell.name}")
                result = {"format": STUDY_FORMAT, "key": self._key, "rows": self._measure(cell)}
                write_text(self._path(cell), json.dumps(result, indent=2))
        summary: dict[str, Any] = {}

        def tables() -> str:  # under the file's lock, since other processes may be finishing cells
            summary.update(self._summary())
            return f"{summary['tables']}\n"

        write_shared_text(self.output / "tables.md", tables)
        return summary

    def _summary(self) -> dict[str, Any]:
        finished = [rows for cell in self.cells if (rows := self._finished(cell)) is not None]
        rows = [row for cell_rows in finished for row in cell_rows]
        tables = study_tables(rows, self.config.iterations[0], self.config.architectures[0])
        return {"cells": len(self.cells), "finished": len(finished), "tables": tables, "rows": rows}

    @cached_property
    def _videos(self) -> tuple[list[Path], list[Path]]:
        """Those to protect, and the rest."""
        videos = list_sources(self.a)
        if len(videos) <= self.config.protected:
            raise InputError(
                ", ".join(map(str, self.a)),
                f"holds {len(videos)} videos, too few to protect {self.config.protected} and keep some",
            )
        protected = videos[: self.config.protected]
        if self.config.frames:
            protected = [excerpt(video, range(self.config.frames)) for video in protected]
        return protected, videos[self.config.protected :]

    @cached_property
    def _key(self) -> str:
        """Changes with anything that a cell's result depends on."""
        plans = [self._plan(method) for method in self.config.methods]
        forgers = [ForgerPlan(self.a, target, config=self.config.forger) for target in self.targets.values()]
        jobs = [plan for plan in plans if isinstance(plan, Job)] + [
            forger.job(self.options) for forger in forgers
        ]
        return cache_key(STUDY_FORMAT, asdict(self.config), [job.key() for job in jobs])

    def _path(self, cell: Cell) -> Path:
        return self.output / "cells" / f"{cell.name}.json"

    def _finished(self, cell: Cell) -> list[dict[str, Any]] | None:
        key, path = self._key, self._path(cell)
        if not path.exists():
            return None
        try:
            result = json.loads(path.read_bytes())
            saved_key, rows = result["key"], result["rows"]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(path, "is not a cell's result; delete it to run the cell again") from error
        if saved_key != key:
            raise InputError(self.output, "holds a study with other settings or data; name another folder")
        return list(rows)

    def _plan(self, method: str) -> Perturber | Job:
        protected, rest = self._videos
        config, target = self.config, next(iter(self.targets["B"]), None)
        recipe = Recipe(
            method, config.epsilon, config.preset, rest, target, config.seed, pretrained=config.pretrained
        )
        return recipe.plan(protected, None, self.options)

    def _protected(self, method: str, perturber: Perturber, footage: Footage) -> Path:
        def write(entry: Path) -> None:
            write_protected(footage, footage.checked(None), perturber, entry, self.options.device)

        weights = hashlib.sha256(
            b"".join(one.numpy().tobytes() for one in perturber.cpu().state_dict().values())
        )
        key = cache_key(self._key, method, footage.key, weights.hexdigest(), source_digest(type(perturber)))
        return cached_file("protected", f"{key}.mkv", write)

    def _measure(self, cell: Cell) -> list[dict[str, Any]]:
        config, options = self.config, self.options
        footages = [find_faces(video, options.finder) for video in self._videos[0]]
        tracks = [footage.tracks[footage.most_prominent()] for footage in footages]
        spans = [FaceSpan(track.frames, track.landmarks) for track in tracks]
        methods = [cell.trained_on] if cell.trained_on else list(config.methods)
        if methods[0] == config.methods[0]:
            methods += config.controls
        files = {}
        for method in methods:
            perturber = trained(self._plan(method), options)
            files[method] = [self._protected(method, perturber, footage) for footage in footages]
        seen = [
            span.routed(file, config.route)
            for span, file in zip(spans, files.get(cell.trained_on or "", []), strict=False)
        ]
        network = forger_model(cell.architecture, config.narrow)
        plan = ForgerPlan(
            [*seen, *self._videos[1]], self.targets[cell.target], config.seed, config.forger, network
        )
        extended = cell.trained_on and (cell.architecture, cell.target) == (config.architectures[0], "B")
        lengths = config.iterations if extended else config.iterations[:1]
        clean = [
            span.clip(footage.path, config.route, options.finder)
            for span, footage in zip(spans, footages, strict=True)
        ]
        rows = []
        for iterations, forger in zip(lengths, plan.train_on(lengths, options), strict=True):
            learned = plan.check(forger, clean[0], options).learned_to_swap
            clean_swaps = [forger.swap(clip, clip.pixels)[0] for clip in clean]
            for method, paths in files.items():
                clips = (
                    span.clip(path, config.route, options.finder)
                    for span, path in zip(spans, paths, strict=True)
                )
                forgeries = (
                    Forgery.make(forger, *clip) for clip in zip(clean, clips, clean_swaps, strict=True)
                )
                scores = [asdict(forgery.scores()) for forgery in forgeries]
                means = {name: fmean(score[name] for score in scores) for name in scores[0]}
                case = {
                    "method": method,
                    "trained_on": bool(cell.trained_on),
                    "architecture": cell.architecture,
                }
                rows.append(
                    case
                    | {"target": cell.target, "iterations": iterations, "learned_to_swap": learned}
                    | means
                )
        return rows
