"""Join a formula's cases into one continuous expression of maxima and minima, and bound what that leaves out.

If a test reads u >= c, and the formula is A above and B below, then with P and M their values at u = c it is

    A(max(u, c)) + B(min(u, c)) - (P + M)/2,   give or take (P - M)/2,

and no branch is read on the far side of its test. `check` derives this again, so it must stay as it is.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flint import fmpq

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.formula.cases import with_plain_tests
from provenet.formula.descent import FULL_EFFORT, Descent
from provenet.formula.expression import Expr, add, call, maximum, nodes, replace, split_scale
from provenet.formula.removable.algebra import NOUGHT, is_zero, minus, plus, simplified, substituted
from provenet.formula.removable.zeros import solutions, span_on

_HALF = fmpq(1, 2)
_MOST_TESTS, _MOST_NODES = 64, 5_000


class Joined(NamedTuple):
    """At each point where the formula has a value, it is within `slack` of `continuous`."""

    continuous: Expr
    slack: Expr


def joined(expression: Expr, box: Box) -> Joined | None:
    """None if a test cannot be solved for one of its terms, or a branch has no value where the cases meet.

    >>> from provenet.formula.parser import parse
    >>> cases, whole = parse("where(x > 0, x^2, 0); max(x, 0)^2", "x").outputs
    >>> joined(cases, Box((-1.0,), (1.0,), ("x",))) == (whole, NOUGHT)
    True
    """
    expression, slack = with_plain_tests(expression), NOUGHT
    for _ in range(_MOST_TESTS):
        order = nodes(expression)
        if not (cases := [node for node in order if node.kind == "where" and node.variables]):
            return Joined(expression, slack)
        if len(order) > _MOST_NODES:
            return None
        # Joining the case alone is cheapest. If that jumps, the terms around it may not, as in x sign(x).
        case, test = cases[-1], cases[-1].args[0]
        part, found = case, _at_test(case, test, box)
        if (found is None or found.slack != NOUGHT) and (part := _terms_with(test, expression)) != case:
            found = _at_test(part, test, box)
        if found is None:
            return None
        if part == case and found.slack == NOUGHT:
            expression = substituted(expression, case, found.continuous)
        else:
            expression = plus(minus(expression, part), found.continuous)
        slack = plus(slack, found.slack)
    return None


def _terms_with(test: Expr, expression: Expr) -> Expr:
    if expression.kind != "sum":
        return expression
    terms = zip(expression.weights, expression.args, strict=True)
    tests = test, -test
    return add((w, term) for w, term in terms if any(n.kind == "where" and n.args[0] in tests for n in nodes(term)))


def _at_test(expression: Expr, test: Expr, box: Box) -> Joined | None:
    """The expression without its cases on this test, by the first way that leaves no slack, or else by the first."""
    found = []
    for leaf, threshold, rises in _thresholds(test, box):
        with suppress(ZeroDivisionError, LimitError):
            above, top = _clamped(_branch(expression, test, 1 if rises else -1), leaf, threshold, 1)
            below, bottom = _clamped(_branch(expression, test, -1 if rises else 1), leaf, threshold, -1)
            between = simplified(substituted(on_test := _branch(expression, test, 0), leaf, threshold))
            middle = add([(_HALF, top), (_HALF, bottom)])
            gaps = [minus(top, middle)]
            if on_test not in (_branch(expression, test, sign) for sign in (1, -1)):
                gaps.append(minus(between, middle))
            if all(_is_bounded(part, box) for part in (above, below, top, bottom, between)):
                slack = maximum([NOUGHT, *(call("abs", gap) for gap in gaps if not is_zero(gap))])
                found.append(Joined(minus(plus(above, below), middle), slack))
                if slack == NOUGHT:
                    return found[-1]
    return found[0] if found else None


def _thresholds(test: Expr, box: Box) -> Iterator[tuple[Expr, Expr, bool]]:
    """Nodes u and c such that the test has the sign of u - c on the whole box, or unless it `rises` the opposite."""
    for zero in solutions(test, box):
        (scale, core), (own_scale, own_core) = split_scale(test), split_scale(zero.t)
        if core == own_core and len(zero.leaves) == 1:
            ((leaf, threshold, slope),) = zero.leaves
            low, high = span_on(slope, box)
            if (low > 0 or high < 0) and leaf not in nodes(threshold):
                yield leaf, threshold, (low > 0) == (scale * own_scale > 0)


def _branch(expression: Expr, test: Expr, sign: int) -> Expr:
    """What the expression is where the test has this sign."""
    signs = {test: sign, -test: -sign}

    def chosen(node: Expr) -> Expr | None:
        if node.kind != "where" or node.args[0] not in signs:
            return None
        return replace(node.args[1 if signs[node.args[0]] >= 0 else 2], chosen)

    return replace(expression, chosen)


def _clamped(branch: Expr, leaf: Expr, threshold: Expr, sign: int) -> tuple[Expr, Expr]:
    """The branch with the leaf kept on one side of the threshold, and what that equals on the other side."""
    bound = add([(fmpq(sign), threshold)])
    clamp = maximum([add([(fmpq(sign), leaf)]), bound])
    clamped = substituted(branch, leaf, add([(fmpq(sign), clamp)]))
    return clamped, simplified(substituted(clamped, clamp, bound))


def _is_bounded(expression: Expr, box: Box) -> bool:
    search = Descent(expression, dict(enumerate(zip(box.lower, box.upper, strict=True))))
    return search.run(lambda: search.bound > -math.inf, FULL_EFFORT // 20)
