"""Proofs about networks whose true errors are known, or are measured by mpmath."""

import random
from dataclasses import replace

import numpy as np
import pytest
from analyze.reference import in_box, precise, random_network
from formula.random_formulas import random_formula
from formula.reference import mp, reference

from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.core.errors import DomainError
from provenet.core.shapes import Shape
from provenet.core.tolerance import Tolerance
from provenet.fit.proof.partition import Judgement, Partition
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.prove import attained_error, prove, replay, require_well_posed
from provenet.fit.proof.shapes import prove_shapes
from provenet.formula.parser import parse, parse_equation, parse_predicate
from provenet.network import Layer, Network

COLEBROOK = "1/sqrt(f) = -2*log10(k/3.7 + 2.51/(Re*sqrt(f)))"
TRIANGLE = "a + b >= c and b + c >= a and a + c >= b"


def box(**sides):
    return Box(*(tuple(float(ends[i]) for ends in sides.values()) for i in (0, 1)), tuple(sides))


def problem(text, on, where=None, solve=None, **options):
    formula = parse_equation(text, on.names + solve.names) if solve else parse(text, on.names)
    return Problem(formula, on, unknowns=solve, where=where and parse_predicate(where, on.names), **options)


def affine(weights, biases):
    return Network.from_arrays([(weights, biases)])


def within(absolute, relative=0.0, outputs=1):
    return Tolerance((absolute,) * outputs, (relative,) * outputs)


def assert_decided_at(task, network, error, relative=False):
    """It is proved a little above the true error and replays, and neither happens a little below."""
    above, below = (
        within(*((0.0, error * s) if relative else (error * s,)), outputs=network.outputs) for s in (1.03, 0.999)
    )
    assert require_well_posed(task) == ()
    attempt = prove(task, network, above)
    stated = [each.relative if relative else each.absolute for each in attempt.errors]
    assert attempt.proved and error <= max(stated) <= 1.03 * error
    assert replay(task, network, attempt.errors, attempt.partition).proved
    assert replay(task, network, attempt.errors).proved
    assert not prove(task, network, below).proved
    understated = [e._replace(absolute=below.absolute[0], relative=below.relative[0]) for e in attempt.errors]
    assert not replay(task, network, understated, attempt.partition).proved
    return attempt


@pytest.mark.parametrize("seed", range(12))
def test_random_formulas_against_random_networks(seed):
    names = "xyz"[: 1 + seed % 3]
    text, on = random_formula(random.Random(100 + seed), names, 3), box(**dict.fromkeys(names, (0.25, 1.5)))
    network, task = (
        random_network(seed, [len(names), 5, 3, 1], ("isru", "relu", "tanh", "square")[seed % 4]),
        problem(text, on),
    )
    try:
        require_well_posed(task)
    except DomainError:
        pytest.skip("the formula is not defined on the box")
    f, points = reference(text, names), in_box(seed, on.lower, on.upper, 60)
    largest = max(abs(precise(network, x)[0] - f(*x)) for x in points.tolist())
    attempt = prove(task, network, within(3 * float(largest)))
    at_witness = abs(precise(network, attempt.witness)[0] - f(*attempt.witness))
    assert attempt.lower <= at_witness and max(largest, at_witness) <= attempt.errors[0].upper <= 1.31 * attempt.lower


def test_absolute_and_relative_errors_are_decided_sharply():
    assert_decided_at(problem("x*y", box(x=(0, 1), y=(0, 1))), affine([[0.5, 0.5]], [-0.25]), 0.25)
    # |x / (x + 1) - 1| is greatest at the left end, and the absolute error is 1 all over.
    attempt = assert_decided_at(problem("-x - 1", box(x=(9, 1e6))), affine([[-1]], [0]), 0.1, relative=True)
    assert attempt.errors[0].upper >= 1
    understated = [attempt.errors[0]._replace(upper=0.99)]
    assert not replay(problem("-x - 1", box(x=(9, 1e6))), affine([[-1]], [0]), understated).proved


def test_a_spike_that_no_sample_meets_is_found():
    task = problem("exp(-1e12*((x - 0.3137)^2 + (y - 0.7)^2))", box(x=(0, 1), y=(0, 1)))
    attempt = prove(task, affine([[0, 0]], [0]), within(0.5))
    assert attempt.status == "refuted" and np.abs(attempt.worst[0] - [0.3137, 0.7]).max() < 1e-6


def test_each_output_has_its_own_tolerance():
    task, network = problem("x^2; 100*x^2", box(x=(0, 1))), affine([[1], [100]], [-0.125, -12.5])
    assert prove(task, network, Tolerance((0.13, 13.0), (0.0, 0.0))).proved
    assert prove(task, network, Tolerance((0.12, 20.0), (0.0, 0.0))).status == "refuted"


def test_rounding_counts():
    task, network = problem("x + 1000", box(x=(0, 1))), affine([[1]], [1000])
    assert prove(task, network, within(1e-6)).proved
    assert prove(replace(task, precision="float32"), network, within(3e-5)).status == "refuted"
    assert 2.0**-15 <= prove(replace(task, precision="float32"), network, within(1e-3)).errors[0].upper < 1e-4


