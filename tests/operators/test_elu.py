"""ELU is one file and one line in the table, and works everywhere. onnxruntime, PyTorch and mpmath are the judges."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from analyze.reference import precise, random_network
from formula.reference import mp, reference
from onnx import TensorProto, helper, numpy_helper

import provenet as pn
from provenet.analyze.bounds import curves
from provenet.construct import approximate_monomial, shallow_network
from provenet.learn import Hessian, Parameters, Risk
from provenet.network import activation, evaluate_exactly
from provenet.numerics.rounding import gamma

torch = pytest.importorskip("torch")
each_alpha = pytest.mark.parametrize("alpha", [1.0, 0.25, 3.0])
POINTS = np.random.default_rng(0).uniform(-1, 1, (200, 2))


def network(alpha):
    return random_network(1, [2, 6, 5, 1], activation("elu", alpha))


def run(path, points):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: points})[0]


def foreign_file(path, nodes, alpha):
    constants = {"w": [[1.5, -2], [0.5, 1]], "zero": 0, "one": 1, "alpha": alpha}
    tensors = [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 2])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["z"]), *nodes], "g", *ends, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


@pytest.mark.parametrize(
    ("text", "names", "method", "tol"),
    [("elu(3*x - 1)", "x", "auto", 1e-6), ("x*elu(x - y)", "xy", "auto", 1e-3), ("elu(x)", "x", "spline", 1e-3)],
)
def test_a_formula_is_built_and_checked(text, names, method, tol, tmp_path):
    built = pn.build(text, dict.fromkeys(names, (-1, 1)), tol, method=method)
    pn.save(built, tmp_path / "f.onnx")
    assert pn.check(tmp_path / "f.onnx").upper <= tol
    points, f = POINTS[:, : len(names)].copy(), reference(text, names)
    errors = [abs(y - f(*map(mp.mpf, x))) for x, y in zip(points, run(tmp_path / "f.onnx", points)[:, 0], strict=True)]
    assert tol / 1000 < max(errors) <= built.error.upper


@each_alpha
@pytest.mark.parametrize("spelling", ["Elu", "Greater", "Less"])
def test_import_from_onnx(alpha, spelling, tmp_path):
    steps = [
        ("Exp", ["z"], ["e"]),
        ("Sub", ["e", "one"], ["d"]),
        ("Mul", ["alpha", "d"], ["c"]),
        (spelling, ["z", "zero"], ["s"]),
        ("Where", ["s", "z", "c"] if spelling == "Greater" else ["s", "c", "z"], ["y"]),
    ]
    one = [helper.make_node("Elu", ["z"], ["y"], **({} if alpha == 1 else {"alpha": alpha}))]
    path = foreign_file(tmp_path / "f.onnx", one if spelling == "Elu" else [helper.make_node(*s) for s in steps], alpha)
    net, points = pn.load(path), POINTS.astype(np.float32)
    assert net.layers[0].activation == activation("elu", alpha)
    np.testing.assert_allclose(net(points), run(path, points), atol=2e-6)


@each_alpha
def test_export_and_import_by_every_route(alpha, tmp_path):
    net = network(alpha)
    for name in ("f.onnx", "f.safetensors"):
        pn.save(net, tmp_path / name)
        assert pn.load(tmp_path / name).layers[1].activation == activation("elu", alpha)
    np.testing.assert_allclose(run(tmp_path / "f.onnx", POINTS), net(POINTS), atol=1e-14)
    module = net.to_torch()
    assert isinstance(module[1], torch.nn.ELU) and module[1].alpha == alpha
    np.testing.assert_allclose(module(torch.tensor(POINTS)).detach(), net(POINTS), atol=1e-14)
    again = pn.load(module)
    assert "the alpha of Elu was rounded to float32" in again.caveats
    np.testing.assert_allclose(again(POINTS), net(POINTS), atol=1e-14)


@each_alpha
def test_every_line_holds_the_curve_across_the_kink(alpha):
    sigma, f = activation("elu", alpha), lambda z: z if z > 0 else alpha * mp.expm1(z)
    lower, upper = np.array([(-1, 0), (0, 1), (-0.01, 0.1), (-0.1, 0.01), (-3, 2), (-50, 9), (-1e-9, 1e-9)]).T
    with np.errstate(all="ignore"):
        lines, _ = curves.curve_lines(sigma, lower, upper, gamma(4))
    least, most = curves.slope_range(sigma, lower, upper)
    for k, (a, b) in enumerate(zip(lower, upper, strict=True)):
        z = [mp.mpf(each) for each in (0, *np.linspace(a, b, 101))]
        for sign, side in zip((1, -1), lines[..., k], strict=True):
            for slope, intercept in side:
                assert 0 <= min(sign * (f(x) - slope * x - intercept) for x in z) < 0.02 * (b - a)
        assert least[k] <= min(alpha * mp.exp(a), 1 if b else alpha) and max(alpha, 1 if b else 0) <= most[k]


@each_alpha
def test_bounds_and_lipschitz_constants_hold_and_are_close(alpha):
    net, box = network(alpha), [(-1, 1)] * 2
    values, found = [precise(net, point)[0] for point in POINTS], pn.bounds(net, on=box)
    assert found.lower[0] <= min(values) and max(values) <= found.upper[0]
    assert found.upper[0] - found.lower[0] < 4 * (max(values) - min(values))
    x = torch.cartesian_prod(*[torch.linspace(-1, 1, 301, dtype=torch.float64)] * 2).requires_grad_()
    steepest = float(torch.autograd.grad(net.to_torch()(x).sum(), x)[0].norm(dim=1).max())
    constant = pn.lipschitz(net, on=box, norm=2, gap=0.25)
    assert constant.lower < 1.05 * steepest and steepest <= constant.upper < 1.35 * steepest


@each_alpha
@pytest.mark.parametrize(("share", "result"), [(0.25, "unsat"), (-0.05, "sat")])
def test_verify(alpha, share, result, tmp_path):
    net = network(alpha)
    values = net(POINTS)
    lines = ["(declare-const X_0 Real)", "(declare-const X_1 Real)", "(declare-const Y_0 Real)"]
    lines += [f"(assert (>= X_{k} -1)) (assert (<= X_{k} 1))" for k in (0, 1)]
    (tmp_path / "p.vnnlib").write_text(
        "\n".join([*lines, f"(assert (>= Y_0 {values.max() + share * np.ptp(values)}))"])
    )
    assert pn.verify(net, tmp_path / "p.vnnlib", timeout=60).result == result


@each_alpha
def test_gradient_and_hessian_are_those_of_pytorch(alpha):
    net, y = random_network(1, [2, 4, 1], activation("elu", alpha)), POINTS[:, 0] * POINTS[:, 1]
    parameters = Parameters(net)
    risk, w = Risk(parameters, POINTS, y), parameters.vector
    module, x = net.to_torch(), torch.tensor(POINTS)
    shapes = {name: each.shape for name, each in module.named_parameters()}

    def loss(flat):
        parts = flat.split([shape.numel() for shape in shapes.values()])
        weights = {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
        return ((torch.func.functional_call(module, weights, x)[:, 0] - torch.tensor(y)) ** 2).mean()

    np.testing.assert_allclose(risk.gradient(w), torch.autograd.functional.jacobian(loss, torch.tensor(w)), atol=1e-12)
    true = torch.autograd.functional.hessian(loss, torch.tensor(w))
    np.testing.assert_allclose(Hessian(net, POINTS, y).matrix(), true, atol=1e-12)


def test_training_from_the_command_line(tmp_path):
    y = np.sin(2 * POINTS[:, 0]) * POINTS[:, 1]
    np.savetxt(tmp_path / "t.csv", np.column_stack([POINTS, y]), delimiter=",", header="a,b,y", comments="")
    words = [
        "train",
        "t.csv",
        "--target",
        "y",
        "--activation",
        "elu",
        "--hidden",
        "16,16",
        "--epochs",
        "300",
        "-o",
        "f.onnx",
    ]
    subprocess.run([sys.executable, "-m", "provenet", *words], cwd=tmp_path, check=True, capture_output=True)
    net = pn.load(tmp_path / "f.onnx")
    assert net.layers[0].activation == activation("elu")
    assert np.mean((net(POINTS)[:, 0] - y) ** 2) < 0.05 * y.var()


@pytest.mark.parametrize("alpha", [0.25, 3.0])
def test_a_construction_allows_for_the_kink(alpha):
    net = shallow_network("sin(2*x)", {"x": (-1, 1)}, 1e-2, activation=activation("elu", alpha), depth=2)
    errors = [abs(precise(net, [x])[0] - mp.sin(2 * mp.mpf(x))) for x in np.linspace(-1, 1, 101)]
    assert net.certificate.upper / 30 < max(errors) <= net.certificate.upper <= 1e-2


def test_what_it_cannot_do_is_refused_with_the_cause(tmp_path):
    negative = foreign_file(tmp_path / "f.onnx", [helper.make_node("Elu", ["z"], ["y"], alpha=-1.0)], 0)
    for call, cause in (
        (lambda: activation("elu", 0), "alpha of elu must be positive"),
        (lambda: pn.load(negative), "alpha of elu must be positive"),
        (lambda: pn.build("elu(x, 2)", {"x": (0, 1)}), "takes one argument"),
        (lambda: evaluate_exactly(network(1), [0, 0]), "no exact rational values"),
        (lambda: pn.regions(network(1), on=[(0, 1)] * 2), "not piecewise linear"),
        (lambda: approximate_monomial(2, {"x": (0, 1)}, 1e-2, activation="elu"), "not smooth"),
    ):
        with pytest.raises(pn.ProvenetError, match=cause):
            call()
