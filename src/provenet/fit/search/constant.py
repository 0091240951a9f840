"""The network that needs no training, and that no refusal may be worse than."""

import numpy as np

from provenet.fit.search.task import Samples, Task
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.numerics.array_types import Floats


def constant_factor(task: Task, samples: Samples) -> float:
    """The factor on the allowed error at which a constant should pass, with room for its proof."""
    return 1.01 * max(best_constant(task, samples)[1], 1)


def best_constant(task: Task, samples: Samples) -> tuple[Network, float]:
    """A constant, and the least factor on the allowed error at which one meets the samples."""
    values, allowed = samples.values, samples.allowed
    below, above = (0 if task.side == "above" else allowed), (0 if task.side == "below" else allowed)

    def room(factor: float) -> tuple[Floats, Floats]:
        return (values - factor * below).max(axis=0), (values + factor * above).min(axis=0)

    low, high = -64.0, 1000.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (low, middle) if np.less_equal(*room(2.0**middle)).all() else (middle, high)
    floor, ceiling = room(max(2.0**high, 1))
    middles = floor / 2 + ceiling / 2
    if task.precision == "float32":
        middles = middles.astype(np.float32).astype(float)
    layer = Layer(np.zeros((len(middles), len(task.box))), np.nan_to_num(middles), "identity")
    return Network([layer], input_names=task.box.names), 2.0**high
