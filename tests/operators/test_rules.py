"""Every rule of every operator, against mpmath. No check of an enclosure has a tolerance."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from flint import acb, arb, arb_series, fmpq
from formula.reference import FUNCTIONS, mp

from provenet.core.box import Box
from provenet.formula.derivative import NotDifferentiable, derivative
from provenet.formula.enclosure import enclose
from provenet.formula.expression import call, variable
from provenet.network import Network, activation
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.spans import ALLOWANCE, Spans
from provenet.operators.activation import ActivationFunction
from provenet.operators.table import ACTIVATIONS, OPERATORS

# Those that formulas lack, or have only for one parameter. Each is continued from the real axis, piece by piece.
REFERENCES = {
    "abs": lambda x, _: x if x.real >= 0 else -x,
    "gelu": lambda x, _: x * mp.erfc(-x / mp.sqrt(2)) / 2,
    "elu": lambda x, a: x if x.real > 0 else a * mp.expm1(x),
    "identity": lambda x, _: x,
    "isru": lambda x, _: x / mp.sqrt(1 + x * x),
    "square": lambda x, _: x * x,
    "relu": lambda x, _: x * (x.real > 0),
    "leaky_relu": lambda x, a: x if x.real > 0 else a * x,
    "relu_power": lambda x, q: x ** int(q) * (x.real > 0),
    "heaviside": lambda x, _: mp.mpf(x.real >= 0),
}
PARAMETERS = {"elu": (0.3, 2.5), "leaky_relu": (-3.0, 0.0, 1.0, 2.5), "relu_power": (1.0, 3.0)}
DOMAINS = {"log": (1e-300, 40), "sqrt": (1e-300, 40), "asin": (-0.999, 0.999), "acos": (-0.999, 0.999)}
DOMAINS |= {"log1p": (-0.999, 40), "atanh": (-0.999, 0.999), "acosh": (1.001, 40)}
# These have poles, jumps or cuts all along the line, and are held to the same rules in test_special.py.
SPECIAL = ("tgamma", "lgamma", "digamma", "lambertw", "lambertwm1", "floor", "cbrt")
CASES = [
    *(op for op in OPERATORS if op.name not in SPECIAL),
    *(replace(ACTIVATIONS[name], parameter=p) for name in PARAMETERS for p in PARAMETERS[name]),
]
# mpmath's own error at 400 bits is below this, and so is no error of a float or of Arb at its working precision.
NOISE = mp.mpf(2) ** -300


def reference(op):
    if op.name in REFERENCES:
        return lambda x: REFERENCES[op.name](mp.mpmathify(x), getattr(op, "parameter", None))
    return lambda x: FUNCTIONS[op.formula_name](mp.mpmathify(x))


@cache
def taylor(op, x):
    """Five coefficients, by differences of a step that stays far from zero's kink."""
    return mp.taylor(reference(op), mp.mpf(x), 4, chop=False)


def points(op):
    low, high = DOMAINS.get(op.name, (-40, 40))
    sizes = (1e-9, 0.01, 0.3, 0.76, 0.99, 1.25, 2.5, 7.0, 20.0, 35.0)
    return [x for size in sizes for x in (-size, size) if low < x < high]


def cells(op):
    rng = np.random.default_rng(0)
    low = rng.normal(size=24) * 2
    ends = [*zip(low, low + 10.0 ** rng.uniform(-9, 1, 24), strict=True), (-1, 0), (0, 1), (-0.5, 0.25), (-30, 30)]
    ends = np.add(ends, 2 * (op.name == "acosh"))
    return [(a, b) for a, b in np.clip(ends, *DOMAINS.get(op.name, (-40, 40))).tolist() if a < b]


def number(ball):
    mantissa, exponent = ball.man_exp()
    return mp.ldexp(int(mantissa), int(exponent))


def holds(ball, true):
    return abs(number(ball.mid()) - true) <= number(ball.rad()) + NOISE * (1 + abs(true))


def enclosures(op, a, b):
    """The ends of the range and of the slopes by Arb, then by floats. They are NaN where there is a pole or a jump."""
    found, x = [], Interval.of(a, b)
    for rule in (op.interval, op.slope_at):
        try:
            found.append((number((y := rule(x)).low), number(y.high)))
        except Unbounded:
            found.append((math.nan, math.nan))
    spans = Spans(np.array([a]), np.array([b]))
    return found + [(np.ravel(y.low).item(), np.ravel(y.high).item()) for y in (op.spans(spans), op.slope_at(spans))]


def floats(op):
    x = np.array(points(op))
    for order, rule in enumerate((op.value, op.derivative, op.second_derivative)):
        true = np.array([float(taylor(op, each)[order] * math.factorial(order)) for each in x])
        assert np.all(np.abs(rule(x) - true) <= (ALLOWANCE / 8, ALLOWANCE, 1e-12)[order] * np.maximum(1, np.abs(true)))
        if order < 2 and isinstance(op, ActivationFunction):
            for computed, each in zip(np.broadcast_to(rule(x), x.shape).astype(float), x, strict=True):
                assert abs(computed - taylor(op, each)[order]) <= op.error(computed) + NOISE


