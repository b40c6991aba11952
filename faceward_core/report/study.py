"""The OGAN paper's tables, with our figures beside the published ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from faceward_core.tables import format_table

# S_tmp in the paper's Tables I to III, as (Distorting, OGAN), by (trained on, architecture, target).
PUBLISHED = {
    (True, "dfl-h128", "B"): (0.019, 0.061),
    (True, "dfl-h128", "C"): (0.006, 0.018),
    (True, "dfl-sae", "B"): (0.059, 0.075),
    (True, "realface", "B"): (0.159, 0.149),
    (False, "dfl-h128", "B"): (0.270, 0.184),
    (False, "dfl-h128", "C"): (0.078, 0.058),
    (False, "dfl-sae", "B"): (0.232, 0.169),
    (False, "realface", "B"): (0.359, 0.280),
}
Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One forger to train."""

    trained_on: str | None
    """The method whose frames it sees; None excludes the protected videos."""
    architecture: str
    target: str

    @property
    def name(self) -> str:
        # A method may be the path of a config.
        method = re.sub(r"[^\w.-]+", "-", self.trained_on or "excluded")
        return f"{self.architecture}_{self.target}_{method}"


def study_tables(rows: Sequence[Row], iterations: int, first_architecture: str) -> str:
    def basic(row: Row) -> bool:
        return bool(row["architecture"] == first_architecture and row["target"] == "B")

    main = [row for row in rows if row["iterations"] == iterations]
    trained = [row for row in main if row["trained_on"]]
    excluded = [row for row in main if not row["trained_on"]]
    sections = {
        "Table I: training resistance": _table([row for row in trained if basic(row)]),
        "Table II: transferability": _table([row for row in trained if not basic(row)]),
        "Table III: protected frames excluded": _table(excluded),
        "S_tmp (net S_tmp) against training length": _curve(
            [row for row in rows if row["trained_on"] and basic(row)]
        ),
        "The paper's claims": "\n".join(
            [
                _claim(
                    "OGAN beats Distorting when the forger trains on the protected frames",
                    trained,
                    "ogan",
                    "distorting",
                ),
                _claim("Distorting beats OGAN when the forger does not", excluded, "distorting", "ogan"),
            ]
        ),
    }
    return "\n\n".join(f"### {title}\n\n{content}" for title, content in sections.items())


def _table(rows: Sequence[Row]) -> str:
    lines = []
    for row in rows:
        pair = PUBLISHED.get((row["trained_on"], row["architecture"], row["target"]), ())
        published = dict(zip(("distorting", "ogan"), pair, strict=False)).get(row["method"])
        lines.append(
            [
                f"{row['architecture']}, A to {row['target']}"
                + ("" if row["learned_to_swap"] else " (did not learn to swap)"),
                row["method"],
                f"{row['s_tmp']:z.3f}",
                "" if published is None else f"{published:.3f}",
                f"{row['net_s_tmp']:z.3f}",
                f"{row['e_tmp']:.1f}",
            ]
        )
    return format_table(["Forger", "Method", "S_tmp", "Paper's S_tmp", "Net S_tmp", "E_tmp"], lines)


def _curve(rows: Sequence[Row]) -> str:
    lengths = sorted({row["iterations"] for row in rows})
    lines: dict[str, list[str]] = {}
    for row in sorted(rows, key=lambda row: row["iterations"]):
        lines.setdefault(row["method"], [row["method"]]).append(
            f"{row['s_tmp']:z.3f} ({row['net_s_tmp']:z.3f})"
        )
    return format_table(["Method", *(f"{length:,}" for length in lengths)], list(lines.values()))


def _claim(claim: str, rows: Sequence[Row], winner: str, loser: str) -> str:
    ours, theirs = (
        {(r["architecture"], r["target"]): r for r in rows if r["method"] == m} for m in (winner, loser)
    )
    pairs = [(ours[forger], theirs[forger]) for forger in ours if forger in theirs]
    wins = [sum(first[score] > second[score] for first, second in pairs) for score in ("s_tmp", "net_s_tmp")]
    return f"- {claim}: true for {wins[0]} of {len(pairs)} forgers by S_tmp, and for {wins[1]} by net S_tmp."
