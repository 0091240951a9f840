"""The operators that stand for limits, against mpmath. No check of an enclosure has a tolerance."""

import numpy as np
import pytest
from flint import acb, arb, arb_series
from formula.reference import mp

from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.limits.germs import GERMS
from provenet.operators.table import FUNCTIONS

GERM_VALUES = {"gauss": lambda x: mp.erf(x) * mp.sqrt(mp.pi) / 2}
RANGES = {"log1p": (-0.99, 30), "asin": (-0.99, 0.99)}
NOISE = mp.mpf(2) ** -200


def reference(of, zeros):
    g = GERM_VALUES.get(of) or getattr(mp, of)
    head = mp.taylor(g, 0, zeros, chop=False)
    return lambda x: (g(x) - sum(head[k] * x**k for k in range(zeros))) / x**zeros if x else head[zeros]


def number(ball):
    mantissa, exponent = ball.man_exp()
    return mp.ldexp(int(mantissa), int(exponent))


def holds(ball, true):
    return abs(number(ball.mid()) - true) <= number(ball.rad()) + NOISE * (1 + abs(true))


@pytest.fixture(autouse=True)
def _precision():
    with working_precision():
        yield


@pytest.mark.parametrize("zeros", [1, 3])
@pytest.mark.parametrize("of", GERMS)
def test_values_and_series(of, zeros):
    op, true = FUNCTIONS[f"{of}[{zeros},1]"], reference(of, zeros)
    low, high = RANGES.get(of, (-9, 9))
    for x in (x for x in (-7.0, -0.9, -0.2, 1e-4, 0.26, 0.97, 1.5) if low < x < high):
        coefficients = mp.taylor(true, mp.mpf(x), 3, chop=False)
        narrow, wide = (op.series(arb_series([ball, 1], prec=4)) for ball in (arb(x), arb(x + 4e-3, 5e-3)))
        for k, coefficient in enumerate(coefficients):
            spans = op.coefficient(k, Spans(np.array([x]), np.array([x])))
            assert holds(narrow[k], coefficient) and holds(wide[k], coefficient)
            assert spans.low[0] <= coefficient <= spans.high[0]
            assert narrow[k].rad() < 1e-30 and spans.high[0] - spans.low[0] < 1e-7 * (1 + abs(coefficient))
        floats = [rule(np.array([x]))[0] for rule in (op.value, op.derivative, op.second_derivative)]
        assert floats == pytest.approx([float(c * f) for c, f in zip(coefficients, (1, 1, 2), strict=False)], abs=1e-10)
        found, value = op.continued(acb(x, 0.125)), true(mp.mpc(x, 0.125))
        assert holds(found.real, value.real) and holds(found.imag, value.imag)
    assert holds(op.ball(arb(0)), true(mp.mpf(0)))


@pytest.mark.parametrize("name", [*(f"{of}[{zeros},1]" for of in GERMS for zeros in (1, 2)), "xlogx"])
def test_ranges_are_sound_and_tight(name):
    op, rng = FUNCTIONS[name], np.random.default_rng(0)
    true = (lambda x: x * mp.log(abs(x)) if x else x) if name == "xlogx" else reference(op.of, op.zeros)
    starts = rng.normal(size=10) * 2
    ends = [*zip(starts, starts + 10.0 ** rng.uniform(-6, 1, 10), strict=True), (-1e-3, 2e-3), (0, 1), (-20, 20)]
    for a, b in np.clip(ends, *RANGES.get(name.split("[")[0], (-20, 20))).tolist():
        values = [true(mp.mpf(x)) for x in {*np.linspace(a, b, 17).tolist(), min(max(a, 0), b)}]
        exact, spans = op.interval(Interval.of(a, b)), op.spans(Spans(np.array([a]), np.array([b])))
        for low, high in ((number(exact.low), number(exact.high)), (spans.low[0], spans.high[0])):
            assert low <= min(values) + NOISE and max(values) - NOISE <= high
            assert b - a > 0.01 or high - low <= 4 * (max(values) - min(values)) + 1e-11


def test_nothing_is_known_past_a_branch_point():
    op = FUNCTIONS["log1p[1,1]"]
    assert np.isnan(op.spans(Spans(np.array([-1.5]), np.array([0.5]))).high).all()
    assert not op.series(arb_series([arb(-0.9, 0.2), 1], prec=3))[1].is_finite()
    with pytest.raises(ArithmeticError):
        op.interval(Interval.of(-1, 1))


@pytest.mark.parametrize("name", ["sin[0,1]", "tan[1,1]", "sin[1]", "sinc"])
def test_other_names_are_unknown(name):
    with pytest.raises(KeyError):
        FUNCTIONS[name]
