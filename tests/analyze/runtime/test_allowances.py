"""What is taken on trust of a runtime's functions, held against onnxruntime and PyTorch."""

import numpy as np
import pytest
from analyze.runtime.runtimes import run
from flint import arb, ctx
from formats.sample_graphs import Builder
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import provenet as pn
from provenet.network import Layer
from provenet.network.rounding import BFLOAT16, FLOAT16, FLOAT32, PRECISIONS, allowance, of_layer

# Each function's ONNX node, PyTorch's name for it, and its exact value.
FUNCTIONS = {
    "sigmoid": ("Sigmoid", "sigmoid", lambda z: 1 / (1 + (-z).exp())),
    "tanh": ("Tanh", "tanh", lambda z: z.tanh()),
    "erf": ("Erf", "erf", lambda z: z.erf()),
    "arctan": ("Atan", "atan", lambda z: z.atan()),
    "exp": ("Exp", "exp", lambda z: z.exp()),
    "log": ("Log", "log", lambda z: z.log()),
    "sqrt": ("Sqrt", "sqrt", lambda z: z.sqrt()),
    "sin": ("Sin", "sin", lambda z: z.sin()),
    "cos": ("Cos", "cos", lambda z: z.cos()),
    "elu": ("Elu", "elu", lambda z: z if z > 0 else z.expm1()),
    "softplus": ("Softplus", "softplus", lambda z: z.exp().log1p()),
    "gelu": ("Gelu", "gelu", lambda z: z * (-z / arb(2).sqrt()).erfc() / 2),
    "mish": ("Mish", "mish", lambda z: z * z.exp().log1p().tanh()),
    "silu": (None, "silu", lambda z: z / (1 + (-z).exp())),
}


def arguments(name, precision):
    rng = np.random.default_rng(0)
    z = np.concatenate([rng.normal(size=150) * scale for scale in (1e-3, 1, 3, 10, 30)])
    z = np.abs(z) + precision.tiny if name in ("log", "sqrt") else z
    return precision.nearest(np.minimum(z, np.log(precision.largest) - 1) if name == "exp" else z)


def largest_share(name, precision, z, computed):
    """Of the allowance, over the arguments and the rows of results."""
    relative, of_argument, absolute = allowance(name, precision, 1.0 if name == "elu" else None)[0]
    with ctx.workprec(200):
        values = [FUNCTIONS[name][2](arb(each)) for each in z.tolist()]
        errors = [[float(abs(y - value).upper()) for y, value in zip(row, values, strict=True)] for row in computed]
    return (errors / (relative * np.abs(np.array(values, float)) + of_argument * np.abs(z) + absolute)).max()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_onnxruntime_keeps_to_the_allowances(dtype):
    precision, shares = PRECISIONS[dtype], {}
    for name, (node, _, _) in FUNCTIONS.items():
        g, z = Builder(["batch", 1], opset=20, dtype=dtype), arguments(name, precision)
        getattr(g, node)("x") if node else g.Mul("x", g.Sigmoid("x"))
        try:
            shares[name] = largest_share(name, precision, z, run(g.model(), z[:, None])[..., 0].tolist())
        except NoKernel:
            assert dtype == "float64"
    assert {name: share for name, share in shares.items() if not share <= 1} == {}
    assert max(shares[name] for name in ("sigmoid", "tanh", "exp")) > 0.02


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_pytorch_keeps_to_the_allowances(dtype):
    torch = pytest.importorskip("torch")
    precision, shares = PRECISIONS[dtype], {}
    for name, (_, spelled, _) in FUNCTIONS.items():
        z = arguments(name, precision)
        # Past 20, PyTorch's softplus is the identity, which the import says.
        z = np.minimum(z, 20) if name == "softplus" else z
        function = getattr(torch, spelled, None) or getattr(torch.nn.functional, spelled)
        shares[name] = largest_share(name, precision, z, [function(torch.tensor(z).to(getattr(torch, dtype))).tolist()])
    assert {name: share for name, share in shares.items() if not share <= 1} == {}


def test_nearest_numbers_are_those_of_the_types():
    x = np.random.default_rng(1).normal(size=4000) * 10.0 ** np.linspace(-48, 40, 4000)
    with np.errstate(over="ignore"):
        for precision in (FLOAT16, FLOAT32):
            assert np.array_equal(precision.nearest(x), x.astype(precision.name))
    assert BFLOAT16.nearest(np.array([1 + 2.0**-8, 1 + 3 * 2.0**-8])).tolist() == [1, 1 + 2.0**-6]


def test_the_worst_order_of_a_sum_nearly_attains_its_allowance():
    """Each small term is half an ulp of the first, and is lost."""
    x = np.array([1] + [2.0**-24] * 99, np.float32)
    lost = float(x.astype(float).sum()) - float(np.cumsum(x)[-1])
    allowed = of_layer(Layer(np.ones((1, 100)), None, "identity"), FLOAT32).factor[0] * x.astype(float).sum()
    assert 0.999 * allowed < lost <= allowed


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("cancels", "dead"), [(False, 0), (True, 0), (True, 60)])
def test_bounds_hold_for_the_worst_order_and_are_near_it(dtype, cancels, dead):
    """The small terms are lost beside the first, whatever comes later. Inputs that are zero add no rounding."""
    x = np.array([1] + [np.finfo(dtype).eps / 2] * 60 + [0] * dead + [-1] * cancels, dtype)
    g = Builder(["batch", len(x)], dtype=dtype)
    g.MatMul("x", np.ones((len(x), 1)))
    found, exact, worst = pn.bounds(g.model(), around=x, radius=0), x.astype(float).sum(), float(np.cumsum(x)[-1])
    assert exact - 2.5 * (exact - worst) < found.lower[0] <= worst
