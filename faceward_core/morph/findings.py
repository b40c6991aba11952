"""What `detect` says of one portrait, or of a page or a file that has none."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from faceward_core.morph.calibration import DIGITS, Band

Verdict = Literal["morph", "unsure", "error", "skipped", "bona_fide"]
VERDICTS: tuple[Verdict, ...] = ("morph", "unsure", "error", "skipped", "bona_fide")
"""Those that most need a person's attention come first."""


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Finding:
    """`band` holds the thresholds and their error rates. Pages and portraits count from 1."""

    path: str
    score: float | None = None
    verdict: Verdict = "error"
    reason: str | None = None
    band: Band | None = None
    page: int = 1
    pages: int = 1
    portrait: int = 1
    portraits: int = 1
    turned: int = 0
    """By how many degrees the picture was turned clockwise."""
    face_width: float | None = None
    live: str | None = None
    same_person: bool | None = None
    """None without a capture, or without the face recogniser."""
    sha256: str | None = None
    live_sha256: str | None = None
    detector: str | None = None
    """The first 12 digits of the SHA-256 of its file."""
    faceward: str | None = None
    """The version that judged."""
    judged_at: str = field(default_factory=_now)

    @property
    def place(self) -> str:
        """The path, with the page and the portrait where the file has several."""
        parts = [(f"page {self.page}", self.pages), (f"portrait {self.portrait}", self.portraits)]
        return ", ".join([self.path, *(part for part, count in parts if count > 1)])

    @property
    def shown_score(self) -> str:
        """A score that did not decide would seem to contradict the verdict, so people are not shown it."""
        if self.score is None or self.band is None:
            return ""
        return f"{self.score:.{DIGITS}f}" if self.band.verdict(self.score) == self.verdict else "set aside"

    def as_json(self) -> dict[str, Any]:
        result = asdict(self)
        band = result.pop("band")
        return {
            **result,
            "calibration": band and {name: value for name, value in band.items() if name != "ranges"},
        }


def totals(findings: Iterable[Finding]) -> dict[Verdict, int]:
    counts = Counter(finding.verdict for finding in findings)
    return {verdict: counts[verdict] for verdict in VERDICTS}
