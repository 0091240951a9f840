"""Networks side by side, and their linear combinations (Petersen and Zech, Proposition 2.3, Lemmas 5.3 and 5.4)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.network.activations import IDENTITY, RELU, Activation
from provenet.network.calculus.built_parts import caveats_as_part, joined_box, shared_box
from provenet.network.calculus.composition import compose, identity
from provenet.network.calculus.lowering import without_pooling
from provenet.network.calculus.matrices import require_within_limits, stored_like
from provenet.network.graph_model import refuse_graphs
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.weights.sharing import Position, carried_over
from provenet.numerics.arguments import frozen_parameters


def parallel(networks: Iterable[Network], *, shared_inputs: bool = True) -> Network:
    """The network x -> (f_1(x), ..., f_m(x)) or, without shared inputs, (x_1, ..., x_m) -> (f_1(x_1), ..., f_m(x_m)).

    Layers at the same depth must have the same activation, or none. A shallower network is continued by the identity,
    which needs ReLU in the layers beside it. Pooling is lowered first, and no weight is rounded.

    With w_j, s_j, L_j and d_j the width, size, depth and outputs of f_j, counted without pooling or sharing, the depth
    is L = max L_j, the width is at most the sum of max(w_j, 2 d_j), and the size is at most twice the sum of
    s_j + (L - L_j) d_j (Lemma 5.3, with its width corrected).

    >>> parallel([identity(1), -identity(1, depth=3)])([2.0])
    array([[ 2., -2.]])
    """
    nets = [without_pooling(net) for net in _networks(networks)]
    input_names = _common_input_names(nets) if shared_inputs else _joined([net.input_names for net in nets])
    output_names = _joined([net.output_names for net in nets])
    _require_matching_activations(nets)
    box = shared_box(nets) if shared_inputs else joined_box(nets)
    depth = max(net.depth for net in nets)
    require_within_limits(sum(net.size + 2 * (depth - net.depth) * net.outputs for net in nets))
    nets = [net if net.depth == depth else compose(identity(net.outputs, depth - net.depth), net) for net in nets]
    layers = [
        _side_by_side([net.layers[index] for net in nets], stack=shared_inputs and index == 0)
        for index in range(depth + 1)
    ]
    shared = _shifted_sharing(nets, shared_inputs)
    shapes = {net.input_shape for net in nets} - {None}
    return Network(
        layers,
        input_names=input_names,
        output_names=output_names,
        shared=shared,
        input_shape=shapes.pop() if shared_inputs and len(shapes) == 1 else None,
        caveats=[caveat for net in nets for caveat in caveats_as_part(net)],
        parts_box=box,
    )


def linear_combination(networks: Iterable[Network], coefficients: ArrayLike, *, shared_inputs: bool = True) -> Network:
    """The network x -> sum of a_j f_j(x) or, without shared inputs, (x_1, ..., x_m) -> sum of a_j f_j(x_j).

    The hypotheses and bounds are those of `parallel` (Lemma 5.4). The last layer is rounded to float64.

    >>> linear_combination([identity(1), identity(1)], [2, -1], shared_inputs=False)([5.0, 3.0])
    array([7.])
    """
    nets = _networks(networks)
    alpha = frozen_parameters(coefficients, "the list of coefficients")
    if alpha.shape != (len(nets),):
        raise ProvenetError(f"give one coefficient for each of the {len(nets)} networks, not shape {alpha.shape}")
    if len(counts := sorted({net.outputs for net in nets})) > 1:
        raise ProvenetError(f"networks to be added must have the same number of outputs, but these have {counts}")
    mixing = sparse.kron(alpha[np.newaxis], sparse.eye_array(nets[0].outputs), format="csr")
    total = compose(Network([Layer(mixing, None, IDENTITY)]), parallel(nets, shared_inputs=shared_inputs))
    *hidden, last = total.layers
    weight = stored_like(last.weight.to_csr(), [net.layers[-1].weight for net in nets])
    return replace(total, layers=(*hidden, replace(last, weight=weight)))


def _networks(given: Iterable[Network]) -> list[Network]:
    nets = list(given) if isinstance(given, Iterable) else []
    refuse_graphs("the calculus", *nets)
    if not nets or not all(isinstance(net, Network) for net in nets):
        raise ProvenetError("networks must be a list of one or more Network objects")
    return nets


def _common_input_names(nets: Sequence[Network]) -> tuple[str, ...] | None:
    if len(counts := sorted({net.inputs for net in nets})) > 1:
        raise ProvenetError(
            f"networks that share their inputs must take the same number, but these take {counts}; "
            "shared_inputs=False gives each its own"
        )
    names = list(dict.fromkeys(net.input_names for net in nets if net.input_names is not None))
    # Inputs are matched by position, so f(x, y) + g(y, x) would silently be another function.
    if len(names) > 1:
        raise ProvenetError(
            f"networks that share their inputs must name them alike, not {names[0]} and {names[1]}; use "
            "shared_inputs=False, or match them by position after dataclasses.replace(net, input_names=None)"
        )
    return names[0] if names else None


def _joined(names: Sequence[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    """All the names in turn, if none is missing or taken twice."""
    joined = tuple(name for part in names for name in part or ())
    return joined if None not in names and len(set(joined)) == len(joined) else None


def _require_matching_activations(nets: Sequence[Network]) -> None:
    least, depth = min(net.depth for net in nets), max(net.depth for net in nets)
    for index in range(depth):
        sigma, *others = _activations([net.layers[index] for net in nets if index < net.depth])
        if others:
            raise ProvenetError(
                f"networks side by side need the same activation at each depth, but layer {index} has "
                f"{sigma} in one and {others[0]} in another"
            )
        if index >= least and sigma not in (RELU, IDENTITY):
            raise ProvenetError(
                f"cannot combine depths {least} and {depth}: only relu layers carry a value on "
                f"exactly, and layer {index} has {sigma}; use networks of equal depth"
            )


def _activations(layers: Sequence[Layer]) -> list[Activation]:
    """The different activations. The identity counts only when alone, as identity neurons fit beside any other."""
    return list(dict.fromkeys(layer.activation for layer in layers if layer.activation != IDENTITY)) or [IDENTITY]


def _side_by_side(layers: Sequence[Layer], stack: bool) -> Layer:
    blocks = [layer.weight.to_csr() for layer in layers]
    matrix = sparse.vstack(blocks) if stack else sparse.block_diag(blocks)
    weight = stored_like(matrix, [layer.weight for layer in layers])
    skips = np.concatenate([layer.identity | (layer.activation == IDENTITY) for layer in layers])
    return Layer(weight, np.concatenate([layer.bias for layer in layers]), _activations(layers)[0], identity=skips)


def _shifted_sharing(nets: Sequence[Network], shared_inputs: bool) -> list[list[Position]]:
    def shifted(corners: np.ndarray, position: Position) -> Position:
        layer, *entry = position
        return layer, *(i + int(offset) for i, offset in zip(entry, corners[layer], strict=False))

    shapes = np.array([[layer.weight.shape for layer in net.layers] for net in nets])
    corners = np.cumsum(shapes, axis=0) - shapes
    if shared_inputs:
        corners[:, 0, 1] = 0
    return [group for j, net in enumerate(nets) for group in carried_over(net.shared, partial(shifted, corners[j]))]
