"""`faceward demo`."""

import argparse
from pathlib import Path

from faceward.cli.commands.evaluate import present
from faceward.cli.common import (
    Commands,
    Outcome,
    add_command,
    add_finder_options,
    add_overwrite_option,
    run_options,
)


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands, "demo", "protect a built-in clip and show what a face swap makes of it", run
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("faceward-demo"), metavar="DIR")
    parser.add_argument(
        "--preset", choices=["draft", "standard"], default="standard", help="draft only tries the code"
    )
    add_overwrite_option(parser)
    add_finder_options(parser)


def run(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.demo import demo

    return present(demo(args.output, args.preset, run_options(args), args.overwrite), args.output)
