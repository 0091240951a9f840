"""Each activation on integers that stay within 2^30, with the scale of its result and a proved bound on its error."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.exporters.c.arithmetic import FIXED_BITS, fraction_bits
from provenet.exporters.c.code import Constant
from provenet.exporters.c.pieces import pieces_of
from provenet.network.activations import Activation
from provenet.network.rounding import Allowance
from provenet.numerics.rounding import SAFETY

Bits = NDArray[np.int64]
_DEGREE, _ACCURACY = 5, 2.0**-22
# Sums may cancel by so many bits before a table's one scale is too fine for them.
_SPARE_BITS, _MOST_TABLE_BITS = 1, 26


@dataclass(frozen=True)
class FixedFunction:
    """The C function `label`, which the macro `kind` of the template writes from the `details`.

    As it stands, it is one that keeps its argument's scale and is exact, as ReLU is.
    """

    label: str
    kind: str
    details: dict[str, Any] = field(default_factory=dict)
    constants: Sequence[Constant] = ()

    def argument_bits(self, most: Bits) -> Bits:
        """The fraction bits that it wants, of arguments that can have so many."""
        return most

    def result(self, bits: Bits) -> tuple[Bits, Allowance]:
        """The fraction bits of the values, and their errors."""
        return bits, Allowance()


class _Leaky(FixedFunction):
    def result(self, bits: Bits) -> tuple[Bits, Allowance]:
        return bits, Allowance(0.0, 2.0**-FIXED_BITS, np.ldexp(1.0, -bits))


class _Square(FixedFunction):
    def result(self, bits: Bits) -> tuple[Bits, Allowance]:
        return 2 * bits - FIXED_BITS, Allowance(0.0, 0.0, np.ldexp(0.5, FIXED_BITS - 2 * bits))


class _Root(FixedFunction):
    def argument_bits(self, most: Bits) -> Bits:
        return most - most % 2

    def result(self, bits: Bits) -> tuple[Bits, Allowance]:
        halved = (bits + FIXED_BITS) // 2
        return halved, Allowance(0.0, 0.0, np.ldexp(1.0, -halved))


class _Tabulated(FixedFunction):
    def argument_bits(self, most: Bits) -> Bits:
        return np.full_like(most, self.details["argument_bits"])

    def result(self, bits: Bits) -> tuple[Bits, Allowance]:
        return np.full_like(bits, self.details["value_bits"]), self.details["error"]


def fixed_function(sigma: Activation, label: str, low: float, high: float) -> FixedFunction:
    """For arguments from `low` to `high`."""
    if sigma.name in ("relu", "abs"):
        return FixedFunction(label, sigma.name)
    if sigma.negative_slope is not None and abs(sigma.negative_slope) <= 1:
        return _Leaky(label, "leaky_relu", {"slope": round(sigma.negative_slope * 2**FIXED_BITS)})
    if sigma.name in ("square", "sqrt"):
        return (_Square if sigma.name == "square" else _Root)(label, sigma.name)
    return _tabulated(sigma, label, low, high)


def _tabulated(sigma: Activation, label: str, low: float, high: float) -> FixedFunction:
    """With t exact in 30 fraction bits, each of Horner's steps floors once, and no partial sum exceeds sum |c|."""
    bits = min(int(fraction_bits(max(-low, high))) - _SPARE_BITS, _MOST_TABLE_BITS)
    pieces = pieces_of(sigma, low, high, _DEGREE, _ACCURACY, finest=2.0**-bits)
    value_bits = int(fraction_bits(np.abs(pieces.coefficients).sum(axis=1).max() * (1 + 2.0**-20) + 2.0**-60))
    errors = (pieces.errors + (1.5 * _DEGREE + 0.5) * 2.0**-value_bits) * SAFETY
    share = float((errors / pieces.scales).max()) * SAFETY
    # A radius of 2^e units becomes 2^30 by a shift to the left.
    shifts = FIXED_BITS - (np.frexp(pieces.radii)[1] - 1 + bits)
    constants = [
        Constant.of_integers(
            f"{label}_starts", np.ldexp(pieces.starts, bits), f"The cells on which {sigma.name} is a polynomial."
        ),
        Constant.of_indices(f"{label}_shifts", shifts, "They bring each cell's width to 2^31."),
        Constant.of_integers(
            f"{label}_terms",
            np.rint(np.ldexp(pieces.coefficients, value_bits)),
            "Each cell's coefficients, the constant first.",
        ),
    ]
    details = {
        "cells": len(shifts), "degree": _DEGREE, "is_odd": pieces.is_odd, "argument_bits": bits,
        "value_bits": value_bits, "error": Allowance(share if pieces.scales.max() > 1 else 0.0, 0.0, share),
    }  # fmt: skip
    return _Tabulated(label, "pieces", details, constants)
