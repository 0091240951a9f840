"""Figure 2.2, with the vanishing gradient and the dead neuron that section 2.3 describes.

The range, the three leaky slopes, the depths and the bias -1 are ours.
"""

import numpy as np

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import upward

_SLOPES = (0.05, 0.1, 0.2)
_DEPTH = 10


def run(setting: Setting) -> Findings:
    x, sigma = np.linspace(-5, 5, 201), pn.network.activation
    groups = {
        "(a) Sigmoid": {sigma("sigmoid"): 1 / (1 + np.exp(-x))},
        "(b) ReLU and SiLU": {sigma("relu"): np.maximum(x, 0), sigma("silu"): x / (1 + np.exp(-x))},
        "(c) Leaky ReLU": {sigma("leaky_relu", a): np.maximum(x, a * x) for a in _SLOPES},
    }
    figure, axes = panels(3, width=3.6, height=3)
    for panel, (title, group) in zip(axes, groups.items(), strict=True):
        for activation in group:
            panel.plot(x, activation.value(x), label=str(activation))
        panel.set(title=title, xlabel="x", ylabel="value", xticks=[-5, 0, 5])
        panel.locator_params(axis="y", nbins=3)
        panel.legend(loc="upper left")
    printed = {activation: values for group in groups.values() for activation, values in group.items()}
    rows = [
        {"activation": str(activation), "x": point, "value": value, "derivative": slope}
        for activation in printed
        for point, value, slope in zip(x, activation.value(x), activation.derivative(x), strict=True)
    ]
    gap = np.max([abs(activation.value(x) - values) for activation, values in printed.items()])
    agree = Claim(
        "The activations are the printed formulas", gap < 1e-14, "four formulas", f"within {gap:.0e}", guaranteed=True
    )
    return Findings(figure, rows, [agree, _vanishing_gradient(), _dead_neuron()])


def _vanishing_gradient() -> Claim:
    chains = [pn.Network.from_arrays([([[1]], [0])] * (n + 1), "sigmoid") for n in range(1, _DEPTH + 1)]
    slopes = np.array([max(_slope_by_bias(chain, 0, x) for x in (-2, 0, 2)) for chain in chains])
    return Claim(
        "The gradient through n sigmoids vanishes exponentially",
        bool(np.all((slopes > 0) & (slopes <= 0.25 ** np.arange(1, _DEPTH + 1)))),
        f"at most 4^-n, or {upward(0.25**_DEPTH)} at n = {_DEPTH}",
        f"measured {slopes[-1]:.1e}",
        guaranteed=True,
    )


def _dead_neuron() -> Claim:
    arrays = [([[1]], [0]), ([[-1]], [-1]), ([[1]], [0])]
    chains = [pn.Network.from_arrays(arrays, sigma) for sigma in ("relu", pn.network.activation("leaky_relu", 0.1))]
    relu, leaky = ([_slope_by_bias(chain, 1, x) for x in (-2, 0, 2)] for chain in chains)
    return Claim(
        "A dead ReLU passes no gradient, and a leaky one does",
        max(relu) == 0 < min(leaky),
        "0 for a negative bias",
        f"{max(relu):g}, against {min(leaky):.2g} with the slope 0.1",
        guaranteed=True,
    )


def _slope_by_bias(chain: pn.Network, layer: int, x: float) -> float:
    """|d chain(x) / d bias| for single neurons in a row: the gradient of a square loss whose residual is 1/2."""
    risk = pn.learn.Risk(chain, [x], chain([x])[:, 0] - 0.5)
    return abs(float(risk.gradient(risk.parameters.vector)[2 * layer + 1]))
