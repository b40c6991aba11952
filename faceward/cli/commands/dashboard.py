"""`faceward dashboard`."""

import argparse

from faceward.cli.common import Commands, Outcome, add_command
from faceward_core.errors import InputError


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "dashboard", "save a dashboard for one kind of training to wandb", run)
    parser.add_argument("kind", choices=["swap", "ogan", "morph"], help="ogan is for every protection")
    parser.add_argument("--entity", required=True, help="your wandb user or team")
    parser.add_argument("--project", default="faceward")


def run(args: argparse.Namespace) -> Outcome:
    from faceward.training.dashboards import dashboard

    workspace = dashboard(args.kind, args.entity, args.project)
    try:
        url = workspace.save().url
    except Exception as error:  # wandb's errors from the server share no base class
        raise InputError(
            f"{args.entity}/{args.project}", f"wandb refused: {' '.join(str(error).split())}"
        ) from error
    return Outcome({"url": url}, url)
