"""Networks whose answers are known in closed form, and which strain the search's arithmetic or its arrays."""

import math
from fractions import Fraction

import numpy as np
import pytest
from analyze.regions.slow_regions import degenerate_network, random_network, slow_pieces, slow_regions_on_box

import provenet as pn
from provenet.analyze.regions import greatest, partition, workspace
from provenet.analyze.regions.sweep import UNCOMPILED
from provenet.network import Layer, Network
from provenet.network.evaluate.exact import evaluate_exactly
from provenet.network.pooling import MaxPool


def sawtooth(n):
    hats = [([[2, -4], [2, -4]], [0, -0.5])] * (n - 1)
    return Network.from_arrays([([[1], [1]], [0, -0.5]), *hats, ([[2, -4]], [0])])


def summed(weight, bias):
    return Network.from_arrays([(weight, bias), (np.ones((1, len(weight))), [0])])


def test_the_sawtooth_has_two_to_the_n_pieces_in_order():
    found = pn.regions(sawtooth(10), on=(0, 1))
    assert len(found) == found.pieces == found.lipschitz().lower == found.lipschitz().upper == 1024
    assert [region.vertices.ravel().tolist() for region in found] == [[k / 1024, (k + 1) / 1024] for k in range(1024)]
    assert [(end.lower, end.upper) for end in found.range()[0]] == [(0, 0), (1, 1)]


def test_ties_past_the_limit_still_give_a_tight_enclosure(monkeypatch):
    monkeypatch.setattr(greatest, "MOST_TIES", 3)
    found = pn.regions(sawtooth(8), on=(0, 1))
    for certificate, value in ((found.lipschitz(), 256), (found.range()[0].maximum, 1)):
        assert certificate.lower == value < certificate.upper < value * (1 + 1e-14)


def test_a_rival_that_wins_by_less_than_rounding_is_found():
    # The slopes are 1, 1 + 2^-70 and 1 again.
    net = Network.from_arrays([([[1], [1], [1]], [1, 0, -0.5]), ([[1, 2.0**-70, -(2.0**-70)]], [0])])
    found = pn.regions(net, on=(-1, 1))
    assert found.pieces == 3
    assert (found.lipschitz().lower, found.lipschitz().upper) == (1, math.nextafter(1, 2))


def test_a_spike_between_two_neighbouring_floats_counts():
    # 3 x - 1 and 3 x - 1 - 2^-60 vanish within one float of each other.
    net = Network.from_arrays([([[3]], [0]), ([[1]], [-1]), ([[1], [1]], [0, -(2.0**-60)]), ([[1, -1]], [0])])
    found = pn.regions(net, on=(0, 1))
    assert (len(found), found.lipschitz().lower, found.range()[0].maximum.upper) == (3, 3, 2.0**-60)


def test_a_deep_network_outgrows_float_error_bounds_but_not_the_search():
    # Each layer is the identity written as 2^20 x - (2^20 - 1) x, so the bounds grow by 2^21 a layer.
    big = 2.0**20
    layers = [([[0.3], [0.3]], [0.1, 0.1]), *[([[big, 1 - big]] * 2, [0, 0])] * 70, ([[1, 0]], [0])]
    found = pn.regions(Network.from_arrays(layers), on=(-1, 1))
    assert len(found) == 2 and found.lipschitz().upper == 0.3
    assert found[1].weight[0, 0] == pytest.approx(0.3, rel=1e-3)


@pytest.mark.parametrize(("d", "n"), [(2, 40), (3, 12), (5, 7), (6, 7)])
def test_generic_hyperplanes_through_the_origin(d, n):
    found = pn.regions(summed(np.random.default_rng(d).normal(size=(n, d)), None), on=(-1, 1))
    assert len(found) == found.pieces == 2 * sum(math.comb(n - 1, k) for k in range(d))
    assert sum(region.volume for region in found) == pytest.approx(2**d)


