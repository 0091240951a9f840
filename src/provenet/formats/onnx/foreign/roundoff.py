"""How far a runtime can be from an affine form, however it orders, fuses or folds the operations that made it.

Write the form out as a sum of products, of a neuron or a constant with weights. Each operation multiplies such a term
by at most 1 + u, whether it is applied to the term or folded into its weights beforehand (Higham 2002, Lemma 3.1). So
the error is at most exp(sum of the u) - 1 times the sum of the terms' magnitudes. Weights are never merged where they
would cancel, so the magnitudes of the weights are those of the form, and only those of the constants are kept here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign.exactness import Matrix
from provenet.network import Conv, Layer, Sparse
from provenet.network.rounding import FLOAT32, FLOAT64, Precision, Rounding
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY

# The rows of `Roundoff.sizes`.
_WEIGHTS, _CONSTANTS, _SLACK, _LOST = range(4)


@dataclass(frozen=True, eq=False)
class Roundoff:
    """`units` is that sum for each row. `sizes` has, for each row, the magnitudes of its weights and of its constants,
    the slack that it inherits, and what underflow can lose.

    A runtime may also fold across a group of identity neurons. Their readers then inherit their units, and a slack for
    the constants that may have cancelled in them; and they are charged the units that their readers spend `entrywise`.
    The bounds on such a neuron are never zero while it rounds, so it counts for `per_term` as any other input does.
    A weight below `faint` may have been flushed to zero. `per_term` and `largest_input` are as in `Rounding`.
    If all terms are whole numbers, as in a binarised network, their magnitudes add up to at most `whole`.
    """

    precision: Precision
    units: Floats
    sizes: Floats
    inherited: float = 0.0
    entrywise: float = 0.0
    faint: float = 0.0
    per_term: float = math.inf
    largest_input: float = math.inf
    whole: float = math.inf

    @classmethod
    def exact(cls, precision: Precision, constants: Floats, weights: Floats | float) -> "Roundoff":
        sizes = np.zeros((4, len(constants)))
        sizes[_WEIGHTS], sizes[_CONSTANTS] = weights, np.abs(constants)
        is_whole = not (np.any(weights) or (constants % 1).any())
        return cls(precision, np.zeros(len(constants)), sizes, whole=sizes.max() if is_whole else math.inf)

    @property
    def rounds(self) -> bool:
        return bool(self.units.any() or self.sizes[_LOST].any())

    @property
    def is_exact(self) -> bool:
        """Whether its terms and all their sums are whole numbers that its precision holds."""
        return self.whole * self.precision.unit <= 1

    @property
    def rounds_constants(self) -> bool:
        return bool((self.units * self.sizes[_CONSTANTS]).any())

    def held(self) -> "Roundoff":
        """For identity neurons that hold the form. Its terms add up to at most |value| + 2 |constants| in a fold."""
        fresh = Roundoff.exact(self.precision, np.zeros(len(self.units)), 1.0)
        fresh.sizes[_SLACK] = self.sizes[_SLACK] + 2 * self.sizes[_CONSTANTS]
        inherited = self.inherited + float(self.units.max())
        return replace(fresh, inherited=inherited, whole=self.whole)

    def selected(self, rows: NDArray[np.int64]) -> "Roundoff":
        return replace(self, units=self.units[rows], sizes=self.sizes[:, rows])

    def charged(self, roundings: float, precision: Precision | None = None) -> "Roundoff":
        """After so many more roundings of each term, in its own precision or another."""
        precision = precision or self.precision
        units, sizes = roundings * _unit(precision), self.sizes.copy()
        sizes[_LOST] += roundings * _tiny(precision)
        return replace(self, units=self.units + units, sizes=sizes, entrywise=self.entrywise + units, whole=math.inf)

    def widened(self, amount: float) -> "Roundoff":
        """For values that may be off by this much more."""
        sizes = self.sizes.copy()
        sizes[_LOST] += amount
        return replace(self, sizes=sizes, whole=math.inf)

    def cast(self, to: Precision) -> "Roundoff":
        if to.unit <= self.precision.unit and to.largest >= self.precision.largest:
            return replace(self._in_range(), precision=to)
        return replace(self._in_range(), precision=to).charged(1)._in_range()

    def received(self) -> "Roundoff":
        """For real numbers that are rounded on their way into a model."""
        return replace(self.charged(1), largest_input=self.precision.largest)

    def mapped(self, matrix: Matrix | Conv, *, single_terms: bool, in_float64: bool) -> "Roundoff":
        """After a product with the matrix. `in_float64` is set if the import rounds it too."""
        entries = matrix.kernel if isinstance(matrix, Conv) else matrix.data if sparse.issparse(matrix) else matrix
        magnitudes, ones = np.abs(entries), np.ones(len(self.units))

        def product(values: Floats, x: Floats) -> Floats:
            values = values.astype(np.float64, copy=False)
            if isinstance(matrix, Conv):
                return Conv(values, **matrix.geometry).apply(x)
            if sparse.issparse(matrix):
                values = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
            return (values @ x.T).T

        terms, sizes = product(entries != 0, ones), product(magnitudes, np.vstack([self.sizes, ones]))
        sums, sizes = sizes[-1], sizes[:-1]
        multiplies = product((entries != 0) & (np.frexp(magnitudes)[0] != 0.5), ones) > 0
        unit = _unit(self.precision) + in_float64 * FLOAT64.unit
        own = (np.maximum(terms - 1, 0) + multiplies) * unit
        is_entrywise = terms.max() <= 1
        before = product(entries != 0, self.units) if is_entrywise else self.units.max() * (terms > 0)
        # Flushing loses less than the least normal number: in each operand, each product and each partial sum.
        copies = (terms == 1) & (sums == 1)
        sizes[_LOST] += np.where(copies, 0.0, (sums + 2 * terms) * _tiny(self.precision))
        faint = self.faint * float(magnitudes.max(initial=0))
        if ((magnitudes > 0) & (magnitudes < self.precision.tiny)).any():
            faint = max(faint, self.precision.tiny * float(self.sizes[_WEIGHTS].max()))
        counted = single_terms and not self.sizes[_CONSTANTS].any()
        grows = is_entrywise and bool((sums >= 1).all())
        return replace(
            self if grows else self._in_range(),
            units=before + own,
            sizes=sizes,
            entrywise=self.entrywise + is_entrywise * float(own.max()),
            faint=faint,
            per_term=self.per_term if is_entrywise else min(self.per_term, self.precision.unit) * counted,
            whole=math.inf if math.isinf(self.whole) or (entries % 1).any() else self.whole * float(sums.max()),
        )

    def added(self, other: "Roundoff", *, in_float64: bool) -> "Roundoff":
        """Either sum may be where the other starts, so the units add up. Adding zero is exact."""
        both = self.sizes[:_SLACK].any(axis=0) & other.sizes[:_SLACK].any(axis=0)
        own, sizes = both * (_unit(self.precision) + in_float64 * FLOAT64.unit), self.sizes + other.sizes
        sizes[_LOST] += 3 * both * _tiny(self.precision)
        joined = _joined([self, other], self.units + other.units + own, sizes)
        return replace(
            joined,
            inherited=self.inherited + other.inherited,
            entrywise=joined.entrywise + float(own.max()),
            per_term=min(joined.per_term, self.precision.unit),
            whole=self.whole + other.whole,
        )

    def of_step(self, layer: Layer, rows: NDArray[np.int64], folded: float) -> Rounding:
        """For the layer that computes these rows. `folded` are the units that its readers may fold into it."""
        if self.is_exact and not folded:
            return Rounding(self.precision)
        units, (_, constants, slack, lost) = self.units[rows], self.sizes[:, rows]
        factor = np.where(units > 0, np.expm1(units + self.inherited + folded) * SAFETY, 0.0)
        cancelled = np.maximum(constants * SAFETY - np.abs(layer.bias), 0.0)
        offset = (factor * (cancelled + slack) + lost * (1 + factor)) * SAFETY
        per_term = 0.0 if math.isinf(self.per_term) else self.per_term
        gain = _below(layer, max(self.faint, self.precision.tiny))
        return Rounding(self.precision, factor, gain, offset, per_term=per_term, largest_input=self.largest_input)

    def _in_range(self) -> "Roundoff":
        """With the limit on the neurons under which these values do not overflow, as later ones may not show it."""
        weights, constants, _, lost = self.sizes
        room = self.precision.largest / (np.exp(self.units) * SAFETY) - constants - lost
        computed = (self.units > 0) | (weights > 1)
        limits = np.where(room > 0, room / np.maximum(weights, TINY), 0.0)[computed]
        return replace(self, largest_input=min(self.largest_input, float(limits.min(initial=math.inf))))


def stacked(parts: Sequence[Roundoff]) -> Roundoff:
    return _joined(parts, np.concatenate([part.units for part in parts]), np.hstack([part.sizes for part in parts]))


def _joined(parts: Sequence[Roundoff], units: Floats, sizes: Floats) -> Roundoff:
    return Roundoff(
        min((part.precision for part in parts), key=lambda precision: precision.largest),
        units,
        sizes,
        inherited=max(part.inherited for part in parts),
        entrywise=max(part.entrywise for part in parts),
        faint=max(part.faint for part in parts),
        per_term=min(part.per_term for part in parts),
        largest_input=min(part.largest_input for part in parts),
        whole=max(part.whole for part in parts),
    )


def _unit(precision: Precision) -> float:
    """A 16-bit result may be rounded twice, first to float32."""
    return precision.unit + FLOAT32.unit * (precision.unit > FLOAT32.unit)


def _tiny(precision: Precision) -> float:
    return max(precision.tiny, TINY)


def _below(layer: Layer, threshold: float) -> Conv | Sparse | None:
    """The magnitudes of the weights that are below the threshold, if there are any."""
    if isinstance(weight := layer.weight, Conv):
        kernel = np.where(np.abs(weight.kernel) < threshold, np.abs(weight.kernel), 0.0)
        return Conv(kernel, **weight.geometry) if kernel.any() else None
    if isinstance(weight, Sparse):
        matrix = abs(weight.to_csr())
        matrix.data[matrix.data >= threshold] = 0
        return Sparse(matrix) if matrix.data.any() else None
    entries = np.abs(weight.to_dense())
    entries[entries >= threshold] = 0
    return Sparse(entries) if entries.any() else None
