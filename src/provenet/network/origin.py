"""The graph that a model really runs: its steps, each with the rounding that a runtime may add to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.core.proof import Precision
from provenet.network.layer import Layer
from provenet.network.rounding import Rounding
from provenet.network.softmax import Softmax
from provenet.network.written import written_steps
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import device_of, namespace
from provenet.operators.multivariate.base import Composite, PiecewiseLinear, Smooth

Operator = PiecewiseLinear | Smooth | Composite | Softmax


class Step(NamedTuple):
    """A layer or an operator that reads the values of earlier steps side by side; -1 stands for the inputs.

    An operator finds its operands among those values at `places`, which has a row for each operand; a `Softmax` has
    one. `rounding` is None for a step that no runtime rounds, such as a clip, a pooling or a copy. The rounding of the
    real inputs to the model's own type is charged to the steps that read them.
    """

    rule: Layer | Operator
    sources: tuple[int, ...]
    places: NDArray[np.int64] | None = None
    rounding: Rounding | None = None

    @property
    def outputs(self) -> int:
        if isinstance(self.rule, Layer):
            return self.rule.outputs
        assert self.places is not None
        return self.places.shape[1]

    def apply(self, read: Floats) -> Floats:
        """The values at each row of what the step reads, in float64 on any device."""
        if isinstance(self.rule, Layer):
            return self.rule.apply(read)
        assert self.places is not None
        operands = [namespace(read).take(read, row, axis=-1) for row in device_of(read).put(self.places)]
        if isinstance(self.rule, PiecewiseLinear):
            # Its terms would cancel, where the range at a point is the value itself.
            return self.rule.range(operands, operands)[0]
        return self.rule.value(operands)


class Source(NamedTuple):
    """A serialised ONNX model that needs no other file and has just the outputs that were kept, and how to read it.

    `batch` is the number of points that its input holds, if it fixes one above 1.
    """

    onnx: bytes
    input_shape: tuple[int, ...] | None = None
    batch: int = 1


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """Steps whose last gives the model's outputs, and in exact arithmetic those of `layers`, if there are any.

    Where a caveat says that a step was folded in float64, the two may have rounded it differently.

    An imported model has the steps that were `traced` from its `source`. A file that provenet wrote runs its layers as
    they stand, in the precision that it was `written` in.
    """

    layers: tuple[Layer, ...] = ()
    traced: tuple[Step, ...] = ()
    source: Source | None = None
    written: Precision | None = None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        if self.written is None:
            return self.traced
        pairs = enumerate(written_steps(self.layers, self.written))
        return tuple(Step(layer, (index - 1,), None, rounding) for index, (layer, rounding) in pairs)

    @property
    def precisions(self) -> tuple[str, ...]:
        """The names of the types in which the steps round."""
        return tuple(dict.fromkeys(step.rounding.precision.name for step in self.steps if step.rounding))

    def belongs_to(self, layers: tuple[Layer, ...]) -> bool:
        return list(map(id, layers)) == list(map(id, self.layers))

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.layers, self.traced, self.source, self.written)


def run_steps(steps: Sequence[Step], x: Floats, rule: Callable[[Step, Floats], Floats] = Step.apply) -> Floats:
    """The last step's values at the rows of x. `rule` gives those of one step from what it reads."""
    last_readers = {source: index for index, step in enumerate(steps) for source in step.sources}
    held = {-1: x}
    for index, step in enumerate(steps):
        parts = [held[source] for source in step.sources]
        held[index] = rule(step, parts[0] if len(parts) == 1 else namespace(x).hstack(parts))
        for source in step.sources:
            if last_readers[source] == index:
                held.pop(source, None)
    return held[len(steps) - 1]
