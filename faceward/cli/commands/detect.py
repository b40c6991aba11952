"""`faceward detect`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from faceward.cli.common import Commands, Outcome, add_command, add_finder_options, add_overwrite_option
from faceward_core.errors import UsageError
from faceward_core.tables import format_table

if TYPE_CHECKING:
    from faceward_core.morph.calibration import Band
    from faceward_core.morph.findings import Finding

_OPTIONS = ("live", "pairs", "csv", "reference", "config", "finder", "face_models", "overwrite")
# Beside a spreadsheet, a longer table would only push the totals out of sight.
_MAX_ROWS_BESIDE_CSV = 100


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "detect", "tell whether portraits are morphs", run)
    parser.add_argument(
        "photos", type=Path, nargs="*", metavar="PHOTO", help="photos, PDFs, or folders of them"
    )
    parser.add_argument("--live", type=Path, metavar="CAPTURE", help="a trusted new picture of the person")
    parser.add_argument("--pairs", type=Path, metavar="FILE", help="a CSV with the columns photo and live")
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="add the results to FILE as they come; a stopped run goes on"
    )
    parser.add_argument("--report", type=Path, metavar="DIR", help="write DIR/report.html with the evidence")
    parser.add_argument(
        "--reference", type=Path, metavar="PHOTO", help="a genuine photo from your equipment, for the report"
    )
    parser.add_argument("--model", type=Path, help="from `faceward mad fit` (default: the shipped detector)")
    parser.add_argument("--config", type=Path, help="the training config of a model made with a plug-in")
    add_overwrite_option(parser)
    add_finder_options(parser)


def describe_band(band: "Band") -> str:
    return (
        f"Faces from {band.narrowest:.0f} pixels wide: morph from {band.morph_from:.3f}, "
        f"bona fide below {band.bona_fide_below:.3f}. In calibration, {band.bona_fide_accused:.1%} of "
        f"{band.bona_fide_photos} bona fide photos were called morphs, "
        f"and {band.morphs_passed:.1%} of {band.morphs} morphs bona fide."
    )


def run(args: argparse.Namespace) -> Outcome:
    if not (args.photos or args.pairs):
        raise UsageError("name a photo or a folder, or a list with --pairs")
    from faceward.workflows.detect import detect_morphs
    from faceward_core.progress import tell

    options = {name: getattr(args, name) for name in _OPTIONS}
    # Programs that read the JSON take every entry for a photo.
    options["with_skipped"] = not args.json
    findings = detect_morphs(args.photos, args.model, args.report, args.device, **options)
    failed = [finding for finding in findings if finding.verdict == "error"]
    for finding in failed:
        tell(f"faceward: error: {finding.place}: {finding.reason}")
    parts = [] if args.csv and len(findings) > _MAX_ROWS_BESIDE_CSV else [_table(findings, bool(args.pairs))]
    if used := {describe_band(finding.band) for finding in findings if finding.band}:
        parts += [
            *sorted(used),
            "Morphs from a camera unlike the calibration's can pass more often than that.",
        ]
    if any(finding.band and finding.live and finding.same_person is None for finding in findings):
        parts.append(
            "Whether photo and capture show one person was not checked: dlib's recogniser could not be had."
        )
    parts += [f"Wrote {path}" for path in (args.csv, args.report and args.report / "report.html") if path]
    text = "\n\n".join([*parts, _totals(findings)])
    return Outcome([finding.as_json() for finding in findings], text, 1 if failed else 0)


def _table(findings: list["Finding"], with_captures: bool) -> str:
    rows = [
        [
            one.place,
            *[one.live or ""] * with_captures,
            one.verdict,
            one.shown_score,
            one.reason or "",
        ]
        for one in findings
    ]
    return format_table(["Photo", *["Capture"] * with_captures, "Verdict", "Score", "Reason"], rows)


def _totals(findings: list["Finding"]) -> str:
    from faceward_core.morph.findings import totals

    counts = ", ".join(f"{count} {verdict}" for verdict, count in totals(findings).items())
    strangers = sum(finding.same_person is False for finding in findings)
    return f"Total {len(findings)}: {counts}." + f" Not the person in the capture: {strangers}." * bool(
        strangers
    )
