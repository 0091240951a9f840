"""A run of layers as a flat list of steps for the kernel, laid out so that few values are alive at once.

Values live in numbered slots. Two banks of slots take turns at holding a layer. A wide layer that feeds a narrow
one is never held whole: it is computed a block at a time, and each block is added to the sums of the next layer.
Wide layers that fall apart into components are computed a bundle of those at a time, within the first-level cache.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.network.evaluate.components import bundles
from provenet.network.layer import Layer
from provenet.numerics.array_types import Floats

# Slots of one block; they take half of a 32 KiB first-level cache.
_BLOCK = 64
# A narrower layer stays in the second-level cache anyway.
_WIDE = 256


class Steps(NamedTuple):
    """Step i adds its next lengths[i] products weight * slot[source] to biases[i].

    A negative sum is multiplied by slopes[i], and the result goes to the slot targets[i].
    """

    lengths: NDArray[np.uint32]
    sources: NDArray[np.uint32]
    weights: Floats
    biases: Floats
    slopes: Floats
    targets: NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Program:
    """Steps that find their inputs from slot 0 on, and leave their outputs from `first_output` on.

    The steps from stretches[i] up to stretches[i + 1] all have the slope slopes[i].
    """

    steps: Steps
    stretches: NDArray[np.uint32]
    slopes: Floats
    slots: int
    inputs: int
    outputs: int
    first_output: int


def lay_out(layers: Sequence[Layer]) -> Program:
    """The program for layers whose activations all have a `negative_slope`."""
    groups = list(_grouped(layers))
    held = [layers[0].inputs, *(outputs for outputs, _ in groups)]
    source, target = 0, max(held[0::2])
    block = target + max(held[1::2])
    parts = []
    for _, steps_of in groups:
        parts.append(steps_of(source, block, target))
        source, target = target, source
    steps = _joined(parts)
    stretches = np.flatnonzero(np.r_[True, steps.slopes[1:] != steps.slopes[:-1], True]).astype(np.uint32)
    return Program(
        steps, stretches, steps.slopes[stretches[:-1]], block + 2 * _BLOCK, held[0], held[-1], first_output=source
    )


def _grouped(layers: Sequence[Layer]) -> Iterator[tuple[int, Callable[[int, int, int], Steps]]]:
    """For each group of layers, its outputs, and its steps given the first slots of source, block and target."""
    while layers:
        if len(layers) > 1 and _is_worth_streaming(*layers[:2]):
            count, steps_of = 2, partial(_streamed_steps, layers[0], layers[1])
        elif layers[0].outputs > _BLOCK:
            places = bundles(layers, _BLOCK)
            count, steps_of = len(places), partial(_bundled_steps, layers, places)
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


def _layer_steps(layer: Layer, sources: NDArray[Any], targets: NDArray[Any]) -> Steps:
    matrix = layer.weight.to_csr()
    return _steps(np.diff(matrix.indptr), sources[matrix.indices], matrix.data, layer.bias, _slopes(layer), targets)


def _plain_steps(layer: Layer, source: int, block: int, target: int) -> Steps:
    return _layer_steps(layer, source + np.arange(layer.inputs), target + np.arange(layer.outputs))


def _bundled_steps(
    layers: Sequence[Layer], places: list[NDArray[np.intp]], source: int, block: int, target: int
) -> Steps:
    """One bundle after another through all its layers, which take turns at two blocks of slots."""
    sources, parts = source + np.arange(layers[0].inputs), []
    for index, (layer, bundle) in enumerate(zip(layers, places, strict=False)):
        targets = target + np.arange(layer.outputs)
        if index < len(places) - 1:
            order = np.argsort(bundle, kind="stable")
            ranks = np.arange(len(order)) - np.searchsorted(bundle[order], bundle[order])
            targets[order] = block + index % 2 * _BLOCK + ranks
        parts.append(_layer_steps(layer, sources, targets))
        sources = targets
    return _sorted(_joined(parts), np.concatenate(places))


def _slopes(layer: Layer) -> Floats:
    return np.where(layer.identity, 1.0, np.array(layer.activation.negative_slope, np.float64))


def _streamed_steps(wide: Layer, narrow: Layer, source: int, block: int, target: int) -> Steps:
    """Both layers at once. Taking up a sum again as 0 + 1 * sum is exact, so it rounds as if it had never paused."""
    neurons, sums = np.arange(wide.outputs), target + np.arange(narrow.outputs)
    matrix = narrow.weight.to_csr()
    numbers = _piece_numbers(matrix)
    order = np.argsort(numbers, kind="stable")
    pieces, starts, lengths = np.unique(numbers[order], return_index=True, return_counts=True)
    piece_blocks, piece_rows = np.divmod(pieces, narrow.outputs)
    piece_sources = np.insert(block + matrix.indices[order] % _BLOCK, starts, sums[piece_rows])
    piece_weights = np.insert(matrix.data[order], starts, 1.0)

    opening = _steps(np.zeros(len(sums)), [], [], narrow.bias, 1.0, sums)
    blocks = _layer_steps(wide, source + np.arange(wide.inputs), block + neurons % _BLOCK)
    additions = _steps(lengths + 1, piece_sources, piece_weights, 0.0, 1.0, sums[piece_rows])
    closing = _steps(np.ones(len(sums)), sums, np.ones(len(sums)), 0.0, _slopes(narrow), sums)
    interleaved = _sorted(_joined([blocks, additions]), np.concatenate([neurons // _BLOCK, piece_blocks]))
    return _joined([opening, interleaved, closing])


def _steps(lengths: Any, sources: Any, weights: Any, biases: Any, slopes: Any, targets: Any) -> Steps:
    return Steps(
        np.asarray(lengths, np.uint32),
        np.asarray(sources, np.uint32),
        np.asarray(weights, np.float64),
        np.full(len(lengths), biases, np.float64),
        np.full(len(lengths), slopes, np.float64),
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
        steps.slopes[order],
        steps.targets[order],
    )
