"""The arguments that the bounds share, checked."""

import math
import reprlib
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from provenet.core.box import Box, Ranges, numbered_names
from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.formula.ranges import read_input_ranges
from provenet.network.graph_model import refuse_graphs
from provenet.network.network import Network
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact

INDEPENDENT = "the samples are independent draws from the distribution that the risk is taken over"


def failure_probability(confidence: Any) -> arb:
    """The delta of a confidence 1 - delta."""
    level = finite_number(confidence, "confidence")
    if not 0 < level < 1:
        raise ProvenetError(f"confidence must lie strictly between 0 and 1, as 0.95 does, not {confidence!r}")
    # The float 0.95 is below the decimal that it prints as, and the claim is to hold for both.
    delta = 1 - max(Fraction(level), Fraction(repr(level)))
    return arb(exact(delta))


def with_confidence(confidence: float) -> str:
    return f"with {Decimal(repr(float(confidence))).scaleb(2):f}% confidence"


def finite_array(values: Any, what: str) -> Floats:
    array = real_array(values, what).astype(np.float64)
    if not array.size or not np.isfinite(array).all():
        raise ProvenetError(f"{what} must hold at least one number, and only finite ones")
    return array


def checked_range(ends: Any, what: str) -> tuple[float, float]:
    pair = real_array(() if ends is None else ends, what).astype(np.float64)
    if pair.shape != (2,) or not 0 < float(pair[1]) - float(pair[0]) < math.inf:
        raise ProvenetError(f"{what} must be two finite numbers, the lower one first, not {reprlib.repr(ends)}")
    return float(pair[0]), float(pair[1])


def range_text(low: float, high: float) -> str:
    """With every digit, since a range that is rounded outwards would assume less than the bound needs."""
    return f"[{repr(low).removesuffix('.0')}, {repr(high).removesuffix('.0')}]"


def checked_network(network: Any) -> Network:
    refuse_graphs("a generalisation bound", network)
    if not isinstance(network, Network):
        raise ProvenetError(f"expected a Network, not {type(network).__name__}; provenet.load reads one from a file")
    return network


def checked_box(on: Ranges, inputs: Network | int) -> Box:
    """The box for a network's inputs, or for so many unnamed ones."""
    count, names = (inputs.inputs, inputs.input_names) if isinstance(inputs, Network) else (inputs, None)
    if isinstance(on, Box) and len(on) == count and set(on.names) != set(names or ()):
        return on
    return read_input_ranges(on, names or numbered_names("x", count), named=bool(names))[0]
