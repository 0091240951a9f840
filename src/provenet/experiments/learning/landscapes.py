"""The loss on the plane through three trained networks, for three shapes and two activations (Figure 12.2).

The book gives the shapes, and neither data nor training. We try two problems, each a smooth function at random points:
uniform ones with Adam as it comes, and Gaussian ones with a shorter memory. The first weights are He's or LeCun's, and
losses are in units of the targets' variance. Steepness and barriers are measured on the segments between all pairs of
trained networks. A valley may bend, so it is looked for on the plane, which goes through the first three.
"""

from bisect import bisect_left
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.ndimage import label

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed, tally

_SHAPES = ((1000, 1), (20, 4), (10, 7))
_SCHEMES = {"relu": "he", "tanh": "lecun"}
_ADAM: dict[str, dict[str, Any]] = {"uniform": {}, "Gaussian": {"momentum": 0.8, "decay": 0.9}}
_INPUTS = 5
_ALONG = np.linspace(0, 1, 9)
_FITTED = 0.05


def run(setting: Setting) -> Findings:
    seeds, steps, resolution = setting.seeds(8, 4), 80 if setting.quick else 600, 13 if setting.quick else 41
    figure, axes = panels(3, 4, width=3.8, height=2.7, sharex=True, sharey=True)
    rows, claims, places = [], [], iter(axes)
    for points in _ADAM:
        (x, y), own, ends, levels = _data(points, setting), [], [], []
        rule = pn.learn.optimisers.Adam(lambda k: 0.02 * (1 - k / steps), **_ADAM[points])
        for activation, (width, depth) in product(_SCHEMES, _SHAPES):
            title = f"{points}: {activation}, width {width}, depth {depth}"
            setting.progress(title)
            sizes = [_INPUTS, *[width] * depth, 1]
            starts = [pn.learn.initialise(sizes, _SCHEMES[activation], activation=activation, seed=s) for s in seeds]
            risk = pn.learn.Risk(starts[0], x, y)
            minima = [pn.learn.minimise(risk, pn.learn.Parameters(each).vector, rule, steps)[-1] for each in starts]
            ends += [risk(w) for w in minima]
            ax, marked = next(places), [risk.parameters.network(w) for w in minima[:3]]
            plane = pn.learn.minima_slice(marked, x, y, resolution=resolution)
            levels.append(joining_level(plane))
            filled = _draw(ax, plane)
            ax.set_title(title, fontsize="medium")
            shape = {"points": points, "activation": activation, "width": width, "depth": depth}
            shape["joining_level"] = levels[-1]
            own += [
                shape | {"seed": seed, "other_seed": other} | _segment(risk, a, b)
                for (seed, a), (other, b) in combinations(zip(seeds, minima, strict=True), 2)
            ]
        rows += own
        claims += _claims(points, own, np.array(ends), np.reshape(levels, (len(_SCHEMES), -1)))
    figure.colorbar(filled, ax=axes, label="log₁₀ of the loss", shrink=0.5)
    return Findings(figure, rows, claims)


def _data(points: str, setting: Setting) -> tuple[Any, Any]:
    count = 16 if setting.quick else 32
    random = np.random.default_rng([setting.seed, count])
    if points == "uniform":
        x = random.uniform(-1, 1, (count, _INPUTS))
        y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] - x[:, 4] / 2
    else:
        x = random.normal(size=(count, _INPUTS))
        y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2 + x[:, 3] - x[:, 4] / 2
    return x, (y - y.mean()) / y.std()


def _segment(risk: Any, a: Any, b: Any) -> dict[str, float]:
    """The loss at the ends, its rise over the first eighth of the way from each, and over the whole way."""
    losses = np.array([risk(a + t * (b - a)) for t in _ALONG])
    ends = losses[[0, -1]].mean()
    rises = {"steepness": losses[[1, -2]].mean() - ends, "barrier": losses.max() - ends}
    return {"loss": losses[0], "other_loss": losses[-1]} | rises


def joining_level(plane: Any) -> float:
    """The least loss under which neighbouring points of the plane's grid lead from each mark to the others."""
    marks = [(abs(plane.alphas - a).argmin(), abs(plane.betas - b).argmin()) for a, b in plane.marks]

    def joins(level: float) -> bool:
        parts = label(plane.losses <= level, np.ones((3, 3)))[0]
        return all(parts[mark] == parts[marks[0]] != 0 for mark in marks)

    levels = np.unique(plane.losses).tolist()
    return levels[bisect_left(levels, True, key=joins)]


def _claims(points: str, rows: list[dict[str, Any]], ends: Any, levels: Any) -> list[Claim]:
    def by_shape(key: str) -> Any:
        """Its axes are the activation, the shape and the pair of networks."""
        return np.reshape([row[key] for row in rows], (len(_SCHEMES), len(_SHAPES), -1))

    def table(values: Any) -> str:
        return "; ".join(f"{name} {listed(row, '.2g')}" for name, row in zip(_SCHEMES, values, strict=True))

    def grows_with_depth(claim: str, printed: str, key: str, quantity: str) -> Claim:
        medians = np.median(by_shape(key), axis=2)
        grows = bool((np.diff(medians) > 0).all())
        return Claim(f"On {points} points, {claim}", grows, printed, f"{quantity}: {table(medians)}")

    return [
        Claim(
            f"On {points} points, every network ends with a loss under {_FITTED}",
            ends.max() < _FITTED,
            "close to critical points",
            f"{tally(ends < _FITTED)} do; the largest loss is {ends.max():.2g}",
        ),
        grows_with_depth(
            "the minima get steeper with each depth", "steeper", "steepness", "median rise over an eighth of the way"
        ),
        grows_with_depth("the barriers get higher with each depth", "more disconnected", "barrier", "median barrier"),
        Claim(
            f"On {points} points, a valley with losses under {_FITTED} joins the three minima of wide tanh",
            levels[list(_SCHEMES).index("tanh"), 0] < _FITTED,
            "they seem to share a valley",
            f"on the plane they join at a loss of, by depth: {table(levels)}",
        ),
    ]


def _draw(ax: Any, plane: Any) -> Any:
    heights = np.log10(np.clip(plane.losses.T, 1e-4, 1e4))
    filled = ax.contourf(plane.alphas, plane.betas, heights, np.linspace(-2, 1, 13), extend="both")
    ax.plot(*plane.marks.T, "x", color="red")
    ax.set(xlabel="towards the second minimum", ylabel="towards the third")
    ax.label_outer()
    return filled
