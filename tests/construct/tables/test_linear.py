from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from construct.tables.evaluations import misses
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import ConvexHull

import provenet as pn
from provenet.construct.tables.triangulation import _slivers_on_hull
from provenet.network.evaluate.by_layers import evaluate_by_layers


def build(x, y, **options):
    frame = pd.DataFrame(x, columns=list("abcdefg"[: x.shape[1]])).assign(y=y)
    return pn.build(frame, target="y", **options).network


def grid(*counts):
    return np.array(list(product(*(np.arange(count) * 0.1 for count in counts))))


def inside(x, rng, count=300):
    corners = x[ConvexHull(x).vertices]
    return rng.dirichlet(np.full(len(corners), 0.2), count) @ corners


def test_one_input_is_joined_by_straight_lines():
    x, y = np.array([[3.0], [0], [1], [3], [7]]), np.array([2.0, 5, -1, 2, 0])
    network, t = build(x, y), np.linspace(0, 7, 57)
    assert np.abs(evaluate_by_layers(network, t)[:, 0] - np.interp(t, [0, 1, 3, 7], [5, -1, 2, 0])).max() < 1e-13
    assert max(misses(network, x, y)) <= pn.check(network).upper < 1e-12


@pytest.mark.parametrize("counts", [(4, 3), (3, 2, 3), (2, 2, 3, 2)])
def test_a_shuffled_grid_is_found_and_cut_into_simplices(counts):
    rng = np.random.default_rng(0)
    x = rng.permutation(grid(*counts) ** 2 * [1e6, 1, 1e-5, 1][: len(counts)])
    y = rng.normal(size=len(x))
    network = build(x, y, method="mesh")
    assert f"a {' x '.join(map(str, counts))} grid" in network.proof.trace["summary"][1][1]
    assert max(misses(network, x[:4], y[:4])) <= pn.check(network).upper < 1e-10
    assert np.abs(evaluate_by_layers(network, x)[:, 0] - y).max() < 1e-10


@pytest.mark.parametrize("inputs", [2, 3])
def test_scattered_rows_get_nearly_the_delaunay_mesh_whatever_their_units(inputs):
    rng = np.random.default_rng(inputs)
    x = rng.random((25, inputs))
    x, y, units = (x - x.min(axis=0)) / np.ptp(x, axis=0), rng.normal(size=25), np.array([1e7, 1e-6, 1])[:inputs]
    points = inside(x, rng)
    values = evaluate_by_layers(build(x * units, y), points * units)[:, 0]
    assert (np.abs(values - LinearNDInterpolator(x, y)(points)) < 1e-9).mean() > 0.9


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("counts", [(7, 7), (4, 4, 4)])
def test_a_grid_with_rows_missing_has_no_gaps_and_no_jumps(counts, offset):
    rng = np.random.default_rng(1)
    x = grid(*counts)
    x = x[(x.sum(axis=1) < 0.65) & (rng.random(len(x)) < 0.9)] + offset
    assert build(x, rng.normal(size=len(x))).certificate.upper < 1e-7
    slope, points = np.arange(1.0, len(counts) + 1), inside(x - offset, rng)
    values = evaluate_by_layers(build(x, (x - offset) @ slope), points + offset)[:, 0]
    assert np.abs(values - points @ slope).max() < 1e-9


@pytest.mark.parametrize("decimals", [6, 8, 11])
@pytest.mark.parametrize("counts", [(12, 9), (4, 3, 4)])
def test_a_turned_grid_in_few_decimals_has_no_slivers(counts, decimals):
    rng = np.random.default_rng(0)
    x = (grid(*counts) @ np.linalg.qr(rng.normal(size=(len(counts),) * 2))[0]).round(decimals)
    y = rng.normal(size=len(x))
    network = build(x, y)
    assert np.abs(evaluate_by_layers(network, x)[:, 0] - y).max() <= network.certificate.upper < 1e-10
    slope, sides = np.arange(1.0, len(counts) + 1), x[ConvexHull(x).simplices].mean(axis=1)
    values = evaluate_by_layers(build(x, x @ slope), sides)[:, 0]
    assert np.abs(values - sides @ slope).max() < 1e3 * 10.0**-decimals


def test_a_sliver_stays_if_it_is_deep_inside_or_holds_a_row_alone():
    x = np.array([[0.0, 0], [4, 0], [0, 4], [2, 1e-9], [1, 1], [2, 1], [1.5, 1 + 1e-9], [2, -1e-9]])
    cells, tiny = np.array([[0, 1, 3], [4, 5, 6], [0, 1, 7], [0, 2, 3], [1, 2, 3]]), np.full(5, 1e-6)
    thickness = np.array([1e-9, 1e-9, 1e-9, 1, 1])
    assert _slivers_on_hull(x, cells, thickness, tiny).tolist() == [True, False, False, False, False]
    cells = np.vstack([cells, [2, 4, 5], [2, 4, 6]])
    assert not _slivers_on_hull(x, cells, np.append(thickness, [1, 1]), np.full(7, 1e-6))[1]


def test_three_rows_are_one_triangle():
    network = build(np.array([[0.0, 0], [1, 0], [0.5, 1]]), [0, 1, 2])
    assert abs(pn.network.evaluate_exactly(network, [0.5, 0.5])[0] - Fraction(5, 4)) <= network.certificate.upper


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([[0, 0], [0.1, 0.3], [0.2, 0.6], [0.7, 2.1]], "on one line"),
        ([[0, 0, 0], [1, 0, 1], [0, 1, 1], [1, 1, 2], [2, 1, 3]], "in one plane"),
        ([[0, 5], [1, 5], [2, 5]], "'b' is the same in every row"),
        ([[0, 0], [1, 0], [0, 1], [0.3, 0.3], [0.3 + 1e-15, 0.3]], "rows 4 and 5 lie too close"),
        (np.eye(8, 7), "at most 6"),
    ],
)
def test_rows_that_span_no_mesh_are_refused_with_the_cause(x, words):
    with pytest.raises(pn.ProvenetError, match=words):
        build(np.array(x, float), np.arange(len(x)), method="mesh")
