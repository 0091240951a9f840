"""Every spelling of `on=` means the same box to every function."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy

import provenet as pn
from provenet.analyze.generalisation.covering import covering_bound
from provenet.construct.max_min.network import from_pieces
from provenet.formula.ranges import read_side
from provenet.network import Layer

ONE = pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
TWO = pn.Network(pn.Network.from_arrays([([[1, 0], [0, 1]], [0, 0]), ([[1, 1]], [0])]).layers, input_names=["x", "y"])


def corners(box):
    return np.ravel(box.lower).tolist(), np.ravel(box.upper).tolist()


def bounded(inputs, on):
    """The identity's bounds are the box, widened by rounding."""
    bounds = pn.bounds(pn.Network([Layer(np.eye(inputs), None, "identity")], input_names=list("xy"[:inputs])), on)
    return pn.Box(*(tuple(np.round(end, 9)) for end in (bounds.lower, bounds.upper)), tuple("xy"[:inputs]))


# Each takes the number of inputs and the ranges, and gives the box that it used.
FOR_INPUTS = {
    "bounds": bounded,
    "check": lambda d, on: pn.check((ONE, TWO)[d - 1], "0", on=on, tol=100).domain,
    "lipschitz": lambda d, on: pn.lipschitz((ONE, TWO)[d - 1], on=on).domain,
    "parameter_lipschitz": lambda d, on: pn.construct.parameter_lipschitz((d, 2, 1), on).domain,
    "covering_bound": lambda d, on: covering_bound((ONE, TWO)[d - 1], on=on, task="classification")._domain,
    "from_pieces": lambda d, on: from_pieces([([1] * d, 0, [], [])], on).domain,
}
FOR_FORMULAS = {
    "build": lambda d, on: pn.build(("x", "x + y")[d - 1], on).error.domain,
    "compositional": lambda d, on: pn.construct.compositional_network({"u": ("x", "x + y")[d - 1]}, on, 100).domain,
    "grid_network": lambda d, on: pn.construct.grid_network(("x", "x + y")[d - 1], on, 100).domain,
}
FUNCTIONS = FOR_INPUTS | FOR_FORMULAS
LONE = [
    (-1, 2), [-1.0, 2.0], [(-1, 2)], np.array([-1, 2]), np.array([[-1, 2]], np.float32), "-1:2", ["-1:2"],
    ("-1", "sqrt(4)"), (Fraction(-1), Decimal(2)), (np.array(-1), sympy.Integer(2)),
]  # fmt: skip
NAMED = [
    {"x": (-1, 2), "y": (0, 1)}, {"x": "-1:2", sympy.Symbol("y"): np.array([0, 1])}, ["x=-1:2", " y = 0 : 2/2"],
    pn.Box((-1, 0), (2, 1), ("x", "y")), ["-1:2", "y=0:1"],
]  # fmt: skip
UNNAMED = [[(-1, 2), (0, 1)], np.array([[-1, 2], [0, 1]]), pd.DataFrame([[-1, 2], [0, 1]]), ["-1:2", (0, 1)]]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("inputs", "on"),
    [(1, on) for on in [*LONE, "x=-1:2", {"x": (-1, 2)}]] + [(2, on) for on in [*LONE, *NAMED, *UNNAMED]],
)
def test_a_spelling_works_everywhere_unless_it_is_ambiguous(function, inputs, on):
    is_named, is_lone = (any(on is each for each in group) for group in (NAMED, LONE))
    if function in FOR_FORMULAS and inputs == 2 and not is_named:
        with pytest.raises(pn.ProvenetError, match="not clear which variable"):
            FUNCTIONS[function](inputs, on)
    else:
        expected = ([-1] * inputs, [2] * inputs) if is_lone or inputs == 1 else ([-1, 0], [2, 1])
        assert corners(FUNCTIONS[function](inputs, on)) == expected


@pytest.mark.parametrize("function", sorted(FUNCTIONS.keys() - {"bounds"}))
def test_a_constant_formula_is_rounded_outward(function):
    # The float nearest to pi/2 is below it.
    assert corners(FUNCTIONS[function](1, "0:pi/2")) == ([0], [np.nextafter(np.pi / 2, 2)])


@pytest.mark.parametrize("function", ["bounds", "check", "lipschitz", "covering_bound"])
def test_names_find_a_networks_inputs_in_any_order(function):
    assert corners(FUNCTIONS[function](2, ["y=0:1", "x=-1:2"])) == ([-1, 0], [2, 1])


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("on", "cause"),
    [((2, 1), "reversed"), ((0, np.inf), "finite"), ("0:1:2", "lower and an upper"), (3, "two ends"), ([], "range")],
)
def test_a_bad_range_is_refused_alike(function, on, cause):
    with pytest.raises(pn.ProvenetError, match=cause):
        FUNCTIONS[function](1, on)


def test_a_lone_range_is_for_the_one_variable():
    assert pn.build("e^t * sin(pi/3)", (0, 1), 0.01).network.input_names == ("t",)
    assert pn.build(sympy.Symbol("w") ** 2, "0:1", 0.01).network.input_names == ("w",)
    assert pn.construct.compositional_network({"u": "2*a", "v": "u + a"}, (0, 1), 0.1).input_names == ("a",)
    with pytest.raises(pn.ProvenetError, match="not clear"):
        pn.build("e^2", (0, 1))


@pytest.mark.parametrize("ends", [(-0.0, 0.1), (5e-324, 1e150), (-3.5, -3.5)])
def test_floats_are_read_as_their_exact_values_are(ends):
    assert repr(read_side("x", ends)) == repr(read_side("x", map(Fraction, ends)))
