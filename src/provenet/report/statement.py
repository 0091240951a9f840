"""A picture of where a statement in one or two variables is proved to hold, and where it is proved to fail."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from provenet.analyze.statements.logic import Logic
from provenet.analyze.statements.paving import Paving, pave
from provenet.analyze.statements.subject import Sampler
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.text import counted, shortened
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.report.figure_files import figure_for, save_figure
from provenet.workflows.prove.answer import Answer
from provenet.workflows.prove.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["plot_answer"]

_COLOURS = {"proved to hold": "#bcdcee", "proved to fail": "#e8704a", "not decided": "#f7e08a", "not asked": "#dddddd"}
_CURVE_COLOURS = ("#1f3b73", "#222222", "#2a8457", "#7b4397", "#8c5a2b", "#b0306a")
_SECONDS, _POINTS, _PIXELS = 5.0, 1000, 400


def plot_answer(answer: Answer, path: str | PathLike[str] | None = None) -> "Figure":
    """Draw the cells on which the statement of an answer from `prove` holds and fails, and save them to `path`."""
    from matplotlib.patches import Patch

    problem = answer.problem
    subject, box = problem.subject, problem.subject.variables.box
    predicate = problem.wherever_asked(problem.statement.claim)
    axes = [k for k, side in enumerate(subject.variables.sides) if side.inner_low < side.inner_high]
    if len(axes) not in (1, 2):
        raise ProvenetError(
            f"a plot shows one or two variables, and {counted(len(axes), 'variable')} vary here; "
            'fix the others with ranges such as `on="z=0.5:0.5"`'
        )
    figure = figure_for(path, (7.0, 4.6 if len(axes) == 1 else 6.4))
    with proof_arithmetic():
        paving = pave(subject, predicate, Deadline(_SECONDS))
    # Where the proof went another way, it covers the open cells too.
    kinds = np.where(paving.proved | answer.holds, 0, np.where(paving.refuted, 1, 2))
    chart = figure.subplots()
    with np.errstate(all="ignore"):
        left_out = (_draw_line if len(axes) == 1 else _draw_plane)(chart, problem, axes, paving, kinds)
    chart.set_xlim(box.lower[axes[0]], box.upper[axes[0]])
    chart.set_xlabel(box.names[axes[0]], parse_math=False)
    if answer.witness is not None:
        x = np.hstack(list(answer.witness.values()))[axes]
        marker: dict[str, Any] = {"color": "black", "label": "witness", "zorder": 5}
        if len(axes) == 1:
            chart.axvline(x[0], linestyle=":", clip_on=False, **marker)
        else:
            chart.plot(*x, "X", markersize=10, markeredgecolor="white", clip_on=False, **marker)
    present = {*kinds.tolist(), *[3] * left_out}
    keys = [Patch(color=colour, label=label) for k, (label, colour) in enumerate(_COLOURS.items()) if k in present]
    legend = figure.legend(
        handles=[*keys, *chart.lines],
        loc="outside lower center",
        ncols=3 if len(axes) == 1 else 5,
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    claim, where = answer.statement.rpartition(";")[2].strip() or answer.statement, problem.statement.where
    condition = "" if where is None else f"\nwhere {shortened(where.text, 70)}"
    chart.set_title(f"{answer.result}: {shortened(claim, 70)}{condition}", parse_math=False, fontsize=11)
    if path is not None:
        save_figure(figure, Path(path), dpi=150)
    return figure


def _draw_line(chart: "Axes", problem: Problem, axes: list[int], paving: Paving, kinds: np.ndarray) -> bool:
    """The compared sides, over a band for each cell. Returns whether a condition leaves points out."""
    points, (axis,) = _grid(problem, axes, _POINTS), axes
    asked, across = _is_asked(problem, points), chart.get_xaxis_transform()
    for kind, colour in enumerate(list(_COLOURS.values())[:3]):
        ends = np.column_stack([paving.lower[:, axis], (paving.upper - paving.lower)[:, axis]])[kinds == kind]
        chart.broken_barh(ends.tolist(), (0, 1), transform=across, color=colour, linewidth=0, antialiased=False)
    chart.fill_between(points[:, axis], 0, 1, where=~asked, transform=across, color=_COLOURS["not asked"], linewidth=0)
    curves = [
        (text if len(entries) == 1 else f"{text}, entry {k}", each)
        for text, entries in problem.statement.compared.items()
        for k, each in enumerate(entries)
    ]
    for (label, expression), colour in zip(curves, _CURVE_COLOURS, strict=False):
        values = np.where(asked, Sampler(problem.subject, [expression])(points)[:, 0], np.nan)
        style = "-" if expression.variables else "--"
        chart.plot(points[:, axis], values, style, color=colour, label=f" {shortened(label, 30)}")
    return not asked.all()


def _draw_plane(chart: "Axes", problem: Problem, axes: list[int], paving: Paving, kinds: np.ndarray) -> bool:
    from matplotlib.collections import PolyCollection

    box, (low, high) = problem.subject.variables.box, (paving.lower[:, axes], paving.upper[:, axes])
    corners = np.stack([np.where(upper, high, low) for upper in ((0, 0), (1, 0), (1, 1), (0, 1))], axis=1)
    colours = np.array(list(_COLOURS.values()))[kinds].tolist()
    # The edges of small cells would hide their colours.
    edges = np.where(((high - low) / (high.max(axis=0) - low.min(axis=0))).min(axis=1) > 2.0**-7.5, "#ffffff", colours)
    chart.add_collection(
        PolyCollection(list(corners), facecolors=colours, edgecolors=edges.tolist(), linewidths=0.3, rasterized=True)
    )
    points = _grid(problem, axes, _PIXELS)
    if not (asked := _is_asked(problem, points)).all():
        x, y, left_out = (each.reshape(_PIXELS, _PIXELS) for each in (*points[:, axes].T, 1.0 * ~asked))
        chart.contourf(x, y, left_out, levels=[0.5, 2], colors=[_COLOURS["not asked"]], zorder=2)
    chart.set_ylim(box.lower[axes[1]], box.upper[axes[1]])
    chart.set_ylabel(box.names[axes[1]], parse_math=False)
    return not asked.all()


def _grid(problem: Problem, axes: list[int], count: int) -> Floats:
    box = problem.subject.variables.inner_box
    points = np.tile(box.lower, (count ** len(axes), 1))
    lines = np.meshgrid(*(np.linspace(box.lower[k], box.upper[k], count) for k in axes))
    points[:, axes] = np.column_stack([line.ravel() for line in lines])
    return points


def _is_asked(problem: Problem, points: Floats) -> np.ndarray:
    if problem.statement.where is None:
        return np.ones(len(points), bool)
    logic = Logic(problem.statement.where)
    return np.asarray(logic.margin(Sampler(problem.subject, logic.atoms)(points)) >= 0)
