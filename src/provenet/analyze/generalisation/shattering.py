"""Whether a small class gives a set of points every labelling (Definition 14.16, Examples 14.17 to 14.19)."""

from collections.abc import Callable, Iterable

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import ArrayLike

from provenet.analyze.generalisation.arguments import finite_array
from provenet.core.errors import ProvenetError
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import exact

_CLASSES = 'the class is "intervals", "half-spaces" or a list of functions'


@proof_arithmetic()
def shatters(hypotheses: str | Iterable[Callable[[Floats], ArrayLike]], points: ArrayLike) -> bool:
    """Whether the class shatters the points, which are numbers or the rows of a matrix.

    For "intervals" and "half-spaces" the answer is exact. A finite class is a list of functions, such as networks,
    that map the array of points to one value each. A truth value is the label, and a number has label 1 if it is not
    negative, as in Theorem 14.23; the values are taken as computed.

    >>> shatters("half-spaces", [(0, 0), (1, 0), (0, 1)]), shatters("half-spaces", [(0, 0), (1, 1), (2, 2)])
    (True, False)
    >>> shatters([lambda x, c=c: x - c for c in range(5)], [1, 2])
    False
    """
    x = finite_array(points, "points")
    if x.ndim not in (1, 2):
        raise ProvenetError(f"points must be a list of numbers or of vectors, not an array of shape {x.shape}")
    rows = x.reshape(len(x), -1)
    if not isinstance(hypotheses, str):
        if not isinstance(hypotheses, Iterable):
            raise ProvenetError(f"{_CLASSES}, not {type(hypotheses).__name__}")
        return len({_labelling(h, x) for h in hypotheses}) == 2 ** len(x)
    if hypotheses == "intervals":
        if rows.shape[1] != 1:
            raise ProvenetError(f"intervals label numbers, and these points have {rows.shape[1]} coordinates")
        return len(np.unique(rows)) == len(rows) <= 2
    if hypotheses == "half-spaces":
        # Affinely independent points take any values. Dependent ones have a Radon partition, which no plane splits.
        return len(rows) <= rows.shape[1] + 1 and _affine_rank(rows) == len(rows)
    raise ProvenetError(f"{_CLASSES}, not {hypotheses!r}")


def _affine_rank(rows: Floats) -> int:
    return int(fmpq_mat([[fmpq(1), *map(exact, row)] for row in rows.tolist()]).rank())


def _labelling(h: Callable[[Floats], ArrayLike], x: Floats) -> bytes:
    if not callable(h):
        raise ProvenetError(f"{_CLASSES}, and this list holds a {type(h).__name__}")
    values = real_array(h(x), "a hypothesis's values").ravel()
    if len(values) != len(x) or np.isnan(values).any():
        raise ProvenetError(f"each hypothesis must give one number or truth value for each of the {len(x)} points")
    return (values if values.dtype == bool else values >= 0).tobytes()
