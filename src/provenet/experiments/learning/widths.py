"""How a measured quantity falls with the width."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from provenet.experiments.drawing import THEORY

# How far a slope that is fitted to a few random networks may miss the exponent -1/2. It tells that from 0 and -1.
SLOPE_TOLERANCE = 0.15


def draw_decay(ax: Any, widths: Sequence[int], series: dict[str, Any], quantity: str) -> None:
    for label, values in series.items():
        ax.plot(widths, values, "o-", markersize=4, label=label)
    top = 2 * max(values[0] for values in series.values())
    ax.plot(widths, top * np.sqrt(widths[0] / np.array(widths)), label="slope -1/2", **THEORY)
    ax.set(xscale="log", yscale="log", xlabel="width n", ylabel=quantity)
    ax.set_xticks(widths, map(str, widths))
    ax.minorticks_off()
    ax.legend(loc="lower left", fontsize="small")
