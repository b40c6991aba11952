"""Judge files. One that cannot be judged is a result, and the others go on."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from faceward.workflows.detect_report import is_report, reference_faces, write_report
from faceward.workflows.examiner import Earlier, Examiner, Task, finished
from faceward_core.errors import UsageError
from faceward_core.files import as_paths, check_input, check_output
from faceward_core.media.documents import DOCUMENT_SUFFIXES, name_of
from faceward_core.media.photos import expand_folders
from faceward_core.morph.captures import read_pairs
from faceward_core.morph.findings import Finding
from faceward_core.morph.results_sheet import is_results_sheet, open_sheet
from faceward_core.progress import steps, tell


class _Case(NamedTuple):
    photo: Path
    live: Path | None
    is_judged: bool = True


def detect_morphs(
    photos: str | Path | Sequence[str | Path] = (),
    model: str | Path | None = None,
    report: str | Path | None = None,
    device: str = "auto",
    *,
    live: str | Path | None = None,
    pairs: str | Path | None = None,
    csv: str | Path | None = None,
    reference: str | Path | None = None,
    config: str | Path | None = None,
    finder: str = "auto",
    face_models: str | Path | None = None,
    overwrite: bool = False,
    with_skipped: bool = False,
) -> list[Finding]:
    """A finding for each portrait, also those that an earlier run left in `csv`.

    `live` is a capture to compare all photos with, and `pairs` a CSV of photos and their captures. The report
    shows `reference` as its genuine photo. `config` names the plug-in that `model` was trained with.
    A folder's other files are named on stderr, or `with_skipped` get a finding each.
    """
    page, sheet_path = Path(report, "report.html") if report else None, Path(csv) if csv else None
    if page and sheet_path and sheet_path.resolve() in (page.resolve(), page.parent.resolve()):
        raise UsageError("the spreadsheet and the report need names of their own")
    outputs = {path: ours for path, ours in ((page, is_report), (sheet_path, is_results_sheet)) if path}
    own_files = [path for path, is_ours in outputs.items() if path.is_file() and is_ours(path)]
    cases = _cases(as_paths(photos), live, pairs, own_files)
    inputs = [path for case in cases if case.is_judged for path in (case.photo, case.live) if path]
    inputs += [Path(name) for name in (model, pairs, reference, config) if name]
    for output, is_ours in outputs.items():
        check_output(output, inputs, overwrite=overwrite, is_ours=is_ours)
    examiner = Examiner(model, device, config=config, finder=finder, face_models=face_models)
    loaded = examiner.loaded(with_capture=live is not None or bool(pairs))
    references = reference_faces(examiner, reference) if page else []
    findings: list[Finding] = []
    with (
        open_sheet(sheet_path, loaded.name, loaded.detector.card.calibration)
        if sheet_path
        else nullcontext() as sheet
    ):
        if sheet and sheet.files:
            tell(f"{sheet_path} has the results of {sheet.files} files, which are not judged again.")

        def keep(finding: Finding) -> None:
            findings.append(finding)
            if sheet and not sheet.earlier(finding):
                sheet.add(finding)

        earlier: Earlier = sheet.earlier if sheet else lambda finding: None
        examiner.run(
            (task for case in steps(cases, "Judging") for task in _tasks(examiner, case, earlier)), keep
        )
    if page:
        write_report(page, examiner, loaded, findings, references, {name_of(path): path for path in inputs})
    if with_skipped:
        return findings
    for finding in findings:
        if finding.verdict == "skipped":
            tell(f"faceward: skipped {finding.path}: {finding.reason}")
    return [finding for finding in findings if finding.verdict != "skipped"]


def _cases(
    photos: list[Path], live: str | Path | None, pairs: str | Path | None, own_files: list[Path]
) -> list[_Case]:
    if pairs:
        if photos or live:
            raise UsageError("a list of pairs names its own photos and captures; give it alone")
        return [_Case(*pair) for pair in read_pairs(Path(pairs))]
    # An empty name, as from a variable that is not set, must not turn a comparison into none.
    capture = None if live is None else Path(live)
    if capture:
        check_input(capture)
    # The capture, and what an earlier run wrote, may lie among the photos.
    apart = [*own_files, *([capture] if capture and capture not in photos else [])]
    return [
        _Case(path, capture, wanted)
        for path, wanted in expand_folders(photos, DOCUMENT_SUFFIXES)
        if not any(path.name == one.name and path.resolve() == one.resolve() for one in apart)
    ]


def _tasks(examiner: Examiner, case: _Case, earlier: Earlier) -> Iterator[Task]:
    is_folder = case.photo.is_dir()
    if case.is_judged and not is_folder:
        yield from examiner.tasks(case.photo, case.live, earlier)
        return
    if case.is_judged:
        finding = Finding(name_of(case.photo), reason="the folder holds no photos, or may not be read")
    else:
        reason = "a link to a folder, which is not followed" if is_folder else "not named as a photo or a PDF"
        finding = Finding(name_of(case.photo), verdict="skipped", reason=reason)
    yield finished(earlier(finding) or [finding])
