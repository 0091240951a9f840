import subprocess
import sys

import numpy as np
import pandas
import pytest
from scipy import sparse

import provenet as pn
from provenet.formats.tables.idx import read_idx
from provenet.learn import DivergenceError, Parameters, Risk, initialise, minimise
from provenet.learn.optimisers import GradientDescent, Nesterov
from provenet.learn.training.planning import RULES
from provenet.network import Conv, Layer
from provenet.workflows.train.data import Examples
from provenet.workflows.train.rows import split

pytestmark = pytest.mark.filterwarnings("error::provenet.ProvenetWarning", "error::RuntimeWarning")

X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
Y = np.sin(3 * X[:, 0]) * X[:, 1]
KINDS = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
QUICK = {"hidden": (16,), "epochs": 40}


def bars(count):
    """Noisy images with one bright row or column."""
    random = np.random.default_rng(0)
    images, upright = random.integers(0, 80, (count, 8, 8), dtype=np.uint8), random.random(count) < 0.5
    images[np.arange(count), random.integers(1, 7, size=count)] += 150
    return np.where(upright[:, None, None], images.swapaxes(1, 2), images), upright


def test_the_defaults_fit_data_in_any_units(tmp_path):
    x, y = X * [1e-6, 1e4] + [1, 1e9], 1e7 * Y - 3e9
    fitted = pn.train(x, y)
    assert fitted.held_out["r2"].lower > 0.998 and fitted.held_out["rmse"].basis == "measured"
    assert fitted.rows == {"training": 160, "held_out": 40, "test": 0, "sampled": 160}
    assert fitted.held_out["rmse"].upper ** 2 == pytest.approx(fitted.history.held_out.min(), rel=1e-5)
    assert fitted.history.best == fitted.history.held_out.argmin()
    pn.save(fitted, tmp_path / "model.onnx")
    assert np.array_equal(pn.load(tmp_path / "model.onnx")(x), fitted(x))


def test_the_defaults_do_not_learn_noise_by_heart():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 8))
    fitted = pn.train(x, x[:, 0] + 0.5 * random.normal(size=400))
    fresh = random.normal(size=(1000, 8))
    assert np.std(fitted(fresh)[:, 0] - fresh[:, 0]) < 0.25
    assert fitted.settings["weight_decay"] > 0


@pytest.mark.parametrize("optimiser", RULES)
def test_every_optimiser_finds_its_own_step(optimiser):
    fitted = pn.train(X, Y, hidden=(32, 32), optimiser=optimiser, epochs=400 if optimiser == "gd" else 130)
    assert fitted.held_out["r2"].lower > 0.8


def test_a_seed_fixes_the_run_and_the_split():
    first, again, other = (pn.train(X, Y, seed=seed, **QUICK) for seed in (1, 1, 2))
    assert first.network == again.network != other.network


def test_names_travel_and_columns_are_matched():
    frame = pandas.DataFrame({"a": X[:, 0], "kind": KINDS, "b": X[:, 1]})
    mirrored = frame.assign(a=-frame.a, b=-frame.b)
    fitted = pn.train(frame, "kind", test=mirrored[["kind", "b", "a"]][KINDS == "same"], hidden=32, epochs=100)
    assert (fitted.network.input_names, fitted.network.output_names) == (("a", "b"), ("opposite", "same"))
    right = fitted.classify(mirrored[["b", "kind", "a"]]) == KINDS
    assert right.mean() > 0.95 and fitted.test["accuracy"].lower == pytest.approx(right[KINDS == "same"].mean())
    assert pn.train(frame[["a", "b"]], frame["kind"], hidden=32, epochs=100).network == fitted.network

    further = pn.train(frame[["b", "a", "kind"]], "kind", start=fitted, epochs=40)
    assert further.history.held_out[0] == pytest.approx(fitted.held_out["cross_entropy"].upper)


def test_whole_numbers_are_classes_only_if_they_count_from_zero():
    y = np.digitize(Y, [-0.2, 0.2])
    with pytest.warns(pn.ProvenetWarning, match="taken as classes"):
        assert pn.train(X, y, **QUICK).classes == ("0", "1", "2")
    with pytest.warns(pn.ProvenetWarning, match="taken as amounts"):
        assert pn.train(X, y + 5, **QUICK).classes is None
    assert pn.train(X, y + 5.0, labels=True, **QUICK).classes == ("5", "6", "7")
    assert pn.train(X, y, labels=False, **QUICK).network.outputs == 1


def test_a_rare_class_stays_in_training_and_a_tiny_table_is_all_used():
    y = np.repeat([0, 1, 2], [100, 1, 99])
    for share in (0.2, 0.9):
        training, held_out = split(Examples("", X, y, (2,), classes=("a", "b", "c")), share, np.random.default_rng(0))
        assert np.bincount(held_out.y) == pytest.approx([100 * share, 0, 99 * share], abs=1) and 1 in training.y
    xor = pn.train([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], epochs=300)
    assert not xor.held_out and xor.training["max_error"].upper < 1e-3


