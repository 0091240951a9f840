"""The rounding that operators are charged, held against onnxruntime and PyTorch."""

import mpmath as mp
import numpy as np
import pytest
from analyze.runtime.runtimes import run
from formats.sample_graphs import Builder
from graph.nonlinear_graphs import UNARY, model_of
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.graph.builder import graph_of
from provenet.network.origin import Step
from provenet.network.rounding import FLOAT32, PRECISIONS, of_operator
from provenet.operators.multivariate.composites import InnerProduct, Quotient, RealPower, Standardise

NODES = {
    name: name.title() for name in ("tan", "asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh", "sin", "cos")
}
NODES |= {"reciprocal": "Reciprocal", "softsign": "Softsign", "hardswish": "HardSwish", "gelu_tanh": "Gelu"}
POWERS = {f"power {p}": p for p in (2, 3, 4, -2, 1.5, -0.5)}


def arguments(name, precision):
    """Those at which neither the value nor a power on the way to it overflows or underflows."""
    rule, rng = UNARY[name][0], np.random.default_rng(0)
    z = precision.nearest(np.concatenate([rng.normal(size=40) * scale for scale in (1e-3, 0.5, 3, 30, 1e4)]))
    with np.errstate(all="ignore"):
        sizes = np.abs([z, rule.value([z])])
    return z[((sizes < precision.largest / 4) & (sizes > 4 * precision.tiny)).all(axis=0) | (name == "hardswish")]


def largest_share(name, precision, z, computed):
    relative, of_argument, absolute = of_operator(UNARY[name][0], precision).values
    with mp.workdps(50):
        values = [UNARY[name][1](mp.mpf(each)) for each in z]
        allowed = [relative * abs(y) + of_argument * abs(x) + absolute for x, y in zip(z, values, strict=True)]
        return max(abs(a - y) / most for row in computed for a, y, most in zip(row, values, allowed, strict=True))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_onnxruntime_keeps_to_the_allowances(dtype):
    precision, shares = PRECISIONS[dtype], {}
    for name in (*NODES, *POWERS):
        g, z = Builder(["batch", 1], opset=20, dtype=dtype), arguments(name, precision)
        options = {"approximate": "tanh"} if name == "gelu_tanh" else {}
        g.Pow("x", np.array(float(POWERS[name]))) if name in POWERS else getattr(g, NODES[name])("x", **options)
        try:
            shares[name] = largest_share(name, precision, z, run(g.model(), z[:, None])[..., 0].tolist())
        except NoKernel:
            assert dtype != "float32"
    assert {name: float(share) for name, share in shares.items() if not share <= 1} == {}
    assert max(shares.values()) > 0.5


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_pytorch_keeps_to_the_allowances(dtype):
    torch = pytest.importorskip("torch")
    functions = {name: lambda z, p=p: z**p for name, p in POWERS.items()}
    functions["gelu_tanh"] = torch.nn.GELU("tanh")
    precision, shares = PRECISIONS[dtype], {}
    for name in (*NODES, *POWERS, "log1p", "expm1"):
        function = functions.get(name) or getattr(torch, name, None) or getattr(torch.nn.functional, name)
        z = arguments(name, precision)
        shares[name] = largest_share(name, precision, z, [function(torch.tensor(z).to(getattr(torch, dtype))).tolist()])
    assert {name: float(share) for name, share in shares.items() if not share <= 1} == {}


def enclosures(rule, places, points):
    model = model_of(points.shape[1], Step(rule, (-1,), places, of_operator(rule, FLOAT32)))
    with np.errstate(all="ignore"):
        last = propagate(graph_of(model, arithmetic="model"), boxes(points, points))[-1]
    return last.lower, last.upper


@pytest.mark.parametrize("mean, width", [(0, 1e-4), (10, 1e-2), (100, 1), (1e5, np.inf)])
def test_normalisation_covers_a_variance_that_cancels(mean, width):
    x = (mean + np.random.default_rng(0).normal(size=(30, 16))).astype(np.float32)
    lower, upper = enclosures(Standardise(16, float(np.float32(1e-5))), np.arange(16)[None], x)
    g = Builder(["batch", 16], opset=17)
    g.LayerNormalization("x", np.ones(16), epsilon=1e-5)
    with np.errstate(invalid="ignore"):
        centre = x.mean(axis=1, keepdims=True)
        scale = 1 / np.sqrt((x * x).mean(axis=1, keepdims=True) - centre * centre + np.float32(1e-5))
    for y in (*run(g.model(), x), x * scale - centre * scale):
        assert (((lower <= y) & (y <= upper)) | np.isinf(upper - lower)).all()
    assert np.median(upper - lower) <= width and (np.isinf(upper).all() or np.isfinite(width))


def test_quotients_powers_and_inner_products_cover_other_spellings():
    x = np.random.default_rng(0).uniform(0.1, 4, (200, 16)).astype(np.float32)
    (a, b), pairs, third = np.hsplit(x, 2), np.arange(16).reshape(2, 8), np.float32(1 / 3)
    spellings = [
        (Quotient(), pairs, [a / b, a * (1 / b)]),
        (RealPower(), pairs, [a**b]),
        (InnerProduct(8), np.arange(16)[:, None], [np.cumsum(a * third * b, axis=1)[:, -1:] / third]),
    ]
    for rule, places, results in spellings:
        lower, upper = enclosures(rule, places, x)
        assert all(((lower <= y) & (y <= upper) & (upper - lower < 3e-6 * y)).all() for y in results)
