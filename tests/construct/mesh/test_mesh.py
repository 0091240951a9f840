from fractions import Fraction

import numpy as np
import pytest
from construct.sample_meshes import grid, ragged, worst_error
from scipy.spatial import Delaunay

from provenet import LimitError, ProvenetError, ProvenetWarning
from provenet.construct.mesh import claim, interpolate_mesh, neighbours
from provenet.core import limits, mesh
from provenet.network.evaluate.by_layers import evaluate_by_layers

TURN = np.array([[0.8, 0.6], [-0.6, 0.8]])
SQUARE = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]]), np.array([[0, 1, 2], [1, 2, 3]])


def assert_proved(points, cells, values, within, seed=0):
    network = interpolate_mesh(points, cells, values)
    error = network.certificate
    assert worst_error(network, points, cells, values, np.random.default_rng(seed)) <= Fraction(error.upper)
    assert error.basis == "proved"
    assert Fraction(error.approximation) + Fraction(error.rounding) <= error.upper <= within
    return network


def side_by_side(gap=0.0):
    """A coarse and a fine mesh that share no node numbers; the fine one has hanging nodes."""
    (left, first), (right, second) = grid(2, 2), grid(5, 5)
    return np.vstack([left, right + np.array([1 + gap, 0])]), np.vstack([first, second + len(left)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("dimension", "nodes"), [(1, 30), (2, 50), (3, 25), (4, 14)])
def test_ragged_meshes_are_within_a_tight_bound(dimension, nodes, seed):
    rng = np.random.default_rng([dimension, seed])
    points, cells = ragged(rng, dimension, nodes)
    network = assert_proved(points, cells, rng.uniform(-1, 1, (nodes, 1 + seed % 2)), 1e-8, seed)
    assert network.certificate.approximation == 0
    assert all(layer.activation.name == "relu" and not layer.identity.any() for layer in network.layers[:-1])


@pytest.mark.parametrize(
    ("scale", "shift", "size", "base"),
    [(1, [5e5, 4e6], 1, 0), ([1e-9, 1e6], 0, 1, 0), (1e-120, 0, 1e90, 0), (1e90, 0, 1e-90, 0), (1, 0, 1, 1e4)],
)
def test_units_and_offsets_cost_nothing(scale, shift, size, base):
    points, cells = grid(6, 6)
    values = base + size * np.random.default_rng(0).random(len(points))
    assert_proved(points @ TURN * scale + shift, cells, values, 1e-11 * size)


@pytest.mark.parametrize("constant", [0.0, -2.5])
def test_a_constant_field_is_that_constant(constant):
    network = assert_proved(*SQUARE, np.full(4, constant), 1e-15)
    assert evaluate_by_layers(network, [[0.3, 0.4]]).item() == constant


@pytest.mark.parametrize(("dimension", "steps", "jitter"), [(2, 6, 1e-6), (3, 2, 1e-3)])
def test_slivers_on_the_hull(dimension, steps, jitter):
    rng = np.random.default_rng(1)
    points = grid(*[steps] * dimension)[0]
    points += jitter * rng.normal(size=points.shape)
    assert_proved(points, Delaunay(points).simplices, rng.random(len(points)), 1e-6)


def test_a_fan_around_one_node():
    angles, rim = np.arange(200) * np.pi / 100, np.arange(200)
    points = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    cells = np.column_stack([rim, np.roll(rim, 1), np.full(200, 200)])
    assert_proved(points, cells, np.random.default_rng(0).random(201), 1e-10)


@pytest.mark.parametrize(("dimension", "steps", "per_cell"), [(2, (8, 64), 16), (3, (4, 10), 25)])
def test_size_is_linear_and_depth_is_bounded(dimension, steps, per_cell):
    networks = []
    for count in steps:
        points, cells = grid(*[count] * dimension)
        networks.append(interpolate_mesh(points, cells, np.sin(points @ np.arange(1, dimension + 1))))
        assert networks[-1].size <= (per_cell + 1) * len(cells)
    assert networks[1].depth <= networks[0].depth + 1


def test_holes_have_the_least_value_and_inputs_are_clipped_to_the_box():
    points, cells = grid(5, 5)
    keep = np.abs(points[cells].mean(axis=1) - 0.5).max(axis=1) > 0.3
    network = interpolate_mesh(points, cells[keep], 3 + points[:, 0], names=["a", "b"])
    assert evaluate_by_layers(network, [[0.5, 0.5], [2, 0.5], [0.5, -7]]).ravel() == pytest.approx([3, 4, 3.5])
    assert str(network.certificate.domain) == "a in [0, 1], b in [0, 1]"


def test_points_in_holes_are_told_from_those_in_cells():
    rng = np.random.default_rng(0)
    points, cells = ragged(rng, 2, 40)
    located, whole = claim.MeshClaim(interpolate_mesh(points, cells, points)), Delaunay(points)
    kept = np.append([set(cell) in map(set, cells) for cell in whole.simplices], False)
    samples = rng.uniform(-0.1, 1.1, (3000, 2))
    assert np.array_equal(located.outside_domain(samples), ~kept[whole.find_simplex(samples)])
    assert not located.outside_domain(points[cells[:, :2]].mean(axis=1)).any()


def test_each_cell_may_have_nodes_of_its_own():
    points, cells = grid(3, 3)
    values = np.cos(4 * points).prod(axis=1)
    assert_proved(points[cells.ravel()], np.arange(cells.size).reshape(-1, 3), values[cells.ravel()], 1e-11)


def test_unused_nodes_count_for_nothing():
    network = interpolate_mesh(np.vstack([SQUARE[0], [np.inf, 9]]), SQUARE[1], [0, 1, 2, 7, np.nan])
    assert network == interpolate_mesh(*SQUARE, [0, 1, 2, 7])


@pytest.mark.parametrize("gap", [0, 1e-15, -1e-15])
def test_hanging_nodes_with_the_value_of_their_side(gap):
    points, cells = side_by_side(gap)
    assert_proved(points @ TURN, cells, np.sin(3 * points[:, 0]) + np.abs(points[:, 1] * points[:, 0]), 1e-11)


def test_a_jump_that_float32_explains_is_charged_as_approximation():
    points, cells = side_by_side()
    values = (0.1 + points @ [0.3, 0.7]).astype(np.float32)
    assert assert_proved(points, cells, values, 2e-7).certificate.approximation > 1e-9


def test_a_narrow_slit_may_have_any_values_on_its_sides():
    points, cells = side_by_side(gap=1e-4)
    assert_proved(points @ TURN, cells, np.random.default_rng(0).random(len(points)), 1e-9)


def test_a_poor_bound_comes_with_a_warning_that_names_the_cell():
    points = [[0, 0], [1, 1], [0.5, 0.5 + 1e-11], [1, 0]]
    with pytest.warns(ProvenetWarning, match="cell 1 .* is very thin"):
        assert_proved(points, [[0, 1, 3], [0, 1, 2]], [0, 0, 1, 0], 1e-1)


def test_jumps_are_refused_by_number():
    with pytest.raises(ProvenetError, match=r"jump by 0\.5 between cells 0 and 1 "):
        interpolate_mesh([0, 1, 1, 2], [[0, 1], [2, 3]], [0, 1, 1.5, 0])
    points, cells = side_by_side()
    with pytest.raises(ProvenetError, match="hanging node"):
        interpolate_mesh(points, cells, points[:, 1] ** 2)


@pytest.mark.parametrize(
    "extra",
    [
        [[0, 0], [1, 0], [0, 1]],  # a copy
        [[0.1, 0.1], [0.100001, 0.1], [0.1, 0.100001]],  # a speck inside
        [[0.2, -1], [0.21, -1], [0.2, 2]],  # a needle through it, with no corner inside
    ],
)
def test_overlaps_are_refused_by_number_even_where_the_values_agree(extra):
    with pytest.raises(ProvenetError, match=r"cells [01] and 2 \(counted from 0\) overlap"):
        interpolate_mesh(np.vstack([SQUARE[0], extra]), [*SQUARE[1], [4, 5, 6]], np.ones(7))


@pytest.mark.parametrize(
    ("points", "cells", "values", "message"),
    [
        (SQUARE[0], [[0, 1, 2], [1, 1, 3]], range(4), "degenerate in cell 1 "),
        ([[0.1, 0.3], [0.2, 0.6], [0.3, 0.9]], [[0, 1, 2]], range(3), "degenerate in cell 0 "),
        (SQUARE[0], [[0, 1, 2], [1, 2, 4]], range(4), "does not exist in cell 1 "),
        (SQUARE[0], [[0, 1, -1]], range(4), "does not exist in cell 0 "),
        (SQUARE[0], [[0, 1, 2.5]], range(4), "does not exist in cell 0 "),
        (SQUARE[0], [[0, 1, 3, 2]], range(4), "simplex of 3 nodes"),
        (SQUARE[0], [[0, 1, 2], [1, 2]], range(4), "equally long"),
        (SQUARE[0], [], range(4), "some entries"),
        (*SQUARE, range(3), "4 nodes but 3 values"),
        (*SQUARE, [0, np.nan, 1, np.inf], "not a finite number at nodes 1 and 3 "),
        (*SQUARE, np.ma.masked_equal([0, 1, 2, 3], 2), "not a finite number at node 2 "),
        (*SQUARE, [0, 1, 1, 1e200], "larger than the limit"),
        (*SQUARE, [1j, 0, 0, 0], "real numbers"),
        (np.vstack([np.zeros(9), np.eye(9)]), [range(10)], range(10), "limit for a mesh is 8"),
    ],
)
def test_bad_arrays_get_one_clear_error(points, cells, values, message):
    with pytest.raises(ProvenetError, match=message):
        interpolate_mesh(points, cells, values)


@pytest.mark.parametrize(
    ("module", "limit"), [(mesh, "CELLS"), (limits, "NETWORK_SIZE"), (claim, "BYTES"), (neighbours, "PAIRS")]
)
def test_limits(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(LimitError):
        interpolate_mesh(*SQUARE, range(4))


def test_progress_is_reported():
    lines = []
    interpolate_mesh(*SQUARE, range(4), progress=lines.append)
    assert "Proving the error: cell 0 of 2" in lines


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_tree_finds_just_the_cells_whose_widened_boxes_meet(monkeypatch, dimension):
    monkeypatch.setattr(neighbours, "_PAIRS_AT_ONCE", 50)
    points, cells = ragged(np.random.default_rng(0), dimension, 60)
    low, high = points[cells].min(axis=1), points[cells].max(axis=1)
    low, high = low - (high - low) / 8, high + (high - low) / 8
    found = np.zeros((len(cells), len(cells)), int)
    for block in neighbours.Neighbours(mesh.checked_mesh(points, cells, points)).blocks("", lambda activity: None):
        for i, cell in enumerate(block.cells):
            found[cell, block.others[block.starts[i] : block.starts[i + 1]]] += 1
    assert np.array_equal(found, ((low[:, None] <= high) & (low <= high[:, None])).all(axis=2))