def test_constant_columns_have_no_say():
    x, y = np.c_[X, np.full(200, 0.1)], np.c_[Y, 1e6 * X[:, 0], np.full(200, 7.3)]
    fitted = pn.train(x, y, **QUICK)
    assert np.array_equal(fitted(x), fitted(x + np.array([0, 0, 50]))) and (fitted(x)[:, 2] == 7.3).all()


def test_without_scaling_it_is_the_plain_rule():
    net = initialise([2, 8, 1], "ntk", activation="tanh")
    for rule in (GradientDescent(0.05), Nesterov(0.02, 0.5)):
        risk = Risk(net, X, Y)
        fitted = pn.train(X, Y, start=net, optimiser=rule, batch=200, epochs=30, holdout=0, scale=False)
        path = minimise(risk, risk.parameters.vector, rule, 30)
        np.testing.assert_allclose(fitted.history.training, [risk(w) for w in path])
        np.testing.assert_allclose(Parameters(fitted.network).vector, path[-1])


def test_sparsity_sharing_and_frozen_layers_survive():
    random = np.random.default_rng(0)
    pattern, middle = sparse.csr_array([[1.0, 0], [0, 2], [-1, 1], [1, 0]]), random.normal(size=(5, 4))
    middle[1, 1] = middle[0, 0]
    pairs = [(pattern, random.normal(size=4)), (middle, None), (random.normal(size=(1, 5)), None)]
    net = pn.Network.from_arrays(pairs, "tanh", shared=[[(1, 0, 0), (1, 1, 1)]])
    fitted = pn.train(X + 3, Y, start=net, frozen=[-1], epochs=150, holdout=0)
    first, _, last = fitted.network.layers
    assert last == net.layers[2] and fitted.network.shared == net.shared
    assert np.array_equal(first.weight.to_dense() != 0, pattern.toarray() != 0) and first.weight != net.layers[0].weight
    assert fitted.history.training[0] == pytest.approx(np.mean((net(X + 3)[:, 0] - Y) ** 2))


@pytest.mark.parametrize(
    ("y", "options", "theorem"),
    [
        (Y + X[:, 0], {"hidden": ()}, "Theorem 10.17"),
        (np.c_[Y, X], {"hidden": 30, "frozen": [0], "step": 1e-3}, "Theorem 10.14"),
        (KINDS, {"hidden": 30, "frozen": [0], "weight_decay": 0.1}, "Theorem 10.17"),
        (KINDS, {"hidden": 30, "frozen": [0]}, None),
    ],
)
def test_a_model_that_is_linear_in_its_parameters_gets_a_bound(y, options, theorem):
    history = pn.train(X, y, optimiser="gd", epochs=10, holdout=0, **options).history
    assert history.theorem == theorem
    if theorem:
        assert (history.training <= history.bound * (1 + 1e-12)).all() and history.bound[-1] < history.bound[0]


def test_divergence_names_the_step_and_a_cause():
    with pytest.raises(DivergenceError, match=r"diverged at step \d.*step size 50 is too large.*not scaled") as caught:
        pn.train(X, Y, optimiser="sgd", step=50, scale=False)
    assert caught.value.result is None
    with pytest.raises(DivergenceError) as caught:
        pn.train(X, Y, optimiser=GradientDescent(lambda k: 0.05 if k < 150 else 100), hidden=16, epochs=99)
    assert 150 < caught.value.step < 160 and caught.value.result.held_out["r2"].lower > 0.3


@pytest.mark.parametrize("steps", [2, 150])
def test_an_interruption_keeps_the_best_so_far(steps):
    calls = iter(range(steps + 1, 0, -1))

    def progress(activity):
        if activity.startswith("Epoch") and next(calls) == 1:
            raise KeyboardInterrupt

    with pytest.warns(pn.ProvenetWarning, match=f"interrupted after {steps} steps"):
        fitted = pn.train(X, Y, step=0.003, progress=progress)
    assert fitted.history.ending == "interrupted" and fitted.history.best > 0
    assert fitted.held_out["rmse"].upper ** 2 == pytest.approx(fitted.history.held_out.min())


def test_an_interruption_while_measuring_loses_only_figures():
    def progress(activity):
        if "training row" in activity:
            raise KeyboardInterrupt

    with pytest.warns(pn.ProvenetWarning, match="interrupted"):
        fitted = pn.train(X, Y, progress=progress, **QUICK)
    assert fitted.network == pn.train(X, Y, **QUICK).network and fitted.held_out and not fitted.training


def test_a_run_that_learns_nothing_says_so():
    with pytest.warns(pn.ProvenetWarning, match="hardly better than a constant"):
        pn.train(X, Y, step=3, hidden=(4, 4), holdout=0, epochs=30)
    with pytest.warns(pn.ProvenetWarning, match="no epoch did better"):
        pn.train(X, Y, step=1e-300, **QUICK)


