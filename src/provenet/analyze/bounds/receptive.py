"""The backward pass for the neurons of convolutions and their pooling, kept to what they can see.

Such a neuron depends on a small patch of each earlier layer, so nearly all of its weights there are exactly zero.
Leaving those out changes neither the claim of `relaxation` nor its allowances for rounding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation, conclude
from provenet.analyze.bounds.stages import Stage, Stages
from provenet.core.deadline import Deadline
from provenet.network import Conv, Dense
from provenet.numerics.array_types import Floats

# In narrower networks, whole rows cost less than picking their parts.
_LEAST_WIDTH = 2048
_MOST_ENTRIES = 20_000_000
_NEURONS_AT_ONCE = 48
_ENTRIES_PER_WEIGHT = 16


class _Wiring(NamedTuple):
    """A layer's weights, and for each neuron the first input of the network that it sees."""

    matrix: sparse.csr_array
    corner: NDArray[Any]


_WIRINGS: WeakKeyDictionary[Stage, _Wiring] = WeakKeyDictionary()


def sees_patches(stages: Stages, index: int) -> bool:
    """Whether layer `index` follows nothing but wide convolutions and sparse layers."""
    weights = [stage.weight for stage in stages.layers[: index + 1]]
    entries = sum(each.kernel[0].size * each.shape[0] for each in weights if isinstance(each, Conv))
    narrow = stages.widest < _LEAST_WIDTH
    return 0 < entries <= _MOST_ENTRIES and not narrow and not any(isinstance(each, Dense) for each in weights)


def tighten_on_patches(
    stages: Stages,
    before: Sequence[Relaxation],
    domains: Domains,
    wanted: NDArray[np.bool_],
    lower: Floats,
    upper: Floats,
    slack: Floats,
    deadline: Deadline,
) -> None:
    """Narrow `lower` and `upper` for the `wanted` neurons of the layer after `before`, by the usual lines."""
    *earlier, own = _wirings(stages.layers[: len(before) + 1])
    biases = stages.layers[len(before)].bias
    for owner, chosen in enumerate(map(np.flatnonzero, wanted)):
        # Neighbours in this order see much the same patch.
        chosen = chosen[np.argsort(own.corner[chosen], kind="stable")]
        for start in range(0, len(chosen), _NEURONS_AT_ONCE):
            deadline.check()
            neurons = chosen[start : start + _NEURONS_AT_ONCE]
            bias, error = biases[neurons], slack[owner, neurons]
            part, patch = _rows_of(own.matrix, neurons)
            rows = part.toarray()
            rows, total = np.vstack([rows, -rows]), np.concatenate([bias - error, -bias - error])
            zeros = np.zeros(len(rows), np.intp)
            for layer, wiring in zip(before[::-1], earlier[::-1], strict=True):
                lines, errors = (each[owner : owner + 1].take(patch, axis=-1) for each in (layer.lines, layer.slack))
                loops.substitute(rows, zeros, lines, layer.stage.bias[patch], errors, total)
                rows, patch = _pull_back(rows, patch, wiring.matrix)
            slopes = np.zeros((len(rows), domains.lower.shape[1]))
            slopes[:, patch] = rows
            least, negated = np.split(conclude(domains, slopes, zeros + owner, total, stages.gamma), 2)
            lower[owner, neurons] = np.maximum(lower[owner, neurons], least)
            upper[owner, neurons] = np.minimum(upper[owner, neurons], -negated)


def _pull_back(rows: Floats, patch: NDArray[Any], matrix: sparse.csr_array) -> tuple[Floats, NDArray[Any]]:
    """Weights on the sums of the neurons `patch` as weights on the inputs that they read, and those inputs."""
    used = np.flatnonzero(rows.any(axis=0))
    part, inputs = _rows_of(matrix, patch[used])
    if len(used) * len(inputs) <= _ENTRIES_PER_WEIGHT * part.nnz:
        return rows.take(used, axis=1) @ part.toarray(), inputs
    return np.ascontiguousarray((part.T @ rows.T[used]).T), inputs


def _rows_of(matrix: sparse.csr_array, neurons: NDArray[Any]) -> tuple[sparse.csr_array, NDArray[Any]]:
    """These rows without their empty columns, and the numbers of the other columns."""
    part, read = matrix[neurons], np.zeros(matrix.shape[1], bool)
    read[part.indices] = True
    inputs, places = np.flatnonzero(read), np.empty(len(read), part.indices.dtype)
    places[inputs] = np.arange(len(inputs))
    return sparse.csr_array((part.data, places[part.indices], part.indptr), shape=(len(neurons), len(inputs))), inputs


def _wirings(layers: Sequence[Stage]) -> list[_Wiring]:
    corner = np.arange(layers[0].layer.inputs)
    for stage in layers:
        if stage not in _WIRINGS:
            matrix = stage.weight.to_csr()
            filled = np.flatnonzero(np.diff(matrix.indptr))
            least = np.zeros(stage.width, np.intp)
            least[filled] = np.minimum.reduceat(corner[matrix.indices], matrix.indptr[filled])
            _WIRINGS[stage] = _Wiring(matrix, least)
        corner = _WIRINGS[stage].corner
    return [_WIRINGS[stage] for stage in layers]
