"""Breakpoint tables and grids, compiled and held against exact rationals."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from exporters.compiled import FAST, PLAIN, Library, grid_table, needs_gcc, points_in, random_network, share_used

import provenet as pn
from provenet.network import activation, evaluate_exactly

pytestmark = needs_gcc


def exactly(network, points):
    return np.array([evaluate_exactly(network, point) for point in points], object)


@pytest.mark.parametrize("precision", ["float32", "float64", "float32-io", "int32"])
@pytest.mark.parametrize("seed", range(2))
def test_a_polyline_of_any_depth_is_a_table(tmp_path, seed, precision):
    network = random_network([1, 9, 6, 2], ["relu", activation("leaky_relu", -0.5)], seed, scale=2)
    exported = pn.export(network, tmp_path / "f.c", on=(-1.3, 2.1), precision=precision)
    assert "breakpoints" in exported.form
    pn.export(network, tmp_path / "f.csv", on=(-1.3, 2.1))
    corners = np.loadtxt(tmp_path / "f.csv", delimiter=",", skiprows=1)[1:-1, :1]
    library = Library(exported, FAST if seed else PLAIN)
    corners = corners.astype(library.dtype)
    near = [np.nextafter(corners, library.dtype(end)) for end in (-9, 9)]
    x = np.vstack([points_in(exported.error.domain, 60, library.dtype), corners, *near]).astype(float)
    assert 0.05 < share_used(exported, library.many(x), exactly(network, x)) <= 1


def test_the_search_finds_every_cell_when_optimised(tmp_path):
    """gcc 12 once took a comparison's mask of -1 for an index, in a table of five cells."""
    sizes, x = (1, 2, 3, 4, 5, 8, 9, 13), np.linspace(0, 13, 64 + 41)[:, None].astype(np.float32)
    networks = [pn.Network.from_arrays([(np.ones((n, 1)), -np.arange(n)), (np.ones((1, n)), [0])]) for n in sizes]
    exports = [pn.export(each, tmp_path / f"f{n}.c", on=(0, 13)) for n, each in zip(sizes, networks, strict=True)]
    (tmp_path / "all.c").write_text("".join(f'#include "f{n}.c"\n' for n in sizes))
    library = Library(replace(exports[0], files=(tmp_path / "all.c",)), FAST)
    for exported, network in zip(exports, networks, strict=True):
        library.name = exported.name
        assert share_used(exported, library.many(x), exactly(network, x.astype(float))) <= 1


def test_the_csv_file_is_the_polyline(tmp_path):
    hat = pn.Network.from_arrays([([[1], [1], [2]], [0, -1, -2]), ([[1, -1, -0.5]], [0.25])])
    exported = pn.export(hat, tmp_path / "hat.csv", on=(-1, 3))
    assert (tmp_path / "hat.csv").read_text() == "x,y0\n-1.0,0.25\n0.0,0.25\n1.0,1.25\n3.0,-0.75\n"
    assert exported.error.upper < 1e-14 and exported.files == (tmp_path / "hat.csv",)


def test_a_step_that_float32_cannot_resolve_is_charged(tmp_path):
    step = pn.Network.from_arrays([([[1], [1]], [-0.1, -0.1 - 1e-12]), ([[1e12, -1e12]], [0])])
    exported = pn.export(step, tmp_path / "f.c", on=(0, 1), form="table")
    x = np.float32(0.1) + np.arange(-3, 4, dtype=np.float32)[:, None] * np.spacing(np.float32(0.1))
    x = np.vstack([x, [[0.05], [0.5]]]).astype(np.float32).astype(float)
    assert share_used(exported, Library(exported).many(x), exactly(step, x)) <= 1


def kuhn(table, point):
    """The interpolant of the targets u and v, in rationals."""
    names = list(table.columns[:-2])
    values = {tuple(row[:-2]): np.array([Fraction(each) for each in row[-2:]]) for row in table.to_numpy().tolist()}
    corner, edges = [], []
    for i, (name, x) in enumerate(zip(names, point, strict=True)):
        axis = sorted(set(table[name]))
        low = max(each for each in axis[:-1] if each <= x)
        high = axis[axis.index(low) + 1]
        corner.append(low)
        edges.append(((Fraction(x) - Fraction(low)) / (Fraction(high) - Fraction(low)), i, high))
    total = values[tuple(corner)]
    for share, i, high in sorted(edges, reverse=True):
        before, corner[i] = values[tuple(corner)], high
        total = total + share * (values[tuple(corner)] - before)
    return total


@pytest.mark.parametrize(
    ("shape", "precision"),
    [
        ((6,), "float32"),
        ((5, 4), "float32"),
        ((5, 4), "float64"),
        ((5, 4), "int32"),
        ((2, 3, 3), "int32"),
        ((3, 2, 3), None),
    ],
)
def test_a_grid_stays_a_grid_and_covers_the_rounding_of_its_rows(tmp_path, shape, precision):
    table = grid_table(shape)
    exported = pn.export(pn.build(table, target=["u", "v"]), tmp_path / "f.c", precision=precision)
    size = 8 if precision == "float64" else 4
    assert exported.data_bytes == size * (2 * len(table) + sum(shape))
    x = np.vstack([table.to_numpy()[:, :-2], points_in(exported.error.domain, 40, np.float64)])
    true = np.array([kuhn(table, point) for point in x.tolist()])
    assert (0 if precision == "float64" else 0.05) < share_used(exported, Library(exported, FAST).many(x), true) <= 1
    assert exported.error.upper < (1e-8 if precision == "float64" else 1e-3)


@pytest.mark.parametrize("shape", [(6,), (4, 3)])
def test_the_gradient_of_a_table_looks_into_the_domain(tmp_path, shape):
    table = grid_table(shape)
    exported = pn.export(pn.build(table, target=["u", "v"]), tmp_path / "f.c", precision="float64", gradient=True)
    x = np.vstack([table.to_numpy()[:, :-2], points_in(exported.error.domain, 10, np.float64)])
    library = Library(exported)
    values, slopes = library.gradient(x)
    assert np.array_equal(values, library.many(x))
    for i, end in enumerate(exported.error.domain.upper):
        step = np.where(x[:, i] < end, 1e-7, -1e-7)[:, None]
        moved = x + step * np.eye(len(shape))[i]
        assert np.allclose(slopes[:, :, i], (library.many(moved) - values) / step, atol=1e-4)


def test_a_narrower_box_keeps_only_its_cells(tmp_path):
    table = grid_table((6, 5))
    built, box = pn.build(table, target=["u", "v"]), [(0.5, 1.0), (0.2, 0.3)]
    exported = pn.export(built, tmp_path / "f.c", on=box)
    assert exported.data_bytes < pn.export(built, tmp_path / "g.c").data_bytes / 2
    x = points_in(exported.error.domain, 30, np.float64)
    assert share_used(exported, Library(exported).many(x), np.array([kuhn(table, point) for point in x.tolist()])) <= 1
