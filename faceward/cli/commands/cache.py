"""`faceward cache clear`."""

import argparse

from faceward.cli.common import Commands, Outcome, add_command


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "cache", "delete cached faces and models", run)
    parser.add_argument("action", choices=["clear"])


def run(args: argparse.Namespace) -> Outcome:
    from faceward_core.cache import cache_root, clear_cache

    freed = clear_cache()
    return Outcome(
        {"folder": cache_root(), "bytes": freed}, f"Deleted {freed / 1e6:.1f} MB from {cache_root()}"
    )
