"""A network and a domain as one list of neurons, in the flat arrays that the compiled search reads.

Layer 0 holds the coordinates u. Layers 1 and 2 are linear: they yield the network's inputs, and one neuron for each
wall of the domain. The network's own layers follow. So every facet of a cell is where some neuron vanishes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.regions.domain import Domain
from provenet.core.errors import ProvenetError
from provenet.network.calculus.lowering import without_pooling
from provenet.network.network import Network
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.rounding import TINY, gamma

FIRST_HIDDEN = 3

# Rows at least this long that read neighbouring neurons are summed with vector instructions.
VECTOR_LENGTH = 12


class Stage(NamedTuple):
    """A layer whose neuron j is z for z > 0 and slopes[j] z otherwise."""

    weight: sparse.csr_array
    bias: Floats
    slopes: Floats


class Program(NamedTuple):
    """Neuron j has the entries starts[j]:starts[j + 1] of `sources` and `weights`, all from the layer before."""

    layers: Integers  # the first neuron of each layer, then the number of neurons
    starts: Integers
    sources: NDArray[np.uint32]
    weights: Floats
    biases: Floats
    slopes: Floats
    gammas: Floats  # for each layer, the relative error of its sums
    codes: Integers  # for each neuron and sign, random bits; a set of signs is hashed to their exclusive or
    extent: Floats  # rows: the least, the greatest and the largest absolute value of (1, u) on the domain
    underflow: float  # covers what underflow in the coefficients of a form does to its values


def stages_of(net: Network) -> list[Stage]:
    stages = []
    for layer in without_pooling(net).layers:
        slope = 1.0 if layer.identity.all() else layer.activation.negative_slope
        if slope is None:
            if layer.activation.name == "heaviside":
                raise ProvenetError(
                    "this network has heaviside neurons, so it jumps; linear regions need a continuous activation "
                    "such as relu or leaky_relu, and pn.lipschitz can tell whether it jumps on a given box"
                )
            raise ProvenetError(
                f"{layer.activation} is not piecewise linear, so this network has no linear regions; "
                "pn.lipschitz encloses the Lipschitz constant for any activation"
            )
        stages.append(Stage(layer.weight.to_csr(), layer.bias, np.where(layer.identity, 1.0, slope)))
    return stages


def new_program(stages: Sequence[Stage], domain: Domain, seed: int = 0) -> Program:
    d = domain.dimension
    coordinates = Stage(sparse.csr_array((d, 1)), np.zeros(d), np.ones(d))
    stages = [coordinates, *_chart(domain), *(stage._replace(weight=_filled(stage.weight)) for stage in stages)]
    layers = np.cumsum([0, *(len(stage.bias) for stage in stages)], dtype=np.int64)
    lengths = [np.diff(stage.weight.indptr) for stage in stages]
    sources = [stage.weight.indices + first for stage, first in zip(stages[1:], layers, strict=False)]
    corners = np.hstack([np.ones((len(domain.corners), 1)), domain.corners])
    extent = np.array([corners.min(axis=0), corners.max(axis=0), np.abs(corners).max(axis=0)])
    return Program(
        layers,
        np.cumsum(np.concatenate([[0], *lengths]), dtype=np.int64),
        np.concatenate(sources).astype(np.uint32),
        np.concatenate([stage.weight.data for stage in stages], dtype=np.float64),
        np.concatenate([stage.bias for stage in stages], dtype=np.float64),
        np.concatenate([stage.slopes for stage in stages], dtype=np.float64),
        np.array([gamma(int(length.max()) + 3) for length in lengths]),
        np.random.default_rng(seed).integers(2**63, size=(layers[-1], 2), dtype=np.int64),
        extent,
        float((TINY * extent[2]).sum()),
    )


def _chart(domain: Domain) -> list[Stage]:
    """Two layers from u to the inputs, followed by the walls. No weight is rounded."""
    d, walls, inputs = domain.dimension, len(domain.walls), len(domain.origin)
    if domain.anchors is None:
        placed = sparse.csr_array((np.ones(d), (domain.free, range(1, d + 1))), shape=(inputs, d + 1))
    else:
        placed = sparse.csr_array(domain.anchors.T)
    # First (1 - sum(u), u), and u - a for each wall.
    weight = np.vstack([-np.ones(d), np.tile(np.eye(d), (1 + walls, 1))])
    bias = np.concatenate([[1.0], np.zeros(d), -domain.walls[:, 2].ravel()])
    first = Stage(sparse.csr_array(weight), bias, np.ones(len(bias)))
    # A wall lists each source twice, with the weights p and -q.
    data = np.concatenate([placed.data, np.stack([domain.walls[:, 0], -domain.walls[:, 1]], axis=2).ravel()])
    columns = np.concatenate([placed.indices, np.repeat(np.arange(d + 1, len(bias)), 2)])
    starts = np.concatenate([placed.indptr, placed.nnz + 2 * d * np.arange(1, walls + 1)])
    second = sparse.csr_array((data, columns, starts), shape=(inputs + walls, len(bias)))
    origin = domain.origin if domain.anchors is None else np.zeros(inputs)
    return [first, Stage(second, np.concatenate([origin, np.zeros(walls)]), np.ones(inputs + walls))]


def _filled(weight: sparse.csr_array) -> sparse.csr_array:
    """A matrix that is nearly full, with its zeros stored too, so that its rows are contiguous."""
    rows, columns = weight.shape
    if columns < VECTOR_LENGTH or not rows * columns / 4 < weight.nnz < rows * columns:
        return weight
    indices, starts = np.tile(np.arange(columns), rows), columns * np.arange(rows + 1)
    return sparse.csr_array((weight.toarray().ravel(), indices, starts), shape=weight.shape)
