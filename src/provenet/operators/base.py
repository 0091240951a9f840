"""What every operator has, and the rules of a function of one real number."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.numerics.spans import ULPS, Spans

# An array, an `Interval`, `Spans`, a `Symbolic`, or one of Arb's balls or series. A rule for any `Number` uses
# + - * and whole powers, Python's numbers on the left, x**0 for one, and other operators by calling them.
Number: TypeAlias = Any
# What a formula needs of a number, and what goes wrong otherwise.
Requirement: TypeAlias = tuple[Number, Literal["nonzero", "positive", "nonnegative"], str]


class Symbolic(ABC):
    """An expression as a `Number`."""

    @abstractmethod
    def call(self, function: str) -> "Symbolic":
        """The named function of it."""

    @abstractmethod
    def pi(self) -> "Symbolic":
        """The constant."""


@dataclass(frozen=True)
class Operator:
    """An operation on any number of inputs. One that has settings is a dataclass with those as its fields."""

    name: ClassVar[str]


class Elementwise(Operator):
    """A function of one real number. The defaults suit a monotone one that NumPy and Arb know by its `formula_name`."""

    # What formulas and their saved traces call it; None if they lack it.
    formula_name: ClassVar[str | None]
    aliases: ClassVar[tuple[str, ...]] = ()
    # The argument is clamped into this range. That changes nothing where a formula is real, and lets an enclosure
    # that strays just outside go on. Whether the formula is real is decided from its `requirements`.
    domain: ClassVar[tuple[int, int | None] | None] = None
    # Whole numbers that the values never pass.
    image: ClassVar[tuple[int, int | None] | None] = None
    # K and p with |f(x) - f(y)| <= K |x - y|^p, for a function that is not differentiable everywhere.
    holder: ClassVar[tuple[float, float] | None] = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and "formula_name" not in vars(cls):
            cls.formula_name = cls.name

    def __call__(self, x: Number) -> Number:
        if isinstance(x, Symbolic):
            return x.call(str(self.formula_name))
        return getattr(self, _RULE_FOR.get(type(x), "value"))(x)

    @property
    def smoothness(self) -> float:
        """How many continuous derivatives it has at zero; -1 for a jump. Elsewhere, `series` tells."""
        return math.inf

    def value(self, x: Array) -> Array:
        """In float64, on the device of x."""
        xp = namespace(x)
        if self.domain:
            x = xp.clip(x, self.domain[0], self.domain[1] or math.inf)
        return getattr(xp, str(self.formula_name))(x)

    def derivative(self, x: Array) -> Array:
        """Something that broadcasts to the derivative; at a kink or jump, the one from the left."""
        return self.slope(x, self.value(x))

    def second_derivative(self, x: Array) -> Array:
        raise NotImplementedError

    def slope(self, x: Number, y: Number) -> Number:
        """The derivative, given the value y. On intervals it holds every difference quotient."""
        raise NotImplementedError

    def slope_at(self, x: Number) -> Number:
        return self.derivative(x) if is_array(x) else self.slope(x, self(x))

    def ball(self, x: arb) -> arb:
        """It has to be sharp only for an exact x."""
        return getattr(x, str(self.formula_name))()

    def series(self, x: arb_series) -> arb_series:
        """Its coefficients are not finite wherever the function may fail to be analytic."""
        return getattr(x, str(self.formula_name))()

    def continued(self, z: acb) -> acb:
        """The analytic continuation. It is finite only where it is analytic."""
        value, cut = getattr(z, str(self.formula_name))(), self.branch_cut(z)
        return value if cut is None or cut.real > 0 or not cut.imag.contains(0) else acb(arb.nan())

    def interval(self, x: Interval) -> Interval:
        """The range. Raises `Unbounded` if it has none."""
        x = x.clamp(*self.domain) if self.domain else x
        y = Interval.hull(self.ball(x.low), self.ball(x.high))
        return y.clamp(*self.image) if self.image else y

    def spans(self, x: Spans) -> Spans:
        """The ranges, if `value` is right to within `ULPS`."""
        return Spans.hull(self.value(x.low), self.value(x.high), ulps=ULPS)

    def branch_cut(self, x: Number) -> Number:
        """A number that is real and not positive exactly on the function's branch cuts; None if it has none."""
        return None

    def smooth_where(self, x: Number) -> Number:
        """A number that is positive only where `slope` is the derivative; None if it is so wherever it is real."""
        if self.domain:
            return self.branch_cut(x)
        return None if self.smoothness >= 1 else 0 * x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        """What makes it real and finite at x."""
        return iter(())


_RULE_FOR = {Interval: "interval", Spans: "spans", arb: "ball", arb_series: "series", acb: "continued"}


def not_analytic(like: arb_series) -> arb_series:
    return arb_series([arb.nan()] * like.prec, prec=like.prec)


def with_value(value: arb, series: arb_series) -> arb_series:
    """The series with another constant term."""
    return arb_series([value, *series.coeffs()[1:]], prec=series.prec)


def is_array(x: Number) -> bool:
    return type(x) not in _RULE_FOR and not isinstance(x, Symbolic)
