"""Judge photos one by one. A photo that cannot be judged is a result, and the others go on."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from faceward_core.devices import pick_device
from faceward_core.errors import InputError
from faceward_core.files import check_output, write_text
from faceward_core.media.photos import find_photos
from faceward_core.morph.calibration import Band
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import read_face
from faceward_core.morph.systems.default import DefaultSystem
from faceward_core.progress import steps
from faceward_core.report.morph_evidence import evidence_pictures
from faceward_core.report.page import render

# The page holds its pictures, about 100 kB a photo, so only the most suspect photos get them.
MAX_ILLUSTRATED = 100


@dataclass(frozen=True)
class Finding:
    """`verdict` is morph, bona_fide, unsure or error. `band` holds the thresholds and their error rates."""

    path: str
    score: float | None
    verdict: str
    reason: str | None
    band: Band | None

    def as_json(self) -> dict[str, Any]:
        result = asdict(self)
        band = result.pop("band")
        return {
            **result,
            "calibration": band and {name: value for name, value in band.items() if name != "ranges"},
        }


def detect_morphs(
    photos: Sequence[Path], model: Path | None = None, report: Path | None = None, device: str = "auto"
) -> list[Finding]:
    paths = list(_expand(photos))
    if report:
        check_output(report / "report.html", [*paths, *([model] if model else [])])
    detector = Detector.load(model, pick_device(device))
    findings = [judge_photo(detector, path) for path in steps(paths, "Judging")]
    if report:
        _write_report(report / "report.html", detector, paths, findings)
    return findings


def judge_photo(detector: Detector, path: Path) -> Finding:
    # A name that is not valid text could be neither printed nor put in the report.
    name = str(path).encode(errors="replace").decode()
    try:
        if path.is_dir():
            raise InputError(path, "the folder holds no photos")
        judgement = detector.judge(read_face(path))
    except InputError as error:
        return Finding(name, None, "error", error.cause, None)
    return Finding(name, judgement.score, judgement.verdict, judgement.reason, judgement.band)


def _expand(photos: Sequence[Path]) -> Iterator[Path]:
    for path in photos:
        yield from (path.is_dir() and find_photos(path)) or [path]


def _write_report(page: Path, detector: Detector, paths: list[Path], findings: list[Finding]) -> None:
    ranked = sorted(
        zip(paths, findings, strict=True), key=lambda pair: 1 if pair[1].score is None else -pair[1].score
    )
    entries = [
        (
            finding,
            evidence_pictures(detector.system, read_face(path))
            if finding.band and rank < MAX_ILLUSTRATED
            else [],
        )
        for rank, (path, finding) in enumerate(steps(ranked, "Drawing the evidence"))
    ]
    write_text(
        page,
        render(
            "morph_evidence.html",
            entries=entries,
            card=detector.card,
            has_map=isinstance(detector.system, DefaultSystem),
            limit=MAX_ILLUSTRATED,
        ),
    )
