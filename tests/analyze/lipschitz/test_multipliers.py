from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
from analyze.reference import random_network

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.lipschitz import multipliers
from provenet.analyze.lipschitz.branching import by_branching
from provenet.analyze.lipschitz.enclosures import Steepest
from provenet.core.deadline import NEVER, Deadline
from provenet.graph.builder import graph_of
from provenet.network import Layer, MaxPool

NORMS = [1, 2, np.inf]


def chain(weights):
    return graph_of(pn.Network.from_arrays([(each, None) for each in weights]))


def bound(graph, slopes, norm=2):
    ends = [(np.array([low], float), np.array([high], float)) for low, high in slopes]
    ends.append((np.ones((1, graph.outputs)),) * 2)
    with np.errstate(all="ignore"):
        return float(multipliers.by_multipliers(graph, ends, np.ones(graph.inputs), norm, 30, NEVER).bounds[0])


def largest_over_corners(weights, slopes, norm):
    """A norm is convex in each slope, so the worst case is at the ends."""
    exact, worst = [np.vectorize(Fraction)(each) for each in weights], 0
    for corner in product(*(product(*map(set, zip(low, high, strict=True))) for low, high in slopes)):
        jacobian = exact[0]
        for weight, diagonal in zip(exact[1:], corner, strict=True):
            jacobian = (weight * np.array([Fraction(each) for each in diagonal])) @ jacobian
        matrix = mpmath.matrix([[mpmath.mpf(each.numerator) / each.denominator for each in row] for row in jacobian])
        worst = max(worst, max(mpmath.svd_r(matrix, compute_uv=False)) if norm == 2 else mpmath.mnorm(matrix, norm))
    return worst


@pytest.mark.parametrize("seed", range(18))
def test_the_bound_holds_for_every_choice_of_slopes_and_is_near_the_worst(seed):
    rng, norm = np.random.default_rng(seed), NORMS[seed % 3]
    weights = [rng.normal(size=shape) for shape in ((3, 2), (3, 3), (2, 3))]
    # Neurons in units far apart give the same function, and must give the same bound.
    units = 2.0 ** rng.integers(-15, 15, 3) if seed % 2 else np.ones(3)
    weights = [weights[0] * units[:, None], weights[1] / units, weights[2] * 10.0 ** rng.integers(-30, 30)]
    kinds = np.array([(0, 1), (0, 1), (1, 1), (0.1, 1), (-0.1, 1.1), (0.3, 0.4)])
    slopes = [kinds[rng.integers(len(kinds), size=3)].T for _ in range(2)]
    with mpmath.workprec(300):
        worst = largest_over_corners(weights, slopes, norm)
        assert worst <= bound(chain(weights), slopes, norm) <= (1.3 if norm == 2 else 3) * worst


@pytest.mark.parametrize("seed", range(20))
def test_fixed_slopes_leave_only_rounding_even_where_weights_cancel(seed):
    rng = np.random.default_rng(seed)
    row, slope = rng.normal(size=2), rng.random()
    weights = [np.array([row, row * (1 + 10.0 ** -(seed % 10))]), np.array([[1.0, -1.0]])]
    with mpmath.workprec(300):
        worst = largest_over_corners(weights, slopes := [([slope] * 2, [slope] * 2)], 2)
        assert worst <= bound(chain(weights), slopes) <= worst + 1e-6


@pytest.mark.parametrize("spoil", [0.0, 0.5, 1.5, np.nan])
@pytest.mark.parametrize("which", range(3))
def test_bad_proposals_cost_tightness_alone(monkeypatch, spoil, which):
    rng, factors = np.random.default_rng(which), multipliers._factors
    weights, slopes = [rng.normal(size=(4, 2)), rng.normal(size=(1, 4))], [([0] * 4, [1] * 4)]
    monkeypatch.setattr(
        multipliers,
        "_factors",
        lambda *given: [x * (spoil if k == which else 1) for k, x in enumerate(factors(*given))],
    )
    assert largest_over_corners(weights, slopes, 2) <= bound(chain(weights), slopes)


@pytest.mark.parametrize("sigma", ["relu", "tanh"])
def test_a_deep_network_gets_far_below_the_product_of_norms(monkeypatch, sigma):
    monkeypatch.setattr(Steepest, "search", lambda self, deadline: self.offer(np.zeros((1, 20))))
    network = random_network(0, [20, 30, 30, 30, 30, 3], sigma)
    found = pn.lipschitz(network)
    assert "multipliers" in found.method
    assert found.lower < found.upper < pn.lipschitz(network, method="norms").upper / 3


def test_pooling_is_covered():
    rng = np.random.default_rng(0)
    layers = [Layer(rng.normal(size=(8, 2)), rng.normal(size=8), "relu"), MaxPool(np.arange(8).reshape(4, 2), 8)]
    network = pn.Network([*layers, Layer(rng.normal(size=(2, 4)), None, "identity")])
    graph = graph_of(network)
    slopes = [(1.0 * ~node.bends, np.ones(node.width)) for node in graph.nodes[:-1]]
    exact = pn.lipschitz(network, (-9, 9), method="regions").upper
    assert exact <= bound(graph, slopes) < 4 * exact


def test_branching_with_multipliers_closes_in_on_the_exact_constant(monkeypatch):
    network = random_network(3, [2, 12, 12, 12, 12, 2])
    exact = pn.lipschitz(network, (-1, 1), method="regions")
    graph, box = graph_of(network), boxes([-1, -1], [1, 1])
    steepest, whole = Steepest(graph, box, 2), pn.lipschitz(network, timeout=1).upper
    # The first search gets no time, so the second does all.
    monkeypatch.setattr(Deadline, "within", lambda self, seconds: Deadline(0))
    assert exact.lower <= by_branching(graph, box, 2, steepest, 0.5, NEVER, 1, whole) < 2 * exact.upper < whole
