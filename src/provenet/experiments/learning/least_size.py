"""The bumps of Theorem 14.24 and the size that they force, for the unit ball of C²([0, 1]²). The labels are ours.

The picture is the book's sum (14.8.1). The numbers come from `size_needed`, whose bumps overlap and so lie closer.
A network on a fine enough grid serves the whole ball with one architecture, so it cannot be smaller.
"""

from functools import partial
from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import fitted_exponent, listed, tally

_CELLS, _DEPTH = 5, 3
_SQUARE = {"x": (0, 1), "y": (0, 1)}
# The steepest slope of the bump exp(1 - 1 / (1 - r²)), rounded up.
_SLOPE = 2.171


def run(setting: Setting) -> Findings:
    figure, (flat, sizes) = panels(2, width=4.8, height=4.0)
    nodes = np.stack(np.meshgrid(*[np.arange(_CELLS + 1) / _CELLS] * 2, indexing="ij"), axis=-1).reshape(-1, 2)
    labellings = [np.random.default_rng(seed).integers(2, size=(_CELLS + 1,) * 2) for seed in setting.seeds(8, 1)]
    right = []
    for labels in labellings:
        target = pn.construct.Smooth(partial(_bumps, labels), constant=2 * _CELLS * _SLOPE)
        right.append(
            ((pn.construct.grid_network(target, _SQUARE, tol=0.49)(nodes) >= 0.5).ravel() == labels.ravel()).all()
        )
    _draw(figure, flat, labellings[0], nodes)

    needed = partial(pn.construct.size_needed, dimension=2, smoothness=2)
    tolerances, built = [10.0**-j for j in range(2, 13)], {}
    rows = [
        {"tol": t, "at_depth_3": needed(tol=t, depth=_DEPTH).lower, "any_depth": needed(tol=t).lower}
        for t in tolerances
    ]
    # In the unit ball, each first derivative has the Lipschitz constant √2. The grid depends on nothing else.
    member = pn.construct.Smooth(lambda x, y: np.sin(x + y + 0.5), constant=1.42, order=1)
    for tol in tolerances[: 2 if setting.quick else 3]:
        built[tol] = pn.construct.grid_network(member, _SQUARE, tol)
    shallow, deep = ([row[key] for row in rows] for key in ("at_depth_3", "any_depth"))
    sizes.plot(list(built), [each.size for each in built.values()], "s-", label="a grid network, depth 3")
    sizes.plot(tolerances, shallow, "o-", markersize=4, label="proved necessary at depth 3")
    sizes.plot(tolerances, deep, "o-", markersize=4, label="proved necessary at any depth")
    sizes.plot(tolerances, 0.01 / np.array(tolerances), label="slope -d/k", **THEORY)
    logarithmic(sizes, x=False)
    sizes.set(xscale="log", xlabel="tolerance", ylabel="parameters", title="For the unit ball of C²([0, 1]²)")
    sizes.legend(fontsize="small")

    slopes = [-fitted_exponent(tolerances[5:], each[5:]) for each in (shallow, deep)]
    claims = [
        Claim(
            "Networks within half the bumps' height give the nodes their labels",
            all(right),
            "every labelling",
            f"{tally(right)} random labellings of {len(nodes)} nodes",
            guaranteed=True,
        ),
        Claim(
            "An architecture that serves the whole ball has at least the size needed",
            all(
                each.depth <= _DEPTH and each.size >= least
                for each, least in zip(built.values(), shallow, strict=False)
            ),
            "no constant",
            f"sizes {', '.join(f'{each.size:,}' for each in built.values())}, "
            f"against a proved {listed(shallow[: len(built)], '.0f')}",
            guaranteed=True,
        ),
        Claim(
            "The size needed has the exponent d/k at a fixed depth and d/2k at any, less a tenth for the logarithm",
            0.9 <= slopes[0] <= 1 and 0.45 <= slopes[1] <= 0.5,
            "1 and 0.5",
            listed(slopes),
        ),
    ]
    return Findings(figure, rows, claims)


def _bumps(labels: Any, x: Any, y: Any) -> Any:
    """(14.8.1), with height 1. Only the nearest node's bump reaches a point."""
    i, j = np.rint(_CELLS * x).astype(int), np.rint(_CELLS * y).astype(int)
    inside = 1 - 4 * ((_CELLS * x - i) ** 2 + (_CELLS * y - j) ** 2)
    return labels[i, j] * np.exp(1 - 1 / np.maximum(inside, 1e-3))


def _draw(figure: Any, ax: Any, labels: Any, nodes: Any) -> None:
    x, y = np.meshgrid(*[np.linspace(0, 1, 301)] * 2)
    figure.colorbar(ax.imshow(_bumps(labels, x, y), extent=(0, 1, 0, 1), origin="lower", cmap="Blues"), shrink=0.8)
    ax.scatter(
        *nodes.T, s=14, c=np.where(labels.ravel(), "white", "black"), edgecolors="black", clip_on=False, zorder=3
    )
    ax.set(title="A bump at each node with the label 1", xlabel="x₁", ylabel="x₂")