@pytest.mark.parametrize("solve", [None, box(y=(-2, 2))])
@pytest.mark.parametrize(
    ("side", "bias", "holds"),
    [("above", 0.01, True), ("above", -0.01, False), ("below", -0.26, True), ("below", -0.24, False)],
)
def test_sides(side, bias, holds, solve):
    task = problem("y = x^2" if solve else "x^2", box(x=(0, 1)), solve=solve, side=side)
    attempt = prove(task, affine([[1]], [bias]), within(0.3))
    assert attempt.proved == holds and (holds or side in attempt.reason)


def test_a_deadline_ends_it():
    attempt = prove(problem("x^2", box(x=(0, 1))), affine([[1]], [0]), within(1.0), Deadline(0))
    assert (attempt.status, attempt.reason) == ("undecided", "the time ran out")


def test_only_the_domain_counts():
    disc = problem("sqrt(1 - x^2 - y^2)", box(x=(-1, 1), y=(-1, 1)), "x^2 + y^2 <= 1")
    bowl = Network.from_arrays([(np.eye(2), [0, 0]), ([[-1, -1]], [1.125])], "square")
    assert_decided_at(disc, bowl, 0.125)
    ends = problem("1/x", box(x=(-2, 2)), "x >= 1 or x <= -1")
    assert_decided_at(ends, affine([[0.5]], [0]), 0.5)
    assert attained_error(ends, affine([[0.5]], [0]), [0.5]) == 0


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("s = (a + b + c)/2; sqrt(s*(s - a)*(s - b)*(s - c))", TRIANGLE),
        ("sqrt(4*a^2*b^2 - (a^2 + b^2 - c^2)^2)", TRIANGLE),
        ("acos((a^2 + b^2 - c^2)/(2*a*b))", TRIANGLE),
        ("sqrt(a^2 - b^2 + (c - 2)^2)", "a >= b"),
        ("sqrt(1 - b/a) + sqrt(log(a/b))", "a >= b"),
        ("sqrt((a - b)*(a - c))", "(a >= b and a >= c) or (a <= b and a <= c)"),
        ("log(a - b) + 1/(c - a)", "a >= b + 0.1 and abs(c - a) >= 0.1"),
    ],
)
def test_realness_is_proved_also_where_it_ends_on_the_boundary(text, where):
    assert require_well_posed(problem(text, box(a=(1, 3), b=(1, 3), c=(1, 3)), where)) == ()


@pytest.mark.parametrize(
    ("text", "where", "message"),
    [
        ("sqrt((a + b - c)*(b + c - a))", "a + b >= c", "root of a negative number at a = "),
        ("sqrt(a - b - 1e-6)", "a >= b", "root of a negative number at a = "),
        ("1/(a - b)", "a >= b", "keep away"),
        ("a", "a + b >= 7", "the domain is empty"),
        ("a", "a >= b + 1 and b >= c + 1 and c >= a - 1.9", "the domain is empty"),
    ],
)
def test_a_bad_domain_is_refused(text, where, message):
    with pytest.raises(DomainError, match=message):
        require_well_posed(problem(text, box(a=(1, 3), b=(1, 3), c=(1, 3)), where))


def test_colebrook():
    task = problem(COLEBROOK, box(Re=(4e3, 1e8), k=(1e-6, 0.05)), solve=box(f=(0.005, 0.1)))

    def root(re, k):
        return mp.findroot(lambda s: s + 2 * mp.log10(mp.mpf(k) / mp.mpf("3.7") + mp.mpf("2.51") * s / re), 7) ** -2

    least, most = root(1e8, 1e-6), root(4e3, 0.05)  # The root is monotone in both inputs.
    assert_decided_at(task, affine([[0, 0]], [0.03]), float(most - 0.03))
    attempt = assert_decided_at(task, affine([[0, 0]], [0.006]), float(1 - 0.006 / most), relative=True)
    assert least > 0.006 and attempt.lower <= most - 0.006 <= attempt.errors[0].upper


@pytest.mark.parametrize(
    ("text", "on", "solve", "network", "error"),
    [
        ("y^2 = x", box(x=(0, 1)), box(y=(0, 1)), affine([[1]], [0.125]), 0.125),
        ("x = y^3", box(x=(-1, 1)), box(y=(-2, 2)), affine([[1]], [0]), 2 / 27**0.5),
        ("y + max(y, 0) = x", box(x=(-1, 1)), box(y=(-2, 2)), affine([[0.75]], [0]), 0.25),
        ("(y - x)*(2 + sin(9*y)) = 0", box(x=(0, 1)), box(y=(-2, 2)), affine([[0.9]], [0]), 0.1),
        (
            "u + v = x + x^2; u - 2*v = x - 2*x^2",
            box(x=(0, 1)),
            box(u=(-1, 2), v=(-1, 2)),
            affine([[1], [1]], [0, -0.125]),
            0.125,
        ),
        ("u*v = x^2; u - v = 0", box(x=(1, 2)), box(u=(0.5, 3), v=(0.5, 3)), affine([[1], [1.01]], [0, 0]), 0.02),
    ],
)
def test_roots(text, on, solve, network, error):
    attempt = assert_decided_at(problem(text, on, solve=solve), network, error)
    assert 0.95 * error < attempt.lower <= error * (1 + 1e-15)


