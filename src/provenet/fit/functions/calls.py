"""A user's function, called one point at a time, with all that it has returned so far.

It is never given arrays, since it might accept them and compute something else.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from provenet.construct.tables.rows import LARGEST
from provenet.core.box import numbered_names
from provenet.core.deadline import Deadline
from provenet.core.errors import DomainError, ProvenetError
from provenet.core.table import Data
from provenet.core.text import counted, listed, shortened
from provenet.numerics.array_types import Floats

_CURE = "narrow `on=`, or leave that place out with `where=`"


class Function:
    """Arrays are never passed: a function that was written for numbers may accept them, and compute something else.

    `outputs` names the values, and chooses among those of a dictionary. Without it, the first call settles their names.
    """

    def __init__(
        self, function: Callable[..., Any], inputs: Sequence[str], outputs: Sequence[str] | None, deadline: Deadline
    ) -> None:
        self.inputs, self.outputs = tuple(inputs), tuple(outputs or ())
        self._call, self._deadline = _caller(function, self.inputs), deadline
        self._known: dict[tuple[float, ...], list[float]] = {}

    def __call__(self, points: Floats) -> Floats:
        """A row for each point. No point is computed twice."""
        keys = list(map(tuple, points.tolist()))
        for point in keys:
            if point not in self._known:
                self._deadline.watch(f"Sampling the function, {len(self._known) // 100 * 100:,} points so far")
                self._known[point] = self._values_at(point)
        return np.array([self._known[point] for point in keys]).reshape(len(keys), len(self.outputs))

    def samples(self) -> Data:
        points, values = np.array(list(self._known)), np.array(list(self._known.values()))
        return Data("the function", points, self.inputs, values, self.outputs, None, range(len(points)))

    def place(self, point: Sequence[float], digits: int = 17) -> str:
        return ", ".join(f"{name} = {float(f'{x:.{digits}g}')!r}" for name, x in zip(self.inputs, point, strict=True))

    def _values_at(self, point: tuple[float, ...]) -> list[float]:
        try:
            result = self._call(point)
        except Exception as error:
            cause = shortened(f"{type(error).__name__}: {error}", 200)
            raise DomainError(f"the function fails at {self.place(point)} with {cause}; {_CURE}") from error
        values = self._numbers(result, point)
        if not all(abs(value) <= LARGEST for value in values):
            raise DomainError(f"the function returns {_shown(result)} at {self.place(point)}; {_CURE}")
        return values

    def _numbers(self, result: Any, point: tuple[float, ...]) -> list[float]:
        named = result._asdict() if hasattr(result, "_asdict") else result
        if isinstance(named, Mapping):
            named = {str(name): value for name, value in named.items()}
            self.outputs = self.outputs or tuple(named)
            if missing := [name for name in self.outputs if name not in named]:
                raise ProvenetError(f"the function returns {listed(list(named))}, and not {listed(missing)}")
            named = [named[name] for name in self.outputs]
        if (values := _reals(named)) is None:
            raise ProvenetError(
                f"the function must return a real number, several, or a dictionary of them; at {self.place(point)} "
                f"it returns {_shown(result)}"
            )
        self.outputs = self.outputs or _made_up_names(len(values), self.inputs)
        if len(values) != len(self.outputs):
            raise ProvenetError(
                f"the function returns {counted(len(values), 'number')} at {self.place(point)}, "
                f"but its outputs are {listed(self.outputs)}"
            )
        return values


def _caller(function: Callable[..., Any], inputs: tuple[str, ...]) -> Callable[[tuple[float, ...]], Any]:
    """By name if the parameters have the inputs' names, and else in order."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # Compiled functions may not tell.
        return lambda point: function(*point)
    with suppress(TypeError):
        signature.bind(**dict.fromkeys(inputs))
        if set(inputs) <= signature.parameters.keys():
            return lambda point: function(**dict(zip(inputs, point, strict=True)))
    try:
        in_order = signature.bind(*inputs).arguments
    except TypeError as error:
        raise ProvenetError(
            f"the function must take one number for each of {listed(inputs)}, but its parameters are "
            f"{shortened(str(signature), 100)}"
        ) from error
    if swapped := [name for name, given in in_order.items() if name in inputs and given not in (name, inputs)]:
        raise ProvenetError(
            f"the function's parameter {swapped[0]!r} would get the range of {in_order[swapped[0]]!r}; "
            "give `on=` the names of its parameters, or their order"
        )
    return lambda point: function(*point)


def _reals(result: Any) -> list[float] | None:
    if isinstance(result, float):
        return [result]
    with suppress(TypeError, ValueError, OverflowError):
        array = np.asarray(result)
        if array.size and array.dtype.kind in "biufO":
            return [float(each) for each in array.ravel()]
    return None


def _made_up_names(count: int, inputs: Sequence[str]) -> tuple[str, ...]:
    stem, taken = "f", {name.lower() for name in inputs}
    while not taken.isdisjoint(names := numbered_names(stem, count)):
        stem += "_"
    return names


def _shown(result: Any) -> str:
    return shortened(repr(result), 100)
