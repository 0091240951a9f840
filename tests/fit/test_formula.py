"""Fitted formulas and equations against mpmath and onnxruntime."""

import mpmath
import numpy as np
import onnxruntime
import pytest

import provenet as pn
from provenet.core.box import Box
from provenet.fit.roots import roots_at
from provenet.formula.parser import parse_equation

RNG = np.random.default_rng(0)


def fit(*arguments, **options):
    return pn.build(*arguments, method="fit", timeout=600, **options)


def truth(function, points):
    with mpmath.workdps(30):
        return np.array([float(function(*map(mpmath.mpf, point))) for point in points.tolist()])


def test_a_relative_bound_holds_over_decades_in_onnxruntime(tmp_path):
    built = fit("1e13*exp(-15000/T)", "300:800", rtol=1e-3, precision="float32")
    pn.save(built, tmp_path / "f.onnx")
    session, x = onnxruntime.InferenceSession(tmp_path / "f.onnx"), np.linspace(300, 800, 2001, dtype="f4")[:, None]
    values = session.run(None, {session.get_inputs()[0].name: x})[0][:, 0]
    worst = abs(values / truth(lambda t: 10**13 * mpmath.exp(-15000 / t), x) - 1).max()
    assert worst <= built.relative <= min(1e-3, 2 * worst + 1e-4)
    assert built.network.size <= 40
    assert pn.check(tmp_path / "f.onnx").upper == built.error.upper
    assert built.error.assumptions == ()


def test_each_output_has_its_own_tolerance():
    built = fit("a = sin(x); b = 100*exp(x)", "0:1", {"a": 1e-3}, rtol={"b": 0.02})
    x, (a, b) = np.linspace(0, 1, 500), built.outputs
    assert abs(built.network(x)[:, 0] - np.sin(x)).max() <= a.upper <= 1e-3
    assert abs(built.network(x)[:, 1] / (100 * np.exp(x)) - 1).max() <= b.relative <= 0.02
    assert (a.name, b.name, built.error.upper) == ("a", "b", b.upper)


def test_an_equation_is_fitted_by_default():
    built = pn.build("E - e*sin(E) = M", {"M": (0, 1), "e": (0, 0.5)}, 5e-3, solve={"E": (-1, 2)}, timeout=600)
    points = RNG.uniform(0, (1, 0.5), (100, 2))
    roots = truth(lambda m, e: mpmath.findroot(lambda x: x - e * mpmath.sin(x) - m, m), points)
    assert built.error.lower <= built.error.upper <= 5e-3
    assert built.error.upper / 3 <= abs(built.network(points)[:, 0] - roots).max() <= built.error.upper
    assert (built.method, built.network.output_names) == ("fit", ("E",))


def test_roots_are_found_to_their_last_digits():
    x = np.array([[1e-40], [0.3], [7.0], [2000.0]])
    single = roots_at(parse_equation("y^3 = x", "xy").outputs, x, Box((-1.0,), (10.0,), ("y",)))
    np.testing.assert_allclose(single[:, 0], [*np.cbrt(x[:3, 0]), np.nan], rtol=1e-15)
    equations = parse_equation("u*v = x; u = 2*v", "xuv").outputs
    pair = roots_at(equations, x[1:3], Box((0.1, 0.1), (10.0, 10.0), ("u", "v")))
    np.testing.assert_allclose(pair, np.sqrt(x[1:3] / 2) * [2, 1], rtol=1e-10)


def test_a_side_and_a_shape_hold():
    built = fit("tanh(x)", "-6:6", 1e-3, side="above", shape="increasing")
    x = np.linspace(-6, 6, 4001)
    values = built.network(x)[:, 0]
    assert 0 <= (values - np.tanh(x)).min() <= (values - np.tanh(x)).max() <= built.error.upper <= 1e-3
    assert (np.diff(values) > 0).all()


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_another_activation_is_the_only_one(activation):
    network = fit("log(x)", "1:20", 0.05, activation=activation).network
    assert {layer.activation.name for layer in network.layers[:-1]} == {activation}
    assert not any(layer.identity.any() for layer in network.layers)


def test_a_spike_that_the_samples_miss_is_fitted_or_refused_with_its_height():
    with pytest.raises(pn.ToleranceError) as refused:
        pn.build("exp(-1e14*(x - 0.3)^2)", "0:1", 0.1, method="fit", timeout=1.5)
    assert refused.value.attainable >= 0.1


@pytest.mark.parametrize(
    ("formula", "options", "error", "words"),
    [
        ("1/x", {}, pn.DomainError, "x = 0"),
        ("x", {"rtol": 1e-3}, pn.ToleranceError, "add `tol=`"),
        ("x", {"where": "x > 2"}, pn.DomainError, "empty"),
        ("y^2 = x + 2", {"solve": "y=-3:3"}, pn.DomainError, "root"),
        ("y = x", {"solve": "-3:3"}, pn.ProvenetError, "name each unknown"),
        ("y = x", {"solve": ["y=-3:3", "z=0:1"]}, pn.ProvenetError, "one equation for each"),
        ("x^2 = 1", {"solve": "x=0:3"}, pn.ProvenetError, "in both"),
        ("x", {"activation": "gelu"}, pn.ProvenetError, "isru, tanh, relu"),
        ("x", {"seed": -1}, pn.ProvenetError, "seed"),
        ("x^2", {"shape": "increasing", "tol": 0.01}, pn.ToleranceError, "increasing in x"),
    ],
)
def test_a_hopeless_request_is_refused_before_any_training(formula, options, error, words, monkeypatch):
    monkeypatch.delattr("provenet.fit.search.smallest._Search")
    with pytest.raises(error, match=words):
        fit(formula, "x=-1:1", **options)