@pytest.mark.parametrize("d", [3, 4, 5, 6])
def test_the_orderings_of_the_coordinates_cut_a_cube_into_simplices(d):
    unit = np.eye(d)
    found = pn.regions(summed([unit[i] - unit[k] for i in range(d) for k in range(i)], None), on=(0, 1))
    assert len(found) == math.factorial(d)
    assert found[-1].vertices.shape == (d + 1, d) and found[-1].volume == pytest.approx(1 / len(found))


def test_a_cell_with_hundreds_of_facets():
    # The tangents of a parabola, of which any two cross in the box and no three meet.
    t = np.arange(-70.0, 71)
    found = pn.regions(summed(np.c_[2 * t, -np.ones(141)], -t * t), on=[(-80, 80), (-6000, 6000)])
    assert len(found) == found.pieces == 1 + 141 + math.comb(141, 2)
    assert max(len(region.vertices) for region in found) > 141


def test_one_map_on_regions_that_only_touch_at_a_point_makes_two_pieces():
    # |x + y| - |x - y| vanishes on the axes, and its positive part on two opposite quadrants.
    net = Network.from_arrays([([[1, 1], [-1, -1], [1, -1], [-1, 1]], None), ([[1, 1, -1, -1]], None), ([[1]], None)])
    found = pn.regions(net, on=(-1, 1))
    assert (len(found), found.pieces) == (8, 6)


@pytest.mark.parametrize(
    ("formula", "on", "tol"),
    [("x^2", {"x": (-1, 2)}, 1e-3), ("x*y", {"x": (0, 1), "y": (-1, 1)}, 2e-2), ("sin(x)", {"x": (0, 6)}, 1e-3)],
)
def test_built_networks(formula, on, tol):
    built = pn.build(formula, on=on, tol=tol)
    found, slow = pn.regions(built), slow_regions_on_box(built.network, list(on.values()))
    assert (len(found), found.pieces) == (len(slow), len(slow_pieces(slow)))
    values = [evaluate_exactly(built.network, u)[0] for u in {u for cell in slow.values() for u in cell.vertices}]
    minimum, maximum = found.range()[0]
    assert minimum.lower <= min(values) <= minimum.upper and maximum.lower <= max(values) <= maximum.upper


def test_pooling_is_a_maximum():
    found = pn.regions(Network([MaxPool([[0, 1, 2]], inputs=3), Layer([[1]], None, "identity")]), on=(0, 1))
    assert found.pieces == 3 and found.lipschitz(1).upper == 1


def test_a_network_without_hidden_layers_is_one_region():
    found = pn.regions(Network.from_arrays([([[3, 4]], [1])]), on=(0, 1))
    assert (len(found), found.pieces, found.lipschitz().lower, found[0].pattern) == (1, 1, 5, ())


def test_dense_layers_with_vector_instructions_agree_with_fractions():
    layers = random_network(0, (2, 14, 13, 1)).layers
    pruned = Layer(layers[1].weight.to_dense() * (np.arange(14) % 5 > 0), layers[1].bias, "relu")
    net = Network([layers[0], pruned, layers[2]])
    found, slow = pn.regions(net, on=(0, 0.5)), slow_regions_on_box(net, [(0, 0.5)] * 2)
    assert {tuple(np.concatenate(region.pattern).tolist()) for region in found} == set(slow)
    steepest = max(sum(Fraction(a) ** 2 for a in cell.forms[0][1:]) for cell in slow.values())
    assert Fraction(found.lipschitz().lower) ** 2 <= steepest <= Fraction(found.lipschitz().upper) ** 2


