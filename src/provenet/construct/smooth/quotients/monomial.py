"""Monomials as difference quotients of a smooth activation in its weight (Petersen and Zech, Lemma 3.13).

The k-th derivative of w -> sigma(w x + b) at 0 is x^k sigma^(k)(b). Its central difference with step h is the mean of
x^k sigma^(k)(e x + b), where e is a sum of k independent numbers uniform on [-h/2, h/2]. That has variance k h^2 / 12.
"""

import math

import numpy as np
from flint import arb

from provenet.construct.smooth.curved import allowance_caveat, is_analytic, taylor_coefficients
from provenet.construct.smooth.quotients.steps import coarsest_within, read_activation, read_step, stored_activation
from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.request import require_one
from provenet.construct.smooth.shallow.ridges import Ridges
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import FormulaTarget, Target, read_target
from provenet.core.box import Box, Ranges
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.network.activations import Activation
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic, working_precision
from provenet.numerics.rounding import SAFETY, TINY, up

_MOST_DEGREE = 12


@proof_arithmetic()
def approximate_monomial(
    degree: int,
    /,
    on: Ranges,
    tol: float | None = None,
    *,
    step: float | None = None,
    activation: str | Activation = "tanh",
) -> Network:
    """x^k from one layer of k + 1 neurons, for a smooth activation that is no polynomial (Lemma 3.13).

    The error falls like `step`^2, which is rounded down to a power of two, and the rounding grows like `step`^-k. So
    high degrees are out of reach in float64; `shallow_network` does better there. Give `tol` or `step`.

    >>> network = approximate_monomial(3, on={"x": (-1, 1)}, tol=1e-3)
    >>> network.width, network([[0.5]]).round(3)
    (4, array([[0.125]]))
    """
    require_one(tol, step, "step")
    zero, sigma = read_target("0", on), read_activation(activation)
    box, k = zero.box, whole_number(degree, "degree", 1, _MOST_DEGREE)
    if len(box) != 1:
        raise ProvenetError(f"a monomial here has one variable, not {len(box)}; shallow_network takes any formula")
    if not is_analytic(sigma):
        raise ProvenetError(f"{sigma} is not smooth, as a difference quotient needs; shallow_network takes it")
    size = max(-box.lower[0], box.upper[0])
    if not 1e-6 <= size <= 1e6:
        raise LimitError("for a monomial, the larger end of the range must be between 1e-6 and 1e6 in size")
    bias = max((j / 8 for j in range(17)), key=lambda b: float(abs(taylor_coefficients(sigma, b, k + 1)[k])))
    if tol is None:
        h = read_step(step)
    else:
        steps = [read_step(2.0**-j / size) for j in range(1 + 60 // (k + 1))]
        h = coarsest_within(tol, [(h, *_quotient(box, sigma, k, bias, h)[1:]) for h in steps])
    recipe = Recipe("monomial", {"activation": [sigma.name, sigma.parameter], "degree": k, "bias": bias, "step": h})
    f = FormulaTarget(f"{box.names[0]}^{k}", box, zero.inner)
    return certified(f, recipe, prove(f, recipe, silent))


def _quotient(box: Box, sigma: Activation, k: int, bias: float, h: float) -> tuple[Ridges, float, float]:
    with working_precision():
        derivative = taylor_coefficients(sigma, bias, k + 1)[k] * math.factorial(k)
        if not derivative.rad() < abs(derivative) * 2.0**-100:
            raise ValueError("the activation's derivative vanishes there")
        outer = [float((-1) ** (k - j) * math.comb(k, j) / (arb(h) ** k * derivative)) for j in range(k + 1)]
        variance = up(arb(max(-box.lower[0], box.upper[0])) ** (k + 2) * k * h**2 / 12 / abs(derivative))
    ridges = Ridges(box, sigma, h * (np.arange(k + 1)[:, None] - k / 2), np.full(k + 1, bias), np.array(outer), 0.0)
    return ridges, variance * ridges.derivative_bound(k + 2) / 2 * SAFETY + TINY, ridges.rounding


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    sigma, k = stored_activation(recipe), whole_number(recipe.settings["degree"], "degree", 1, _MOST_DEGREE)
    if f.name != f"{f.box.names[0]}^{k}" or not is_analytic(sigma):
        raise ValueError("this is not the monomial")
    h = read_step(recipe.settings["step"])
    ridges, approximation, rounding = _quotient(f.box, sigma, k, float(recipe.settings["bias"]), h)
    return Proved(
        Network.from_arrays([(ridges.inner, ridges.biases), (ridges.outer[None], [0.0])], sigma),
        approximation,
        rounding,
        f"a central difference of {sigma} with step {h:g} (Petersen and Zech, Lemma 3.13)",
        (allowance_caveat(sigma.name),),
    )
