"""The approximation-complexity trade-off (section 14.6), with explicit bounds in place of the rates of 14.6.1."""

from collections.abc import Iterable

from flint import arb

from provenet.analyze.generalisation.arguments import failure_probability, with_confidence
from provenet.analyze.generalisation.bound import GeneralisationBound
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import up


@proof_arithmetic()
def trade_off(
    classes: Iterable[tuple[GeneralisationBound, float]], *, samples: int, confidence: float = 0.95
) -> list[Certificate]:
    """For each class, 2 eps_gen + eps_approx (14.2.3): how far its empirical risk minimiser can be from the Bayes risk.

    A class is a pair of its generalisation bound and a bound on its approximation error, which is not checked. The
    certificates share delta, so they hold together and the least may be picked. Smaller classes underfit, and larger
    ones may overfit.

    >>> from provenet.analyze import finite_class_bound
    >>> risks = trade_off([(finite_class_bound(2**n), 1 / n) for n in (4, 32, 256)], samples=10_000)
    >>> [round(risk.upper, 2) for risk in risks]
    [0.29, 0.1, 0.19]
    """
    try:
        pairs = [(bound, error) for bound, error in classes]
    except (TypeError, ValueError):
        pairs = []
    if not pairs or not all(isinstance(bound, GeneralisationBound) for bound, _ in pairs):
        raise ProvenetError("trade_off takes a list of (generalisation bound, approximation error) pairs")
    if len({(bound.loss, bound.trivial_gap) for bound, _ in pairs}) > 1:
        raise ProvenetError("the classes can be compared only if their bounds speak of the same loss")
    each = up(1 - failure_probability(confidence) / len(pairs))
    certificates = []
    for bound, error in pairs:
        if finite_number(error, "an approximation error") < 0:
            raise ProvenetError(f"an approximation error cannot be negative, and one is {error!r}")
        gap = bound.gap(samples, confidence=each)
        certificates.append(
            Certificate(
                quantity=f"risk of the class's empirical risk minimiser less the Bayes risk, in the {bound.loss}, "
                + with_confidence(confidence),
                lower=0.0,
                upper=min(up(2 * arb(gap.upper) + float(error)), bound.trivial_gap),
                basis="probabilistic",
                domain=gap.domain,
                assumptions=(*gap.assumptions, f"some member of the class is within {error} of the Bayes risk"),
                method=f"the split 14.2.3, with {bound.method}",
            )
        )
    return certificates
