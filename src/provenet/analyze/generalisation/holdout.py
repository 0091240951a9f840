"""The risk of one fixed predictor, from samples that played no part in choosing it."""

import math
from typing import Literal

from flint import arb
from numpy.typing import ArrayLike

from provenet.analyze.generalisation.arguments import (
    INDEPENDENT,
    checked_range,
    failure_probability,
    finite_array,
    range_text,
    with_confidence,
)
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, up

_UNSEEN = "the samples played no part in training or choosing the predictor"


@proof_arithmetic()
def held_out(
    losses: ArrayLike,
    *,
    confidence: float = 0.95,
    loss_range: tuple[float, float] = (0, 1),
    method: Literal["auto", "binomial", "hoeffding"] = "auto",
) -> Certificate:
    """A two-sided interval for the expected loss, from one loss for each held-out sample.

    The samples must be independent and unseen, and `loss_range` must hold every loss that could occur. "binomial"
    is the exact interval of Clopper and Pearson, for a loss that can only be 0 or 1. "hoeffding" is Theorem A.23, for
    any bounded loss. "auto" takes the first if `loss_range` is (0, 1) and every loss seen is 0 or 1.

    >>> risk = held_out([1] * 30 + [0] * 970)
    >>> round(risk.lower, 4), round(risk.upper, 4), risk.method
    (0.0203, 0.0426, 'exact binomial interval (Clopper and Pearson)')
    """
    delta, (low, high) = failure_probability(confidence), checked_range(loss_range, "loss_range")
    values = finite_array(losses, "losses")
    if values.ndim != 1:
        raise ProvenetError(f"losses must hold one number for each sample, not an array of shape {values.shape}")
    if values.min() < low or values.max() > high:
        raise ProvenetError(
            f"the losses run from {values.min():g} to {values.max():g}, outside loss_range=({low:g}, {high:g}); "
            "give a range that holds every loss that could occur, or clip the loss"
        )
    if method not in ("auto", "binomial", "hoeffding"):
        raise ProvenetError(f'method is "auto", "binomial" or "hoeffding", not {method!r}')
    binary = (low, high) == (0, 1) and bool(((values == 0) | (values == 1)).all())
    if method == "binomial" and not binary:
        raise ProvenetError('the binomial interval needs losses of 0 or 1 and loss_range=(0, 1); use "hoeffding"')

    m = len(values)
    if binary and method != "hoeffding":
        ones = int(values.sum())
        lower, upper = down(1 - arb(_upper_limit(m - ones, m, delta / 2))), _upper_limit(ones, m, delta / 2)
        name, bounded = "exact binomial interval (Clopper and Pearson)", "the loss can only be 0 or 1"
    else:
        mean, radius = _mean(values), (arb(high) - low) * ((2 / delta).log() / (2 * m)).sqrt()
        lower, upper = down(mean - radius), up(mean + radius)
        name, bounded = "Hoeffding's inequality (Theorem A.23)", f"the loss always lies in {range_text(low, high)}"
    return Certificate(
        quantity=f"expected loss, from {m:,} held-out samples, {with_confidence(confidence)}",
        lower=max(lower, low),
        upper=min(upper, high),
        basis="probabilistic",
        assumptions=(INDEPENDENT, _UNSEEN, bounded),
        method=name,
    )


def _mean(values: Floats) -> arb:
    try:
        total = math.fsum(values.tolist())
    except OverflowError:
        return sum(map(arb, values.tolist()), arb(0)) / len(values)
    return arb(total, 2 * math.ulp(total)) / len(values)


def _upper_limit(k: int, m: int, tail: arb) -> float:
    """A p at which Binomial(m, p) is proved to be at most k with probability at most `tail`. SciPy only proposes."""
    from scipy.special import betainccinv

    if k == m:
        return 1.0
    p = float(betainccinv(k + 1, m - k, float(tail)))
    step = 2.0**-46 * p
    while 0 < p < 1:
        if _lower_tail(k, m, arb(p)) <= tail:
            return p
        p, step = p + step, 8 * step
    return 1.0


def _lower_tail(k: int, m: int, p: arb) -> arb:
    """At least P(Binomial(m, p) <= k)."""
    log_choices = arb(m + 1).lgamma() - arb(k + 1).lgamma() - arb(m - k + 1).lgamma()
    term = total = (log_choices + k * p.log() + (m - k) * (-p).log1p()).exp()
    odds = (1 - p) / p
    for i in range(k, 0, -1):
        ratio = odds * i / (m - i + 1)
        # The ratios fall with i, so a geometric series bounds all that is left.
        if ratio < 1 and term < total * 2.0**-44:
            return total + term * ratio / (1 - ratio)
        term *= ratio
        total += term
    return total
