"""Bounds, radii and audits hold for what onnxruntime and PyTorch compute, with no tolerance."""

import numpy as np
import pytest
from analyze.runtime.runtimes import case, perceptron, run
from formats.sample_graphs import Builder

import provenet as pn

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
METHODS = ("intervals", "crown", "optimised")


def assert_enclosed(model, points, outputs, method="crown", **options):
    """At single points nothing but rounding separates the bounds. Returns their widths."""
    found = pn.bounds(model, around=points, radius=0, method=method, **options)
    assert (found.lower <= outputs).all() and (outputs <= found.upper).all()
    return found.upper - found.lower


def normalised(g, rng, value, width, mean=1.0):
    means = mean * rng.normal(size=width)
    return g.BatchNormalization(
        value, rng.uniform(0.5, 2, width), rng.normal(size=width), means, rng.uniform(0.5, 2, width)
    )


def random_model(seed, dtype):
    rng = np.random.default_rng(seed)
    g, value = Builder(["batch", 5], dtype=dtype), "x"
    for _ in range(rng.integers(1, 4)):
        sums = g.Add(g.MatMul(value, rng.normal(size=(5, 5)) / 2), rng.normal(size=5))
        sums = normalised(g, rng, sums, 5) if rng.random() < 0.4 else sums
        kind = rng.choice(["Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Softplus", "Clip", "Max", "Add"])
        others = {"Clip": [-0.5, 0.7], "Max": [value], "Add": [value]}.get(kind, [])
        value = getattr(g, kind)(sums, *others)
    value = g.Gemm(value, rng.normal(size=(5, 4)), rng.normal(size=4))
    if seed % 3 == 0:
        getattr(g, "LogSoftmax" if seed % 2 else "Softmax")(value)
    return g.model(), rng.normal(size=(30, 5))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_random_models_stay_within_their_bounds_at_points(dtype):
    escapes = 0
    for seed in range(9):
        model, points = random_model(seed, dtype)
        outputs, loaded = run(model, points), pn.load(model)
        assert_enclosed(loaded, points, outputs, "intervals")
        assert np.median(assert_enclosed(loaded, points, outputs)) < 250 * np.finfo(dtype).eps * np.abs(outputs).max()
        exact = pn.bounds(loaded, around=points, radius=0, arithmetic="exact")
        escapes += ((outputs < exact.lower) | (outputs > exact.upper)).any()
    assert escapes == 9


def test_tuned_bounds_and_devices_cover_rounding():
    pytest.importorskip("torch")
    for seed in (0, 1, 4):
        model, points = random_model(seed, np.float32)
        widths = assert_enclosed(model, points[:4], run(model, points[:4]), "optimised")
        on_device = assert_enclosed(model, points[:4], run(model, points[:4]), "crown", device="torch:cpu")
        assert np.allclose(widths, on_device, rtol=0.2)


def test_a_convolution_with_its_normalisation_folded_in():
    rng, g = np.random.default_rng(0), Builder(["batch", 2, 6, 6])
    value = g.Relu(normalised(g, rng, g.Conv("x", rng.normal(size=(3, 2, 3, 3)), rng.normal(size=3)), 3, mean=30))
    g.Gemm(g.Flatten(g.MaxPool(value, kernel_shape=[2, 2], strides=[2, 2])), rng.normal(size=(12, 2)))
    points = rng.normal(size=(20, 72))
    assert assert_enclosed(g.model(), points, run(g.model(), points)).max() < 5e-3


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64"])
def test_a_pytorch_module_stays_within_its_bounds(dtype):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn, kind = torch.nn, getattr(torch, dtype)
    module = nn.Sequential(nn.Linear(4, 8), nn.SiLU(), nn.Linear(8, 6), nn.Tanh(), nn.Linear(6, 3), nn.Softmax(1))
    module, points = module.to(kind).eval(), np.random.default_rng(0).normal(size=(40, 4))
    outputs = module(torch.tensor(points).to(kind)).detach().double().numpy()
    widths = assert_enclosed(module, points, outputs)
    assert np.median(widths) < 200 * torch.finfo(kind).eps + 1e-11


