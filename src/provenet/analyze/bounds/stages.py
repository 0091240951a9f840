"""A network's layers in the form that bounds work on."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import curves
from provenet.network import Dense, Layer, Network
from provenet.network.activations import derivative_at, shape_of
from provenet.network.calculus.lowering import without_pooling
from provenet.network.weights.matrices import Weight
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, Movable, device_of
from provenet.numerics.rounding import gamma

# BLAS beats a sparse product on a small matrix, and on any that has no more than this many entries for each weight.
_SMALL_ENTRIES = 2**14
_ENTRIES_PER_WEIGHT = 12


class Stage(Movable):
    """One layer. `leak` is each neuron's slope on the negative numbers, or None if the activation is curved.

    Its methods take arrays on its own device, and `on` gives the same layer on another.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.bias = np.array(layer.bias)
        self.width = layer.outputs
        entries = layer.inputs * layer.outputs
        self._matrix = None
        self.weight: Weight = layer.weight
        if entries <= max(_SMALL_ENTRIES, _ENTRIES_PER_WEIGHT * layer.weight.size):
            self._matrix = layer.weight.to_dense()
            self.weight = Dense(self._matrix)
        leak = layer.activation.negative_slope
        self.leak = None if leak is None else np.where(layer.identity, 1.0, leak)
        self.jumps = shape_of(layer.activation).jumps
        self.bends = ~layer.identity if self.leak is None else self.leak != 1
        self.device = CPU
        self._twins: dict[Device, Stage] = {}

    def on(self, device: Device) -> "Stage":
        if device == self.device:
            return self
        if device not in self._twins:
            # Entered only now, since a layer that refers to itself keeps its matrices until the next full collection.
            twin = copy(self._twins.setdefault(CPU, self))
            vars(twin).update(device.put(vars(twin) | {"_twins": None}), device=device, _twins=self._twins)
            self._twins[device] = twin
        return self._twins[device]

    @cached_property
    def transposed(self) -> Weight:
        return self.weight.transpose()

    @cached_property
    def magnitudes(self) -> Weight:
        return self.weight.abs()

    @cached_property
    def underflow(self) -> Floats:
        """What the sums can gain if each input moves by a few subnormal steps."""
        return self.magnitudes.apply(self.device.xp.ones((1, self.layer.inputs)))[0] * 2.0**-1000

    def sums(self, x: Floats) -> Floats:
        z = self.device.xp.ascontiguousarray(self.weight.apply(x))
        z += self.bias
        return z

    def pull_back(self, rows: Floats) -> Floats:
        """Weights on the sums as weights on the layer's inputs."""
        if self._matrix is not None:
            return rows @ self._matrix
        return self.device.xp.ascontiguousarray(self.transposed.apply(rows))

    def pull_back_magnitudes(self, rows: Floats) -> Floats:
        return self._transposed_magnitudes.apply(rows)

    @cached_property
    def _transposed_magnitudes(self) -> Weight:
        return self.magnitudes.transpose()

    def rows(self, neurons: NDArray[Any]) -> Floats:
        """The weights of the given neurons."""
        if self._matrix is not None:
            return self._matrix[neurons]
        xp = self.device.xp
        return self.pull_back(xp.astype(neurons[:, None] == xp.arange(self.width), float))

    def unstable(self, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
        """The neurons that are not affine between these bounds on their sums."""
        if self.leak is not None:
            return (lower < 0) & (upper > 0) & self.bends
        if self.jumps:
            return (lower < 0) & (upper >= 0) & self.bends
        return (lower < upper) & self.bends

    def value_range(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        xp = self.device.xp
        if self.leak is None:
            least, most = curves.value_range(self.layer.activation, lower, upper)
            return xp.where(self.bends, least, lower), xp.where(self.bends, most, upper)
        if not self.layer.activation.parameter:
            floor = xp.where(self.bends, 0, -np.inf)
            return xp.maximum(lower, floor), xp.maximum(upper, floor)
        values = self.layer.activate(xp.stack([lower, upper, xp.clip(0, lower, upper)]))
        return xp.nextafter(xp.min(values, axis=0), -np.inf), xp.nextafter(xp.max(values, axis=0), np.inf)

    def slope_range(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The range of each neuron's difference quotients between these bounds on its sum."""
        xp = self.device.xp
        if self.leak is None:
            least, most = curves.slope_range(self.layer.activation, lower, upper)
            return xp.where(self.bends, least, 1.0), xp.where(self.bends, most, 1.0)
        left, right = xp.where(lower >= 0, 1.0, self.leak), xp.where(upper <= 0, self.leak, 1.0)
        return xp.minimum(left, right), xp.maximum(left, right)

    def slope(self, z: Floats) -> Floats:
        xp = self.device.xp
        if self.leak is None:
            return xp.where(self.bends, derivative_at(self.layer.activation, z), 1.0)
        return xp.where(z > 0, 1.0, self.leak)


@dataclass(frozen=True, eq=False)
class Stages:
    """All layers. `gamma` bounds the relative rounding error of any one sum that the bounds form.

    Bounds are worked out where their domains lie. `device` is where an analysis is to put those.
    """

    network: Network
    layers: tuple[Stage, ...]
    gamma: float
    device: Device = CPU

    @property
    def widest(self) -> int:
        return max(self.network.inputs, *(stage.width for stage in self.layers))

    @property
    def neurons(self) -> int:
        return sum(stage.width for stage in self.layers)

    def beside(self, array: Floats) -> list[Stage]:
        """The layers on the device of `array`."""
        device = device_of(array)
        return [stage.on(device) for stage in self.layers]

    @property
    def piecewise_linear(self) -> bool:
        return all(stage.leak is not None for stage in self.layers)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a statement about this network rests on."""
        curved = {stage.layer.activation for stage in self.layers if stage.leak is None}
        trusted = sorted({sigma.name for sigma in curved if not shape_of(sigma).jumps})
        return (*self.network.caveats, *([curves.allowance_caveat(trusted, self.device)] if trusted else []))

    def forward(self, x: Floats) -> list[Floats]:
        """Each layer's sums at the points, in plain floats. The last are the outputs."""
        sums = []
        for stage in self.beside(x):
            sums.append(stage.sums(x))
            x = stage.layer.activate(sums[-1])
        return sums

    def outputs(self, x: Floats) -> Floats:
        return self.forward(x)[-1]

    def gradient(self, sums: list[Floats], rows: Floats) -> Floats:
        """The gradient of rows . outputs at each point of `forward`, in plain floats."""
        for stage, z in zip(self.beside(rows)[::-1], sums[::-1], strict=True):
            rows = stage.pull_back(rows * stage.slope(z))
        return rows


def stages_of(network: Network, device: Device = CPU) -> Stages:
    plain = without_pooling(network)
    layers = tuple(Stage(layer) for layer in plain.layers)  # type: ignore[arg-type]
    widest = max(plain.inputs, *(stage.width for stage in layers))
    # A layer adds at most five terms for each neuron to a bound.
    return Stages(plain, layers, gamma(5 * widest + len(layers) + 16), device)
