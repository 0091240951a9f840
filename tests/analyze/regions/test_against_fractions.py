"""Everything that is called exact, against the slow method."""

import math
from fractions import Fraction
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from analyze.regions.slow_regions import (
    at,
    degenerate_network,
    determinant,
    dimension,
    random_network,
    slow_pieces,
    slow_regions_on_box,
    slow_regions_on_simplex,
    slow_volume,
)

import provenet as pn
from provenet.analyze.regions.output import EXACT_VERTICES
from provenet.network import Layer, Network

WIDTHS = {1: (1, 6, 5, 5, 2), 2: (2, 5, 4, 3, 2), 3: (3, 4, 3, 2), 4: (4, 3, 2, 1)}
SEEDS = {1: 10, 2: 12, 3: 6, 4: 3}
CASES = [("whole", d, seed) for d in WIDTHS for seed in range(SEEDS[d])]
CASES += [("tenths", d, seed) for d in WIDTHS for seed in range(SEEDS[d] // 2)]
CASES += [("random", d, seed) for d in WIDTHS for seed in range(2 if d < 4 else 1)]
CASES += [(kind, d, seed) for kind in ("simplex", "whole simplex") for d in (1, 2) for seed in range(3)]
CASES += [(kind, 2, seed) for kind in ("tiny", "huge", "far", "near 0") for seed in range(2)]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))


@cache
def solved(kind, d, seed):
    """The library's regions, the slow ones, the matrix B of the domain, and its volume in its coordinates."""
    if "simplex" in kind:
        rng, widths = np.random.default_rng(seed), (5, *WIDTHS[d][1:])
        net = random_network(seed, widths) if kind == "simplex" else degenerate_network(seed, widths)
        points = rng.normal(size=(d + 1, 5)) if kind == "simplex" else rng.integers(-2, 3, (d + 1, 5)).astype(float)
        basis = [[Fraction(x) - Fraction(a) for x in rest] for a, *rest in points.T.tolist()]
        found = pn.regions(net, **{"segment" if d == 1 else "slice": points})
        return found, slow_regions_on_simplex(net, points), basis, Fraction(1, d)
    scale = {"tenths": 0.1, "tiny": 1e-105, "huge": 1e70}.get(kind, 1.0)
    net = random_network(seed, WIDTHS[d]) if kind == "random" else degenerate_network(seed, WIDTHS[d], scale)
    side = {"far": (1e15, 1e15 + 1), "near 0": (-1e-320, 3e-310)}.get(kind, (-1.0, 1.0 + seed % 2))
    volume = (Fraction(side[1]) - Fraction(side[0])) ** d
    found = pn.regions(net, on=pn.Box(side[:1] * d, side[1:] * d, tuple("wxyz"[:d])))
    return found, slow_regions_on_box(net, [side] * d), np.eye(d, dtype=int).tolist(), volume


def pattern_of(region):
    return tuple(np.concatenate(region.pattern).tolist())


def fraction(x):
    return Fraction(int(x.p), int(x.q))


@every_case
def test_patterns_vertices_facets_maps_and_volumes(case):
    found, slow, _, whole = solved(*case)
    patterns = [pattern_of(region) for region in found]
    assert sorted(patterns) == sorted(slow)
    for indices, cells in found.partition.visit(np.arange(len(found)), EXACT_VERTICES):
        for place, index in enumerate(indices):
            cell, (maps, vertices) = slow[patterns[index]], cells.exactly(place)
            points = [tuple(map(fraction, u)) for u in vertices]
            assert sorted(points) == sorted(cell.vertices)
            assert [list(map(fraction, row)) for row in maps] == cell.forms
            facets = [sorted(u for u, on in zip(points, row, strict=True) if on) for row in cells.touching(place)]
            assert sorted(facets) == sorted(sorted(u for u in points if at(wall, u) == 0) for wall in cell.walls)
    volumes = [slow_volume(slow[pattern]) for pattern in patterns]
    assert sum(volumes) == whole
    if case[0] != "far":
        scale = found.partition.domain.stretch
        assert [region.volume for region in found] == pytest.approx([scale * float(v) for v in volumes], abs=1e-12)


@every_case
def test_the_float_error_bounds_hold(case):
    found, slow, _, _ = solved(*case)
    cells, reach = found.partition.cells, found.partition.program.extent[2].tolist()
    for region, maps, extremes in zip(found, cells.maps.tolist(), cells.extremes.tolist(), strict=True):
        cell = slow[pattern_of(region)]
        for (*rounded, error), form, (low, high) in zip(maps, cell.forms, extremes, strict=True):
            assert (
                sum(abs(Fraction(a) - b) * Fraction(r) for a, b, r in zip(rounded, form, reach, strict=True)) <= error
            )
            assert all(low <= at(form, u) <= high for u in cell.vertices)


