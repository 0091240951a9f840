"""The identity through any number of layers, with one neuron in each (Petersen and Zech, Proposition 3.16).

A number y enters as b + y / scale, where the activation is nearly straight, and each layer undoes the tangent there.
At an inflection the error falls with the square of the scale, and so float64 reaches 1e-9 instead of 1e-7.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from provenet.construct.smooth.curved import (
    allowance_caveat,
    derivative_bound,
    exponent,
    is_analytic,
    straight_point,
    taylor_coefficients,
)
from provenet.construct.smooth.quotients.steps import coarsest_within, read_activation, read_step, stored_activation
from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.request import require_one, require_size
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import FormulaTarget, Target, read_target
from provenet.core import limits
from provenet.core.box import Ranges
from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.network.activations import Activation
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic, working_precision
from provenet.numerics.rounding import SAFETY, TINY, gamma, up
from provenet.numerics.spans import ALLOWANCE

Line = tuple[float, float]  # a weight and a bias


@dataclass(frozen=True)
class Carrier:
    """`scale` is a power of two. A piecewise-linear activation takes it as a shift to where it is the identity."""

    sigma: Activation
    scale: float

    def __post_init__(self) -> None:
        if math.frexp(self.scale)[0] != 0.5:
            raise ValueError("the scale is no power of two")

    @staticmethod
    def candidates(sigma: Activation, size: float) -> list["Carrier"]:
        least = math.frexp(max(size, 1e-100))[1]
        return [Carrier(sigma, 2.0**k) for k in range(least, least + (1 if sigma.negative_slope is not None else 40))]

    def lines(self) -> tuple[Line, Line, Line]:
        """The affine maps into the first layer, between layers, and out of the last."""
        if self.sigma.negative_slope is not None:
            return (1.0, self.scale), (1.0, 0.0), (1.0, -self.scale)
        b = straight_point(self.sigma)
        value, slope = taylor_coefficients(self.sigma, b, 2)
        with working_precision():
            # A ball that holds 0 has an arbitrary middle, which must not reach the weights.
            weight, bias, back = (
                0.0 if x.contains(0) else float(x) for x in (1 / slope, b - value / slope, value / slope)
            )
        return (1 / self.scale, b), (weight, bias), (self.scale * weight, -self.scale * back)

    def errors(self, size: float, layers: int, terms: int = 1) -> tuple[float, float]:
        """Approximation and rounding for a number up to `size`, which enters as a sum of `terms` products."""
        sigma, scale = self.sigma, self.scale
        if sigma.negative_slope is not None:
            rounding = gamma(terms + 3) * (size + scale) + TINY * (terms + layers)
            # Only a sum that may be negative meets the kink.
            return (0.0, rounding) if (size + rounding) * SAFETY <= scale else (math.inf, math.inf)
        b = straight_point(sigma)
        value, slope, bend = (abs(each) for each in taylor_coefficients(sigma, b, 3))
        with working_precision():
            value, gain, bend = up(value), up(1 / slope), up(bend)
        third = derivative_bound(sigma, 3, b + 0.5) if is_analytic(sigma) or exponent(sigma) > 2 else 0.0
        approximation, rounding = 0.0, gamma(terms + 3) * (b + size / scale) + TINY * terms
        for _ in range(layers):
            if not (delta := (size / scale + approximation + rounding) * SAFETY) <= 0.5:
                return math.inf, math.inf
            top = value + derivative_bound(sigma, 1, b + 0.5) * delta
            approximation += gain * (bend * delta**2 + third * delta**3 / 6)
            rounding += gain * (ALLOWANCE * max(1, top) + gamma(6) * (top + value)) + gamma(3) * b
        return approximation * scale * SAFETY, rounding * scale * SAFETY


@proof_arithmetic()
def approximate_identity(
    on: Ranges,
    tol: float | None = None,
    *,
    step: float | None = None,
    activation: str | Activation = "tanh",
    depth: int = 1,
) -> Network:
    """A network of width d and any depth that is near the identity on the box (Proposition 3.16).

    The activation must be differentiable and not constant on some interval, so not the step function. Give `tol`, or
    `step`, the book's 1 / lambda, which is rounded down to a power of two.

    >>> network = approximate_identity({"x": (-1, 1), "y": (0, 2)}, tol=1e-6, activation="sigmoid", depth=3)
    >>> network.width, network([[0.25, 1.5]]).round(5)
    (2, array([[0.25, 1.5 ]]))
    """
    require_one(tol, step, "step")
    zero, sigma = read_target("0", on), read_activation(activation)
    box = zero.box
    if sigma.name == "heaviside":
        raise ProvenetError("the step function is constant wherever it is differentiable, so it cannot carry a number")
    f = FormulaTarget(box.names[0], box, zero.inner)
    layers = whole_number(depth, "depth", 1, limits.NETWORK_DEPTH - 1)

    def attempt(scale: float) -> tuple[Recipe, Proved]:
        recipe = Recipe("identity", {"activation": [sigma.name, sigma.parameter], "depth": layers, "scale": scale})
        return recipe, prove(f, recipe, silent)

    size = max(map(abs, (*box.lower, *box.upper)))
    carriers = Carrier.candidates(sigma, 1.01 * size)
    if tol is not None:
        return certified(f, *attempt(coarsest_within(tol, [(c.scale, *c.errors(size, layers)) for c in carriers])))
    scale = 1 / read_step(step)
    if math.isinf(Carrier(sigma, scale).errors(size, layers)[0]):
        raise ProvenetError(f"a step of {step:g} is too long for inputs up to {size:g}; try {0.125 / size:.1g} or less")
    return certified(f, *attempt(scale))


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    sigma, d = stored_activation(recipe), len(f.box)
    layers = whole_number(recipe.settings["depth"], "depth", 1, limits.NETWORK_DEPTH - 1)
    if f.name != f.box.names[0] or sigma.name == "heaviside":
        raise ValueError("this is not the identity")
    require_size(2 * d * (layers + 1))
    carrier = Carrier(sigma, float(recipe.settings["scale"]))
    first, between, last = carrier.lines()
    arrays = [
        (w * sparse.eye_array(d, format="csr"), np.full(d, b)) for w, b in [first, *[between] * (layers - 1), last]
    ]
    return Proved(
        Network.from_arrays(arrays, sigma),
        *carrier.errors(max(map(abs, (*f.box.lower, *f.box.upper))), layers),
        f"the identity through {sigma} (Petersen and Zech, Proposition 3.16)",
        () if sigma.negative_slope is not None else (allowance_caveat(sigma.name),),
        "; ".join(f.box.names),
    )
