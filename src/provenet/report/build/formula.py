"""A picture of a built network beside its sampled error."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from provenet.construct.claims.formula import FormulaClaim
from provenet.construct.claims.wording import size_text
from provenet.core.certificate import Certificate
from provenet.core.printing import format_up
from provenet.core.text import shortened
from provenet.formula.parser import parse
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


def plot_build(claim: FormulaClaim, path: Path) -> None:
    """A row for each output. With more than two inputs, it shows a slice through the worst point found."""
    from matplotlib.figure import Figure

    network, proof = claim.network, claim.proof
    assert proof.certificate.domain is not None and proof.certificate.witness is not None
    error, box, witness = proof.certificate, proof.certificate.domain, proof.certificate.witness
    with working_precision():
        formula = parse(claim.formula, box.names)
    rows = min(network.outputs, _MOST_OUTPUTS)
    used = frozenset().union(*(output.variables for output in formula.outputs[:rows]))
    axes = [k for k in sorted(used) if box.lower[k] < box.upper[k]][:2] or [0]

    budget = np.clip(_WORK / (network.size + 10 * len(box)), 900, 4001 if len(axes) == 1 else 241**2)
    grids = [np.linspace(box.lower[k], box.upper[k], int(budget ** (1 / len(axes)))) for k in axes]
    if len(axes) == 1:
        grids = [_with_hinges(np.append(grids[0], witness[axes[0]]), network, axes[0])]
    mesh = [coordinate.ravel() for coordinate in np.meshgrid(*grids)]
    values, wanted = np.empty((2, len(mesh[0]), rows))
    for part in np.array_split(np.arange(len(values)), 1 + len(values) * len(box) // 2**20):
        points = np.tile(witness, (len(part), 1))
        points[:, axes] = np.stack([coordinate[part] for coordinate in mesh], axis=1)
        values[part], wanted[part] = (
            evaluate_by_layers(network, points)[:, :rows],
            sample(formula.outputs[:rows], points),
        )

    notes = ["the other inputs are fixed at the worst point found"] * (len(used) > 2)
    notes += [f"first {rows} of {network.outputs} outputs"] * (network.outputs > rows)
    # Fixed margins, since finding them would take a fifth of a small build's time.
    heading = 0.8 + 0.2 * len(notes)
    height = heading + 4.6 * rows - 0.4
    figure = Figure(figsize=(12, height))
    figure.subplots_adjust(left=0.09, right=0.96, bottom=1 / height, top=1 - heading / height, wspace=0.27, hspace=0.44)
    names, place = [box.names[k] for k in axes], [witness[k] for k in axes]
    for row, (left, right) in enumerate(figure.subplots(rows, 2, squeeze=False)):
        if len(axes) == 1:
            _draw_curves(left, right, grids[0], values[:, row], wanted[:, row], error, claim.side)
        else:
            _draw_maps(left, right, grids, values[:, row], wanted[:, row], error)
            right.plot(*place, **_WITNESS)  # type: ignore[arg-type]
        right.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
        left.set_title(f"network for {shortened(formula.sources[row], 50)}", parse_math=False)
        right.set_title("network - formula (sampled)")
        for panel in (left, right):
            panel.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
    counts = size_text(network)
    figure.suptitle(
        "\n".join([f"Proved error \u2264 {format_up(error.upper)}  ({counts})", *notes]), y=1 - 0.1 / height
    )
    save_figure(figure, path)


def _with_hinges(grid: Floats, network: Network, axis: int) -> Floats:
    """Add the first layer's hinges and the points between them, so that a narrow spike is drawn."""
    first = network.layers[0]
    slopes = first.weight.to_csr()[:, [axis]].toarray()[:, 0]
    hinges = np.unique(-first.bias[slopes != 0] / slopes[slopes != 0])
    hinges = hinges[(grid.min() < hinges) & (hinges < grid.max())][:: 1 + len(hinges) // len(grid)]
    return np.unique(np.concatenate([grid, hinges, (hinges[1:] + hinges[:-1]) / 2]))


def _draw_curves(
    left: "Axes", right: "Axes", x: Floats, values: Floats, wanted: Floats, error: Certificate, side: str | None
) -> None:
    left.plot(x, wanted, color="0.8", linewidth=5, label="formula")
    left.plot(x, values, linewidth=1.2, label="network")
    left.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
    right.plot(x, values - wanted, linewidth=0.7, label="error")
    band = 0 if side == "above" else -error.upper, 0 if side == "below" else error.upper
    right.hlines(band, x[0], x[-1], color="tab:red", linestyle="--", label="proved bounds")
    right.ticklabel_format(axis="y", scilimits=(-2, 3))


def _draw_maps(
    left: "Axes", right: "Axes", grids: list[Floats], values: Floats, wanted: Floats, error: Certificate
) -> None:
    shape = len(grids[1]), len(grids[0])
    surface = left.pcolormesh(*grids, values.reshape(shape), rasterized=True)
    left.figure.colorbar(surface, ax=left)
    limits = {"vmin": -error.upper, "vmax": error.upper}
    errors = right.pcolormesh(*grids, (values - wanted).reshape(shape), cmap="RdBu_r", rasterized=True, **limits)  # type: ignore[arg-type]
    right.figure.colorbar(errors, ax=right, label="the scale ends at the proved bound")
