"""Rounding is covered whatever a model comes from, and wherever it goes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from analyze.runtime.runtimes import case, perceptron, run
from formats.sample_graphs import Builder

import provenet as pn

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")


def copies(model, folder):
    """The loaded model, and what comes back from a pickle and from both kinds of file."""
    loaded = pn.load(model)
    yield from (loaded, pickle.loads(pickle.dumps(loaded)))
    for name in ("copy.onnx", "copy.safetensors"):
        pn.save(loaded, folder / name)
        yield folder / name


def assert_covers(model, points, outputs, folder):
    """The exact bounds miss some output, and those of each copy are the same and miss none."""
    exact, first = (pn.bounds(model, around=points, radius=0, arithmetic=each) for each in ("exact", "model"))
    assert ((outputs < exact.lower) | (outputs > exact.upper)).any()
    assert (first.lower <= outputs).all() and (outputs <= first.upper).all()
    for copy in copies(model, folder):
        found = pn.bounds(copy, around=points, radius=0)
        assert np.array_equal(found.upper, first.upper) and found.covers == first.covers
    return first


def test_an_onnx_model_and_its_copies(tmp_path):
    rng = np.random.default_rng(0)
    model, points = perceptron(rng, [3, 8, 2])[0].model(), rng.normal(size=(20, 3))
    assert_covers(model, points, run(model, points), tmp_path)


@pytest.mark.parametrize("first", ["Clip", "Abs", "Relu", "Max", "MaxPool", "Identity"])
def test_the_rounding_of_the_inputs_is_covered_before_an_exact_operator(first, tmp_path):
    g = Builder(["batch", 1, 2])
    others, options = (
        {"Clip": [-0.5, 0.5], "Max": [0.25]}.get(first, []),
        {"kernel_shape": [2]} if first == "MaxPool" else {},
    )
    getattr(g, first)("x", *others, **options)
    points = np.random.default_rng(0).uniform(0.3, 0.4, (10, 2))
    assert_covers(g.model(), points, run(g.model(), points), tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.filterwarnings("ignore:.*converged")
def test_a_scikit_learn_pipeline_on_raw_columns(dtype, tmp_path):
    pytest.importorskip("sklearn")
    from sklearn import neural_network, pipeline, preprocessing

    x = np.random.default_rng(0).normal([101325, 0.5], [0.7, 0.1], (40, 2)).astype(dtype)
    mlp = neural_network.MLPRegressor(hidden_layer_sizes=(5,), max_iter=3, random_state=0)
    model = pipeline.make_pipeline(preprocessing.MinMaxScaler(), mlp).fit(x, x[:, 1])
    outputs = model.predict(x)[:, None]
    found = pn.bounds(model, around=x, radius=0)
    assert (found.lower <= outputs).all() and (outputs <= found.upper).all() and dtype.__name__ in found.covers
    if dtype == np.float32:
        assert_covers(model, x, outputs, tmp_path)


class TestPyTorch:
    """Each case holds in exact arithmetic, and the module breaks it."""

    @pytest.fixture
    def torch(self):
        torch = pytest.importorskip("torch")
        torch.manual_seed(0)
        return torch

    @staticmethod
    def assert_breaks_what_holds_exactly(module, points, limit):
        box = list(zip(points.min(0).values.tolist(), points.max(0).values.tolist(), strict=True))
        assert module.eval()(points).max().item() >= limit
        loaded, prop = pn.load(module, input_shape=points.shape[1:]), case(box, 1, f"(>= Y_0 {limit:.12f})")
        assert [pn.verify(loaded, prop, arithmetic=each).result for each in ("model", "exact")] == ["unknown", "unsat"]

    def test_a_relu_clamp(self, torch):
        class Clamp(torch.nn.Module):
            def forward(self, x):
                return 7 * x - torch.relu(7 * x - 0.3)

        self.assert_breaks_what_holds_exactly(Clamp(), torch.linspace(0, 1, 100)[:, None], 0.3000001)

    def test_batch_normalisation_of_raw_columns(self, torch):
        module, points = torch.nn.BatchNorm1d(1), torch.linspace(101324, 101326, 9)[:, None]
        module.running_mean[:], module.running_var[:] = 101325, 0.45
        exact = 1 / (module.running_var.item() + module.eps) ** 0.5
        # Whether the upper or the lower end overshoots depends on the processor.
        if module.eval()(points).max().item() < exact + 1e-4:
            module.weight.data.neg_()
        self.assert_breaks_what_holds_exactly(module, points, exact + 1e-4)

    def test_a_sigmoid_that_reaches_one(self, torch):
        self.assert_breaks_what_holds_exactly(torch.nn.Sigmoid(), torch.tensor([[-20.0], [20.0]]), 1)

    def test_a_float16_module_and_its_copies(self, torch, tmp_path):
        module = torch.nn.Sequential(torch.nn.Linear(16, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3)).half()
        images = torch.rand(50, 16).half()
        found = assert_covers(module, images.double().numpy(), module(images).detach().double().numpy(), tmp_path)
        assert "float16" in found.covers and (found.upper - found.lower).max() < 0.1


@pytest.mark.parametrize("ending", ["Identity", "Softmax"])
def test_jobs_cover_the_same_rounding(ending):
    """A job travels as bytes to any executor."""
    g = Builder(["batch", 1])
    getattr(g, ending)(g.Gemm("x", np.array([[1.0, 0.0]]), np.array([4096.0, 4096.0])))
    model = pn.load(g.model())
    prop = case([(0.0001, 1)], 2, "(>= Y_1 Y_0)")
    with ThreadPoolExecutor(1) as pool:
        for arithmetic, result in (("model", "unknown"), ("exact", "unsat")):
            here, there = (
                pn.robustness(model, [[0.01]], arithmetic=arithmetic, executor=each) for each in (None, pool)
            )
            assert here.lower == there.lower and (there.lower[0] < 0.01 - 2.0**-12) == (arithmetic == "model")
            (verdict,) = pn.verify_all([(model, prop)], arithmetic=arithmetic, executor=pool)
            assert verdict.result == result and ("float32" in verdict.covers) == (arithmetic == "model")
