"""The paper's three experiments: intra-dataset, cross-dataset and score fusion."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from faceward_core.metrics.biometric import ErrorCurve
from faceward_core.morph.reader import FaceReader
from faceward_core.morph.samples import Sample, has_both_classes, labels_of, people_in, split, without
from faceward_core.morph.systems.interface import System
from faceward_core.morph.systems.linear import fuse
from faceward_core.progress import steps, tell

PRETRAINED = "pretrained"
# Of the people who are in both its sets, fusion is fitted on these. A quarter would leave 1 morph in 16.
_FUSION_SHARE = 0.5


@dataclass(frozen=True)
class Candidate:
    """How to get a system. Settings of one `family` compete for one row of a table.

    A pretrained system ignores the samples, and lists the people that it was trained on.
    """

    name: str
    family: str
    make: Callable[[Sequence[Sample]], System]
    pretrained_on: frozenset[str] | None = None
    needs_captures: bool = False


@dataclass(frozen=True)
class ScoredSet:
    """One system's scores on one test set. `shared_people` were trained or calibrated on as well."""

    table: str
    train: str
    test: str
    system: str
    family: str
    samples: Sequence[Sample]
    scores: np.ndarray
    shared_people: int

    @cached_property
    def curve(self) -> ErrorCurve:
        return ErrorCurve.of(self.scores, labels_of(self.samples))


class Experiments:
    """Each system is fitted once for each training set, and scores each photo once."""

    def __init__(
        self,
        reader: FaceReader,
        sets: Mapping[str, list[Sample]],
        candidates: Sequence[Candidate],
        seed: int,
        share: bool,
    ) -> None:
        self.reader, self.sets, self.candidates, self.seed, self.share = reader, sets, candidates, seed, share
        self._fitted: dict[tuple[str, tuple[Sample, ...]], tuple[System, dict[Sample, float]]] = {}

    def single_systems(self, training_sets: Sequence[str]) -> Iterator[ScoredSet]:
        trainable = [candidate for candidate in self.candidates if candidate.pretrained_on is None]
        for train, test in steps(list(product(training_sets if trainable else (), self.sets)), "Evaluating"):
            training, testing = split(
                self.sets[train], self.sets[test], self.seed, self.share and train != test
            )
            if not _usable(f"{train} on {test}", training, testing):
                continue
            shared = len(people_in(training) & people_in(testing))
            for candidate in trainable:
                scores = self._scores(candidate, training, testing)
                table = "intra" if train == test else "cross"
                yield ScoredSet(table, train, test, candidate.name, candidate.family, testing, scores, shared)
        for candidate, test in product(self.candidates, self.sets):
            if candidate.needs_captures and not all(sample.capture for sample in self.sets[test]):
                tell(f"left out {candidate.name} on {test}: the set names no `captures`")
            elif candidate.pretrained_on is not None:
                testing = without(self.sets[test], candidate.pretrained_on)
                if _usable(f"{candidate.name} on {test}", testing):
                    scores = self._scores(candidate, [], testing)
                    yield ScoredSet(
                        "cross", PRETRAINED, test, candidate.name, candidate.family, testing, scores, 0
                    )

    def fusion(self, train: str, calibrate: str, pairs: Sequence[tuple[str, str]]) -> Iterator[ScoredSet]:
        """Without `pairs`, every two families are fused, each in its best setting on the calibration set."""
        for test in [name for name in self.sets if name not in (train, calibrate)]:
            allowed, testing = split(
                self.sets[train] + self.sets[calibrate], self.sets[test], self.seed, self.share
            )
            kept = set(allowed)
            first_set, second_set = (
                [one for one in self.sets[name] if one in kept] for name in (train, calibrate)
            )
            # A system is nearly always right about its own photos, and would get too much weight for it.
            training, calibration = split(first_set, second_set, self.seed, share=_FUSION_SHARE)
            if not _usable(f"fusion on {test}", training, calibration):
                continue
            by_name = {candidate.name: candidate for candidate in self.candidates}
            named = [(by_name[first], by_name[second]) for first, second in pairs]
            for pair in named or combinations(self._best_of_families(training, calibration), 2):
                name = " + ".join(candidate.name for candidate in pair)
                seen = {person for candidate in pair for person in candidate.pretrained_on or ()}
                fitted_on, unseen = without(calibration, seen), without(testing, seen)
                if _usable(f"{name} on {test}", fitted_on, unseen):
                    known, new = (
                        np.column_stack([self._scores(candidate, training, samples) for candidate in pair])
                        for samples in (fitted_on, unseen)
                    )
                    scores = fuse(known, labels_of(fitted_on), new)
                    shared = len(people_in(allowed) & people_in(unseen))
                    yield ScoredSet(
                        "fusion", f"{train}, then {calibrate}", test, name, name, unseen, scores, shared
                    )

    def _best_of_families(self, training: Sequence[Sample], calibration: Sequence[Sample]) -> list[Candidate]:
        def error(candidate: Candidate) -> float:
            return ErrorCurve.of(self._scores(candidate, training, calibration), labels_of(calibration)).eer

        families = dict.fromkeys(
            one.family for one in self.candidates if one.family != "baseline" and not one.needs_captures
        )
        return [
            min((one for one in self.candidates if one.family == family), key=error) for family in families
        ]

    def _scores(
        self, candidate: Candidate, training: Sequence[Sample], samples: Sequence[Sample]
    ) -> np.ndarray:
        key = (candidate.name, tuple(training) if candidate.pretrained_on is None else ())
        if key not in self._fitted:
            self._fitted[key] = (candidate.make(training), {})
        system, known = self._fitted[key]
        if new := [sample for sample in samples if sample not in known]:
            known.update(zip(new, np.ravel(system.score(self.reader.faces(new))), strict=True))
        return np.array([known[sample] for sample in samples])


def best_scored_sets(scored_sets: Sequence[ScoredSet]) -> list[ScoredSet]:
    """As in the paper, each family's best setting on each test set, which flatters a large family."""
    cells: dict[tuple[str, ...], list[ScoredSet]] = {}
    for scored in scored_sets:
        cells.setdefault((scored.table, scored.train, scored.test, scored.family), []).append(scored)
    return [min(cell, key=lambda scored: (scored.curve.eer, -scored.curve.auc)) for cell in cells.values()]


def _usable(what: str, *parts: Sequence[Sample]) -> bool:
    usable = all(has_both_classes(part) and len(part) > 2 for part in parts)
    if not usable:
        tell(f"left out {what}: once people are kept apart, too few morphs or bona fide photos remain")
    return usable
