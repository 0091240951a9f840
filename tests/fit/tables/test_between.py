"""The bound between the rows, for networks that nothing has trained, against SciPy and exact arithmetic."""

from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import Delaunay

import provenet as pn
from provenet.construct.tables.triangulation import triangulate
from provenet.core.progress import silent
from provenet.core.table import Data
from provenet.fit.tables.at_rows import row_errors
from provenet.fit.tables.between import distance, holds
from provenet.fit.tables.grid import Grid
from provenet.fit.tables.simplices import Simplices

ACTIVATIONS = ("isru", "relu", "tanh", "square")


def random_network(rng, inputs, activation, outputs=2):
    sizes = inputs, 5, 3, outputs
    arrays = [
        (1.5 * rng.normal(size=shape), rng.normal(size=shape[0])) for shape in zip(sizes[1:], sizes, strict=False)
    ]
    return pn.Network.from_arrays(
        [[part.astype(np.float32).astype(float) for part in each] for each in arrays], activation
    )


def rows(x, y):
    names = [tuple(f"{stem}{k}" for k in range(part.shape[1])) for stem, part in (("x", x), ("y", y))]
    return Data("rows", x, names[0], y, names[1], None, range(len(x)))


def random_grid(rng, network, count):
    axes = [np.sort(rng.uniform(-1, 1, count)) for _ in range(network.inputs)]
    x = np.array(list(product(*axes)))
    return axes, x, network(x) + 0.003 * rng.normal(size=(len(x), network.outputs))


def largest_on_simplices(network, x, y, cells, rng):
    chosen = np.resize(cells, (20_000, cells.shape[1]))
    weights = rng.dirichlet(np.full(cells.shape[1], 0.4), len(chosen))
    points, values = (np.einsum("nk,nki->ni", weights, part[chosen]) for part in (x, y))
    return np.abs(network(points) - values).max(axis=0)


def bound(network, cells, precision="float64", **options):
    return distance(network, precision, cells, np.full(network.outputs, 1e-300), silent, **options).upper


@pytest.mark.parametrize(("inputs", "activation"), list(product((1, 2, 3), ACTIVATIONS)))
def test_a_grid_is_bounded_for_the_multilinear_interpolant_and_on_kuhns_simplices(inputs, activation):
    rng = np.random.default_rng([inputs, ACTIVATIONS.index(activation)])
    network = random_network(rng, inputs, activation)
    axes, x, y = random_grid(rng, network, 8 - inputs)
    points = rng.uniform(x[0], x[-1], (40_000, inputs))
    multilinear = RegularGridInterpolator(axes, y.reshape(*map(len, axes), -1))(points)
    on_simplices = largest_on_simplices(network, x, y, triangulate(rows(x, y))[0], rng)
    found = np.maximum(np.abs(network(points) - multilinear).max(axis=0), on_simplices)
    upper = bound(network, Grid.of(x, y), effort=0.02)
    assert (found <= upper).all()
    assert (upper <= (1.2 if inputs < 3 else 1.8) * found).all()
    # A proof that is cut short is looser, and still holds.
    assert (found <= bound(network, Grid.of(x, y), effort=0)).all()


@pytest.mark.parametrize("inputs", [2, 3])
def test_a_widened_grid_is_bounded_for_any_way_to_cut_its_cells(inputs):
    rng = np.random.default_rng(inputs)
    network = random_network(rng, inputs, "isru")
    _, x, y = random_grid(rng, network, 3)
    y = y + rng.normal(size=y.shape)
    upper, found = bound(network, Grid.of(x, y).widened(), effort=0.02), 0
    for signs in product((1, -1), repeat=inputs):
        order = np.lexsort((x * signs).T[::-1])
        cells = order[triangulate(rows((x * signs)[order], y))[0]]
        found = np.maximum(found, largest_on_simplices(network, x, y, cells, rng))
    assert (found <= upper).all()
    assert (upper <= 2 * found).all()


