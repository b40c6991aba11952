"""The page of `detect`: a summary, and a sheet of evidence for each of the most suspect portraits."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from faceward.workflows.examiner import Examiner, Loaded
from faceward_core.errors import InputError
from faceward_core.files import marked, write_text
from faceward_core.media.documents import Document, open_document
from faceward_core.morph.faces import Face
from faceward_core.morph.findings import VERDICTS, Finding, totals
from faceward_core.progress import steps, tell

# The page holds its pictures, about 200 kB a case, and a browser is slow to sort a longer table.
MAX_CASES, MAX_LISTED = 100, 5000
is_report = marked("<title>faceward: Morph check")


def reference_faces(examiner: Examiner, reference: str | Path | None) -> list[Face]:
    """The user's genuine photo, or else the built-in portraits."""
    from matplotlib.cbook import get_sample_data
    from skimage.data import astronaut

    sources = (
        [reference] if reference else [get_sample_data("grace_hopper.jpg", asfileobj=False), astronaut()]
    )
    return [examiner.only_portrait(open_document(source)).face for source in sources]


def write_report(
    page: Path,
    examiner: Examiner,
    loaded: Loaded,
    findings: Sequence[Finding],
    references: Sequence[Face],
    paths: Mapping[str, Path],
) -> None:
    """`paths` has the file for each name in the findings."""
    from faceward_core.report.morph_evidence import MAP_LEVELS, Evidence, evidence_for
    from faceward_core.report.page import render

    def unchanged(name: str, sha256: str | None) -> Document:
        if (document := open_document(paths[name])).sha256 != sha256:
            raise InputError(name, "has changed since it was judged")
        return document

    def evidence(finding: Finding) -> Evidence:
        portraits = examiner.portraits(unchanged(finding.path, finding.sha256), finding.page)
        if len(portraits) != finding.portraits:
            raise InputError(finding.path, "was judged with another face finder")
        capture = (
            examiner.only_portrait(unchanged(finding.live, finding.live_sha256)) if finding.live else None
        )
        return evidence_for(loaded.detector.system, portraits[finding.portrait - 1], capture, references)

    listed = sorted(findings, key=lambda one: (VERDICTS.index(one.verdict), -(one.score or 0)))[:MAX_LISTED]
    cases = {}
    for row in steps([row for row, one in enumerate(listed) if one.band][:MAX_CASES], "Drawing the evidence"):
        try:
            cases[row] = evidence(listed[row])
        except InputError as error:
            tell(f"The report has no pictures of {error}")
    values = {"totals": totals(findings), "listed": listed, "cases": cases}
    write_text(
        page, render("morph_evidence.html", card=loaded.detector.card, levels=MAP_LEVELS.values(), **values)
    )
