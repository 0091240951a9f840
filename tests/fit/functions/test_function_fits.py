"""A Python function as the source."""

import math
from collections import namedtuple
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import provenet as pn
from provenet.core.errors import FileFormatError

SQUARE = {"x": (0, 1), "y": (0, 1)}


def ridge(x, y):
    assert type(x) is type(y) is float
    return math.tanh(30 * (x - 0.3 * y - 0.4)) + y


def test_the_measured_error_is_that_of_other_points_and_is_never_called_proved(tmp_path):
    built = pn.build(ridge, on=SQUARE, tol=0.01, precision="float32")
    assert (built.method, built.error.basis, built.between) == ("fit", "measured", None)
    assert built.network.size <= 50
    pn.save(built, path := tmp_path / "f.onnx")
    session, points = onnxruntime.InferenceSession(path), np.random.default_rng(7).random((30_000, 2))
    ran = session.run(None, {session.get_inputs()[0].name: points.astype(np.float32)})[0][:, 0]
    found = np.abs(ran - [ridge(*point) for point in points.tolist()]).max()
    assert 0.8 * built.error.upper <= found <= 1.02 * built.error.upper <= 0.01
    assert pn.load(path).certificate.basis == "measured"
    with pytest.raises(FileFormatError, match="measured on a Python function"):
        pn.check(path)
    with pytest.raises(pn.ProvenetError, match="nothing can be proved of a Python function"):
        pn.check(built, ridge)


def test_a_saved_fit_still_opens():
    network = pn.load(Path(__file__).with_name("function_fit_version_1.onnx"))
    assert network.certificate.basis == "measured"
    assert abs(network([[0.5]]).item() - math.exp(0.5)) <= network.certificate.upper <= 0.01


def test_a_narrow_peak_gets_samples_of_its_own_and_the_seed_settles_them():
    def build(calls):
        return pn.build(lambda x: calls.append(x) or 1 / (1 + 1e7 * (x - 0.3) ** 2), on=(0, 1), tol=0.01, timeout=1e6)

    built, again = build(calls := []), build([])
    x = 0.3 + np.linspace(-1e-2, 1e-2, 20_001)
    assert np.abs(built.network(x[:, None])[:, 0] - 1 / (1 + 1e7 * (x - 0.3) ** 2)).max() <= 0.01
    assert np.mean(np.abs(np.array(calls) - 0.3) < 1e-3) > 0.05
    assert len(set(calls)) == len(calls)
    assert built.network.layers == again.network.layers


def test_parameters_go_by_name_and_the_function_is_called_only_in_its_domain():
    def function(y, x):
        assert 1 <= x < y <= 3
        return {"product": x * y * y, "unwanted": None, "growth": math.exp(x)}

    built = pn.build(
        function, on={"x": (1, 2), "y": (1, 3)}, rtol=0.1, where="x < y", side="below", shape="x=increasing",
        target=["growth", "product"],
    )  # fmt: skip
    assert built.network.output_names == ("growth", "product")
    shares = built.network([[1.2, 2.5]])[0] / [math.exp(1.2), 7.5]
    assert ((shares >= 0.9) & (shares <= 1)).all()
    assert built.relative <= 0.1


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (lambda a, b: (a, a + b), ("f1", "f2")),
        (lambda a, b: np.array([a + b]), ("f",)),
        (lambda *point: namedtuple("State", "p q")(*point), ("p", "q")),
        (np.add, ("f",)),
    ],
)
def test_what_a_function_may_return(function, names):
    assert pn.build(function, on=SQUARE, tol=1e-6).network.output_names == names


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (ridge, {"tol": None}, "give `tol=` or `rtol=`"),
        (ridge, {"on": None}, "give each variable a range"),
        (ridge, {"method": "spline"}, "Smooth"),
        (ridge, {"inputs": "x"}, "`inputs=` does not apply to a Python function"),
        (ridge, {"target": "x"}, "need names of their own"),
        (ridge, {"target": ["p", "q"]}, "returns 1 number"),
        (ridge, {"timeout": 1e-9}, "time ran out"),
        (lambda x: x, {}, "one number for each of 'x', 'y'"),
        (lambda y, z: y, {}, "'y' would get the range of 'x'"),
        (lambda x, y: math.log(x), {}, r"fails at x = 0\.0, .* ValueError"),
        (lambda x, y: math.nan if x > 0.9 else x, {}, "returns nan at x = "),
        (lambda x, y: None, {}, "must return a real number"),
        (lambda x, y: "1.5", {}, "must return a real number"),
        (lambda x, y: x + 1j, {}, "must return a real number"),
        (lambda x, y: x + (y > 0.25), {}, r"f jumps by .* y = 0\.25,"),
        (lambda x, y: x * y, {"tol": None, "rtol": 0.01}, "`rtol=` alone allows no error"),
    ],
)
def test_refusals_name_their_cause(function, options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.build(function, **{"on": SQUARE, "tol": 0.01} | options)


def test_a_slow_function_is_told_what_timeout_it_needs(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("provenet.core.deadline.CLOCK", namedtuple("Clock", "now")(lambda: now[0]))

    def slow(x):
        now[0] += 1
        return 2 * x

    with pytest.raises(pn.ToleranceError, match=r"takes 1 s.*`timeout=900`"):
        pn.build(slow, on=(0, 1), tol=1e-3)
    assert pn.build(slow, on=(0, 1), tol=1e-3, timeout=900).error.upper <= 1e-3
