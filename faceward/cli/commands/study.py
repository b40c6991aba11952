"""`faceward study`."""

import argparse
import os
from pathlib import Path

from faceward.cli.common import (
    Commands,
    Outcome,
    add_command,
    add_finder_options,
    add_overwrite_option,
    run_options,
    whole_number,
)


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "study", "rerun the OGAN paper's tables", run)
    parser.add_argument("config", metavar="CONFIG", help="a file, or study/cpu or study/paper")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: faceward-study-NAME")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("FACEWARD_DATA", "."),
        metavar="DIR",
        help="what the config's paths are relative to (default: FACEWARD_DATA, or this folder)",
    )
    parser.add_argument(
        "--cell",
        type=whole_number,
        action="append",
        metavar="N",
        help="run only this cell, as in a job array",
    )
    parser.add_argument("--list", action="store_true", help="list the cells and run nothing")
    add_overwrite_option(parser)
    add_finder_options(parser)


def run(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.study import Study

    output = args.output or Path(f"faceward-study-{Path(args.config).stem}")
    study = Study(args.config, args.data, output, run_options(args), args.overwrite)
    if args.list:
        names = [cell.name for cell in study.cells]
        return Outcome(names, "\n".join(f"{number} {name}" for number, name in enumerate(names)))
    result = study.run(args.cell)
    return Outcome(
        result,
        f"{result['tables']}\n\n{result['finished']} of {result['cells']} cells are finished in {output}.",
    )
