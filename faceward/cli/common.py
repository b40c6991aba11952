"""What all commands share: the common options and the form of a result."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


@dataclass(frozen=True)
class Outcome:
    """`data` is printed under --json, and `text` otherwise."""

    data: Any
    text: str
    status: int = 0


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], Outcome]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON document")
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or mps (default: a GPU if any)")
    parser.set_defaults(run=run)
    return parser


def add_finder_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--finder",
        choices=["auto", "dlib", "fan", "box"],
        default="auto",
        help="how faces are found (default: dlib if its landmark predictor is at hand, else box)",
    )
    parser.add_argument("--face-models", type=Path, metavar="DIR", help="a folder with the finder's model files")


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def whole_number(text: str) -> int:
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and {2**31 - 1}")
    return int(text)


def format_table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table that also lines up in a terminal."""
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
