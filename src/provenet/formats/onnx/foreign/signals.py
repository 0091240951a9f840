"""The values of a traced graph: constants, which are arrays, and signals, which depend on the input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.neurons import Form
from provenet.network.rounding import FLOAT32, Precision
from provenet.numerics.array_types import Floats


@dataclass(frozen=True, eq=False)
class Signal:
    """A tensor whose entries are the rows of `form` that `index` names. Rearranging it changes only the index."""

    form: Form
    index: NDArray[np.int64]

    @classmethod
    def of(cls, form: Form, shape: Sequence[int]) -> "Signal":
        return cls(form, np.arange(len(form)).reshape(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    def reshaped(self, shape: Any) -> "Signal":
        return Signal(self.form, self.index.reshape(shape))

    def flat(self) -> Form:
        """The entries in C order."""
        return fusion.selected(self.form, _nonempty(self.index).ravel())


Value: TypeAlias = Signal | NDArray[Any]


def require_room(shape: Sequence[int], *sources: Value) -> None:
    """Refuse a tensor of this shape, unless it is within the limit or no larger than what it is made from."""
    count = math.prod(max(int(length), 1) for length in shape)
    if count > max([limits.IMPORTED_VALUES, *(math.prod(source.shape) for source in sources)]):
        raise LimitError(
            f"a tensor of shape {[int(length) for length in shape]} is past the limit of "
            f"{limits.IMPORTED_VALUES:,} values"
        )


def finite(values: NDArray[Any]) -> Floats:
    if not np.isfinite(values).all():
        raise ProvenetError("a constant holds NaN or infinity; the parameters of a network must be finite")
    return np.asarray(values, np.float64)


def as_signal(value: Value) -> Signal:
    return value if isinstance(value, Signal) else Signal.of(fusion.constant(finite(value).ravel()), value.shape)


def rearranged(value: Value, move: Callable[[NDArray[Any]], Any]) -> Value:
    """Apply a function that only copies entries."""
    return Signal(value.form, np.asarray(move(value.index))) if isinstance(value, Signal) else np.asarray(move(value))


def combined(values: Sequence[Value], move: Callable[..., Any]) -> Value:
    """Apply a function that only copies entries from several tensors."""
    if not any(isinstance(value, Signal) for value in values):
        return np.asarray(move(*values))
    signals = [as_signal(value) for value in values]
    forms = list(dict.fromkeys(signal.form for signal in signals if signal.index.size))
    starts = dict(zip(forms, np.cumsum([0, *map(len, forms)]), strict=False))
    index = _nonempty(np.asarray(move(*(signal.index + starts.get(signal.form, 0) for signal in signals))))
    return Signal(fusion.stacked(forms), index)


def cast(value: Value, to: Precision) -> Value:
    """The same values, which a runtime rounds to this type. A constant stays as it is."""
    return replace(value, form=fusion.cast(value.form, to)) if isinstance(value, Signal) else value


def charged(value: Value, roundings: float) -> Value:
    """The same values, in which a runtime may round each term so many more times than the import's own steps say."""
    return replace(value, form=fusion.charged(value.form, roundings)) if isinstance(value, Signal) else value


def doubted(value: Value, share: float) -> Value:
    """The same values, each of whose terms a runtime may have wrong by this share, or by what float32 cannot hold."""
    if not isinstance(value, Signal):
        return value
    return replace(value, form=fusion.charged(value.form, share / FLOAT32.unit, FLOAT32))


def broadcast_shape(values: Sequence[Value]) -> tuple[int, ...]:
    shape = np.broadcast_shapes(*(value.shape for value in values))
    require_room(shape, *values)
    return shape


def entrywise(function: Callable[..., Form], *operands: Value) -> Signal:
    """Apply a function of equally long forms to the broadcast operands. A constant's form is all bias.

    The rows stay in the order of the first signal's form, so that a convolution survives transposes around it.
    """
    shape = broadcast_shape(operands)
    signals = [as_signal(operand) for operand in operands]
    lead = next((operand for operand in operands if isinstance(operand, Signal)), signals[0])
    index, forms = order_of(lead, shape), []
    for signal in signals:
        rows = np.empty(index.size, np.int64)
        rows[index.ravel()] = np.broadcast_to(signal.index, shape).ravel()
        form = signal.form
        forms.append(fusion.selected(form, rows) if form.terms else fusion.constant(form.bias[rows]))
    return Signal(function(*forms), index)


def order_of(lead: Signal, shape: Sequence[int]) -> NDArray[np.int64]:
    """The rows for a result of this shape: those of the signal if it has each of them once, and else C order."""
    index = _nonempty(np.broadcast_to(lead.index, shape))
    is_permuted = index.size == len(lead.form) and np.bincount(index.ravel()).max() == 1
    return index if is_permuted else np.arange(index.size).reshape(shape)


def _nonempty(index: NDArray[np.int64]) -> NDArray[np.int64]:
    if not index.size:
        raise ProvenetError("it works on an empty tensor")
    return index
