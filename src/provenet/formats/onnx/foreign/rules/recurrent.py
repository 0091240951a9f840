"""Rules for RNN, GRU and LSTM, unrolled over a sequence of fixed length."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.operations import activated
from provenet.formats.onnx.foreign.rules.arithmetic import minus, multiplied, plus
from provenet.formats.onnx.foreign.rules.products import matrix_product
from provenet.formats.onnx.foreign.signals import Value, charged, combined, finite, rearranged
from provenet.network import Activation, activation
from provenet.numerics.array_types import Floats

# PyTorch blends as n + z (h - n), and ONNX as (1 - z) n + z h.
_BLEND_ROUNDINGS = 3


class _Cell(NamedTuple):
    """One direction. `weights` has a row for each gate's sum: the columns for the input, and then those for the state.

    `biases` has the two rows that go with these.
    """

    weights: Floats
    biases: Floats
    activations: Sequence[Activation]

    def sums(self, x: Value, h: Value, rows: Any = slice(None)) -> Value:
        return plus(
            plus(matrix_product(_beside(x, h), self.weights[rows].T), self.biases[0, rows]), self.biases[1, rows]
        )


def _beside(*parts: Value) -> Value:
    return combined(parts, lambda *values: np.concatenate(values, axis=-1))


def _parts(x: Value, count: int) -> list[Value]:
    return [rearranged(x, partial(np.take, indices=part, axis=-1)) for part in np.split(np.arange(x.shape[-1]), count)]


def _rnn(node: Node, cell: _Cell, x: Value, h: Value) -> list[Value]:
    return [activated(cell.sums(x, h), cell.activations[0])]


def _gru(node: Node, cell: _Cell, x: Value, h: Value) -> list[Value]:
    size, inputs, (gate, curve) = h.shape[-1], x.shape[-1], cell.activations
    last = slice(2 * size, None)
    update, reset = _parts(activated(cell.sums(x, h, slice(2 * size)), gate), 2)
    if node.attribute("linear_before_reset", 0):
        # Beside the input, a constant state is rounded as a computed one is.
        own = np.arange(inputs + size) >= inputs
        of_input, of_state = (
            plus(matrix_product(_beside(x, h), (cell.weights[last] * kept).T), bias[last])
            for kept, bias in zip((~own, own), cell.biases, strict=True)
        )
        sums: Value = plus(of_input, multiplied(reset, of_state))
    else:
        sums = cell.sums(x, multiplied(reset, h), last)
    fresh = charged(activated(sums, curve), _BLEND_ROUNDINGS)
    return [plus(fresh, multiplied(update, charged(minus(h, fresh), _BLEND_ROUNDINGS)))]


def _lstm(node: Node, cell: _Cell, x: Value, h: Value, c: Value) -> list[Value]:
    size, (gate, curve, squash) = h.shape[-1], cell.activations
    enter, leave, keep = _parts(activated(cell.sums(x, h, slice(3 * size)), gate), 3)
    c = plus(multiplied(keep, c), multiplied(enter, activated(cell.sums(x, h, slice(3 * size, None)), curve)))
    return [multiplied(leave, activated(c, squash)), c]


def _cells(node: Node, defaults: Sequence[str], gates: int) -> list[_Cell]:
    weights = finite(np.concatenate([node.constant(1), node.constant(2)], axis=-1))
    size = node.constant(2).shape[-1]
    if weights.shape[1] != gates * size or node.attribute("hidden_size", size) != size:
        raise ValueError("its weights do not fit its hidden_size")
    biases = finite(node.constant(3, np.zeros((len(weights), 2 * gates * size)))).reshape(len(weights), 2, -1)
    given = [name.decode(errors="replace").lower() for name in node.attribute("activations", [])]
    is_usual = set(given) <= {"relu", "tanh"} if gates == 1 else given in ([], [*defaults] * len(weights))
    if not is_usual:
        raise Unsupported("has other activations than the usual ones")
    names = np.reshape((given or [*defaults] * len(weights))[: len(defaults) * len(weights)], (len(weights), -1))
    return [_Cell(w, b, [*map(activation, own.tolist())]) for w, b, own in zip(weights, biases, names, strict=True)]


def _unrolled(step: Callable[..., list[Value]], defaults: Sequence[str], gates: int, node: Node) -> list[Value]:
    if node.attribute("input_forget", 0) or (node.optional(7) is not None and node.constant(7).any()):
        raise Unsupported("has peepholes or coupled gates")
    cells, direction, is_swapped = _cells(node, defaults, gates), node.attribute("direction"), node.attribute("layout")

    def in_layout(value: Value) -> Value:
        return rearranged(value, lambda values: values.swapaxes(0, 1)) if is_swapped else value

    x = in_layout(node[0])
    length, batch, _ = x.shape
    if (node.constant(4, length) != length).any():
        raise Unsupported("has sequences that are shorter than its input")
    backwards = {None: [False], "forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    zeros = np.zeros((len(cells), batch, len(cells[0].weights) // gates))
    starts = [zeros if node.optional(place) is None else in_layout(node[place]) for place in (5, 6)[: 1 + (gates == 4)]]
    outputs, ends = [], []
    for number, (cell, is_backward) in enumerate(zip(cells, backwards, strict=True)):
        state, passed = [_entry(start, number) for start in starts], {}
        for time in range(length)[:: -1 if is_backward else 1]:
            state = step(node, cell, _entry(x, time), *state)
            passed[time] = state[0]
        outputs.append(_stacked([passed[time] for time in range(length)], 0))
        ends.append(state)
    y = _stacked(outputs, 1)
    y = rearranged(y, lambda values: values.transpose(2, 0, 1, 3)) if is_swapped else y
    return [y, *(in_layout(_stacked(each, 0)) for each in zip(*ends, strict=True))]


def _entry(value: Value, position: int) -> Value:
    return rearranged(value, lambda values: values[position])


def _stacked(values: Sequence[Value], axis: int) -> Value:
    return combined(values, lambda *parts: np.stack(parts, axis))


RULES: dict[str, Rule] = {
    "GRU": partial(_unrolled, _gru, ("sigmoid", "tanh"), 3),
    "LSTM": partial(_unrolled, _lstm, ("sigmoid", "tanh", "tanh"), 4),
    "RNN": partial(_unrolled, _rnn, ("tanh",), 1),
}
