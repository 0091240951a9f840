import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from construct.tables.evaluations import evaluations, float_evaluations, misses

import provenet as pn
from provenet.construct import reconstruct_lipschitz, robust_classifier
from provenet.construct.tables.lipschitz import worst_case


def distance(a, b):
    return sum(abs(Fraction(s) - Fraction(t)) for s, t in zip(a, b, strict=True))


def envelopes(x, y, constant, point):
    cones = [(Fraction(value), Fraction(constant) * distance(row, point)) for row, value in zip(x, y, strict=True)]
    return max(value - reach for value, reach in cones), min(value + reach for value, reach in cones)


@pytest.mark.parametrize("seed", range(12))
def test_the_outputs_are_those_of_theorem_9_5_and_the_enclosure_holds(seed):
    rng = np.random.default_rng(seed)
    rows, inputs, scale = int(rng.integers(2, 20)), 1 + seed % 4, 10.0 ** rng.integers(-8, 9)
    x = (rng.random((rows, inputs)) + 1000 * (seed % 2)) * scale
    y = rng.normal(size=rows) + 1e6 * (seed % 3 == 0)
    network = reconstruct_lipschitz(x, y, envelopes=True)
    error, (constant,) = pn.check(network), network.proof.trace["constants"]
    least = max(abs(Fraction(y[i]) - Fraction(y[j])) / distance(x[i], x[j]) for i, j in combinations(range(rows), 2))
    assert least <= constant <= least * (1 + Fraction(1, 10**14))
    assert network.depth == 2 + math.ceil(math.log2(rows))

    sides = list(zip(x.min(axis=0), x.max(axis=0), strict=True))
    for point in [*x[:3], *product(*sides), *rng.uniform(*zip(*sides, strict=True), (5, inputs)), error.witness]:
        low, high = envelopes(x, y, constant, point)
        assert (high - low) / 2 <= error.approximation
        for middle, lower, upper in evaluations(network, point):
            assert abs(middle - (low + high) / 2) <= error.rounding
            assert low - 4 * Fraction(error.rounding) <= lower <= low
            assert high <= upper <= high + 4 * Fraction(error.rounding)
    assert error.upper / 1.011 <= error.lower <= (high - low) / 2
    assert error.rounding < 1e-12 * (error.upper * inputs * rows + abs(y).max())


def test_the_worst_case_between_two_rows_is_known():
    error = reconstruct_lipschitz([0, 4], [0, 2], 1).certificate
    assert error.basis == "assumed"
    assert "Lipschitz constant 1.0 in the 1-norm" in error.assumptions[0]
    assert 0.999999 < error.lower <= 1 <= error.upper < 1.000001


def test_any_tree_gives_a_true_bound():
    rng = np.random.default_rng(0)
    x, y = rng.random((6, 2)), rng.random(6)

    def tree(depth):
        if depth and rng.random() < 0.8:
            return [-1 - int(rng.integers(2)), *tree(depth - 1), *tree(depth - 1)]
        return [count := int(rng.integers(1, 4)), *rng.integers(0, 6, 2 * count).tolist()]

    points = [*product(*zip(x.min(axis=0), x.max(axis=0), strict=True)), *rng.uniform(x.min(0), x.max(0), (50, 2))]
    worst = max((high - low) / 2 for low, high in (envelopes(x, y, 30, point) for point in points))
    assert all(worst <= worst_case.upper_bound(x, y, 30.0, tree(4)) for _ in range(200))


def test_each_target_has_its_own_constant():
    x = np.linspace(0, 1, 7)
    network = reconstruct_lipschitz(x, y := np.column_stack([x, -100 * x, 0 * x + 5]))
    assert network.proof.trace["constants"] == pytest.approx([1, 100, 0])
    assert max(misses(network, x, y)) <= pn.check(network).rounding < 1e-11


def test_one_row_repeated_gives_a_constant():
    network = reconstruct_lipschitz([[1, 2], [1, 2]], [3, 3], 2, envelopes=True)
    assert network([2.0, 3.0]) == pytest.approx([3, -1, 7])
    assert pn.check(network).upper < 1e-13


def test_a_constant_that_only_the_rounding_of_the_rows_exceeds_is_accepted():
    x = np.linspace(0, 1, 50)
    assert reconstruct_lipschitz(x, 3 * x, 3).certificate.upper < 1e-11


def test_a_constant_that_the_rows_contradict_is_refused_with_one_that_works():
    with pytest.raises(pn.ProvenetError, match=r"between rows 0 and 2.* at least 0\.333334"):
        reconstruct_lipschitz([0, 9, 3], [0, 1, 1], 0.3)


@pytest.mark.parametrize("seed", range(6))
def test_every_point_within_the_radius_keeps_its_class_and_no_radius_is_larger(seed):
    rng = np.random.default_rng(seed)
    x, labels = rng.normal(size=(11, 1 + seed % 3)), np.arange(11) % (2 + seed % 2)
    network, radius = robust_classifier(x, labels)
    pairs = [(i, j) for i, j in product(range(11), repeat=2) if labels[i] != labels[j]]
    gap = min(distance(x[i], x[j]) for i, j in pairs)
    assert gap / 2 * (1 - Fraction(1, 10**9)) < radius < gap / 2
    assert max(misses(network, x, 2.0 * np.eye(network.outputs)[labels] - 1)) <= pn.check(network).upper < 1e-9

    for i, j in sorted(pairs, key=lambda pair: distance(x[pair[0]], x[pair[1]]))[:8]:
        point = x[i] + (x[j] - x[i]) * (radius / np.abs(x[j] - x[i]).sum())
        while distance(point, x[i]) > radius:
            point = np.nextafter(point, x[i])
        for values in float_evaluations(network, point):
            assert [value > 0 for value in values] == [k == labels[i] for k in range(network.outputs)]


def test_the_radius_is_not_euclidean():
    network, radius = robust_classifier([[0, 0], [3, 1]], [1, -1])
    assert network.output_names == ("-1", "1")
    assert math.hypot(1.05, 1.05) < math.hypot(3, 1) / 2 < radius < 2.1
    assert network([1.05, 1.05]).argmax() == 0


@pytest.mark.parametrize(
    ("x", "labels", "words"),
    [
        ([0, 1], ["a", "a"], "needs two"),
        ([0, 1, 0], ["a", "b", "c"], "rows 0 and 2 have the same inputs, but 'y' is 'a' and 'c'"),
        ([0, 1e-20, 1], [0, 1, 0], "rows 0 and 1 differ in class"),
        ([0, 1], [0, np.nan], "NaN"),
        ([0, 1], [0, 1, 1], "2 rows of inputs but 3"),
    ],
)
def test_labels_that_cannot_be_separated_are_refused(x, labels, words):
    with pytest.raises(pn.ProvenetError, match=words):
        robust_classifier(x, labels)


def test_columns_of_unlike_scales_get_a_warning():
    with pytest.warns(pn.ProvenetWarning, match="rescale the columns"):
        pn.construct.reconstruct_lipschitz([[0, 0], [1, 500], [0.5, 1000]], [0, 1, 2])
