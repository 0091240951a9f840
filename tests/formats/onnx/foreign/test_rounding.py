"""The rounding of an imported model's steps covers what runtimes compute, without tolerance, and is not much more."""

import warnings
from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from formats.sample_graphs import Builder, random_graph

import provenet as pn
from provenet.formats.model_files import as_model
from provenet.graph.builder import graph_of
from provenet.network import Layer, MaxPool
from provenet.network.origin import run_steps
from provenet.network.softmax import Softmax
from provenet.operators.multivariate.base import PiecewiseLinear

LEVELS = onnxruntime.GraphOptimizationLevel
U32 = 2.0**-24


def allowed(model, x):
    """The steps' allowances at the points, carried to the outputs by magnitudes. Each value has its error beside it."""

    def rule(step, read):
        values, errors = np.split(read, 2)
        result, rounding = step.apply(values), step.rounding
        if isinstance(step.rule, MaxPool):
            return np.vstack([result, step.apply(errors)])
        if isinstance(layer := step.rule, Layer):
            weight, sizes = layer.weight.abs(), np.abs(values) + errors
            z, moved = layer.weight.apply(values) + layer.bias, weight.apply(errors)
            if rounding:
                assert (sizes <= rounding.largest_input).all()
                silent = (layer.weight.to_csr() != 0) @ (sizes == 0).T.astype(float)
                factor = np.maximum(rounding.factor - rounding.per_term * silent.T, 0)
                moved += factor * (weight.apply(sizes) + np.abs(layer.bias)) + rounding.offset
                moved += rounding.gain.apply(sizes) if rounding.gain else 0
            argument = np.abs(z) + moved
            moved = np.abs([layer.activate(z + side * moved) - result for side in (-1, 1)]).max(axis=0)
        else:
            sizes, errors, argument = np.abs(values)[:, step.places], errors[:, step.places], 0
            if isinstance(step.rule, PiecewiseLinear):
                moved = errors.max(axis=1)
            elif isinstance(step.rule, Softmax):
                moved, argument = 2 * errors[:, 0].max(axis=1, keepdims=True) + 0 * result, sizes[:, 0]
            else:
                moved = (sizes * errors[:, ::-1]).sum(axis=1) + errors.prod(axis=1)
        if rounding:
            relative, of_argument, absolute = rounding.values
            moved = moved + relative * (np.abs(result) + moved) + of_argument * argument + absolute
        return np.vstack([result, moved])

    return np.split(run_steps(model.origin.steps, np.vstack([x, np.zeros_like(x)]), rule), 2)[1]


def in_onnxruntime(source, x, level):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.graph_optimization_level = 1, 4, level
    runtime = onnxruntime.InferenceSession(source.SerializeToString(), options)
    (declared,) = runtime.get_inputs()
    shape = [length if isinstance(length, int) else 1 for length in declared.shape]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(source.graph.input[0].type.tensor_type.elem_type)
    runs = (runtime.run(None, {declared.name: point.astype(dtype).reshape(shape)}) for point in x)
    return np.array([np.concatenate([y.ravel() for y in run]) for run in runs], np.float64)


def share_used(source, x):
    """The largest error of onnxruntime, optimised and not, as a share of what is allowed."""
    with warnings.catch_warnings(action="ignore"):
        model = as_model(source)
    found = np.array([in_onnxruntime(source, x, level) for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL)])
    errors = np.abs(found - model(x))
    if model.origin.precisions == ("float64",):
        graph = graph_of(model)
        exact = np.array([graph.evaluate_exactly([*map(Fraction, point)]) for point in x])
        errors = np.abs(np.vectorize(Fraction)(found) - exact).astype(float)
    room = np.broadcast_to(allowed(model, x), errors.shape)
    assert (errors <= room).all()
    return (errors[room > 0] / room[room > 0]).max(initial=0)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def norm(g, x, channels=4, mean=300.0):
    return g.BatchNormalization(x, *normal(2, channels), mean + normal(channels), 0.1 + normal(channels) ** 2)


def conv(g, x, **attributes):
    return g.Conv(x, normal(4, 4, 2, 2), normal(4), **attributes)


def dense(g, x):
    return g.MatMul(g.Flatten(x), normal(36, 5))