def test_forgetting_exact_numbers_changes_nothing(monkeypatch):
    net = degenerate_network(1, (3, 14, 12, 8, 1), scale=0.1)
    before = pn.regions(net, on=(-1, 1))
    forgotten, forget = [], workspace.Workspace._forget_numbers
    monkeypatch.setattr(workspace, "_ROOMY_ARENA", 0)
    monkeypatch.setattr(workspace.Workspace, "_forget_numbers", lambda self: forgotten.append(forget(self)))
    after = pn.regions(net, on=(-1, 1))
    assert len(forgotten) > 1  # once is the start
    assert np.array_equal(before.partition.cells.patterns, after.partition.cells.patterns)
    assert np.array_equal(before.piece_labels, after.piece_labels)


def test_a_collision_of_facet_keys_is_noticed(monkeypatch):
    net = random_network(0, (2, 6, 2, 1))
    wanted, new_program = pn.regions(net, on=(-1, 1)), partition.new_program

    def with_poor_first_hash(stages, domain, seed=0):
        program = new_program(stages, domain, seed)
        return program if seed else program._replace(codes=program.codes % 2)

    monkeypatch.setattr(partition, "new_program", with_poor_first_hash)
    assert 1 < wanted.pieces < len(wanted)
    assert np.array_equal(pn.regions(net, on=(-1, 1)).piece_labels, wanted.piece_labels)


@pytest.mark.parametrize(("seed", "margin"), [(51, 0), (64, 0), (1, 1e-17), (6, 1e-16)])
def test_a_rounded_rectangle_still_holds_the_three_points(seed, margin):
    points = np.random.default_rng(seed).normal(size=(3, 2))
    # Each output is the distance from one point, so its minimum is 0 only if the domain holds that point.
    signs = np.vstack([np.eye(2), -np.eye(2)])
    net = Network.from_arrays(
        [(np.tile(signs, (3, 1)), -(points @ signs.T).ravel()), (np.repeat(np.eye(3), 4, 1), None)]
    )
    assert [minimum.upper for minimum, _ in pn.regions(net, slice=points, margin=margin).range()] == [0, 0, 0]


@pytest.mark.parametrize("numeral", ["0.1", "0.30000000000000004", "-0.30000000000000004"])
def test_a_fixed_input_is_the_float_nearest_to_its_numeral(numeral):
    found = pn.regions(Network.from_arrays([([[1, 1]], None)]), on=[f"{numeral}:{numeral}", "0:1"])
    assert found.range()[0].minimum.lower == float(numeral)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seconds", [0.0, 0.03, 1e9], ids=["compiled", "both", "in Python"])
@pytest.mark.parametrize("seed", range(6))
def test_weights_of_widely_different_sizes_agree_with_fractions(seed, seconds, uncompiled):
    uncompiled(UNCOMPILED, seconds)
    rng = np.random.default_rng(seed)
    layers = [
        (np.ldexp(layer.weight.to_dense(), rng.choice([0, 0, 300, -300, -1060], layer.weight.shape)), layer.bias)
        for layer in random_network(seed, (2, 4, 3, 1)).layers
    ]
    net = Network.from_arrays(layers)
    found, slow = pn.regions(net, on=(-1, 1)), slow_regions_on_box(net, [(-1, 1)] * 2)
    assert (len(found), found.pieces) == (len(slow), len(slow_pieces(slow)))
    steepest = max(abs(a) for cell in slow.values() for a in cell.forms[0][1:])
    assert found.lipschitz(1).lower <= steepest <= found.lipschitz(1).upper


@pytest.mark.parametrize("widths", [(1, 6, 5, 2), (2, 5, 4, 3, 2), (3, 4, 3, 1), (2, 13, 2, 1)])
@pytest.mark.parametrize("scale", [1.0, 0.1, 1e-105, 1e70])
def test_python_finds_the_regions_that_compiled_code_does(widths, scale, uncompiled):
    def summary():
        found = pn.regions(degenerate_network(0, widths, scale), on=(-1, 1))
        return [np.concatenate(region.pattern).tolist() for region in found], found.pieces, found.lipschitz(1).lower

    compiled = summary()
    uncompiled(UNCOMPILED)
    assert summary() == compiled and 0 < UNCOMPILED.seconds < 1e9
