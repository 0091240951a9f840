"""A node's `Rounding` as arrays on its device: the small extra inputs that a runtime adds to its sums and values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from provenet.network.rounding import Rounding
from provenet.network.weights.matrices import Weight
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace


@dataclass(frozen=True)
class RuntimeErrors(Movable):
    """The fields are those of `Rounding`. Arguments have a row for each domain; results lack their own rounding.

    `zeros` bounds the number of zero weights in each row, and `values` is None where the activation is exact.
    """

    factor: Floats
    gain: Weight | None
    offset: Floats
    per_term: float
    zeros: Floats
    values: tuple[Floats, ...] | None
    largest: float
    largest_input: float
    largest_sum: float

    @classmethod
    def of(cls, rounding: Rounding, zeros: Floats, charged: NDArray[np.bool_]) -> "RuntimeErrors":
        """`zeros` has an entry for each sum, and `charged` marks the values that pass through the activation."""
        factor, offset = (np.zeros(len(zeros)) + each for each in (rounding.factor, rounding.offset))
        values = tuple(np.where(charged, each, 0.0) for each in rounding.values)
        limits = (min(rounding.largest, each) for each in (np.inf, rounding.largest_input, rounding.largest_sum))
        return cls(factor, rounding.gain, offset, rounding.per_term, zeros, values if np.any(values) else None, *limits)

    def of_sums(self, inputs: Floats, scale: Floats) -> Floats:
        """Given bounds on |x| and on |W| |x| + |b|. An input that is exactly zero adds no rounding."""
        xp = namespace(inputs)
        skipped = xp.maximum((inputs == 0).sum(axis=1)[:, None] - self.zeros, 0.0)
        error = xp.maximum(self.factor - self.per_term * skipped, 0.0) * scale + self.offset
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
