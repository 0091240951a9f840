from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from construct.tables.evaluations import evaluations, misses
from scipy.optimize import Bounds, LinearConstraint, milp

import provenet as pn
from provenet.construct import fit_pieces
from provenet.construct.claims.kinds import claim_of
from provenet.construct.tables.pieces.gates import Gates, Shape
from provenet.construct.tables.pieces.hinge_sum import HingeSum
from provenet.network import evaluate_exactly

SHAPES = {
    None: (0, 0),
    "increasing": (1, 0),
    "decreasing": (-1, 0),
    "convex": (0, 1),
    "concave": (0, -1),
    "increasing,convex": (1, 1),
    "increasing,concave": (1, -1),
    "decreasing,convex": (-1, 1),
    "decreasing,concave": (-1, -1),
}


def fewest_by_integer_program(x, y, tol, trend, bend):
    """A knot between two rows lets the second differences at both be nonzero, with its own sign. None if none fits."""
    t = np.unique(x)
    low, high = np.array([(y[x == s].max() - tol, y[x == s].min() + tol) for s in t]).T
    if (low > high).any():
        return None
    n = len(t)
    slopes = np.diff(np.eye(n), axis=0) / np.diff(t)[:, None]
    turns = np.diff(slopes, axis=0)
    allowed = (np.eye(n - 2, n - 1) + np.eye(n - 2, n - 1, 1)) * 2 * (high.max() - low.min()) / np.diff(t).min()
    rows = np.block(
        [
            [turns, -allowed * (bend >= 0), 0 * allowed],
            [-turns, 0 * allowed, -allowed * (bend <= 0)],
            [-trend * slopes, np.zeros((n - 1, 2 * n - 2))],
        ]
    )
    knots = np.append(np.zeros(n), np.ones(2 * n - 2))
    bounds = Bounds(np.append(low, 0 * knots[n:]), np.append(high, knots[n:]))
    result = milp(knots, integrality=knots, bounds=bounds, constraints=LinearConstraint(rows, ub=0))
    return round(result.fun) + 1 if result.success else None


def fewest_through_gates(x, y, tol, trend, bend):
    """The search without walls, which leaves the function free between the rows."""
    gates = Gates(x, y, np.array([tol]), 0, Shape(trend, bend), walled=False)
    return len(gates.path(gates.tolerance))


def with_rows_between(x, y):
    """So many rows along the least and the greatest interpolant that a function has no room to stray between them."""
    t, fine = np.unique(x), np.arange(0, 15 * 256 + 1) / 256
    ends = np.array([(y[x == s].min(), y[x == s].max()) for s in t]).T
    return np.tile(fine, 2), np.concatenate([np.interp(fine, t, end) for end in ends])


def distance_between(network, x, y):
    """From the interpolant, exactly, at every row and knot and for every way to evaluate."""
    t, hinges = np.unique(x), network.layers[0]
    means = [Fraction(y[x == s].mean()) for s in t]
    points = [knot for knot in (*t, *-hinges.bias / hinges.weight.to_dense()[:, 0]) if t[0] <= knot <= t[-1]]
    wanted = []
    for point in points:
        k = max(np.searchsorted(t, point), 1)
        share = (Fraction(point) - Fraction(t[k - 1])) / (Fraction(t[k]) - Fraction(t[k - 1]))
        wanted.append(means[k - 1] + share * (means[k] - means[k - 1]))
    return max(misses(network, points, wanted))


def random_rows(rng, trend, bend):
    x = rng.permutation(np.append([0, 1, 15], rng.integers(0, 16, rng.integers(2, 13)))).astype(float)
    steps = rng.normal(size=16) * rng.choice([0.3, 1, 3], 16)
    steps = trend * np.abs(steps) if trend else steps
    steps = bend * np.sort(bend * steps) if bend else steps
    return x, np.cumsum(steps)[x.astype(int)] + rng.uniform(-0.25, 0.25, len(x)), rng.uniform(0.1, 0.7)


def exact_slopes(network, low, high):
    hinges = network.layers[0]
    knots = {Fraction(knot) for knot in -hinges.bias / hinges.weight.to_dense()[:, 0]}
    points = sorted({Fraction(low), Fraction(high)} | {knot for knot in knots if low < knot < high})
    values = [evaluate_exactly(network, [point])[0] for point in points]
    return [(b - a) / (t - s) for (s, t), (a, b) in zip(pairwise(points), pairwise(values), strict=True)]


