"""`faceward sweep`."""

import argparse
from pathlib import Path

from faceward.cli.common import Commands, Outcome, add_command, add_overwrite_option, whole_number
from faceward_core.files import check_output, marked, write_shared_text


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "sweep", "run a wandb sweep file without a server, and rank its runs", run)
    parser.epilog = "Other options, such as --data.a=talk.mp4, are passed to every run."
    parser.set_defaults(passed_on=[])
    parser.add_argument("config", metavar="CONFIG", help="a file, or sweeps/ogan or sweeps/morph")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: faceward-sweep-NAME")
    parser.add_argument(
        "--run", type=whole_number, action="append", dest="only", metavar="N", help="only this run"
    )
    parser.add_argument(
        "--slurm",
        nargs="*",
        type=_sbatch_option,
        metavar="KEY=VALUE",
        help="submit a job array with these sbatch options",
    )
    add_overwrite_option(parser)


def _sbatch_option(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    if not (key and value):
        raise argparse.ArgumentTypeError(f"{text} is not KEY=VALUE")
    return key, value


def run(args: argparse.Namespace) -> Outcome:
    from faceward.training.sweep import Sweep

    output = args.output or Path(f"faceward-sweep-{Path(args.config).stem}")
    device = [] if args.device == "auto" else [f"--device={args.device}"]
    sweep = Sweep(args.config, output, [*args.passed_on, *device])
    check_output(output / "ranking.md", overwrite=args.overwrite, is_ours=marked(r"^\| Run +\|"))
    if args.slurm is None:
        sweep.run_here(args.only)
    else:
        sweep.run_on_slurm(dict(args.slurm), args.only)
    write_shared_text(output / "ranking.md", lambda: sweep.table() + "\n")
    ranking = sweep.ranking()
    failed = any(row["value"] is None for row in ranking if not args.only or row["run"] in args.only)
    return Outcome(ranking, sweep.table(), int(failed))