@pytest.mark.parametrize(
    ("text", "solve", "message"),
    [
        ("y^2 = x", box(y=(-2, 2)), "at x = .* several roots"),
        ("y^2 = x", box(y=(0, 0.9)), "at x = .* no root"),
        ("y + 2*exp(-1e8*(x - 0.7)^2)*sin(4*y) = 0.1", box(y=(-3, 3)), r"at x = 0\.(7|69).* several roots"),
        ("y + 9*exp(-1e10*(x - 0.7)^2) = 0", box(y=(-3, 3)), r"at x = 0\.(7|69).* no root"),
        ("max(y - 1, 0) + min(y, 0) = 0*x", box(y=(-3, 3)), "no proved single root"),
        ("where(y > x, 1, -1) = 0", box(y=(-3, 3)), "no proved single root"),
        ("u^2 = x; v = u", box(u=(-2, 2), v=(-2, 2)), "second root|no root|isolated"),
        ("u + v = x; u - v = 9", box(u=(-2, 2), v=(-2, 2)), "no root was found"),
    ],
)
def test_equations_without_exactly_one_root_are_refused_by_place(text, solve, message):
    with pytest.raises(DomainError, match=message):
        require_well_posed(problem(text, box(x=(0.5, 1)), solve=solve))


@pytest.mark.parametrize("name", ["isru", "tanh", "relu", "square", "sqrt"])
@pytest.mark.parametrize("order", [1, 2])
def test_shapes_are_decided_as_differences_show_them(name, order):
    statuses, on = set(), box(x=(0.2, 0.8), y=(0.2, 0.5))
    points = in_box(0, (0.21, 0.2), (0.79, 0.5), 4000)
    for seed in range(4):
        network = random_network(seed, [2, 3, 1] if name in ("relu", "sqrt") else [2, 3, 3, 1], name)
        left, middle, right = (network(np.add(points, [step, 0]))[:, 0] for step in (-0.01, 0, 0.01))
        differences = right - left if order == 1 else right + left - 2 * middle
        for sign in (1, -1):
            attempt = prove_shapes(network, on, [Shape(0, 0, order, sign)])
            statuses.add(attempt.status)
            assert attempt.status == "refuted" or (attempt.proved and (sign * differences).min() > -1e-14)
    assert statuses == {"proved", "refuted"}


def test_a_dip_that_no_sample_meets_breaks_the_shape():
    def dipping(depth):
        return Network.from_arrays([([[1], [1e7]], [0, -3.3e6]), ([[1, -depth * 1e-7]], [0])], "isru")

    rising, slope = [Shape(0, 0, 1, 1)], (1 + 0.33**2) ** -1.5
    assert prove_shapes(dipping(0.99 * slope), box(x=(0, 1)), rising).proved
    attempt = prove_shapes(dipping(1.01 * slope), box(x=(0, 1)), rising)
    assert not attempt.proved and abs(attempt.worst[0, 0] - 0.33) < 1e-6
    assert prove_shapes(dipping(2), box(x=(0, 1)), rising, parse_predicate("x >= 0.34", ["x"])).proved


def test_a_kink_and_a_flat_part_of_a_relu_network():
    ramp = Network([Layer([[1], [1]], [0, -0.5], "relu"), Layer([[1, -0.5]], [0], "identity")])
    assert prove_shapes(ramp, box(x=(-1, 1)), [Shape(0, 0, 1, 1)]).proved
    assert prove_shapes(ramp, box(x=(-1, 0.4)), [Shape(0, 0, 2, 1)]).proved
    assert prove_shapes(ramp, box(x=(-1, 1)), [Shape(0, 0, 2, 1)]).status == "refuted"


def test_a_partition_comes_back_from_its_text_and_any_hint_covers_the_box():
    on = box(x=(1e-3, 1e3), y=(-1, 1))

    def leaves(hint, wanted):
        found, partition = [], Partition(on, hint)

        def judge(lower, upper):
            closed = (upper - lower).prod(axis=1) * (1 + lower[:, 0]) <= wanted
            found.extend(map(tuple, np.hstack([lower, upper])[closed].tolist()))
            return Judgement(closed, upper - lower, np.zeros(len(lower)))

        partition.refine(judge, 16, Deadline(), "")
        return sorted(found), partition.text()

    cells, text = leaves(None, 1000)
    assert len(cells) > 30 and leaves(text, np.inf) == (cells, text)
    for hint in (text[:-8], "eNpjZGRiZGFiYAAAAD8ACw==", "no Base64", ""):
        x0, y0, x1, y1 = np.array(leaves(hint, np.inf)[0]).T
        assert ((x1 - x0) * (y1 - y0)).sum() == pytest.approx(2 * (1e3 - 1e-3), rel=1e-12)
