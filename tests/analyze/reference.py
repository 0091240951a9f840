"""Seeded random networks, and their values by mpmath."""

from itertools import pairwise

import mpmath
import numpy as np

from provenet.network import Layer, Network, activation

KINKED = ["relu", activation("leaky_relu", 0.1), activation("leaky_relu", -1.0), activation("leaky_relu", 3.0)]
CURVED = ["sigmoid", "tanh", "arctan", "softplus", "silu", "gelu", "mish", "relu_power"]
EVERY = [*KINKED, *CURVED, "heaviside"]

FUNCTIONS = {
    "identity": lambda z, _: z,
    "relu": lambda z, _: max(z, 0),
    "leaky_relu": lambda z, a: z if z > 0 else a * z,
    "relu_power": lambda z, q: max(z, 0) ** int(q),
    "heaviside": lambda z, _: int(z >= 0),
    "sigmoid": lambda z, _: 1 / (1 + mpmath.exp(-z)),
    "isru": lambda z, _: z / mpmath.sqrt(1 + z * z),
    "sqrt": lambda z, _: mpmath.sqrt(max(z, 0)),
    "square": lambda z, _: z * z,
    "tanh": lambda z, _: mpmath.tanh(z),
    "arctan": lambda z, _: mpmath.atan(z),
    "softplus": lambda z, _: mpmath.log1p(mpmath.exp(z)),
    "elu": lambda z, a: z if z > 0 else a * mpmath.expm1(z),
    "silu": lambda z, _: z / (1 + mpmath.exp(-z)),
    "gelu": lambda z, _: z * mpmath.ncdf(z),
    "mish": lambda z, _: z * mpmath.tanh(mpmath.log1p(mpmath.exp(z))),
}


def random_network(seed, widths, sigma="relu", skips=False):
    rng, layers = np.random.default_rng(seed), []
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        weight, bias = rng.normal(size=(outputs, inputs)) * (2 / inputs) ** 0.5, rng.normal(size=outputs) / 2
        last = index == len(widths) - 2
        layers.append(Layer(weight, bias, "identity" if last else sigma, identity=skips & (rng.random(outputs) < 0.2)))
    return Network(layers)


@mpmath.workprec(400)
def precise(network, point):
    x = [mpmath.mpf(float(value)) for value in point]
    for layer in network.layers:
        rule, parameter = FUNCTIONS[layer.activation.name], layer.activation.parameter
        rows = zip(layer.weight.to_dense().tolist(), layer.bias.tolist(), strict=True)
        sums = [mpmath.fdot(row, x) + bias for row, bias in rows]
        x = [z if skips else mpmath.mpf(rule(z, parameter)) for z, skips in zip(sums, layer.identity, strict=True)]
    return x


def extreme_points(network, points):
    """Those of the points at which some output is least or greatest."""
    values = network(points)
    return points[[*values.argmin(axis=0), *values.argmax(axis=0)]]


def in_box(seed, lower, upper, count=2000):
    shares = np.random.default_rng(seed).uniform(-0.3, 1.3, (count, len(lower)))
    return np.clip(lower + shares * np.subtract(upper, lower), lower, upper)
