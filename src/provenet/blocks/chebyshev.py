"""A polynomial in Chebyshev's basis, at the price of one square for each degree.

T(2k) = 2 T(k)^2 - 1, and T(2k+1) = (T(k) + T(k+1))^2 - T(k)^2 - T(k+1)^2 - T(1). For an analytic function the
size grows like log(1/tol)^2, so this block wins at tight tolerances.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz_poly

from provenet.blocks.block import Fit
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE, ZERO
from provenet.blocks.sawtooth import Radices, square
from provenet.blocks.value import Value, as_square_of, combination, constant, weighted_sum
from provenet.formula.piecewise import Piecewise, round_coefficients
from provenet.numerics.rounding import exact

HIGHEST_DEGREE = 48

# Weights on the atoms: 0 is the constant 1, 1 is the scaled argument, and 2, 3, ... are the squares.
Combination = dict[int, fmpq]


def recipe(coefficients: Sequence[float]) -> tuple[list[tuple[Combination, int]], Combination]:
    """What to square, in order, each with a bound on its size; and the polynomial in terms of those squares."""
    squares: list[tuple[Combination, int]] = []

    def mix(*parts: tuple[fmpq | int, Combination]) -> Combination:
        total: Combination = {}
        for scale, part in parts:
            for atom, weight in part.items():
                total[atom] = total.get(atom, ZERO) + scale * weight
        return {atom: weight for atom, weight in total.items() if weight != 0}

    @cache
    def squared(*degrees: int) -> Combination:
        argument = mix(*((1, chebyshev(degree)) for degree in degrees))
        squares.append((argument, len(degrees)))
        return {len(squares) + 1: ONE}

    @cache
    def chebyshev(degree: int) -> Combination:
        k = degree // 2
        if degree < 2:
            return {degree: ONE}
        if degree % 2 == 0:
            return mix((2, squared(k)), (-1, chebyshev(0)))
        return mix((1, squared(k, k + 1)), (-1, squared(k)), (-1, squared(k + 1)), (-1, chebyshev(1)))

    return squares, mix(*((exact(c), chebyshev(degree)) for degree, c in enumerate(coefficients) if c))


@dataclass(frozen=True)
class Chebyshev(Fit):
    """A series on [low, high], with the radices of each square that `recipe` lists."""

    kind = "chebyshev"
    low: float
    high: float
    coefficients: tuple[float, ...]
    radices: tuple[Radices, ...]

    def piecewise(self) -> Piecewise:
        terms = len(self.coefficients)
        if not 0 < terms <= HIGHEST_DEGREE + 1:
            raise ValueError("the degree is out of range")
        basis = (fmpq_poly(fmpz_poly.chebyshev_t(degree)) for degree in range(terms))
        polynomial = arb_poly(sum((t * exact(c) for t, c in zip(basis, self.coefficients, strict=True)), fmpq_poly()))
        # The cells shrink towards the ends, as the ripples of the error do.
        even = np.linspace(0, 1, 2 * terms + 1)[1:-1]
        inner = self.low + (self.high - self.low) * even * even * (3 - 2 * even)
        edges = np.unique(np.clip([self.low, *inner, self.high], self.low, self.high))
        scaled = [(2 * arb(edge) - self.low - self.high) / (arb(self.high) - self.low) for edge in edges.tolist()]
        cells = [polynomial(arb_poly([(a + b) / 2, (b - a) / 2])).coeffs() for a, b in pairwise(scaled)]
        rows, slack = zip(*(round_coefficients(cell, terms) for cell in cells), strict=True)
        return Piecewise(edges, np.array(rows), np.array(slack))

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        (u,) = args
        low, high = exact(self.low), exact(self.high)
        squares, result = recipe(self.coefficients)
        readers = Counter(atom for argument, _ in squares for atom in argument)
        scale, shift = 2 / (high - low), (low + high) / (low - high)
        atoms, entries = [constant(ONE), weighted_sum([(scale, circuit.pack(u, 2 * readers[1] + 1))], shift)], []

        def value_of(weights: Combination) -> Value:
            return weighted_sum((weight, atoms[atom]) for atom, weight in weights.items())

        def on_items(weights: Combination) -> list[int | fmpq]:
            """A checker's items are the argument as it is, and then the squares."""
            pairs = ((atom - 1, weight * scale if atom == 1 else weight) for atom, weight in weights.items() if atom)
            return combination(pairs, weights.get(0, ZERO) + weights.get(1, ZERO) * shift)

        for (argument, bound), radices in zip(squares, self.radices, strict=True):
            atom = square(circuit, value_of(argument).within(fmpq(-bound), fmpq(bound)), radices, pack=True)
            entries.append(as_square_of(on_items(argument), atom))
            atoms.append(circuit.pack(atom, 2 * readers[len(atoms)] + 1) if readers[len(atoms)] else atom)
        return self._fitted(value_of(result), ZERO, interval=[low, high], squares=entries, result=on_items(result))
