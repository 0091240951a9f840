"""A picture of a network that passes through the rows of a table."""

import math
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import Any

import numpy as np

from provenet.construct.claims.wording import size_text
from provenet.construct.tables.claim import TableClaim
from provenet.construct.tables.lipschitz.classifier import ClassifierClaim
from provenet.construct.tables.lipschitz.distances import distances
from provenet.construct.tables.lipschitz.reconstruction import LipschitzClaim
from provenet.core.printing import format_down, format_exact, format_up
from provenet.core.table import Data
from provenet.core.text import shortened
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.report.figure_files import save_figure

_MOST_TARGETS = 3
_MOST_CLASSES = 10
# The picture evaluates about this many weights for the function, and as many for the rows.
_WORK = 1e9


@dataclass(frozen=True)
class _Scene:
    """The network on a grid over the first one or two inputs that vary, and at some of the rows."""

    data: Data
    axes: list[int]
    grids: list[Floats]
    points: Floats
    values: Floats
    sample: Any
    at_sample: Floats


def plot_table(claim: TableClaim, path: Path) -> None:
    """A row for each target. With more than two inputs, it shows a slice through the most central row."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    scene = _scene(claim)
    data = scene.data
    rows = min(len(data.target_names), _MOST_TARGETS)
    notes = ["the other inputs are fixed at the most central row"] * _is_slice(scene)
    notes += [f"first {rows} of {len(data.target_names)} targets"] * (len(data.target_names) > rows)
    # Names are text, whatever dollar signs they hold.
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(11, 0.9 + 3.9 * rows), layout="constrained")
        for target, (left, right) in enumerate(figure.subplots(rows, 2, squeeze=False)):
            headline = _draw(claim, left, right, scene, target)
        figure.suptitle("\n".join([f"{headline}  ({size_text(claim.network)})", *notes]))
        save_figure(figure, path)


@singledispatch
def _draw(claim: TableClaim, left: Any, right: Any, scene: _Scene, target: int) -> str:
    """Fill the two panels of a target, and give the picture's headline."""
    _draw_function(left, scene, target)
    _draw_misses(right, scene, target, claim.proof.certificate.upper)
    return f"Proved error at the rows \u2264 {format_up(claim.proof.certificate.upper)}"


@_draw.register
def _draw_reconstruction(claim: LipschitzClaim, left: Any, right: Any, scene: _Scene, target: int) -> str:
    lower, upper = _envelopes(scene, target, claim.constants[target])
    right.set_title(f"worst-case error, for the constant {format_exact(claim.constants[target])}")
    if len(scene.axes) == 2:
        _draw_map(right, scene, (upper - lower) / 2, cmap="Oranges", vmin=0)
    else:
        left.fill_between(scene.grids[0], lower, upper, alpha=0.2, linewidth=0, label="envelopes")
        right.plot(scene.grids[0], (upper - lower) / 2, linewidth=1, label="half the gap between the envelopes")
        _finish(right, scene, "")
    _draw_function(left, scene, target)
    return f"Worst-case error \u2264 {format_up(claim.proof.certificate.upper)}, assuming the Lipschitz constant"


