"""`faceward evaluate`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from faceward.cli.common import (
    Commands,
    Outcome,
    add_command,
    add_finder_options,
    add_overwrite_option,
    run_options,
    whole_number,
)
from faceward_core.tables import format_table

if TYPE_CHECKING:
    from faceward_core.forgery.results import Evaluation

THOROUGH_SEEDS = 3


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", "play the forger, and show whether a protection holds", run)
    parser.add_argument("original", metavar="ORIGINAL")
    parser.add_argument("protected", type=Path, metavar="PROTECTED", help="from faceward or any other tool")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: faceward-report-NAME")
    parser.add_argument("--target", metavar="PATH", help="the face to swap in (default: nobody real)")
    parser.add_argument(
        "--swaps",
        nargs=2,
        default=[],
        metavar=("CLEAN_SWAP", "PROTECTED_SWAP"),
        help="score another tool's swaps of the two videos, and train nothing",
    )
    parser.add_argument(
        "--footage", nargs="+", default=[], metavar="PATH", help="unprotected video that the forger also has"
    )
    parser.add_argument(
        "--thorough",
        action="store_true",
        help="3 seeds, 2 pretrained swappers, and forgers trained on the controls",
    )
    parser.add_argument(
        "--seeds", type=whole_number, metavar="N", help="how many forgers of each kind (default: 1)"
    )
    parser.add_argument(
        "--track", type=whole_number, metavar="N", help="measure only this track (default: each main person)"
    )
    parser.add_argument(
        "--frames", type=whole_number, default=100, metavar="N", help="of the first stretch (default: 100)"
    )
    parser.add_argument(
        "--forger", default="swap/forger", metavar="CONFIG", help="the forger's training config"
    )
    add_overwrite_option(parser)
    parser.add_argument(
        "--route", action="append", help="only this route besides upload, by name or class path; repeatable"
    )
    add_finder_options(parser)


def run(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.evaluate import Trial, evaluate

    trial = Trial(
        target=args.target,
        footage=args.footage,
        seeds=range(args.seeds if args.seeds is not None else THOROUGH_SEEDS if args.thorough else 1),
        architectures=("judge", "developer") if args.thorough else (),
        train_on_controls=args.thorough,
        config=args.forger,
        track=args.track,
        frames=args.frames,
        swaps=args.swaps,
        routes=args.route or Trial.routes,
    )
    output = args.output or Path(f"faceward-report-{args.protected.stem}")
    return present(
        evaluate(args.original, args.protected, output, trial, run_options(args), args.overwrite), output
    )


def present(result: "Evaluation", output: Path) -> Outcome:
    from faceward.workflows.evaluate import as_json

    tables = [f"{title}\n{format_table(*table)}" for title, table in result.tables().items()]
    report = output / "report.html"
    # A terminal shows the end of the output, so the verdict comes last there.
    text = "\n\n".join([*tables, result.scope, result.verdict, f"See {report}"])
    return Outcome(as_json(result) | {"report": report}, text)