def test_convolutions_train_in_pytorch_and_come_back_as_a_network():
    pytest.importorskip("torch")
    images, upright = bars(200)
    fitted = pn.train(images, upright, conv=[4], hidden=(), epochs=30, test=(images[:50, ::-1], upright[:50]))
    assert isinstance(fitted.network.layers[0].weight, Conv) and fitted.network.size == 4 * 10 + 2 * 37
    assert fitted.settings["arithmetic"].startswith("PyTorch") and fitted.test["accuracy"].lower > 0.95
    assert fitted.held_out["cross_entropy"].upper == pytest.approx(fitted.history.held_out.min(), rel=1e-4)


def test_a_final_softmax_is_not_dropped_to_fit_amounts():
    nn = pytest.importorskip("torch").nn
    module, shares = nn.Sequential(nn.Linear(2, 2), nn.Softmax(1)), np.full((len(X), 2), 0.5)
    with pytest.raises(pn.ProvenetError, match=r"ends in a Softmax.*amounts"):
        pn.train(X, shares, start=module, epochs=1)
    assert pn.train(X, shares, start=pn.load(module, outputs="logits"), epochs=1).network.outputs == 2


def test_a_torch_module_is_a_start_and_is_left_alone():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn, (images, upright) = torch.nn, bars(200)
    module = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64, 2))
    x, before = torch.tensor(images / 255.0).float(), module[0].weight.clone()
    fitted = pn.train(x, upright, start=module, epochs=60, holdout=0, step=0.01)
    first = nn.functional.cross_entropy(module(x[:, None]), torch.tensor(upright).long()).item()
    assert fitted.history.training[0] == pytest.approx(first, rel=1e-5) and torch.equal(module[0].weight, before)
    assert fitted.training["accuracy"].lower > 0.95


def test_without_pytorch():
    script = """
import sys
sys.modules["torch"] = None
import numpy as np, provenet as pn
x = np.random.default_rng(0).normal(size=(30, 6, 6))
print(pn.train(x, x[:, 2, 2], conv=[2], epochs=20, holdout=0).settings["arithmetic"])
pn.train(x, x[:, 0], device="cuda")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "NumPy in float64\n" and "without PyTorch" in done.stderr
    assert "the device 'cuda' needs PyTorch; install it" in done.stderr.splitlines()[-1]


def test_mnist(data):
    images = data / "mnist" / "t10k-images-idx3-ubyte.gz"
    fitted = pn.train(images, hidden=32, epochs=3)
    assert fitted.classes == tuple("0123456789") and fitted.held_out["accuracy"].lower > 0.9
    assert fitted.classify(read_idx(images)[:3]).tolist() == ["7", "2", "1"]


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[1:], {}, "200 points"),
        (X, None, {}, "give y"),
        ([], [], {}, "a row for each point"),
        (np.where(X > 0.99, np.nan, X), Y, {}, "NaN or infinity, first in row"),
        (X, np.where(Y > 0.5, np.inf, Y), {}, "targets hold NaN"),
        (X * 1e200, Y, {}, "change its unit"),
        (X, [f"id{row}" for row in range(200)], {}, "most occur once"),
        (pandas.DataFrame({"a": Y, "kind": KINDS}), Y, {}, "'kind' do not hold numbers"),
        (X, Y, {"epochs": 10**400}, "limit"),
        (X, ["a"] * 200, {}, "needs two"),
        (X, [None, *KINDS[1:]], {}, "none may be missing"),
        (X, Y, {"hidden": (0,)}, "at least 1"),
        (X, Y, {"hidden": "64,64"}, "whole number"),
        (X, Y, {"hidden": (10**6, 10**6)}, "parameters"),
        (X, Y, {"hidden": [1] * 20_000}, "layers"),
        (X, Y, {"conv": [4]}, "too small"),
        (np.ones((2, 8, 8)), [1, 2], {"conv": [10**10]}, "limit"),
        (X, Y, {"activation": "heaviside"}, "no gradient"),
        (X, Y, {"optimiser": "lion"}, "choose from adam"),
        (X, Y, {"optimiser": "gd", "batch": 5}, "sgd"),
        (X, Y, {"optimiser": Nesterov(1), "step": 1}, "its own step"),
        (X, Y, {"step": -1}, "positive"),
        (X, Y, {"epochs": 0}, "at least 1"),
        (X, Y, {"holdout": 1}, "less than 1"),
        (X, Y, {"seed": -1}, "seed"),
        (X, Y, {"frozen": [0, 1, 2]}, "nothing to train"),
        (X, Y, {"test": (X[:, :1], Y)}, "as many inputs"),
        (X, KINDS, {"test": (X, ["new"] * 200)}, "has the class 'new'"),
        (X, Y, {"start": initialise([3, 1])}, "takes 3 inputs"),
        (X, Y, {"start": initialise([2, 3])}, "3 output"),
        (X, Y, {"start": pn.Network([Layer([[1, 1]], None, "identity")]), "hidden": 3}, "its own layers"),
    ],
)
def test_refusals(x, y, options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.train(x, y, **options)