def _scene(claim: TableClaim) -> _Scene:
    network, data = claim.network, claim.rows()
    x, spans = data.inputs, np.ptp(data.inputs, axis=0)
    axes = np.flatnonzero(spans)[:2].tolist() or [0]
    budget = int(np.clip(_WORK / network.size, 400, 100_000))
    sample = np.unique(np.linspace(0, len(x) - 1, min(budget, len(x))).astype(int))
    count = min(budget, 2001) if len(axes) == 1 else min(int(budget**0.5), 241)
    grids = [np.linspace(x[:, axis].min(), x[:, axis].max(), count) for axis in axes]
    if len(axes) == 1:
        corners = x[sample, axes[0]]
        grids = [np.unique(np.append(grids[0], corners[:: 1 + len(corners) // budget]))]
    centre = x[(np.abs(x - np.median(x, axis=0)) / np.where(spans > 0, spans, 1)).sum(axis=1).argmin()]
    points = np.tile(centre, (math.prod(map(len, grids)), 1))
    points[:, axes] = np.stack([coordinate.ravel() for coordinate in np.meshgrid(*grids)], axis=1)
    values, at_sample = evaluate_by_layers(network, points), evaluate_by_layers(network, x[sample])
    return _Scene(data, axes, grids, points, values, sample, at_sample)


def _is_slice(scene: _Scene) -> bool:
    return int(np.count_nonzero(np.ptp(scene.data.inputs, axis=0))) > 2


def _draw_function(panel: Any, scene: _Scene, target: int) -> None:
    x, y, name = scene.data.inputs[:, scene.axes], scene.data.targets[:, target], scene.data.target_names[target]
    panel.set_title(f"network for {shortened(name, 40)}")
    if len(scene.axes) == 2:
        _draw_map(panel, scene, scene.values[:, target])
        return
    panel.plot(x, y, ".", color="0.45", markersize=dot_size(len(x)), label="rows", rasterized=len(x) > 2000)
    panel.plot(scene.grids[0], scene.values[:, target], color="tab:blue", linewidth=1.3, label="network")
    _finish(panel, scene, shortened(name, 40))


def _draw_misses(panel: Any, scene: _Scene, target: int, bound: float) -> None:
    x, y = scene.data.inputs[scene.sample, scene.axes[0]], scene.data.targets[scene.sample, target]
    label = "rows" if len(x) == len(scene.data.rows) else f"{len(x):,} of the rows"
    panel.plot(
        x, scene.at_sample[:, target] - y, ".", markersize=dot_size(len(x)), label=label, rasterized=len(x) > 2000
    )
    panel.hlines([-bound, bound], x.min(), x.max(), color="tab:red", linestyle="--", label="proved bounds")
    panel.set_title("network - target")
    _finish(panel, scene, "")


@_draw.register
def _draw_classes(claim: ClassifierClaim, left: Any, right: Any, scene: _Scene, target: int) -> str:
    from matplotlib.colors import ListedColormap

    x, labels, classes = scene.data.inputs[:, scene.axes], scene.data.targets[:, 0], claim.classes
    flat = len(scene.axes) == 1
    if not flat:
        colours = ListedColormap([f"C{k % _MOST_CLASSES}" for k in range(len(classes))])
        winners = scene.values.argmax(axis=1).reshape(len(scene.grids[1]), -1)
        left.pcolormesh(*scene.grids, winners, cmap=colours, vmin=-0.5, vmax=len(classes) - 0.5, alpha=0.25)
        left.collections[0].set_rasterized(True)
    dots = []
    for k in range(len(classes)):
        own, colour = x[labels == k], f"C{k % _MOST_CLASSES}"
        if flat:
            left.plot(scene.grids[0], scene.values[:, k], color=colour, linewidth=1)
        dots += left.plot(own[:, 0], np.ones(len(own)) if flat else own[:, 1], ".", color=colour, ms=dot_size(len(x)))
    left.set_title("output of each class" if flat else "class with the largest output")
    names = [shortened(name, 16) for name in classes[:_MOST_CLASSES]]
    left.legend(dots[: len(names)], names, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False)
    left.set(**_labels(scene))
    right.set_title("largest output: 1 is sure, 0 a tie")
    if flat:
        right.plot(scene.grids[0], scene.values.max(axis=1), linewidth=1)
        right.set(**_labels(scene))
    else:
        _draw_map(right, scene, scene.values.max(axis=1), cmap="Blues_r", vmin=0, vmax=1)
    return f"Each row's class is proved within {format_down(claim.radius.lower)} in the 1-norm"


def _draw_map(panel: Any, scene: _Scene, values: Floats, **style: Any) -> None:
    surface = panel.pcolormesh(*scene.grids, values.reshape(len(scene.grids[1]), -1), rasterized=True, **style)
    panel.figure.colorbar(surface, ax=panel)
    if not _is_slice(scene):
        x = scene.data.inputs[:, scene.axes]
        panel.plot(*x.T, ".", color="black", markersize=dot_size(len(x)) / 2, rasterized=len(x) > 2000)
    panel.set(**_labels(scene))


def _envelopes(scene: _Scene, target: int, constant: float) -> tuple[Floats, Floats]:
    columns, y = np.ascontiguousarray(scene.data.inputs.T), scene.data.targets[:, target]
    lower, upper = [], []
    for part in np.array_split(scene.points, 1 + len(scene.points) * len(y) // 2**17):
        reach = constant * distances(part, columns)
        lower.append((y - reach).max(axis=1))
        upper.append((y + reach).min(axis=1))
    return np.concatenate(lower), np.concatenate(upper)


def _finish(panel: Any, scene: _Scene, ylabel: str) -> None:
    panel.set(xlabel=_labels(scene)["xlabel"], ylabel=ylabel)
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)


def _labels(scene: _Scene) -> dict[str, str]:
    names = [shortened(scene.data.input_names[axis], 40) for axis in scene.axes]
    return dict(zip(("xlabel", "ylabel"), names, strict=False))


def dot_size(count: int) -> float:
    return 7 if count <= 100 else 4 if count <= 2000 else 1