# Each takes images of shape (4, 3, 3) with entries near 300.
FOLDS = {
    "cancelling constants": lambda g: g.Sub(g.Add("x", 1e4), 1e4),
    "cancelling values": lambda g: g.Sub(g.Add("x", g.Mul("x", 2.0**-8)), "x"),
    "centred and multiplied": lambda g: dense(g, g.Sub("x", 300.0)),
    "MatMul and Add": lambda g: g.Add(dense(g, "x"), 1e3 * normal(5)),
    "two products": lambda g: g.MatMul(g.MatMul(g.Flatten("x"), np.sign(normal(36, 5))), np.sign(normal(5, 2))),
    "Gemm with factors": lambda g: g.Gemm(g.Flatten("x"), normal(36, 5), 1e4 * normal(5), alpha=0.3, beta=0.7),
    "scale before MatMul": lambda g: dense(g, g.Mul("x", 0.3)),
    "scale after MatMul": lambda g: g.Div(dense(g, "x"), 0.7),
    "nearly one": lambda g: g.Neg(g.Mul(g.Neg("x"), 1 + 2.0**-30)),
    "nearly zero": lambda g: g.Neg(g.Add(g.Mul("x", 0.5**200), 0.5**190)),
    "division": lambda g: g.Div("x", 255.0),
    "sum": lambda g: g.Sum("x", g.Relu("x"), -600.0),
    "mean": lambda g: g.ReduceMean(g.Sub("x", 300.0), axes=[2, 3]),
    "normalisation": lambda g: norm(g, "x"),
    "normalisation after Gemm": lambda g: norm(g, g.Gemm(g.Flatten("x"), normal(36, 4) + 1, normal(4)), mean=1e4),
}
# onnxruntime has these in float32 alone.
CONVOLUTIONS = {
    "normalisation after Conv": lambda g: norm(g, conv(g, "x")),
    "normalisation before Conv": lambda g: conv(g, norm(g, "x")),
    "normalisation between": lambda g: conv(g, norm(g, conv(g, "x", pads=[1, 1, 0, 0]))),
    "Conv, Mul and Add": lambda g: g.Add(g.Mul(conv(g, "x"), normal(4, 1, 1)), 1e3 * normal(4, 1, 1)),
    "residual": lambda g: g.Add(conv(g, "x", pads=[1, 1, 0, 0]), conv(g, g.Relu("x"), pads=[0, 0, 1, 1])),
    "average": lambda g: g.AveragePool("x", kernel_shape=[3, 2], pads=[1, 0, 0, 1]),
    "through float16": lambda g: g.Cast(g.Div("x", 7.0), to=10),
    "computed weights": lambda g: g.MatMul(g.Flatten("x"), g.Mul(g.Softplus(normal(36, 2)), g.Exp(3 * normal(2)))),
    "computed scales": lambda g: g.Mul("x", g.Exp(g.Mul(g.Sigmoid(normal(4, 3, 3)), 30.0))),
    "product": lambda g: g.Mul(g.Sub("x", 300.0), g.Relu("x")),
    "Softmax": lambda g: g.Softmax(g.Flatten(g.Sub("x", 300.0))),
    "LogSoftmax": lambda g: g.LogSoftmax(g.Flatten("x")),
}
CASES = [(name, dtype) for name in FOLDS for dtype in ("float64", "float32")]
CASES += [(name, "float32") for name in CONVOLUTIONS]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_onnxruntime_stays_within_the_allowance_and_uses_some_of_it(name, dtype):
    g = Builder([1, 4, 3, 3], dtype=dtype)
    (FOLDS | CONVOLUTIONS)[name](g)
    share = share_used(g.model(), 300 + normal(6 if dtype == "float64" else 40, 36))
    assert share > 0.003 or dtype == "float64" or name.startswith("nearly")


@pytest.mark.parametrize("name", ["centred and multiplied", "division", "mean", "normalisation", "average", "product"])
def test_float16(name):
    g = Builder([1, 4, 3, 3], dtype=np.float16)
    (FOLDS | CONVOLUTIONS)[name](g)
    assert share_used(g.model(), 30 + normal(40, 36)) > 0.003


CURVES = {
    **{name: lambda g, name=name: getattr(g, name)("x") for name in ("Sigmoid", "Tanh", "Softplus", "Elu", "Atan")},
    **{name: lambda g, name=name: getattr(g, name)("x") for name in ("Gelu", "Mish", "LeakyRelu", "HardSigmoid")},
    "silu": lambda g: g.Mul("x", g.Sigmoid("x")),
    "gelu": lambda g: g.Mul(g.Mul("x", g.Add(g.Erf(g.Div("x", 2**0.5)), 1.0)), 0.5),
    "softplus": lambda g: g.Log(g.Add(g.Exp("x"), 1.0)),
    "cube": lambda g: g.Pow(g.Relu("x"), 3.0),
    "slopes": lambda g: g.PRelu("x", normal(500)),
}


@pytest.mark.parametrize("name", CURVES)
def test_activations(name):
    g = Builder([1, 500], opset=20)
    CURVES[name](g)
    assert share_used(g.model(), normal(4, 500) * [[1e-3], [1], [5], [20]]) > 0.003


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed):
    source = random_graph(seed)
    inputs = np.prod([dim.dim_value or 1 for dim in source.graph.input[0].type.tensor_type.shape.dim])
    share_used(source, normal(8, inputs))


