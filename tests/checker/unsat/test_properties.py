import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest
from checker.unsat.instances import declarations

from provenet.checker import CannotJudge
from provenet.checker.unsat.cases import Case, read_cases

HEAD = declarations(1, 2)
BOX = "(assert (<= 0 X_0 1))"


def cases(text):
    return read_cases(HEAD + text, 1, 2)


def random_condition(rng, depth):
    """Its text, and its truth as a function of x and y."""
    if depth:
        word, join = [("and", all), ("or", any)][rng.integers(2)]
        texts, tests = zip(*(random_condition(rng, rng.integers(depth)) for _ in range(3)), strict=True)
        return f"({word} {' '.join(texts)})", lambda x, y: join(test(x, y) for test in tests)
    word, compare = [("<=", operator.le), (">=", operator.ge), ("=", operator.eq)][rng.integers(3)]
    a, b, c = rng.integers(-2, 3, 3).tolist()
    if rng.random() < 0.4:
        return f"({word} {c} (* X_0 {a}))", lambda x, y: compare(c, a * x)
    text = f"({word} (- (* {a} Y_0) (/ Y_1 -1 2) (- {c})) (+ (* {b} 1 Y_1) .5e0))"
    return text, lambda x, y: compare(a * y[0] + Fraction(y[1], 2) + c, b * y[1] + Fraction(1, 2))


@pytest.mark.parametrize("seed", range(40))
def test_the_cases_hold_exactly_the_points_that_meet_the_property(seed):
    text, test = random_condition(np.random.default_rng(seed), 3)
    found = cases(f"(assert (<= -1 X_0 1)) (assert {text})")
    for x, *y in itertools.product(range(-2, 3), repeat=3):
        clauses = [clause for case in found if case.lower[0] <= x <= case.upper[0] for clause in case.clauses]
        met = any(all(w0 * y[0] + w1 * y[1] + c <= 0 for w0, w1, c in clause) for clause in clauses)
        assert met == (-1 <= x <= 1 and test(x, y))


def test_cases_clauses_and_inequalities_are_distinct_and_sorted():
    found = cases(
        "(ASSERT (or (<= 0.1 x_0 3) (<= 0 X_0 1) (and (<= 0 X_0 2) (< X_0 1)) (<= 2 X_0 1))) ; a comment\r"
        "(assert (or (and (<= Y_1 2) (>= (* 4 Y_0) Y_1) (<= (* 2 Y_1) 4)) (> Y_0 1) (>= Y_0 1) (< 1 1))) (check-sat)"
    )
    clauses = [[(-1, 0, 1)], [(-1, Fraction(1, 4), 0), (0, 1, -2)]]
    assert found == [Case((0,), (1,), clauses), Case((Fraction(1, 10),), (3,), clauses)]


REFUSED = {
    "": "does not bound X_0",
    "(assert (<= X_0 1))": "does not bound X_0",
    "(assert (or (<= 0 X_0 1) (<= Y_0 1)))": "does not bound X_0",
    BOX + "(assert (<= X_0 Y_0))": "compares an input",
    BOX + "(assert (or))": "not covered",
    BOX + "(assert (not (<= Y_0 1)))": "not covered",
    BOX + "(assert (<= (* Y_0 Y_1) 1))": "multiplies two",
    BOX + "(assert (<= (/ Y_0 (- 1 1)) 1))": "divides by zero",
    BOX + "(assert (<= Y_2 1))": "neither a variable",
    BOX + "(assert (<= Y_0 nan))": "neither a variable",
    BOX + "(assert (<= Y_0 1_0))": "neither a variable",
    BOX + "(assert (<= Y_0 1e999999999))": "exponent",
    BOX + "(assert (<= Y_0 (* 1e2000 1e2000 1e2000 1e2000)))": "too long",
    BOX + "(check-sat) (assert (<= 1 0))": "does not count",
    BOX + "(set-logic |a) (assert (<= 1 0)) (set-logic b|)": "quoted",
    BOX + "(push) (assert (<= 1 0)) (pop)": "not covered",
    BOX + "(declare-const Y_1 Real)": "declare exactly",
    BOX + "(assert (<= Y_0 1)": "open",
    BOX + ")": "not open",
    BOX + "(" * 201: "nests",
    BOX + "(assert (or (<= Y_0 1) (<= Y_1 1)))" * 60: "alternatives",
    BOX * 1000 + "(assert (or (<= Y_0 1) (<= Y_1 1)))" * 16: "multiplies out",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_what_is_not_covered_is_refused(text, cause):
    with pytest.raises(CannotJudge, match=cause):
        cases(text)


def test_the_deepest_nesting_is_read():
    assert cases(BOX + "(assert " + "(and " * 198 + "(<= Y_0 1)" + ")" * 199)[0].clauses == [[(1, 0, -1)]]