@every_case
def test_pieces(case):
    found, slow, _, _ = solved(*case)
    patterns = [pattern_of(region) for region in found]
    pieces = {frozenset(patterns[i] for i in np.flatnonzero(found.piece_labels == k)) for k in range(found.pieces)}
    assert pieces == slow_pieces(slow)


def assert_tight(certificate, value):
    assert certificate.basis == "proved"
    assert certificate.lower <= value <= certificate.upper
    assert certificate.upper == (value if certificate.lower == value else math.nextafter(certificate.lower, math.inf))


@every_case
def test_range(case):
    found, slow, _, _ = solved(*case)
    for k, (minimum, maximum) in enumerate(found.range()):
        values = [at(cell.forms[k], u) for cell in slow.values() for u in cell.vertices]
        assert_tight(minimum, min(values))
        assert_tight(maximum, max(values))


def times(matrix, v):
    return [sum(a * x for a, x in zip(row, v, strict=True)) for row in matrix]


@every_case
@pytest.mark.parametrize("norm", [1, math.inf])
def test_lipschitz_constants_in_the_polyhedral_norms(case, norm):
    found, slow, basis, _ = solved(*case)
    directions = [v for v in product((-1, 0, 1), repeat=case[1]) if any(v)]
    if case[1] == 2:
        # At a corner of either unit ball, an entry of B v is zero or two are equally large.
        rows = basis + [[a + s * c, b + s * e] for (a, b), (c, e) in combinations(basis, 2) for s in (1, -1)]
        directions += [(-b, a) for a, b in rows if a or b]

    def length(x):
        return Fraction((sum if norm == 1 else max)(map(abs, x)))

    jacobians = {tuple(tuple(form[1:]) for form in cell.forms) for cell in slow.values()}
    constant = max(length(times(j, v)) / length(times(basis, v)) for j in jacobians for v in directions)
    assert_tight(found.lipschitz(norm), constant)


@every_case
def test_the_euclidean_lipschitz_constant(case):
    found, slow, basis, _ = solved(*case)
    axes = range(case[1])

    def bounds_all(constant):
        """L^2 B^T B - J^T J must be positive semidefinite, that is, have no negative principal minor."""
        for cell in slow.values():
            for chosen in (c for size in axes for c in combinations(axes, size + 1)):
                gram = [
                    [sum(row[i] * row[k] for row in basis) * Fraction(constant) ** 2 for k in chosen] for i in chosen
                ]
                for (a, i), (b, k) in product(enumerate(chosen), repeat=2):
                    gram[a][b] -= sum(form[i + 1] * form[k + 1] for form in cell.forms)
                if determinant(gram) < 0:
                    return False
        return True

    constant = found.lipschitz()
    below = math.nextafter(constant.upper, 0)
    assert bounds_all(constant.upper) and (constant.upper == 0 or not bounds_all(below))
    assert constant.lower in (below, constant.upper)


@pytest.mark.parametrize(("outputs", "seed"), list(product((1, 2, 3, 5), range(4))))
def test_the_decision_boundary_is_where_the_first_greatest_output_changes(outputs, seed):
    net = degenerate_network(seed, (2, 4, outputs))
    # Every pair of outputs, or the one output and 0, is compared in one further layer.
    scores = np.array([[0.0], [1.0]]) if outputs == 1 else np.eye(outputs)
    rows = np.vstack([scores, [a - b for a, b in combinations(scores, 2)]])
    compare = Layer(rows, None, "relu", identity=np.arange(len(rows)) < len(scores))
    longer = Network([*net.layers, compare, Layer(np.eye(len(scores), len(rows)), None, "identity")])
    cells = list(slow_regions_on_box(longer, [(-1, 2)] * 2).values())
    winners = [np.argmax([sum(at(form, u) for u in cell.vertices) for form in cell.forms]) for cell in cells]
    wanted = {}
    for (a, first), (b, second) in combinations(zip(cells, winners, strict=True), 2):
        if first != second and dimension(shared := a.vertices & b.vertices) == 1:
            pair = min(first, second), max(first, second)
            wanted[pair] = wanted.get(pair, 0) + sum(abs(x - y) for x, y in zip(*shared, strict=True))

    found, lengths = pn.regions(net, on=(-1, 2)), {}
    for vertices, pair in found.boundary():
        lengths[pair] = lengths.get(pair, 0) + np.abs(vertices[0] - vertices[1]).sum()
    assert set(found.decisions.classes.tolist()) == set(winners)
    assert lengths == pytest.approx({pair: float(length) for pair, length in wanted.items()})
