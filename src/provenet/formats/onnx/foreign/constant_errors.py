"""How far a runtime's value of a computed constant can be from the import's, as a share of that value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.formats.onnx.foreign.rules import rearranging
from provenet.network.rounding import Precision, allowance
from provenet.numerics.rounding import SAFETY

_COPIES = {*rearranging.RULES, "Abs", "Max", "Min", "Neg", "Relu"} - {"Cast", "CastLike"}
_PRODUCTS = {"Cast", "CastLike", "DequantizeLinear", "Div", "Mul", "Reciprocal", "Sqrt"}
# None of these moves further than its argument.
_CONTRACTIONS = {"Cos": "cos", "Sigmoid": "sigmoid", "Sin": "sin", "Softplus": "softplus", "Tanh": "tanh"}
# Up to this share, twice its square covers the terms of higher order.
_SMALL = 0.125


def relative_error(
    operator: str, operands: Sequence[NDArray[Any]], errors: Sequence[float], result: NDArray[Any], precision: Precision
) -> float:
    """Given such shares for the operands. It is infinite where no rule gives a small one."""
    if operator in _COPIES:
        return max(errors, default=0.0)
    x, worst, unit = np.abs(operands[0], dtype=float), max(errors), 2 * precision.unit
    function = float(allowance("exp", precision)[0].relative) + unit
    if operator in _PRODUCTS:
        share = math.prod(1 + error for error in errors) * (1 + unit) - 1
    elif operator == "Pow" and not errors[1]:
        share = worst * float(np.abs(operands[1]).max()) + function
    elif operator == "Exp":
        share = worst * float(x.max()) + function
    elif operator in _CONTRACTIONS:
        relative, of_argument, absolute = allowance(_CONTRACTIONS[operator], precision)[0]
        share = _share((worst + of_argument) * x + relative * np.abs(result) + absolute, result) + unit
    elif operator in ("Add", "Sub"):
        share = _share(errors[0] * x + errors[1] * np.abs(operands[1]), result) + unit
    elif operator == "MatMul":
        share = _share((sum(errors) + unit * x.shape[-1]) * (x @ np.abs(operands[1])), result)
    elif operator == "Log":
        share = _share(2 * worst + function * (1 + np.abs(result)), result)
    elif operator == "ReduceL2" or (operator in ("ReduceMean", "ReduceSum") and (operands[0] >= 0).all()):
        share = worst + unit * (x.size // result.size + 2)
    else:
        return math.inf
    return share * (1 + 2 * share) * SAFETY if share <= _SMALL else math.inf


def _share(errors: Any, values: NDArray[Any]) -> float:
    return float(np.where(errors == 0, 0.0, np.abs(errors / values)).max(initial=0))