def test_a_float16_model_keeps_to_its_range():
    rng = np.random.default_rng(0)
    model, images = perceptron(rng, [16, 8, 3], dtype=np.float16)[0].model(), rng.random((200, 16)).astype(np.float16)
    outputs, exact = run(model, images), pn.bounds(model, around=images, radius=1e-5, arithmetic="exact")
    assert ((outputs < exact.lower) | (outputs > exact.upper)).any(axis=2).mean() > 0.5
    found = pn.bounds(model, around=images, radius=1e-5)
    assert (found.lower <= outputs).all() and (outputs <= found.upper).all() and (found.upper - found.lower).max() < 0.3
    assert "float16" in found.covers and "float16" in found.certificate().quantity and "float" not in exact.covers


@pytest.mark.parametrize("method", METHODS)
def test_a_possible_overflow_gives_no_bound_even_behind_a_sigmoid(method):
    g = Builder(["batch", 1], dtype=np.float16)
    large = g.Relu(g.MatMul("x", np.array([[300.0, 300.0]])))
    g.Sigmoid(g.MatMul(large, np.array([[1.0], [-1.0]])))
    assert pn.bounds(g.model(), on=(0, 300), method=method).upper[0] == np.inf
    assert pn.bounds(g.model(), on=(0, 100), method=method).upper[0] < 1.01


def test_rounding_costs_a_wide_box_next_to_nothing():
    model = perceptron(np.random.default_rng(2), [6, 40, 40, 40, 2])[0].model()
    own, exact = (pn.bounds(model, on=(-0.1, 0.1), arithmetic=each) for each in ("model", "exact"))
    assert (own.upper > exact.upper).all() and (own.upper < exact.upper + 1e-4).all()


def test_arrays_are_exact_and_a_saved_float32_network_is_not(tmp_path):
    assert "float" not in pn.bounds(pn.Network.from_arrays([([[0.1]], [0.2])]), on=(0, 1)).covers
    built = pn.build("x^2", on={"x": (0, 1)}, tol=1e-2, precision="float32")
    for name in ("f.onnx", "f.safetensors"):
        pn.save(built, tmp_path / name)
        assert "float32" in pn.bounds(tmp_path / name).covers
    with pytest.raises(pn.ProvenetError, match="must be model"):
        pn.bounds(built, arithmetic="float32")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("arithmetic", ["model", "exact"])
def test_no_method_is_looser_than_intervals_on_the_operators(method, arithmetic):
    rng, g = np.random.default_rng(3), Builder(["batch", 1, 4, 4])
    kernel, weight = rng.normal(size=(1, 1, 1, 1)).astype(np.float32), rng.normal(size=(4, 3)).astype(np.float32)
    pooled = g.MaxPool(g.Clip(g.Conv("x", kernel), -0.5, 1.0), kernel_shape=[2, 2], strides=[2, 2])
    g.Min(g.Max(g.MatMul(g.Flatten(pooled), weight), np.array([-0.25, -9, 0])), np.array([9, 0.125, 0.5]))
    ends = np.stack([-0.5 * weight, weight])
    least, most = (np.clip(each.sum(axis=0), [-0.25, -9, 0], [9, 0.125, 0.5]) for each in (ends.min(0), ends.max(0)))
    found = pn.bounds(g.model(), on=(-50, 50), method=method, arithmetic=arithmetic)
    assert (found.lower > least - 1e-5).all() and (found.upper < most + 1e-5).all()


@pytest.mark.parametrize("method", ["global", "local", "intervals", "crown", "branch"])
def test_a_radius_ends_where_the_runtime_ties(method):
    """The first class wins by x, but in float32 that is lost below half an ulp of 4096, and more so further out."""
    g = Builder(["batch", 1])
    g.Gemm("x", np.array([[1.0, 0.0]]), np.array([4096.0, 4096.0]))
    tie = 2.0**-12
    assert not np.diff(run(g.model(), [[tie]])).any()
    own, exact = (pn.robustness(g.model(), [[0.01]], method=method, arithmetic=each) for each in ("model", "exact"))
    assert 0.007 < own.lower[0] < 0.01 - tie < exact.lower[0]
    assert (np.diff(run(g.model(), own.examples)) > 0).all() and "float32" in own.certificate().quantity


