"""A proof clamps the argument of a root or power, which must never change a value that the formula has."""

from pathlib import Path

import pytest
from compiler.refutation import assert_holds

import provenet as pn

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    ("text", "side", "options"),
    [
        ("(x-2^24)^log2(4)", "2^24-1:2^24+2", {"precision": "float32-io"}),
        ("(x-2^53)^log2(4)", "2^53-1:2^53+2", {}),
        ("(x*exp(-800))^sqrt(4)*exp(1600)", "-1:1", {}),
        ("(x*exp(-800))^sqrt(4)*exp(1600)", "-1:1", {"method": "grid"}),
        ("x^(8^(1/3))", "-1:1", {}),
        ("x^cos(0)", "-1e-400:1", {}),
        ("(sin(pi)*x - 1e-80)^sqrt(4)*1e160", "0:1", {}),
    ],
)
def test_an_exponent_that_may_be_whole_needs_a_base_proved_nonnegative(text, side, options):
    with pytest.raises(pn.DomainError, match=r"may be whole; write that as a number, as in \^[12]"):
        pn.build(text, {"x": side}, 1e-3, **options)


@pytest.mark.parametrize(
    ("text", "side", "options"),
    [
        ("sqrt(x*exp(-800))*exp(400)", "-1:1", {}),
        ("(x*1e-400)^1.5*1e600", "-1:1", {}),
        ("acos(1 + x*1e-400)", "0:1", {}),
        ("sqrt(-exp(-800))*exp(400) + x", "0:1", {}),
        ("sqrt(x-2^24)^2", "2^24-1:2^24+2", {"precision": "float32-io"}),
        ("asin(x-2^24)", "2^24-2:2^24", {"precision": "float32"}),
        ("sqrt(x-2^53)", "2^53-1:2^53+2", {}),
        ("sqrt(x-2^53)", "2^53-1:2^53+2", {"method": "grid"}),
    ],
)
def test_neither_underflow_nor_coarse_floats_hide_that_a_formula_is_not_real(text, side, options):
    with pytest.raises(pn.DomainError, match=r"negative number|outside \[-1, 1\]"):
        pn.build(text, {"x": side}, 1e-3, **options)


@pytest.mark.parametrize(
    ("text", "side", "precision"),
    [
        ("x^log2(4)", (0, 2), "float64"),
        ("(x^2)^sqrt(4)", (-1, 1), "float64"),
        ("(x^2)^(1/2) + (x^2)^1.5", (-1, 1), "float64"),
        ("(x^(1/3))^6", (0, 1), "float64"),
        ("x^(2 + 1e-100)", (0, 1), "float64"),
        ("(x - 0.3)^sqrt(2)", (0.3, 1), "float64"),
        ("sqrt(2 - x^2)", (0, 2**0.5), "float32-io"),
    ],
)
def test_powers_with_a_value_are_built_and_checked(text, side, precision):
    built = pn.build(text, {"x": side}, 1e-3, precision=precision)
    assert 1e-4 < assert_holds(built, text) <= pn.check(built).upper <= 1e-3


@pytest.mark.parametrize("name", ["clamped_float32", "clamped_underflow"])
def test_a_saved_file_with_a_clamped_square_fails_its_check(name):
    with pytest.raises(pn.CheckError, match="may be whole"):
        pn.check(SAVED / f"{name}_version1.safetensors")
