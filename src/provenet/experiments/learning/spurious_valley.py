"""A spurious valley of v relu(u x + b) + c (Definition 12.3, Exercise 12.8). The three points are ours.

The network rises if u v > 0, falls if u v < 0, and is constant between. So the best monotone fits bound the loss on
each side, and every path from one side to the other climbs to the loss of the best constant.
"""

from fractions import Fraction
from itertools import pairwise, product
from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import tally

_X, _Y = np.array([-1.0, 0.0, 1.0]), (3, 0, 4)
# (u, b, v, c) at the global minimum, and at the bottom of the spurious valley.
_RISING, _FALLING = (2.5, 0, 1, 1.5), (-1, 0, 1, 2)
_STEPS = 300


def run(setting: Setting) -> Findings:
    figure, (fits, plane, escape) = panels(3, height=3.6)
    best, trapped, ridge = _least_loss(_Y), _least_loss(_Y[::-1]), _loss([Fraction(sum(_Y), 3)] * 3, _Y)
    bottoms = [_neuron(*each) for each in (_RISING, _FALLING)]
    reached = [_loss([pn.network.evaluate_exactly(each, x)[0] for x in _X], _Y) for each in bottoms]
    z = np.linspace(-1.2, 1.2, 25)
    for each, name, loss in zip(bottoms, ("global minimum", "spurious valley"), reached, strict=True):
        fits.plot(z, each(z), label=f"{name}: loss {loss}")
    fits.axhline(sum(_Y) / 3, label=f"best constant: loss {ridge}", **THEORY)
    fits.plot(_X, _Y, "o", color="black")
    fits.set(title="One neuron for three points", xlabel="x", ylabel="y", ylim=(-0.3, 6))
    fits.legend(fontsize="small", loc="upper left")
    _draw_plane(figure, plane, float(trapped + ridge) / 2)

    rows, risk = [], pn.learn.Risk(bottoms[0], _X, _Y)
    for seed in setting.seeds(200, 12):
        start = np.random.default_rng(seed).normal(size=4)
        end = pn.learn.minimise(risk, start, pn.learn.optimisers.GradientDescent(0.05), _STEPS)[-1]
        rows.append({"seed": seed, "loss": risk(end), "falls": bool(end[0] * end[2] < 0)})
    stuck = [row["falls"] and row["loss"] < ridge - 1e-3 for row in rows]

    wide = pn.Network.from_arrays([([[-1], [0], [0]], [0, 0, 0]), ([[1, 0, 0]], [2])])
    path, times = pn.learn.descending_path(wide, _X, _Y), np.linspace(0, 1, 31)
    losses = np.array([np.mean((path(t)(_X).ravel() - _Y) ** 2) for t in times])
    escape.plot(times, losses, color="C2", label="three neurons (Proposition 12.4)")
    escape.axhline(float(ridge), label="what one neuron must climb to", **THEORY)
    escape.set(title="Two idle neurons open a way down", xlabel="t", ylabel="loss")
    escape.legend(fontsize="small", loc="lower left")

    claims = [
        Claim(
            "One ReLU has a spurious valley",
            reached == [best, trapped] and best < trapped < ridge,
            "for some data",
            f"exactly: its bottom is {trapped}, every way out passes {ridge}, and the minimum is {best}",
            guaranteed=True,
        ),
        Claim(
            "Gradient descent from a random start can end in it",
            any(stuck),
            "no figure",
            f"measured: {tally(stuck)} runs",
        ),
        Claim(
            "With a neuron for each point, a path leads from there to zero loss and never rises",
            bool(np.diff(losses).max() < 1e-6 and losses[-1] < 1e-6),
            "no spurious valley",
            f"measured: from {losses[0]:.3f} to {losses[-1]:.6f}",
            guaranteed=True,
        ),
    ]
    return Findings(figure, rows, claims)


def _neuron(u: float, b: float, v: float, c: float) -> pn.Network:
    return pn.Network.from_arrays([([[u]], [b]), ([[v]], [c])])


def _loss(values: Any, targets: Any) -> Fraction:
    return sum(((value - y) ** 2 for value, y in zip(values, targets, strict=True)), Fraction()) / len(targets)


def _least_loss(targets: tuple[int, ...]) -> Fraction:
    """Of all rising functions. The best one is the targets' mean on each of some runs of neighbours."""
    losses = []
    for cuts in product((False, True), repeat=len(targets) - 1):
        ends = [0, *(i for i, cut in enumerate(cuts, 1) if cut), len(targets)]
        values = [Fraction(sum(targets[a:b]), b - a) for a, b in pairwise(ends) for _ in range(a, b)]
        if values == sorted(values):
            losses.append(_loss(values, targets))
    return min(losses)


def _draw_plane(figure: Any, ax: Any, level: float) -> None:
    u, c = np.meshgrid(np.linspace(-2.5, 5, 301), np.linspace(0, 3.5, 141))
    losses = np.mean((np.maximum(u[..., None] * _X, 0) + c[..., None] - _Y) ** 2, axis=-1)
    filled = ax.contourf(u, c, losses, np.linspace(1.5, 4, 21), cmap="viridis", extend="max")
    figure.colorbar(filled, label="loss", ticks=[1.5, 2, 2.5, 3, 3.5, 4])
    ax.contour(u, c, losses, [level], colors="white", linewidths=1)
    for colour, bottom in zip(("C0", "C1"), (_RISING, _FALLING), strict=True):
        ax.plot(bottom[0], bottom[3], "o", color=colour, markeredgecolor="white")
    ax.set(title=f"Below {level:.2f}, the plane falls in two", xlabel="u, with b = 0 and v = 1", ylabel="c")
