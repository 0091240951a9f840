"""A node's `Rounding` as arrays on its device: the small extra inputs that a runtime adds to its sums and values.

The backward bound carries them. Pushed forward through |W|, they would be multiplied in every layer.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from provenet.network.rounding import Rounding
from provenet.network.weights.matrices import Weight
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace

# It keeps a subtraction on the safe side of its own rounding.
_NEARLY_ALL = 1 - 2.0**-20
# A product with a dead neuron is not known to be zero, but to be far less than this share of the largest input.
_NEGLIGIBLE = 2.0**-80


@dataclass(frozen=True)
class RuntimeErrors(Movable):
    """The fields are those of `Rounding`. Arguments have a row for each domain; results lack their own rounding.

    `terms` counts each row's nonzero weights, `norms` adds up their magnitudes, and `pattern` marks them unless all
    are nonzero. `values` is None where the activation is exact.
    """

    factor: Floats
    gain: Weight | None
    offset: Floats
    per_term: float
    terms: Floats
    norms: Floats
    pattern: Weight | None
    values: tuple[Floats, ...] | None
    largest: float
    largest_input: float
    largest_sum: float

    @classmethod
    def of(cls, rounding: Rounding, weight: Weight, charged: NDArray[np.bool_]) -> "RuntimeErrors":
        """`charged` marks the values that pass through the activation."""
        width, inputs = weight.shape
        factor, offset = (np.zeros(width) + each for each in (rounding.factor, rounding.offset))
        pattern = weight.pattern() if rounding.per_term and weight.size < width * inputs else None
        terms = np.full(width, float(inputs)) if pattern is None else pattern.apply(np.ones(inputs))
        norms = weight.abs().apply(np.ones(inputs)) if rounding.per_term else np.zeros(width)
        values = tuple(np.where(charged, each, 0.0) for each in rounding.values)
        limits = (min(rounding.largest, each) for each in (np.inf, rounding.largest_input, rounding.largest_sum))
        of_sums = factor, rounding.gain, offset, rounding.per_term, terms, norms, pattern
        return cls(*of_sums, values if np.any(values) else None, *limits)

    def of_sums(self, inputs: Floats, scale: Floats, sums: Floats | None = None) -> Floats:
        """Given bounds on |x|, on |W| |x| + |b|, and perhaps on |W x + b|.

        Adding a term errs by no more than the term, so an input that is zero or negligible costs only its size. And in
        any order, a partial sum is at most the total of all terms of one sign, which is half of `scale` + `sums`.
        """
        xp, factor, spared, offset = namespace(inputs), self.factor, 0.0, self.offset
        if self.per_term:
            negligible = inputs <= _NEGLIGIBLE * xp.max(inputs, axis=1, keepdims=True)
            offset = offset + 2 * xp.max(xp.where(negligible, inputs, 0.0), axis=1, keepdims=True) * self.norms
            present = xp.astype(~negligible, float)
            live = present.sum(axis=1)[:, None] if self.pattern is None else self.pattern.apply(present)
            factor = xp.maximum(factor - self.per_term * (self.terms - live), 0.0)
            if sums is not None:
                # Computed partial sums exceed the exact ones by at most the whole error.
                room = (0.5 - factor) * scale - 0.5 * sums
                additions = xp.minimum(self.per_term * xp.maximum(live - 1, 0.0), factor)
                spared = additions * _NEARLY_ALL * xp.where(room > 0, room, 0.0)
        error = factor * scale - spared + offset
        return error if self.gain is None else error + self.gain.apply(inputs)

    def may_overflow(self, inputs: Floats, sums: Floats) -> NDArray[np.bool_]:
        """For each domain, given bounds on |x| and on the partial sums."""
        xp = namespace(inputs)
        return ~((xp.max(inputs, axis=1) <= self.largest_input) & (xp.max(sums, axis=1) <= self.largest_sum))

    def of_values(self, values: Floats, arguments: Floats) -> Floats:
        """Given bounds on the magnitudes of the exact values and of their arguments."""
        assert self.values is not None
        xp, (relative, of_argument, absolute) = namespace(values), self.values
        # A share of zero stays zero beside a bound that is not finite.
        on_values = xp.where(relative > 0, relative * values, 0.0)
        return on_values + xp.where(of_argument > 0, of_argument * arguments, 0.0) + absolute
