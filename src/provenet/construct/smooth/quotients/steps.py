"""The activation and the step of a difference quotient, as a caller gives them."""

import math
from collections.abc import Sequence
from typing import TypeVar

from provenet.construct.smooth.curved import exponent
from provenet.construct.smooth.recipe import Recipe
from provenet.construct.smooth.statement import stated_total
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.core.options import fits_a_float, read_tolerance
from provenet.core.printing import format_up
from provenet.network.activations import RELU, Activation, as_activation

Choice = TypeVar("Choice")

_MOST_EXPONENT = 10


def read_activation(given: str | Activation) -> Activation:
    sigma = as_activation(given)
    if sigma.negative_slope == 1:
        raise ProvenetError(f"{sigma} is a polynomial, and networks of a polynomial are not universal (Theorem 3.8)")
    if sigma.name == "relu_power" and exponent(sigma) > _MOST_EXPONENT:
        raise LimitError(f"the exponent of relu_power is {exponent(sigma)}; here the limit is {_MOST_EXPONENT}")
    return RELU if sigma.negative_slope == 0 else sigma


def stored_activation(recipe: Recipe) -> Activation:
    return read_activation(Activation(*recipe.settings["activation"]))


def read_step(step: float | None) -> float:
    """The greatest power of two that is no larger."""
    if not (
        step is not None and fits_a_float(step) and 2.0**-67 <= float(step) <= 1e20
    ):  # 1e-20 is read as 2^-67, and that is stored
        raise ProvenetError(f"step must be a number from 1e-20 to 1e20, not {step!r}")
    return math.ldexp(0.5, math.frexp(float(step))[1])


def coarsest_within(tol: float, choices: Sequence[tuple[Choice, float, float]]) -> Choice:
    """The first choice whose approximation and rounding errors meet the tolerance; it has the smallest weights."""
    tolerance, totals = read_tolerance(tol), [stated_total(*errors) for _, *errors in choices]
    for (choice, _, _), total in zip(choices, totals, strict=True):
        if total <= tolerance:
            return choice
    best = float(format_up(min(totals), 2)) if min(totals) < 1e300 else None
    advice = f"`tol={best:g}` works" if best else "narrow the ranges"
    raise ToleranceError(f"in float64 no step is proved to give an error within {tolerance:g}; {advice}", best)