def test_a_radius_from_a_lipschitz_constant_covers_rounding_that_grows_on_the_ball():
    """Far from the point, two large terms cancel and swamp the margin, which is 1 everywhere in exact arithmetic."""
    g = Builder(["batch", 1])
    g.Gemm(g.Relu(g.MatMul("x", np.ones((1, 1)))), np.array([[1.0, 1.0]]), np.array([1.0, 0.0]))
    assert not np.diff(run(g.model(), [[2.0**25]])).any()
    for method in ("global", "local"):
        assert pn.robustness(g.model(), [[1.0]], method=method, max_radius=1e9).lower[0] < 2.0**25


def test_an_audit_covers_the_runtime_and_says_so(tmp_path):
    g = Builder(["batch", 1])
    g.Add(g.Relu(g.Add("x", 1000.0)), -1000.0)
    own, exact = (pn.audit(g.model(), on=(0, 0.1), budget=5, arithmetic=each) for each in ("model", "exact"))
    reached = run(g.model(), [[0.1], [0.099999], [0.0]])
    assert own.range[0].lower <= reached.min() and reached.max() <= own.range[0].upper < 0.1005
    assert exact.range[0].upper < 0.1 + 1e-9 < own.range[0].upper - 1e-5
    assert "float32" in own.to_json()["covers"] and "float32" in str(own) and "float32" not in str(exact)
    assert "float32" not in repr(own.lipschitz)


def test_a_classifier_is_audited_by_its_logits_and_a_graph_without_layers():
    rng = np.random.default_rng(0)
    g, logits = perceptron(rng, [2, 6, 3], scale=3.0)
    g.Softmax(logits)
    x = rng.uniform(-1, 1, (40, 2))
    found = pn.audit(g.model(), on=(-1, 1), data=(x, run(g.model(), x)[0].argmax(axis=1)), budget=10)
    assert "its logits" in str(found) and found.robustness.correct.all() and not found.skipped
    assert min(each.lower for each in found.range) < 0 and "exp(z)" in " ".join(found.robustness.assumptions)
    g, sums = perceptron(rng, [2, 2])
    g.Mul(sums, "x")
    found = pn.audit(g.model(), on=(-1, 1), budget=5)
    assert (run(g.model(), x) <= [each.upper for each in found.range]).all() and "layers" in found.skipped["regions"]
    assert "a graph" in str(found) and found.to_json()["network"]["depth"] is None


@pytest.mark.parametrize(
    ("ending", "least", "most"),
    [
        (lambda g, z: g.HardSigmoid(z), 0, 1),
        (lambda g, z: g.Abs(g.Clip(z, -2.0, 1.0)), 0, 2),
        (lambda g, z: g.PRelu(g.Clip(z, -2.0, 1.0), np.full(4, 0.25)), -0.5, 1),
        (lambda g, z: g.Max(g.Tanh(z), g.Clip(g.Neg(z), -0.5, 0.5)), -0.5, 1),
        (lambda g, z: g.ReduceMin(g.Clip(z, -1.0, 1.0), axes=[1]), -1, 1),
        (lambda g, z: g.GlobalMaxPool(g.Reshape(g.Sigmoid(z), np.array([-1, 1, 2, 2]))), 0, 1),
        (lambda g, z: g.GlobalAveragePool(g.Reshape(g.Clip(z, 0.0, 6.0), np.array([-1, 1, 2, 2]))), 0, 6),
        (lambda g, z: g.Softmax(z), 0, 1),
    ],
)
def test_the_range_of_a_last_operator_limits_bounds_and_verdicts(ending, least, most):
    g, sums = perceptron(np.random.default_rng(0), [12, 16, 4], scale=3.0)
    ending(g, sums)
    model = pn.load(g.model())
    for method in ("intervals", "crown"):
        found = pn.bounds(model, on=(-2, 2), method=method)
        assert (found.lower > least - 1e-5).all() and (found.upper < most + 1e-5).all()
    beyond = case([(-2, 2)] * 12, model.outputs, f"(or (>= Y_0 {most + 0.001}) (<= Y_0 {least - 0.001}))")
    verdict = pn.verify(model, beyond)
    assert (verdict.result, verdict.branches) == ("unsat", 0)
