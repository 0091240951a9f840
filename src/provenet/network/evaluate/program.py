"""A run of layers as a flat list of steps for the kernel, laid out so that few values are alive at once.

Values live in numbered slots. Two banks of slots take turns at holding a layer. A wide layer that feeds a narrow
one is never held whole: it is computed a block at a time, and each block is added to the sums of the next layer.
Wide layers that fall apart into components are computed a bundle of those at a time, within the first-level cache.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.network.activations import IDENTITY, Activation
from provenet.network.evaluate.components import bundles
from provenet.network.layer import Layer
from provenet.numerics.array_types import Floats

# So many points go through the kernel side by side.
LANES = 32
# Slots of one block; they take half of a 32 KiB first-level cache.
_BLOCK = 64
# A narrower layer stays in the second-level cache anyway.
_WIDE = 256
# The activations that the kernel has beside those that are linear on either side of zero.
CURVES = ("isru", "sqrt", "square")


class Steps(NamedTuple):
    """Step i adds its next lengths[i] products weight * slot[source] to biases[i].

    The sum passes through the program's activation number kinds[i], and goes to the slot targets[i].
    """

    lengths: NDArray[np.uint32]
    sources: NDArray[np.uint32]
    weights: Floats
    biases: Floats
    kinds: NDArray[np.uint32]
    targets: NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Program:
    """Steps that find their inputs from slot 0 on, and leave their outputs from `first_output` on.

    The steps from stretches[i] up to stretches[i + 1] are of one kind. Kind 0 is the identity.
    """

    steps: Steps
    stretches: NDArray[np.uint32]
    activations: tuple[Activation, ...]
    slots: int
    inputs: int
    outputs: int
    first_output: int

    @cached_property
    def rules(self) -> tuple[Floats, NDArray[np.uint32]]:
        """For each stretch, the factor for a negative sum, and then 0 or the number of one of the `CURVES`, from 1."""
        curves = [1 + CURVES.index(each.name) if each.name in CURVES else 0 for each in self.activations]
        slopes = [
            float(each.name != "sqrt") if each.name in CURVES else each.negative_slope for each in self.activations
        ]
        kinds = self.steps.kinds[self.stretches[:-1]]
        return np.array(slopes, np.float64)[kinds], np.array(curves, np.uint32)[kinds]


def lay_out(layers: Sequence[Layer], *, in_order: bool = False) -> Program:
    """With `in_order` there is one step for each neuron, layer after layer."""
    activations = tuple(dict.fromkeys([IDENTITY, *(layer.activation for layer in layers)]))
    groups = list(_grouped(layers, in_order))
    held = [layers[0].inputs, *(outputs for outputs, _ in groups)]
    source, target = 0, max(held[0::2])
    block = target + max(held[1::2])
    parts = []
    for _, steps_of in groups:
        parts.append(steps_of(_Places(source, block, target, activations)))
        source, target = target, source
    steps = _joined(parts)
    stretches = np.flatnonzero(np.r_[True, steps.kinds[1:] != steps.kinds[:-1], True]).astype(np.uint32)
    slots = max(block, int(steps.targets.max()) + 1)
    return Program(steps, stretches, activations, slots, held[0], held[-1], first_output=source)


class _Places(NamedTuple):
    """The first slots of what a group of layers reads, of its blocks and of what it writes; and the kinds of step."""

    source: int
    block: int
    target: int
    activations: tuple[Activation, ...]

    def kinds(self, layer: Layer) -> NDArray[np.intp]:
        return np.where(layer.identity, 0, self.activations.index(layer.activation))


def _grouped(layers: Sequence[Layer], in_order: bool) -> Iterator[tuple[int, Callable[[_Places], Steps]]]:
    """For each group of layers, its outputs and its steps."""
    while layers:
        if not in_order and len(layers) > 1 and _is_worth_streaming(*layers[:2]):
            count, steps_of = 2, partial(_streamed_steps, layers[0], layers[1])
        elif not in_order and layers[0].outputs > _BLOCK:
            bundle_of = bundles(layers, _BLOCK)
            count, steps_of = len(bundle_of), partial(_bundled_steps, layers, bundle_of)
        else:
            count, steps_of = 1, partial(_plain_steps, layers[0])
        yield layers[count - 1].outputs, steps_of
        layers = layers[count:]


def _is_worth_streaming(wide: Layer, narrow: Layer) -> bool:
    if wide.outputs < max(_WIDE, 8 * narrow.outputs):
        return False
    # Each piece of a row costs one more load and store, which a few products must pay for.
    pieces = np.unique(_piece_numbers(narrow.weight.to_csr()))
    return 4 * len(pieces) <= wide.outputs + narrow.weight.size


def _piece_numbers(matrix: Any) -> NDArray[np.int64]:
    """For each entry, block * rows + row: the entries of one row that read one block form a piece."""
    entries = matrix.tocoo()
    return entries.col.astype(np.int64) // _BLOCK * matrix.shape[0] + entries.row


def _layer_steps(layer: Layer, at: _Places, sources: NDArray[Any], targets: NDArray[Any]) -> Steps:
    matrix = layer.weight.to_csr()
    return _steps(np.diff(matrix.indptr), sources[matrix.indices], matrix.data, layer.bias, at.kinds(layer), targets)


def _plain_steps(layer: Layer, at: _Places) -> Steps:
    return _layer_steps(layer, at, at.source + np.arange(layer.inputs), at.target + np.arange(layer.outputs))


def _bundled_steps(layers: Sequence[Layer], bundle_of: list[NDArray[np.intp]], at: _Places) -> Steps:
    """One bundle after another through all its layers, which take turns at two blocks of slots."""
    sources, parts = at.source + np.arange(layers[0].inputs), []
    for index, (layer, bundle) in enumerate(zip(layers, bundle_of, strict=False)):
        targets = at.target + np.arange(layer.outputs)
        if index < len(bundle_of) - 1:
            order = np.argsort(bundle, kind="stable")
            ranks = np.arange(len(order)) - np.searchsorted(bundle[order], bundle[order])
            targets[order] = at.block + index % 2 * _BLOCK + ranks
        parts.append(_layer_steps(layer, at, sources, targets))
        sources = targets
    return _sorted(_joined(parts), np.concatenate(bundle_of))


def _streamed_steps(wide: Layer, narrow: Layer, at: _Places) -> Steps:
    """Both layers at once. Taking up a sum again as 0 + 1 * sum is exact, so it rounds as if it had never paused."""
    neurons, sums = np.arange(wide.outputs), at.target + np.arange(narrow.outputs)
    matrix = narrow.weight.to_csr()
    numbers = _piece_numbers(matrix)
    order = np.argsort(numbers, kind="stable")
    pieces, starts, lengths = np.unique(numbers[order], return_index=True, return_counts=True)
    piece_blocks, piece_rows = np.divmod(pieces, narrow.outputs)
    piece_sources = np.insert(at.block + matrix.indices[order] % _BLOCK, starts, sums[piece_rows])
    piece_weights = np.insert(matrix.data[order], starts, 1.0)

    opening = _steps(np.zeros(len(sums)), [], [], narrow.bias, 0, sums)
    blocks = _layer_steps(wide, at, at.source + np.arange(wide.inputs), at.block + neurons % _BLOCK)
    additions = _steps(lengths + 1, piece_sources, piece_weights, 0.0, 0, sums[piece_rows])
    closing = _steps(np.ones(len(sums)), sums, np.ones(len(sums)), 0.0, at.kinds(narrow), sums)
    interleaved = _sorted(_joined([blocks, additions]), np.concatenate([neurons // _BLOCK, piece_blocks]))
    return _joined([opening, interleaved, closing])


def _steps(lengths: Any, sources: Any, weights: Any, biases: Any, kinds: Any, targets: Any) -> Steps:
    return Steps(
        np.asarray(lengths, np.uint32),
        np.asarray(sources, np.uint32),
        np.asarray(weights, np.float64),
        np.full(len(lengths), biases, np.float64),
        np.full(len(lengths), kinds, np.uint32),
        np.asarray(targets, np.uint32),
    )


def _joined(parts: Sequence[Steps]) -> Steps:
    return Steps(*map(np.concatenate, zip(*parts, strict=True)))


def _sorted(steps: Steps, keys: NDArray[np.int64]) -> Steps:
    """The steps by rising key; those with equal keys keep their order."""
    order = np.argsort(keys, kind="stable")
    products = np.argsort(np.repeat(keys, steps.lengths), kind="stable")
    return Steps(
        steps.lengths[order],
        steps.sources[products],
        steps.weights[products],
        steps.biases[order],
        steps.kinds[order],
        steps.targets[order],
    )
