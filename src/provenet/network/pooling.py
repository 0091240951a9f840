"""Max-pooling: the one kind of layer that is not an affine map and an activation."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.network.layer import Layer
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Copies, namespace


class MaxPool(Layer):
    """Output i is the greatest of the inputs that row i of `windows` lists. A short window repeats an input.

    It has no weight, bias or activation. `lowering.without_pooling` spells it in layers that do.

    >>> MaxPool([[0, 1], [2, 2]], inputs=3).apply(np.array([4.0, 5.0, -1.0]))
    array([ 5., -1.])
    """

    windows: NDArray[np.int64]
    _inputs: int

    def __init__(self, windows: ArrayLike, inputs: int) -> None:
        inputs, listed = whole_number(inputs, "inputs", least=1), real_array(windows, "the windows")
        if listed.dtype.kind not in "iu" or listed.ndim != 2 or not listed.size:
            raise ProvenetError("the windows must be a matrix of whole numbers, with one row for each output")
        if listed.min() < 0 or listed.max() >= inputs:
            raise ProvenetError(f"a window names an input outside 0 to {inputs - 1}")
        listed = np.array(listed, dtype=np.int64, order="C")
        listed.setflags(write=False)
        object.__setattr__(self, "windows", listed)
        object.__setattr__(self, "_inputs", inputs)

    @property
    def inputs(self) -> int:
        return self._inputs

    @property
    def outputs(self) -> int:
        return len(self.windows)

    @property
    def size(self) -> int:
        return 0

    def apply(self, x: Floats) -> Floats:
        xp, places = namespace(x), self._places.beside(x)
        greatest = xp.take(x, places[0], axis=-1)
        for place in places[1:]:
            greatest = xp.maximum(greatest, xp.take(x, place, axis=-1))
        return greatest

    @cached_property
    def _places(self) -> Copies:
        return Copies(self.windows.T)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a MaxPool has no {name}; lowering.without_pooling(net) has plain layers only")

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("a MaxPool cannot be changed")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layer):
            return NotImplemented
        return (
            isinstance(other, MaxPool) and self.inputs == other.inputs and np.array_equal(self.windows, other.windows)
        )

    def __hash__(self) -> int:
        return hash((self.inputs, self.windows.shape))

    def __repr__(self) -> str:
        return f"MaxPool(inputs={self.inputs}, outputs={self.outputs}, window={self.windows.shape[1]})"

    def __reduce__(self) -> tuple[Any, ...]:
        return MaxPool, (self.windows, self.inputs)
