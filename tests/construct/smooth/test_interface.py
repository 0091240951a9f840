import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from construct.smooth.truth import LINE, SQUARE

import provenet as pn
from provenet import construct
from provenet.cli import main
from provenet.construct.claims.theorem import prover
from provenet.construct.smooth.recipe import recipe_from_json, recipe_to_json
from provenet.construct.targets.target import read_target
from provenet.network import Layer

METHODS = ["shallow", "spline", "grid", "taylor", "analytic", "cached"]
SAVED = Path(__file__).parent / "saved"

# A file of each lies in saved/, and must pass `check` in every release.
EXAMPLES = {
    "analytic": lambda: construct.analytic_network("sin(x)*exp(y)", SQUARE, 1e-2),
    "b_spline": lambda: construct.b_spline(2, SQUARE, level=1, shift=-0.5),
    "cached": lambda: construct.cached_network("abs(sin(9*x))/9", LINE, cells=12),
    "grid": lambda: construct.grid_network("sqrt(x) + sin(y)*z", SQUARE | {"z": (0, 1)}, cells=2),
    "identity": lambda: construct.approximate_identity(SQUARE, 1e-4, activation="gelu", depth=3),
    "monomial": lambda: construct.approximate_monomial(3, LINE, 1e-2, activation="sigmoid"),
    "shallow_leaky": lambda: construct.shallow_network("sin(x)*y", SQUARE, 0.1, activation="leaky_relu", depth=2),
    "shallow_step": lambda: construct.shallow_network("exp(x)", LINE, 0.1, activation="heaviside", depth=2),
    "shallow_tanh": lambda: construct.shallow_network("exp(x)", LINE, 1e-4, activation="tanh", depth=3),
    "spline": lambda: construct.spline_network("sin(x)*exp(y)", SQUARE, cells=3, order=4),
    "taylor": lambda: construct.taylor_network("sin(x)*exp(y)", SQUARE, cells=3, order=2),
}


@cache
def saved(name):
    return pn.load(SAVED / f"{name}_version1.safetensors")


def restated(network, **changes):
    return replace(network, proof=replace(network.proof, certificate=replace(network.certificate, **changes)))


def retraced(network, **changes):
    return replace(network, proof=replace(network.proof, trace=network.proof.trace | changes))


@pytest.mark.parametrize("name", EXAMPLES)
def test_saved_and_new_networks_pass(name):
    for network in (saved(name), EXAMPLES[name]()):
        assert 0.7 * network.certificate.upper < pn.check(network).upper <= network.certificate.upper


@pytest.mark.parametrize("name", EXAMPLES)
def test_check_fails_on_an_altered_weight_or_claim(name):
    network, stated = saved(name), saved(name).certificate
    weight = network.layers[-1].weight.to_csr()
    weight.data = np.append(np.nextafter(weight.data[0], np.inf), weight.data[1:])
    altered = replace(network, layers=[*network.layers[:-1], Layer(weight, network.layers[-1].bias, "identity")])
    halved = {part: getattr(stated, part) / 2 for part in ("upper", "approximation", "rounding")}
    wider = replace(stated.domain, upper=tuple(2 * end for end in stated.domain.upper))
    for forged in (
        altered,
        restated(network, upper=0.999 * stated.upper),
        restated(network, **halved),
        restated(network, lower=stated.upper),
        restated(network, assumptions=()),
        restated(network, domain=wider),
        retraced(network, formula="x + 5"),
        retraced(network, settings={}),
    ):
        with pytest.raises(pn.CheckError):
            pn.check(forged)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in ("b_spline", "identity", "monomial")])
def test_a_recipe_that_is_altered_with_its_weights_proves_less(name):
    network = saved(name)
    recipe = recipe_from_json(network.proof.trace)
    key = next(key for key in ("coefficients", "values", "outer") if key in recipe.arrays)
    array = recipe.arrays[key].copy()
    array.flat[1] += 100 * network.certificate.upper
    recipe = replace(recipe, arrays=dict(recipe.arrays) | {key: array})
    f = read_target(network.proof.trace["formula"], network.certificate.domain)
    layers = prover(recipe.method)(f, recipe, print).network.layers
    with pytest.raises(pn.CheckError, match=r"is below|no bound"):
        pn.check(retraced(replace(network, layers=layers), **recipe_to_json(recipe)))


def test_a_newer_proof_asks_for_a_newer_release():
    with pytest.raises(pn.FileFormatError, match="newer provenet"):
        pn.check(retraced(saved("grid"), version=99))


def run(capsys, *arguments):
    return main(list(map(str, arguments))), capsys.readouterr()


@pytest.mark.parametrize("method", METHODS)
def test_build_and_check_on_the_command_line(method, tmp_path, capsys):
    path = tmp_path / "f.onnx"
    status, printed = run(
        capsys, "build", "sin(x)", "--on", "x=0:pi", "--tol", "1e-2", "--method", method, "-o", path, "--json"
    )
    built = json.loads(printed.out)
    assert status == 0 and built["error"]["basis"] == "proved" and built["error"]["upper"] <= 1e-2
    status, printed = run(capsys, "check", path, "--json")
    assert status == 0 and json.loads(printed.out)["network"] == built["network"]


