"""DET plots."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from faceward_core.metrics.biometric import ErrorCurve

_TICKS = np.array([0.5, 1, 2, 5, 10, 20, 40, 60, 80])


def det_figure(title: str, curves: Sequence[tuple[str, ErrorCurve]]) -> Figure:
    """Rates beyond the axes are drawn at their edge, so that a system without errors still shows."""

    def deviate(rates: np.ndarray) -> np.ndarray:
        return norm.ppf(np.clip(rates, 0.003, 0.9))

    figure = Figure((4.6, 4.6 + 0.2 * len(curves)), layout="constrained")
    axes = figure.subplots()
    for index, (name, curve) in enumerate(curves):
        style = ("-", "--", ":")[index // 10 % 3]
        axes.plot(
            deviate(curve.macer),
            deviate(curve.bscer),
            style,
            label=name.replace("$", r"\$"),
        )
    for axis, label in ((axes.xaxis, "MACER %"), (axes.yaxis, "BSCER %")):
        axis.set_ticks(deviate(_TICKS / 100), [f"{tick:g}" for tick in _TICKS])
        axis.set_label_text(label)
    axes.set(xlim=(-2.85, 1.35), ylim=(-2.85, 1.35))
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", fontsize=7, frameon=False)
    return figure
