"""Each premise of a rule, broken alone. The claim may still be true, so only the cause shows that it was tested."""

from fractions import Fraction

import numpy as np
import pytest
from checker.networks.forgery import pack, status_of
from checker.networks.oracle import outputs_at
from flint import fmpq

from provenet.checker import Rejected
from provenet.checker.formula.enclosures import enclose
from provenet.checker.formula.intervals import Interval, above, exact
from provenet.checker.formula.parser import expression
from provenet.checker.networks.covers import cover_by
from provenet.checker.networks.layers import Network, dense_entries, make_layer
from provenet.checker.networks.polylines import layer_polylines
from provenet.checker.networks.rewrites import IDENTITIES, rewritten


def nudged(number):
    return str(Fraction(number) + Fraction(1, 2**30))


def halved(number):
    return str(Fraction(number) / 2)


# The network, the place in its evidence (a rule stands for its first step), the change, and the cause.
BROKEN = [
    ("square", ["square", "low"], nudged, "may leave the range"),
    ("square", ["square", "folds"], lambda folds: folds[::-1], "not hinges of the form"),
    ("square", ["square", "folds"], lambda folds: folds[:-1], "does not give the value"),
    ("square", ["square", "span", 1], lambda end: end - 1e-9, "'step 0 high' fails"),
    ("square", ["square", "span", 0], lambda end: end + 1e-9, "'step 0 low' fails"),
    ("square", ["square", "args"], lambda _: [1], "an argument is no whole number"),
    ("square", ["groups", 0, "knots", 0], nudged, "do not span"),
    ("square", ["groups", 0, "knots", 1], nudged, "evenly"),
    ("square", ["groups", 0, "knots"], lambda knots: knots[::-1], "do not increase"),
    ("square", ["groups", 0, "neurons"], lambda names: [names[0]] * len(names), "named twice"),
    ("square", ["groups", 0, "neurons"], lambda names: names[::-1], "only shown to be"),
    ("square", ["groups", 0, "neurons", 0], lambda _: None, "in no earlier group"),
    ("square", ["outputs", 0, "value"], lambda _: 0, "do not compute"),
    ("square", ["outputs", 0, "source", 0], nudged, "only shown to be"),
    ("product", ["product", "ranges", 1, 0], nudged, "may leave the range"),
    ("affine", ["constant", "low"], nudged, "between low and high"),
    ("max", ["max", "group"], lambda _: None, "neither argument"),
    ("max", ["max", "args"], lambda _: [0, 0], "not the maximum"),
    ("max", ["groups", 0, "floor"], nudged, "floor is above"),
    ("kinks", ["fit", "function"], lambda text: f"{text} + max(0, 1e-3 - abs(v0 - 0.8))", "polyline is further"),
    ("spline", ["fit", "error"], halved, "'step 0 fit' fails"),
    ("spline", ["fit", "function"], lambda text: "exp(-v0^2) + 1e-300/(v0 - 0.3)", "'step 0 fit' fails"),
    ("chebyshev", ["fit", "interval", 0], nudged, "do not span"),
    ("wave", ["wave", "first"], lambda first: first + 2, "may leave the range"),
    ("wave", ["wave", "sine"], lambda _: 1, "neither true nor false"),
    ("norm", ["norm", "joins", 0, "radius"], halved, "radius is too small"),
    ("norm", ["norm", "legs", 0, "scale"], lambda _: -1, "not positive"),
    ("norm", ["norm", "joins", 0, "folds", 0], lambda _: None, "without a group"),
    ("decided", ["rewrites", 0, "identity"], lambda _: "first case", "'rewrite 0 0' fails"),
    ("logarithms", ["rewrites"], lambda _: [], "do not compute"),
    ("relative", ["outputs", 0, "floor"], lambda _: 1.001, "'floor 0' fails"),
    ("relative", ["outputs", 0, "floor"], halved, "|f|"),
]


@pytest.mark.parametrize(("name", "path", "change", "cause"), BROKEN)
def test_a_broken_premise_is_named(built, name, path, change, cause):
    file = built(name)
    holder = {step["rule"]: step for step in reversed(file.evidence["steps"])} | file.evidence
    holder = file.evidence if len(path) == 1 else holder
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = change(holder[path[-1]])
    status, said = status_of(file.content())
    assert status == 1 and cause in said, said


@pytest.mark.parametrize(("order", "sign", "status"), [(1, 1, 0), (2, 1, 0), (1, -1, 1), (2, -1, 1)])
def test_shapes(built, order, sign, status):
    file = built("convex")
    file.trace["shapes"] = [[0, 0, order, sign]]
    assert file.status() == status


@pytest.mark.parametrize(
    ("name", "part"),
    [(name, "approximation") for name in ("square", "product", "offset", "norm", "wave", "chebyshev", "logarithms")]
    + [(name, "rounding") for name in ("square", "product", "max", "spline", "chebyshev", "float32-io", "rounding")],
)
def test_the_checker_proves_little_more_than_the_builder_states(built, name, part):
    """Two derivations of the bound agree, so neither leaves out a term."""
    file = built(name)
    file.certificate.update(lower=0)
    less = file.certificate["rounding"] + 1e-6 * file.certificate[part] if part == "approximation" else 0
    file.set_upper(file.certificate["upper"] - (less or 1e-3 * file.certificate[part]))
    assert "only shown to be" in status_of(file.content())[1]


