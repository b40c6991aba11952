"""What an evaluation means to someone who is about to publish. The worst stretch decides."""

from collections.abc import Sequence

from faceward_core.forgery.results import (
    FAINT_LOSS,
    PLAIN_LOSS,
    USABLE_MOUTH,
    Evaluation,
    Noticed,
    Sample,
    route_name,
)
from faceward_core.forgery.tricks import TRICKS

SPOILED = "Would a viewer notice that a fake is spoiled?"
SHOWS = "Would they notice the protection?"
DEFEATS = "What defeats it?"
NEXT = "What next?"
FAINT_TINT, PLAIN_TINT = 4.0, 8.0
# JOD is a model's estimate of viewers, so a smaller lead than this is none.
LEAST_LEAD = 0.5
_AS_UNPROTECTED = "Publish only what you would publish unprotected."


def answers(result: Evaluation) -> dict[str, str]:
    if all(sample.source.rms == 0 for sample in result.samples):
        return {
            SPOILED: "No. The face is the same in both files, so it is not protected.",
            NEXT: "Protect it with `faceward protect`.",
        }
    shows = max(map(_protection_noticed, result.samples))
    if not all(
        check.competence.learned_to_swap for check in result.checks if check.trained_on == "protected"
    ):
        return {
            SPOILED: "Unknown. A test forger did not learn to swap, so its figures prove nothing either way.",
            SHOWS: _shows(result.samples, shows),
            NEXT: f"{_AS_UNPROTECTED} To know more, try a clearer face with --track, or your own swaps with --swaps.",
        }
    spoiled = min(sample.damage.noticed for sample in result.samples)
    return {
        SPOILED: _spoiled(result.samples, spoiled),
        SHOWS: _shows(result.samples, shows),
        DEFEATS: _defeats(result),
        NEXT: _next(spoiled, shows),
    }


def _protection_noticed(sample: Sample) -> Noticed:
    moving = Noticed.of(10 - sample.source.jod, FAINT_LOSS, PLAIN_LOSS)
    return max(moving, Noticed.of(sample.source.tint, FAINT_TINT, PLAIN_TINT))


def _spoiled(samples: Sequence[Sample], spoiled: Noticed) -> str:
    worst = max((one for one in samples if one.damage.noticed == spoiled), key=lambda one: one.damage.jod)
    opening = {
        Noticed.NO: "No. The fake looks about as good as one made from the original.",
        Noticed.PERHAPS: "Perhaps. The fake has a faint shimmer, which shows to someone who looks for it.",
        Noticed.YES: "Yes. The fake shakes plainly.",
    }[spoiled]
    if better := sum(one.damage.noticed > spoiled for one in samples):
        opening += f" That is so for {_place(worst)}; {better} of the {len(samples)} stretches do better."
    lead = min(one.source.jod - one.damage.jod for one in samples)
    easier = "easier" if spoiled and lead >= LEAST_LEAD else "no easier"
    return f"{opening} The damage is {easier} to see than the protection itself."


def _shows(samples: Sequence[Sample], shows: Noticed) -> str:
    worst = next(one for one in samples if _protection_noticed(one) == shows)
    paused = Noticed.of(worst.source.tint, FAINT_TINT, PLAIN_TINT) == shows
    what = "a colour cast in a paused frame" if paused else "flicker"
    return {
        Noticed.NO: "Hardly, even beside the original.",
        Noticed.PERHAPS: f"Perhaps, beside the original: there is faint {what.removeprefix('a ')} on {_place(worst)}.",
        Noticed.YES: f"Yes: there is {what} on {_place(worst)}.",
    }[shows]


def _defeats(result: Evaluation) -> str:
    if not result.holds("upload"):
        return "A plain upload is enough; the forger needs no trick."
    if not result.checks:
        return "That was not tested, since the swaps are your own."
    ways = [route_name(route) for route in result.routes if not result.holds(route)]
    costly: list[str] = []
    for name, trick in result.tricks.items():
        if not trick.damage.noticed:
            (ways if trick.mouth_kept >= USABLE_MOUTH else costly).append(TRICKS[name].description)
    answer = (
        f"Any of these: {', '.join(ways)}." if ways else "Nothing that was tried and leaves a usable fake."
    )
    return answer + (
        f" These also hide it, but stiffen the fake's mouth: {', '.join(costly)}." if costly else ""
    )


def _next(spoiled: Noticed, shows: Noticed) -> str:
    if spoiled == Noticed.YES:
        weaker = " If you mind how it looks, try a lower --epsilon." if shows else ""
        return f"Watch the protected file, publish it, and keep the original private.{weaker}"
    if shows == Noticed.YES:
        return f"{_AS_UNPROTECTED} A stronger protection would only show more."
    return f"{_AS_UNPROTECTED} A higher --epsilon spoils more and shows more: try twice as much, and evaluate again."


def _place(sample: Sample) -> str:
    return f"person {sample.person} at {sample.start:.1f} s"
