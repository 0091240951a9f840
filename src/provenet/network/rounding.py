"""How far one step of a model, as a runtime computes it, can be from the exact step at the same inputs.

Sums follow the standard model of rounding to nearest (Higham 2002, chapter 3): any order, fused or not, in the stated
precision or a wider one, with subnormal numbers kept or flushed. A runtime's elementary functions carry no proof, so
they get the allowances of `_FUNCTIONS`, which every result names.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.network.activations import Activation
from provenet.network.layer import Layer
from provenet.network.softmax import Softmax
from provenet.network.weights.convolution import Conv
from provenet.network.weights.matrices import Dense, Sparse, Weight
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY
from provenet.operators.base import Operator
from provenet.operators.multivariate.base import PiecewiseLinear, Smooth
from provenet.operators.multivariate.staircases import Staircase

PerNeuron = float | Floats


class Precision(NamedTuple):
    """A floating-point type: its unit roundoff, its least normal number and its largest number."""

    name: str
    unit: float
    tiny: float
    largest: float

    def growth(self, roundings: PerNeuron) -> PerNeuron:
        """(1 + u)^n - 1, the relative error that n successive roundings can reach. Unlike gamma_n it has no pole."""
        with np.errstate(over="ignore"):
            return np.expm1(np.multiply(roundings, self.unit)) * SAFETY

    def nearest(self, x: Floats) -> Floats:
        """The nearest numbers of this type, ties to even, as float64."""
        _, exponent = np.frexp(np.maximum(np.abs(x), self.tiny))
        spacing = np.ldexp(self.unit, exponent)
        rounded = np.rint(x / spacing) * spacing
        return np.where(np.abs(rounded) > self.largest, np.copysign(np.inf, x), rounded)

    def neighbours(self, x: float) -> list[float]:
        """The nearest finite number of this type, and then one next to it on either side.

        >>> FLOAT16.neighbours(2049.0)
        [2048.0, 2050.0, 2046.0]
        """
        spacing = math.ldexp(self.unit, math.frexp(max(abs(x), self.tiny))[1])
        nearest = round(x / spacing) * spacing
        return [each for each in (nearest, nearest + spacing, nearest - spacing) if abs(each) <= self.largest]


FLOAT16 = Precision("float16", 2.0**-11, 2.0**-14, 65504.0)
BFLOAT16 = Precision("bfloat16", 2.0**-8, 2.0**-126, (2 - 2.0**-7) * 2.0**127)
FLOAT32 = Precision("float32", 2.0**-24, 2.0**-126, (2 - 2.0**-23) * 2.0**127)
FLOAT64 = Precision("float64", 2.0**-53, 2.0**-1022, float(np.finfo(np.float64).max))
PRECISIONS = {each.name: each for each in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)}


class Allowance(NamedTuple):
    """|computed f(z) - f(z)| <= `relative` |f(z)| + `of_argument` |z| + `absolute`."""

    relative: PerNeuron = 0.0
    of_argument: PerNeuron = 0.0
    absolute: PerNeuron = 0.0


@dataclass(frozen=True, eq=False)
class Rounding:
    """At its computed inputs x, a step's computed sums z are within

        factor (|W| |x| + |b|) + gain |x| + offset

    of W x + b, and its computed values are within `values` of the exact activation or operator at z. Neurons that skip
    the activation are not charged `values`. An operator has no sums of its own, so only `values` counts for it.

    `factor` falls by `per_term` for each nonzero weight whose input is zero. Nothing overflows while |W| |x| + |b| with
    that error stays within `largest`, as the values do, each |x| within `largest_input`, and the sums within
    `largest_sum`. `precision` is the type that the values are held in, and `trusted` says in words which allowances
    the step rests on.
    """

    precision: Precision
    factor: PerNeuron = 0.0
    gain: Weight | None = None
    offset: PerNeuron = 0.0
    values: Allowance = Allowance()  # noqa: RUF009 - it is immutable
    per_term: float = 0.0
    largest_input: float = math.inf
    trusted: tuple[str, ...] = ()
    largest_sum: float = math.inf

    @property
    def largest(self) -> float:
        return self.precision.largest

    def restricted(self, inputs: NDArray[np.intp], neurons: NDArray[np.intp]) -> "Rounding":
        """For these neurons, when all other inputs are zero."""

        def part(each: PerNeuron) -> PerNeuron:
            return each[neurons] if isinstance(each, np.ndarray) and each.ndim else each

        gain = None if self.gain is None else Sparse(self.gain.to_csr()[neurons][:, inputs])
        values = Allowance(*map(part, self.values))
        return replace(self, factor=part(self.factor), gain=gain, offset=part(self.offset), values=values)


def of_layer(layer: Layer, precision: Precision, extra: PerNeuron = 0) -> Rounding:
    """A layer that runs as it stands: one product with its weight, its bias, and its activation.

    `extra` counts further roundings that each term meets, such as a cast of the inputs or a folded scale.

    >>> float(of_layer(Layer([[0.5, 0.0, 3.0]], [1.0], "relu"), FLOAT32).factor[0] / 2**-24)  # doctest: +ELLIPSIS
    3.000000...
    """
    return with_activation(of_sums(layer.weight, layer.bias, precision, extra), layer.activation)


def of_sums(weight: Weight, bias: Floats, precision: Precision, extra: PerNeuron = 0) -> Rounding:
    """W x + b. Only nonzero terms count, and a product with 1 or -1 does not round."""
    magnitudes, ones = weight.abs(), np.ones(weight.shape[1])

    def count(marks: Weight) -> Floats:
        return marks.apply(ones)

    terms = count(_entrywise(magnitudes, lambda w: w != 0)) + (bias != 0)
    multiplies = count(_entrywise(magnitudes, lambda w: (w != 0) & (w != 1))) > 0
    roundings = np.maximum(terms - 1, 0) + multiplies + extra
    factor = precision.growth(roundings)
    # Flushing loses less than the least normal number: in each input, in each product and in each partial sum.
    offset = (magnitudes.apply(ones) + terms + roundings) * (1 + factor) * max(precision.tiny, TINY) * SAFETY
    flushed = _entrywise(magnitudes, lambda w: np.where(w < precision.tiny, w, 0.0))
    return Rounding(precision, factor, flushed if flushed.size else None, offset, per_term=precision.unit)


def of_operator(operator: Operator | Softmax, precision: Precision) -> Rounding | None:
    """For operands that are of this type already. One that a graph spells in several nodes charges each of them."""
    if isinstance(operator, PiecewiseLinear | Staircase):
        return None
    if not isinstance(operator, Smooth):
        return Rounding(precision)
    values, words = allowance(operator.name, precision)
    return Rounding(precision, values=values, trusted=words)


def with_activation(rounding: Rounding, sigma: Activation) -> Rounding:
    """The same sums, followed by this activation."""
    if sigma.name in _EXACT:
        return rounding
    values, words = allowance(sigma.name, rounding.precision, sigma.parameter)
    # Its square would overflow long before the sum does, and leave the value zero.
    largest_sum = math.sqrt(rounding.largest) / 2 if sigma.name == "isru" else rounding.largest_sum
    return replace(rounding, values=values, trusted=(*rounding.trusted, *words), largest_sum=largest_sum)


# In units of `_units`: of the value, of the argument, and absolute. They hold for one node, and for the usual
# spellings in several, such as x * sigmoid(x).
_ANY = Allowance(1, 1, 1)
_FUNCTIONS = {
    **dict.fromkeys(("sigmoid", "tanh", "erf", "arctan", "softmax"), Allowance(0, 0, 1)),
    **dict.fromkeys(("silu", "gelu", "mish", "softplus", "gelu_tanh", "hardswish"), Allowance(0, 1, 1)),
    **dict.fromkeys(("elu", "log", "log1p", "expm1", "tan", "asin", "acos"), Allowance(1, 0, 1)),
    **dict.fromkeys(("exp", "sinh", "cosh", "relu_power", "power", "pow"), Allowance(1, 0, 0)),
    **dict.fromkeys(("asinh", "acosh", "atanh"), Allowance(1, 0, 1)),
    **dict.fromkeys(("sin", "cos"), Allowance(0, 0, 1)),
}
_EXACT = ("identity", "relu", "abs", "heaviside")
# IEEE 754 fixes these. Each has the number of its roundings; a root counts twice, as PyTorch's may be an ulp off.
_BASIC = {
    **dict.fromkeys(("square", "product", "reciprocal"), 1),
    **dict.fromkeys(("leaky_relu", "sqrt", "quotient", "softsign"), 2),
    "isru": 5,
}


def allowance(name: str, precision: Precision, parameter: float | None = None) -> tuple[Allowance, tuple[str, ...]]:
    """For the function of that name, with the words for what is taken on trust.

    >>> allowance("tanh", FLOAT32)[1]
    ('the runtime computes tanh(z) in float32 to within 9.6e-07',)
    """
    tiny = max(precision.tiny, TINY)
    if name in _EXACT:
        return Allowance(), ()
    if name in _BASIC:
        # A flushed argument moves a square root by the root of the least normal number.
        lost = math.sqrt(tiny) if name == "sqrt" else tiny * (1 + abs(parameter or 0))
        return Allowance(float(precision.growth(_BASIC[name])), 0.0, lost * SAFETY), ()
    # ONNX spells these with constants in float32, whatever the type.
    size = max(_units(precision), _units(FLOAT32) * (name in ("gelu_tanh", "hardswish"))) * max(
        1.0, abs(parameter or 0)
    )
    relative, of_argument, absolute = (size * float(each) for each in _FUNCTIONS.get(name, _ANY))
    parts = [part for part, each in ((f"|{name}(z)|", relative), ("|z|", of_argument), ("1", absolute)) if each]
    scale = "" if parts == ["1"] else f" {parts[0]}" if len(parts) == 1 else f" ({' + '.join(parts)})"
    words = f"the runtime computes {name}(z) in {precision.name} to within {size * 1.005:.2g}{scale}"
    return Allowance(relative, of_argument, absolute + tiny), (words,)


def _units(precision: Precision) -> float:
    """Runtimes work out a function of a 16-bit number in float32, and round once for each node."""
    return precision.unit * (4 if precision.unit > FLOAT32.unit else 16)


def _entrywise(weight: Weight, change: Callable[[Floats], ArrayLike]) -> Weight:
    """`change` takes an array of entries, and must keep zero."""
    if isinstance(weight, Conv):
        return Conv(np.asarray(change(weight.kernel), float), **weight.geometry)
    if isinstance(weight, Dense):
        return Dense(np.asarray(change(weight.to_dense()), float))
    matrix = weight.to_csr()
    matrix.data = np.asarray(change(matrix.data), float)
    return Sparse(matrix)
