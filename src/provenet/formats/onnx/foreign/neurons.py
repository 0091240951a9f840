"""A graph on its way to becoming a network: groups of neurons, and affine forms over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign.exactness import Matrix
from provenet.network import Activation
from provenet.network.activations import IDENTITY
from provenet.numerics.array_types import Floats
from provenet.operators.multivariate.base import PiecewiseLinear


class SpelledOperation(NamedTuple):
    """`value`, which has no bias, is exactly the operator of the operands, row by row."""

    operator: PiecewiseLinear
    operands: Sequence["Form"]
    value: "Form"


@dataclass(frozen=True, eq=False, repr=False)
class Neurons:
    """An activation of `sums`, or their maxima or another `operator` over `windows`. The inputs have no sums.

    The last group in the spelling of a clip, maximum or minimum has that one operation in `spells`.
    """

    size: int
    sums: "Form | None" = None
    activation: Activation = IDENTITY
    windows: NDArray[np.int64] | None = None
    depth: int = 0
    operator: PiecewiseLinear | None = None
    spells: list[SpelledOperation] = field(default_factory=list)

    @cached_property
    def values(self) -> "Form":
        return Form({self: sparse.eye_array(self.size, format="csr")}, np.zeros(self.size))


@dataclass(eq=False, repr=False)
class Form:
    """The bias plus, for each group of neurons, a matrix or `Conv` applied to its values.

    A form is `rounded` once a step that float64 cannot hold has gone into it. `reads` marks the neurons that the
    graph wires to it: a weight of zero counts, but a neuron that was sliced away does not.
    """

    terms: Mapping[Neurons, Matrix]
    bias: Floats
    rounded: bool = False
    reads: dict[Neurons, NDArray[np.bool_]] = field(default_factory=dict)
    _held: "Form | None" = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.terms = {group: term for group, term in self.terms.items() if not sparse.issparse(term) or term.nnz}
        self.reads = {
            group: columns_in(term) if sparse.issparse(term) else self.reads.get(group, np.ones(group.size, bool))
            for group, term in self.terms.items()
        }

    @classmethod
    def made_from(cls, parts: Sequence["Form"], terms: Mapping[Neurons, Matrix], bias: Floats) -> "Form":
        reads = {group: np.any([part.reads[group] for part in parts if group in part.reads], 0) for group in terms}
        return cls(terms, bias, any(part.rounded for part in parts), reads)

    def __len__(self) -> int:
        return len(self.bias)

    @property
    def depth(self) -> int:
        return max((group.depth for group in self.terms), default=0)

    def activated(self, activation: Activation) -> "Form":
        return Neurons(len(self), self, activation, depth=self.depth + 1).values

    def maxima(self, windows: NDArray[np.int64]) -> "Form":
        plain = self.held()
        return Neurons(len(windows), plain, windows=windows, depth=plain.depth + 1).values

    def held(self) -> "Form":
        """The same values, each in a neuron of its own, so that any matrix can follow without rounding."""
        if self._held is None:
            self._held = self if self._is_plain() else self.activated(IDENTITY)
        return self._held

    def latest(self) -> "Form":
        """The held form if there is one already: its neurons are there anyway."""
        return self if self._held is None else self._held

    def _is_plain(self) -> bool:
        terms = self.terms.values()
        if self.bias.any() or not terms or not all(sparse.issparse(term) and (term.data == 1).all() for term in terms):
            return False
        once_each = all(self.reads[group].sum() == term.nnz for group, term in self.terms.items())
        return once_each and bool(np.all(sum(np.diff(term.indptr) for term in terms) == 1))


def columns_in(matrix: sparse.csr_array) -> NDArray[np.bool_]:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