def test_check_says_that_a_callable_cannot_be_derived_again(tmp_path, capsys):
    built = pn.build(construct.Smooth(np.sin, constant=1), LINE, 0.1, method="grid")
    pn.save(built, tmp_path / "f.onnx")
    *assumptions, unchecked = pn.load(tmp_path / "f.onnx").certificate.assumptions
    assert tuple(assumptions) == built.error.assumptions and "Python function" in unchecked
    assert pn.load(tmp_path / "f.onnx") == built.network and built.error.basis == "assumed"
    status, printed = run(capsys, "check", tmp_path / "f.onnx")
    assert status == 2 and "nothing can be derived again" in printed.err


@pytest.mark.parametrize("method", METHODS)
def test_constants_and_progress(method):
    seen = []
    for formula in ("0", "pi"):
        built = pn.build(formula, LINE, 1e-9, method=method, progress=seen.append)
        assert pn.check(built).upper <= built.error.upper <= 1e-9
    assert seen


@pytest.mark.parametrize(
    ("method", "formula", "on", "tol"),
    [
        ("grid", "sin(x*y)", SQUARE, 1e-9),
        ("cached", "sin(x)", LINE, 1e-9),
        ("taylor", "abs(x - y)", SQUARE, 1e-6),
        ("spline", "abs(x)", LINE, 1e-9),
        ("shallow", "sqrt(abs(x))", LINE, 1e-6),
    ],
)
def test_a_request_that_is_too_large_is_refused_with_its_size(method, formula, on, tol):
    with pytest.raises(pn.LimitError, match=r"would need about [\d,.e+]+ weights"):
        pn.build(formula, on, tol, method=method)


@pytest.mark.parametrize(
    ("method", "options"), [("taylor", {}), ("analytic", {}), ("spline", {}), ("shallow", {"activation": "tanh"})]
)
def test_a_tolerance_past_float64_is_refused_with_one_that_works(method, options):
    with pytest.raises(pn.ToleranceError) as refusal:
        pn.build("exp(x)", LINE, 1e-17, method=method, **options)
    attainable = refusal.value.attainable
    assert pn.build("exp(x)", LINE, attainable, method=method, **options).error.upper <= attainable < 1e-10


@pytest.mark.parametrize("on", [(0, 1), "0:1", "t=0:1", [(0, 1)], {"t": "0:1"}])
def test_every_spelling_of_a_range_gives_the_same_construction(on):
    assert construct.grid_network("t^2", on, cells=3) == construct.grid_network("t^2", {"t": (0, 1)}, cells=3)
    assert construct.pieces_needed("t^2", on, 1e-2).domain.names == ("t",)
    assert construct.parameter_lipschitz((1, 2, 1), on).domain.upper == (1,)
    assert construct.sawtooth_distance(pn.network.sawtooth(2), 2, on=on).upper == 0


def test_unnamed_ranges_serve_a_construction_that_has_no_formula():
    on = [(0, 1), (0, 2)]
    networks = construct.b_spline(2, on), construct.approximate_identity(on, 1e-3)
    networks += (construct.grid_network(construct.Smooth(np.hypot, constant=1), on, cells=2),)
    assert {(each.input_names, each.certificate.domain.upper) for each in networks} == {(("x", "y"), (1, 2))}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pn.build("x", LINE, 0.1, method="grid", side="above"), "`side=` does not apply to the method grid"),
        (lambda: pn.build("x", LINE, 0.1, method="taylor", activation="tanh"), "`activation=` does not apply"),
        (lambda: pn.build("x", LINE, 0.1, method="tailor"), "one of auto, compile, fit, shallow"),
        (lambda: pn.build("x", method="grid"), "give each variable a range"),
        (lambda: pn.build("x", LINE, -1, method="spline"), "positive finite"),
        (lambda: pn.build("1/x", LINE, 0.1, method="analytic"), "x = 0"),
        (lambda: pn.build("x0", {f"x{i}": (0, 1) for i in range(40)}, method="taylor"), "exponentially"),
        (lambda: construct.grid_network("x", LINE), "either `tol=` or `cells=`"),
        (lambda: construct.grid_network("x", LINE, 0.1, cells=3), "not both"),
        (lambda: construct.grid_network("x", LINE, cells=(3, 4)), "once for each"),
        (lambda: construct.grid_network("x", LINE, cells=10**400), "over 1e100"),
        (lambda: construct.spline_network("x", LINE, cells=2.5), "whole number"),
        (lambda: construct.spline_network("x", LINE, 0.1, power=1), "power must"),
        (lambda: construct.cached_network("x", LINE, cells=10**400), "over 1e100"),
        (
            lambda: construct.grid_network(construct.Smooth(np.sin, constant=1, order=2), LINE, 0.1),
            "not what was stated",
        ),
    ],
)
def test_bad_requests_get_one_clear_error(make, message):
    with pytest.raises(pn.ProvenetError, match=message):
        make()
