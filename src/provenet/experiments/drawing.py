"""One look for all figures."""

from typing import Any

from matplotlib.figure import Figure

# For what a theorem predicts, beside what was measured.
THEORY: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.0}


def panels(columns: int = 1, rows: int = 1, *, width: float = 4.0, height: float = 3.2, **options: Any) -> Any:
    """A figure and the flat list of its axes, each of the given size in inches. `options` go to `subplots`."""
    figure = Figure(figsize=(max(5.5, columns * width), rows * height + 0.4), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def logarithmic(axes: Any, *, x: bool = True) -> None:
    """Logarithmic axes with plain labels and no minor ticks, which take most of the time of drawing."""
    axes.set(xscale="log" if x else "linear", yscale="log")
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:.0e}")
    if x:
        axes.xaxis.set_major_formatter("{x:,.0f}")
