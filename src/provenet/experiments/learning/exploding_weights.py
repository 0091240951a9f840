"""Two ReLU neurons tend to a step only as their weights grow without bound (Propositions 13.12 and 13.14).

Beside the book's sequence is a run of Adam from its first term, which is ours. So is the floor: weights up to B give a
slope of at most 2B², and a function of slope S is at least 1/√(12 S) from the step in L², so B ≥ 1/(√24 error).
"""

from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import upward

_POINTS = 2000


def run(setting: Setting) -> Findings:
    terms = 2 ** np.arange(13)
    built = [pn.construct.step_network(int(n)) for n in terms]
    errors = np.array([network.certificate.upper for network in built if network.certificate])
    weights = np.array([np.abs(pn.learn.Parameters(network).vector).max() for network in built])
    setting.progress("exploding-weights: training")
    steps, trained_errors, trained_weights = _train(built[0], 1024 if setting.quick else 8192)

    figure, (shapes, growth) = panels(2, width=4.6, height=3.6)
    x = np.linspace(-1, 1, 513)
    for n, network in zip(terms[:6:2], built[:6:2], strict=True):
        shapes.plot(x, network(x), label=f"n = {n}")
    shapes.plot([-1, 0, 0, 1], [0, 0, 1, 1], label="the step", **THEORY)
    shapes.set(title="relu(nx + 1) - relu(nx)", xlabel="x", ylabel="output", xticks=[-1, -0.5, 0, 0.5, 1])
    shapes.legend(loc="lower right", fontsize="small")
    growth.plot(errors, weights, "o-", markersize=4, label="that sequence (proved error)")
    growth.plot(trained_errors, trained_weights, "s-", markersize=4, label="trained (measured error)")
    growth.plot(errors, _floor(errors), label="lower bound for two neurons", **THEORY)
    growth.set(xscale="log", yscale="log", xlabel="L² distance to the step", ylabel="largest parameter")
    growth.set_title("Two neurons")
    growth.minorticks_off()
    growth.legend(loc="upper right", fontsize="small")

    rows = [
        {"networks": name, "term_or_step": k, "error": error, "largest_parameter": weight, "floor": _floor(error)}
        for name, *columns in (("built", terms, errors, weights), ("trained", steps, trained_errors, trained_weights))
        for k, error, weight in zip(*columns, strict=True)
    ]
    margins = [row["largest_parameter"] / row["floor"] for row in rows]
    claims = [
        Claim(
            "Networks of one size tend to a step in L², at the distance 1/√(3n)",
            np.allclose(errors, (3 * terms) ** -0.5, rtol=1e-9, atol=0),
            "the set of networks is not closed",
            f"proved within {upward(errors[-1], 3)} at n = {terms[-1]:,}",
            guaranteed=True,
        ),
        Claim(
            "Built or trained, the largest weight is at least 1/(√24 error)",
            min(margins) >= 1,
            "they tend to infinity",
            f"{min(margins):.1f} times that or more",
            guaranteed=True,
        ),
        Claim(
            "Training gets so near the step that its first weights would not do",
            _floor(trained_errors[-1]) > trained_weights[0],
            "nothing",
            f"training takes the error from {trained_errors[0]:.2f} to {trained_errors[-1]:.3f} "
            f"and the largest weight from {trained_weights[0]:.0f} to {trained_weights[-1]:.1f}",
        ),
    ]
    return Findings(figure, rows, claims)


def _floor(error: Any) -> Any:
    return 1 / (24**0.5 * error)


def _train(start: Any, steps: int) -> tuple[list[int], Any, Any]:
    """After some numbers of steps: the L² error on [-1, 1] by the midpoint rule, and the largest parameter."""
    x = (2 * np.arange(_POINTS) + 1) / _POINTS - 1
    risk = pn.learn.Risk(start, x, 1.0 * (x > 0))
    path = pn.learn.minimise(risk, risk.parameters.vector, pn.learn.optimisers.Adam(0.01), steps)
    kept = [0, *(2**k for k in range(4, steps.bit_length()))]
    return kept, np.sqrt([2 * risk(w) for w in path[kept]]), np.abs(path[kept]).max(axis=1)
