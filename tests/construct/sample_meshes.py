"""Meshes for tests, and the exact interpolant to hold a network against."""

from fractions import Fraction
from itertools import permutations

import numpy as np
from scipy.spatial import Delaunay

from provenet.network import evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers


def grid(*counts):
    """The Kuhn mesh of the unit cube, with so many steps along each axis."""
    shape = np.add(counts, 1)
    points = np.indices(shape).reshape(len(counts), -1).T / counts
    numbers = np.arange(len(points)).reshape(shape)
    firsts, strides = numbers[tuple(slice(count) for count in counts)].ravel(), np.array(numbers.strides) // 8
    paths = [np.cumsum([0, *order]) for order in permutations(strides)]
    return points, np.concatenate([firsts[:, None] + path for path in paths])


def ragged(rng, dimension, nodes):
    """A Delaunay mesh of random points that has lost a third of its cells, so it has holes, notches and islands."""
    points = rng.random((nodes, dimension))
    if dimension == 1:
        order = np.argsort(points[:, 0])
        cells = np.column_stack([order[:-1], order[1:]])
    else:
        cells = Delaunay(points).simplices
    return points, rng.permuted(rng.permutation(cells)[len(cells) // 3 :], axis=1)


def barycentric(corners, point):
    """By Gauss-Jordan elimination in fractions."""
    n = len(corners)
    rows = [[*map(Fraction, axis), Fraction(x)] for axis, x in zip(np.transpose(corners).tolist(), point, strict=True)]
    rows.append([Fraction(1)] * (n + 1))
    for k in range(n):
        pivot = next(i for i in range(k, n) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        rows[k] = [entry / rows[k][k] for entry in rows[k]]
        rows = [
            row if i == k else [a - row[k] * b for a, b in zip(row, rows[k], strict=True)] for i, row in enumerate(rows)
        ]
    return [row[-1] for row in rows]


def worst_error(network, points, cells, values, rng, count=150, exactly=2):
    """The largest error, without any rounding of ours, at corners, near faces and inside the cells.

    The network runs in float64 with its terms in two orders, and at a few points in exact arithmetic.
    """
    points, cells = np.asarray(points, dtype=float).reshape(len(points), -1), np.asarray(cells)
    values = np.asarray(values, dtype=float).reshape(len(points), -1)
    places, wanted = [], []
    for cell in cells[np.resize(rng.permutation(len(cells)), count)]:
        weights = rng.dirichlet(np.full(len(cell), rng.choice([0.03, 0.2, 1])))
        place = (weights @ points[cell]).tolist()
        shares = barycentric(points[cell], place)
        if min(shares) < 0:
            place = points[cell[weights.argmax()]].tolist()
            shares = barycentric(points[cell], place)
        places.append(place)
        wanted.append([sum(s * Fraction(v) for s, v in zip(shares, field, strict=True)) for field in values[cell].T])
    outputs = [
        evaluate_by_layers(network, places).tolist(),
        _backwards(network, places).tolist(),
        [evaluate_exactly(network, place) for place in places[:exactly]],
    ]
    return max(
        abs(Fraction(got) - true)
        for rows in outputs
        for row, truth in zip(rows, wanted, strict=False)
        for got, true in zip(row, truth, strict=True)
    )


def _backwards(network, places):
    x = np.array(places)
    for layer in network.layers:
        reverse = layer.weight.to_csr()[:, ::-1].sorted_indices()
        x = layer.activate((reverse @ x[:, ::-1].T).T + layer.bias)
    return x
