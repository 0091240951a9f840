"""Seeded random graphs, each with its own function in rationals that shares no code with the graph."""

from fractions import Fraction

import numpy as np

from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT
from provenet.network import Layer, MaxPool, activation
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.maximum import Maximum
from provenet.operators.multivariate.minimum import Minimum
from provenet.operators.multivariate.product import Product

exact = np.vectorize(Fraction, otypes=[object])
LINEAR_KINDS = ["relu", "leaky", "sum", "maximum", "minimum", "clip", "pool"]
KINDS = [*LINEAR_KINDS, "product", "product"]


def random_graph(seed, inputs=3, nodes=7, kinds=KINDS, scales=(1,), outputs=2):
    """Every value is as long as the inputs, and each is read by a later node or by the outputs."""
    rng, build = np.random.default_rng(seed), Builder(inputs)
    values, steps = [INPUT], []

    def affine(rows, columns):
        scale = rng.choice(scales)
        return scale * rng.normal(size=(rows, columns)) / columns**0.5, scale * rng.normal(size=rows) / 2

    def node(kind, a, b):
        if kind in ("relu", "leaky"):
            (w, c), slope = affine(inputs, 2 * inputs), 0.0 if kind == "relu" else -0.3
            layer = Layer(w, c, activation("leaky_relu", slope) if slope else "relu")
            bent = np.vectorize(lambda z: z if z > 0 else Fraction(slope) * z, otypes=[object])
            return build.layer(layer, a, b), lambda u, v: bent(exact(w) @ np.append(u, v) + exact(c))
        if kind == "pool":
            windows = rng.integers(2 * inputs, size=(inputs, 3))
            return build.layer(MaxPool(windows, 2 * inputs), a, b), lambda u, v: np.append(u, v)[windows].max(axis=1)
        if kind == "clip":
            return build.apply(Clip(-0.3, 0.4), a), lambda u, _: np.clip(u, Fraction(-0.3), Fraction(0.4))
        if kind == "sum":
            return build.sum([a, b], [1, -0.7]), lambda u, v: u - Fraction(0.7) * v
        operator = {"maximum": Maximum, "minimum": Minimum, "product": Product}[kind]
        return build.apply(operator(), a, b), getattr(np, "multiply" if kind == "product" else kind)

    for kind in rng.choice(kinds, nodes):
        i, j = len(values) - 1, rng.integers(len(values))
        value, function = node(kind, values[i], values[j])
        values.append(value)
        steps.append((function, i, j))
    (w, c), skipped = affine(outputs, 2 * inputs), rng.integers(len(values))

    def truth(x):
        held = [exact(x)]
        for function, i, j in steps:
            held.append(function(held[i], held[j]))
        return exact(w) @ np.append(held[-1], held[skipped]) + exact(c)

    return build.finish(build.layer(Layer(w, c, "identity"), values[-1], values[skipped])), truth
