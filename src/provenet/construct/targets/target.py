"""The function that a construction approximates: a formula, about which all is proved, or a callable, taken on trust.

A construction calls `read_target`, and asks the result for values and for bounds. It need not know which kind it has.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.box import Box, Ranges
from provenet.core.certificate import Basis
from provenet.core.errors import DomainError, LimitError, ProvenetError
from provenet.core.options import fits_a_float, not_negative, positive, whole_number
from provenet.core.printing import format_exact
from provenet.formula.batched import BatchedFormula
from provenet.formula.cases import without_decided_cases
from provenet.formula.derivative import NotDifferentiable, derivative
from provenet.formula.domain import require_defined, require_real_at_ends
from provenet.formula.expression import Expr, nodes
from provenet.formula.from_sympy import is_sympy
from provenet.formula.inputs import formula_text
from provenet.formula.modulus import Modulus, Term, prove_modulus
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import as_typed, one_step_inside, read_ranges
from provenet.formula.removable import without_removable_singularities
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import interpolation_error
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY, TINY
from provenet.numerics.spans import ULPS

Index = tuple[int, ...]  # a multi-index: how often to differentiate along each axis

_POINTS_AT_ONCE = 1 << 14
# Derivatives can swell exponentially. One with this many nodes, and this many times the formula's, is the last.
_MOST_NODES, _MOST_GROWTH = 1000, 10


@dataclass(frozen=True)
class Smooth:
    """A Python function, and the smoothness that you vouch for. Certificates about it have the basis "assumed".

    `function` takes one array for each variable and returns the array of values. Each of its partial derivatives g
    of order `order` is said to satisfy |g(x) - g(y)| <= `constant` |x - y|^`exponent` on the box, in the Euclidean
    norm; the defaults make `constant` a Lipschitz constant. With `radius`, the function is said to be analytic
    instead: |D^a f| <= `constant` a! / `radius`^|a| on the box, for every multi-index a.

    >>> read_target(Smooth(np.hypot, constant=1), on={"x": (0, 1), "y": (0, 1)}).basis
    'assumed'
    """

    function: Callable[..., ArrayLike]
    _: KW_ONLY
    constant: float
    order: int = 0
    exponent: float = 1.0
    radius: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ProvenetError(f"Smooth takes a Python function, not {type(self.function).__name__}")
        not_negative(self.constant, "constant")
        whole_number(self.order, "order", least=0)
        if not (fits_a_float(self.exponent) and 0 < float(self.exponent) <= 1):
            raise ProvenetError(f"exponent must be above 0 and at most 1, not {self.exponent!r}")
        if self.radius is not None:
            positive(self.radius, "radius")
        if self.radius is not None and (self.order, self.exponent) != (0, 1):
            raise ProvenetError("radius speaks of all derivatives, so give it without order and exponent")


TargetSource: TypeAlias = "FormulaSource | Smooth"


class Target(ABC):
    """One real function on `box`. `inner` is the box of floats within the ranges as they were given.

    A certificate about it takes `basis` and `assumptions`, and calls it `name`. `expression` is None for a callable.
    """

    box: Box
    inner: Box
    basis: Basis
    assumptions: tuple[str, ...]
    name: str
    expression: Expr | None = None

    @abstractmethod
    def sample(self, points: Floats) -> Floats:
        """Plain values of shape (n,) at points of shape (n, variables). Nothing is proved about them."""

    @abstractmethod
    def values(self, points: Floats) -> tuple[Floats, Floats]:
        """Centres and radii, each of shape (n,), that enclose the values at points of the box."""

    @abstractmethod
    def modulus(self, index: Index | None = None) -> Modulus | None:
        """A modulus of continuity of the function, or of one of its partial derivatives; None if none is known."""

    def remainder(self, order: int, steps: Sequence[float]) -> float:
        """How far f(y) can be from the Taylor polynomial of f at x, if |x_i - y_i| <= steps_i; infinite if unknown.

        For order k it is the sum over |a| = k of h^a / a! times the integral of k (1 - t)^(k - 1) modulus_a(t h).
        """
        total = 0.0
        for index in indices(len(self.box), order):
            if any(power and not step for step, power in zip(steps, index, strict=True)):
                continue
            if (modulus := self.modulus(index)) is None:
                return math.inf
            size = 1.0
            for step, power in zip(steps, index, strict=True):
                for j in range(1, power + 1):
                    size = size * step / j + TINY
            for term in (term for term in modulus.terms if any(steps[axis] for axis in term.axes)):
                total += size * term.at(steps) * math.prod(j / (j + term.exponent) for j in range(1, order + 1))
        return total * SAFETY + TINY

    def interpolation_error(self, steps: Sequence[float], n: int, highest_order: float = math.inf) -> float:
        """How far f can be from its interpolant at n Chebyshev points along each axis of a cell with these sides."""

        def remainder(order: int, half: list[float]) -> float:
            return self.remainder(order, half) if order <= highest_order else math.inf

        def lipschitz(axis: int) -> bool:
            index = tuple((n - 1) * (place == axis) for place in range(len(steps)))
            modulus = self.modulus(index) if n - 1 <= highest_order else None
            return modulus is not None and all(term.exponent == 1 for term in modulus.terms if axis in term.axes)

        return interpolation_error(remainder, lipschitz, steps, n)


def indices(variables: int, order: int) -> list[Index]:
    """The multi-indices of one order."""
    choices = combinations_with_replacement(range(variables), order)
    return [tuple(choice.count(axis) for axis in range(variables)) for choice in choices]


def read_target(target: TargetSource, on: Ranges) -> Target:
    """The target given as text, as a SymPy expression or as a `Smooth`, on ranges as `build` takes them.

    >>> f = read_target("sqrt(x)", on={"x": (0, 4)})
    >>> f.basis, f.modulus().exponent
    ('proved', 0.5)
    """
    if callable(target) and not is_sympy(target):
        raise ProvenetError(
            "nothing can be proved about a function that can only be called; give a formula, or state its "
            "smoothness, as in provenet.construct.Smooth(function, constant=1.0) for a Lipschitz constant of 1"
        )
    with working_precision():
        box, inner = read_ranges(on, formula="0" if isinstance(target, Smooth) else target)
        require_sides(box)
        if isinstance(target, Smooth):
            return StatedTarget(target, box, inner)
        f = FormulaTarget(formula_text(target, box.names), box, inner)
        require_real_at_ends(f.conditions, as_typed(inner))
        return f


def require_sides(box: Box) -> None:
    for name, low, high in zip(box.names, box.lower, box.upper, strict=True):
        if low == high:
            raise ProvenetError(f"the range of {name} is a single point; put the number in place of the variable")


class FormulaTarget(Target):
    expression: Expr

    def __init__(self, text: str, box: Box, inner: Box) -> None:
        with working_precision():
            formula = without_removable_singularities(parse(text, box.names), box)
            if len(formula.outputs) != 1:
                raise ProvenetError(f"this construction takes one formula at a time, not {len(formula.outputs)}")
            caveats = require_defined(formula.conditions, box, one_step_inside(box, "float64"))
        self.box, self.inner, self.basis, self.name = box, inner, "proved", formula.text
        self.assumptions = (*caveats, f"NumPy and SciPy compute elementary functions to within {ULPS} ulps")
        self.expression, self.conditions = without_decided_cases(formula.outputs[0], box), formula.conditions
        self._derivatives: dict[Index, Expr | None] = {(0,) * len(box): self.expression}
        self._moduli: dict[Expr, Modulus | None] = {}
        self._most_nodes = max(_MOST_NODES, _MOST_GROWTH * len(nodes(self.expression)))

    def derivative(self, index: Index) -> Expr | None:
        """A partial derivative, if it is shown to exist and to be continuous on the box."""
        if index not in self._derivatives:
            axis = next(axis for axis, power in enumerate(index) if power)
            before = self.derivative(tuple(power - (place == axis) for place, power in enumerate(index)))
            self._derivatives[index] = None
            if before is not None and len(nodes(before)) <= self._most_nodes:
                with suppress(NotDifferentiable, LimitError):  # a lower order may still serve
                    self._derivatives[index] = derivative(before, axis, self.box)
        return self._derivatives[index]

    def sample(self, points: Floats) -> Floats:
        return sample([self.expression], points)[:, 0]

    def values(self, points: Floats) -> tuple[Floats, Floats]:
        return enclose_on(self.expression, points, points)

    def modulus(self, index: Index | None = None) -> Modulus | None:
        if (expression := self.derivative(index or (0,) * len(self.box))) is None:
            return None
        if expression not in self._moduli:
            self._moduli[expression] = prove_modulus(expression, self.box)
        return self._moduli[expression]


def enclose_on(expression: Expr, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Centres and radii that hold the values of an expression on each of many small boxes."""
    with working_precision():
        formula = BatchedFormula(expression)
    centres, radii = np.empty((2, len(lower)))
    with np.errstate(all="ignore"):
        for start in range(0, len(lower), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            spans = formula.values(lower[part], upper[part])
            centres[part] = spans.low / 2 + spans.high / 2
            radii[part] = np.maximum(spans.high - centres[part], centres[part] - spans.low) * SAFETY
    _require_finite(radii, lower)
    return centres, radii


class StatedTarget(Target):
    def __init__(self, stated: Smooth, box: Box, inner: Box) -> None:
        self.stated, self.box, self.inner, self.basis = stated, box, inner, "assumed"
        self.name = f"the Python function {getattr(stated.function, '__name__', type(stated.function).__name__)}"
        constant, exponent = float(stated.constant), float(stated.exponent)
        which = f"each partial derivative g of f of order {stated.order}" if stated.order else "g = f"
        claim = f"|g(x) - g(y)| <= {constant!r} |x - y|^{exponent!r} on the box, for {which}"
        if stated.radius is not None:
            claim = f"|D^a f| <= {constant!r} a! / {float(stated.radius)!r}^|a| on the box, for every multi-index a"
        self.assumptions = (claim, f"the function returns f to within {ULPS} ulps of max(1, |value|)")

    def sample(self, points: Floats) -> Floats:
        return self.values(points)[0]

    def values(self, points: Floats) -> tuple[Floats, Floats]:
        try:
            given = np.asarray(self.stated.function(*points.T.copy()))
            values = np.broadcast_to(given, len(points)).astype(np.float64, casting="same_kind")
        except (TypeError, ValueError) as error:
            raise ProvenetError(
                f"the function must take one array for each of {', '.join(self.box.names)} and return one real value "
                f"for each point (numpy.vectorize adapts a function of numbers), but: {error}"
            ) from error
        _require_finite(values, points)
        ulp = max(float(np.finfo(given.dtype).eps) if given.dtype.kind == "f" else 0.0, 2.0**-52)
        return values, ULPS * ulp * np.maximum(1, np.abs(values))

    def modulus(self, index: Index | None = None) -> Modulus | None:
        stated, index = self.stated, index or (0,) * len(self.box)
        if stated.radius is None:
            term = Term(float(stated.constant), tuple(range(len(index))), float(stated.exponent))
            return Modulus((term,)) if sum(index) == stated.order else None
        radius = float(stated.radius)
        size = float(stated.constant) * math.prod(j / radius for power in index for j in range(1, power + 1)) + TINY
        return Modulus(tuple(Term(size * (power + 1) / radius * SAFETY, (i,), 1.0) for i, power in enumerate(index)))


def _require_finite(values: Floats, points: Floats) -> None:
    if not (good := np.abs(values) < 1e150).all():
        place = ", ".join(map(format_exact, points[np.argmin(good)].tolist()))
        raise DomainError(f"the target has no finite value, or one past 1e150, at ({place})")
