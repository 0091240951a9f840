"""A form together with what is proved about it."""

from collections.abc import Iterable
from dataclasses import dataclass

from flint import fmpq

from provenet.blocks.forms import ZERO, Form, combine
from provenet.core.errors import LimitError
from provenet.numerics.rounding import down, exact, up

LARGEST = 1e150


@dataclass(frozen=True, slots=True)
class Value:
    """In exact arithmetic and on the whole box, `form` lies in [low, high] and within `error` of what it stands for."""

    form: Form
    low: fmpq
    high: fmpq
    error: fmpq = ZERO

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
        return Value(self.form, low, high, exact(up(self.error)))

    def with_form(self, form: Form) -> "Value":
        return Value(form, self.low, self.high, self.error)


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
