import re
from fractions import Fraction

import numpy as np
import pytest
from compiler.refutation import assert_holds, compiled

import provenet as pn


@pytest.mark.parametrize("precision", ["float64", "float32-io", "float32"])
@pytest.mark.parametrize(("low", "high"), [("1700000004", "1700000096"), ("1700000004.1", "1700000396.7")])
def test_the_bound_holds_at_the_ends_of_the_printed_domain(low, high, precision):
    text, tol = "sin((x - 1700000000)/100)", 1e-3 if precision != "float32" else 0.5
    try:
        built = compiled(text, {"x": f"{low}:{high}"}, tol, precision=precision)
    except pn.ToleranceError as refusal:
        assert precision == "float32"
        built = compiled(text, {"x": f"{low}:{high}"}, refusal.attainable, precision=precision)
    box = built.error.domain
    printed = [float(end) for end in re.fullmatch(r"x in \[(.*), (.*)\]", str(box)).groups()]
    assert box.lower[0] <= Fraction(low) and Fraction(high) <= box.upper[0]
    assert box.lower[0] <= printed[0] < printed[1] <= box.upper[0]
    assert_holds(built, text, points=np.linspace(*printed, 9)[:, None])


def test_a_pole_is_placed_within_a_narrow_range():
    with pytest.raises(pn.DomainError, match="at x = 1700000051;"):
        compiled("1/(x - 1700000051)", {"x": "1700000004:1700000096"})
