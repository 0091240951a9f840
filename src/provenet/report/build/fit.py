"""A picture of a fit to a table or a mesh: the network, its error at every row, and the worst row."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from provenet.construct.claims.wording import size_text
from provenet.construct.tables.band_claim import BandClaim
from provenet.construct.tables.pieces.claim import PolylineClaim
from provenet.construct.tables.rows import merged
from provenet.core.mesh import MeshData, checked_mesh
from provenet.core.printing import format_up
from provenet.core.table import Data
from provenet.core.text import first_few, shortened
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats, Integers
from provenet.report.build.table import dot_size
from provenet.report.figure_files import save_figure

_MOST_TARGETS = 4
_MOST_DOTS, _MOST_KNOTS = 30_000, 200
# The picture evaluates about this many weights for the rows.
_WORK = 1e9
_DECADES = 1000  # the ratio of positive values from which their axis is logarithmic
_RING = {
    "marker": "o",
    "markersize": 11,
    "markerfacecolor": "none",
    "color": "black",
    "linestyle": "",
    "clip_on": False,
}


@dataclass(frozen=True)
class _Target:
    """One target at the `rows` that are drawn. Those are in order of their error, so the worst is last and on top."""

    claim: BandClaim
    data: Data
    index: int
    rows: Integers
    errors: Floats
    allowed: Floats

    @property
    def name(self) -> str:
        return shortened(self.data.target_names[self.index], 40)

    @property
    def x(self) -> Floats:
        return np.asarray(self.data.inputs[self.rows])

    @property
    def y(self) -> Floats:
        return np.asarray(self.data.targets[self.rows, self.index])

    def network_at(self, points: Floats) -> Floats:
        return evaluate_by_layers(self.claim.network, points)[:, self.index]


def plot_fit(claim: BandClaim, path: Path) -> None:
    """A row of panels for each target. With more than two inputs, the surface is a slice through the worst row."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    data, network = claim.rows(), claim.network
    axes, count = np.flatnonzero(np.ptp(data.inputs, axis=0)).tolist() or [0], min(network.outputs, _MOST_TARGETS)
    rows = np.arange(len(data.rows))[:: 1 + int(len(data.rows) * network.size / _WORK)]
    errors = evaluate_by_layers(network, data.inputs[rows]) - data.targets[rows]
    allowed = claim.band.allowed(data.targets[rows])
    # Names are text, whatever dollar signs they hold.
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(11 if len(axes) == 1 else 15, 1 + 3.9 * count), layout="constrained")
        for index, panels in enumerate(figure.subplots(count, 2 if len(axes) == 1 else 3, squeeze=False)):
            order = np.argsort(np.abs(errors[:, index]) / allowed[:, index], kind="stable")
            order = order[:: -(1 + len(order) // _MOST_DOTS)][::-1]
            target = _Target(claim, data, index, rows[order], errors[order, index], allowed[order, index])
            if len(axes) == 1:
                _draw_curve(panels[0], panels[1], target, axes[0])
            else:
                _draw_surface(panels[0], target, axes)
                _draw_error_map(panels[1], target, axes)
                _draw_errors(panels[2], target, target.y, target.name)
        _plain_ticks(figure)
        notes = [f"first {count} of {network.outputs} targets"] * (network.outputs > count)
        notes += [f"{len(order):,} of the {len(data.rows):,} rows are drawn"] * (len(order) < len(data.rows))
        figure.suptitle("\n".join([_headline(claim), *notes]))
        save_figure(figure, path)


def _headline(claim: BandClaim) -> str:
    text = f"Proved error at the rows \u2264 {format_up(claim.proof.certificate.upper)}"
    if relative := max(each.relative for each in claim.output_errors(claim.proof.certificate)):
        text += f" (relative {format_up(relative)})" * (not any(claim.band.tolerance.absolute))
    if (between := claim.between) is not None:
        text += f"; {between.basis} distance from their interpolant \u2264 {format_up(between.upper)}"
    return f"{text}  ({size_text(claim.network)})"


def _draw_curve(left: Any, right: Any, target: _Target, axis: int) -> None:
    claim, label, x = target.claim, shortened(target.data.input_names[axis], 40), target.x[:, axis]
    points, values = merged(target.data)
    knots = claim.line.knots if isinstance(claim, PolylineClaim) else np.empty(0)
    knots = knots[(points[0, axis] < knots) & (knots < points[-1, axis]) & (len(knots) <= _MOST_KNOTS)]
    line = np.unique(np.concatenate([_spread(points[:, axis], 2001), knots, x[-2000:]]))
    along = np.where(np.arange(points.shape[1]) == axis, line[:, None], points[0])
    curve = np.where(claim.outside_domain(along), np.nan, target.network_at(along))
    _dots(left, x, target.y, color="0.45")
    left.plot(line, curve, color="tab:blue", linewidth=1.3, label="network")
    if len(knots):
        at = curve[np.isin(line, knots)]
        left.plot(knots, at, "o", color="tab:red", markersize=4, label=f"knots of {claim.pieces} pieces")
    left.plot(x[-1], target.y[-1], **_RING, label="worst row")
    left.set(title=f"network for {target.name}", xlabel=label, ylabel=target.name)
    left.set(xscale=_scale(x), yscale=_scale(target.y))
    _legend(left)
    if len(points) <= 2000:
        between = curve - np.interp(line, points[:, axis], values[:, target.index])
        right.plot(line, between, color="tab:blue", linewidth=0.8, alpha=0.6, label="from the interpolant")
    _draw_errors(right, target, x, label)


def _draw_surface(panel: Any, target: _Target, axes: list[int]) -> None:
    sides = [_spread(target.data.inputs[:, axis], 301) for axis in axes[:2]]
    points = np.tile(target.x[-1], (len(sides[0]) * len(sides[1]), 1))
    points[:, axes[:2]] = np.stack([each.ravel() for each in np.meshgrid(*sides)], axis=1)
    values = np.where(_outside(target, points, axes[:2]), np.nan, target.network_at(points))
    limits = {"vmin": target.y.min(), "vmax": target.y.max(), "norm": _scale(target.y)}
    surface = panel.pcolormesh(*sides, values.reshape(len(sides[1]), -1), rasterized=True, **limits)
    panel.figure.colorbar(surface, ax=panel)
    panel.set_title(f"network for {target.name}" + ",\non a slice through the worst row" * (len(axes) > 2))
    _frame(panel, target, axes)


def _outside(target: _Target, points: Floats, shown: list[int]) -> np.ndarray:
    """Where the network means nothing: off the mesh, or off the rows' hull or the condition."""
    data, outside = target.data, target.claim.outside_domain(points)
    if isinstance(data, MeshData):
        from provenet.construct.mesh.locate import outside_cells

        return outside_cells(checked_mesh(data.inputs, data.cells, data.targets), points)
    low, spans = data.inputs[:, shown].min(axis=0), np.ptp(data.inputs[:, shown], axis=0)
    rows = (data.inputs[:, shown] - low) / spans
    with suppress(scipy.spatial.QhullError):  # The rows may lie on one line.
        hull = scipy.spatial.Delaunay(rows[scipy.spatial.ConvexHull(rows).vertices])
        outside |= hull.find_simplex((points[:, shown] - low) / spans, tol=1e-9) < 0
    return outside


def _draw_error_map(panel: Any, target: _Target, axes: list[int]) -> None:
    size = float(np.clip(80_000 / len(target.rows), 9, 60))
    shares = target.errors / target.allowed
    dots = panel.scatter(*target.x[:, axes[:2]].T, size, shares, cmap="coolwarm", vmin=-1, vmax=1, linewidths=0)
    dots.set(rasterized=len(shares) > 2000, clip_on=False)
    panel.figure.colorbar(dots, ax=panel)
    panel.set_title("(network - target) / tolerance" + ",\nthe largest on top" * (len(axes) > 2))
    _frame(panel, target, axes)


def _draw_errors(panel: Any, target: _Target, x: Floats, label: str) -> None:
    data, side, order = target.data, target.claim.band.side, np.argsort(x, kind="stable")
    _dots(panel, x, target.errors, color="tab:blue")
    for sign, closed, name in ((1, "below", "tolerance"), (-1, "above", None)):
        panel.plot(x[order], sign * (side != closed) * target.allowed[order], "--", color="tab:red", label=name)
    panel.plot(x[-1], target.errors[-1], **_RING, label="worst row")
    place = [f"{shortened(name, 12)} = {value:.5g}" for name, value in zip(data.input_names, target.x[-1], strict=True)]
    row = f"{'node' if isinstance(data, MeshData) else 'row'} {data.rows[target.rows[-1]]}"
    panel.set_title(f"network - target\nworst: {row}, by {target.errors[-1]:.3g}\n{first_few(place, 3)}", fontsize=10)
    panel.set(xlabel=label, xscale=_scale(x))
    if _scale(target.allowed) == "log":
        panel.set_yscale("symlog", linthresh=target.allowed.min())
    _legend(panel)


def _frame(panel: Any, target: _Target, axes: list[int]) -> None:
    panel.plot(*target.x[-1, axes[:2]], **_RING)
    for letter, axis in zip("xy", axes, strict=False):
        column, label = target.data.inputs[:, axis], shortened(target.data.input_names[axis], 40)
        panel.set(**{f"{letter}label": label, f"{letter}scale": _scale(column)})
        panel.set(**{f"{letter}lim": (column.min(), column.max())})


def _dots(panel: Any, x: Floats, y: Floats, color: str) -> None:
    panel.plot(x, y, ".", color=color, markersize=dot_size(len(x)), label="rows", rasterized=len(x) > 2000)


def _legend(panel: Any) -> None:
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False, columnspacing=1)


def _plain_ticks(figure: Any) -> None:
    """Those of a logarithmic axis are formulas by default, which this picture does not parse."""
    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        if axis.get_scale() != "linear":
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")


def _scale(values: Floats) -> str:
    return "log" if 0 < _DECADES * values.min() <= values.max() else "linear"


def _spread(values: Floats, count: int) -> Floats:
    return np.asarray((np.geomspace if _scale(values) == "log" else np.linspace)(values.min(), values.max(), count))
