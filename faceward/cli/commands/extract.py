"""`faceward extract`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from faceward.cli.common import Commands, Outcome, add_command, add_finder_options, run_options
from faceward_core.errors import UsageError


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "extract", "write aligned face crops, masks and landmarks", run)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="videos, photos or folders of them")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )
    parser.add_argument("--size", type=int, default=256, help="a crop's side in pixels (default: 256)")
    parser.add_argument(
        "--coverage", type=float, default=0.7, help="the face's share of that side (default: 0.7)"
    )
    add_finder_options(parser)


def run(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.extract import extract_faces
    from faceward_core.faces.alignment import Framing

    try:
        framing = Framing(args.size, args.coverage)
    except ValueError as error:
        raise UsageError(str(error)) from error
    result = extract_faces(args.inputs, args.output, framing, run_options(args))
    lines = [f"Wrote {result.faces} faces to {result.output}, found with {result.finder}."]
    for source, tracks in result.tracks.items():
        lines += [
            f"  {source} track {t.track}: {t.start:.2f}-{t.end:.2f} s, {t.width} px wide at {t.position}"
            for t in tracks
        ]
    lines += [f"  {photo}: no face found" for photo in result.photos_without_face]
    return Outcome(asdict(result), "\n".join(lines))
