import numpy as np
import pytest

from provenet.core.errors import ProvenetError
from provenet.core.shapes import Shape, read_shapes
from provenet.core.tolerance import Tolerance, read_tolerances


@pytest.mark.parametrize(
    ("tol", "rtol", "absolute", "relative"),
    [
        (None, None, (1e-6, 1e-6), (0, 0)),
        (np.float64(0.5), None, (0.5, 0.5), (0, 0)),
        (None, "1%", (0, 0), (0.01, 0.01)),
        ({"q": 2}, ["p = 1e-3"], (0, 2), (1e-3, 0)),
        (["3", "q=2"], None, (3, 2), (0, 0)),
    ],
)
def test_tolerances_as_they_are_given(tol, rtol, absolute, relative):
    assert read_tolerances(tol, rtol, ["p", "q"], 1e-6) == Tolerance(absolute, relative)


@pytest.mark.parametrize(
    ("tol", "rtol", "cause"),
    [
        ("p=1", None, "for 'q' too"),
        ("r=1", None, "the outputs are 'p', 'q'"),
        ([1, 2], None, "name the outputs"),
        (["p=1", "p=2"], 0.1, "twice for 'p'"),
        ("0,5", None, "positive finite number, not '0,5'"),
        (float("nan"), None, "positive finite"),
        (None, 1, "0.01 for 1%"),
    ],
)
def test_unclear_tolerances_are_refused(tol, rtol, cause):
    with pytest.raises(ProvenetError, match=cause):
        read_tolerances(tol, rtol, ["p", "q"])


def test_shapes_as_they_are_given():
    assert read_shapes("Increasing", ["x"], ["p", "q"]) == (Shape(0, 0, 1, 1), Shape(1, 0, 1, 1))
    assert read_shapes({"q:y": "concave"}, ["x", "y"], ["p", "q"]) == (Shape(1, 1, 2, -1),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("convex", "INPUT=WORDS"), ("z=convex", "INPUT=WORDS"), ("x=up", "not 'up'"), ("x=convex,concave", "both")],
)
def test_unclear_shapes_are_refused(text, cause):
    with pytest.raises(ProvenetError, match=cause):
        read_shapes(text, ["x", "y"], ["f"])