def other_devices(op):
    torch, x = pytest.importorskip("torch"), np.array(points(op))
    for rule in (op.value, op.derivative, op.second_derivative):
        np.testing.assert_allclose(np.asarray(rule(torch.tensor(x)), float), rule(x) * 1.0, rtol=1e-12, atol=1e-15)


def ranges_and_slopes(op):
    for a, b in cells(op):
        grid = sorted({*np.linspace(a, b, 65).tolist(), min(max(0.0, a), b)})
        values = [reference(op)(x) for x in grid]
        quotients = [(w - v) / (mp.mpf(y) - x) for (x, v), (y, w) in pairwise(zip(grid, values, strict=True))]
        has_pole = op.name == "tan" and min(quotients) < 0
        jumps = op.smoothness < 0 and a < 0 <= b
        for index, (low, high) in enumerate(enclosures(op, a, b)):
            true = quotients if index % 2 else values
            if mp.isnan(low):
                assert has_pole or (jumps and index % 2)
                continue
            assert low <= min(true) + NOISE and max(true) - NOISE <= high
            spread, size = max(true) - min(true), 1 + max(map(abs, true))
            if index % 2 == 0:
                assert high - low <= 1.1 * spread + 1e-13 * size or b - a > 20
            elif b - a < 1e-3:
                assert high - low <= 2 * spread + 20 * (b - a) * size


def series(op):
    for x in points(op):
        found, true = op.series(arb_series([x, 1], prec=5)), taylor(op, x)
        wide = op.series(arb_series([arb(x * (1 + 1e-4), abs(x) * 2e-4), 1], prec=5))
        assert holds(op.ball(arb(x)), true[0])
        for k in range(5):
            assert holds(found[k], true[k]) and holds(wide[k], true[k])
            assert found[k].rad() < 1e-30 * (1 + abs(float(true[k])))
    if op.smoothness < math.inf:
        assert not op.series(arb_series([arb(0, 0.1), 1], prec=5))[2].is_finite()


def continuation(op):
    for x in points(op)[2:14]:
        for y in (0.0, 0.25):
            found, true = op.continued(acb(x, y)), reference(op)(mp.mpc(x, y))
            assert holds(found.real, true.real) and holds(found.imag, true.imag) and found.rad() < 1e-30
    cuts = {"log": acb(-1), "sqrt": acb(-1), "asin": acb(2), "acos": acb(-2), "arctan": acb(0, 2)}
    cuts |= {"log1p": acb(-2), "asinh": acb(0, 2), "acosh": acb(0.5), "atanh": acb(2)}
    cuts |= dict.fromkeys(("softplus", "mish"), acb(1, arb.pi()))
    if op.name in cuts or op.smoothness < math.inf:
        assert not op.continued(cuts.get(op.name, acb(0))).is_finite()


def smoothness(op):
    if op.name not in DOMAINS:
        left, right = taylor(op, -1e-30), taylor(op, 1e-30)
        assert op.smoothness == next((k - 1 for k in range(5) if abs(left[k] - right[k]) > 1e-20), math.inf)
    if op.holder:
        constant, exponent = op.holder
        ends = np.linspace(op.domain[0] if op.domain else -1, 1 + 2.0**-20 * (op.name == "acosh"), 9).tolist()
        ratios = [abs(reference(op)(b) - reference(op)(a)) / (b - a) ** exponent for a in ends for b in ends if a < b]
        assert constant - 1e-3 < max(ratios) <= constant + 1e-15


def symbolic_derivative(op):
    f = call(op.formula_name, variable(0))
    for x in points(op):
        slope = enclose(derivative(f, 0, Box((x,), (x,), ("x",))), {0: Interval.of(x)})
        assert holds(slope.ball(), taylor(op, x)[1]) and slope.ball().rad() < 1e-20
    if op.smoothness < 1 or op.domain:
        with pytest.raises(NotDifferentiable):
            derivative(f, 0, Box((-1.0,), (1.0,), ("x",)))


def shape(op):
    """The derivative is monotone between the breaks, and the value on each side of the minimum."""
    grid = [x for x in np.linspace(-9, 9, 60).tolist() if x > DOMAINS.get(op.name, (-40, 40))[0]]
    for a, b in pairwise(sorted((-10, *op.breaks, 10))):
        bends = [taylor(op, x)[2] for x in grid if a < x < b]
        assert all(bend > -NOISE for bend in bends) or all(bend < NOISE for bend in bends)
    assert all(taylor(op, x)[1] * (1 if x > op.shape.minimum else -1) > -NOISE for x in grid)
    for order, stated in ((2, op.shape.inflections), (1, {op.shape.minimum} - {-math.inf})):
        assert all(taylor(op, p - 1e-15)[order] * taylor(op, p + 1e-15)[order] < 0 for p in stated)
    assert op.shape.jumps == (op.smoothness < 0)
    assert op.negative_slope is None or all(
        reference(op)(x) == max(x, 0) + op.negative_slope * mp.mpf(min(x, 0)) for x in grid
    )
    if op.levels:
        assert tuple(float(reference(op)(x)) for x in (-1e30, 1e30)) == op.levels
        assert all(taylor(op, x)[1] <= 1 / (1 + mp.mpf(x) ** 2) + NOISE for x in grid)
    if op.degree is not None:
        assert all(abs(c) < NOISE for x in (0.01, 2.5) for c in taylor(op, x)[op.degree + 1 :])


