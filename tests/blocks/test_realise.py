"""The rounding bound on its own: float evaluation against the exact circuit, where no approximation error masks it."""

import math
import random

import numpy as np
import pytest
from blocks.circuits import ORDERS, circuit_on, run_circuit, run_in_order
from flint import fmpq

from provenet.blocks.kinks import Maximum
from provenet.blocks.realise import realise
from provenet.blocks.sawtooth import Product, Square
from provenet.blocks.value import Value, weighted_sum
from provenet.numerics.rounding import exact

DTYPES = {"float64": np.float64, "float32": np.float32}


def worst_and_bound(circuit, value, precision, points):
    network, (bound,) = realise(circuit, [value], precision)
    points = np.array(points, dtype=DTYPES[precision]).tolist()
    truths = [run_circuit(circuit, point, value)[0] for point in points]
    results = [run_in_order(network, points, DTYPES[precision], order) for order in ORDERS]
    return max(abs(exact(y) - truth) for rows in results for (y,), truth in zip(rows, truths, strict=True)), exact(
        bound
    )


def random_circuit(rng, sides):
    circuit = circuit_on(*sides)
    values = list(circuit.inputs)
    for _ in range(rng.randint(1, 6)):
        a, b, pack = rng.choice(values[-2:]), rng.choice(values), rng.random() < 0.5
        radices = tuple(rng.choices([2, 2, 3, 5], k=rng.randint(0, 3)))
        match rng.randrange(6):
            case 0:
                values.append(Square(radices, pack).emit(circuit, a))
            case 1:
                values.append(Product(radices, pack).emit(circuit, a, b))
            case 2:
                values.append(Maximum().emit(circuit, a, b))
            case 3 if a.low < a.high:
                knots = [a.low + (a.high - a.low) * k / 7 for k in range(8)]
                table = [fmpq(rng.randint(-9, 9), 7) for _ in knots]
                values.append(Value(*circuit.hinges(a.form, knots, [table]), min(table), max(table)))
            case _:
                weights = [fmpq(rng.randint(-4, 4), rng.choice([1, 2, 3])) for _ in range(3)]
                total = weighted_sum(zip(weights, (a, b), strict=False), weights[2])
                values.append(circuit.gather(total) if pack else total)
    return circuit, values[-1]


@pytest.mark.parametrize("precision", DTYPES)
def test_random_circuits_stay_within_their_bound_and_some_come_close(precision):
    rng, shares = random.Random(0), []
    for _ in range(200):
        sides = rng.choices([(0, 1), (-1, 1), (-3, -2), (100, 101), (-0.5, 2.0**-9), (2, 2)], k=2)
        points = [[rng.choice([*side, *[rng.uniform(*side)] * 6]) for side in sides] for _ in range(12)]
        worst, bound = worst_and_bound(*random_circuit(rng, sides), precision, points)
        assert worst <= bound
        shares.append(float(worst / bound))
    assert max(shares) > 0.6 and np.median(shares) > 0.02


def test_a_long_sum_may_lose_every_small_term():
    circuit = circuit_on((0, 1), *[(0, 2.0**-24)] * 100)
    total = weighted_sum((fmpq(1), value) for value in circuit.inputs)
    worst, bound = worst_and_bound(circuit, total, "float32", [[1.0, *[2.0**-24] * 100]])
    assert fmpq(99, 100) * bound < worst <= bound


def test_the_bound_does_not_grow_exponentially_with_depth():
    circuit = circuit_on((0, 1))
    _, (bound,) = realise(circuit, [Square((2,) * 40, pack=False).emit(circuit, *circuit.inputs)], "float64")
    assert bound < 1e-14


@pytest.mark.parametrize(
    ("precision", "weight", "high"),
    [
        ("float32", fmpq(1, 10**40), 2.0**100),
        ("float32", fmpq(1, 2**100), 2.0**-60),
        ("float64", fmpq(1, 3**700), 1e99),
    ],
)
def test_underflow_of_a_weight_or_a_product_is_charged(precision, weight, high):
    circuit = circuit_on((0, high))
    worst, bound = worst_and_bound(circuit, weighted_sum([(weight, *circuit.inputs)]), precision, [[high]])
    assert 0 < worst <= bound < exact(1e-9)


@pytest.mark.parametrize("precision", ["float32", "float32-io"])
@pytest.mark.parametrize(("weight", "high"), [(10**40, 1), (10**20, 10**20)])
def test_overflow_leaves_no_bound(precision, weight, high):
    circuit = circuit_on((0, high))
    assert realise(circuit, [weighted_sum([(fmpq(weight), *circuit.inputs)])], precision)[1] == [math.inf]


def test_the_cast_of_the_output_is_charged():
    circuit = circuit_on((0, 1))
    _, (bound,) = realise(circuit, [weighted_sum([(fmpq(1, 2**24), *circuit.inputs)], fmpq(1))], "float32-io")
    assert 2.0**-24 <= bound < 1.001 * 2.0**-24
