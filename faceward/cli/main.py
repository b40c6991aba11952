"""The entry point: parse, run one command, print its result or one line of error."""

import argparse
import importlib
import io
import json
import os
import pkgutil
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import faceward
from faceward.cli import commands
from faceward_core.errors import InputError, UsageError

_NO_MEMORY = r"(?i)out of memory|allocate memory|not enough memory|bad_alloc"


class _ShowVersion(argparse.Action):
    """Unlike argparse's own, it looks the version up only when asked, which keeps --help quick."""

    def __call__(self, parser: argparse.ArgumentParser, *args: Any, **kwargs: Any) -> None:
        print(f"faceward {faceward.__version__}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faceward", description="Protect videos against face swapping, and detect morphed portraits."
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # Before PyTorch is imported: what Apple's GPUs cannot do then runs on the CPU.
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    args, others = parser.parse_known_args(argv)
    if "passed_on" in args:
        args.passed_on = others
    elif others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    # A kill or a closed terminal unwinds like Ctrl-C, which removes partial outputs. Under nohup it goes on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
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
    except (MemoryError, RuntimeError) as error:
        # PyTorch has no type of its own for this on the CPU, nor have dlib and ONNX Runtime.
        if not isinstance(error, MemoryError) and not re.search(_NO_MEMORY, str(error)):
            raise
        return _fail("out of memory; close other programs, or use a smaller input, batch or network", 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    print(json.dumps(outcome.data, indent=2, default=str, allow_nan=False) if args.json else outcome.text)
    return outcome.status


def _fail(message: str, status: int) -> int:
    print(f"faceward: error: {message}", file=sys.stderr)
    return status
