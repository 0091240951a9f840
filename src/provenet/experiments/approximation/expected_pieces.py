"""Theorem 6.10: under random biases, the expected pieces on a segment do not grow exponentially with the depth.

The text has no experiment. Ours has width 10 and the segment [-1/2, 1/2]. Each depth keeps one draw of He's weights and
redraws the biases, as the theorem does. Its bound grows quickly all the same, since the internal derivative in it is
bounded by intervals, over all biases. About one kink for each neuron is what Hanin and Rolnick (2019) found.
"""

from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.approximation.random_networks import he_weights, with_random_biases
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import upward

_WIDTH = 10
_SEGMENT = (-0.5, 0.5)


def run(setting: Setting) -> Findings:
    rows = [_row(depth, setting) for depth in ((1, 2, 4, 8) if setting.quick else range(1, 11))]
    column = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    depths, means, last = column["depth"], column["mean_pieces"], rows[-1]

    figure, (axes,) = panels(width=8.5, height=4)
    axes.plot(depths, column["worst_case"], ":", color="black", label="Theorem 6.3, for any weights")
    axes.plot(depths, column["expected"], label="Theorem 6.10, with a proved\nbound on the derivative", **THEORY)
    axes.plot(depths, column["expected_by_neuron"], "-.", color="C1", label="the same, neuron by neuron")
    axes.plot(depths, 1 + _WIDTH * depths, color="C2", label="one kink for each neuron")
    axes.errorbar(depths, means, column["standard_error"], marker="o", label=f"mean of {last['draws']} draws")
    axes.set(xlabel=f"depth, at width {_WIDTH}", ylabel="pieces on a segment of length 1")
    logarithmic(axes, x=False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

    claims = [
        Claim(
            "The mean number of pieces is under the bound at every depth",
            bool(np.all(means <= np.minimum(column["expected"], column["expected_by_neuron"]))),
            f"(6.4.1), from {upward(rows[0]['expected'])} at depth 1 to {upward(last['expected'])} at {last['depth']}",
            f"measured {means[0]:.1f} to {means[-1]:.1f}",
            guaranteed=True,
        ),
        Claim(
            "On average there is at most one kink for each neuron",
            bool(np.all(means <= 1 + _WIDTH * depths)),
            "not exponential in the depth",
            f"{last['mean_pieces']:.1f} pieces from {_WIDTH * last['depth']} neurons, "
            f"where Theorem 6.3 allows {upward(last['worst_case'])}",
        ),
    ]
    return Findings(figure, rows, claims)


def _row(depth: int, setting: Setting) -> dict[str, Any]:
    setting.progress(f"depth {depth}")
    random = np.random.default_rng([setting.seed, depth])
    weights = he_weights((1, *[_WIDTH] * depth, 1), random)
    bounds = pn.regions(weights, on=_SEGMENT).piece_bounds()
    draws = 8 if setting.quick else 100
    pieces = [pn.regions(with_random_biases(weights, random), on=_SEGMENT).pieces for _ in range(draws)]
    return {
        "depth": depth,
        "draws": draws,
        "mean_pieces": np.mean(pieces),
        "standard_error": np.std(pieces, ddof=1) / np.sqrt(draws),
        **{name: bound.upper for name, bound in bounds.items()},
    }
