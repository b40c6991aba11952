"""`faceward faces`, and the options and the summary that `protect` shares with it."""

import argparse
import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from faceward.cli.common import (
    Commands,
    Outcome,
    add_command,
    add_finder_options,
    add_overwrite_option,
    lasting_imports,
    run_options,
    whole_number,
)

if TYPE_CHECKING:
    from faceward.workflows.faces import Choice
    from faceward_core.faces.summary import FaceSummary

MAX_LISTED = 12


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands, "faces", "show who is in a video, and whom `protect` would protect when", run
    )
    parser.add_argument("video", type=Path, metavar="VIDEO")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PAGE", help="default: NAME-faces.html in this folder"
    )
    add_choice_options(parser)
    add_overwrite_option(parser)
    add_finder_options(parser)


def add_choice_options(parser: argparse.ArgumentParser) -> None:
    who = parser.add_mutually_exclusive_group()
    who.add_argument(
        "--track", type=whole_number, action="append", metavar="N", help="protect only this track; repeatable"
    )
    who.add_argument(
        "--person",
        type=lambda text: int(text) if text.isdecimal() else Path(text),
        action="append",
        metavar="PHOTO|N",
        help="protect only the person in this photo, or with this number in the summary; repeatable",
    )
    parser.add_argument(
        "--add-face",
        type=_time_and_box,
        action="append",
        default=[],
        metavar="TIME[-END]:L,T,R,B",
        help="also protect the face in this box (left, top, right, bottom, in pixels) at this time; repeatable",
    )
    parser.add_argument(
        "--start", type=_seconds, default=0.0, metavar="TIME", help="leave out what is before it"
    )
    parser.add_argument("--duration", type=_seconds, metavar="TIME", help="take only so many seconds")


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text) or len(text) > 30:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 75, 75.5 or 1:15")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _time_and_box(text: str) -> tuple[float, tuple[float, float, float, float], float | None]:
    times, _, box = text.rpartition(":")
    start, dash, end = times.partition("-")
    try:
        left, top, right, bottom = map(float, box.split(","))
        if not math.isfinite(left + top + right + bottom):
            raise ValueError(box)
        return _seconds(start), (left, top, right, bottom), _seconds(end) if dash else None
    except (ValueError, argparse.ArgumentTypeError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not like 12.5:300,80,380,190 or 12.5-14:300,80,380,190"
        ) from None


def choice(args: argparse.Namespace) -> "Choice":
    from faceward.workflows.faces import AddedFace, Choice

    added = [AddedFace(*given) for given in args.add_face]
    return Choice(args.track, args.person, added, args.start, args.duration)


def default_page(video: Path) -> Path:
    return Path(f"{video.stem}-faces.html")


def run(args: argparse.Namespace) -> Outcome:
    with lasting_imports():
        from faceward.workflows.faces import show_faces

    output = args.output or default_page(args.video)
    result = show_faces(args.video, output, choice(args), run_options(args), overwrite=args.overwrite)
    lines = [
        f"Wrote {result.report}: {result.frames} frames, faces found with {result.finder}.",
        *describe_faces(result, "to be protected"),
        "Look on the page for faces without a box, and add them with --add-face.",
    ]
    return Outcome(asdict(result), "\n".join(lines))


def describe_faces(summary: "FaceSummary", verb: str) -> list[str]:
    from faceward_core.faces.summary import in_words, person_in_words

    # Those who were left out come first, so that a long list never hides one.
    people = sorted(summary.people, key=lambda person: not person.left_out_times)
    lines = []
    for person in people[:MAX_LISTED]:
        tracks = ", ".join(map(str, person.tracks[:MAX_LISTED])) + ", ..." * (len(person.tracks) > MAX_LISTED)
        lines.append(f"  Person {person.person} (track {tracks}): {person_in_words(person, verb)}")
    if rest := people[MAX_LISTED:]:
        left_out = sum(bool(person.left_out_times) for person in rest)
        lines.append(f"  and {len(rest)} more, {left_out} of them left out, whom --json and the page list")
    if summary.left_out_times:
        lines.append(f"A face was seen and left out at {in_words(summary.left_out_times)}.")
    elif people:
        lines.append(f"Every face that was seen is {verb}.")
    if summary.faceless_times:
        lines.append(f"No face was seen at {in_words(summary.faceless_times)}.")
    return lines + summary.limits
