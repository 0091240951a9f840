from itertools import pairwise, product

import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.analyze import count_labellings, shatters, sine_frequency
from provenet.analyze.generalisation.labellings import _has_signs

SQUARE = [(0, 0), (1, 0), (0, 1), (1, 1)]


@pytest.mark.parametrize(
    ("sizes", "points", "shattered"),
    [
        ((2, 1), SQUARE, False),
        ((2, 1, 1), SQUARE, False),
        ((2, 2, 1), SQUARE, True),
        ((1, 2, 1), range(4), False),
        ((1, 3, 1), range(5), True),
        ((1, 3, 1), range(6), False),
        ((1, 1, 199, 1, 1), range(200), True),
        ((2, 50, 1), [*SQUARE, (0, 0)], False),
        ((2, 2, 1), np.random.default_rng(0).normal(size=(300, 2)), False),
    ],
)
def test_an_architecture_shatters_points_or_does_not(sizes, points, shattered):
    assert shatters(sizes, np.array(points)) is shattered


@pytest.mark.parametrize(("sizes", "m"), [((1, 1, 1), 5), ((1, 2, 1), 6), ((1, 3, 1), 6), ((1, 2, 1, 1), 9)])
def test_random_networks_give_no_more_labellings_than_the_upper_end(sizes, m):
    random, x = np.random.default_rng(0), np.linspace(-1, 1, m)
    values = x[:, None]
    for inputs, outputs in pairwise(sizes):
        sums = values @ random.normal(size=(40_000, inputs, outputs))
        sums = sums - random.uniform(sums.min(axis=1), sums.max(axis=1))[:, None]
        values = np.maximum(sums, 0)
    seen = len(np.unique((sums[..., 0] >= 0) @ 2 ** np.arange(m)))
    assert m < seen <= count_labellings(sizes, x).upper


def test_on_a_line_the_count_is_found_exactly():
    found = count_labellings((1, 2, 1), 1e6 + np.arange(6) / 1000)
    assert found.lower == found.upper == 2 * (1 + 5 + 10) and found.basis == "proved"


def test_a_sign_that_rounding_decides_does_not_count():
    layers, x = [(np.ones((1, 3, 1)), np.full((1, 1, 1), -0.5))], np.array([[1e17, 1, -1e17]])
    assert not any(_has_signs(layers, x, np.array([[sign]]))[0] for sign in (-1.0, 1.0))


def test_what_is_left_open_is_refused():
    with pytest.raises(pn.ProvenetError, match="undecided"):
        shatters((2, 5, 1), np.random.default_rng(0).normal(size=(15, 2)))
    for sizes, message in [((3, 2, 1), "3 inputs"), ((2, 2), "one output"), ((2, 0, 1), "each size")]:
        with pytest.raises(pn.ProvenetError, match=message):
            count_labellings(sizes, SQUARE)


def test_one_sine_shatters_any_number_of_points():
    long = np.random.default_rng(0).integers(2, size=300).tolist()
    for labels in [*product((0, 1), repeat=6), long, [0] * 200, [1] * 200]:
        w = sine_frequency(labels)
        with mpmath.workprec(2 * len(labels) + 60):
            assert [mpmath.sin(mpmath.mpf(w) / 2**j) > 0 for j in range(1, len(labels) + 1)] == list(labels)
    with pytest.raises(pn.ProvenetError, match="zeros and ones"):
        sine_frequency([1, -1])
