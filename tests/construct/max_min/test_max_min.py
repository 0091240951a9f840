from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from scipy.spatial import Delaunay

import provenet as pn
from provenet.construct.max_min import network as max_min
from provenet.construct.max_min import pieces as max_min_pieces
from provenet.construct.max_min import polytopes as max_min_polytopes
from provenet.construct.max_min import sets as max_min_sets
from provenet.construct.max_min.network import MaxMinClaim, from_pieces
from provenet.network import evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers

KINK = [([-1], 0, [[1]], [0]), ([2], 0, [[-1]], [0])]

# min(relu(y), 1 - y + |x|): one set for each piece would give 0 at (0, 3), where the function is -2.
NOTCH = [
    ([0, 0], 0, [[0, 1]], [0]),
    ([0, 1], 0, [[0, -1], [-1, 0], [-1, 2]], [0, 0, 1]),
    ([0, 1], 0, [[0, -1], [1, 0], [1, 2]], [0, 0, 1]),
    ([1, -1], 1, [[-1, 0], [1, -2]], [0, -1]),
    ([-1, -1], 1, [[1, 0], [-1, -2]], [0, -1]),
]


def derive(network):
    return MaxMinClaim(network).check()


def simplicial_pieces(rng, dimension, nodes):
    points, values = rng.random((nodes, dimension)), rng.uniform(-1, 1, nodes)
    pieces = []
    for cell in Delaunay(points).simplices:
        inverse = np.linalg.inv(np.column_stack([points[cell], np.ones(dimension + 1)]))
        plane = inverse @ values[cell]
        pieces.append((plane[:-1], plane[-1], -inverse[:-1].T, inverse[-1]))
    return points, pieces


def dot(row, point):
    return sum(Fraction(float(a)) * Fraction(x) for a, x in zip(row, point, strict=True))


def errors(network, pieces, points):
    """Against every piece whose region holds the point, in fractions."""
    found = []
    for number, (point, value) in enumerate(zip(points.tolist(), evaluate_by_layers(network, points), strict=True)):
        outputs = [Fraction(value.item()), *(evaluate_exactly(network, point) if number % 20 == 0 else ())]
        for w, c, sides, ends in pieces:
            if all(dot(side, point) <= Fraction(float(end)) for side, end in zip(sides, ends, strict=True)):
                found += [abs(output - dot(w, point) - Fraction(float(c))) for output in outputs]
    assert len(found) > len(points) / 3
    return max(found)


def test_one_set_for_each_piece_is_not_enough():
    network = from_pieces(NOTCH, on={"u": (-4, 4), "v": (-4, 4)})
    assert evaluate_exactly(network, [0, 3]) == (-2,)
    assert errors(network, NOTCH, np.indices((17, 17)).reshape(2, -1).T / 2 - 4) == 0
    assert network.input_names == ("u", "v")
    assert network.certificate.approximation == 0
    assert network.certificate.upper < 1e-12


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("dimension", "nodes"), [(2, 12), (3, 8), (4, 7)])
def test_random_functions_are_within_a_tight_bound(dimension, nodes, seed):
    rng = np.random.default_rng([dimension, seed])
    points, pieces = simplicial_pieces(rng, dimension, nodes)
    network = from_pieces(pieces, on=[(0, 1)] * dimension)
    samples = rng.dirichlet(np.full(nodes, 0.2), 100) @ points
    assert errors(network, pieces, samples) <= network.certificate.upper < 1e-10
    assert derive(network) == network.certificate


def test_a_concave_function_is_one_minimum_and_a_convex_one_has_single_sets():
    tent = [([-w for w in weights], c, sides, ends) for weights, c, sides, ends in KINK]
    assert from_pieces(tent, on=(-1, 1)).proof.trace["sets"] == [[0, 1]]
    assert from_pieces(KINK, on=(-1, 1)).proof.trace["sets"] == [[0], [1]]


def test_one_piece_without_sides_and_one_outside_the_box():
    network = from_pieces([([2, 3], 1, [], []), ([9, 9], 9, [[1, 0]], [0])], on=[(0, 1), (0, 1)])
    assert evaluate_exactly(network, [0.5, 0.25]) == (2.75,)


@pytest.mark.parametrize("jump", [1e-4, -1e-4])
def test_a_jump_is_refused_or_charged(jump):
    pieces = [([1], 0, [[1]], [0]), ([1], jump, [[-1]], [0])]
    with pytest.raises(pn.ProvenetError, match=r"pieces 0 and 1 .* jump"):
        from_pieces(pieces, on=(-1, 1))
    network = from_pieces(pieces, on=(-1, 1), tol=1e-3)
    assert network.certificate.approximation == 1e-4
    assert errors(network, pieces, np.linspace(-1, 1, 9)[:, None]) <= network.certificate.upper


def test_pieces_that_were_rounded_to_six_digits():
    rng = np.random.default_rng(5)
    points, pieces = simplicial_pieces(rng, 2, 10)
    pieces = [[np.round(part, 6) for part in piece] for piece in pieces]
    network = from_pieces(pieces, on=[(0, 1), (0, 1)], tol=1e-4)
    assert errors(network, pieces, rng.dirichlet(np.full(10, 0.1), 200) @ points) <= network.certificate.upper < 1e-4


