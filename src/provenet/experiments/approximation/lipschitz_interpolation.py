"""Figures 9.1 to 9.3: eight points on a line and six in the plane, and their optimal Lipschitz interpolants.

The text does not give the points. Ours are random, with values in [-1, 1], and M is the least constant that they allow.
The claims are judged on every draw, and the figure shows the first.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import most, span, tally

_ROUNDING = 1e-9
_LINE = np.linspace(0, 1, 2001)


def run(setting: Setting) -> Findings:
    seeds = setting.seeds(40, 3)
    lines, planes = ([_row(d, seed, setting) for seed in seeds] for d in (1, 2))
    rows = [*lines, *planes]
    miss = max(row["error_at_points"] for row in rows)
    excess = max(row["measured_slope"] / row["M"] for row in rows)
    # Any interpolant is at least as steep as the piecewise affine one, so the claim must ask for more.
    steeper = np.array([row["polynomial_slope"] / row["M"] for row in lines])
    worse = {
        rival: [row[f"{rival}_worst_case"] / row["network_worst_case"] for row in lines]
        for rival in ("affine", "polynomial")
    }
    claims = [
        Claim(
            "In most draws the polynomial is over twice as steep as the piecewise affine interpolant",
            most(steeper > 2),
            "significantly",
            f"in {tally(steeper > 2)}; {span(steeper, '.1f')} times as steep",
        ),
        Claim(
            "The network meets the points, and is no steeper than they demand",
            miss <= _ROUNDING and excess <= 1 + _ROUNDING,
            "exactly, with the constant M",
            f"measured within {miss:.0e}, with slopes up to {excess:.6f} M",
            guaranteed=True,
        ),
        Claim(
            "Neither other interpolant has a smaller worst-case error",
            min(min(each) for each in worse.values()) >= 1 - _ROUNDING,
            "optimal",
            f"median {np.median(worse['affine']):.2f} times as large if piecewise affine, "
            f"{np.median(worse['polynomial']):.1f} times if polynomial",
            guaranteed=True,
        ),
    ]
    return Findings(_draw(seeds[0]), rows, claims)


def _points(d: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points that keep apart, and values at them."""
    random = np.random.default_rng([seed, d])
    if d == 1:
        x = np.concatenate([[0], (np.arange(1, 7) + random.uniform(-0.3, 0.3, 6)) / 7, [1]])[:, None]
    else:
        x = (np.array([(i, j) for i in range(3) for j in range(2)]) + random.uniform(0.15, 0.85, (6, 2))) / (3, 2)
    return x, random.uniform(-1, 1, len(x))


def _row(d: int, seed: int, setting: Setting) -> dict[str, Any]:
    setting.progress(f"draw {seed} in {d} dimensions")
    x, y = _points(d, seed)
    network, constant = pn.construct.reconstruct_lipschitz(x, y), _steepest(x, y)
    sample = np.random.default_rng(seed).random((200, d))
    row = {"d": d, "seed": seed, "M": constant, "size": network.size, "depth": network.depth}
    row["error_at_points"] = np.abs(network(x)[:, 0] - y).max()
    row["measured_slope"] = _steepest(sample, network(sample)[:, 0])
    if d == 1:
        # Of the M-Lipschitz functions through the points, one of the envelopes is farthest from any interpolant.
        cones = constant * abs(_LINE - x)
        lower, upper = np.max(y[:, None] - cones, axis=0), np.min(y[:, None] + cones, axis=0)
        polynomial = Polynomial.fit(x[:, 0], y, 7)
        row["polynomial_slope"] = np.abs(polynomial.deriv()(_LINE)).max()
        rivals = {
            "network": network(_LINE)[:, 0],
            "affine": np.interp(_LINE, x[:, 0], y),
            "polynomial": polynomial(_LINE),
        }
        row |= {f"{name}_worst_case": np.maximum(upper - h, h - lower).max() for name, h in rivals.items()}
    return row


def _steepest(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    """The largest difference quotient, in the 1-norm."""
    i, j = np.triu_indices(len(x), 1)
    return float(np.max(abs(y[i] - y[j]) / abs(x[i] - x[j]).sum(axis=1)))


def _draw(seed: int) -> Any:
    figure = Figure(figsize=(11, 7), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False).flat
    rivals, optimal = top.subplots(1, 2, sharey=True)
    x, y = _points(1, seed)
    middle, lower, upper = pn.construct.reconstruct_lipschitz(x, y, envelopes=True)(_LINE).T
    rivals.plot(_LINE, Polynomial.fit(x[:, 0], y, 7)(_LINE), color="C1", label="degree 7")
    rivals.plot(x, y, color="C2", label="piecewise affine")
    optimal.fill_between(_LINE, lower, upper, alpha=0.25, label="lower to upper envelope")
    optimal.plot(_LINE, middle, label="optimal network")
    for axes in (rivals, optimal):
        axes.plot(x, y, "x", color="red")
        axes.set(xlabel="x", ylabel="value")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)

    x, y = _points(2, seed)
    side = np.linspace(0, 1, 81)
    values = pn.construct.reconstruct_lipschitz(x, y, envelopes=True)(
        np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)
    )
    maps, levels = bottom.subplots(1, 3, sharey=True), np.linspace(values.min(), values.max(), 21)
    for axes, title, output in zip(
        maps, ("Upper envelope", "Lower envelope", "Optimal network"), (2, 1, 0), strict=True
    ):
        picture = axes.contourf(side, side, values[:, output].reshape(len(side), -1), levels)
        axes.plot(*x.T, "x", color="red")
        axes.set(title=title, xlabel="x", ylabel="y", xticks=[0, 1], yticks=[0, 1])
    bottom.colorbar(picture, ax=maps, label="value", format="%.1f")
    return figure
