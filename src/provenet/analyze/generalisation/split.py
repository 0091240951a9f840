"""The Bayes risk (14.1.1) and the split of the error (14.2.3, 14.2.4), exactly, on a known finite distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.generalisation.arguments import finite_array
from provenet.core.errors import ProvenetError
from provenet.numerics.environment import proof_arithmetic


@dataclass(frozen=True)
class ErrorSplit:
    """Exact values for the empirical risk minimiser, which is the hypothesis numbered `chosen`.

    risk - bayes_risk <= 2 generalisation + approximation, and risk <= generalisation + interpolation.
    """

    chosen: int
    risk: Fraction
    bayes_risk: Fraction
    approximation: Fraction
    generalisation: Fraction
    interpolation: Fraction


@proof_arithmetic()
def error_split(
    distribution: ArrayLike,
    sample: ArrayLike,
    hypotheses: ArrayLike,
    *,
    loss: str = "0-1",
    labels: Sequence[float] | None = None,
) -> ErrorSplit:
    """Where the error of learning from a sample comes from.

    `distribution[i, j]` is the weight of point i with label j, and `sample[i, j]` how often that pair was drawn.
    `hypotheses[h, i]` is what hypothesis h predicts at point i. The labels are 0, 1, ... unless `labels` lists them,
    and `loss` is "0-1" or "square". Of equally good hypotheses the first is chosen.

    >>> split = error_split([[4, 1], [1, 4]], sample=[[2, 0], [0, 1]], hypotheses=[[0, 0], [1, 1]])
    >>> print(split.bayes_risk, split.approximation, split.generalisation)
    1/5 3/10 1/6
    """
    if loss not in ("0-1", "square"):
        raise ProvenetError(f'loss is "0-1" or "square", not {loss!r}')
    true, seen = _probabilities(distribution, "distribution"), _probabilities(sample, "sample")
    points, count = true.shape
    predictions = _rationals(hypotheses, "hypotheses")
    y = _rationals(range(count) if labels is None else labels, "labels")
    if seen.shape != true.shape or predictions.shape[1:] != (points,):
        raise ProvenetError(f"sample must have shape {true.shape}, and each hypothesis one value for each of its rows")
    if y.shape != (count,) or len(set(y)) != count:
        raise ProvenetError(f"labels must list {count} different numbers, one for each column of the distribution")

    def risk(h: Any, weights: Any) -> Fraction:
        misses = h[:, None] - y
        return Fraction((weights * (misses**2 if loss == "square" else misses != 0)).sum())

    # The Bayes predictor: the conditional mean, or the likeliest label.
    best = [(row * y).sum() / (row.sum() or 1) if loss == "square" else y[row.argmax()] for row in true]
    bayes = risk(np.array(best, dtype=object), true)
    risks, errors = [risk(h, true) for h in predictions], [risk(h, seen) for h in predictions]
    chosen = errors.index(min(errors))
    gap = max(abs(a - b) for a, b in zip(risks, errors, strict=True))
    return ErrorSplit(chosen, risks[chosen], bayes, min(risks) - bayes, gap, errors[chosen])


def _rationals(values: Any, what: str) -> Any:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(finite_array(values, what)), dtype=object)


def _probabilities(weights: ArrayLike, what: str) -> Any:
    table = _rationals(weights, what)
    if table.ndim != 2 or (table < 0).any() or not table.sum():
        raise ProvenetError(f"{what} must be a matrix of weights, points by labels, none negative and not all zero")
    return table / table.sum()
