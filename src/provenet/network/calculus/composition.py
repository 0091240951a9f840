"""The identity and the two compositions (Petersen and Zech, Proposition 2.3 and Lemmas 5.1 and 5.2)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.warn import warn
from provenet.network.activations import IDENTITY, RELU
from provenet.network.calculus.built_parts import caveats_as_part, composed_box
from provenet.network.calculus.matrices import matrix_product, require_within_limits, stored_like
from provenet.network.graph_model import refuse_graphs
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.sharing import Position, carried_over


def identity(inputs: int, depth: int = 1) -> Network:
    """The identity on R^d as a ReLU network, by x = relu(x) - relu(-x) (Lemma 5.1).

    For a depth L >= 1 it has width 2d and size 2d(L + 1). Depth 0 gives the unit matrix.

    >>> identity(3, depth=2)
    Network(inputs=3, outputs=3, depth=2, width=6, size=18)
    """
    d, depth = whole_number(inputs, "inputs", least=1), whole_number(depth, "depth", least=0)
    require_within_limits(2 * d * (depth + 1), depth)
    unit = sparse.eye_array(d)
    if depth == 0:
        return Network([Layer(unit, None, IDENTITY)])
    split = Layer(sparse.vstack([unit, -unit]), None, RELU)
    carry = Layer(sparse.eye_array(2 * d), None, RELU)
    join = Layer(sparse.hstack([unit, -unit]), None, IDENTITY)
    return Network([split, *[carry] * (depth - 1), join])


def compose(outer: Network, inner: Network, *, fuse: bool = True) -> Network:
    """The network x -> outer(inner(x)), which `outer @ inner` also gives (Lemma 5.2).

    With `fuse`, the two affine maps that meet are multiplied in float64. Depths add, and the size exceeds the sum
    of the sizes by at most (columns of inner's last weight + 1) x (rows of outer's first weight).

    Without it, the values cross in one more ReLU layer. No weight is rounded, the size is at most twice the sum of
    the sizes, and the width is at most the largest of the two widths and twice the number of values that cross.

    If `outer` begins with pooling there is nothing to multiply, and inner's last layer becomes a hidden one.

    A built part leaves its claim among the `caveats`, and its box in `domain`; see docs/networks.md.

    >>> hat = Network.from_arrays([([[2], [4]], [0, -2]), ([[1, -1]], [0])])
    >>> compose(hat, hat), compose(hat, hat, fuse=False).depth
    (Network(inputs=1, outputs=1, depth=2, width=2, size=10), 3)
    """
    refuse_graphs("the calculus", outer, inner)
    if not (isinstance(outer, Network) and isinstance(inner, Network)):
        raise ProvenetError(f"compose takes two networks, not {type(outer).__name__} and {type(inner).__name__}")
    if inner.outputs != outer.inputs:
        raise ProvenetError(
            f"cannot compose: the inner network has {inner.outputs} outputs, "
            f"but the outer one takes {outer.inputs} inputs"
        )
    first, second = inner.layers[-1], outer.layers[0]
    if isinstance(second, MaxPool):
        joint, fuse = [first, second], False
    else:
        joint = _fused(second, first) if fuse else _bridged(second, first)
    layers = [*inner.layers[:-1], *joint, *outer.layers[1:]]
    require_within_limits(sum(layer.size for layer in layers), len(layers) - 1)

    # A bridge begins with the parameters that meet, in their old rows and columns; a product holds none of them.
    def from_inner(position: Position) -> Position | None:
        return None if fuse and position[0] == inner.depth else position

    def from_outer(position: Position) -> Position | None:
        return None if fuse and position[0] == 0 else (position[0] + len(layers) - len(outer.layers), *position[1:])

    shared = carried_over(inner.shared, from_inner) + carried_over(outer.shared, from_outer)
    box, risks = composed_box(outer, inner)
    for risk in risks:
        warn(risk)
    return Network(
        layers,
        input_names=inner.input_names,
        output_names=outer.output_names,
        shared=shared,
        input_shape=inner.input_shape,
        caveats=caveats_as_part(inner) + caveats_as_part(outer) + risks,
        parts_box=box,
    )


def _fused(second: Layer, first: Layer) -> list[Layer]:
    with np.errstate(all="ignore"):
        weight = matrix_product(second.weight, first.weight)
        return [replace(second, weight=weight, bias=second.weight.apply(first.bias) + second.bias)]


def _bridged(second: Layer, first: Layer) -> list[Layer]:
    w1, w2 = first.weight.to_csr(), second.weight.to_csr()
    return [
        Layer(stored_like(sparse.vstack([w1, -w1]), [first.weight]), np.concatenate([first.bias, -first.bias]), RELU),
        replace(second, weight=stored_like(sparse.hstack([w2, -w2]), [second.weight])),
    ]


def before_last_activation(network: Network, names: Collection[str]) -> Network | None:
    """The network up to one of the named activations, if that is applied to the outputs and nothing follows it."""
    if not network.depth:
        return None
    *body, squash, last = network.layers
    if isinstance(squash, MaxPool) or squash.activation.name not in names or squash.identity.any():
        return None
    if last.inputs != last.outputs or last.bias.any() or (last.weight.to_csr() != sparse.identity(last.inputs)).nnz:
        return None
    groups = (tuple(place for place in group if place[0] < network.depth) for group in network.shared)
    layers = (*body, Layer(squash.weight, squash.bias, "identity"))
    return replace(network, layers=layers, proof=None, shared=tuple(group for group in groups if len(group) > 1))