def count_pieces(network, low, high):
    return 1 + sum(a != b for a, b in pairwise(exact_slopes(network, low, high)))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_count_is_that_of_an_integer_program_and_the_shape_is_exact(shape):
    (trend, bend), rng, counts = SHAPES[shape], np.random.default_rng(list(SHAPES).index(shape)), []
    for _ in range(25):
        x, y, tol = random_rows(rng, trend, bend)
        counts.append(fewest := fewest_by_integer_program(x, y, tol, trend, bend))
        if fewest is None:
            with pytest.raises(pn.ToleranceError) as refusal:
                fit_pieces(x, y, tol, shape=shape)
            attainable = refusal.value.attainable
            assert fit_pieces(x, y, attainable, shape=shape).certificate.upper <= attainable
            assert fewest_by_integer_program(x, y, attainable * 0.997, trend, bend) is None
            continue
        network = fit_pieces(x, y, tol, shape=shape)
        slopes = exact_slopes(network, -100, 100)
        assert fewest_through_gates(x, y, tol, trend, bend) == fewest
        walled = fewest_through_gates(*with_rows_between(x, y), tol, trend, bend)
        assert count_pieces(network, -100, 100) == walled == network.proof.trace["fewest"]
        assert distance_between(network, x, y) <= claim_of(network).between.upper <= tol
        assert all(trend * slope >= 0 for slope in slopes)
        assert all(bend * (b - a) >= 0 for a, b in pairwise(slopes))
        assert max(misses(network, x, y)) <= network.certificate.upper <= tol
        assert pn.check(network) == network.certificate
    assert max(count or 0 for count in counts) >= 3


def test_no_knot_strays_from_the_interpolant_to_save_a_piece():
    x, y = np.array([0.0, 1, 9, 10]), np.array([0.0, 1, 1, 0])
    network = fit_pieces(x, y, 0.01)
    assert (fewest_through_gates(x, y, 0.01, 0, 0), count_pieces(network, 0, 10)) == (2, 3)
    assert network([5.0])[0, 0] == pytest.approx(1, abs=0.01)


def test_the_figure_between_the_rows_is_tight():
    x = np.array([0, 0.05, 0.1, 0.3, 0.35, 0.7, 0.9, 1])
    network = fit_pieces(x, y := np.sqrt(x), 0.02)
    assert distance_between(network, x, y) > 0.999999 * claim_of(network).between.upper


@pytest.mark.parametrize("precision", ["float64", "float32-io", "float32"])
@pytest.mark.parametrize("side", [None, "above", "below"])
def test_a_relative_tolerance_and_a_side_hold_in_onnxruntime(precision, side, tmp_path):
    x = np.sort(np.random.default_rng(0).uniform(1, 30, 40))
    frame = pd.DataFrame({"x": x, "y": x**3})
    built = pn.build(frame, target="y", rtol=0.02, side=side, precision=precision)
    assert (built.method, built.pieces < 25) == ("pieces", True)
    pn.save(built, path := tmp_path / "f.onnx")
    pn.check(path, frame)
    session, points = onnxruntime.InferenceSession(path), np.append(x, np.linspace(x[0], x[-1], 20_000))
    given = points[:, None].astype(precision.removesuffix("-io"))
    errors = session.run(None, {session.get_inputs()[0].name: given})[0][:, 0] - np.interp(points, x, x**3)
    shares = errors[:40] / x**3
    assert (shares >= -built.relative * (side != "above")).all()
    assert (shares <= built.relative * (side != "below")).all()
    assert built.relative <= 0.02
    assert np.abs(errors).max() <= built.between.upper <= 1.01 * np.abs(errors).max()


def test_a_saved_polyline_with_a_figure_between_the_rows_still_passes():
    path = Path(__file__).parent / "saved" / "version3" / "polyline.safetensors"
    assert pn.check(path, pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [1, 4, 9, 16, 25]})).upper <= 2.5


def test_of_the_fits_with_the_fewest_pieces_it_takes_the_closest():
    x = np.linspace(-1, 2, 301)
    error = fit_pieces(x, np.abs(x) + np.abs(x - 1), 0.1).certificate
    assert error.upper < 1e-10


def test_a_parabola_needs_the_pieces_that_theory_gives():
    x = np.linspace(0, 1, 20_001)
    # A line is within h^2 / 8 of x^2 on a length h.
    assert fit_pieces(x, x**2, 1.001 / 8 / 20**2).width == 20