@pytest.mark.parametrize(
    ("pieces", "on", "message"),
    [
        ([([0], 0, [], []), ([0], 1, [[1]], [0.5])], (0, 1), "regions overlap"),
        ([([0], 0, [[1]], [0.2]), ([0], 1, [[-1]], [-0.8])], (0, 1), "gap"),
        ([], (0, 1), "no piece has any volume"),
        (None, (0, 1), "must be a list"),
        ([([1], 0)], (0, 1), r"piece 0 .* must be \(w, c, A, b\)"),
        ([([1, 2], 0, [], [])], "x=0:1", "need length 1"),
        ([([1], np.nan, [], [])], (0, 1), "finite"),
        ([(["1"], 0, [], [])], (0, 1), "real numbers"),
        (KINK, (1, 0), "reversed"),
        (KINK, (1, 1), "from low to high"),
        (KINK, (0, np.inf), "finite"),
        (KINK, [(0, 1)] * 7, "limit for pieces is 6"),
    ],
)
def test_bad_input_gets_one_clear_error(pieces, on, message):
    with pytest.raises(pn.ProvenetError, match=message):
        from_pieces(pieces, on)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(max_min_pieces, "PIECES"), (max_min_pieces, "SIDES"), (max_min_sets, "PARTS"), (max_min_polytopes, "CORNERS")],
)
def test_limits(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(pn.LimitError):
        from_pieces(NOTCH, on=[(-4, 4), (-4, 4)])


def test_the_proof_is_not_taken_on_trust(tmp_path):
    network = from_pieces(NOTCH, on=[(-4, 4), (-4, 4)])
    pn.save(network, tmp_path / "notch.onnx")
    assert pn.check(tmp_path / "notch.onnx") == network.certificate
    trace = network.proof.trace
    for change in ({"sets": trace["sets"][1:]}, {"sets": [[0], [9]]}, {"pieces": trace["pieces"][:2]}, {"slack": "a"}):
        with pytest.raises(pn.CheckError):
            derive(replace(network, proof=replace(network.proof, trace=trace | change)))
    with pytest.raises(pn.CheckError, match="weights"):
        derive(replace(network, layers=(2 * network).layers))


def test_truth_values_cannot_pass_for_the_numbers_of_pieces():
    # Wired as piece 1 alone but proved as both pieces, this set would lift -|x| to -x for nothing.
    tent = [([1], 0, [[1]], [0]), ([-1], 0, [[-1]], [0])]
    honest, box, rows = (
        from_pieces(tent, on=(-1, 1)),
        max_min_pieces.read_box((-1, 1)),
        max_min_pieces.read_rows(tent, 1),
    )
    pieces = max_min_pieces.exact_pieces(rows, box, lambda activity: None)
    proof = replace(honest.proof, trace=honest.proof.trace | {"sets": [[0, 1], [True, True]]})
    altered = replace(honest, layers=max_min._wire(pieces, [(0, 1), (1, 1)], box)[0], proof=proof)
    assert evaluate_exactly(altered, [-1]) == (1,)
    with pytest.raises(pn.CheckError, match="name pieces"):
        derive(altered)


def test_a_wrong_set_shows_in_the_bound():
    box = max_min_pieces.read_box([(-4, 4), (-4, 4)])
    pieces = max_min_pieces.exact_pieces(max_min_pieces.read_rows(NOTCH, 2), box, lambda activity: None)
    # The set of zero alone misses the function most at (0, 4), where that is -3.
    assert max_min_sets.Lattice(pieces, 0.0, lambda activity: None).excess((0,)) == 3


@pytest.mark.parametrize("seed", range(12))
def test_cutting_finds_the_corners_that_trying_all_planes_does(seed):
    # Small whole coefficients make many planes pass through one corner.
    rng, d = np.random.default_rng(seed), 2 + seed % 3
    planes = [[*row, 1] for row in np.vstack([np.eye(d, dtype=int), -np.eye(d, dtype=int)]).tolist()]
    polytope = max_min_polytopes.whole_box(max_min_pieces.read_box([(-1, 1)] * d))
    for plane in np.column_stack([rng.integers(-1, 2, (4, d)), rng.integers(0, 3, 4)]).tolist():
        if smaller := max_min_polytopes.cut(polytope, tuple(map(fmpq, plane))):
            polytope, planes = smaller, [*planes, plane]
    corners = set()
    for chosen in combinations(planes, d):
        if (matrix := fmpq_mat([plane[:-1] for plane in chosen])).det():
            point = (*matrix.solve(fmpq_mat([[-plane[-1]] for plane in chosen])).entries(), fmpq(1))
            if all(sum(a * x for a, x in zip(plane, point, strict=True)) >= 0 for plane in planes):
                corners.add(point)
    assert sorted(polytope.corners) == sorted(corners)
