"""With `build_c`, the tolerance holds for the compiled code."""

from fractions import Fraction

import mpmath
import numpy as np
import pandas
import pytest
from exporters.compiled import FAST, Library, grid_table, needs_gcc, points_in, share_used, truth

import provenet as pn

pytestmark = needs_gcc

THERMISTOR = "L = log(1e4*a/(4095-a)); 1/(1.129148e-3 + 2.34125e-4*L + 8.76741e-8*L^3) - 273.15"


def celsius(a):
    c, logarithm = mpmath.mpf, mpmath.log(10000 * a / (4095 - a))
    return 1 / (c("1.129148e-3") + c("2.34125e-4") * logarithm + c("8.76741e-8") * logarithm**3) - c("273.15")


@pytest.mark.parametrize("precision", [None, "int32"])
def test_a_thermistor_is_a_small_table(tmp_path, precision):
    exported = pn.build_c(THERMISTOR, tmp_path / "f.c", on="a=100:4000", tol=0.01, precision=precision)
    assert "breakpoints" in exported.form and exported.data_bytes <= 1000 and exported.error.upper <= 0.01
    x = np.arange(100.0, 4001, 3)[:, None]
    assert 0.9 < share_used(exported, Library(exported, FAST).many(x), truth(celsius, x)) <= 1


def test_the_default_tolerance_is_met_behind_float_arguments_and_the_input_is_clamped(tmp_path):
    exported = pn.build_c("x^3", tmp_path / "f.c", on="x=-1:1")
    assert exported.precision.startswith("float32") and exported.error.upper <= 1e-6
    library, x = Library(exported), points_in(exported.error.domain, 300)
    assert share_used(exported, library.many(x), truth(lambda x: x**3, x)) <= 1
    assert abs(library.each([[1.2]]).item() - 1) <= 1e-6


@pytest.mark.parametrize(("side", "sign", "precision"), [("above", 1, "float32"), ("below", -1, "int32")])
def test_the_code_stays_on_its_side(tmp_path, side, sign, precision):
    """The formula is straight for a while, where the network alone touches it."""
    exported = pn.build_c("max(x/3, x^2)", tmp_path / "f.c", "x=-1:1", 1e-3, side=side, precision=precision)
    x = points_in(exported.error.domain, 2000)
    values = Library(exported).many(x)[:, 0].tolist()
    gaps = [sign * (Fraction(y) - max(t / 3, t * t)) for y, t in zip(values, map(Fraction, x[:, 0]), strict=True)]
    assert 0 <= min(gaps) <= max(gaps) <= exported.error.upper <= 1e-3


@pytest.mark.parametrize("options", [{}, {"precision": "int32"}, {"activation": "tanh"}])
def test_a_fit_meets_a_relative_tolerance(tmp_path, options):
    exported = pn.build_c("exp(x)", tmp_path / "f.c", on="x=0:3", rtol=1e-2, method="fit", **options)
    assert exported.relative <= 1e-2 and exported.outputs[0].absolute == 0
    x = points_in(exported.error.domain, 200)
    assert 0.3 < share_used(exported, Library(exported, FAST).many(x), truth(mpmath.exp, x)) <= 1


def test_no_relative_error_is_claimed_beside_an_absolute_one(tmp_path):
    exported = pn.build_c("exp(x)", tmp_path / "f.c", on="x=0:3", tol=1e-3, rtol=1e-2, method="fit")
    assert exported.outputs[0].absolute and exported.outputs[0].relative
    assert exported.relative is None and "relative" not in exported.to_json()


def test_the_network_is_built_again_where_its_code_needs_more(tmp_path):
    """Near 1000, float32 takes a fifth of this tolerance."""
    exported = pn.build_c("1000 + x^2", tmp_path / "f.c", on="x=0:1", tol=5e-4, precision="float32")
    assert exported.built.error.upper < 4.5e-4 and exported.error.upper <= 5e-4
    x = points_in(exported.error.domain, 500)
    assert share_used(exported, Library(exported).many(x), truth(lambda x: 1000 + x * x, x)) <= 1


def test_a_table_that_spans_decades_keeps_its_relative_tolerance(tmp_path):
    x = np.geomspace(1e-3, 1e3, 200)
    exported = pn.build_c(pandas.DataFrame({"t": x, "v": x**1.5}), tmp_path / "f.c", target="v", rtol=0.01)
    assert "breakpoints" in exported.form and exported.relative <= 0.01
    true = np.array([[Fraction(value)] for value in x**1.5])
    assert 0.9 < share_used(exported, Library(exported).many(x[:, None]), true) <= 1


def test_a_small_rough_grid_beats_its_fit(tmp_path):
    exported = pn.build_c(grid_table((3, 3)).drop(columns="v"), tmp_path / "f.c", target="u", tol=0.01)
    assert "3 x 3 grid" in exported.form and exported.error.upper < 1e-5


def test_a_tolerance_below_the_arithmetic_is_refused(tmp_path):
    with pytest.raises(pn.ToleranceError, match=r"in int32.*raise it"):
        pn.build_c("1000 + abs(x)", tmp_path / "f.c", on="x=-1:1", tol=1e-7, precision="int32", method="compile")
    assert not list(tmp_path.iterdir())
