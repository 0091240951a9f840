"""One B-spline as a network of rectified power units (Petersen and Zech, Definition 4.2, Propositions 4.7 and 4.8)."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from flint import fmpq

from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.request import read_few_variables, require_size
from provenet.construct.smooth.splines.truncated_powers import predicted_size, spline_sum
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import FormulaTarget, Target
from provenet.core import limits
from provenet.core.box import Box, Ranges
from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress, silent
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import exact

MOST_ORDER, MOST_POWER = 10, 5


@proof_arithmetic()
def b_spline(
    order: int, /, on: Ranges, *, power: int = 2, level: int = 0, shift: float | Sequence[float] = 0.0
) -> Network:
    """The product over the variables of S_n(2^level (x_i - shift_i)), with the activation relu(z)^`power`.

    S_n is the cardinal B-spline of `order` n >= 2, whose support is [0, n]. The activation is sigmoidal of order
    q = `power` >= 2. The depth is at most ceil(log2 d) + max(1, ceil(log_q(n - 1))), and n, q and d alone bound
    the size. For n > q the network is exact but for rounding. `shift` is one number, or one for each variable.

    >>> network = b_spline(4, on={"x": (-1, 5)})
    >>> network([[2.0]]).round(9), network.depth, network.certificate.upper < 1e-10
    (array([[0.66666667]]), 2, True)
    """
    zero = read_few_variables("0", on)
    box = zero.box
    shifts = [finite_number(each, "shift") for each in np.asarray(shift, dtype=object).ravel()]
    if len(shifts) not in (1, len(box)):
        raise ProvenetError(f"give shift once, or once for each of the {len(box)} variables")
    n, q = whole_number(order, "order", 2, MOST_ORDER), whole_number(power, "power", 2, MOST_POWER)
    settings = {"order": n, "power": q, "level": whole_number(level, "level", -60, 60)}
    recipe = Recipe("b_spline", settings | {"shifts": shifts * (len(box) // len(shifts))})
    f = FormulaTarget(_formula(box, recipe), box, zero.inner)
    return certified(f, recipe, prove(f, recipe, silent))


def cardinal_weights(n: int) -> list[fmpq]:
    """S_n(x) is the sum over j of the j-th of these times relu(x - j)^(n - 1)."""
    return [fmpq((-1) ** j * math.comb(n, j), math.factorial(n - 1)) for j in range(n + 1)]


def _formula(box: Box, recipe: Recipe) -> str:
    n, level = recipe.settings["order"], recipe.settings["level"]
    factors = []
    for name, shift in zip(box.names, recipe.settings["shifts"], strict=True):
        x = f"({name} - ({exact(shift)}))" if shift else name
        x = f"2^({level})*{x}" if level else x
        terms = (f"({weight})*max({x} - {j}, 0)^{n - 1}" for j, weight in enumerate(cardinal_weights(n)))
        factors.append(f"({' + '.join(terms)})")
    return "*".join(factors)


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    n = whole_number(recipe.settings["order"], "order", 2, MOST_ORDER)
    q = whole_number(recipe.settings["power"], "power", 2, MOST_POWER)
    scale = fmpq(2) ** whole_number(recipe.settings["level"], "level", -60, 60)
    if f.name != _formula(f.box, recipe):
        raise ValueError("the formula is not that of the B-spline")
    require_size(predicted_size([2 * n + 1] * len(f.box), n - 1, q), limits.BUILT_SIZE)
    knots, rows = [], []
    for low, high, shift in zip(f.box.lower, f.box.upper, recipe.settings["shifts"], strict=True):
        middle, half = (exact(low) + exact(high)) / 2, (exact(high) - exact(low)) / 2
        knots.append([(exact(shift) + j / scale - middle) / half for j in range(n + 1)])
        rows.append(np.array([weight * (scale * half) ** (n - 1) for weight in cardinal_weights(n)], dtype=object))
    description = f"a B-spline of order {n} (Petersen and Zech, Proposition 4.8)"
    return spline_sum(f.box, knots, reduce(np.multiply.outer, rows), n - 1, q, description)