def constants(op):
    grid = np.append(np.linspace(-40, 40, 160_001), -1e-12)
    for order, (bound, rule) in enumerate(((op.lipschitz, op.derivative), (op.curvature, op.second_derivative)), 1):
        if bound < math.inf:
            assert op.smoothness >= order - 1
            largest = np.abs(rule(grid) * 1.0).max()
            assert largest * (1 - 2.0**-51) <= bound <= largest + (1e-6, 1e-4)[order - 1]
    for x in points(op):
        for k in range(5):
            assert abs(taylor(op, x)[k]) * math.factorial(k) <= op.derivative_bound(k, abs(x)) + NOISE
    assert all(op.derivative_bound(k, 1.0) == math.inf for k in range(5) if k > op.smoothness + 1)


def rationals(op):
    for z in (Fraction(-7, 3), Fraction(0), Fraction(22, 7)):
        found = op.exact(fmpq(z.numerator, z.denominator))
        assert abs(mp.mpf(int(found.p)) / int(found.q) - reference(op)(mp.mpf(z.numerator) / z.denominator)) < NOISE


def spellings(op):
    torch, runtime = pytest.importorskip("torch"), pytest.importorskip("onnxruntime")
    from onnx import TensorProto, helper

    from provenet.formats.onnx.spelling import runs_in_float32

    def run(nodes, kind, x):
        ends = [[helper.make_tensor_value_info(name, kind, [None])] for name in ("x", nodes[-1].output[0])]
        model = helper.make_model(helper.make_graph(nodes, "g", *ends), opset_imports=[helper.make_opsetid("", 22)])
        model.ir_version = 10
        return runtime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]

    x = np.array([0.0, *points(op)])
    true = [float(reference(op)(each)) for each in x]
    module = Network.from_arrays([([[1]], [0])] * 2, activation(op.name, op.parameter)).to_torch()
    np.testing.assert_allclose(module(torch.tensor(x[:, None])).detach()[:, 0], true, rtol=1e-14, atol=1e-15)

    nodes = [helper.make_node("Identity", ["x"], ["copy"])]
    for step in op.onnx_steps:
        operands = [op.parameter if each == "parameter" else each for each in step.operands]
        names = [each if isinstance(each, str) else f"{step.result} constant" for each in operands]
        for name, value in zip(names, operands, strict=True):
            if not isinstance(value, str):
                nodes.append(helper.make_node("Constant", [], [name], value=helper.make_tensor("", 11, [], [value])))
        nodes.append(helper.make_node(step.operator, names, [step.result], **step.attributes))
    tolerance = 1e-6 if runs_in_float32(op.name) else 1e-14
    np.testing.assert_allclose(run(nodes, TensorProto.DOUBLE, x), true, rtol=tolerance, atol=tolerance)

    if (node := op.onnx_node) and node.operator != "Swish":  # which came after opset 22
        attributes = {node.parameter: op.parameter} if node.parameter else {}
        nodes = [helper.make_node(node.operator, ["x"], ["y"], **attributes)]
        np.testing.assert_allclose(run(nodes, TensorProto.FLOAT, x.astype(np.float32)), true, rtol=1e-5, atol=1e-6)

    named = {"normal erf": lambda z: mp.erf(z / mp.sqrt(2)), "heaviside": reference(ACTIVATIONS["heaviside"])}
    for each, value in zip(x, true, strict=True):
        for form in op.written_out(mp.mpf(each), lambda name, z: (FUNCTIONS | named)[name](z)):
            assert float(form) == pytest.approx(value, rel=1e-15, abs=1e-100)


OF_ALL = (floats, other_devices, ranges_and_slopes, series, continuation, smoothness)
OF_ACTIVATIONS = (shape, constants, spellings)


def checks(op):
    yield from OF_ALL
    yield from [symbolic_derivative] * bool(op.formula_name and op in OPERATORS)
    if isinstance(op, ActivationFunction):
        yield from OF_ACTIVATIONS + (rationals,) * op.is_rational


@pytest.mark.parametrize(
    ("op", "check"),
    [
        pytest.param(op, check, id=f"{op.name}({getattr(op, 'parameter', None) or ''})-{check.__name__}")
        for op in CASES
        for check in checks(op)
    ],
)
def test_a_rule_agrees_with_mpmath(op, check):
    assert op.name in REFERENCES or op.formula_name in FUNCTIONS, f"{op.name} needs a reference"
    with working_precision(), np.errstate(all="ignore"):
        check(op)
