"""Functions on manifolds (Petersen and Zech, Proposition 8.7): a polynomial in each chart, glued by a maximum.

    network(x) = max over charts j of p_j(clip(P_j (x - c_j))) - K_j relu(|x - c_j|_1 - inner radius)

In its ball a term is at most f + e, and in the inner ball at least f - e; K_j is so large that outside the ball it is
below all values of f. The inner balls cover the manifold, so the maximum is within e of f. This does the work of the
book's partition of unity without a product, and without a grid in the surrounding space.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import fmpq

from provenet.blocks.circuit import Circuit, require_size
from provenet.blocks.forms import ONE, ZERO
from provenet.blocks.kinks import Maximum
from provenet.blocks.realise import realise
from provenet.blocks.sawtooth import product, square
from provenet.blocks.value import Value, constant, weighted_sum
from provenet.construct.claims.constructed import HEADROOM, ConstructedClaim
from provenet.construct.claims.wording import spelled_out
from provenet.construct.structured.atlas import INNER, MOST_CHARTS, Chart, Prover, choose_charts, densities
from provenet.construct.targets.target import FormulaTarget, Index, Target, TargetSource, read_target
from provenet.construct.targets.variation import value_range
from provenet.core.box import Box, Ranges, box_from_json, box_to_json
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError, ProvenetError, ToleranceError
from provenet.core.options import read_tolerance, whole_number
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.traversal import reduce_pairwise
from provenet.formula.from_sympy import is_sympy
from provenet.formula.inputs import formula_text, refuse_constants_named
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import read_ranges
from provenet.formula.tokens import tokenize
from provenet.network import Network
from provenet.numerics.environment import proof_arithmetic, working_precision
from provenet.numerics.rounding import SAFETY, TINY, exact, up

MOST_PARAMETERS, HIGHEST_DEGREE = 3, 8

# The shares of the tolerance for the polynomials and for the sawteeth that multiply them out. The rest is for rounding.
_FITTED, _FOLDED = 0.8, 0.15


@proof_arithmetic()
def manifold_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float,
    *,
    embedding: Mapping[str, FormulaSource],
    degree: int = 3,
) -> Network:
    """A ReLU network in d inputs that is within `tol` of the target on a manifold of dimension m.

    `embedding` gives each input as a formula in m parameters, and `on` gives their ranges. The target is a formula in
    the inputs and the parameters, or a `Smooth` function of the parameters; it must have one value at each point. With
    k the degree of the charts' polynomials, a smooth target takes O(tol^(-m/(k+1)) (d + log(1/tol))) weights.

    Few points of a manifold are floats, so the bound also covers inputs that are 2^-44 of the manifold's size away
    from it. It says nothing about other inputs.

    >>> circle = {"x": "cos(t)", "y": "sin(t)"}
    >>> network = manifold_network("sin(3*t)", on={"t": (0, "2*pi")}, tol=1e-3, embedding=circle)
    >>> network.certificate.upper <= 1e-3, network([0, 1]).round(2)
    (True, array([-1.]))
    """
    tolerance, k = read_tolerance(tol), whole_number(degree, "degree", least=1)
    coordinates = _read_embedding(embedding, on)
    parameters, names = coordinates[0].box, tuple(map(str, embedding))
    if len(parameters) > MOST_PARAMETERS or k > HIGHEST_DEGREE:
        raise LimitError(f"the limits are {MOST_PARAMETERS} parameters and degree {HIGHEST_DEGREE}")
    f = read_target(_pulled_back(target, dict(zip(names, coordinates, strict=True))), on)
    sides, (least, most) = [value_range(coordinate) for coordinate in coordinates], value_range(f)
    slack = 2.0**-44 * float(np.abs(sides).max()) + TINY
    charts, fitted = _proved_atlas(coordinates, f, k, _FITTED * tolerance, len(names) * slack * SAFETY)
    plan = _Plan(
        sides=[[low - 2 * slack, high + 2 * slack] for low, high in sides],
        slack=slack,
        floor=least - 2.0**-40 * max(-least, most),
        fitted=fitted * HEADROOM,
        folded=_FOLDED * tolerance,
    )
    network, certificate = _glued(names, coordinates, f, charts, plan)
    if not (upper := certificate.upper) <= tolerance:
        raise ToleranceError(
            f"with rounding the error may reach {format_up(upper)}, above tol={tolerance:g}; raise tol"
        )
    construction = f"polynomials of degree {k} on a manifold of dimension {len(parameters)}; charts: {len(charts):,}"
    entries = {
        "formulas": [each.expression and each.name for each in (f, *coordinates)],
        "parameters": box_to_json(parameters),
        "charts": [chart.to_json() for chart in charts],
        "plan": plan._asdict(),
    }
    return ManifoldClaim.save(network, certificate, [("construction", construction)], names, **entries)


class _Plan(NamedTuple):
    """The `sides` hold the manifold, give or take the `slack`, and f is at least `floor` on it.

    Each chart's polynomial is within `fitted` of f, and its sawteeth are to add about `folded`.
    """

    sides: list[list[float]]
    slack: float
    floor: float
    fitted: float
    folded: float


class ManifoldClaim(ConstructedClaim):
    kind = "manifold"

    def _derive(self, progress: Progress) -> Certificate:
        trace, names = self._trace, self.network.input_names or ()
        box, plan = box_from_json(trace["parameters"]), _Plan(**trace["plan"])
        f, *coordinates = (self._target(text, box) for text in trace["formulas"])
        charts = [Chart.from_json(chart, len(names), len(box), HIGHEST_DEGREE) for chart in trace["charts"]]
        counts_fit = len(box) <= MOST_PARAMETERS and len(charts) <= MOST_CHARTS and len(coordinates) == len(names)
        if not (counts_fit and plan.slack >= 0 and plan.fitted >= 0 and plan.folded > 0):
            raise CheckError("the stored proof is malformed")
        network, certificate = _glued(names, coordinates, f, charts, plan)
        self._require_layers(network.layers)
        for side, coordinate in zip(plan.sides, coordinates, strict=True):
            (low, high), (least, most) = map(exact, side), map(exact, value_range(coordinate))
            if not low + exact(plan.slack) <= least <= most <= high - exact(plan.slack):
                raise CheckError("the manifold may leave the box on which the network was built")
        if not plan.floor <= value_range(f)[0]:
            raise CheckError("the target may fall below the floor that the proof states")
        with np.errstate(all="ignore"):
            prover = Prover([each.expression for each in coordinates], f, len(names) * plan.slack * SAFETY)
            if not prover.covers(charts):
                raise CheckError("the charts are not proved to cover the manifold")
            for number, chart in enumerate(charts, 1):
                progress(f"Proving chart {number:,} of {len(charts):,}")
                if not prover.error(chart, plan.fitted) <= plan.fitted:
                    raise CheckError("a chart's polynomial is further from the target than the proof states")
        return certificate


def _glued(
    names: Sequence[str], coordinates: Sequence[FormulaTarget], f: Target, charts: Sequence[Chart], plan: _Plan
) -> tuple[Network, Certificate]:
    """The certificate holds if the plan is true, and the charts cover the manifold."""
    circuit = Circuit([(exact(low), exact(high)) for low, high in plan.sides])
    terms = [_term(circuit, chart, exact(plan.floor), plan.folded) for chart in charts]
    largest = reduce_pairwise(partial(Maximum().emit, circuit), terms)
    network, (rounding,) = realise(circuit, [largest], "float64")
    approximation = math.nextafter(plan.fitted + up(largest.error), math.inf)
    manifold = ", ".join(f"{name} = {coordinate.name}" for name, coordinate in zip(names, coordinates, strict=True))
    manifold += f", with {spelled_out(f.box)}"
    return network, Certificate(
        quantity=f"sup |network - f| for inputs within {plan.slack!r} of {manifold}, where f = {f.name}",
        lower=0.0,
        upper=math.nextafter(approximation + rounding, math.inf),
        basis=f.basis,
        assumptions=tuple(dict.fromkeys(each for part in (f, *coordinates) for each in part.assumptions)),
        method="bisection of the parameters chart by chart, with evaluation in float64 in any order of summation",
        approximation=approximation,
        rounding=rounding,
    )


def _read_embedding(embedding: Mapping[str, FormulaSource], on: Ranges) -> list[FormulaTarget]:
    if not isinstance(embedding, Mapping) or not embedding:
        raise ProvenetError('give each input as a formula, as in embedding={"x": "cos(t)", "y": "sin(t)"}')
    inputs: Box = read_ranges(dict.fromkeys(embedding, (0, 1)), "float64")[0]
    box, inner = read_ranges(on, formula=list(embedding.values()))
    if shared := set(inputs.names) & set(box.names):
        raise ProvenetError(f"{min(shared)} names both an input and a parameter; rename one")
    if len(inputs) < len(box):
        raise ProvenetError(f"{len(box)} parameters need at least as many inputs, not {len(inputs)}")
    texts = [formula_text(formula, box.names) for formula in embedding.values()]
    for text in texts:
        refuse_constants_named(text, [name for name in inputs.names if name == "e"], box.names)
    return [FormulaTarget(text, box, inner) for text in texts]


def _pulled_back(target: TargetSource, coordinates: dict[str, FormulaTarget]) -> TargetSource:
    """The target as a function of the parameters alone."""
    if not (isinstance(target, str) or is_sympy(target)):
        return target
    names = [*coordinates, *next(iter(coordinates.values())).box.names]
    text = formula_text(target, names)
    with working_precision():
        parse(text, names)  # for its messages
    for token in reversed(tokenize(text)):
        if (word := text[token.start : token.end]) in coordinates:
            text = f"{text[: token.start]}({coordinates[word].name}){text[token.end :]}"
    return text


def _proved_atlas(
    coordinates: list[FormulaTarget], f: Target, degree: int, goal: float, tube: float
) -> tuple[list[Chart], float]:
    embedding = [coordinate.expression for coordinate in coordinates]
    with np.errstate(all="ignore"):
        prover = Prover(embedding, f, tube)
        for density in densities(len(f.box)):
            charts = choose_charts(embedding, f, degree, goal, density)
            if charts is None or not prover.covers(charts):
                continue
            require_size(len(charts) * (len(f.box) + 6) * len(embedding))
            worst = 0.0
            for chart in charts:
                if (worst := max(worst, prover.error(chart, goal))) > goal:
                    break
            else:
                return charts, worst
    raise LimitError(
        "no charts were found on which the target is close enough to a polynomial. Either it has two values at one "
        "point of the manifold, as t has on a circle, or the charts would be too small; then raise tol or the degree"
    )


def _term(circuit: Circuit, chart: Chart, floor: fmpq, goal: float) -> Value:
    """One chart's term of the maximum. Its `error` is the distance from the term with the exact polynomial."""
    offsets = [weighted_sum([(ONE, x)], -exact(c)) for x, c in zip(circuit.inputs, chart.centre.tolist(), strict=True)]
    projected = (weighted_sum(zip(map(exact, row), offsets, strict=True)) for row in chart.projection.tolist())
    u = [_bent(circuit, each, [-ONE, ONE], lambda z: max(-ONE, min(z, ONE))) for each in projected]
    p = _polynomial(circuit, u, chart.coefficients, goal)
    distance = weighted_sum((ONE, _bent(circuit, offset, [ZERO], abs)) for offset in offsets)
    inner, radius = exact(INNER * chart.radius), exact(chart.radius)
    excess = _bent(circuit, distance, [inner], lambda z: max(z - inner, ZERO))
    steepness = exact(up(max(p.high - floor, ZERO) / (radius - inner)))
    return weighted_sum([(ONE, p), (-steepness, excess)])


