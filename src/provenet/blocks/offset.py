"""A product of shifted factors from the product of the factors themselves, so that one sawtooth serves both."""

from dataclasses import dataclass

from flint import fmpq

from provenet.blocks.block import Block
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE, ZERO
from provenet.blocks.value import Value, weighted_sum
from provenet.core.errors import CheckError
from provenet.formula.expression import Expr, add, multiply, variable

_U, _V, _W = map(variable, range(3))


@dataclass(frozen=True)
class Offset(Block):
    """With `first` = au + b and `second` = cv + d, it is (au + b)(cv + d) + ac(w - uv), which is affine in u, v and w.

    That holds for any third argument w. Where w is uv, the normal form cancels the second term.
    """

    kind = "offset"
    first: Expr
    second: Expr

    def weights(self) -> tuple[fmpq, fmpq, fmpq, fmpq]:
        """Those of u, v, w and 1."""
        (a, b), (c, d) = _slope_and_shift(self.first, _U), _slope_and_shift(self.second, _V)
        return a * d, b * c, a * c, b * d

    def meaning(self) -> Expr:
        scale = self.weights()[2]
        shifted, plain = multiply([(self.first, 1), (self.second, 1)]), multiply([(_U, 1), (_V, 1)])
        return add([(ONE, shifted), (-scale, plain), (scale, _W)])

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        u, v, w = args
        *weights, shift = self.weights()
        # Carried on their own, u and v serve every block that reads w.
        layer = max(value.form.layer for value in args)
        u, v = (value.with_form(circuit.align(value.form, layer)) for value in (u, v))
        (a, b), (c, d) = _slope_and_shift(self.first, _U), _slope_and_shift(self.second, _V)
        return weighted_sum(zip(weights, (u, v, w), strict=True), shift).by("offset", a=a, b=b, c=c, d=d)


def _slope_and_shift(line: Expr, argument: Expr) -> tuple[fmpq, fmpq]:
    if line == argument:
        return ONE, ZERO
    if line.kind != "sum" or line.args != (argument,):
        raise CheckError("a factor of an offset block is not affine in its argument")
    return line.weights[0], line.value
