"""Requests at the ends of float64, formulas that swell, and files whose words were edited."""

from dataclasses import replace
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from construct.smooth.truth import LINE, error_of

import provenet as pn
from provenet import construct
from provenet.construct import Smooth
from provenet.construct.targets.target import read_target
from provenet.formula import extent
from provenet.formula.batched import BatchedFormula
from provenet.formula.modulus import prove_modulus

HUGE = {"x": (-1e100, 1e100)}


@pytest.mark.parametrize("name", ["grid", "cached"])
def test_check_fails_on_claims_that_were_added_in_words(name):
    network = pn.load(Path(__file__).parent / "saved" / f"{name}_version1.safetensors")
    proof = network.proof
    formula, method = proof.trace["summary"]
    traces = [
        {"summary": [formula, method, ["error", "<= 1e-20, proved"]]},
        {"summary": [formula, ["error", method[1]]]},
        {"summary": [formula, ["method", f"{method[1]}\nerror <= 1e-20, proved"]]},
        {"side": "above"},
    ]
    forged = [replace(proof, trace=proof.trace | changes) for changes in traces]
    forged.append(replace(proof, certificate=replace(proof.certificate, method="with evaluation in float32")))
    for each in forged:
        with pytest.raises(pn.CheckError, match=r"says more|another method"):
            pn.check(replace(network, proof=each))


def test_a_function_in_float32_is_charged_for_its_own_rounding():
    def function(x):
        return (1000 + x).astype(np.float32)

    network = construct.grid_network(Smooth(function, constant=0, order=1), {"x": (0.1, 0.7)}, cells=1)
    assert 1e-5 < error_of(network, lambda x: 1000 + x) <= network.certificate.upper < 2e-2


def test_a_hoelder_constant_survives_factors_that_underflow():
    # The order of the factors is fixed by their digests, so each variable takes a turn as the large one.
    for large in "yzw":
        on = {"x": (0, 1)} | {name: (0, 1e100 if name == large else 1e-170) for name in "yzw"}
        f = read_target("sqrt(x)*y*z*w", on)
        assert prove_modulus(f.expression, f.box)([1, 0, 0, 0]) >= 0.99e-240


@pytest.mark.parametrize(
    "make",
    [
        lambda: construct.grid_network("x", LINE, 10**400),
        lambda: construct.approximate_identity(LINE, step=10**400),
        lambda: Smooth(np.sin, constant=10**400),
        lambda: Smooth(np.sin, constant=1, exponent=10**400),
        lambda: Smooth(np.sin, constant=1, radius=10**400),
    ],
)
def test_an_integer_past_float64_is_refused(make):
    with pytest.raises(pn.ProvenetError, match="must be"):
        make()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        lambda: construct.b_spline(6, HUGE),
        lambda: construct.b_spline(6, HUGE | {"y": HUGE["x"]}),
        lambda: construct.taylor_network("x", {"x": (0, 1e140)}, cells=2),
        lambda: construct.shallow_network("x", {"x": (0, 1e-200)}, 1e-3, activation="tanh"),
    ],
)
def test_coefficients_that_cannot_be_stored_are_refused(make):
    with pytest.raises(pn.LimitError, match=r"overflow|would pass"):
        make()


def test_the_least_step_is_taken():
    pn.check(construct.approximate_monomial(1, LINE, step=1e-20))


def test_a_large_function_is_still_analytic():
    network = construct.analytic_network("1e120*sin(x)", LINE, 1e117)
    assert error_of(network, lambda x: 10**120 * mp.sin(x)) <= pn.check(network).upper <= 1e117


def test_a_derivative_past_the_limit_on_exponents_leaves_the_lower_orders():
    network = construct.taylor_network("1/x^999", {"x": (1, 1.01)}, 0.02)
    assert error_of(network, lambda x: x**-999) <= pn.check(network).upper <= 0.02


def test_derivatives_that_swell_are_given_up(monkeypatch):
    monkeypatch.setattr("provenet.construct.targets.target._MOST_NODES", 100)
    f = read_target("sin(" * 8 + "x" + ")" * 8, LINE)
    assert f.derivative((4,)) is not None and f.derivative((5,)) is None and f.derivative((10,)) is None


def test_effort_and_memory_are_bounded_in_many_variables(monkeypatch):
    on = {f"x{i}": (0, 0.1) for i in range(12)}
    f, batches, gradients = read_target(f"cos({' + '.join(on)})", on), [], BatchedFormula.gradients

    def counted(formula, lower, upper):
        batches.append(len(lower))
        return gradients(formula, lower, upper)

    monkeypatch.setattr(BatchedFormula, "gradients", counted)
    monkeypatch.setattr(extent, "_VALUES_AT_ONCE", 1)
    assert mp.sin(12 * mp.mpf(0.1)) <= extent.steepest(f.expression, 0, f.box) < 0.94
    assert max(batches) <= 512 and sum(batches) < 10_000
