"""`faceward detect`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from faceward.cli.common import Commands, Outcome, add_command, add_finder_options, add_overwrite_option
from faceward_core.tables import format_table

if TYPE_CHECKING:
    from faceward_core.morph.calibration import Band


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "detect", "tell whether portraits are morphs", run)
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO", help="photos, or folders of them")
    parser.add_argument("--model", type=Path, help="from `faceward mad fit` (default: the shipped detector)")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write DIR/report.html with the evidence")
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
    from faceward.workflows.detect import detect_morphs
    from faceward_core.progress import tell

    options = {name: getattr(args, name) for name in ("config", "finder", "face_models", "overwrite")}
    findings = detect_morphs(args.photos, args.model, args.report, args.device, **options)
    failed = [finding for finding in findings if finding.verdict == "error"]
    for finding in failed:
        tell(f"faceward: error: {finding.path}: {finding.reason}")
    rows = [
        [one.path, one.verdict, "" if one.score is None else f"{one.score:.3f}", one.reason or ""]
        for one in findings
    ]
    used = {describe_band(finding.band) for finding in findings if finding.band}
    parts = [format_table(["Photo", "Verdict", "Score", "Reason"], rows), *sorted(used)]
    if used:
        parts.append("Morphs from a camera unlike the calibration's can pass more often than that.")
    if args.report:
        parts.append(f"Wrote {args.report / 'report.html'}")
    return Outcome([finding.as_json() for finding in findings], "\n\n".join(parts), 1 if failed else 0)
