"""Enclosures of calls and derivatives hold the values that mpmath and rationals give, and close in on them."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from graph.random_graphs import random_graph

from provenet import Network
from provenet.analyze.statements.differences import with_differences
from provenet.analyze.statements.enclosures import Enclosures
from provenet.analyze.statements.subject import Subject, signature_of
from provenet.formula.statements.statement import parse_statement
from provenet.graph.builder import graph_of
from provenet.numerics.environment import proof_arithmetic

BENDS = {
    "relu": lambda z: max(z, 0),
    "tanh": mp.tanh,
    "softplus": lambda z: mp.log(1 + mp.exp(z)),
    "silu": lambda z: z / (1 + mp.exp(-z)),
    "elu": lambda z: z if z > 0 else mp.expm1(z),
}


def perceptron(seed, bend, noise=0.0):
    rng, other = np.random.default_rng(seed), np.random.default_rng(99)
    shapes = [(5, 2), (4, 5), (2, 4)]
    layers = [
        (rng.normal(size=shape) + noise * other.normal(size=shape), rng.normal(size=shape[0])) for shape in shapes
    ]

    def function(*x):
        for k, (weight, bias) in enumerate(layers):
            x = [mp.fdot(row, x) + b for row, b in zip(weight.tolist(), bias.tolist(), strict=True)]
            x = list(map(BENDS[bend], x)) if k < 2 else x
        return x

    return graph_of(Network.from_arrays(layers, bend)), function


def check(text, graphs, truth, names="xy", number=mp.mpf, slack=1e-2):
    """On cells of several sizes, at their corners and inside. `slack` is allowed on the smallest."""
    signatures = {name: signature_of(graph, name) for name, graph in graphs.items()}
    statement = parse_statement(f"{text} >= 0", [f"{name}=-2:2" for name in names], signatures)
    subject, claim = with_differences(Subject(statement.variables, statement.calls, graphs, graphs), statement.claim)
    rng, axes = np.random.default_rng(0), range(len(names))
    centres, radii = rng.uniform(-1, 1, (8, len(names))), np.repeat([1, 0.1, 0.01, 1e-6], 2)[:, None]
    lower, upper = centres - radii, centres + radii
    with proof_arithmetic():
        model, span = Enclosures(subject, [claim.expression], axes)(lower, upper).values
    for cell, shares in enumerate(rng.random((8, 3, len(names)))):
        shares[0] = shares[0].round()
        for x in np.clip(lower[cell] + shares * (upper - lower)[cell], lower[cell], upper[cell]).tolist():
            value = truth(*map(number, x))
            assert not (span.low[cell, 0].item() > value or value > span.high[cell, 0].item())
            if np.isfinite(remainder := model.remainder[0, cell].item()):
                assert abs(value - polynomial(model, cell, x, lower, upper, number)) <= remainder
    assert (span.high - span.low)[-2:].max() < slack


def polynomial(model, cell, x, lower, upper, number):
    cells = type(model).of_cells(lower, upper, model.basis).coefficients[:, :, cell].tolist()
    t = [(number(x[k]) - number(cells[0][k])) / number(cells[1 + k][k]) for k in range(len(x))]
    terms = zip(model.coefficients[:, 0, cell].tolist(), model.basis.exponents.tolist(), strict=False)
    return sum(number(c) * np.prod([each**p for each, p in zip(t, powers, strict=True)]) for c, powers in terms)


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(50):
        yield


@pytest.mark.parametrize("bend", BENDS)
def test_values_and_slopes_of_nested_calls(bend):
    (graph, f), (other, g) = perceptron(1, bend), perceptron(2, bend)
    graphs, text = {"f": graph, "g": other}, "g(f(x*y, sin(x))[1] / 3, abs(y))[0] * y"

    def whole(x, y):
        return g(f(x * y, mp.sin(x))[1] / 3, abs(y))[0] * y

    check(text, graphs, whole)
    check(f"diff({text}, y)", graphs, lambda x, y: mp.diff(whole, (x, y), (0, 1)))


@pytest.mark.parametrize("bend", ["tanh", "softplus", "silu"])
def test_second_derivatives(bend):
    graph, f = perceptron(3, bend)
    for by, orders in (("x, y", (1, 1)), ("x, x", (2, 0))):
        truth = lambda x, y: mp.diff(lambda a, b: f(a * b, a * a)[1], (x, y), orders)  # noqa: B023, E731
        check(f"diff(f(x*y, x^2)[1], {by})", {"f": graph}, truth)


@pytest.mark.parametrize("bend", ["relu", "elu"])
def test_the_difference_of_close_networks(bend):
    (graph, f), (other, g) = perceptron(4, bend), perceptron(4, bend, noise=1e-3)
    check("(2*f(x, y)[0] - 3*g(x, y)[0])^2", {"f": graph, "g": other}, lambda *x: (2 * f(*x)[0] - 3 * g(*x)[0]) ** 2)


@pytest.mark.parametrize("seed", range(8))
def test_graphs_with_products_clips_and_pooling(seed):
    graph, function = random_graph(seed)
    step = Fraction(1, 10**40)

    def f(*x):
        return function(np.array(x, object))[1]

    check("f(x, y, z)[1]", {"f": graph}, f, "xyz", Fraction)
    # The quotient misses the derivative by far less than any enclosure's allowance for rounding.
    slope = lambda x, y, z: (f(x + step, y - step, z) - f(x, y, z)) / step  # noqa: E731
    check("diff(f(x, y, z)[1], x) - diff(f(x, y, z)[1], y)", {"f": graph}, slope, "xyz", Fraction)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("max(x^2, y, x*y) - abs(x - y)", lambda x, y: max(x**2, y, x * y) - abs(x - y)),
        ("sqrt(5 + x) / (3 + y*x^2)^2", lambda x, y: mp.sqrt(5 + x) / (3 + y * x**2) ** 2),
        ("(x + 3)^y + (x + 3)^pi + abs(x)^1.5", lambda x, y: (x + 3) ** y + (x + 3) ** mp.pi + abs(x) ** 1.5),
        (
            "erf(x*y) * atan(x) + elu(x) + gelu(x)",
            lambda x, y: mp.erf(x * y) * mp.atan(x) + BENDS["elu"](x) + x * mp.ncdf(x),
        ),
        ("besselj(1, x) + gamma(x + 4) + asin(x/3)", lambda x, y: mp.besselj(1, x) + mp.gamma(x + 4) + mp.asin(x / 3)),
    ],
)
def test_derivatives_of_formulas(text, function):
    check(f"diff({text}, x)", {}, lambda x, y: mp.diff(function, (x, y), (1, 0)))
