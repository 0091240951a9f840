"""Every a-priori bound for one trained network, with a sentence on each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from provenet.analyze.generalisation.arguments import checked_box, checked_network, failure_probability, with_confidence
from provenet.analyze.generalisation.bound import GeneralisationBound, best_bound
from provenet.analyze.generalisation.covering import covering_bound
from provenet.analyze.generalisation.finite import float_class_bound
from provenet.analyze.generalisation.lipschitz_class import steepness_bound
from provenet.analyze.generalisation.losses import ZERO_ONE, checked_task, lipschitz_loss
from provenet.analyze.generalisation.vc import vc_bound
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.printing import format_up
from provenet.network.network import Network


@dataclass(frozen=True)
class Finding:
    """One bound on |risk - training error|. Without a certificate, `sentence` names the hypothesis that fails.

    It is `vacuous` if it says nothing, be it for that reason or because it allows the whole range of the loss.
    10 ** `samples_needed_log10` training samples would bring it down to a tenth of that range.
    """

    name: str
    certificate: Certificate | None
    vacuous: bool
    samples_needed_log10: float | None
    sentence: str


def survey(
    network: Network,
    *,
    samples: int,
    box: Box,
    task: str,
    label_range: tuple[float, float] | None = None,
    lipschitz: Certificate | None = None,
    confidence: float = 0.95,
) -> list[Finding]:
    """The five bounds for a network trained on `samples` samples. Each holds with the confidence on its own.

    `lipschitz` is the constant in the max norm that the caller has proved for this network on the box.

    >>> net = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [-1])])
    >>> findings = survey(net, samples=10**5, box=Box((-2.0,), (2.0,), ("x",)), task="classification")
    >>> [finding.name for finding in findings if not finding.vacuous]
    ['finite class', 'covering numbers', 'VC dimension']
    """
    box, samples = checked_box(box, checked_network(network)), whole_number(samples, "samples", least=1)
    classifies = checked_task(task) == "classification"
    failure_probability(confidence)

    def finite() -> GeneralisationBound:
        loss = ZERO_ONE if classifies else lipschitz_loss(task, label_range, network.outputs)[0]
        return float_class_bound(network, loss)

    def vc() -> GeneralisationBound:
        if not classifies:
            raise ProvenetError("the VC bound is for classification, and this is regression")
        return vc_bound(network)

    @cache
    def covering() -> GeneralisationBound:
        return covering_bound(network, on=box, task=task, label_range=label_range)

    @cache
    def steepness() -> GeneralisationBound:
        if lipschitz is None:
            raise ProvenetError("no Lipschitz constant in the max norm was proved")
        return steepness_bound(network, lipschitz, box, task, label_range)

    bounds: dict[str, Callable[[], GeneralisationBound]] = {
        "finite class": finite,
        "covering numbers": covering,
        "VC dimension": vc,
        "Lipschitz class": steepness,
        "minimum of the two regimes": lambda: best_bound(covering(), steepness()),
    }
    return [_finding(name, make, samples, confidence) for name, make in bounds.items()]


def _finding(name: str, make: Callable[[], GeneralisationBound], samples: int, confidence: float) -> Finding:
    try:
        bound = make()
        if not 1e-300 < bound.trivial_gap < math.inf:
            raise ProvenetError("the square of the labels' range is beyond float64")
    except ProvenetError as error:
        return Finding(name, None, True, None, f"Does not apply: {error}.")
    gap = bound.gap(samples, confidence=confidence)
    try:
        digits = bound.samples_needed_log10(bound.trivial_gap / 10, confidence=confidence)
    except ProvenetError:
        digits = math.inf
    vacuous = gap.upper >= bound.trivial_gap
    if vacuous:
        sentence = f"Says nothing about the {bound.loss} with {samples:,} training samples"
    else:
        sentence = (
            f"With {samples:,} training samples, the {bound.loss} on new data is on average within "
            f"{format_up(gap.upper)} of that on the training data, {with_confidence(confidence)}"
        )
    if math.isinf(digits):
        return Finding(name, gap, vacuous, None, f"{sentence}.")
    if gap.upper > bound.trivial_gap / 10:
        sentence += f"; about {_count(digits)} would bring the bound down to a tenth of the loss's range"
    return Finding(name, gap, vacuous, digits, f"{sentence}.")


def _count(digits: float) -> str:
    """10^digits, rounded up to two figures, or to a power of ten."""
    if digits >= 12:
        return f"10^{math.ceil(digits):,}" if digits < 1e12 else f"10^({format_up(digits)})"
    return f"{math.ceil(float(format_up(10**digits, 2))):,}"
