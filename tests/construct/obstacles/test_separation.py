from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import provenet as pn
from provenet.construct import sawtooth_distance
from provenet.construct.obstacles import separation
from provenet.network import Network, evaluate_exactly, sawtooth


def random_network(sizes, seed, activation="relu"):
    generator = np.random.default_rng(seed)
    arrays = [(generator.normal(size=(b, a)), generator.uniform(-0.5, 0.5, b)) for a, b in pairwise(sizes)]
    return Network.from_arrays(arrays, activation)


def flank_by_flank(network, folds):
    """The distance of a network with one hidden layer, in fractions, without any closed form."""
    hidden = network.layers[0]
    hinges = {-Fraction(b) / Fraction(w) for w, b in zip(hidden.weight.to_dense()[:, 0], hidden.bias, strict=True)}
    knots = sorted({Fraction(k, 2**folds) for k in range(2**folds + 1)} | {x for x in hinges if 0 < x < 1})
    gaps = [evaluate_exactly(network, x)[0] - evaluate_exactly(sawtooth(folds), x)[0] for x in knots]
    total = 0
    for (a, b), (y, z) in zip(pairwise(knots), pairwise(gaps), strict=True):
        root = a + (b - a) * y / (y - z) if y * z < 0 else None
        total += (b - a) * abs(y + z) / 2 if root is None else ((root - a) * abs(y) + (b - root) * abs(z)) / 2
    return total


@pytest.mark.parametrize("seed", range(12))
def test_the_distance_is_exact(seed):
    network = random_network((1, 6, 1), seed, ("relu", "leaky_relu")[seed % 2])
    network = network - float(network(0.5)[0]) + 0.5
    for folds in (1, 2, 6):
        distance = sawtooth_distance(network, folds)
        assert distance.lower <= flank_by_flank(network, folds) <= distance.upper <= np.nextafter(distance.lower, 9)


def test_a_deep_network_on_another_range_agrees_with_quadrature():
    network, t = random_network((1, 8, 8, 8, 1), 3), (np.arange(2**16) + 0.5) / 2**16
    mean = np.abs(network(-2 + 5 * t) - sawtooth(4)(t)).mean()
    assert sawtooth_distance(network, 4, on={"x": (-2, 3)}).upper == pytest.approx(mean, rel=1e-6)


def test_only_the_sawtooth_itself_is_close():
    assert sawtooth_distance(sawtooth(7), 7).upper == 0
    assert sawtooth_distance(sawtooth(7), 300).lower == pytest.approx(1 / 3)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_shallow_networks_stay_away_by_the_theorems_margin(n):
    rivals = [random_network((1, *[2 ** (n - 1)] * n, 1), seed) for seed in range(5)]
    for rival in rivals + ([sawtooth(n)] if n > 1 else []):
        distance = sawtooth_distance(rival - float(rival(0.5)[0]) + 0.5)
        assert f"of {n * n + 3} folds" in distance.quantity and distance.lower >= 1 / 32


@pytest.mark.parametrize(
    ("network", "options", "words"),
    [
        (random_network((2, 2, 1), 0), {}, "one input"),
        (random_network((1, 2, 1), 0, "tanh"), {}, "piecewise-linear"),
        (sawtooth(2), {"folds": 10**6}, "1,000,000 folds"),
        (sawtooth(2), {"folds": 0}, "whole number"),
        (sawtooth(2), {"on": (1, 1)}, "single point"),
    ],
)
def test_refusals(network, options, words):
    with pytest.raises(pn.ProvenetError, match=words):
        sawtooth_distance(network, **options)


def test_a_narrow_network_with_too_many_pieces_is_refused(monkeypatch):
    monkeypatch.setattr(separation, "MOST_PIECES", 100)
    with pytest.raises(pn.LimitError, match="128 linear pieces"):
        sawtooth_distance(sawtooth(40), 40)
