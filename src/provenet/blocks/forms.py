"""Affine forms over neurons, with exact rational coefficients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flint import fmpq

ZERO, ONE = fmpq(0), fmpq(1)


@dataclass(eq=False, slots=True)
class Neuron:
    """relu(sign * (source - threshold)), which never exceeds `top`. In layer 0 it is an input, with |x| <= top."""

    layer: int
    source: "Form"
    sign: int
    threshold: fmpq
    top: fmpq


@dataclass(eq=False, slots=True)
class Signal:
    """A weighted sum of neurons of one layer, with values in [low, high].

    It is a function of the forms in `lipschitz`, with the constants given there, on all of the real line. Rounding
    errors travel by these constants, which are far smaller than the sum of the weights' sizes.
    """

    layer: int
    neurons: dict[Neuron, fmpq]
    low: fmpq
    high: fmpq
    lipschitz: tuple[tuple["Form", fmpq], ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    """`constant` plus a weighted sum of signals, which may lie in different layers. It costs nothing until used."""

    terms: dict[Signal, fmpq] = field(default_factory=dict)
    constant: fmpq = ZERO

    @property
    def layer(self) -> int:
        return max((signal.layer for signal in self.terms), default=0)

    @property
    def fan_in(self) -> int:
        """At most this many weights lead from the form to a neuron."""
        return sum(len(signal.neurons) for signal in self.terms)

    def span(self) -> tuple[fmpq, fmpq]:
        low = high = self.constant
        for signal, weight in self.terms.items():
            least, most = (signal.low, signal.high) if weight > 0 else (signal.high, signal.low)
            low, high = low + weight * least, high + weight * most
        return low, high

    def row(self) -> dict[Neuron, fmpq]:
        weights: dict[Neuron, fmpq] = {}
        for signal, outer in self.terms.items():
            for neuron, inner in signal.neurons.items():
                weights[neuron] = weights[neuron] + outer * inner if neuron in weights else outer * inner
        return {neuron: weight for neuron, weight in weights.items() if weight}


class Hinges(NamedTuple):
    """Neurons of one source. Each of the `signals` is its table's polyline, less the table's entry at the `pivot`."""

    source: Form
    knots: Sequence[fmpq]
    pivot: int
    neurons: Sequence[Neuron]
    tables: Sequence[Sequence[fmpq]]
    signals: Sequence[Signal]


class Larger(NamedTuple):
    """The two neurons of a maximum. The `signal` is that less the `floor`."""

    first: Form
    second: Form
    floor: fmpq
    neurons: Sequence[Neuron]
    signal: Signal


def combine(parts: Iterable[tuple[fmpq, Form]], constant: fmpq = ZERO) -> Form:
    terms: dict[Signal, fmpq] = {}
    for scale, form in parts:
        constant = constant + scale * form.constant
        for signal, weight in form.terms.items():
            terms[signal] = terms.get(signal, ZERO) + scale * weight
    return Form({signal: weight for signal, weight in terms.items() if weight != 0}, constant)
