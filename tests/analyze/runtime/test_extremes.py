"""What a simplification of the graph could hide: underflow, overflow and NaN on the way, and PyTorch's own rules."""

import numpy as np
import pytest
from analyze.runtime.runtimes import run
from formats.sample_graphs import Builder

import provenet as pn

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")

# Each with a point at which onnxruntime is far from the exact function, and a harmless one.
HIDDEN = {
    "a square that underflows": (lambda g: g.Mul(g.Mul(g.Mul("x", "x"), 2.0**-120), 2.0**120), 1.5e-5, 1e4),
    "factors that underflow": (lambda g: g.Mul(g.Mul(g.Mul("x", 2.0**-50), g.Mul("x", 2.0**-50)), 2.0**100), 1e-8, 3),
    "factors that overflow": (lambda g: g.Mul(g.Mul(g.Mul("x", 2.0**50), g.Mul("x", 2.0**50)), 2.0**-100), 1e5, 3),
    "a sigmoid by exp(x)": (lambda g: g.Div(e := g.Exp("x"), g.Add(e, 1.0)), 100, 3),
    "a masked logarithm": (lambda g: g.Mul(g.Log("x"), [1.0, 0.0]), [2, -1], 3),
    "a masked root in a sum": (lambda g: g.MatMul(g.Mul(g.Sqrt("x"), [1.0, 0.0]), [[1.0], [1.0]]), [2, -1], 3),
    "zero times a logarithm": (lambda g: g.Add("x", g.Mul(g.Log("x"), 0.0)), -1, 3),
    "the same before a Softmax": (lambda g: g.Softmax(g.Add("x", g.Mul(g.Log(g.Tanh("x")), 0.0))), -1, 3),
    "zero times an overflow": (lambda g: g.Add("x", g.Mul(g.Exp("x"), 0.0)), 100, 3),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_the_way_to_a_value_counts(name):
    spell, extreme, harmless = HIDDEN[name]
    spell(g := Builder(["batch", 2]))
    model, points = g.model(), np.float32([np.broadcast_to(each, 2) for each in (extreme, harmless)])
    found, outputs = pn.bounds(model, around=points, radius=0), run(model, points)
    unbounded = np.isinf(found.lower) & np.isinf(found.upper)
    assert (unbounded | ((found.lower <= outputs) & (outputs <= found.upper))).all()
    assert (found.upper[1] - found.lower[1] <= 1e-4 * np.abs(outputs[0, 1]).max()).all()


def test_an_entry_that_is_sliced_away_does_not_count():
    g = Builder(["batch", 2])
    g.Mul(g.Gather(g.Log("x"), [0, 0], axis=1), [1.0, 0.0])
    assert pn.bounds(g.model(), [(1, 2), (-1, 1)]).upper == pytest.approx([np.log(2), 0], abs=1e-5)


def test_a_spelled_threshold_of_softplus_is_covered():
    g = Builder(["batch", 1])
    g.Where(g.Greater("x", 12.0), "x", g.Softplus("x"))
    g.Sub(g.nodes[-1].output[0], 12.0)
    plain = Builder(["batch", 1])
    plain.Sub(plain.Softplus("x"), 12.0)
    switched, smooth = (pn.bounds(each.model(), around=[12.5], radius=0) for each in (g, plain))
    assert smooth.lower - switched.lower == pytest.approx(np.exp(-12), rel=0.01)


@pytest.mark.parametrize(("dtype", "beta", "threshold"), [("float64", 1, 20), ("float32", 2, 5)])
def test_the_threshold_of_pytorchs_softplus_is_covered(dtype, beta, threshold):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Softplus(beta, threshold)).to(getattr(torch, dtype))
    module[0].weight.data.fill_(1), module[0].bias.data.fill_(-100)
    x = 100 + (threshold + 0.25) / beta
    found = pn.bounds(module, around=[x], radius=0)
    assert found.lower <= module(torch.tensor([x]).to(module[0].weight)).item() <= found.upper
    assert found.upper - found.lower < 3 * np.exp(-threshold)


@pytest.mark.parametrize(("dtype", "largest"), [("float32", 1e20), ("float16", 600)])
@pytest.mark.parametrize("exponent", [1.1, 1.7])
def test_a_power_law_is_read_and_covered(dtype, largest, exponent):
    torch = pytest.importorskip("torch")

    class Law(torch.nn.Linear):
        def forward(self, x):
            return x**exponent

    module = Law(1, 1).to(getattr(torch, dtype))
    x = torch.linspace(largest / 2, largest, 9).to(module.weight)[:, None]
    found = pn.bounds(module, around=x.double().numpy(), radius=0)
    for y in (module(x).double().numpy(), x.double().numpy() ** exponent):
        assert (found.lower <= y).all() and (y <= found.upper).all()
    assert (found.upper - found.lower < 200 * torch.finfo(x.dtype).eps * y).all()
