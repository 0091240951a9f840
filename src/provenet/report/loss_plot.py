"""Pictures of a run: the losses of training, and a theorem's bounds beside what was observed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from provenet.learn.theory.guarantees import Curve
from provenet.report.figure_files import figure_for, save_figure
from provenet.workflows.train.trained import Trained

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_bounds", "plot_loss"]

_BOUND: dict[str, Any] = {"color": "tab:red", "linestyle": "--"}
_HEADLINES = {"accuracy": "accuracy {:.2%}", "rmse": "RMSE {:.3g}"}


def plot_loss(trained: Trained, path: str | os.PathLike[str]) -> None:
    """Draw the training and held-out loss of each epoch to a .png, .svg or .pdf file."""
    history, net = trained.history, trained.network
    figure = figure_for(path, (7.5, 4.8))
    axes = figure.subplots()
    style: dict[str, Any] = {"linewidth": 1.2, "marker": "." if history.epochs <= 40 else None}
    axes.plot(history.training, label="training", **style)
    judged = history.training if history.held_out is None else history.held_out
    if history.held_out is not None:
        axes.plot(history.held_out, label="held out", **style)
    if history.bound is not None:
        axes.plot(history.bound, label=f"bound of {history.theorem} on training", **_BOUND)
    axes.plot(history.best, judged[history.best], "ko", fillstyle="none", markersize=9, label="weights kept")
    _finish(axes, "epoch", history.loss, history.training)

    notes = [f"depth {net.depth:,}, width {net.width:,}, size {net.size:,}", trained.settings["optimiser"]]
    notes += {"finished": [], "stalled": ["stopped early"]}.get(history.ending, [history.ending])
    parts = {"Test": trained.test, "Held-out": trained.held_out, "Training": trained.training}
    headlines = [
        f"{part} {form.format(figures[name].upper)} (measured)"
        for part, figures in parts.items()
        for name, form in _HEADLINES.items()
        if name in figures
    ]
    axes.set_title("\n".join([*headlines[:1], "; ".join(notes)]))
    save_figure(figure, Path(path))


def plot_bounds(curves: Mapping[str, Curve], path: str | os.PathLike[str], *, title: str = "") -> None:
    """Draw what `Guarantee.run` returns, with a panel for each quantity, to a .png, .svg or .pdf file."""
    figure = figure_for(path, (1.5 + 5 * len(curves), 4.4))
    for axes, (quantity, curve) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        axes.plot(curve.observed, linewidth=1.2, label="run")
        axes.plot(curve.bound, label="bound", **_BOUND)
        rounded = curve.resolution > 0 and min(curve.observed.min(), curve.bound.min()) < curve.resolution
        if rounded:
            axes.axhspan(curve.resolution / 100, curve.resolution, color="0.9", label="rounding")
        _finish(axes, "step k", quantity, curve.observed)
        if rounded and axes.get_yscale() == "log":
            axes.set_ylim(curve.resolution / 100, 10 * max(curve.bound.max(), curve.observed.max(), curve.resolution))
    figure.suptitle(title, parse_math=False)
    save_figure(figure, Path(path))


def _finish(axes: "Axes", across: str, up: str, values: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    if values[0] > 0 and np.isfinite(values[0]):
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False)
