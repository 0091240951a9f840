"""Pictures of a slice of the loss and of a Hessian's spectrum."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.learn.landscapes.slices import Slice
from provenet.learn.landscapes.spectra import SpectralDensity
from provenet.report.figure_files import figure_for, save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["plot_slice", "plot_spectrum"]

_TITLES = {
    "random": "along two random directions, normalised by filter",
    "trajectory": "on the principal plane of a trajectory",
    "minima": "on the plane through three networks",
}
_LOSSES = {"square": "mean square loss", "cross_entropy": "mean cross-entropy", "zero_one": "share of mistakes"}
_MARK: dict[str, Any] = {"linestyle": "", "markeredgecolor": "black", "markersize": 9}
_COLOURS = ("white", "tab:red", "tab:orange")
# A logarithmic scale spans at most this ratio, so that one exact fit does not flatten the rest.
_RATIO = 1e6


def plot_slice(found: Slice, path: str | PathLike[str] | None = None) -> "Figure":
    """A contour map beside a surface, on a logarithmic scale if the loss spans a factor of 30.

    It is saved if `path`, which ends in .png, .svg or .pdf, is given.

    >>> import provenet as pn
    >>> net = pn.learn.initialise([1, 4, 1])
    >>> plot_slice(pn.learn.random_slice(net, [0.5, 1.0], [1.0, 0.0], resolution=5)).get_suptitle()
    'Mean square loss along two random directions, normalised by filter'
    """
    if not isinstance(found, Slice):
        raise ProvenetError(f"plot_slice takes a Slice, such as random_slice gives, not {type(found).__name__}")
    figure, finite = figure_for(path, (11.5, 5.2)), found.losses[np.isfinite(found.losses)]
    if not finite.size:
        raise ProvenetError("the loss overflows at every point of the slice, so there is nothing to draw")
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    floor = max(finite.min(), finite.max() / _RATIO)
    logarithmic = found.loss != "zero_one" and finite.max() > 30 * floor
    heights = np.ma.masked_invalid(np.log10(np.maximum(found.losses, floor)) if logarithmic else found.losses).T
    low, high = heights.min(), heights.max()
    levels = np.linspace(low, high, 25) if high - low > 1e-12 * abs(high) else low + np.array([-0.5, 0.5])
    name = _LOSSES.get(found.loss, found.loss)

    flat, solid = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="3d")
    filled = flat.contourf(found.alphas, found.betas, heights, levels=levels)
    flat.contour(found.alphas, found.betas, heights, levels=levels, colors="black", linewidths=0.3, alpha=0.4)
    bar = figure.colorbar(filled, ax=flat, label=name)
    grids = np.meshgrid(found.alphas, found.betas)
    solid.plot_surface(*grids, heights.filled(np.nan), cmap="viridis", vmin=levels[0], vmax=levels[-1], linewidth=0)
    solid.tick_params(axis="z", pad=8)
    solid.set_box_aspect(None, zoom=0.92)
    for axis in (solid.xaxis, solid.yaxis):
        axis.set_major_locator(MaxNLocator(4))
    for axis in (bar.ax.yaxis, solid.zaxis):
        axis.set_major_locator(MaxNLocator(7, integer=logarithmic))
        if logarithmic:
            axis.set_major_formatter(FuncFormatter(lambda power, _: f"{10.0 ** min(power, 308):.3g}"))

    labels = _axis_labels(found)
    flat.set(xlabel=labels[0], ylabel=labels[1])
    solid.set(xlabel="\N{GREEK SMALL LETTER ALPHA}", ylabel="\N{GREEK SMALL LETTER BETA}")
    _draw_marks(flat, found)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"{name.capitalize()} {_TITLES[found.kind]}")
    return _saved(figure, path)


def _axis_labels(found: Slice) -> list[str]:
    notes = ["direction 1", "direction 2"]
    if found.explained:
        notes = [f"component {k + 1}, {share:.1%} of the variance" for k, share in enumerate(found.explained)]
    elif found.kind == "minima":
        notes = ["from network 1 to network 2", "from network 1 to network 3"]
    letters = "\N{GREEK SMALL LETTER ALPHA}\N{GREEK SMALL LETTER BETA}"
    return [f"{letter}: {note}" for letter, note in zip(letters, notes, strict=True)]


def _draw_marks(axes: "Axes", found: Slice) -> None:
    named = {0: "the network"} if found.kind == "random" else {k: f"network {k + 1}" for k in range(3)}
    if found.kind == "trajectory":
        axes.plot(*found.marks.T, ".-", color="tab:red", linewidth=1, markersize=3, label="trajectory, projected")
        named = {0: "start", -1: "end"}
    for (k, name), marker, colour in zip(named.items(), "os^", _COLOURS, strict=False):
        label = f"{name}: its loss is {found.mark_losses[k]:.3g}"
        axes.plot(*found.marks[k], marker=marker, color=colour, label=label, **_MARK)


def plot_spectrum(density: SpectralDensity, path: str | PathLike[str] | None = None) -> "Figure":
    """The density of the eigenvalues on a logarithmic scale, beside their number beyond each size, by sign.

    >>> import provenet as pn
    >>> hessian = pn.learn.Hessian(pn.learn.initialise([1, 4, 1]), [0.5, 1.0], [1.0, 0.0])
    >>> plot_spectrum(hessian.density()).get_suptitle()
    'The 13 eigenvalues of the Hessian (all computed)'
    """
    if not isinstance(density, SpectralDensity):
        raise ProvenetError(f"plot_spectrum takes what Hessian.density gives, not {type(density).__name__}")
    figure, nodes = figure_for(path, (11.5, 4.4)), density.nodes
    left, right = figure.subplots(1, 2)
    extent = float(np.ptp(nodes)) or abs(float(nodes[0])) or 1.0
    t = np.linspace(nodes[0] - extent / 25, nodes[-1] + extent / 25, 1500)
    # The scale reaches down to a hundredth of the peak that one eigenvalue makes.
    floor = 0.8 / extent / density.size
    curve = np.maximum(density(t), floor / 10)
    left.fill_between(t, floor / 10, curve, alpha=0.3, linewidth=0)
    left.semilogy(t, curve, linewidth=1)
    left.set_title(f"found from {nodes[0]:.4g} to {nodes[-1]:.4g}", fontsize="medium")
    left.axvline(0, color="0.4", linewidth=0.7, linestyle="--")
    left.set(xlabel="eigenvalue", ylabel="density, smoothed", ylim=(floor, 3 * curve.max()), xlim=(t[0], t[-1]))

    # Near zero a sample has too few nodes to tell sizes apart, and a matrix has only rounding.
    least = (np.abs(nodes).max() or 1.0) * (1e-8 if density.method == "dense" else 1e-3)
    for sign, name, colour in ((1, "positive", "tab:blue"), (-1, "negative", "tab:red")):
        sizes, weights = (sign * nodes)[::-sign], density.weights[::-sign]
        if shown := np.count_nonzero(sizes > least):
            counts = density.size * np.cumsum(weights[:shown])
            right.step([sizes[0], *sizes[:shown], least], [0, *counts, counts[-1]], where="post", c=colour, label=name)
    if right.lines:
        right.set(xscale="log", yscale="log")
        right.set_ylim(0.5, 1.5 * density.size)
        right.legend(frameon=False)
    right.set(xlabel="size", ylabel="eigenvalues of at least that size")
    basis = "all computed" if density.method == "dense" else "sampled by Lanczos quadrature"
    figure.suptitle(f"The {density.size:,} eigenvalues of the Hessian ({basis})")
    return _saved(figure, path)


def _saved(figure: "Figure", path: str | PathLike[str] | None) -> "Figure":
    if path is not None:
        save_figure(figure, Path(path))
    return figure
