import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import compositional_network
from provenet.construct.structured.wiring import wire
from provenet.construct.targets.target import Smooth
from provenet.network import Network, evaluate_exactly


def errors_at(network, exact, x):
    """In float64 at all the points, and in exact arithmetic at a few."""
    with mpmath.workprec(200):
        values = [*network(x)[:, 0].tolist(), *(evaluate_exactly(network, point)[0] for point in x[:3])]
        points = [*x.tolist(), *x[:3].tolist()]
        return [abs(mpmath.mpf(1) * y - exact(*map(mpmath.mpf, p))) for y, p in zip(values, points, strict=True)]


@pytest.mark.parametrize(
    ("graph", "exact", "names"),
    [
        (
            {"u": "sin(a*b)", "v": "exp(c - d)", "w": "u*v + a"},
            lambda a, b, c, d: mpmath.sin(a * b) * mpmath.exp(c - d) + a,
            "abcd",
        ),
        ({"u": "a^2", "v": "1000*u - 3", "w": "abs(v) + u"}, lambda a: abs(1000 * a**2 - 3) + a**2, "a"),
        ({"u": "a*b", "v": "sqrt(abs(u))"}, lambda a, b: mpmath.sqrt(abs(a * b)), "ab"),
        (
            {"u": "a*b", "v": (Smooth(lambda u, c: np.sin(u + c), constant=1.5, order=1), ["u", "c"])},
            lambda a, b, c: mpmath.sin(a * b + c),
            "abc",
        ),
    ],
)
def test_the_error_is_under_the_certificate(graph, exact, names):
    network = compositional_network(graph, dict.fromkeys(names, (-1, 1)), 1e-2)
    x = np.random.default_rng(0).uniform(-1.05, 1.05, (400, len(names))).clip(-1, 1)
    x[:100, 0] = 0
    assert network.certificate.upper / 30 <= max(errors_at(network, exact, x)) <= network.certificate.upper <= 1e-2
    assert network.certificate.basis == ("proved" if isinstance(graph["v"], str) else "assumed")
    assert {layer.activation.name for layer in network.layers[:-1]} == {"relu"}


def tree(leaves, vertex):
    level, graph = [f"x{i}" for i in range(leaves)], {}
    on = dict.fromkeys(level, (-1, 1))
    while len(level) > 1:
        graph[name := f"h{len(graph)}"] = vertex(*level[:2])
        level = [*level[2:], name]
    return graph, on


def test_the_size_grows_with_the_vertices_and_not_exponentially():
    small, large = (compositional_network(*tree(leaves, "{}*{}".format), 1e-3) for leaves in (4, 16))
    assert large.size <= 2 * small.size * 15 / 3 and large.depth <= 3 * small.depth


def test_the_rate_is_that_of_the_vertices_dimension():
    # Four inputs, but vertices of two with Lipschitz gradients: the size is of order tol^(-2/2), not tol^(-4/2).
    vertex, tols = Smooth(lambda a, b: np.sin(a + b) / 2, constant=1, order=1), [3e-2, 3e-3]
    sizes = [compositional_network(*tree(4, lambda *args: (vertex, args)), tol).size for tol in tols]
    assert 0.7 <= np.log10(sizes[1] / sizes[0]) <= 1.02


def test_wiring_changes_no_value():
    generator = np.random.default_rng(0)

    def vertex(*sizes):
        shapes = zip(sizes[1:], sizes, strict=False)
        return Network.from_arrays(
            [(generator.normal(size=shape), generator.normal(size=shape[0])) for shape in shapes]
        )

    u, v, w = vertex(2, 3, 3, 1), vertex(1, 1), vertex(3, 4, 1)
    whole = wire(3, [(u, [2, 0]), (v, [3]), (w, [4, 1, 3])])
    for a, b, c in generator.normal(size=(10, 3)):
        (first,) = evaluate_exactly(u, [c, a])
        assert evaluate_exactly(whole, [a, b, c]) == evaluate_exactly(w, [*evaluate_exactly(v, first), b, first])


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("x^2", "dictionary"),
        ({"x": "x^2"}, "cannot name"),
        ({"u": "v", "v": "x"}, "at the vertex u"),
        ({"u": "x^2", "v": "x"}, "no vertex reads u"),
        ({"u": "x^2", "v": "log(u)"}, "at the vertex v"),
        ({"u": Smooth(np.sin, constant=1)}, "what the function reads"),
        ({"u": (Smooth(np.sin, constant=1), ["z"])}, "earlier vertices"),
        ({"u": np.sin}, "can only be called"),
    ],
)
def test_refusals(graph, words):
    with pytest.raises(pn.ProvenetError, match=words):
        compositional_network(graph, {"x": (0, 1)}, 1e-3)


@pytest.mark.parametrize(
    ("reader", "exact"), [("exp(1000*u)", lambda x: mpmath.exp(x**2)), ("log(u)", lambda x: mpmath.log(x**2 / 1000))]
)
def test_a_vertex_smaller_than_the_tolerance_is_not_widened_by_all_of_it(reader, exact):
    network = compositional_network({"u": "x^2/1000", "v": reader}, {"x": (0.5, 1)}, 0.1)
    assert max(errors_at(network, exact, np.linspace(0.5, 1, 200)[:, None])) <= network.certificate.upper <= 0.1


def test_the_assumption_names_the_widened_box():
    graph = {"u": "4*x", "v": (Smooth(np.sin, constant=1), ["u"])}
    assumptions = compositional_network(graph, {"x": (0, 1)}, 0.125).certificate.assumptions
    assert any(each.startswith("at v, whose box is u in [-0.125") for each in assumptions)
