"""A graph on its way to becoming a network: groups of neurons, and affine forms over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign.exactness import Matrix
from provenet.formats.onnx.foreign.roundoff import Roundoff
from provenet.network import Activation
from provenet.network.activations import IDENTITY
from provenet.network.origin import Operator
from provenet.network.rounding import Precision, Rounding
from provenet.numerics.array_types import Floats
from provenet.operators.multivariate.composites import InnerProduct
from provenet.operators.multivariate.staircases import Sign

Amendment: TypeAlias = Callable[[Rounding], Rounding]
# For each group, which of its neurons are read.
Reads: TypeAlias = dict["Neurons", NDArray[np.bool_]]


@dataclass(frozen=True, eq=False, repr=False)
class Neurons:
    """An activation of `sums`, or their maxima or another `operator` over `windows`. The inputs have no sums.

    `amend` changes the rounding of their step, where it is not the usual one for the activation. A runtime's
    weights may be off by those of `gain`, which reads one group: all that the sums read of it, and no other.
    """

    size: int
    sums: "Form | None" = None
    activation: Activation = IDENTITY
    windows: NDArray[np.int64] | None = None
    depth: int = 0
    operator: Operator | None = None
    amend: Amendment | None = None
    gain: "Form | None" = None

    @property
    def holds(self) -> bool:
        """Whether these are identity neurons, which the graph need not have."""
        return self.sums is not None and self.windows is None and self.activation == IDENTITY

    @property
    def wiring(self) -> Mapping["Neurons", Matrix]:
        return {} if self.sums is None else (self.sums if self.gain is None else self.gain).terms

    @property
    def precision(self) -> Precision | None:
        return self.sums.precision if self.sums else None

    @cached_property
    def values(self) -> "Form":
        zeros, roundoff = np.zeros(self.size), self.sums.roundoff if self.sums else None
        if roundoff is not None:
            roundoff = roundoff.held() if self.holds else Roundoff.exact(roundoff.precision, zeros, 1.0)
            if isinstance(self.operator, Sign) or self.gain is not None:
                roundoff = replace(roundoff, whole=1.0 if self.gain is None else np.inf)
            elif isinstance(self.operator, InnerProduct):
                # What is added to it may be where a runtime's sum starts.
                roundoff = replace(roundoff, inherited=self.operator.terms * roundoff.precision.unit)
        return Form({self: sparse.eye_array(self.size, format="csr")}, zeros, roundoff=roundoff)


@dataclass(eq=False, repr=False)
class Form:
    """The bias plus, for each group of neurons, a matrix or `Conv` applied to its values.

    A form is `rounded` once a step that float64 cannot hold has gone into it. `reads` marks the neurons that the
    graph wires to it: a weight of zero counts, but a neuron that was sliced away does not. A constant has no
    `roundoff`, nor has any form while a graph is traced for its layers, which are exact.
    """

    terms: Mapping[Neurons, Matrix]
    bias: Floats
    rounded: bool = False
    reads: Reads = field(default_factory=dict)
    roundoff: Roundoff | None = None
    _held: "Form | None" = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.terms = {group: term for group, term in self.terms.items() if not sparse.issparse(term) or term.nnz}
        self.reads = {
            group: columns_in(term) if sparse.issparse(term) else self.reads.get(group, np.ones(group.size, bool))
            for group, term in self.terms.items()
        }

    @classmethod
    def made_from(
        cls, parts: Sequence["Form"], terms: Mapping[Neurons, Matrix], bias: Floats, roundoff: Roundoff | None
    ) -> "Form":
        reads = {group: np.any([part.reads[group] for part in parts if group in part.reads], 0) for group in terms}
        return cls(terms, bias, any(part.rounded for part in parts), reads, roundoff)

    def __len__(self) -> int:
        return len(self.bias)

    @property
    def depth(self) -> int:
        return max((group.depth for group in self.terms), default=0)

    @property
    def precision(self) -> Precision | None:
        return self.roundoff.precision if self.roundoff else None

    def read_by(self, rows: NDArray[np.int64]) -> Reads:
        return {
            group: columns_in(term[rows]) if sparse.issparse(term) else self.reads[group]
            for group, term in self.terms.items()
        }

    def roundoff_in(self, precision: Precision) -> Roundoff:
        """Its own, or for a form that has none, that of exact values."""
        weights = sum(abs(term).sum(axis=1) for term in self.terms.values()) if self.roundoff is None else 0
        return self.roundoff or Roundoff.exact(precision, self.bias, weights)

    def activated(self, activation: Activation, amend: Amendment | None = None) -> "Form":
        return Neurons(len(self), self, activation, depth=self.depth + 1, amend=amend).values

    def maxima(self, windows: NDArray[np.int64]) -> "Form":
        plain = self.held()
        return Neurons(len(windows), plain, windows=windows, depth=plain.depth + 1).values

    def held(self) -> "Form":
        """The same values, each in a neuron of its own, so that any matrix can follow without rounding."""
        if self._held is None:
            self._held = self if self.is_plain() else self.activated(IDENTITY)
        return self._held

    def latest(self) -> "Form":
        """The held form if there is one already: its neurons are there anyway."""
        return self if self._held is None else self._held

    def is_plain(self) -> bool:
        """Whether each row is a copy of a neuron of its own."""
        terms = self.terms.values()
        if self.roundoff is not None and self.roundoff.rounds:
            return False
        if self.bias.any() or not terms or not all(sparse.issparse(term) and (term.data == 1).all() for term in terms):
            return False
        once_each = all(self.reads[group].sum() == term.nnz for group, term in self.terms.items())
        return once_each and bool(np.all(sum(np.diff(term.indptr) for term in terms) == 1))


def columns_in(matrix: sparse.csr_array) -> NDArray[np.bool_]:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
