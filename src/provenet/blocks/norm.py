"""The Euclidean norm by turning and folding, after Ben-Tal and Nemirovski's polyhedral cone.

Turning a point of the plane and mirroring it in the first axis both keep its length. Each round halves the sector
that the point can lie in, until its first coordinate is its length. Unlike a root of squares, this never amplifies
an error near the origin.
"""

from dataclasses import dataclass
from typing import Any

from flint import arb, fmpq

from provenet.blocks.block import Block
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ZERO, Form, combine
from provenet.blocks.sawtooth import MOST_FOLDS
from provenet.blocks.value import Value, constant
from provenet.formula.expression import Expr
from provenet.numerics.rounding import down, exact, up

# The tangent of half the first angle, just above tan(pi/8). Halving it leaves at least half the angle.
_FIRST_TANGENT = fmpq(27, 64)


def relative_error(rounds: int) -> fmpq:
    return (_FIRST_TANGENT / 2**rounds) ** 2


def is_norm(node: Expr) -> bool:
    """Whether a node is the root of a positive combination of two or more squares, and perhaps a constant."""
    if node.kind != "sqrt" or (total := node.args[0]).kind != "sum":
        return False
    squares = all(term.kind == "product" and all(power % 2 == 0 for power in term.powers) for term in total.args)
    return squares and len(total.args) > 1 and min(total.weights) > 0 and total.value >= 0


@dataclass(frozen=True)
class Norm(Block):
    """`function` is the root of a positive combination of the squares of its arguments."""

    kind = "norm"
    function: Expr
    rounds: int

    def meaning(self) -> Expr:
        return self.function

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        if not is_norm(self.function) or not 0 <= self.rounds <= MOST_FOLDS:
            raise ValueError("not a norm")
        total = self.function.args[0]
        if any(term.powers != (2,) or term.args[0].kind != "variable" for term in total.args):
            raise ValueError("not a norm of the arguments")
        places = [*(term.args[0].powers[0] for term in total.args), *[None] * bool(total.value)]
        queue, legs, joins = [], [], []
        for place, weight in zip(places, (*total.weights, total.value), strict=False):
            value, leg = _scaled_by_root(circuit, constant(fmpq(1)) if place is None else args[place], weight)
            queue.append(value)
            legs.append({"arg": place, **leg})
        for index in range(0, 2 * len(queue) - 2, 2):
            value, join = _hypotenuse(circuit, queue[index], queue[index + 1], self.rounds)
            queue.append(value)
            joins.append(join)
        return queue[-1].by("norm", legs=legs, joins=joins)


def _absolute(circuit: Circuit, form: Form, low: fmpq, high: fmpq) -> tuple[Form, int | None]:
    """With the number of its group, if it needs one."""
    if low < 0 < high:
        return circuit.hinges(form, [low, ZERO, high], [[-low, ZERO, high]])[0], circuit.newest
    return combine([(fmpq(1 if low >= 0 else -1), form)]), None


def _scaled_by_root(circuit: Circuit, value: Value, weight: fmpq) -> tuple[Value, dict[str, Any]]:
    """sqrt(weight) |value|, and its entry in the rule."""
    root = arb(weight).sqrt()
    scale, uncertainty = exact(up(root)), exact(up(root)) - exact(down(root))
    size, group = _absolute(circuit, value.form, value.low, value.high)
    error, leg = scale * value.error + uncertainty * value.magnitude, {"weight": weight, "scale": scale, "group": group}
    return Value(combine([(scale, size)]), ZERO, scale * value.magnitude, error), leg


def _hypotenuse(circuit: Circuit, a: Value, b: Value, rounds: int) -> tuple[Value, dict[str, Any]]:
    """For a point (a, b) of the first quadrant."""
    radius = exact(up(arb(a.high**2 + b.high**2).sqrt()))
    layer = max(a.form.layer, b.form.layer)
    p, q = circuit.align(a.form, layer), circuit.align(b.form, layer)
    folds: list[int | None] = [None] * rounds
    for turn in range(rounds + 1):
        tangent = _FIRST_TANGENT / 2**turn
        cos, sin = (1 - tangent**2) / (1 + tangent**2), 2 * tangent / (1 + tangent**2)
        p, q = combine([(cos, p), (sin, q)]), combine([(-sin, p), (cos, q)])
        if turn < rounds and radius:
            (p,) = circuit.hinges(p, [ZERO, radius], [[ZERO, radius]])
            q, folds[turn] = _absolute(circuit, q, -radius * sin, radius * sin)
    # Now p lies between cos times the length and the length; this factor centres it.
    own = radius * relative_error(rounds)
    value = Value(combine([(2 / (1 + cos), p)]), ZERO, radius + own, own + a.error + b.error)
    return value, {"radius": radius, "folds": folds}
