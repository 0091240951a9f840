"""Fitted formulas and equations against mpmath and onnxruntime."""

from dataclasses import replace
from unittest.mock import Mock

import mpmath
import numpy as np
import onnxruntime
import pytest

import provenet as pn
from provenet.construct.claims.kinds import claim_of
from provenet.core.box import Box
from provenet.core.threads import using_cores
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


def test_relus_follow_an_input_over_decades(monkeypatch):
    monkeypatch.setattr("provenet.fit.search.race._LARGEST", 100)
    built = fit("log(x)", "1e-4:1e4", 0.1, activation="relu", precision="float32")
    x = np.geomspace(1e-4, 1e4, 2000)
    assert abs(built.network(x)[:, 0] - np.log(x)).max() <= built.error.upper <= 0.1
    assert {layer.activation.name for layer in built.network.layers[:-1]} == {"relu"} and built.network.size < 120


def test_heron_is_followed_down_to_flat_triangles():
    on, where = {"a": (1, 2), "b": (1, 2), "c": (1, 3)}, "a + b >= c"
    built = fit("s = (a + b + c)/2; sqrt(s*(s - a)*(s - b)*(s - c))", on, 0.05, where=where)
    a, b = RNG.integers(64, 96, (2, 300)) / 64
    points = np.column_stack([a, b, a + b - np.append(np.zeros(100), 10 ** RNG.uniform(-6, 0, 200))])
    areas = truth(lambda a, b, c: mpmath.sqrt(4 * a * a * b * b - (a * a + b * b - c * c) ** 2) / 4, points)
    assert built.error.upper / 4 <= abs(built.network(points)[:, 0] - areas).max() <= built.error.upper <= 0.05
    assert built.network.size <= 40 and not built.error.assumptions


def test_a_root_may_end_where_float32_has_no_number():
    assert fit("sqrt(0.1 - x)", "0:0.1", 0.01, precision="float32").network.size == 3


def test_a_removable_singularity_along_a_line_and_a_small_jump():
    built = fit("(a - b)/log(a/b) + where(a > 7, 0.01, 0)", ["a=5:10", "b=5:10"], 0.05)
    x = np.linspace(5, 10, 101)
    assert abs(built.network(np.column_stack([x, x]))[:, 0] - x - 0.01 * (x > 7)).max() <= built.error.upper <= 0.05


def test_a_part_of_the_formula_may_overflow():
    built, x = fit("1/(1 + exp(50*(30 - x)))", "0:60", 0.02), np.linspace(29, 31, 2001)
    assert abs(built.network(x)[:, 0] - 1 / (1 + np.exp(50 * (30 - x)))).max() <= built.error.upper <= 0.02


def test_an_impossible_shape_is_refused_with_a_constants_tolerance():
    with pytest.raises(pn.ToleranceError, match="not decreasing") as refused:
        pn.build("exp(x)", "0:1", rtol=1e-3, shape="decreasing")
    assert refused.value.attainable == 0.47
    assert fit("exp(x)", "0:1", rtol=0.47, shape="decreasing").relative >= np.tanh(0.5)


@pytest.mark.parametrize("method", ["fit", "compile"])
def test_a_list_of_names_cannot_swap_the_outputs(method):
    network = pn.build("p = x; q = 5 - x", "0:1", 0.1, method=method).network
    proof = replace(network.proof, trace=network.proof.trace | {"names": {"inputs": ["x"], "outputs": ["q", "p"]}})
    with pytest.raises(pn.CheckError, match="names"):
        pn.check(replace(network, output_names=("q", "p"), proof=proof))


def test_no_relative_error_is_claimed_beside_an_absolute_one():
    built = fit("x", "-1:1", 0.01, rtol=1e-3)
    assert built.relative is None and "relative" not in claim_of(built.network).findings().json
    assert built.outputs[0].relative > 0


def test_a_branch_that_is_not_read_may_have_no_value():
    assert pn.check(pn.Network.from_arrays([([[1]], [0.5])]), "k = 0; where(x > 2, log(k), x)", "x=0:1").upper < 0.51
    assert fit("where(y > 1, 1/y, 1) = x*y", "x=2:3", 0.1, solve="y=0:2").error.upper <= 0.1


def test_a_jump_just_outside_a_range_is_named():
    with pytest.raises(pn.LimitError, match="move that end inward"):
        fit("where(x >= 0.3, x, 5)", "0.3:1", 0.01)


def test_the_file_is_the_same_on_any_number_of_cores(tmp_path, monkeypatch):
    monkeypatch.setattr("provenet.fit.proof.comparison.batch_for", lambda network: 1)
    monkeypatch.setattr("provenet.fit.search.crew.SMALL_BODY", 0)
    for cores in (1, 3):
        with using_cores(cores):
            pn.save(fit("sin(3*x)", "0:2", 0.02), tmp_path / f"{cores}.onnx")
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "3.onnx").read_bytes()


@pytest.mark.parametrize(("formula", "tol", "half_range"), [("0.35 + sin(9*x)*0.15", 1e-3, 0.15), ("x^3", 1e-200, 0.5)])
def test_with_no_time_the_refusal_names_a_constants_tolerance(formula, tol, half_range, monkeypatch):
    monkeypatch.setattr("provenet.fit.search.smallest._FOR_TRAINING", 0.0)
    with pytest.raises(pn.ToleranceError, match="time ran out") as refused:
        fit(formula, "0:1", tol)
    assert half_range <= refused.value.attainable <= 1.1 * half_range
    assert fit(formula, "0:1", refused.value.attainable).network.size == 1


@pytest.mark.parametrize(("formula", "tol"), [("sin(x)", 1e-16), ("sin(1/x)", 1e-6)])
def test_what_the_compiler_refuses_is_not_fitted_without_a_chance(formula, tol, monkeypatch):
    monkeypatch.delattr("provenet.fit.search.smallest._Search")
    monkeypatch.setattr("provenet.workflows.build.from_formula._compiled", Mock(side_effect=pn.ToleranceError("floor")))
    with pytest.raises(pn.ToleranceError, match=r"floor|too fine|swings"):
        pn.build(formula, "1e-9:1", tol)


@pytest.mark.parametrize(
    ("formula", "options", "error", "words"),
    [
        ("1/x", {}, pn.DomainError, "x = 0"),
        ("x", {"rtol": 1e-3}, pn.ToleranceError, "add `tol=`"),
        ("where(x > 0.25, 1, 0)", {"tol": 0.4}, pn.ToleranceError, "jumps by 1 at x = 0.25"),
        ("where(x > 0.25, 1, 0)", {"tol": 0.9, "side": "above"}, pn.ToleranceError, "jumps by 1 at x = 0.25"),
        ("exp(800*x)", {}, pn.LimitError, "at x = 1: it is too large"),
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
