"""ReLU networks as leaky ReLU networks, and back (Petersen and Zech, Exercise 2.6)."""

import numpy as np
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.network.activations import IDENTITY, Activation, as_activation
from provenet.network.calculus.built_parts import caveats_as_part
from provenet.network.calculus.lowering import without_pooling
from provenet.network.calculus.matrices import require_within_limits, selection, stored_like
from provenet.network.graph_model import refuse_graphs
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.numerics.rounding import exact, nearest


def convert_activation(network: Network, activation: str | Activation) -> Network:
    """The same function with "relu", or with a leaky ReLU, in place of every ReLU and leaky ReLU.

    With the slopes s and a on the left, sigma_s(z) = ((1 - a s) sigma_a(z) + (a - s) sigma_a(-z)) / (1 - a^2). So the
    depth stays, the width at most doubles and the size at most quadruples. The new weights are products in float64.

    >>> hinge = Network.from_arrays([([[1]], [0]), ([[3]], [0])])
    >>> leaky = convert_activation(hinge, Activation("leaky_relu", 0.5))
    >>> leaky.layers[1].weight.to_dense(), leaky([-2, 2]).ravel()
    (array([[4., 2.]]), array([0., 6.]))
    """
    refuse_graphs("converting an activation", network)
    if not isinstance(network, Network):
        raise ProvenetError(f"expected a Network, not {type(network).__name__}")
    sigma = as_activation(activation)
    if (a := sigma.negative_slope) is None or abs(a) == 1:
        raise ProvenetError(f"the new activation must be ReLU, or a leaky ReLU of slope other than 1 and -1: {sigma}")
    plain = without_pooling(network)
    require_within_limits(4 * sum(layer.weight.to_csr().nnz + layer.outputs for layer in plain.layers))
    layers, join = [], None
    for layer in plain.layers:
        if (s := layer.activation.negative_slope) is None:
            raise ProvenetError(f"only ReLU and leaky ReLU layers can be converted, and one has {layer.activation}")
        matrix = layer.weight.to_csr() if join is None else layer.weight.to_csr() @ join
        bent = np.flatnonzero(~layer.identity) if s not in (1, a) else np.zeros(0, int)
        split = sparse.vstack([sparse.eye_array(layer.outputs), -selection(bent, layer.outputs)], format="csr")
        weight, straight = stored_like(split @ matrix, [layer.weight]), np.pad(layer.identity, (0, len(bent)))
        layers.append(Layer(weight, split @ layer.bias, IDENTITY if s == 1 else sigma, identity=straight))
        shares = np.ones(split.shape[0])
        shares[bent], shares[layer.outputs :] = _shares(s, a)
        join = abs(split).T @ sparse.diags_array(shares)
    return Network(
        layers,
        input_names=network.input_names,
        output_names=network.output_names,
        input_shape=network.input_shape,
        caveats=caveats_as_part(network),
        parts_box=network.domain,
    )


def _shares(old_slope: float, new_slope: float) -> tuple[float, float]:
    s, a = exact(old_slope), exact(new_slope)
    return nearest((1 - a * s) / (1 - a * a)), nearest((a - s) / (1 - a * a))
