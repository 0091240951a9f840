"""A network's free parameters as one flat vector, and back (Petersen and Zech, Definition 12.1)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.learn.training.affine_maps import AffineMap, affine_map
from provenet.network.graph_model import refuse_graphs
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.sharing import Position
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats

PARAMETERISATIONS = ("standard", "ntk")


@dataclass(frozen=True)
class Block:
    """Where one affine layer's numbers lie in the vector of all stored numbers. `free` is False if none can change."""

    map: AffineMap
    weights: slice
    biases: slice
    free: bool = True


class Parameters:
    """The map from a vector w to the network Phi(., w) of a given architecture.

    Layer by layer, w lists the weights in C order and then the biases. A `Dense` weight has all its entries there, a
    `Sparse` one its nonzero entries, and a `Conv` its kernel and one bias for each channel. Shared parameters appear
    once. The layers that `frozen` numbers are left out, with whatever is shared with them, and so are all biases if
    `biases` is False. Under the "ntk" parameterisation (11.6.1) a weight is its parameter over sqrt(fan-in).

    >>> net = Network.from_arrays([([[1], [-1]], [0, 0]), ([[2, 3]], [4])])
    >>> last = Parameters(net, frozen=[0])
    >>> last.vector
    array([2., 3., 4.])
    >>> last.network([1, 1, 0])([-5.0])
    array([[5.]])
    """

    def __init__(
        self,
        network: Network,
        *,
        frozen: Iterable[int] = (),
        biases: bool = True,
        parameterisation: str = "standard",
    ) -> None:
        refuse_graphs("training", network)
        if not isinstance(network, Network):
            raise ProvenetError(f"parameters belong to a Network, not to {type(network).__name__}; see provenet.load")
        if parameterisation not in PARAMETERISATIONS:
            raise ProvenetError(f"the parameterisation is 'standard' or 'ntk', not {parameterisation!r}")
        self.start, self.parameterisation = network, parameterisation
        self.neurons = sum(layer.outputs for layer in network.layers)
        blocks = _blocks(network)
        present = [block for block in blocks if block]
        self._stored = np.concatenate([part for block in present for part in (block.map.weights, block.map.biases)])

        free, scales = np.ones(len(self._stored), bool), np.ones(len(self._stored))
        frozen_layers = _layer_numbers(frozen, len(blocks))
        for number, block in enumerate(blocks):
            if block:
                free[block.weights] = number not in frozen_layers
                free[block.biases] = biases and number not in frozen_layers
                if parameterisation == "ntk":
                    scales[block.weights] = np.power(block.map.fan_in, -0.5)

        leaders = _leaders(network, blocks, free)
        self._places = np.flatnonzero(free)
        self._first, self._slots = self._places, None
        if leaders is not None:
            self._first, self._slots = np.unique(leaders[self._places], return_inverse=True)
        self._scales = scales[self._first] if parameterisation == "ntk" else None
        self._plain = free.all() and self._slots is None
        self.blocks = tuple(
            block and replace(block, free=bool(free[block.weights.start : block.biases.stop].any())) for block in blocks
        )

    @property
    def placement(self) -> tuple[Any, Any, Any]:
        """The stored numbers that are free, the entry of w that each one takes, and the factor on each entry of w."""
        slots = np.arange(self.size) if self._slots is None else self._slots
        return self._places, slots, np.ones(self.size) if self._scales is None else self._scales

    @property
    def size(self) -> int:
        """The length of w."""
        return len(self._first)

    @property
    def vector(self) -> Floats:
        """A new copy of the w that gives the network as it came."""
        return self.chosen(self._stored)

    def network(self, w: ArrayLike) -> Network:
        """Phi(., w), with the names and the sharing of the original, but no certificate."""
        stored = self.stored(w)
        layers = [
            Layer(
                block.map.weight(stored[block.weights]),
                block.map.bias(stored[block.biases]),
                layer.activation,
                identity=layer.identity,
            )
            if block and block.free
            else layer
            for layer, block in zip(self.start.layers, self.blocks, strict=True)
        ]
        return replace(self.start, layers=tuple(layers), proof=None, training=None)

    def stored(self, w: ArrayLike) -> Floats:
        """All stored numbers, which `blocks` divide among the layers. This may be `w` itself."""
        values = real_array(w, "the parameters").astype(np.float64, copy=False)
        if values.shape != (self.size,):
            raise ProvenetError(f"the network has {self.size} free parameters, but these have shape {values.shape}")
        if self._scales is not None:
            values = values * self._scales
        if self._plain:
            return values
        stored = self._stored.copy()
        stored[self._places] = values if self._slots is None else values[self._slots]
        return stored

    def chosen(self, stored: Floats) -> Floats:
        """The w whose parameters are read from `stored`; a shared one from its first place."""
        return stored[self._first] if self._scales is None else stored[self._first] / self._scales

    def pull_back(self, derivatives: Floats) -> Floats:
        """Derivatives by w from those by the stored numbers, along the last axis."""
        if not self._plain:
            derivatives = derivatives[..., self._places]
        if self._slots is not None:
            rows = [np.bincount(self._slots, row, self.size) for row in np.atleast_2d(derivatives)]
            derivatives = np.reshape(rows, (*derivatives.shape[:-1], self.size))
        return derivatives if self._scales is None else derivatives * self._scales

    def __repr__(self) -> str:
        return f"Parameters(size={self.size})"


def _blocks(network: Network) -> list[Block | None]:
    blocks: list[Block | None] = []
    start = 0
    for layer in network.layers:
        if isinstance(layer, MaxPool):
            blocks.append(None)
            continue
        rule = affine_map(layer)
        middle = start + len(rule.weights)
        stop = middle + len(rule.biases)
        blocks.append(Block(rule, slice(start, middle), slice(middle, stop)))
        start = stop
    return blocks


def as_parameters(model: Network | Parameters) -> Parameters:
    return model if isinstance(model, Parameters) else Parameters(model)


def _layer_numbers(given: Any, layers: int) -> set[int]:
    numbers = list(given) if isinstance(given, Iterable) else [given]
    for number in numbers:
        if isinstance(number, bool) or not isinstance(number, Integral) or not -layers <= int(number) < layers:
            raise ProvenetError(f"cannot freeze layer {number!r}: the layers are numbered 0 to {layers - 1}")
    return {int(number) % layers for number in numbers}


def _leaders(network: Network, blocks: list[Block | None], free: Any) -> Any:
    """For each stored number, the first one that is tied to it. Whatever is tied to a fixed one stops being `free`."""
    if not network.shared:
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Two classes can meet in one entry of a kernel, so they are joined again. The extra node is the fixed zero.
    zero = len(free)
    places = [[_place(position, blocks, zero) for position in positions] for positions in network.shared]
    ends = np.array([(first, other) for first, *others in places for other in others]).T
    _, labels = connected_components(coo_array((np.ones(ends.shape[1]), ends), shape=(zero + 1,) * 2), directed=False)
    free &= ~np.isin(labels[:zero], [*labels[:zero][~free], labels[zero]])
    return np.unique(labels, return_index=True)[1][labels[:zero]]


def _place(position: Position, blocks: list[Block | None], zero: int) -> int:
    number, row, *column = position
    block = blocks[number]
    assert block is not None
    if not column:
        return block.biases.start + row // block.map.repeats
    place = block.map.place(row, column[0])
    return zero if place is None else block.weights.start + place
