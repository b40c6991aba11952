"""`faceward morph`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from faceward.cli.common import Commands, Outcome, add_command, add_finder_options, whole_number
from faceward_core.tables import format_table


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands, "morph", "make a labelled research set of morphs from bona fide photos", run
    )
    parser.add_argument("photos", type=Path, metavar="PHOTOS_DIR", help="searched recursively")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )
    parser.add_argument(
        "--landmark",
        type=whole_number,
        metavar="N",
        help="pairs that each give a whole and a spliced morph (default: two a person)",
    )
    parser.add_argument(
        "--deep", type=whole_number, default=60, metavar="N", help="deep morphs (default: 60)"
    )
    parser.add_argument("--alpha", type=share, default=0.5, help="the second person's share (default: 0.5)")
    parser.add_argument("--quality", type=jpeg_quality, default=95, help="of all JPEG files (default: 95)")
    parser.add_argument(
        "--autoencoder",
        default="stabilityai/sd-vae-ft-mse",
        metavar="NAME",
        help="a diffusers AutoencoderKL on Hugging Face or in a folder (default: %(default)s)",
    )
    parser.add_argument("--seed", type=whole_number, default=0)
    add_people_option(parser)
    add_finder_options(parser)


def add_people_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--people-by",
        choices=["auto", "name", "folder", "file"],
        default="auto",
        help="without a manifest, a person is the start of a PERSON_VIEW name (default), a folder, or a file",
    )


def share(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def jpeg_quality(text: str) -> int:
    if not 1 <= int(text) <= 100:
        raise argparse.ArgumentTypeError(f"{text} is not between 1 and 100")
    return int(text)


def run(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.morph import make_morphs

    names = [
        "landmark",
        "deep",
        "alpha",
        "quality",
        "autoencoder",
        "people_by",
        "finder",
        "face_models",
        "seed",
    ]
    made = make_morphs(
        args.photos, args.output, device=args.device, **{name: getattr(args, name) for name in names}
    )
    rows = [
        [tool, str(count), str(made.match_both[tool]) if made.match_both else "no recogniser"]
        for tool, count in made.morphs.items()
    ]
    summary = f"{made.bona_fide} bona fide photos of {made.people} people, {len(made.left_out)} left out"
    table = format_table(["Tool", "Morphs", "Match both people"], rows)
    return Outcome(asdict(made), f"{summary}\n\n{table}\n\nWrote {made.manifest}")
