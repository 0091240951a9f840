"""A property's alternatives gathered by their boxes, in the order in which a proof names them."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

from ..outcome import expect
from .vnnlib import CONSTANT, Property

MOST_BYTES = 2**24
MOST_COEFFICIENTS = 2**24
MOST_INEQUALITIES = 4096

Numbers = tuple[Fraction, ...]


@dataclass(frozen=True)
class Case:
    """A box of inputs, and clauses. Outputs y meet a clause if w . y + w_0 <= 0 for each of its tuples (*w, w_0)."""

    lower: Numbers
    upper: Numbers
    clauses: list[list[Numbers]]


def read_cases(text: str, inputs: int, outputs: int) -> list[Case]:
    prop = Property(text, inputs, outputs)
    bounds: dict[int, tuple[int, bool, Fraction]] = {}  # The input, whether it is bounded above, and by what.
    places = defaultdict(list)  # Where each distinct inequality on the outputs stands.
    for place, function in enumerate(prop.inequalities):
        constant = function.get(CONSTANT, Fraction(0))
        weights = sorted((variable, weight) for variable, weight in function.items() if variable != CONSTANT)
        variable, weight = weights[0]
        if variable < inputs:
            expect(len(weights) == 1, "the property compares an input with another variable")
            bounds[place] = variable, weight > 0, -constant / weight
        else:
            largest = max(abs(weight) for _, weight in weights)
            terms = [(variable - inputs, weight / largest) for variable, weight in weights]
            places[(*terms, (outputs, constant / largest))].append(place)
    expect(len(places) * (outputs + 1) <= MOST_COEFFICIENTS, "the property has too many coefficients")
    dense = sorted((_with_zeros(dict(terms), outputs + 1), where) for terms, where in places.items())
    rank = {place: k for k, (_, where) in enumerate(dense) for place in where}

    by_bounds = defaultdict(set)
    for alternative in prop.alternatives:
        clause = tuple(sorted({rank[place] for place in alternative if place in rank}))
        by_bounds[tuple(place for place in alternative if place in bounds)].add(clause)
    by_box: dict[tuple[Numbers, Numbers], set[tuple[int, ...]]] = defaultdict(set)
    for where, clauses in by_bounds.items():
        if box := _box([bounds[place] for place in where], inputs):
            by_box[box] |= clauses
    sizes = [len(clauses) * max(map(len, clauses)) for clauses in by_box.values()]
    expect(max(sizes, default=0) <= MOST_INEQUALITIES, f"a box has more than {MOST_INEQUALITIES:,} inequalities")
    expect(sum(sizes) * (outputs + 1) <= MOST_COEFFICIENTS, "the property has too many coefficients")
    return [Case(*box, [[dense[k][0] for k in clause] for clause in sorted(by_box[box])]) for box in sorted(by_box)]


def _with_zeros(terms: dict[int, Fraction], length: int) -> Numbers:
    zero = Fraction(0)
    return tuple(terms.get(k, zero) for k in range(length))


def _box(bounds: list[tuple[int, bool, Fraction]], inputs: int) -> tuple[Numbers, Numbers] | None:
    """The tightest bounds, or None if they contradict each other."""
    lower: dict[int, Fraction] = {}
    upper: dict[int, Fraction] = {}
    for j, is_upper, end in bounds:
        ends, tighter = (upper, min) if is_upper else (lower, max)
        ends[j] = tighter(ends[j], end) if j in ends else end
    if any(lower[j] > upper[j] for j in lower if j in upper):
        return None
    free = [j for j in range(inputs) if j not in lower or j not in upper]
    expect(not free, f"the property does not bound X_{min(free, default=0)} on both sides")
    return tuple(lower[j] for j in range(inputs)), tuple(upper[j] for j in range(inputs))
