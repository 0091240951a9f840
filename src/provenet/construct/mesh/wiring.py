"""From tents to layers and back. Saved proofs are about exactly this layout, so it must not change.

Layers 0 and 1 clip x to the mesh's box; inside it they give z = x - origin, rounded once. Layer 2 carries z on and
holds relu(P_j). Layer 3 holds the tents, and layer 4 their sum for each colour. Then come the maximum over the colours,
and the output, which adds the least value back.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.construct.mesh.tents import Tents
from provenet.core.errors import CheckError
from provenet.core.mesh import Mesh
from provenet.network import Layer, Network
from provenet.network.calculus.extrema import extrema

FIXED_LAYERS = 6


def parameters_at_most(mesh: Mesh) -> int:
    """The size of the network but for the maximum, which takes about 8 parameters for each colour and output."""
    corners = mesh.dimension + 1
    return len(mesh.cells) * (corners**2 + mesh.values.shape[1] * (2 * corners + 1))


def layers_of(mesh: Mesh, tents: Tents) -> list[Layer]:
    count, outputs, d = len(mesh.cells), mesh.values.shape[1], mesh.dimension
    facets, pieces = tents.facets.reshape(-1, d + 1), tents.pieces.reshape(-1, d + 1)
    columns = np.hstack([np.broadcast_to(np.arange(d), (len(pieces), d)), _facet_neurons(count, outputs, d)])
    entries = np.hstack([pieces[:, :d], -tents.slopes.reshape(-1, d + 1)])
    starts = np.arange(len(pieces) + 1) * (2 * d + 1)
    falling = sparse.csr_array((entries.ravel(), columns.ravel(), starts), shape=(len(pieces), d + len(facets)))

    colours = int(tents.colours.max()) + 1
    sums = (tents.colours[:, None] + colours * np.arange(outputs)).ravel()
    adding = sparse.csr_array((np.ones(len(sums)), (sums, np.arange(len(sums)))))
    tree, readout = extrema(sparse.eye_array(colours * outputs, format="csr"), [colours] * outputs, "max")
    return [
        *_clipping(mesh),
        Layer(sparse.csr_array(np.vstack([np.eye(d), facets[:, :d]])), np.append(np.zeros(d), facets[:, d]), "relu"),
        Layer(falling, pieces[:, d], "relu"),
        Layer(adding, None, "relu"),
        *tree,
        Layer(readout, mesh.values.min(axis=0), "identity"),
    ]


def tents_of(mesh: Mesh, network: Network) -> Tents:
    """The tents that a network holds, once it is known to be wired as `layers_of` would wire them."""
    count, outputs, d = len(mesh.cells), mesh.values.shape[1], mesh.dimension
    layers = network.layers
    widths = [network.inputs, *(layer.outputs for layer in layers[1:4])]
    if len(layers) < FIXED_LAYERS or widths != [d, d, d + count * (d + 1), count * outputs]:
        raise CheckError("the shape of the network does not fit the mesh of its proof")
    first, second, adding = (layer.weight.to_csr() for layer in layers[2:5])
    facets = np.column_stack([first.toarray(), layers[2].bias])[d:].reshape(count, d + 1, d + 1)
    pieces = np.column_stack([second[:, :d].toarray(), layers[3].bias]).reshape(count, outputs, d + 1)
    rows = np.repeat(np.arange(count * outputs), d + 1)
    slopes = 0.0 - np.asarray(second[rows, _facet_neurons(count, outputs, d).ravel()]).reshape(pieces.shape)
    adding = adding.tocsc()
    if (slopes < 0).any() or (np.diff(adding.indptr) != 1).any():
        raise CheckError("the weights of layers 3 and 4 are not of the form that the proof is about")
    colours = adding.indices[::outputs].astype(np.int64)
    if (colours.max() + 1) * outputs != adding.shape[0]:
        raise CheckError("the weights of layer 4 are not of the form that the proof is about")

    tents = Tents(np.ascontiguousarray(facets), np.ascontiguousarray(pieces), slopes, colours)
    expected = layers_of(mesh, tents)
    if len(expected) != len(layers):
        raise CheckError(f"the network has depth {network.depth}, but its proof is about depth {len(expected) - 1}")
    for index, (theirs, ours) in enumerate(zip(layers, expected, strict=True)):
        if theirs != ours:
            raise CheckError(f"the weights of layer {index} are not those that the proof is about")
    return tents


def _clipping(mesh: Mesh) -> list[Layer]:
    eye, ends = sparse.eye_array(mesh.dimension), np.append(mesh.points.min(axis=0), mesh.points.max(axis=0))
    return [Layer(sparse.vstack([eye, eye]), 0.0 - ends, "relu"), Layer(sparse.hstack([eye, -eye]), None, "relu")]


def _facet_neurons(count: int, outputs: int, d: int) -> NDArray[np.int64]:
    """For each tent, where the facets of its cell are in layer 2."""
    return np.repeat(d + np.arange(count * (d + 1)).reshape(count, d + 1), outputs, axis=0)
