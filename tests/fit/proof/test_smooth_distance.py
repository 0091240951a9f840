"""`check` of smooth models against formulas, beside onnxruntime and PyTorch."""

import json

import numpy as np
import pytest

import provenet as pn
from provenet.cli import main

torch, runtime = pytest.importorskip("torch"), pytest.importorskip("onnxruntime")
SQUARE = {"x": (0.5, 1.5), "y": (-1, 1)}


class Model(torch.nn.Module):
    def __init__(self, run):
        super().__init__()
        torch.manual_seed(0)
        self.run = run
        self.a, self.b, self.c = torch.nn.Linear(2, 4), torch.nn.Linear(4, 4), torch.nn.Linear(4, 1)

    def forward(self, x):
        return self.run(self, x)


MODELS = {
    "chain": lambda m, x: m.c(torch.tanh(m.b(torch.tanh(m.a(x))))),
    "residual": lambda m, x: m.c(torch.tanh(m.b(h := torch.tanh(m.a(x)))) + h),
    "waves": lambda m, x: m.c(torch.sin(m.b(torch.cos(3 * m.a(x))))),
    "gated": lambda m, x: m.c(torch.sigmoid(m.b(h := m.a(x))) * h) / x[:, :1],
    "normalised": lambda m, x: m.c(torch.nn.functional.layer_norm(m.a(x), (4,))),
    "softmax": lambda m, x: m.c(torch.softmax(m.a(x), 1)),
}


def exported(model, path):
    torch.onnx.export(model, (torch.ones(1, 2),), path, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False)
    session = runtime.InferenceSession(path)
    return lambda points: session.run(None, {"x": points})[0][:, 0].astype(float)


def grid():
    return np.stack(np.meshgrid(np.linspace(0.5, 1.5, 65), np.linspace(-1, 1, 65)), -1).reshape(-1, 2).astype("f4")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_smooth_graph_is_enclosed_closely(name, tmp_path):
    run, points = exported(Model(MODELS[name]), tmp_path / "m.onnx"), grid()
    error = pn.check(tmp_path / "m.onnx", "x*y/4", on=SQUARE, gap=1e-3, timeout=600)
    sampled = abs(run(points) - points.astype(float).prod(axis=1) / 4).max()
    assert error.method.startswith("Taylor models") and "float32" in error.quantity
    assert sampled <= error.upper <= 1.005 * sampled and 0.995 * sampled <= error.lower


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize(
    ("run", "formula"),
    [
        (lambda m, x: (x[:, :1] + 1000) * x[:, 1:] - 1000 * x[:, 1:], "x*y"),
        (lambda m, x: 64 * torch.exp(x[:, :1] * x[:, 1:]) / x[:, :1], "64*exp(x*y)/x"),
        (lambda m, x: torch.tanh(x[:, :1] * 0.5) * 128 + x[:, 1:], "128*tanh(x/2) + y"),
    ],
)
def test_the_models_own_rounding_is_covered_unless_the_arithmetic_is_exact(run, formula, tmp_path):
    model, points = Model(run), np.random.default_rng(0).uniform((0.5, -1), (1.5, 1), (20_000, 2)).astype("f4")
    lost = abs(exported(model, tmp_path / "m.onnx")(points) - run(None, torch.tensor(points).double()).numpy()[:, 0])
    with pytest.warns(pn.ProvenetWarning, match="rounding"):
        rounded = pn.check(tmp_path / "m.onnx", formula, on=SQUARE, tol=lost.max() / 2, timeout=600)
    assert lost.max() <= rounded.upper <= 60 * lost.max()
    assert pn.check(tmp_path / "m.onnx", formula, on=SQUARE, tol=1e-7, arithmetic="exact", timeout=600).upper <= 1e-7


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_a_root_that_reaches_zero_is_left_to_linear_bounds(tmp_path, capsys):
    exported(Model(lambda m, x: torch.sqrt(x[:, :1]) * x[:, 1:]), tmp_path / "m.onnx")
    arguments = [
        "check",
        str(tmp_path / "m.onnx"),
        "x*y",
        "--on=x=0:1",
        "--on=y=0:1",
        "--arithmetic=exact",
        "--gap=0.1",
    ]
    assert main([*arguments, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["error"]["lower"] <= 0.25 <= report["error"]["upper"] < 0.28 and report["network"]["depth"] is None
    assert main([*arguments, "--tol=0.2"]) == 1 and "a graph of" in capsys.readouterr().out
