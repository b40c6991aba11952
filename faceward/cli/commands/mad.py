"""`faceward mad fit` and `faceward mad evaluate`."""

import argparse
from dataclasses import asdict, fields
from pathlib import Path

from faceward.cli.commands.detect import describe_band
from faceward.cli.commands.morph import add_people_option, share
from faceward.cli.common import (
    Commands,
    Outcome,
    add_command,
    add_finder_options,
    add_overwrite_option,
    whole_number,
)
from faceward_core.tables import format_table


def add_parser(commands: Commands) -> None:
    summary = "train and evaluate morphing attack detectors"
    actions = commands.add_parser("mad", help=summary, description=summary).add_subparsers(
        metavar="ACTION", required=True
    )

    fit = add_command(actions, "fit", "train and calibrate a detector", run_fit)
    fit.add_argument(
        "datasets", type=Path, nargs="+", metavar="DATASET", help="folders or manifests; morphs are optional"
    )
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the file to write")
    fit.add_argument(
        "--system",
        default="default",
        help="default, differential, differential:recogniser, fourier, lbp, lbp:PATTERN, cnn:NAME, config:FILE;"
        " or, to set thresholds only: shipped, shipped:differential, model:FILE, checkpoint:FILE",
    )
    fit.add_argument(
        "--tools", nargs="+", default=[], metavar="TOOL", help="use only these tools' morphs of the set"
    )
    fit.add_argument(
        "--sittings",
        type=sitting_count,
        metavar="N",
        help="groups of simulated photos; time grows with N (default: the config's)",
    )
    fit.add_argument("--bscer", type=share, help="share of real photos called morphs (default: 0.02)")
    fit.add_argument("--macer", type=share, help="share of morphs called bona fide (default: 0.05)")
    fit.add_argument("--seed", type=whole_number, default=0, help="also chooses the people to calibrate on")
    fit.add_argument(
        "--config", type=Path, help="the training config of a model or checkpoint made with a plug-in"
    )
    add_overwrite_option(fit)
    add_people_option(fit)
    add_finder_options(fit)

    evaluate = add_command(
        actions, "evaluate", "run the paper's protocols: tables, score files, DET plots", run_evaluate
    )
    evaluate.add_argument(
        "config", type=Path, metavar="CONFIG", help="a YAML file, or a name such as morph/tables/quick"
    )
    evaluate.add_argument("-o", "--output", type=Path, metavar="DIR", help="instead of the config's `output`")
    add_overwrite_option(evaluate)


def sitting_count(text: str) -> int:
    if not 2 <= int(text) <= 100_000:
        raise argparse.ArgumentTypeError(f"{text} is not between 2 and 100000")
    return int(text)


def run_fit(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.mad_fit import FitOptions, fit_detector
    from faceward_core.progress import tell

    options = FitOptions(**{field.name: getattr(args, field.name) for field in fields(FitOptions)})
    card = fit_detector(args.datasets, args.output, options, args.device)
    for weakness in card.weaknesses:
        tell(f"faceward: warning: too few photos: {weakness}")
    done = (
        f"Trained on {len(card.training_people)} people. On {card.calibration_people} others,"
        if options.trains
        else f"Nothing was trained: only the thresholds were set, on {card.calibration_people} people. On them,"
    )
    lines = [
        f"{done} the EER is {card.calibration.eer:.1%}.",
        *map(describe_band, card.calibration.bands),
        f"Wrote {args.output}",
    ]
    return Outcome(
        {"model": args.output, "trained": options.trains, "warnings": card.weaknesses, **asdict(card)},
        "\n".join(lines),
    )


def run_evaluate(args: argparse.Namespace) -> Outcome:
    from faceward.workflows.mad_evaluate import evaluate_systems
    from faceward_core.report.morph_tables import HEADER, notes, tables

    results = evaluate_systems(args.config, args.output, args.device, overwrite=args.overwrite)
    parts = [f"{title}\n\n{format_table(HEADER, rows)}" for title, rows in tables(results).items() if rows]
    return Outcome(results, "\n\n".join([*parts, "\n".join(notes(results)), f"Wrote {results['report']}"]))
