import numpy as np
import pytest

from provenet.formula.batched import BatchedFormula
from provenet.formula.enclosure import enclose
from provenet.formula.parser import parse
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.table import FUNCTIONS

TEXTS = [f"{name}(x)" for name in FUNCTIONS] + ["x^2", "x^-3", "x^37", "x^1.5", "x^(-pi)", "max(x, x^2, 0.3)*(x - 0.1)"]


@pytest.mark.parametrize("text", TEXTS)
@working_precision()
def test_values_and_difference_quotients_from_arb_lie_in_the_enclosures(text):
    (expression,), rng = parse(text, ("x",)).outputs, np.random.default_rng(0)
    lower = rng.normal(size=(300, 1)) * 10.0 ** rng.integers(-2, 3, (300, 1))
    upper = lower + np.abs(lower) * 10.0 ** rng.choice([-13, -6, -1, 0.5], (300, 1))
    batched, tight = BatchedFormula(expression), 0
    with np.errstate(all="ignore"):
        at_points, values = batched.values(lower, lower), batched.values(lower, upper)
        slopes = batched.gradients(lower, upper)
    for k, (a, b) in enumerate(zip(lower[:, 0].tolist(), upper[:, 0].tolist(), strict=True)):
        c = a + (b - a) * 0.7
        try:
            first, second = (enclose(expression, {0: Interval.of(x)}).ball() for x in (a, c))
        except Unbounded:
            continue
        quotient = (second - first) / (Interval.of(c).ball() - a)
        for spans, true in ((at_points, first), (values, second), (slopes, quotient)):
            low, high = spans.low.flat[k], spans.high.flat[k]
            assert not (true < float(low) or true > float(high))
        tight += bool(at_points.high[k] - at_points.low[k] <= 1e-12 * (1 + abs(first)))
    assert tight > 100
