"""The entry point: parse, run one command, print its result or one line of error."""

import argparse
import importlib
import json
import pkgutil
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from faceward.cli import commands
from faceward_core.errors import InputError, UsageError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faceward", description="Protect videos against face swapping, and detect morphed portraits."
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args, others = parser.parse_known_args(argv)
    if "passed_on" in args:
        args.passed_on = others
    elif others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    # A kill unwinds like Ctrl-C, which removes partial outputs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Libraries print, and stdout must hold the JSON document alone.
        with redirect_stdout(sys.stderr if args.json else sys.stdout):
            outcome = args.run(args)
    except InputError as error:
        return _fail(str(error), 1)
    except UsageError as error:
        return _fail(str(error), 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    print(json.dumps(outcome.data, indent=2, default=str, allow_nan=False) if args.json else outcome.text)
    return outcome.status


def _fail(message: str, status: int) -> int:
    print(f"faceward: error: {message}", file=sys.stderr)
    return status
