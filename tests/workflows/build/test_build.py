from fractions import Fraction

import mpmath
import numpy as np
import onnxruntime
import pytest
import sympy

import provenet as pn
from provenet.network import evaluate_exactly

FRANKE = (
    "0.75*exp(-((9*x-2)^2+(9*y-2)^2)/4) + 0.75*exp(-(9*x+1)^2/49-(9*y+1)/10)"
    " + 0.5*exp(-((9*x-7)^2+(9*y-3)^2)/4) - 0.2*exp(-(9*x-4)^2-(9*y-7)^2)"
)


def misses(built, function, path, dtype=np.float64):
    """onnxruntime's value less the true one, at random points and the witness."""
    pn.save(built, path)
    box = built.error.domain
    points = np.random.default_rng(0).uniform(box.lower, box.upper, (1000, len(box)))
    points = np.vstack([points, [built.error.witness, box.lower, box.upper]]).astype(dtype)
    values = onnxruntime.InferenceSession(path).run(None, {"input": points})[0][:, 0]
    with mpmath.workdps(40):
        return [v - function(*map(mpmath.mpf, x)) for v, x in zip(values.tolist(), points.tolist(), strict=True)]


@pytest.mark.parametrize(("tol", "most"), [(1e-3, 700), (1e-6, 3000), (1e-9, 12_000)])
def test_franke_is_small_and_within_its_bound(tmp_path, tol, most):
    built = pn.build(FRANKE, on={"x": (0, 1), "y": (0, 1)}, tol=tol)
    franke = sympy.lambdify(sympy.symbols("x y"), sympy.sympify(FRANKE, rational=True), "mpmath")
    assert built.network.size <= most
    assert tol / 10 < max(map(abs, misses(built, franke, tmp_path / "f.onnx"))) <= built.error.upper <= tol


@pytest.mark.parametrize(("tol", "most"), [(1e-3, 41), (1e-6, 1260)])
def test_one_layer_is_near_the_asymptotic_minimum(tol, most):
    built = pn.build("sin(x)", on={"x": (0, "2*pi")}, tol=tol, max_depth=1)
    assert built.network.depth == 1
    assert built.asymptotic_pieces == pytest.approx(4.7926 / (4 * tol**0.5), rel=1e-3)
    assert built.asymptotic_pieces - 1 <= built.pieces <= most


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
@pytest.mark.parametrize("max_depth", [None, 1])
def test_a_one_sided_network_stays_on_its_side(tmp_path, side, sign, max_depth):
    built = pn.build("sin(x)", on={"x": (0, 6)}, tol=1e-4, side=side, max_depth=max_depth)
    signed = [sign * miss for miss in misses(built, mpmath.sin, tmp_path / "f.onnx")]
    assert 0 <= min(signed) < 2e-5
    assert 8e-5 < max(signed) <= built.error.upper <= 1e-4


@pytest.mark.parametrize(("precision", "tol"), [("float32-io", 1e-6), ("float32", 1e-3)])
def test_the_bound_holds_for_a_float32_file(tmp_path, precision, tol):
    built = pn.build("exp(x)*y", on={"x": (0, 1), "y": (-1, 1)}, tol=tol, precision=precision)
    worst = max(map(abs, misses(built, lambda x, y: mpmath.exp(x) * y, tmp_path / "f.onnx", np.float32)))
    assert tol / 10 < worst <= built.error.upper <= tol


def test_float32_is_refused_where_it_cannot_be_proved():
    with pytest.raises(pn.ToleranceError, match="float32"):
        pn.build("exp(x)", on={"x": (0, 1)}, tol=1e-8, precision="float32")


def test_a_wide_network_is_gathered_and_still_within_its_bound(tmp_path):
    on = {f"x{k}": (0, 2) for k in range(60)}
    built = pn.build("+".join(f"sin(x{k})" for k in range(60)), on, max_depth=15)
    assert "Gather" in pn.save(built, tmp_path / "f.onnx")
    assert (tmp_path / "f.onnx").stat().st_size < 100 * built.network.size
    assert max(map(abs, misses(built, lambda *x: sum(map(mpmath.sin, x)), tmp_path / "f.onnx"))) <= built.error.upper
    assert pn.check(tmp_path / "f.onnx").upper == built.error.upper


def test_the_attainable_tolerance_is_attained():
    with pytest.raises(pn.ToleranceError) as refusal:
        pn.build("x*y", on={"x": (0, 1), "y": (0, 1)}, tol=1e-18)
    best = refusal.value.attainable
    assert pn.build("x*y", on={"x": (0, 1), "y": (0, 1)}, tol=best).error.upper <= best < 1e-12


def test_the_lower_end_is_attained_at_the_witness():
    built = pn.build("x^3", on={"x": (-1, 2)}, tol=1e-5)
    (x,) = map(Fraction, built.error.witness)
    assert 5e-6 < built.error.lower <= abs(evaluate_exactly(built.network, [x])[0] - x**3)


def test_size_grows_linearly_with_the_number_of_terms():
    def size(terms):
        on = {f"x{k}": (0, 1) for k in range(terms)}
        return pn.build("+".join(f"sin(3*{name})" for name in on), on=on, tol=terms * 1e-5).network.size

    assert 9 * size(3) < size(30) < 11 * size(3)


def test_sympy_and_several_outputs_with_inputs_in_the_order_of_the_ranges():
    x, y = sympy.symbols("x y")
    built = pn.build([x - 2 * y, sympy.sqrt(x) * sympy.pi], on={y: (0, 1), x: (0, 4)}, tol=1e-6)
    assert built.network.input_names == ("y", "x")
    np.testing.assert_allclose(built.network([[0.5, 4]]), [[3, 2 * np.pi]], atol=1e-6, rtol=0)


def test_the_box_holds_the_ranges_as_they_were_written():
    box = pn.build("x", on={"x": ("0.1", "0.3")}).error.domain
    assert Fraction(box.lower[0]) <= Fraction(1, 10) < Fraction(np.nextafter(box.lower[0], 1))
    assert Fraction(box.upper[0]) >= Fraction(3, 10) > Fraction(np.nextafter(box.upper[0], 0))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (np.sin, {}),
        ("x*y", {"on": [(0, 1), (0, 1)]}),
        ("x", {"on": {"x": 1}}),
        ("x", {"on": {"x": (0, float("nan"))}}),
        ("x", {"on": {"x y": (0, 1)}}),
        ("x", {"tol": "small"}),
        ("x", {"max_depth": 0}),
        ("x", {"precision": "float16"}),
    ],
)
def test_bad_arguments_are_refused(formula, options):
    with pytest.raises(pn.ProvenetError):
        pn.build(formula, **{"on": {"x": (0, 1)}, **options})
