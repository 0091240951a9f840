"""What a statement holds beyond formulas: calls of models, their derivatives, and slopes at kinks.

Each of these values is one more variable of the expressions, numbered after the statement's own. The normal form
then serves statements as it is, and f(x) - f(x) is 0.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from provenet.core import limits
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import LimitError
from provenet.formula import expression as forms
from provenet.formula.domain import Condition
from provenet.formula.expression import ONE, Expr, add, maximum, multiply, nodes, number, power, variable
from provenet.formula.symbolic import Symbol
from provenet.operators.table import FUNCTIONS

_ZERO, _UNIT = number(0), number(1)


class Signature(NamedTuple):
    """What the parser knows of a model.

    It may be differentiated `order` times. One that `rounds` stands for a runtime's results too. Models with the same
    `function`, which is the name of one of them, are equal in exact arithmetic.
    """

    inputs: int
    outputs: int
    order: int
    rounds: bool
    function: str


@dataclass(frozen=True)
class Call:
    """The outputs of a model, or a derivative of them, from the arguments `jet[0]`.

    For a first derivative, `jet[1]` has that of the arguments. For a second, by a and then b, the jet has the
    arguments, their derivatives by a, those by b, and those by both.
    """

    model: str
    rounds: bool
    jet: tuple[tuple[Expr, ...], ...]

    @property
    def reads(self) -> tuple[Expr, ...]:
        return tuple(each for row in self.jet for each in row)


@dataclass(frozen=True)
class Kink:
    """The slope of max(u, 0) by u. At zero it is any number from 0 to 1."""

    u: Expr

    @property
    def reads(self) -> tuple[Expr, ...]:
        return (self.u,)


class NoDerivative(ValueError):
    """Its text says why."""


class Calls:
    """`places` has the variables that stand for each call or kink. Each comes after those that it reads.

    In a long chain of calls the terms grow with each step, so making one more looks at the `deadline`.
    """

    def __init__(self, variables: int, signatures: Mapping[str, Signature], deadline: Deadline = NEVER) -> None:
        self.signatures, self._deadline = dict(signatures), deadline
        self.places: dict[Call | Kink, range] = {}
        self.variables = self._count = variables
        self._arguments = 0

    def __len__(self) -> int:
        """The number of all variables."""
        return self._count

    def __copy__(self) -> "Calls":
        other = Calls(self.variables, self.signatures)
        other.places, other._count = dict(self.places), self._count
        return other

    def of_model(self, name: str, args: Iterable[Expr]) -> list[Expr]:
        signature = self.signatures[name]
        return self._values(Call(name if signature.rounds else signature.function, signature.rounds, (tuple(args),)))

    def reached(self, expressions: Iterable[Expr]) -> set[int]:
        """The variables that they read, also through calls."""
        found = set[int]().union(*(each.variables for each in expressions))
        for step, places in reversed(self.places.items()):
            if not found.isdisjoint(places):
                found.update(*(each.variables for each in step.reads))
        return found

    def needed(self, expressions: Iterable[Expr]) -> dict[Call | Kink, range]:
        found = self.reached(expressions)
        return {step: places for step, places in self.places.items() if not found.isdisjoint(places)}

    def derivative(self, expression: Expr, axis: int, source: str) -> tuple[Expr, list[Condition]]:
        """That of the exact function by one of the statement's variables, and what makes it exist."""
        exact = self._exactly(expression)
        slopes, conditions = dict[Expr, Expr](), list[Condition]()

        def slope_of(root: Expr) -> Expr:
            for node in () if root in slopes else nodes(root):
                if node not in slopes:
                    self._deadline.check()
                    links = self._links(node, slopes, conditions, source) if node.kind != "variable" else ()
                    slopes[node] = add((ONE, multiply([(factor, 1), (inner, 1)])) for factor, inner in links)
            return slopes[root]

        slopes[variable(axis)] = _UNIT
        for step, places in self.needed([exact]).items():
            if any(slope_of(each) != _ZERO for each in step.reads):
                if isinstance(step, Kink):
                    raise NoDerivative("abs, min and max have no second derivative at their kinks")
                self._require_order(step)
                longer = replace(step, jet=step.jet + tuple(tuple(map(slope_of, row)) for row in step.jet))
                slopes.update(zip(map(variable, places), self._values(longer), strict=True))
        return slope_of(exact), conditions

    def _require_order(self, call: Call) -> None:
        if len(call.jet) >= 2 ** (order := self.signatures[call.model].order):
            reasons = (
                "may jump, so its slopes say nothing of how it changes",
                "has a second derivative here only if it is made of small layers with smooth activations",
                "is differentiated more than twice, which is the limit",
            )
            raise NoDerivative(f"{call.model} {reasons[order]}")

    def _links(
        self, node: Expr, slopes: Mapping[Expr, Expr], conditions: list[Condition], source: str
    ) -> Iterator[tuple[Expr, Expr]]:
        """The terms of the chain rule: a factor, and the derivative of an argument."""
        inner = [slopes[arg] for arg in node.args]
        if all(each == _ZERO for each in inner):
            return
        margin, u = None, node.args[0]
        match node.kind:
            case "sum":
                yield from zip(map(number, node.weights), inner, strict=True)
            case "product":
                for base, exponent, slope in zip(node.args, node.powers, inner, strict=True):
                    yield multiply([(number(exponent), 1), (node, 1), (base, -1)]), slope
            case "power":
                p = node.args[1]
                margin = None if p.kind == "number" and p.value > 1 else u
                yield multiply([(p, 1), (power(u, add([(ONE, p)], -ONE)), 1)]), inner[0]
            case "abs":
                yield add([(2 * ONE, self._values(Kink(u))[0])], -ONE), inner[0]
            case "max":
                # As a mixture of the slopes, it keeps a sign that they share.
                rest = _UNIT
                for k, rival in enumerate(node.args[:-1]):
                    (leads,) = self._values(Kink(add([(ONE, rival), (-ONE, maximum(node.args[k + 1 :]))])))
                    yield multiply([(rest, 1), (leads, 1)]), inner[k]
                    rest = multiply([(rest, 1), (add([(-ONE, leads)], ONE), 1)])
                yield rest, inner[-1]
            case "where" | "floor":
                raise NoDerivative("the formula may jump, so its slopes say nothing of how it changes")
            case _:
                function = FUNCTIONS[node.kind]
                margin = None if (smooth := function.smooth_where(Symbol(u))) is None else smooth.expression
                yield function.slope(Symbol(u), Symbol(node)).expression, inner[0]
        if margin is not None:
            conditions.append(Condition(margin, "positive", source, "does not exist"))

    def _exactly(self, expression: Expr) -> Expr:
        """The same without a runtime's rounding."""
        twins: dict[Expr, Expr] = {}
        for step, places in self.needed([expression]).items():
            if isinstance(step, Call) and len(step.jet) == 1:
                args = tuple(forms.replace(each, twins.get) for each in step.jet[0])
                exact = Call(self.signatures[step.model].function, False, (args,))
                twins.update(zip(map(variable, places), self._values(exact), strict=True))
        return forms.replace(expression, twins.get)

    def _values(self, step: Call | Kink) -> list[Expr]:
        self._deadline.check()
        if step not in self.places:
            if len(self.places) >= limits.STATEMENT_CALLS:
                raise LimitError(f"the statement is past the limit of {limits.STATEMENT_CALLS:,} calls and derivatives")
            self._arguments += len(step.reads)
            if self._arguments > limits.STATEMENT_ARGUMENTS:
                raise LimitError(
                    f"the statement's calls and derivatives are past the limit of {limits.STATEMENT_ARGUMENTS:,} "
                    "arguments in all; of a long gradient, take a few entries at a time, as in diff(f(x), x[0:20])"
                )
            count = 1 if isinstance(step, Kink) else self.signatures[step.model].outputs
            self.places[step] = range(len(self), len(self) + count)
            self._count += count
        return [variable(index) for index in self.places[step]]
