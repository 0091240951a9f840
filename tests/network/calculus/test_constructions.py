import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.network import (
    evaluate_exactly,
    maximum,
    minimum,
    product,
    product_error,
    sawtooth,
    square,
    square_error,
)


def value(net, *point):
    (result,) = evaluate_exactly(net, point)
    return result


def grid(low, high, cells):
    return [low + Fraction((high - low) * k, cells) for k in range(cells + 1)]


@pytest.mark.parametrize("n", [*range(1, 19), 31, 32, 33, 100, 129])
def test_minimum_and_maximum(n):
    least, greatest = minimum(n), maximum(n)
    for net in (least, greatest):
        assert net.depth == math.ceil(math.log2(n)) and 3 * net.width <= 5 * n and net.size < 10 * n
        assert n not in (2, 4, 8, 16, 32) or net.size == 8 * n - 9
    x = [Fraction(int(k), 7) for k in np.random.default_rng(n).integers(-999, 999, n)]
    for shift in {*range(min(n, 18)), n - 1}:
        rotated = x[shift:] + x[:shift]
        assert (value(least, *rotated), value(greatest, *rotated)) == (min(x), max(x))


@pytest.mark.parametrize("folds", range(1, 7))
def test_sawtooth_is_lemma_6_5(folds):
    net = sawtooth(folds)
    assert (net.depth, net.width, net.size) == (folds, 2, 5 * folds)
    for x in grid(0, 1, 3 * 2**folds):
        i, offset = divmod(x * 2**folds, 1)
        assert value(net, x) == (1 - offset if i % 2 else offset)


def test_exact_evaluation_follows_a_sawtooth_past_the_bits_of_a_float():
    assert value(sawtooth(200), Fraction(1, 3)) == Fraction(2, 3)


@pytest.mark.parametrize("folds", range(1, 8))
def test_square_interpolates_and_attains_its_bound(folds):
    net = square(folds)
    assert (net.depth, net.width, net.size) == (folds, min(folds + 1, 3), 7 * folds - 2)
    errors = [value(net, x) - x**2 for x in grid(0, 1, 6 * 2**folds)]
    assert set(errors[::6]) == {0} and set(errors[3::6]) == {square_error(folds)}
    assert (min(errors), max(errors)) == (0, square_error(folds))


def test_no_weight_is_rounded_at_the_most_folds():
    n = limits.SQUARE_FOLDS
    x = 1 - Fraction(1, 2 ** (n + 1))
    assert value(square(n), x) - x**2 == square_error(n)
    assert value(product(n, factors=3), x, x, 1) == x**2 + product_error(n)


@pytest.mark.parametrize("folds", range(1, 4))
def test_product_attains_its_bound(folds):
    net = product(folds)
    assert (net.depth, net.size) == (folds + 1, 14 * folds + 8) and net.width <= 6
    values = {point: value(net, *point) for point in itertools.product(grid(-1, 1, 4 * 2**folds), repeat=2)}
    assert max(abs(z - x * y) for (x, y), z in values.items()) == product_error(folds)
    assert (min(values.values()), max(values.values())) == (-1, 1)
    assert {z for point, z in values.items() if 0 in point} == {0}


@pytest.mark.parametrize("folds", [1, 2, 9])
@pytest.mark.parametrize("factors", [2, 3, 4, 5, 7, 9, 17, 33])
def test_n_fold_product_keeps_its_bounds(folds, factors):
    net, rng = product(folds, factors), np.random.default_rng(factors)
    assert net.depth == (folds + 1) * math.ceil(math.log2(factors))
    assert net.size <= factors * (16 * folds + 22)
    for _ in range(4):
        # Errors survive the later factors only if those are near 1 or -1.
        x = [Fraction(t) for t in rng.choice([-1, 1], factors) * (1 - rng.random(factors) / factors)]
        assert abs(value(net, *x) - math.prod(x)) <= product_error(folds, factors)
        assert abs(value(net, *x)) <= 1
    assert value(net, *x[:-1], 0) == value(net, 0, *x[1:]) == 0


@pytest.mark.parametrize("factors", [3, 4, 5])
def test_n_fold_product_comes_near_its_bound(factors):
    net, bound = product(10, factors), product_error(10, factors)
    candidates = 1 - np.random.default_rng(0).random((200_000, factors)) / 20
    worst = [Fraction(t) for t in candidates[np.abs(net(candidates)[:, 0] - candidates.prod(axis=1)).argmax()]]
    assert bound * Fraction(4, 5) < abs(value(net, *worst) - math.prod(worst)) <= bound


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: minimum(0), ProvenetError),
        (lambda: square(0), ProvenetError),
        (lambda: square(1e-3), ProvenetError),
        (lambda: product(3, factors=1), ProvenetError),
        (lambda: maximum(10**9), LimitError),
        (lambda: sawtooth(10**9), LimitError),
        (lambda: square(limits.SQUARE_FOLDS + 1), LimitError),
        (lambda: square_error(10**12), LimitError),
        (lambda: product(10, factors=10**30), LimitError),
    ],
)
def test_refusals(make, error):
    with pytest.raises(error):
        make()


@pytest.mark.parametrize(("n", "p"), [(1, 3), (3, 3), (2, 4), (2, 7), (4, 2)])
def test_the_sawtooth_of_width_p_has_p_to_the_n_pieces(n, p):
    net, pieces = sawtooth(n, pieces=p), p**n
    values = [evaluate_exactly(net, Fraction(k, 2 * pieces))[0] for k in range(2 * pieces + 1)]
    assert values == [[0, Fraction(1, 2), 1, Fraction(1, 2)][k % 4] for k in range(2 * pieces + 1)]
    assert len(pn.regions(net, on=(0, 1))) == pieces
    assert (net.depth, net.width, net.size) == (n, p, (n - 1) * (p * p + p - 1) + 3 * p - 1)
