"""A generalisation bound (Definition 14.6): its value for a number of samples, and its inverse."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from flint import arb

from provenet.analyze.generalisation.arguments import INDEPENDENT, failure_probability, with_confidence
from provenet.analyze.generalisation.losses import Loss
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import positive, whole_number
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import up

_MOST_DIGITS = 4000


class Estimate(Protocol):
    """A bound for one fixed class and a loss in [0, 1], which fails with probability at most 2 exp(-t)."""

    def gap(self, m: int, t: arb) -> arb: ...

    def samples(self, gap: arb, t: arb) -> arb | None:
        """A number of samples from which on the bound is at most `gap`, if there is one."""


@dataclass(frozen=True)
class Cover:
    """Theorem 14.11 with a free radius: sqrt((log G + t) / 2m) + offset. With no offset it is Proposition 14.9.

    The offset is twice the most by which the loss of a member of the class differs from that of its centre.
    """

    log_size: arb
    offset: float = 0.0

    def gap(self, m: int, t: arb) -> arb:
        return ((self.log_size + t) / (2 * m)).sqrt() + self.offset

    def samples(self, gap: arb, t: arb) -> arb | None:
        room = gap - self.offset
        return (self.log_size + t) / (2 * room * room) if room > 0 else None


def covers(log_covering_number: Callable[[arb], arb], cost: arb) -> tuple[tuple[Estimate, arb], ...]:
    """A class's covers at a ladder of offsets. The best rung does not depend on the samples, so it is free."""
    offsets = (2.0 ** (-rung / 4) for rung in range(1, 161))
    return tuple((Cover(log_covering_number(arb(offset)), offset), cost) for offset in offsets)


def next_power_of_two(value: float) -> tuple[arb, arb]:
    """The least 2^j that is at least a positive number read off a trained network, and what it costs to look.

    Class j gets the share 1 / (2 (|j| + 1) (|j| + 2)) of delta, and the shares of all whole j sum to 3/4.
    """
    mantissa, exponent = math.frexp(value)
    j = exponent - (mantissa == 0.5)
    return arb(2) ** j, arb(2 * (abs(j) + 1) * (abs(j) + 2)).log()


@dataclass(frozen=True)
class GeneralisationBound:
    """A bound on |risk - training error| that holds for a whole class at once, whatever the distribution.

    `finite_class_bound`, `covering_bound`, `lipschitz_class_bound`, `vc_bound` and `best_bound` make one.

    >>> from provenet.analyze import finite_class_bound
    >>> bound = finite_class_bound(1000)
    >>> round(bound.gap(5000).upper, 4), bound.samples_needed(0.01)
    (0.0326, 52984)
    """

    method: str
    _loss: Loss = field(repr=False)
    # Each estimate comes with the log of the factor by which its delta is divided.
    _estimates: tuple[tuple[Estimate, arb], ...] = field(repr=False)
    _assumptions: tuple[str, ...] = field(default=(), repr=False)
    _domain: Box | None = field(default=None, repr=False)

    @property
    def loss(self) -> str:
        return self._loss.name

    @property
    def trivial_gap(self) -> float:
        """The length of the loss's range. A gap this large holds without any samples, and is vacuous."""
        return self._loss.span

    def gap(self, samples: int, *, confidence: float = 0.95) -> Certificate:
        """The most by which risk and training error differ, after training on so many samples."""
        m, t = whole_number(samples, "samples", least=1), (2 / failure_probability(confidence)).log()
        share = min(up(estimate.gap(m, t + cost)) for estimate, cost in self._estimates)
        return Certificate(
            quantity=f"gap between risk and training error in the {self.loss}, {with_confidence(confidence)}",
            lower=0.0,
            upper=min(up(arb(share) * self.trivial_gap), self.trivial_gap),
            basis="probabilistic",
            domain=self._domain,
            assumptions=(INDEPENDENT, *self._loss.assumptions, *self._assumptions),
            method=self.method,
        )

    def samples_needed(self, gap: float, *, confidence: float = 0.95) -> int:
        """A number of samples with which the bound is at most `gap`: the least one, up to rounding."""
        count = self._samples(gap, confidence)
        if not count < arb(10) ** _MOST_DIGITS:
            raise LimitError(f"that number has more than {_MOST_DIGITS:,} digits; samples_needed_log10 gives its log")
        return int(count.ceil().upper().unique_fmpz())

    def samples_needed_log10(self, gap: float, *, confidence: float = 0.95) -> float:
        """The decimal logarithm of that number, however large it is."""
        return up(self._samples(gap, confidence).ceil().log() / arb(10).log())

    def _samples(self, gap: float, confidence: float) -> arb:
        t = (2 / failure_probability(confidence)).log()
        positive(gap, "gap")
        if gap >= self.trivial_gap:
            return arb(1)
        # The margin pays for the rounding in `gap`, so that the count is seen to be enough.
        share = arb(float(gap)) / self.trivial_gap * (1 - 2.0**-44)
        counts = (estimate.samples(share, t + cost) for estimate, cost in self._estimates)
        finite = [count.upper() for count in counts if count is not None and count.is_finite()]
        if not finite:
            raise ProvenetError(f"this bound does not reach a gap of {gap:g} with any number of samples")
        return min(finite)


@proof_arithmetic()
def best_bound(*bounds: GeneralisationBound) -> GeneralisationBound:
    """The least of several bounds for one loss, each at an equal share of delta, for a predictor in all their classes.

    For a covering bound and a Lipschitz bound this is Theorem 15.2, with its constants made explicit.

    >>> from provenet.analyze import finite_class_bound
    >>> round(best_bound(finite_class_bound(10), finite_class_bound(10**9)).gap(1000).upper, 4)
    0.0578
    """
    if not bounds or not all(isinstance(bound, GeneralisationBound) for bound in bounds):
        raise ProvenetError("best_bound takes one or more bounds, such as those of covering_bound")
    domains = {bound._domain for bound in bounds} - {None}
    if len({bound._loss for bound in bounds}) > 1 or len(domains) > 1:
        raise ProvenetError("bounds can be compared only if they speak of the same loss and the same box")
    shared = arb(len(bounds)).log()
    assumptions = [each for bound in bounds for each in bound._assumptions] + ["the predictor lies in every class"]
    return replace(
        bounds[0],
        method="the least of: " + "; ".join(bound.method for bound in bounds),
        _estimates=tuple((estimate, cost + shared) for bound in bounds for estimate, cost in bound._estimates),
        _assumptions=tuple(dict.fromkeys(assumptions)),
        _domain=next(iter(domains), None),
    )