@pytest.mark.parametrize(("offset", "scale", "height"), [(1.7e9, 1, 1), (0, 1e-90, 1e50), (-3, 1e60, 1e-80)])
def test_the_bound_is_sound_and_tight_at_any_scale(offset, scale, height):
    rng = np.random.default_rng(1)
    x, y = (offset + rng.uniform(0, 100, 40)) * scale, (1000 + rng.normal(size=40)) * height
    network = fit_pieces(x, y, 0.3 * height)
    error, found = network.certificate, misses(network, x, y)
    assert max(found) <= error.upper <= 0.3 * height
    row = x.tolist().index(error.witness[0])
    assert error.upper * 0.999 < error.lower <= min(found[4 * row : 4 * row + 4])


def test_rough_rows_get_a_second_layer_so_that_rounding_costs_no_piece():
    rng = np.random.default_rng(2)
    x, y = rng.random(400), rng.normal(size=400)
    network = fit_pieces(x, y, 1e-6)
    assert network.depth == 2
    assert network.proof.trace["pieces"] == network.proof.trace["fewest"]
    assert max(misses(network, x[:25], y[:25])) <= network.certificate.upper <= 1e-6


@pytest.mark.parametrize("depth", [1, 2])
def test_the_rounding_term_alone_covers_float_evaluation(depth):
    rng = np.random.default_rng(depth)
    for count in (2, 3, 4, 30):
        x = np.sort(rng.normal(size=count))
        line = HingeSum.through(x, rng.normal(size=count), Shape(), depth)
        points = rng.uniform(x[0], x[-1], 30)
        ways = [evaluations(pn.Network(line.layers()), point) for point in points]
        worst = max(abs(value[0] - exact[0]) for exact, *values in ways for value in values)
        assert worst <= line.rounding_at(points, "float64") <= 1000 * worst


def test_a_tolerance_that_is_met_exactly_counts_when_nothing_rounds():
    x = np.arange(8.0)
    network = fit_pieces(x, 2 * x + x % 2, 0.5)
    assert (count_pieces(network, 0, 7), network.certificate.upper) == (1, 0.5)


def test_a_tie_that_leaves_no_room_for_rounding_costs_a_piece_and_says_so():
    network = fit_pieces([0, 3, 6], [0.5, 0.5, 2.5], 0.5)
    assert (network.proof.trace["pieces"], network.proof.trace["fewest"]) == (2, 1)


@pytest.mark.parametrize("shape", [None, "convex", "decreasing"])
@pytest.mark.parametrize(("x", "y"), [([3], [7]), ([3, 3], [7, 7.1]), ([0, 1], [5, 5]), ([0, 1, 2], [0, 0, 0])])
def test_the_smallest_tables(x, y, shape):
    network = fit_pieces(x, y, 0.1, shape=shape)
    assert max(misses(network, np.array(x, float), np.array(y, float))) <= pn.check(network).upper <= 0.1


def test_monotone_takes_the_direction_of_the_rows():
    assert fit_pieces([0, 1, 2], [3, 1, 1.1], 0.1, shape="monotone").proof.trace["trend"] == -1


@pytest.mark.parametrize(
    ("x", "y", "shape", "words"),
    [
        ([0, 1, 2, 1], [0, 1, 0, 2], None, r"0\.5 to row 1 \(1, 1\) and row 3 \(1, 2\) at once; `tol=0\.5"),
        ([0, 1, 2, 3], [0, 3, 2, 1], "increasing", r"no increasing function .* 1 to row 1 \(1, 3\) and row 3"),
        ([0, 1, 2, 3], [0, 3, 2, 0], "convex", r"1\.5 to row 0 \(0, 0\), row 1 \(1, 3\) and row 3"),
    ],
)
def test_a_refusal_names_the_rows_in_the_way(x, y, shape, words):
    with pytest.raises(pn.ToleranceError, match=words):
        fit_pieces(x, y, 0.1, shape=shape)


def test_a_tolerance_under_the_rounding_is_refused_with_one_that_works():
    x = np.linspace(0, 1, 30)
    with pytest.raises(pn.ToleranceError, match="rounding") as refusal:
        fit_pieces(x, np.exp(x), 1e-20)
    assert fit_pieces(x, np.exp(x), refusal.value.attainable).certificate.upper < 1e-13
