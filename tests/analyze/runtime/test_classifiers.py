"""A final Softmax stays in the model, in all that is done with a classifier."""

import csv
import json

import numpy as np
import onnx
import pytest
from analyze.runtime.runtimes import case, perceptron, run
from click.testing import CliRunner
from formats.sample_graphs import Builder

import provenet as pn
from provenet.cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")


def classifier(dtype=np.float32, ending="Softmax"):
    g, logits = perceptron(np.random.default_rng(0), [2, 6, 3], dtype=dtype, scale=3.0)
    getattr(g, ending)(logits)
    return g.model()


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def files(tmp_path):
    """The model, and a table of points with its own answers."""
    onnx.save(classifier(), model := tmp_path / "model.onnx")
    x = np.random.default_rng(1).uniform(-1, 1, (60, 2)).round(3)
    rows = np.column_stack([x, run(classifier(), x)[0].argmax(axis=1)])
    np.savetxt(table := tmp_path / "data.csv", rows, "%g", ",", header="a,b,kind", comments="")
    np.save(tmp_path / "points.npy", x)
    return model, table, x


def test_eval_and_saved_copies_give_the_probabilities(files, tmp_path):
    model, _, x = files
    for copy in (tmp_path / "copy.onnx", tmp_path / "copy.safetensors"):
        pn.save(pn.load(model), copy)
        values = json.loads(invoke("eval", copy, tmp_path / "points.npy", "--json").stdout)["values"]
        assert np.abs(values - run(classifier(), x)).max() < 1e-6
    assert np.array_equal(run(onnx.load(tmp_path / "copy.onnx"), x), run(classifier(), x))
    logits = json.loads(invoke("eval", model, tmp_path / "points.npy", "--outputs", "logits", "--json").stdout)
    assert np.allclose(np.exp(logits["values"]) / np.exp(logits["values"]).sum(axis=1, keepdims=True), values)


def test_check_compares_the_probabilities():
    g = Builder(["batch", 1])
    g.Softmax(g.Gemm("x", np.array([[1.0, -1.0]])))
    wrong = pn.check(g.model(), ["x", "-x"], on={"x": (0, 0.25)}, tol=1e-3)
    assert wrong.lower > 0.375
    assert pn.check(g.model(), ["1/(1 + exp(-2*x))", "1/(1 + exp(2*x))"], on={"x": (0, 0.25)}, tol=1e-3).upper <= 1e-3


@pytest.mark.parametrize("norm", [1, 2, "inf"])
def test_the_lipschitz_constant_is_that_of_the_probabilities(norm):
    """They are sigmoid(6 x) and sigmoid(-6 x), with slopes of 3/2 at the origin."""
    g = Builder(["batch", 1])
    g.Softmax(g.Gemm("x", np.array([[3.0, -3.0]])))
    length = np.linalg.norm([1, 1], float(norm))
    for on in ((-1, 1), None):
        found = pn.lipschitz(g.model(), on, norm)
        assert 1.49 * length < found.lower <= 1.5 * length <= found.upper < 1.52 * length
    assert pn.lipschitz(pn.load(g.model(), outputs="logits"), (-1, 1), norm).lower == pytest.approx(3 * length)
    found = pn.lipschitz(classifier(ending="LogSoftmax"), (-1, 1), norm, method="norms")
    assert 0 < found.lower < found.upper < 20 * found.lower


def test_what_needs_layers_uses_the_logits_or_says_how_to_get_them(files):
    model, _, _ = files
    with pytest.warns(pn.ProvenetWarning, match="logits"):
        assert len(pn.regions(model, on=(-1, 1))) == len(pn.regions(pn.load(model, outputs="logits"), on=(-1, 1)))
    loaded = pn.load(model)
    for refused in (
        lambda: pn.lipschitz(model, (-1, 1), method="regions"),
        lambda: pn.analyze.adversarial_example(loaded, [0, 0], 0.1),
        lambda: loaded.depth,
        lambda: loaded + loaded,
    ):
        with pytest.raises(pn.ProvenetError, match='outputs="logits"'):
            refused()


def test_an_audit_is_of_the_logits_unless_the_targets_are_amounts(files, tmp_path):
    model, table, x = files
    options = "--on", "-1:1", "--data", table, "--target", "kind", "--budget", 5
    record = json.loads(invoke("audit", model, *options, "--json", "-o", page := tmp_path / "report.html").stdout)
    assert record["logits"] and record["range"][0]["quantity"].startswith("logit 0") and not record["skipped"]
    assert record["generalization"]["measured"]["accuracy"] == 1
    assert all(words in page.read_text() for words in ("its logits", "float32 in any order", "TF32"))
    found = pn.audit(model, on=(-1, 1), data=(x, run(classifier(), x)[0]), budget=2)
    assert found.to_json()["generalization"]["measured"]["max_error"] < 1e-6 and not found.to_json()["logits"]
    assert all(each.lower > -1e-5 and each.upper < 1 + 1e-5 for each in found.range)


def test_points_that_rounding_may_turn_are_counted_apart(tmp_path):
    g = Builder(["batch", 1], dtype=np.float16)
    g.Softmax(g.Gemm("x", np.array([[1.0, 0.0]]), np.array([64.0, 64.0])))
    x = [[0.01], [-0.01], [2.0], [-2.0]]
    with pytest.warns(pn.ProvenetWarning, match="rounding may change the class of 1 of the 4 points"):
        found = pn.robustness(g.model(), x, [0, 0, 0, 0])
    assert found.too_close.tolist() == [True, False, False, False] and found.correct.tolist() == [0, 0, 1, 0]
    assert 0.01 < found.upper[0] < 1 and "TF32" in found.certificate().assumptions[-1]

    onnx.save(g.model(), model := tmp_path / "model.onnx")
    (table := tmp_path / "data.csv").write_text("x,kind\n0.01,0\n2,0\n-2,1\n")
    command = "robustness", model, "--data", table, "--target", "kind"
    assert "--arithmetic exact" in invoke(*command, "-o", radii := tmp_path / "radii.csv").stdout
    assert [row["correct"] for row in csv.DictReader(radii.read_text().splitlines())] == ["unknown", "yes", "yes"]
    own, exact = (json.loads(invoke(*command, "--json", "--arithmetic", each).stdout) for each in ("model", "exact"))
    assert (own["too_close"], own["rows"][0]["correct"], exact["accuracy"]) == (1, None, 1)
    assert "float16" in own["covers"] and "float16" not in exact["covers"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_two_classes_of_scikit_learn_are_a_sigmoid_and_one_minus_it(dtype):
    """The small probability is then lost altogether, where a Softmax would keep its digits."""
    mlp = pytest.importorskip("sklearn.neural_network").MLPClassifier((1,), "identity", max_iter=1)
    with pytest.warns(UserWarning, match="converged"):
        mlp.fit(np.array([[0], [1]], dtype), [0, 1])
    mlp.coefs_, mlp.intercepts_ = [np.ones((1, 1), dtype)] * 2, [np.zeros(1, dtype)] * 2
    x = np.linspace(-40, 40, 161, dtype=dtype)[:, None]
    found, y = pn.bounds(mlp, around=x, radius=0), mlp.predict_proba(x)
    assert y[-1, 0] == 0 and (found.lower <= y).all() and (y <= found.upper).all()
    assert pn.verify(mlp, case([(18, 20)], 2, "(<= Y_0 0)")).result == ("unknown" if dtype == np.float32 else "unsat")
