"""What Petersen and Zech, Theorems 6.3 and 6.10, say about the number of pieces on a segment."""

import math
from collections.abc import Sequence

import numpy as np
from flint import arb, fmpq

from provenet.analyze.regions.domain import Domain
from provenet.analyze.regions.program import Stage
from provenet.core.certificate import Certificate
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma, up


def piece_bounds(stages: Sequence[Stage], domain: Domain) -> dict[str, Certificate]:
    """The keys are those of `Regions.piece_bounds`."""
    kinks = [int(np.count_nonzero(stage.slopes != 1)) for stage in stages[:-1]]
    depth, width = len(kinks), max((len(stage.bias) for stage in stages[:-1]), default=0)
    any_weights = "pieces on a segment, for any weights of this architecture"
    bounds = {
        "worst_case": _at_most(up(fmpq((2 * width) ** depth)), any_weights, "Theorem 6.3: (2 width)^depth"),
        "worst_case_by_layer": _at_most(
            up(fmpq(math.prod(count + 1 for count in kinks))), any_weights, "the product of (neurons + 1) over layers"
        ),
    }
    if not depth or any(stage.slopes.any() for stage in stages[:-1]):
        return bounds

    slopes = _slope_bounds(stages[:-1], domain)
    later, steepest = sum(kinks[1:]), max(float(layer.max()) for layer in slopes)
    logarithm = 1 + (depth - 1) * arb(2 * width).log()
    printed = up(1 + kinks[0] + arb(steepest) * logarithm * later) if later else 1.0 + kinks[0]
    by_neuron = (1 + kinks[0] + sum(math.fsum(layer) for layer in slopes[1:])) * (SAFETY if later else 1)
    random = "expected pieces on this segment, with these weights and all biases redrawn uniformly from [-1/2, 1/2]"
    return bounds | {
        "expected": _at_most(printed, random, "Theorem 6.10, with the internal derivative bounded by intervals"),
        "expected_by_neuron": _at_most(by_neuron, random, "a neuron's expected crossings are at most its variation"),
    }


def _at_most(upper: float, quantity: str, method: str) -> Certificate:
    return Certificate(quantity=quantity, lower=1.0, upper=upper, basis="proved", method=method)


def _slope_bounds(hidden: Sequence[Stage], domain: Domain) -> list[Floats]:
    """For each neuron and any biases, a bound on its derivative along the segment when that is given length 1."""
    start, end = domain.to_inputs(domain.corners)
    bounds = []
    with np.errstate(all="ignore"):
        centre = end - start
        radius = gamma(1) * np.abs(centre)
        for stage in hidden:
            rounding = gamma(stage.weight.shape[1] + 8)
            radius = abs(stage.weight) @ (radius + rounding * np.abs(centre) + TINY) * (1 + 2 * rounding) + TINY
            centre = stage.weight @ centre
            # The cap keeps the sums finite; what reaches it counts as infinite.
            reach = (np.abs(centre) + radius) * SAFETY
            bounds.append(np.where(reach < 1e290, reach, np.inf))
            # ReLU passes the derivative on, or 0.
            low, high = np.minimum(centre - radius, 0), np.maximum(centre + radius, 0)
            centre, radius = (low + high) / 2, (high - low) / 2 * SAFETY
    return bounds
