"""Judge photos one by one. A photo that cannot be judged is a result, and the others go on."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from faceward_core.devices import pick_device
from faceward_core.errors import InputError
from faceward_core.faces.detection import FaceFinder
from faceward_core.faces.finders import make_finder
from faceward_core.files import as_paths, check_output, marked, write_text
from faceward_core.media.photos import find_photos
from faceward_core.morph.calibration import Band
from faceward_core.morph.detector import Detector
from faceward_core.morph.faces import read_face
from faceward_core.morph.systems.default import DefaultSystem
from faceward_core.progress import steps
from faceward_core.report.page import render

# The page holds its pictures, about 100 kB a photo, so only the most suspect photos get them.
MAX_ILLUSTRATED = 100
_is_our_report = marked("<title>faceward: Morph check")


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
    photos: str | Path | Sequence[str | Path],
    model: str | Path | None = None,
    report: str | Path | None = None,
    device: str = "auto",
    *,
    config: str | Path | None = None,
    finder: str = "auto",
    face_models: str | Path | None = None,
    overwrite: bool = False,
) -> list[Finding]:
    """`config` names the plug-in that `model` was trained with."""
    paths, model = list(_expand(as_paths(photos))), Path(model) if model else None
    if report:
        page = Path(report) / "report.html"
        check_output(page, [*paths, *as_paths(model)], overwrite=overwrite, is_ours=_is_our_report)
    place = pick_device(device)
    detector, face_finder = (
        load_detector(model, place, as_paths(config)),
        make_finder(finder, face_models, str(place)),
    )
    findings = [judge_photo(detector, path, face_finder) for path in steps(paths, "Judging")]
    if report:
        _write_report(page, detector, face_finder, paths, findings)
    return findings


def load_detector(model: Path | None, device: torch.device, configs: Sequence[str | Path] = ()) -> Detector:
    if not configs:
        return Detector.load(model, device)
    from faceward.training.jobs import Job  # Lightning takes seconds to import

    networks = [getattr(Job(config, 0).build("model"), "network", None) for config in configs]
    return Detector.load(model, device, [network for network in networks if network is not None])


def judge_photo(detector: Detector, path: Path, finder: FaceFinder | None = None) -> Finding:
    # A name that is not valid text could be neither printed nor put in the report.
    name = str(path).encode(errors="replace").decode()
    try:
        if path.is_dir():
            raise InputError(path, "the folder holds no photos")
        judgement = detector.judge(read_face(path, finder))
    except InputError as error:
        return Finding(name, None, "error", error.cause, None)
    return Finding(name, judgement.score, judgement.verdict, judgement.reason, judgement.band)


def _expand(photos: Sequence[Path]) -> Iterator[Path]:
    for path in photos:
        yield from (path.is_dir() and find_photos(path)) or [path]


def _write_report(
    page: Path, detector: Detector, finder: FaceFinder, paths: list[Path], findings: list[Finding]
) -> None:
    from faceward_core.report.morph_evidence import evidence_pictures

    ranked = sorted(
        zip(paths, findings, strict=True), key=lambda pair: 1 if pair[1].score is None else -pair[1].score
    )
    entries = [
        (
            finding,
            evidence_pictures(detector.system, read_face(path, finder))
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
