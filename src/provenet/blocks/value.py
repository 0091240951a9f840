"""A form together with what is proved about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from provenet.blocks.forms import ZERO, Form, combine
from provenet.core.errors import LimitError
from provenet.numerics.rounding import down, exact, up

LARGEST = 1e150


@dataclass(frozen=True, slots=True)
class Value:
    """In exact arithmetic and on the whole box, `form` lies in [low, high] and within `error` of what it stands for.

    `rule` tells a checker why, as the entries of a step in docs/certificate-format.md.
    """

    form: Form
    low: fmpq
    high: fmpq
    error: fmpq = ZERO
    rule: Mapping[str, Any] | None = None

    @property
    def magnitude(self) -> fmpq:
        return max(-self.low, self.high)

    def within(self, low: fmpq, high: fmpq) -> "Value":
        """Use the knowledge that what it stands for lies in [low, high], and keep all three rationals short."""
        if max(self.magnitude, self.error) > exact(LARGEST) ** 2:
            raise LimitError(f"a part of the network would pass the limit of {LARGEST**2:g} in size")
        low, high = max(self.low, low - self.error), min(self.high, high + self.error)
        if low != high:
            low, high = exact(down(low)), exact(up(high))
        return Value(self.form, low, high, exact(up(self.error)), self.rule)

    def with_form(self, form: Form) -> "Value":
        return Value(form, self.low, self.high, self.error, self.rule)

    def by(self, rule: str, **entries: Any) -> "Value":
        return Value(self.form, self.low, self.high, self.error, {"rule": rule, **entries})


def combination(weights: Iterable[tuple[int, fmpq]], offset: fmpq = ZERO) -> list[int | fmpq]:
    """Weights on numbered items, as a rule lists them."""
    return [offset, *(entry for pair in weights for entry in pair)]


def as_square_of(argument: list[int | fmpq], square: Value) -> dict[str, Any]:
    """The entry of a square within a fit."""
    assert square.rule is not None
    return {"of": argument, **{key: square.rule[key] for key in ("low", "high", "folds")}}


def constant(value: fmpq, error: fmpq = ZERO) -> Value:
    return Value(Form(constant=value), value, value, error)


def weighted_sum(parts: Iterable[tuple[fmpq, Value]], offset: fmpq = ZERO) -> Value:
    parts = list(parts)
    low = high = offset
    error = ZERO
    for weight, value in parts:
        least, most = (value.low, value.high) if weight > 0 else (value.high, value.low)
        low, high, error = low + weight * least, high + weight * most, error + abs(weight) * value.error
    return Value(combine(((weight, value.form) for weight, value in parts), offset), low, high, error)
