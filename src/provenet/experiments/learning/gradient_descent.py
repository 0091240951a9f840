"""Paths of gradient descent (Figure 10.1), and the heavy ball in a ravine (Figure 10.3).

The book gives no functions for Figure 10.1, so the bowl and the two wells are ours, as are all starts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting

_STEPS = 20
_STEEP, _FLAT, _MOMENTUM = 12.0, 1.0, 1 / 3


class _Surface(NamedTuple):
    name: str
    value: Callable[[Any], Any]
    gradient: Callable[[Any], Any]
    reach: float


_BOWL = _Surface("A bowl", lambda w: w[0] ** 2 + w[0] * w[1] + w[1] ** 2, lambda w: w + w.sum(), 1.6)
_WELLS = _Surface(
    "Two wells",
    lambda w: (w[0] ** 2 - 1) ** 2 / 2 + w[0] / 5 + w[1] ** 2,
    lambda w: [2 * w[0] * (w[0] ** 2 - 1) + 1 / 5, 2 * w[1]],
    1.6,
)
_RAVINE = _Surface(
    "A ravine", lambda w: (_STEEP * w[0] ** 2 + _FLAT * w[1] ** 2) / 2, lambda w: w * [_STEEP, _FLAT], 1.2
)


def run(setting: Setting) -> Findings:
    rules, best_step = pn.learn.optimisers, 2 / (_STEEP + _FLAT)
    # Both functions of Figure 10.1 are 14-smooth where they are drawn, so this step is below 2 / L.
    short = rules.GradientDescent(0.14)
    runs = [
        (_BOWL, "gradient descent", [1.4, 0.3], short),
        (_WELLS, "from the right", [0.3, 1.4], short),
        (_WELLS, "from the left", [-0.1, -1.4], short),
        (_RAVINE, "gradient descent", [1.0, 1.0], rules.GradientDescent(best_step)),
        (_RAVINE, "heavy ball", [1.0, 1.0], rules.HeavyBall(best_step, _MOMENTUM)),
    ]
    figure, axes = panels(3, height=3.8)
    panel = dict(zip((_BOWL, _WELLS, _RAVINE), axes, strict=True))
    paths, rows = [], []
    for surface, label, start, rule in runs:
        paths.append(path := pn.learn.minimise(surface.gradient, start, rule, _STEPS))
        panel[surface].plot(*path.T, "o-", markersize=3, linewidth=1, label=label)
        rows += [
            {"function": surface.name, "run": label, "step": k, "w1": w[0], "w2": w[1], "value": surface.value(w)}
            for k, w in enumerate(path)
        ]
    for surface, ax in panel.items():
        _draw_levels(ax, surface)

    changes = np.concatenate([np.diff(each[0].value(path.T)) for each, path in zip(runs[:3], paths[:3], strict=True)])
    plain, heavy = (np.linalg.norm(path[-1]) / np.linalg.norm(path[0]) for path in paths[3:])
    rate, predicted = plain ** (1 / _STEPS), (_STEEP - _FLAT) / (_STEEP + _FLAT)
    claims = [
        Claim(
            "A short step against the gradient lowers the function",
            bool(np.all(changes < 0)),
            "if the step is small enough",
            f"in {(changes < 0).sum()} of {len(changes)} steps",
            guaranteed=True,
        ),
        Claim(
            "In the ravine, gradient descent has the rate (10.4.3)",
            abs(rate - predicted) < 1e-12,
            f"11/13 = {predicted:.6f}",
            f"{rate:.6f}",
            guaranteed=True,
        ),
        Claim(
            "The heavy ball gets nearer to the minimum in 20 steps",
            heavy < plain,
            "momentum damps the oscillation",
            f"relative error {heavy:.2g} against {plain:.2g}",
        ),
    ]
    return Findings(figure, rows, claims)


def _draw_levels(ax: Any, surface: _Surface) -> None:
    grid = np.meshgrid(*[np.linspace(-surface.reach, surface.reach, 81)] * 2)
    values = surface.value(grid)
    levels = values.min() + np.ptp(values) * np.linspace(0.06, 1, 12) ** 2
    ax.contour(*grid, values, levels, colors="0.8", linewidths=0.7, zorder=0)
    ax.set(title=surface.name, xlabel="w₁", ylabel="w₂")
    ax.legend(loc="lower right", fontsize="small")
