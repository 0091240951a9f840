"""Whichever method a graph is given to, what onnxruntime computes is never ruled out."""

import numpy as np
import pytest
from analyze.runtime.runtimes import run
from formats.sample_graphs import Builder

import provenet as pn

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")


def convolutions(g, rng):
    def layer(x, channels):
        sums = g.Conv(x, rng.normal(size=(4, channels, 3, 3)) / 3, rng.normal(size=4), pads=[1] * 4)
        return g.Relu(g.BatchNormalization(sums, *rng.uniform(0.5, 2, (4, 4))))

    first = layer(g.Reshape("x", np.array([-1, 1, 4, 4])), 1)
    return g.MaxPool(g.Add(layer(first, 4), first), kernel_shape=[2, 2], strides=[2, 2])


def attention(g, rng):
    tokens = g.Reshape("x", np.array([-1, 4, 4]))
    query, key, value = (g.MatMul(tokens, rng.normal(size=(4, 4))) for _ in range(3))
    weights = g.Softmax(g.MatMul(query, g.Transpose(key, perm=[0, 2, 1])))
    return g.Relu(g.Add(g.MatMul(weights, value), tokens))


def normalisation(g, rng):
    return g.Gelu(g.LayerNormalization(g.Gemm("x", rng.normal(size=(16, 16))), *rng.normal(size=(2, 16))))


def products(g, rng):
    a, b = (g.Gemm("x", rng.normal(size=(16, 16)) / 4) for _ in range(2))
    return g.Div(g.Mul(g.Sin(a), b), g.Add(g.Exp(b), 1.0))


@pytest.mark.parametrize("body", [convolutions, attention, normalisation, products])
def test_an_output_that_only_rounding_gives_is_not_ruled_out(body):
    rng, g = np.random.default_rng(0), Builder([1, 16], opset=20)
    g.Gemm(g.Flatten(body(g, rng)), rng.normal(size=(16, 1)))
    model, x = pn.load(g.model()), rng.normal(size=16).astype(np.float32).astype(float)
    exact = model(x)[0]
    y = max(run(g.model(), [x]).ravel(), key=lambda each: abs(each - exact))
    sign = np.sign(exact - y)

    def result(limit, **options):
        beyond = pn.Property.from_arrays(x - 1e-12, x + 1e-12, [[sign]], [sign * limit])
        return pn.verify(model, beyond, threads=1, timeout=3600, **options).result

    assert (result(y), result(y, arithmetic="exact"), result(y - sign * 0.01)) == ("unknown", "unsat", "unsat")
    for method in ("intervals", "crown", "optimised"):
        found = pn.bounds(model, around=x, radius=1e-12, method=method)
        assert found.lower <= y <= found.upper
