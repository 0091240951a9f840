"""Whether a small class gives a set of points every labelling (Definition 14.16, Examples 14.17 to 14.19)."""

from collections.abc import Callable, Iterable
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.generalisation.arguments import finite_array
from provenet.analyze.generalisation.labellings import affine_rank, count_labellings, read_points
from provenet.core.errors import LimitError, ProvenetError
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic

MOST_LABELS = 10_000

_CLASSES = 'the class is "intervals", "half-spaces", the sizes of an architecture or a list of functions'


@proof_arithmetic()
def shatters(hypotheses: str | Iterable[int] | Iterable[Callable[[Floats], ArrayLike]], points: ArrayLike) -> bool:
    """Whether the class shatters the points, which are numbers or the rows of a matrix.

    For "intervals" and "half-spaces" the answer is exact. A finite class is a list of functions, such as networks,
    that map the array of points to one value each. A truth value is the label, and a number has label 1 if it is not
    negative, as in Theorem 14.23; the values are taken as computed. Sizes such as (2, 8, 1) stand for all ReLU
    networks of that architecture: the answer is proved by `count_labellings`, or refused if that leaves it open.

    >>> shatters("half-spaces", [(0, 0), (1, 0), (0, 1)]), shatters("half-spaces", [(0, 0), (1, 1), (2, 2)])
    (True, False)
    >>> shatters([lambda x, c=c: x - c for c in range(5)], [1, 2])
    False
    """
    x, rows = finite_array(points, "points"), read_points(points)
    if not isinstance(hypotheses, str):
        if not isinstance(hypotheses, Iterable):
            raise ProvenetError(f"{_CLASSES}, not {type(hypotheses).__name__}")
        members: list[Any] = list(hypotheses)
        if members and all(isinstance(each, Integral) for each in members):
            return _architecture_shatters(members, rows)
        return len({_labelling(h, x) for h in members}) == 2 ** len(x)
    if hypotheses == "intervals":
        if rows.shape[1] != 1:
            raise ProvenetError(f"intervals label numbers, and these points have {rows.shape[1]} coordinates")
        return len(np.unique(rows)) == len(rows) <= 2
    if hypotheses == "half-spaces":
        # Affinely independent points take any values. Dependent ones have a Radon partition, which no plane splits.
        return len(rows) <= rows.shape[1] + 1 and affine_rank(rows) == len(rows)
    raise ProvenetError(f"{_CLASSES}, not {hypotheses!r}")


def _architecture_shatters(sizes: list[Any], rows: Floats) -> bool:
    if len(np.unique(rows, axis=0)) < len(rows):
        return False
    count = count_labellings(sizes, rows)
    if count.lower < 2 ** len(rows) <= count.upper:
        raise ProvenetError(
            f"undecided: {count.lower:,.0f} of the 2^{len(rows)} labellings were found, and no bound rules out the "
            "rest; `count_labellings` takes other seeds"
        )
    return count.lower == 2 ** len(rows)


@proof_arithmetic()
def sine_frequency(labels: ArrayLike) -> int:
    """A whole number w for which sin(w / 2^j) is positive if label j is 1 and negative if it is 0, for j = 1, ..., m.

    So one parameter shatters any number of points (Exercise 14.29). For odd n, digit j of n in base 2 tells the sign
    of sin(pi n / 2^j), whose argument is pi / 2^j or more from a zero; w is within 1 of pi n.

    >>> w = sine_frequency([1, 0, 0, 1])
    >>> w, np.sign(np.sin(w / 2.0 ** np.arange(1, 5)))
    (41, array([ 1., -1., -1.,  1.]))
    """
    given = finite_array(labels, "labels")
    if given.ndim != 1 or not np.isin(given, (0, 1)).all():
        raise ProvenetError("labels must be a list of zeros and ones")
    if len(given) > MOST_LABELS:
        raise LimitError(f"{len(given):,} labels are past the limit of {MOST_LABELS:,}")
    n = 1 + sum(2**j for j, label in enumerate(given, 1) if not label)
    # Euler's series for pi, in fixed point. Each term halves at least, and is cut by less than two units.
    bits = len(given) + 32
    terms = accumulate(range(1, bits + 2), lambda term, k: term * k // (2 * k + 1), initial=2 << bits)
    return (n * sum(terms) + (1 << bits - 1)) >> bits


def _labelling(h: Callable[[Floats], ArrayLike], x: Floats) -> bytes:
    if not callable(h):
        raise ProvenetError(f"{_CLASSES}, and this list holds a {type(h).__name__}")
    values = real_array(h(x), "a hypothesis's values").ravel()
    if len(values) != len(x) or np.isnan(values).any():
        raise ProvenetError(f"each hypothesis must give one number or truth value for each of the {len(x)} points")
    return (values if values.dtype == bool else values >= 0).tobytes()
