"""What all commands share: the common options and the form of a result."""

import argparse
import gc
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from faceward.workflows.options import RunOptions

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


@dataclass(frozen=True)
class Outcome:
    """`data` is printed under --json, and `text` otherwise."""

    data: Any
    text: str
    status: int = 0


def add_command(
    commands: Commands,
    name: str,
    summary: str,
    run: Callable[[argparse.Namespace], Outcome],
    passes_on: bool = False,
) -> argparse.ArgumentParser:
    """A command that `passes_on` gets the arguments that it does not know, --help too, in `passed_on`."""
    parser = commands.add_parser(
        name, help=summary, description=summary, add_help=not passes_on, allow_abbrev=False
    )
    if passes_on:
        parser.set_defaults(passed_on=[])
    parser.add_argument("--json", action="store_true", help="print the result as one JSON document")
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or mps (default: a GPU if any)")
    parser.set_defaults(run=run)
    return parser


def add_finder_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--finder",
        metavar="NAME",
        default="auto",
        help="yunet, dlib, fan, box or the class path of your own (default: yunet, or HOG if it cannot be had)",
    )
    parser.add_argument(
        "--face-models",
        type=Path,
        metavar="DIR",
        help="a folder with model files, used in place of a download",
    )


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace a file that this command did not write"
    )


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Spare the garbage collector PyTorch's countless objects, which cost it a second at start and exit."""
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run_options(args: argparse.Namespace) -> "RunOptions":
    from faceward.workflows.options import RunOptions

    return RunOptions(args.device, args.finder, args.face_models)


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def whole_number(text: str) -> int:
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and {2**31 - 1}")
    return int(text)