def test_exact_operations_cost_nothing():
    g = Builder([1, 2, 4])
    x = g.MaxPool(g.Abs(g.Neg(g.Relu("x"))), kernel_shape=[2])
    g.Transpose(g.Max(g.Clip(x, 0.1, 0.3), g.Gather(x, [2, 1, 0], axis=2)))
    first, *rest = as_model(g.model()).origin.steps
    assert np.allclose(first.rounding.factor, U32, rtol=1e-6, atol=0) and not any(step.rounding for step in rest)
    g.Mul(g.Relu("x"), 0.25)
    rounding = as_model(g.model()).origin.steps[-1].rounding
    assert not rounding.factor.any() and rounding.offset.max() < 1e-37


def test_a_dense_layer_is_charged_for_its_own_terms_alone():
    g = Builder([1, 5])
    g.Add(g.MatMul(g.Relu(g.Add(g.MatMul(g.Sub("x", np.zeros(5)), normal(5, 50)), normal(50))), normal(50, 2)), 1.0)
    counts = [step.rounding.factor.max() / U32 for step in as_model(g.model()).origin.steps]
    assert np.allclose(counts, [1 + 5 + 1, 50 + 1], atol=0.01)


def test_an_overflow_that_later_steps_would_hide_limits_the_inputs():
    g = Builder([1, 1], dtype=np.float16)
    g.Mul(g.Mul("x", 1024.0), 2.0**-10)
    (step,) = as_model(g.model()).origin.steps
    assert 63 < step.rounding.largest_input < 64


def test_a_softplus_that_takes_the_exponential_overflows_early():
    g = Builder([1, 1])
    g.Log(g.Add(g.Exp("x"), 1.0))
    assert in_onnxruntime(g.model(), np.array([[90.0]]), LEVELS.ORT_DISABLE_ALL) == np.inf
    assert 80 < as_model(g.model()).origin.steps[0].rounding.largest < 88.7


@pytest.mark.parametrize("precision", ["float64", "float32-io", "float32"])
def test_a_file_that_provenet_wrote_runs_in_its_own_precision(precision, tmp_path):
    pn.save(pn.build("x^2", on=(0, 1), tol=1e-2, precision=precision), tmp_path / "f.onnx")
    assert pn.load(tmp_path / "f.onnx").origin.precisions[0] == precision[:7]
    assert share_used(onnx.load(tmp_path / "f.onnx"), np.random.default_rng(0).uniform(size=(20, 1))) > 0


MODULES = {
    "columns": lambda nn: [nn.Flatten(), nn.BatchNorm1d(36), nn.Linear(36, 5)],
    "convolution": lambda nn: [nn.Conv2d(4, 3, 2), nn.BatchNorm2d(3), nn.ReLU(), nn.AvgPool2d(2)],
    "curves": lambda nn: [nn.BatchNorm2d(4), nn.SiLU(), nn.Mish(), nn.Hardsigmoid(), nn.Tanh()],
    "classifier": lambda nn: [nn.BatchNorm2d(4), nn.LeakyReLU(0.1), nn.Flatten(), nn.Linear(36, 3), nn.Softmax(1)],
}


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("name", MODULES)
def test_pytorch_stays_within_the_allowance(name, dtype):
    torch = pytest.importorskip("torch")
    x, kind = 10 + normal(40, 36), getattr(torch, dtype)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        module = torch.nn.Sequential(*MODULES[name](torch.nn))
        for _ in range(30):
            module(torch.tensor(x).float().reshape(-1, 4, 3, 3))
        found = module.to(kind).eval()(torch.tensor(x).to(kind).reshape(-1, 4, 3, 3)).double().flatten(1).numpy()
    model = as_model(pn.load(module, input_shape=(4, 3, 3)))
    assert model.origin.precisions == (dtype,)
    assert (np.abs(found - model(x)) <= allowed(model, x)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scikit_learn_runs_in_the_type_of_its_weights(dtype):
    pytest.importorskip("sklearn")
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = 1e4 + normal(50, 3)
    with warnings.catch_warnings(action="ignore"):
        fitted = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(4,), max_iter=3, random_state=0))
        fitted.fit(x.astype(dtype), x[:, 0].astype(dtype) - 1e4)
    model = pn.load(fitted)
    exact = np.array([graph_of(model).evaluate_exactly([*map(Fraction, point)])[0] for point in x])
    errors = np.abs([Fraction(float(y)) for y in fitted.predict(x.astype(dtype))] - exact).astype(float)
    assert model.origin.precisions == (np.dtype(dtype).name,)
    assert 0.003 < (errors / allowed(model, x)[:, 0]).max() <= 1