@pytest.mark.parametrize(
    ("identity", "args", "more"),
    [
        ("first case", ["v0", "v1", "7"], {}),
        ("second case", ["-v0", "v1", "7"], {}),
        ("logarithms", ["sin(v0)", "v0", "v1"], {"powers": [2, -1]}),
        ("cosines", ["1", "2", "-3", "v0", "v1", "v0*v1"], {}),
        *[
            (name, ["v0", "v1", "v1^2"], {"function": g})
            for name in ("small factors", "half angle")
            for g in ("asin", "acos")
        ],
        *[(name, ["v0 - v1"], {}) for name in ("sine", "exponential", "logarithm")],
        ("multiplied", ["-v1", "v0/v1", "-1"], {}),
    ],
)
def test_the_sides_of_an_identity_are_equal(identity, args, more, precise):
    left, right, _ = IDENTITIES[identity]([expression(arg, 2) for arg in args], more)
    for point in np.random.default_rng(0).uniform(0.1, 0.9, (5, 2)).tolist():
        assert enclose(left - right, [Interval.of(x) for x in point]).size < fmpq(1, 10**60)


@pytest.mark.parametrize(
    "rewrite",
    [
        {"identity": "logarithms", "args": ["1", "v0"], "powers": [2]},
        {"identity": "second case", "args": ["-v0", "1", "2"]},
        {"identity": "small factors", "args": ["v0 + 0.5"], "function": "asin"},
        {"identity": "half angle", "args": ["2*v0"], "function": "asin"},
        {"identity": "logarithm", "args": ["-v0"]},
        {"identity": "multiplied", "args": ["v0", "v0", "1"]},
        {"identity": "multiplied", "args": ["v0 + 1", "v0 + 1/v0", "-1/v0"]},
        {"identity": "cosines", "args": ["0", "v0^2", "1", "1/v0", "1", "v0"]},
    ],
)
def test_a_rewrite_that_may_lose_a_value_is_rejected(rewrite, precise):
    with pytest.raises(Rejected, match=r"fails|no value"):
        rewritten([expression("v0", 1)], [rewrite], [Interval.of(0, 1)], cover_by({}))


def test_a_rational_is_rounded_up_to_the_next_float():
    for number in (fmpq(p, q) * fmpq(2) ** k for p in (-7, 0, 1, 2) for q in (1, 3, 10) for k in (-1080, -990, 0, 990)):
        assert exact(np.nextafter(above(number), -np.inf)) < number <= exact(above(number))


@pytest.mark.parametrize("batch", [1, 7, 1024])
def test_the_cells_of_any_tree_fill_its_boxes(batch, monkeypatch):
    monkeypatch.setattr("provenet.checker.networks.covers.BATCH", batch)
    rng, seen = np.random.default_rng(0), []
    lower, upper = np.array([[1e-3, -9.0], [-5.0, 2.0]]), np.array([[4.0, -0.01], [3.0, 2.5]])
    tree, count = [], 2
    for level in range(9):
        codes = rng.choice([0, 1, 2, 1, 2, 128, 129] if level < 8 else [0], count).tolist()
        tree, count = tree + codes, 2 * np.count_nonzero(codes)

    def note(low, high):
        seen.extend(zip(low.tolist(), high.tolist(), strict=True))
        return np.zeros(len(low))

    def area(boxes):
        return sum((exact(high[0]) - exact(low[0])) * (exact(high[1]) - exact(low[1])) for low, high in boxes)

    cover_by({"t": pack(bytes(tree))})("t", lower, upper, note)
    assert len(seen) == tree.count(0) > 20 and area(seen) == area(zip(lower.tolist(), upper.tolist(), strict=True))
    points = (lower + rng.random((200, 1, 2)) * (upper - lower)).reshape(-1, 1, 2)
    assert np.all((np.array(seen)[:, 0] <= points) & (points <= np.array(seen)[:, 1]), axis=2).any(axis=1).all()


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (b"", "lacks"),
        (b"\1\0", "lacks"),
        (b"\0\0", "goes on"),
        (b"\2\0\0", "side"),
        (b"\1\0" * 2_600 + b"\0", "levels"),
        (bytes(8_000_001), "more than"),
        (b"\0", "fails"),
    ],
    ids=range(7),
)
def test_a_damaged_tree_or_an_unknown_result_is_rejected(tree, cause):
    with pytest.raises(Rejected, match=cause):
        cover_by({"t": pack(tree)})("t", np.zeros((1, 1)), np.ones((1, 1)), lambda low, _: low[:, 0] * np.nan)


def test_a_polyline_is_the_exact_network(precise):
    rng = np.random.default_rng(0)
    for _ in range(20):
        layers = [
            make_layer(
                n, dense_entries(rng.integers(-2, 3, (m, n))), rng.integers(-2, 3, m), "relu", rng.random(m) < 0.2
            )
            for n, m in [(1, 4), (4, 3), (3, 1)]
        ]
        network, points = Network(tuple(layers), "float64"), np.arange(-6, 6, 0.375).tolist()
        assert layer_polylines(network)[-1][0].at(map(exact, points)) == [network.at([x])[0].low for x in points]


def test_a_witness_must_reach_the_lower_bound(built):
    file = built("square")
    (x,), (y,) = file.certificate["witness"], file.run(np.array([file.certificate["witness"]]))[0]
    file.certificate["lower"] = min(abs(float(y - outputs_at("x^2", "x", [x])[0])) + 1e-14, file.certificate["upper"])
    assert "reach the lower bound" in status_of(file.content())[1]
