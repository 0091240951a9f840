"""Theorem 8.1: N sigmoids have a mean square error of at most 4 C^2 / N on the unit ball, in any dimension.

The text has no experiment. Ours takes the Gaussian of Exercise 8.10, and draws the neurons at random as the proof does;
`barron_network` keeps the best of four such draws. The errors are measured on points of the ball, and averaged over the
seeds. The theorem bounds the error and promises no slope. Ours is fitted twice: to all N, and from N = d/2 on, since in
many dimensions a few neurons err little more than none at all. Both the default sigmoids and steep ones are tried.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.approximation.rates import cube
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import fitted_exponent, listed, span

# Halfway to the exponent 1/2: the error of one draw is as uncertain as it is large.
_LEAST_EXPONENT = 0.75
# The steep ones are nearly the steps of the proof.
_STEEPNESS = {"default": None, "steep": 1000}


def run(setting: Setting) -> Findings:
    dimensions, counts = ((8,), (4, 32, 256)) if setting.quick else ((2, 10, 100), (4, 16, 64, 256, 1024))
    figure, axes = panels(2, width=5.5, height=4.4, sharey=True)
    rows: list[dict[str, Any]] = []
    slopes = []
    for panel, sigmoids in zip(axes, _STEEPNESS, strict=True):
        whole, tail = [], []
        for number, d in enumerate(dimensions):
            own = [_row(sigmoids, d, n, setting) for n in counts]
            means, spreads, bounds = (
                [row[key] for row in own] for key in ("mean_square_error", "standard_error", "bound")
            )
            first = sum(n < d / 2 for n in counts)
            whole.append(-fitted_exponent(counts, means))
            tail.append(-fitted_exponent(counts[first:], means[first:]))
            label = f"d = {d}: exponent {whole[-1]:.2f}" + f"; from N = {counts[first]} on, {tail[-1]:.2f}" * (
                first > 0
            )
            panel.errorbar(counts, means, spreads, marker="o", color=f"C{number}", label=label)
            panel.plot(counts, bounds, **THEORY | {"color": f"C{number}"})
            rows += own
        panel.plot([], [], label="the theorem's 4C²/N", **THEORY)
        panel.set(title=f"{sigmoids.capitalize()} sigmoids", xlabel="N, the number of neurons")
        logarithmic(panel)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), frameon=False)
        slopes += [
            Claim(
                f"With {sigmoids} sigmoids, it falls with an exponent above {_LEAST_EXPONENT} {fitted}",
                min(exponents) > _LEAST_EXPONENT,
                "1, for the bound",
                f"measured {listed(exponents)} for d = {listed(dimensions, 'd')}",
            )
            for fitted, exponents in (("over all N", whole), ("from N = d/2 on", tail))
        ]
    axes[0].set_ylabel("mean square error, measured")

    shares = [row["mean_square_error"] / row["bound"] for row in rows]
    bounded = Claim(
        "The mean square error is under the bound for every d and N",
        max(shares) <= 1,
        "4C²/N",
        f"measured {span(shares)} of it",
        guaranteed=True,
    )
    return Findings(figure, rows, [bounded, *slopes])


def _row(sigmoids: str, d: int, neurons: int, setting: Setting) -> dict[str, Any]:
    setting.progress(f"{neurons} {sigmoids} sigmoids in {d} dimensions")
    gaussian = f"exp(-({' + '.join(f'{name}^2' for name in cube(d))})/2)"
    x = _ball_points(300 if setting.quick else 2000, d, np.random.default_rng(setting.seed))
    y = np.exp(-np.sum(x**2, axis=1) / 2)
    # The certificates are not used, so they get the fewest samples. Each width has seeds of its own.
    networks = (
        pn.construct.barron_network(
            gaussian, cube(d), neurons, ball=True, steepness=_STEEPNESS[sigmoids], samples=2, seed=2048 * seed + neurons
        )
        for seed in setting.seeds(8, 5)
    )
    errors = [np.mean((network(x)[:, 0] - y) ** 2) for network in networks]
    return {
        "sigmoids": sigmoids,
        "d": d,
        "N": neurons,
        "draws": len(errors),
        "mean_square_error": np.mean(errors),
        "standard_error": np.std(errors, ddof=1) / np.sqrt(len(errors)),
        "bound": 4 * pn.construct.barron_constant(gaussian, cube(d)).upper ** 2 / neurons,
    }


def _ball_points(count: int, d: int, random: np.random.Generator) -> NDArray[np.float64]:
    directions = random.normal(size=(count, d))
    return directions * random.random((count, 1)) ** (1 / d) / np.linalg.norm(directions, axis=1, keepdims=True)
