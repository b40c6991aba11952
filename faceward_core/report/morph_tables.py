"""The tables and DET plots of `mad evaluate`."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from faceward_core.files import write_text
from faceward_core.morph.protocols import PRETRAINED, ScoredSet
from faceward_core.report.det import det_figure
from faceward_core.report.page import data_uri, render

_TITLES = {"intra": "Intra-dataset", "cross": "Cross-dataset", "fusion": "Fusion"}
_RATES = {
    "eer": "EER %",
    "macer_at_bscer_1": "MACER % at BSCER 1%",
    "macer_at_bscer_10": "MACER % at BSCER 10%",
    "bscer_at_macer_1": "BSCER % at MACER 1%",
    "bscer_at_macer_10": "BSCER % at MACER 10%",
}
HEADER = ["Train", "Test", "System", "Bona fide / morphs", "AUC", *_RATES.values()]
# A baseline that separates the classes this well means that the files give them away.
_SHORTCUT_EER = 0.3


def tables(results: dict[str, Any]) -> dict[str, list[list[str]]]:
    """The rows under HEADER, by the title of their table."""
    shown = [row for row in results["results"] if row["in_table"]]
    return {
        title: [_cells(row) for row in shown if row["table"] == table] for table, title in _TITLES.items()
    }


def notes(results: dict[str, Any]) -> list[str]:
    rows = results["results"]
    lines = ["In brackets: 95% intervals, by person. An LBP row shows the best setting on its test set."]
    if any(row["shared_people"] for row in rows):
        lines.append("[shared people]: the paper's protocol. People of the test set were trained on as well.")
    if shortcuts := sorted(
        {row["test"] for row in rows if row["system"] == "baseline" and row["eer"] < _SHORTCUT_EER}
    ):
        lines.append(
            f"Shortcut: file size and compression alone reach an EER below 30% on {', '.join(shortcuts)}."
        )
    if results["left_out"]:
        lines.append(f"{len(results['left_out'])} photos could not be used; results.json lists them.")
    return lines


def _cells(row: dict[str, Any]) -> list[str]:
    def with_interval(name: str, scale: float, digits: int) -> str:
        bounds = " to ".join(f"{scale * bound:.{digits}f}" for bound in row["intervals"].get(name, ()))
        return f"{scale * row[name]:.{digits}f}" + (f" ({bounds})" if bounds else "")

    return [
        row["train"],
        row["test"] + (" [shared people]" if row["shared_people"] else ""),
        row["system"],
        f"{row['bona_fide']} / {row['morphs']}",
        with_interval("auc", 1, 3),
        with_interval("eer", 100, 1),
        *(f"{100 * row[name]:.1f}" for name in list(_RATES)[1:]),
    ]


def write_evaluation_report(folder: Path, results: dict[str, Any], scored_sets: Sequence[ScoredSet]) -> None:
    groups: dict[tuple[str, str, str], list[ScoredSet]] = {}
    for scored in scored_sets:
        groups.setdefault((scored.table, scored.train, scored.test), []).append(scored)
    plots: dict[str, list[str]] = {title: [] for title in _TITLES.values()}
    for number, ((table, train, test), group) in enumerate(groups.items(), 1):
        title = f"Tested on {test}" if train == PRETRAINED else f"Trained on {train}; tested on {test}"
        drawing = _det_plot(title + (" [shared people]" if group[0].shared_people else ""), group)
        write_text(folder / f"det/{number:03}-{table}.svg", drawing)
        plots[_TITLES[table]].append(data_uri(drawing.encode(), "image/svg+xml"))
    page = render(
        "morph_tables.html", header=HEADER, tables=tables(results), plots=plots, notes=notes(results)
    )
    write_text(folder / "report.html", page)


def _det_plot(title: str, scored_sets: Sequence[ScoredSet]) -> str:
    figure = det_figure(title, [(scored.system, scored.curve) for scored in scored_sets])
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata={"Date": None})
    return stream.getvalue()
