"""The further rules of a function that a layer may apply: for bounds, training, constructions and files."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, NamedTuple

import numpy as np
from flint import fmpq

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.rounding import SAFETY, TINY
from provenet.numerics.spans import ALLOWANCE, Spans
from provenet.operators.base import Elementwise, Number
from provenet.operators.spelling import OnnxNode, Step


class Shape(NamedTuple):
    """What relaxations need to know of the graph. Points are given to the nearest float.

    Apart from a kink at zero, it is convex or concave between `inflections`. It never decreases to the right of
    `minimum`, nor increases to its left. One that `jumps` is constant on each side of zero.
    """

    inflections: tuple[float, ...] = ()
    minimum: float = -math.inf
    jumps: bool = False


class Strip(NamedTuple):
    """For k >= 2 and real z, |sigma^(k)(z)| <= k! `bound` / `radius`^k, by Cauchy's estimate on a disc.

    `width` is how far from the real axis the function stays tame, which fits use to space their neurons.
    """

    radius: float
    bound: float
    width: float = math.pi / 2


@dataclass(frozen=True)
class ActivationFunction(Elementwise):
    """One with a parameter declares that field again with its default, and checks it in `__post_init__`."""

    parameter: float | None = None

    parameter_name: ClassVar[str] = "parameter"
    # The limits of a smooth step, whose slope at z is at most 1 / (1 + z^2).
    levels: ClassVar[tuple[float, float] | None] = None
    # `value` and `derivative` err by at most this share of max(1, |value|).
    rounding: ClassVar[float] = ALLOWANCE
    # Whether `exact` works.
    is_rational: ClassVar[bool] = False

    # Constructions need either this or a `degree`.
    strip: ClassVar[Strip | None] = None
    # A point with a good slope and little curvature.
    straight: ClassVar[float] = 0.0

    # What provenet writes: nodes that onnxruntime has in float64, where there are any.
    onnx_steps: ClassVar[tuple[Step, ...]]
    onnx_node: ClassVar[OnnxNode | None] = None
    # What an import says if `written_out` holds only nearly.
    written_out_remark: ClassVar[str | None] = None
    # The relative error of other libraries' float64 versions, and whether it stays as the value shrinks.
    foreign_precision: ClassVar[float] = 0.0
    foreign_cancels: ClassVar[bool] = False
    # The class in torch.nn, which takes the parameter first. Without one, `on_torch` is used.
    torch_module: ClassVar[str | None] = None
    torch_options: ClassVar[Mapping[str, float]] = MappingProxyType({})

    @property
    def shape(self) -> Shape:
        return Shape()

    @property
    def lipschitz(self) -> float:
        """An upper bound on the Lipschitz constant over all reals, within 1e-6 of it."""
        return 1.0

    @property
    def curvature(self) -> float:
        """An upper bound on the Lipschitz constant of the derivative."""
        return math.inf

    @property
    def negative_slope(self) -> float | None:
        """The number a if this is x for x >= 0 and a x otherwise."""
        return None

    @property
    def degree(self) -> int | None:
        """That of the polynomial which it equals right of zero, if there is one."""
        return None

    @property
    def breaks(self) -> tuple[float, ...]:
        """Points between which the derivative is monotone. Two of them enclose a kink."""
        return self.shape.inflections + ((0.0, TINY) if self.smoothness == 0 else ())

    def error(self, value: Array) -> Array:
        """A bound on the rounding in a value or a slope."""
        return self.rounding * namespace(value).maximum(1, abs(value)) if self.rounding else 0.0

    def value_range(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """The image of [lower, upper], on any device. Its least value may lie inside, which Algorithm 2 misses."""
        xp = namespace(lower)
        with np.errstate(all="ignore"):
            least = self.value(xp.clip(self.shape.minimum, lower, upper))
            most = xp.maximum(self.value(lower), self.value(upper))
        return least - self.error(least), most + self.error(most)

    def spans(self, x: Spans) -> Spans:
        return Spans(*self.value_range(x.low, x.high))

    def exact(self, z: fmpq) -> fmpq:
        raise NotImplementedError

    def derivative_bound(self, k: int, reach: float) -> float:
        """A bound on |sigma| for k = 0, and otherwise a Lipschitz constant of sigma^(k - 1), on [-reach, reach]."""
        if k == 0:
            # Rounded up to three decimals.
            return math.ceil(1000 * self.levels[1]) / 1000 if self.levels else max(1, self.lipschitz) * reach + 0.7
        if k == 1:
            return self.lipschitz
        if self.strip is None:
            return self.curvature if k == 2 else math.inf
        return math.factorial(k) * self.strip.bound / self.strip.radius**k * SAFETY

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        """The expressions in which exporters spell it with several nodes. `call` applies a function by its name."""
        return []

    def on_torch(self, x: Array) -> Array:
        """The value in the tensor's own precision, in steps that PyTorch can differentiate and export."""
        raise NotImplementedError
