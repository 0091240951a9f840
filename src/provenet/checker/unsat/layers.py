"""A chain of steps as layers z = W h + b, with what a runtime's rounding may add to each sum."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from ..onnx_files import MOST_ENTRIES
from ..outcome import expect
from .chain import read_input, read_steps
from .operators import Step

MOST_NEURONS = 2**16 - 1
MOST_STEPS = 16
ENTRYWISE = ("times", "plus", "from")
# For each type: u, the relative error of one operation, and tau, all that flushing subnormal numbers takes from a sum.
ROUNDING = {"float32": (2.0**-24 + 2.0**-52, 2.0**-47), "float64": (2.0**-52, 2.0**-900)}


@dataclass(frozen=True)
class Layer:
    """Given m >= |h|, a runtime's sums lie within `relative * (|W| m + B) + flushed` of W h + b.

    That holds while `growth * max(1, m)` is at most 2^72. W, b and B are rounded to float64, which `bounds` pays for.
    """

    W: np.ndarray
    b: np.ndarray
    B: np.ndarray
    relu: bool
    neurons: slice
    relative: np.ndarray
    flushed: float
    growth: float


def read_layers(model: onnx.ModelProto, folder: Path) -> list[Layer]:
    _, shape, dtype = read_input(model)
    layers: list[Layer] = []
    width, neurons, entries = math.prod(shape), 0, 0
    for steps in _pieces(read_steps(model, folder)):
        if not steps and layers:
            break
        before, width = width, next((len(step.values) for step in steps if step.kind == "matrix"), width)
        neurons, entries = neurons + width, entries + before * width
        expect(neurons <= MOST_NEURONS, f"the model has more than {MOST_NEURONS:,} neurons")
        expect(entries <= MOST_ENTRIES, f"the model's matrices have more than {MOST_ENTRIES:,} entries")
        charged = "float32" if any(step.droppable for step in steps) else dtype.name
        layers.append(_compose(steps, before, slice(neurons - width, neurons), *ROUNDING[charged]))
    return layers


def _pieces(steps: Iterable[Step]) -> Iterator[list[Step]]:
    """Cut after each ReLU, and before a second matrix. Only the last piece can be empty."""
    piece: list[Step] = []
    for step in steps:
        if step.kind == "matrix" and _count(piece, "matrix"):
            yield piece
            piece = []
        piece.append(step)
        expect(_count(piece, *ENTRYWISE) <= MOST_STEPS, f"a layer has more than {MOST_STEPS} entrywise operators")
        expect(_count(piece, "permute") <= MOST_STEPS, f"a layer has more than {MOST_STEPS} Transpose nodes")
        if step.kind == "relu":
            yield piece
            piece = []
    yield piece


def _count(steps: list[Step], *kinds: str) -> int:
    return sum(step.kind in kinds for step in steps)


def _compose(steps: list[Step], inputs: int, neurons: slice, u: float, tau: float) -> Layer:
    # Until the matrix, row i of W has one entry, which is kept in a column: the weight on input source[i].
    W, source = np.ones((inputs, 1)), np.arange(inputs)
    b, B, products = np.zeros(inputs), np.zeros(inputs), np.ones(inputs)
    has_matrix, shifts, G = False, 0, 1.0
    for step in steps:
        d = step.values
        if step.kind == "permute":
            W, b, B, products = W[d], b[d], B[d], products[d]
            source = source if has_matrix else source[d]
            continue
        G *= np.abs(d).max(initial=1.0)
        if step.kind == "matrix":
            W, b, B, has_matrix = d * W.T, d @ b, np.abs(d) @ B, True
            products = (1 + shifts) * np.maximum(np.count_nonzero(d, axis=1), 1)
        elif step.kind == "times":
            W, b, B = d[:, None] * W, d * b, np.abs(d) * B
        elif step.kind == "plus":
            b, B, shifts = b + d, B + np.abs(d), shifts + 1
        elif step.kind == "from":
            W, b, B, shifts = -W, d - b, B + np.abs(d), shifts + 1
    W = (W if has_matrix else np.diag(W[:, 0])).take(np.argsort(source), axis=1)
    c = _count(steps, *ENTRYWISE)
    n = products + 2 * c + 1
    return Layer(W, b, B, _count(steps, "relu") > 0, neurons, n * u / (1 - n * u), tau, (inputs + 1) * (c + 1) * G)
