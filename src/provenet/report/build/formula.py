"""A picture of a built network beside its sampled error."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from provenet.construct.claims.findings import bound_text
from provenet.construct.claims.formula import FormulaClaim
from provenet.construct.claims.wording import size_text
from provenet.core.box import Box
from provenet.core.printing import format_up
from provenet.core.text import shortened
from provenet.core.tolerance import OutputError
from provenet.fit.claim import FitClaim
from provenet.formula.parser import parse
from provenet.formula.removable import without_removable_singularities
from provenet.formula.sampling import sample
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.report.figure_files import save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_OUTPUTS = 4

# The picture evaluates about this many weights in all.
_WORK = 4e8

_WITNESS = {"marker": "x", "color": "black", "linestyle": "", "clip_on": False, "label": "worst point found"}


class _Source(NamedTuple):
    """`used` are the inputs that the outputs which are drawn depend on."""

    titles: tuple[str, ...]
    used: frozenset[int]
    values: Callable[[Floats], Floats]
    noun: str = "formula"


def plot_build(claim: FormulaClaim, path: Path) -> None:
    """A row for each output. With more than two inputs, it shows a slice through the worst point found."""
    from matplotlib.figure import Figure

    from provenet.report.ticks import label_powers_plainly

    network, proof = claim.network, claim.proof
    assert proof.certificate.domain is not None
    error, box = proof.certificate, proof.certificate.domain
    witness, bounds = error.witness or box.lower, claim.output_errors(error)
    rows = min(network.outputs, _MOST_OUTPUTS)
    source = _source(claim, box, rows)
    used = source.used
    axes = [k for k in sorted(used) if box.lower[k] < box.upper[k]][:2] or [0]

    budget = np.clip(_WORK / (network.size + 10 * len(box)), 900, 4001 if len(axes) == 1 else 241**2)
    spreads = [np.geomspace if _spans_decades(box.lower[k], box.upper[k]) else np.linspace for k in axes]
    count = int(budget ** (1 / len(axes)))
    grids = [spread(box.lower[k], box.upper[k], count) for k, spread in zip(axes, spreads, strict=True)]
    if len(axes) == 1:
        grids = [_with_hinges(np.append(grids[0], witness[axes[0]]), network, axes[0])]
    mesh = [coordinate.ravel() for coordinate in np.meshgrid(*grids)]
    values, wanted = np.empty((2, len(mesh[0]), rows))
    for part in np.array_split(np.arange(len(values)), 1 + len(values) * len(box) // 2**20):
        points = np.tile(witness, (len(part), 1))
        points[:, axes] = np.stack([coordinate[part] for coordinate in mesh], axis=1)
        values[part], wanted[part] = evaluate_by_layers(network, points)[:, :rows], source.values(points)[:, :rows]
        wanted[part[claim.outside_domain(points)]] = np.nan
    values[np.isnan(wanted)] = np.nan

    notes = ["the other inputs are fixed at the worst point found"] * (len(used) > 2)
    notes += [f"first {rows} of {network.outputs} outputs"] * (network.outputs > rows)
    # Fixed margins, since finding them would take a fifth of a small build's time.
    heading = 0.8 + 0.2 * len(notes)
    height = heading + 4.6 * rows - 0.4
    figure = Figure(figsize=(12, height))
    figure.subplots_adjust(left=0.09, right=0.96, bottom=1 / height, top=1 - heading / height, wspace=0.27, hspace=0.44)
    names, place = [box.names[k] for k in axes], [witness[k] for k in axes]
    for row, (left, right) in enumerate(figure.subplots(rows, 2, squeeze=False)):
        errors, bound, title = _errors(values[:, row], wanted[:, row], bounds[row], source.noun)
        if len(axes) == 1:
            _draw_curves(left, grids[0], values[:, row], wanted[:, row], source.noun, bool(bounds[row].relative))
            _draw_error_curve(right, grids[0], errors, bound, claim.side)
        else:
            _draw_maps(left, right, grids, values[:, row], errors, bound)
            right.plot(*place, **_WITNESS)  # type: ignore[arg-type]
        right.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
        left.set_title(f"network for {shortened(source.titles[row], 50)}", parse_math=False)
        right.set_title(f"{title} (sampled)")
        for panel in (left, right):
            panel.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
            panel.set(
                **{
                    scale: "log"
                    for scale, spread in zip(("xscale", "yscale"), spreads, strict=False)
                    if spread is np.geomspace
                }
            )
            # A logarithmic axis here spans three decades or more, and each tick takes a millisecond.
            panel.minorticks_off()
            label_powers_plainly(panel)
    counts = size_text(network)
    proved = bound_text(bounds[0]) if len(bounds) == 1 else format_up(error.upper)
    figure.suptitle("\n".join([f"Proved error \u2264 {proved}  ({counts})", *notes]), y=1 - 0.1 / height)
    save_figure(figure, path)


def _source(claim: FormulaClaim, box: Box, rows: int) -> _Source:
    with working_precision():
        if not isinstance(claim, FitClaim):
            formula = without_removable_singularities(parse(claim.formula, box.names), box)
            used = frozenset[int]().union(*(output.variables for output in formula.outputs[:rows]))
            return _Source(formula.sources, used, partial(sample, formula.outputs[:rows]))
        problem = claim.statement.problem()
    from provenet.fit.sampling import values_at

    values = partial(values_at, problem)
    used = frozenset[int]().union(*(output.variables for output in problem.formula.outputs)) & set(range(len(box)))
    if problem.unknowns is None:
        return _Source(problem.formula.sources, used, values)
    return _Source(problem.unknowns.names, used, values, "root")


def _spans_decades(low: float, high: float) -> bool:
    return low > 0 and high >= 1000 * low


def _errors(values: Floats, wanted: Floats, proved: OutputError, noun: str) -> tuple[Floats, float, str]:
    """The errors in the terms of what was proved, their bound in the same terms, and what they are called."""
    if not proved.relative:
        return values - wanted, proved.upper, f"network - {noun}"
    if not proved.absolute:
        return (values - wanted) / abs(wanted), proved.relative, f"(network - {noun}) / |{noun}|"
    return (
        (values - wanted) / (proved.absolute + proved.relative * abs(wanted)),
        1.0,
        f"(network - {noun}) / proved bound",
    )


def _with_hinges(grid: Floats, network: Network, axis: int) -> Floats:
    """Add the first layer's hinges and the points between them, so that a narrow spike is drawn."""
    first = network.layers[0]
    slopes = first.weight.to_csr()[:, [axis]].toarray()[:, 0]
    hinges = np.unique(-first.bias[slopes != 0] / slopes[slopes != 0])
    hinges = hinges[(grid.min() < hinges) & (hinges < grid.max())][:: 1 + len(hinges) // len(grid)]
    return np.unique(np.concatenate([grid, hinges, (hinges[1:] + hinges[:-1]) / 2]))


def _draw_curves(panel: "Axes", x: Floats, values: Floats, wanted: Floats, noun: str, is_relative: bool) -> None:
    panel.plot(x, wanted, color="0.8", linewidth=5, label=noun)
    panel.plot(x, values, linewidth=1.2, label="network")
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
    if is_relative and _spans_decades(np.nanmin(wanted), np.nanmax(wanted)):
        panel.set_yscale("log")


def _draw_error_curve(panel: "Axes", x: Floats, errors: Floats, bound: float, side: str | None) -> None:
    panel.plot(x, errors, linewidth=0.7, label="error")
    band = 0 if side == "above" else -bound, 0 if side == "below" else bound
    panel.hlines(band, x[0], x[-1], color="tab:red", linestyle="--", label="proved bounds")
    panel.ticklabel_format(axis="y", scilimits=(-2, 3))


def _draw_maps(left: "Axes", right: "Axes", grids: list[Floats], values: Floats, errors: Floats, bound: float) -> None:
    shape = len(grids[1]), len(grids[0])
    surface = left.pcolormesh(*grids, values.reshape(shape), rasterized=True)
    left.figure.colorbar(surface, ax=left)
    shades = right.pcolormesh(*grids, errors.reshape(shape), cmap="RdBu_r", rasterized=True, vmin=-bound, vmax=bound)  # type: ignore[arg-type]
    right.figure.colorbar(shades, ax=right, label="the scale ends at the proved bound")
