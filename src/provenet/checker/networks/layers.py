"""A network as a list of layers, its floating-point types, and its exact value at a point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import arb, ctx

from ..formula.intervals import BITS, Interval
from ..outcome import expect

MOST_DENSE = 2**26
ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: z.max(arb(0)),
    "square": lambda z: z * z,
    "sqrt": lambda z: z.max(arb(0)).nonnegative_part().sqrt(),
    "isru": lambda z: z / (1 + z * z).sqrt(),
    "tanh": lambda z: z.tanh(),
}


@dataclass(frozen=True)
class FloatType:
    name: str
    unit: float  # The unit roundoff.
    least: float  # The least normal number.
    limit: float  # Nothing below this overflows.


FLOAT64 = FloatType("float64", 2.0**-53, 2.0**-1022, 2.0**1023)
FLOAT32 = FloatType("float32", 2.0**-24, 2.0**-126, 2.0**127)
# The type of the inputs and outputs, and that of the weights and the arithmetic.
PRECISIONS = {"float64": (FLOAT64, FLOAT64), "float32-io": (FLOAT32, FLOAT64), "float32": (FLOAT32, FLOAT32)}


@dataclass(frozen=True, eq=False)
class Layer:
    """The weights that are not zero are `values`, at `rows` and `columns`. No place occurs twice."""

    inputs: int
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    activation: str
    skips: np.ndarray  # Whether each neuron skips the activation.

    @cached_property
    def weight(self) -> np.ndarray:
        """The matrix, as (neurons, inputs)."""
        expect(len(self.bias) * self.inputs <= MOST_DENSE, f"a layer's matrix has more than {MOST_DENSE:,} entries")
        matrix = np.zeros((len(self.bias), self.inputs))
        matrix[self.rows, self.columns] = self.values
        return matrix

    @cached_property
    def terms(self) -> list[dict[int, float]]:
        """For each neuron, its weights by their columns."""
        found: list[dict[int, float]] = [{} for _ in self.bias]
        for row, column, value in zip(self.rows.tolist(), self.columns.tolist(), self.values.tolist(), strict=True):
            found[row][column] = value
        return found


Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # Rows, columns and values.


def dense_entries(matrix: np.ndarray) -> Entries:
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]


def make_layer(inputs: int, entries: Entries, bias: np.ndarray, activation: str, skips: np.ndarray) -> Layer:
    rows, columns, values = entries
    expect(inputs > 0 and len(bias) > 0, "a layer has no inputs or no neurons")
    expect(np.isfinite(values).all() and np.isfinite(bias).all(), "a weight or a bias is not finite")
    expect(np.all((columns >= 0) & (columns < inputs)), "a neuron reads an input that its layer does not have")
    order = np.lexsort((columns, rows))
    expect(np.all((np.diff(rows[order]) > 0) | (np.diff(columns[order]) > 0)), "a neuron reads an input twice")
    kept = order[values[order] != 0]
    return Layer(inputs, rows[kept], columns[kept], values[kept].astype(float), bias.astype(float), activation, skips)


@dataclass(frozen=True)
class Network:
    layers: tuple[Layer, ...]
    precision: str

    @property
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].bias)

    @property
    def outer(self) -> FloatType:
        """The type of the inputs and outputs."""
        return PRECISIONS[self.precision][0]

    @property
    def inner(self) -> FloatType:
        """The type of the weights and the arithmetic."""
        return PRECISIONS[self.precision][1]

    def at(self, point: Sequence[float]) -> list[Interval]:
        """The outputs of the exact network. There are enough bits that `relu` layers seldom round at all."""
        with ctx.workprec(min(BITS + 128 * len(self.layers), 2**15)):
            values = [arb(x) for x in point]
            for layer in self.layers:
                neurons = zip(layer.terms, layer.bias.tolist(), strict=True)
                sums = [sum((values[i] * w for i, w in terms.items()), arb(bias)) for terms, bias in neurons]
                activate = ACTIVATIONS[layer.activation]
                values = [z if skip else activate(z) for z, skip in zip(sums, layer.skips, strict=True)]
            return [Interval.around(value) for value in values]
