"""Without a caveat, the network is the graph's function in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from formats.sample_graphs import Builder
from scipy import sparse

from provenet.formats.model_files import load
from provenet.formats.onnx.foreign.exactness import exact_product, exact_sum
from provenet.network import Conv, evaluate_exactly

rational = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def awkward(rng, shape, dtype):
    """Numbers of a few bits to all of them, of very different sizes, or both."""
    bits, spread = rng.choice([2, 12, 26, 53]), rng.choice([1, 1, 4, 30])
    return (np.round(rng.normal(size=shape) * 2.0**bits) * 2.0 ** (rng.integers(-spread, spread, shape) - bits)).astype(
        dtype
    )


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_result_that_is_called_exact_is(kind):
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(300):
        a, b = (awkward(rng, (2, 2), np.float64) * 2.0 ** rng.choice([0, 0, 0, -540]) for _ in range(2))
        total, product = exact_sum(kind(a), kind(b)), exact_product(kind(a), kind(b))
        assert (total is not None) == (rational(a + b) == rational(a) + rational(b)).all()
        if product is not None:
            accepted += 1
            assert (rational(sparse.csr_array(product).toarray()) == rational(a) @ rational(b)).all()
    assert 20 < accepted < 280


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_is_imported_without_rounding(seed, dtype):
    rng, g = np.random.default_rng(seed), Builder([1, 2, 3], dtype=dtype)
    point = rng.normal(size=(1, 2, 3))
    values = [("x", rational(point))]
    for _ in range(8):
        (x, value), (y, other) = values[-1], values[rng.integers(len(values))]
        c, square, kernel = (
            awkward(rng, shape, dtype) for shape in ([(3,), (2, 1)][rng.integers(2)], (3, 3), (2, 2, 3))
        )
        matrix, (low, high) = Conv(kernel, (2, 3), padding=1).to_dense(), np.sort(square[0, :2])
        step = rng.integers(12)
        operator, operands, exact = [
            ("Add", [x, c], value + rational(c)),
            ("Sub", [c, x], rational(c) - value),
            ("Mul", [x, c], value * rational(c)),
            ("Div", [x, -0.125], value * -8),
            ("MatMul", [x, square], value @ rational(square)),
            ("Conv", [x, kernel], (rational(matrix) @ value.ravel()).reshape(1, 2, 3)),
            ("Add", [x, y], value + other),
            ("Max", [x, y], np.maximum(value, other)),
            ("Min", [x, c], np.minimum(value, rational(c))),
            ("Clip", [x, low, high], np.clip(value, Fraction(float(low)), Fraction(float(high)))),
            ("Abs", [x], abs(value)),
            ("Relu", [x], np.maximum(value, 0)),
        ][step]
        values.append((getattr(g, operator)(*operands, **({"pads": [1, 1]} if operator == "Conv" else {})), exact))
    network = load(g.model())
    assert network.caveats == ()
    assert evaluate_exactly(network, point) == tuple(values[-1][1].flat)


def test_large_weights_that_cancel_leave_a_small_margin_intact():
    g = Builder([1, 1])
    first = g.Gemm("x", [[1e8, 1e-12, 1e8]], [1e8, 1e-12, 1e8])
    g.MatMul(first, [[1e8], [1.0], [-1e8]])
    assert evaluate_exactly(load(g.model()), [2]) == (3 * Fraction(float(np.float32(1e-12))),)


def test_exact_steps_are_merged_and_others_stay_layers():
    for dtype, depth in [(np.float32, 0), (np.float64, 1)]:
        g = Builder([1, 2], dtype=dtype)
        g.MatMul(g.Mul("x", [0.1, 0.7]), [[0.3], [0.9]])
        assert load(g.model()).depth == depth


@pytest.mark.parametrize(
    ("spell", "caveat"),
    [
        (lambda g: g.Div("x", 3.0), "the Div at node 'n0' was folded into the weights in float64"),
        (lambda g: g.Div("x", 4.0), None),
        (lambda g: g.Div(g.Div("x", 3.0), 5.0), "the Div at nodes 'n0', 'n1' was folded into the weights in float64"),
        (lambda g: g.AveragePool("x", kernel_shape=[3]), "the AveragePool at node 'n0' was folded"),
        (lambda g: g.AveragePool("x", kernel_shape=[2]), None),
        (lambda g: g.BatchNormalization("x", [2.0], [1.0], [0.5], [4.0]), "the BatchNormalization at node 'n0'"),
        (lambda g: g.BatchNormalization("x", [2.0], [1.0], [0.5], [4.0], epsilon=0.0), None),
        (lambda g: g.Mul("x", g.Sqrt(2.0)), "the Sqrt at node 'n0' was worked out on its constants"),
        (lambda g: g.Add("x", g.Add(1e20, 1e-20)), "the Add at node 'n0' was worked out on its constants"),
        (lambda g: g.Mul("x", g.Mul(0.125, g.Sqrt(9.0))), None),
        (lambda g: g.Mul("x", g.Mul(0.1, 3.0)), "the Mul at node 'n0' was worked out on its constants in float32"),
        (lambda g: g.MaxPool("x", kernel_shape=[2], auto_pad="SAME_UPPER"), None),
        (lambda g: g.MaxPool("x", kernel_shape=[2], auto_pad="SAME_UPPER", dilations=[2]), "the MaxPool at node 'n0'"),
        (lambda g: g.AveragePool("x", kernel_shape=[2], auto_pad="SAME_UPPER", strides=[4]), "the AveragePool at"),
        (lambda g: g.Cast("x", to=10), None),
        (lambda g: (g.Div("x", 3.0), g.Relu("x")), None),
    ],
)
def test_every_rounding_is_recorded_and_nothing_else(spell, caveat):
    g = Builder([1, 1, 4])
    spell(g)
    assert [found[: len(caveat or "")] for found in load(g.model()).caveats] == ([caveat] if caveat else [])


@pytest.mark.parametrize(
    ("spell", "value", "is_exact"),
    [
        (lambda g: g.Relu([[-1.0], [2.0]]), 2, True),
        (lambda g: g.MatMul([[1.0], [2.0]], [[3.0]]), 9, True),
        (lambda g: g.MatMul([[0.0], [0.1]], [[0.3]]), 0.03, False),
        (lambda g: g.Softplus([[0.0], [0.0]]), np.log(4), False),
        (lambda g: g.Sigmoid([[1.0], [-1.0]]), 1, False),
        (lambda g: g.Tanh([[1.0], [0.0]]), np.tanh(1), False),
    ],
)
def test_a_weight_may_be_a_function_of_constants(spell, value, is_exact):
    g = Builder([1, 2], dtype=np.float64)
    g.MatMul("x", spell(g))
    network = load(g.model())
    assert (network([1, 1])[0], not network.caveats) == (pytest.approx(value), is_exact)


def test_bounds_may_be_infinite_for_some_entries():
    g = Builder([1, 3])
    g.Min(g.Max("x", [-np.inf, -1.0, 2.0]), [1.0, np.inf, 3.0])
    network = load(g.model())
    assert evaluate_exactly(network, [1e300] * 3) == (1, Fraction(1e300), 3)
    assert evaluate_exactly(network, [-1e300] * 3) == (Fraction(-1e300), -1, 2)
