"""Seeded random models with every kind of operator, each with its own function in mpmath."""

import mpmath as mp
import numpy as np

from provenet.network import Layer
from provenet.network.graph_model import GraphModel
from provenet.network.origin import Origin, Step
from provenet.network.rounding import of_layer, of_operator
from provenet.network.softmax import Softmax
from provenet.operators.multivariate.composites import InnerProduct, Quotient, RealPower, Standardise
from provenet.operators.multivariate.curves import CURVES, curve
from provenet.operators.multivariate.product import Product
from provenet.operators.multivariate.staircases import Ceil, Floor, Round, Sign

precise = np.vectorize(mp.mpf, otypes=[object])
_SPELLED = {
    "reciprocal": lambda x: 1 / x,
    "softsign": lambda x: x / (1 + abs(x)),
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "gelu_tanh": lambda x: x / (1 + mp.exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))),
}
# Each operator of one operand, with its exact function.
UNARY = {
    **{name: (each, _SPELLED.get(name) or getattr(mp, name)) for name, each in CURVES.items()},
    **{f"power {p}": (curve("power", p), lambda x, p=p: x**p) for p in (0, 1, 2, 3, 4, -2, -3, 0.3, 1.5, -0.5)},
    "floor": (Floor(), mp.floor),
    "ceil": (Ceil(), mp.ceil),
    "round": (Round(), mp.nint),
    "sign": (Sign(), mp.sign),
}


def _standardised(x, centred):
    x = x - x.mean() * centred
    return x / mp.sqrt((x * x).mean() + 2.0**-10)


def _softmax(x):
    powers = np.array([mp.exp(each) for each in x])
    return powers / powers.sum()


_PAIRS, _RUN = np.arange(6).reshape(2, 3), np.arange(3)[None]
_OUTER = np.array([[0, 0, 1], [1, 2, 2], [3, 4, 3], [5, 5, 4]])
# The rule, its places among six sums, its exact function of those, and a shift that keeps them in its domain.
KINDS = {
    **{name: (rule, _RUN, lambda z, f=f: np.array([f(x) for x in z[:3]]), 0) for name, (rule, f) in UNARY.items()},
    "product": (Product(), _PAIRS, lambda z: z[:3] * z[3:], 0),
    "quotient": (Quotient(), _PAIRS, lambda z: z[:3] / z[3:], 2),
    "pow": (RealPower(), _PAIRS, lambda z: z[:3] ** z[3:], 2),
    "matmul": (InnerProduct(2), _OUTER, lambda z: (z[_OUTER[:2]] * z[_OUTER[2:]]).sum(axis=0), 0),
    "layer norm": (Standardise(3, 2.0**-10), _RUN, lambda z: _standardised(z[:3], True), 0),
    "rms norm": (Standardise(3, 2.0**-10, centred=False), _RUN, lambda z: _standardised(z[:3], False), 0),
    "softmax": (Softmax(3), _RUN, lambda z: _softmax(z[:3]), 0),
}
_POSITIVE = (
    "log",
    "log1p",
    "sqrt",
    "acosh",
    "reciprocal",
    "power -2",
    "power -3",
    "power 0.3",
    "power 1.5",
    "power -0.5",
)


def model_of(inputs, *steps):
    return GraphModel(inputs, Origin(traced=steps))


def random_model(seed, kinds, precision=None):
    """Three inputs. Each operator reads sums of the inputs and of the last values."""
    rng, steps, pieces, last = np.random.default_rng(seed), [], [], -1

    def affine(rows, shift, scale):
        weight, bias = scale * rng.normal(size=(rows, 6)), shift + scale * rng.normal(size=rows)
        layer = Layer(weight.astype(np.float32), bias.astype(np.float32), "identity")
        steps.append(Step(layer, (-1, last), None, precision and of_layer(layer, precision, extra=1)))
        return lambda x, y: precise(layer.weight.to_dense()) @ np.append(x, y) + precise(layer.bias)

    for kind in kinds:
        rule, places, function, shift = KINDS[kind]
        narrow = shift or kind in (*_POSITIVE, "asin", "acos", "atanh", "tan")
        pieces.append((affine(6, 2 if kind in _POSITIVE else shift, 0.03 if narrow else 0.4), function))
        steps.append(Step(rule, (len(steps) - 1,), places, precision and of_operator(rule, precision)))
        last = len(steps) - 1
    final = affine(2, 0, 0.5)

    def truth(point):
        with mp.workdps(60):
            x = y = precise(point)
            for sums, function in pieces:
                y = function(sums(x, y))
            return final(x, y)

    return model_of(3, *steps), truth


def attention(seed, precision=None, tokens=3, width=6):
    """One block of a transformer with one head, and two outputs."""
    rng, steps, n = np.random.default_rng(seed), [], tokens * width

    def weights(*shape):
        return (rng.normal(size=shape) / shape[-1] ** 0.5).astype(np.float32).astype(float)

    def add(rule, sources, places=None):
        rounding = precision and (of_layer(rule, precision, 1) if places is None else of_operator(rule, precision))
        steps.append(Step(rule, sources, places, rounding))

    qkv, hidden, last = weights(3, width, width), weights(4 * width, 2 * n), weights(2, 4 * width)
    add(Layer(np.vstack([np.kron(np.eye(tokens), each) for each in qkv]), None, "identity"), (-1,))
    (q, k, v), p = np.arange(3 * n).reshape(3, tokens, width), 3 * n + np.arange(tokens**2).reshape(tokens, tokens)
    add(InnerProduct(width), (0,), np.array([[*a, *b] for a in q for b in k]).T)
    add(Softmax(tokens), (1,), np.arange(tokens**2)[None])
    add(InnerProduct(tokens), (0, 2), np.array([[*a, *b] for a in p for b in v.T]).T)
    add(Layer(hidden, None, "relu"), (-1, 3))
    add(Layer(last, None, "identity"), (4,))

    def truth(point):
        with mp.workdps(60):
            q, k, v = (precise(point).reshape(tokens, width) @ precise(each).T for each in qkv)
            mixed = np.array([_softmax(row) for row in q @ k.T]) @ v
            return precise(last) @ np.maximum(precise(hidden) @ np.append(precise(point), mixed), 0)

    return model_of(n, *steps), truth
