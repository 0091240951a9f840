import math
from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.formats.vnnlib.read import parse_vnnlib

ABSOLUTE = pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])


def test_arrays_give_what_the_text_gives():
    text = "(declare-const X_0 Real) (declare-const Y_0 Real) (declare-const Y_1 Real) (assert (<= -1 X_0 0.1))"
    made = pn.Property.from_arrays(np.array([-1]), ["0.1"], np.array([[0, 1]], np.float32), [Fraction(5, 2)])
    assert made == parse_vnnlib(text + "(assert (<= Y_1 2.5))")


def test_numbers_are_taken_exactly():
    # The float 0.1 is above one tenth.
    pairs = [(ABSOLUTE, pn.Property.from_arrays([0], [end], [[-1]], [-0.1])) for end in (0.1, "0.1")]
    assert [pn.verify(*pair).result for pair in pairs] == ["sat", "unsat"]
    assert [verdict.result for verdict in pn.verify_all(pairs)] == ["sat", "unsat"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (([1], [0], [[1]], [0]), "in that order"),
        (([0, 0], [1], [[1]], [0]), "for each input"),
        (([0], [math.inf], [[1]], [0]), "finite numbers"),
        (([0], "12", [[1]], [0]), "no vector"),
        (([0], [1], [1], [0]), "a matrix"),
        (([0], [1], [[1], [1, 2]], [0, 0]), "one for each output"),
        (([0], [1], [[1]], [0, 0]), "for each bound"),
        (([0], [1], [[0]], [0]), "not all zero"),
    ],
)
def test_bad_arrays_name_the_cause(arrays, cause):
    with pytest.raises(pn.ProvenetError, match=cause):
        pn.Property.from_arrays(*arrays)
