"""The error of a fit against its formula."""

import numpy as np

from ..formula.expression import ZERO, Expression, apply, multiple, product
from ..networks.covers import Test
from ..networks.formula_claim import FunctionClaim
from .cells import Cells, on_domain
from .expressions import models_of
from .models import Model
from .spans import Span

# Each says that sign * (y - f) + R <= a + rho |f|.
Limit = tuple[int, float, float]


def limits(errors: tuple[float, float, float], side: str | None) -> list[Limit]:
    """The inequalities of a claim, without those that others imply."""
    upper, a, rho = errors
    both = [(upper, 0.0), (a, rho)] if rho and a < upper else [(upper if rho else min(a, upper), 0.0)]
    one_sided = {None: 0, "above": -1, "below": 1}[side]
    return [(sign, *pair) for sign in (1, -1) for pair in ([(0.0, 0.0)] if sign == one_sided else both)]


def formula_test(claim: FunctionClaim, outputs: list[Expression]) -> Test:
    radicands = {k: square for k, f in enumerate(outputs) if _is_root(claim, k) and (square := _radicand(f))}

    def margins(cells: Cells) -> list[np.ndarray]:
        found, models = [], models_of([*outputs, *radicands.values()], cells.variables)
        squares = dict(zip(radicands, models[len(outputs) :], strict=True))
        for k, f in enumerate(models[: len(outputs)]):
            error = cells.outputs[k] - f
            for sign, a, rho in limits(claim.errors[k], claim.side):
                excess = error - f * (sign * rho * f.span.sign) if rho else error
                room = Span.of(a) - cells.rounding[k]
                margin = (room - (excess.span if sign > 0 else -excess.span)).low
                if k in squares:
                    margin = np.fmax(margin, _by_squares(cells, k, f, squares[k], sign, room, rho))
                found.append(margin)
        return found

    return on_domain(claim.saved.network, claim.conditions, margins, *outputs)


def _is_root(claim: FunctionClaim, output: int) -> bool:
    """Whether the output is a constant plus a positive multiple of one `sqrt` neuron."""
    *hidden, last = claim.saved.network.layers
    weights = list(last.terms[output].items())
    single = last.activation == "identity" and len(weights) == 1 and weights[0][1] > 0
    return bool(single and hidden and hidden[-1].activation == "sqrt" and not hidden[-1].skips[weights[0][0]])


def _radicand(f: Expression) -> Expression | None:
    """S with f^2 = max(S, 0), if f has square roots among its factors."""
    weight, rest = multiple(f)
    factors = list(zip(rest.args, rest.data, strict=True)) if rest.op == "product" else [(rest, 1)]
    roots = [factor.args[0] for factor, power in factors if factor.op == "sqrt" and power == 1]
    others = [(factor, 2 * power) for factor, power in factors if factor.op != "sqrt" or power != 1]
    positive_parts = [(apply("max", radicand, ZERO), 1) for radicand in roots[1:]]
    return product([(weight, 2), (roots[0], 1), *positive_parts, *others]) if roots else None


def _by_squares(cells: Cells, k: int, f: Model, square: Model, sign: int, room: Span, rho: float) -> np.ndarray:
    """Roots are not smooth at 0, but their squares are. For p, q, b >= 0, p <= q + b if p^2 <= q^2 + 2 b q + b^2.

    The right side is not negative, so each square may be replaced by its radicand.
    """
    last, (z, v) = cells.network.layers[-1], cells.layers[-2]
    ((i, w),) = last.terms[k].items()
    b, scale = (room - sign * last.bias[k]).low, Span.of(1.0) + sign * rho
    sides = [(v[i] * w, z[i] * w * w), (f * scale, square * scale * scale)]
    (_, p_square), (q, q_square) = sides[::sign]
    margin = ((q_square - p_square + q * (2 * b)).span + Span.of(b).square()).low
    in_units = np.sign(margin) * np.maximum(abs(margin) / (2 * q.span.size + b), 5e-324)
    return np.where((b >= 0) & (f.span.low >= 0), in_units, np.nan)
