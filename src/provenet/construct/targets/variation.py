"""The range and the modulus of continuity of a target, also where only a higher derivative is vouched for."""

import math
from collections.abc import Callable

import numpy as np

from provenet.construct.targets.distance import Approximant, sup_distance
from provenet.construct.targets.target import StatedTarget, Target, enclose_on
from provenet.core.errors import ProvenetError
from provenet.formula.extent import greatest
from provenet.formula.modulus import Modulus, Term
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY


def value_range(f: Target) -> tuple[float, float]:
    """Numbers between which all values on the box lie."""
    if f.expression is not None:
        low, high = -greatest(-f.expression, f.box), greatest(f.expression, f.box)
    else:
        values = f.sample(np.random.default_rng(0).uniform(f.inner.lower, f.inner.upper, (1024, len(f.box))))
        middle = float(values.min() / 2 + values.max() / 2)
        flat = Approximant(lambda x: np.full(len(x), middle), 0.0, lambda axis, order: 0.0, cost=1)
        reach = sup_distance(f, flat).upper
        low, high = math.nextafter(middle - reach, -math.inf), math.nextafter(middle + reach, math.inf)
    if not high - low < 1e150:
        raise ProvenetError(f"no bound below 1e150 was found for the values of {f.name}; narrow the ranges")
    return low, high


def continuity(f: Target) -> Modulus:
    """A modulus of continuity of the target itself."""
    if (modulus := f.modulus()) is not None:
        return modulus
    if not isinstance(f, StatedTarget):
        raise ProvenetError(f"no modulus of continuity was found for {f.name}; narrow the ranges")
    # Along an axis, f' at a point is that of the Taylor polynomial there, which Markov's inequality bounds.
    (low, high), k, terms = value_range(f), f.stated.order, []
    for axis, length in enumerate(np.subtract(f.box.upper, f.box.lower).tolist()):
        size = (high - low) / 2 + f.remainder(k, [length * SAFETY * (place == axis) for place in range(len(f.box))])
        terms.append(Term(2 * k**2 * size / length * SAFETY + TINY, (axis,), 1.0))
    return Modulus(tuple(terms))


def values_near(f: Target, drift: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Like `f.values`, but it encloses f wherever in the box a point may have been before it drifted by rounding."""
    if (expression := f.expression) is not None:
        return lambda x: enclose_on(expression, np.maximum(x - drift, f.box.lower), np.minimum(x + drift, f.box.upper))
    swing = continuity(f)(drift.tolist())

    def enclosed(x: Floats) -> tuple[Floats, Floats]:
        values, radii = f.values(x)
        return values, (radii + swing) * SAFETY

    return enclosed