def test_the_twist_of_a_cell_is_charged_on_either_diagonal():
    saddle = pn.Network.from_arrays([([[1, 1], [1, -1]], [0, 0]), ([[0.25, -0.25]], [0])], "square")
    x = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    grid = Grid.of(x, saddle(x))
    # x y is the multilinear interpolant, and a quarter from either other one at the centre.
    for cells in (grid, grid.widened()):
        assert 0.25 <= bound(saddle, cells).item() <= 0.28


@pytest.mark.parametrize(("inputs", "activation"), list(product((2, 3), ACTIVATIONS)))
def test_simplices_are_bounded(inputs, activation):
    rng = np.random.default_rng([inputs, ACTIVATIONS.index(activation)])
    network, x = random_network(rng, inputs, activation), rng.uniform(-1, 1, (60 // inputs, inputs))
    y, cells = network(x) + 0.003 * rng.normal(size=(len(x), 2)), Delaunay(x).simplices
    found, mesh = largest_on_simplices(network, x, y, cells, rng), Simplices(x, y, "", cells)
    upper = bound(network, mesh, effort=0.03)
    assert (found <= upper).all()
    assert (upper <= (1.3 if inputs == 2 else 2.5) * found).all()
    assert (found <= bound(network, mesh, effort=0)).all()
    assert not (holds(network, "float64", mesh, 0.99 * found, silent, effort=0.03).upper <= 0.99 * found).all()


@pytest.mark.parametrize("scattered", [False, True])
def test_a_spike_that_no_row_sees_is_found_among_many_cells(scattered):
    steep = 1e5
    spike = pn.Network.from_arrays(
        [([[steep, 0]] * 2, [1 - 0.3021 * steep, -1 - 0.3021 * steep]), ([[1, -1]], [0])], "isru"
    )
    x = np.array(list(product(np.arange(150) / 149, repeat=2)))
    y = np.zeros((len(x), 1))
    assert np.abs(spike(x)).max() < 1e-2
    cells = Simplices(x, y, "", triangulate(rows(x, y))[0]) if scattered else Grid.of(x, y)
    assert spike([[0.3021, 0.5]]).item() <= bound(spike, cells, effort=0.05).item() < np.inf


def test_float32_rounding_of_the_inputs_and_the_sums_is_charged():
    line = pn.Network.from_arrays([([[3, -1]], [-2000])])
    x = np.array(list(product([1000.0, 1000.5, 1001], repeat=2)))
    grid, points = Grid.of(x, line(x)), np.random.default_rng(0).uniform(1000, 1001, (1000, 2))
    single = points.astype(np.float32)
    ran = (
        (np.float32(3) * single[:, 0] - np.float32(2000)) - single[:, 1],
        np.float32(3) * single[:, 0] - single[:, 1] - 2000,
    )
    exact = [3 * Fraction(a) - Fraction(b) - 2000 for a, b in points.tolist()]
    found = max(abs(Fraction(float(value)) - wanted) for run in ran for value, wanted in zip(run, exact, strict=True))
    assert found <= bound(line, grid, "float32", effort=1e-4).item() <= 8 * found
    assert bound(line, grid, effort=0).item() < 1e-9


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_the_error_at_each_row_is_enclosed(precision):
    rng = np.random.default_rng(0)
    network, x = random_network(rng, 2, "isru"), rng.uniform(-1, 1, (40, 2))
    y = network(x) + 1e-9 * rng.normal(size=(40, 2))
    errors = row_errors(network, precision, rows(x, y), silent)
    with mpmath.workprec(200):
        for point, target, middle, rounding in zip(x, y, errors.middle, errors.rounding, strict=True):
            exact, ran = mpmath.matrix(point), point.astype(precision)
            for layer in network.layers:
                weight = layer.weight.to_dense()
                exact = mpmath.matrix(weight) * exact + mpmath.matrix(layer.bias)
                ran = weight.astype(precision) @ ran + layer.bias.astype(precision)
                if layer is not network.layers[-1]:
                    exact, ran = exact.apply(lambda z: z / mpmath.sqrt(1 + z * z)), ran / np.sqrt(1 + ran * ran)
            for values in (exact, mpmath.matrix(ran.tolist())):
                assert all(abs(values[k] - target[k] - middle[k]) <= rounding[k] for k in range(2))
    assert errors.rounding.max() < (1e-12 if precision == "float64" else 3e-5)
