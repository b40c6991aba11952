"""`faceward protect`."""

import argparse
import shlex
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faceward.cli.commands.faces import add_choice_options, choice, default_page, describe_faces
from faceward.cli.common import (
    Commands,
    Outcome,
    add_command,
    add_finder_options,
    add_overwrite_option,
    lasting_imports,
    positive_number,
    run_options,
    whole_number,
)
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.head_start import head_start

if TYPE_CHECKING:
    from faceward.workflows.protect import Protected


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "protect", "perturb a video so that face swaps of it shake", run)
    parser.add_argument("video", type=Path, metavar="VIDEO", help="a video, or a folder of videos")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="a file, or a folder for a folder"
    )
    parser.add_argument(
        "--method",
        help="quiver (the default), tremor, ogan, distorting, noise, edges, or the YAML file of a protection",
    )
    parser.add_argument(
        "--epsilon",
        type=positive_number,
        metavar="N",
        help="strength; for the paper's methods, in levels of 255 (default: 2)",
    )
    parser.add_argument(
        "--preset",
        choices=["draft", "standard", "tuned", "paper"],
        default="standard",
        help="tuned trains quiver on this video, which is often stronger. For the other methods, draft takes "
        "seconds and protects little, standard takes minutes, and paper needs a GPU",
    )
    parser.add_argument(
        "--footage", nargs="+", default=[], metavar="PATH", help="more video of the same person, for training"
    )
    parser.add_argument(
        "--target", metavar="PATH", help="person B, for training (default: a built-in portrait)"
    )
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="a protection or a swapper from train.py"
    )
    add_choice_options(parser)
    parser.add_argument(
        "--report",
        type=Path,
        nargs="?",
        const=True,
        metavar="PAGE",
        help="also write the page of `faceward faces` (default: NAME-faces.html in this folder)",
    )
    parser.add_argument("--seed", type=whole_number, default=0, metavar="N")
    parser.add_argument(
        "--crf", type=int, choices=range(1, 52), metavar="N", help="quality, lower is better (default: 14)"
    )
    parser.add_argument(
        "--keep-location",
        action="store_true",
        help="keep tags and subtitles that say where the video was shot",
    )
    parser.add_argument("--again", action="store_true", help="protect a video that is already protected")
    parser.add_argument("--yes", action="store_true", help="do not ask before a run of over an hour")
    add_overwrite_option(parser)
    add_finder_options(parser)


def run(args: argparse.Namespace) -> Outcome:
    whole = not args.start and args.duration is None
    with (
        head_start(args.video, args.face_models)
        if whole and args.finder in ("auto", "yunet")
        else nullcontext()
    ):
        return _run(args)


def _run(args: argparse.Namespace) -> Outcome:
    with lasting_imports():
        from faceward.workflows.protect import folder_jobs

    if not args.video.is_dir():
        result = _protect(
            args.video, args.output, default_page(args.video) if args.report is True else args.report, args
        )
        return Outcome(asdict(result), _describe(result))
    if args.track or args.add_face or any(isinstance(who, int) for who in args.person or ()):
        raise UsageError(
            "--track, --add-face and --person N mean faces of one video, so they cannot go with a folder"
        )
    pages = Path("faceward-faces") if args.report is True else args.report
    data: list[dict[str, Any]] = []
    lines = []
    jobs, others = folder_jobs(args.video, args.output, args.overwrite)
    for video, output in jobs:
        try:
            page = pages and pages / f"{output.relative_to(args.output)}.html"
            result = _protect(video, output, page, args)
            data.append(asdict(result))
            lines.append(_describe(result))
        except InputError as error:
            print(f"faceward: error: {error}", file=sys.stderr)
            data.append({"input": video, "error": str(error)})
            lines.append(f"NOT protected: {error}")
    if others:
        data += [{"input": path, "skipped": "not a video"} for path in others]
        lines.append("\n  ".join([f"Skipped {len(others)} file(s) that are not videos:", *map(str, others)]))
    return Outcome(data, "\n\n".join(lines), int(any("error" in entry for entry in data)))


def _protect(video: Path, output: Path, page: Path | None, args: argparse.Namespace) -> "Protected":
    from faceward.workflows.protect import DEFAULT_CRF, Recipe, protect_video

    return protect_video(
        video,
        output,
        Recipe(args.method, args.epsilon, args.preset, args.footage, args.target, args.seed, args.checkpoint),
        run_options(args),
        **vars(choice(args)),
        report=page,
        crf=args.crf or DEFAULT_CRF,
        keep_location=args.keep_location,
        again=args.again,
        overwrite=args.overwrite,
        confirm_long_run=lambda seconds: _confirm(seconds, args.yes),
    )


def _confirm(seconds: float, agreed: bool) -> None:
    estimate = f"this will take roughly {seconds / 3600:,.0f} hours on this device"
    if not agreed and not sys.stdin.isatty():
        raise UsageError(f"{estimate}; pass --yes to go ahead")
    print(f"{estimate.capitalize()}.", "" if agreed else "Go ahead? [y/N]", file=sys.stderr)
    if not agreed and sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise KeyboardInterrupt


def _describe(result: "Protected") -> str:
    lines = [
        f"Wrote {result.output}: {result.frames} frames, {result.method} at epsilon {result.epsilon:g}, "
        f"faces found with {result.finder}, in {result.seconds:.0f} s."
    ]
    lines += describe_faces(result, "protected")
    lines += [f"Notice: {notice}" for notice in result.notices]
    if result.report:
        lines.append(f"Look on {result.report} for faces without a box, and add them with --add-face.")
    else:
        lines.append("--report or `faceward faces` shows who is protected when.")
    if result.excerpt:
        both = shlex.join(map(str, [result.excerpt, result.output]))
        lines.append(f"The copy holds only the chosen seconds. Check it with `faceward evaluate {both}`.")
    else:
        lines.append("Check it with `faceward evaluate ORIGINAL PROTECTED`.")
    return "\n".join(lines)
