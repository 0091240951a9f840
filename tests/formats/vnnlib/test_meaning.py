"""Random assertions, read as cases, against a direct evaluation of the tree that they were written from."""

import math
import operator
import random
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise

import pytest

from provenet.core.errors import LimitError
from provenet.formats.vnnlib.read import parse_vnnlib

NAMES = ["X_0", "X_1", "Y_0", "Y_1"]
# Few values, so that points often lie exactly on a boundary.
NUMERALS = ["-1", "-0.5", "0", "5e-1", "1.0"]
ORDERS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt, "=": operator.eq}
MEANINGS = {
    "+": sum,
    "-": lambda v: -v[0] if len(v) == 1 else reduce(operator.sub, v),
    "*": math.prod,
    "/": lambda v: reduce(operator.truediv, v),
    "and": all,
    "or": any,
    "not": lambda v: not v[0],
    "=>": lambda v: reduce(lambda conclusion, premise: conclusion or not premise, reversed(v)),
    "distinct": lambda v: all(a != b for a, b in combinations(v, 2)),
} | {name: lambda v, holds=holds: all(holds(a, b) for a, b in pairwise(v)) for name, holds in ORDERS.items()}


def term(rng, depth):
    if depth == 0 or rng.random() < 0.6:
        return rng.choice(NAMES + NUMERALS)
    head = rng.choice("+-*/")
    if head in "+-":
        return [head, *(term(rng, depth - 1) for _ in range(rng.randint(1, 3)))]
    if head == "*":
        return [head, *rng.sample([term(rng, depth - 1), *rng.choices(NUMERALS, k=2)], 3)]
    return [head, term(rng, depth - 1), *rng.choices(["-2", "0.5", "3"], k=rng.randint(1, 2))]


def formula(rng, depth):
    if rng.random() < 0.05:
        return rng.choice(["true", "false"])
    if depth == 0 or rng.random() < 0.3:
        if rng.random() < 0.4:
            return [rng.choice(list(ORDERS)), rng.choice(NAMES), rng.choice(NUMERALS)]
        return [rng.choice([*ORDERS, "distinct"]), *(term(rng, 2) for _ in range(rng.choice([2, 2, 3])))]
    head = rng.choice(["and", "or", "not", "=>"])
    count = {"not": 1, "=>": rng.randint(2, 3)}.get(head, rng.randint(1, 3))
    return [head, *(formula(rng, depth - 1) for _ in range(count))]


def value(tree, point):
    if isinstance(tree, list):
        return MEANINGS[tree[0]]([value(part, point) for part in tree[1:]])
    known = point | {"true": True, "false": False}
    return known[tree] if tree in known else Fraction(tree)


def written(tree):
    return f"({' '.join(map(written, tree))})" if isinstance(tree, list) else tree


def contains(prop, x, y):
    return any(
        all(low <= side <= high for low, side, high in zip(case.lower, x, case.upper, strict=True))
        and any(all(part.admits(part.excess(x, y)) for part in clause) for clause in case.clauses)
        for case in prop.cases
    )


@pytest.mark.parametrize("seed", range(4))
def test_cases_hold_exactly_where_the_assertions_do(seed):
    rng, truths = random.Random(seed), []
    for _ in range(100):
        trees = [["<=", "-1", "X_0", "1"], [">", "1.5", "X_1", "-1.5"], formula(rng, 2), formula(rng, 1)]
        rng.shuffle(trees)
        text = "".join(f"(declare-const {name} Real)" for name in NAMES)
        try:
            prop = parse_vnnlib(text + "\n".join(f"(assert {written(tree)})" for tree in trees))
        except LimitError:
            continue
        for _ in range(20):
            point = [Fraction(rng.choice([-3, -2, -2, -1, -1, 0, 0, 1, 1, 2, 2, 3]), 2) for _ in NAMES]
            truths.append(all(value(tree, dict(zip(NAMES, point, strict=True))) for tree in trees))
            assert contains(prop, point[:2], point[2:]) == truths[-1], (trees, point)
    assert truths.count(True) > 200 and truths.count(False) > 200