def _bent(circuit: Circuit, value: Value, kinks: list[fmpq], function: Callable[[fmpq], fmpq]) -> Value:
    """A piecewise-linear function of a value that has no error."""
    knots = [value.low, *(kink for kink in kinks if value.low < kink < value.high), value.high]
    table = [function(knot) for knot in knots]
    if min(table) == max(table):
        return constant(table[0])
    return Value(circuit.hinges(value.form, knots, [table])[0], min(table), max(table))


def _polynomial(circuit: Circuit, u: list[Value], coefficients: dict[Index, float], goal: float) -> Value:
    """Each monomial is the product of two of half its degree. One of degree n is off by n - 1 products' errors."""
    mass = sum(abs(c) * max(sum(index) - 1, 0) for index, c in coefficients.items())
    radices = (2,) * min(max(1, math.ceil(math.log(2 * mass / goal + 1, 4))), 30)
    monomials: dict[tuple[int, ...], Value] = {(): constant(ONE)} | {(i,): value for i, value in enumerate(u)}

    def monomial(factors: tuple[int, ...]) -> Value:
        if factors not in monomials:
            first, second = monomial(factors[::2]), monomial(factors[1::2])
            made = (
                square(circuit, first, radices, True)
                if first is second
                else product(circuit, first, second, radices, True)
            )
            monomials[factors] = made.within(-ONE, ONE)
        return monomials[factors]

    spelled = (
        (c, tuple(i for i, power in enumerate(index) for _ in range(power))) for index, c in coefficients.items()
    )
    return weighted_sum((exact(c), monomial(factors)) for c, factors in spelled if c)
