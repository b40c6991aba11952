"""Run the paper's protocols from a config, and write tables, score files and DET plots."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from faceward.training.configs import find_config
from faceward.workflows.mad_systems import CnnTraining, PluggedSystem, SystemFactory
from faceward_core.devices import pick_device
from faceward_core.errors import InputError, UsageError
from faceward_core.files import as_paths, check_output, marked, write_text
from faceward_core.metrics.biometric import intervals_by_person
from faceward_core.morph.captures import with_captures
from faceward_core.morph.datasets import PeopleBy, read_dataset
from faceward_core.morph.making.chains import CHAINS
from faceward_core.morph.protocols import Experiments, ScoredSet, best_scored_sets
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample, has_both_classes, labels_of, people_in
from faceward_core.morph.spreadsheets import write_csv
from faceward_core.progress import steps
from faceward_core.report.morph_tables import write_evaluation_report
from faceward_core.settings import load_settings

RESULTS_VERSION = 1
_is_ours = marked(
    r'^\{\s*"version": \d+,\s*"protocol"|^claimed_id,test_label|Matplotlib v|<title>faceward: Morph detection results'
)


@dataclass(frozen=True)
class DatasetSettings:
    paths: list[Path] | Path
    tools: list[str] = field(default_factory=list)
    chain: str = "digital"
    test_only: bool = False
    people_by: PeopleBy = "auto"
    captures: list[Path] | Path | None = None
    """Other photos of the same people. With them, the set is one of pairs."""

    def __post_init__(self) -> None:
        if self.chain not in CHAINS:
            raise ValueError(f"the chain {self.chain!r} is not one of {', '.join(CHAINS)}")
        if not self.paths:
            raise ValueError("paths is empty")

    def read(self) -> list[Sample]:
        paths = as_paths(self.paths)
        samples = read_dataset(paths, self.tools, self.people_by)
        if not has_both_classes(samples):
            raise InputError(
                paths[0], "needs both morphs and bona fide photos; `paths` may list several folders"
            )
        if captures := as_paths(self.captures):
            samples = with_captures(samples, read_dataset(captures, people_by=self.people_by))
            if not has_both_classes(samples):
                cause = (
                    "has no other photos of the set's people; one that may be a morph's source is no capture"
                )
                raise InputError(captures[0], cause)
        return [replace(sample, chain=self.chain) for sample in samples]


@dataclass(frozen=True)
class FusionSettings:
    train: str
    calibrate: str
    pairs: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class EvaluationSettings:
    datasets: dict[str, DatasetSettings]
    systems: list[str | PluggedSystem] = field(default_factory=lambda: ["fourier", "lbp:all", "shipped"])
    protocol: Literal["disjoint", "paper"] = "disjoint"
    fusion: FusionSettings | Literal[False] | None = None
    cnn: CnnTraining = field(default_factory=CnnTraining)
    output: Path = Path("faceward-mad")
    seed: int = 0
    configs: list[Path] = field(default_factory=list)
    """The training configs that name the plug-ins in `model:` and `checkpoint:` files."""
    finder: str = "auto"

    def __post_init__(self) -> None:
        if not self.datasets:
            raise ValueError("datasets is empty")
        if self.fusion:
            used = {self.fusion.train, self.fusion.calibrate}
            if unknown := used - set(self.training_sets):
                raise ValueError(
                    f"fusion names {min(unknown)!r}, which is not a data set that may be trained on"
                )
            if used == set(self.datasets):
                raise ValueError("fusion needs one more data set, to test on")

    @property
    def training_sets(self) -> list[str]:
        return [name for name, dataset in self.datasets.items() if not dataset.test_only]

    def fusion_plan(self) -> FusionSettings | None:
        """By default the first set trains and the second calibrates, if that leaves one to test on."""
        if self.fusion is False:
            return None
        names = self.training_sets[:2]
        return self.fusion or (FusionSettings(*names) if len(names) == 2 < len(self.datasets) else None)  # type: ignore[arg-type]


def evaluate_systems(
    config: str | Path, output: str | Path | None = None, device: str = "auto", *, overwrite: bool = False
) -> dict[str, Any]:
    """The content of `results.json`. The baseline that sees only size and compression always takes part."""
    config = find_config(config)
    settings = load_settings(config, EvaluationSettings)
    output = Path(output or settings.output)
    found = [path for folder in ("scores", "det") for path in (output / folder).glob("[0-9][0-9][0-9]*-*")]
    for path in (output / "results.json", output / "report.html", *found):
        check_output(path, [config], overwrite=overwrite, is_ours=_is_ours)
    reader = FaceReader(settings.finder)
    factory = SystemFactory(reader, pick_device(device), settings.seed, settings.cnn, settings.configs)
    try:
        candidates = {
            one.name: one for name in ["baseline", *settings.systems] for one in factory.candidates(name)
        }
    except UsageError as error:
        raise InputError(config, f"systems: {error}") from error
    fusion = settings.fusion_plan()
    if fusion and (unknown := {name for pair in fusion.pairs for name in pair} - set(candidates)):
        raise InputError(config, f"fusion.pairs names {min(unknown)!r}, which is not among the systems")
    listed = {name: dataset.read() for name, dataset in settings.datasets.items()}
    sets = {name: reader.usable(samples) for name, samples in listed.items()}

    experiments = Experiments(
        reader, sets, list(candidates.values()), settings.seed, settings.protocol == "paper"
    )
    scored_sets = list(experiments.single_systems(settings.training_sets))
    if fusion:
        scored_sets += experiments.fusion(fusion.train, fusion.calibrate, fusion.pairs)
    if not scored_sets:
        raise InputError(config, "its data sets have too few people to test on any that were not trained on")

    shown = {id(scored) for scored in best_scored_sets(scored_sets)}
    rows = [
        _write_scores(scored, number, output, id(scored) in shown)
        for number, scored in enumerate(steps(scored_sets, "Writing results"), 1)
    ]
    results = {
        "version": RESULTS_VERSION,
        "protocol": settings.protocol,
        "seed": settings.seed,
        "report": str(output / "report.html"),
        "left_out": sorted({str(fault) for fault in reader.faults}),
        "results": rows,
    }
    write_evaluation_report(output, results, [scored for scored in scored_sets if id(scored) in shown])
    write_text(output / "results.json", json.dumps(results, indent=1))
    return results


def _write_scores(scored: ScoredSet, number: int, output: Path, shown: bool) -> dict[str, Any]:
    """Write the score file, in bob's format, where a high score means bona fide."""
    words = re.sub(
        r"[^A-Za-z0-9]+",
        "-",
        f"{scored.table} {scored.train} on {scored.test} {scored.system}",
    )
    score_file = f"scores/{number:04}-{words[:150]}.csv"
    write_csv(
        output / score_file,
        ["claimed_id", "test_label", "is_bonafide", "attack_type", "score"],
        (
            ("+".join(sample.people), _test_label(sample), not sample.is_morph, sample.tool, -float(score))
            for sample, score in zip(scored.samples, scored.scores, strict=True)
        ),
    )
    is_morph = labels_of(scored.samples)
    people = [sample.people for sample in scored.samples]
    return {
        **{name: getattr(scored, name) for name in ("table", "train", "test", "system", "shared_people")},
        "in_table": shown,
        "people": len(people_in(scored.samples)),
        "bona_fide": int((~is_morph).sum()),
        "morphs": int(is_morph.sum()),
        **scored.curve.summary(),
        "intervals": intervals_by_person(scored.scores, is_morph, people) if shown else {},
        "scores": score_file,
    }


def _test_label(sample: Sample) -> str:
    return " with ".join(path.as_posix() for path in (sample.path, sample.capture) if path)
