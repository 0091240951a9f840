"""The class of Lipschitz functions (15.3.2), whose size does not depend on the number of parameters."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.generalisation.architecture import EXACT, INSIDE
from provenet.analyze.generalisation.arguments import checked_box, checked_network
from provenet.analyze.generalisation.bound import GeneralisationBound, covers, next_power_of_two
from provenet.analyze.generalisation.losses import lipschitz_loss
from provenet.analyze.lipschitz import enclosures as slopes
from provenet.analyze.lipschitz.branching import MOST_BRANCHING_INPUTS, by_branching
from provenet.analyze.regions import Regions
from provenet.analyze.regions.domain import box_domain
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.printing import format_down, format_up
from provenet.graph.builder import graph_of
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic

_CONFIRMING_SECONDS = 10.0
_MOST_LISTING_INPUTS = 6
_MOST_REGIONS, _MOST_JACOBIAN_ENTRIES = 1_000_000, 20_000_000


@proof_arithmetic()
def lipschitz_class_bound(
    network: Network, lipschitz: Certificate, *, on: Ranges, task: str, label_range: tuple[float, float] | None = None
) -> GeneralisationBound:
    """The bound for all functions on the box `on` that are no steeper than this network.

    `lipschitz` is this network's proved Lipschitz constant C in the max norm, and pays a union bound. Cut each side s
    into ceil(s C / eps) parts and round the value at each cell's centre to a multiple of eps. Neighbours then differ
    by at most one level, so for each output log G(eps) <= log(levels) + (cells - 1) log 3. The losses are those of
    `covering_bound`.

    A certificate does not say which network it is for, so C is proved again for this one. If this one is steeper, the
    certificate is refused; if ten seconds do not settle that, the larger constant that was proved is used.

    >>> import provenet as pn
    >>> net = Network.from_arrays([([[1]], [0])])
    >>> steepness = pn.lipschitz(net, on=[(0, 1)], norm=math.inf)
    >>> lipschitz_class_bound(net, steepness, on=(0, 1), task="regression", label_range=(0, 1)).gap(10**5).upper < 0.1
    True
    """
    box = checked_box(on, checked_network(network))
    lipschitz_loss(task, label_range, network.outputs)
    own = _confirmed(network, box, _proved_constant(lipschitz, box))
    assumptions = tuple(dict.fromkeys([*lipschitz.assumptions, *assumptions_of(graph_of(network))]))
    confirmed = replace(lipschitz, upper=own, assumptions=assumptions)
    return steepness_bound(network, confirmed, box, task, label_range)


def steepness_bound(
    network: Network, lipschitz: Certificate, box: Box, task: str, label_range: tuple[float, float] | None
) -> GeneralisationBound:
    """`lipschitz_class_bound` for a caller that has itself proved the constant for this network."""
    loss, slope = lipschitz_loss(task, label_range, network.outputs)
    C, looking = next_power_of_two(max(_proved_constant(lipschitz, box), 2.0**-64))
    # Regression covers each clipped output. Classification covers the ramp loss of each label.
    functions = network.outputs if task == "regression" else max(network.outputs, 2)
    sides = _sides(box)

    def log_covering_number(offset: arb) -> arb:
        eps = offset / (2 * slope)
        cells = math.prod(((side * C / eps).ceil().upper() ** count for side, count in sides), start=arb(1))
        return functions * ((4 / offset + 2).log() + (cells - 1) * arb(3).log())

    method = "covering numbers of the Lipschitz functions (15.3.2)"
    assumptions = (INSIDE, EXACT, *lipschitz.assumptions)
    return GeneralisationBound(method, loss, covers(log_covering_number, looking), assumptions, box)


@np.errstate(all="ignore")
def _confirmed(network: Network, box: Box, stated: float) -> float:
    """A constant of this network. Only its power of two enters the bound, so none lower is sought than `stated`'s."""
    enough, deadline = float(next_power_of_two(max(stated, 2.0**-64))[0]), Deadline(_CONFIRMING_SECONDS)
    graph, domain = graph_of(network), boxes(box.lower, box.upper)
    steepest = slopes.Steepest(graph, domain, math.inf)
    steepest.search(deadline.within(_CONFIRMING_SECONDS / 10))
    if (reached := steepest.prove()[0]) > stated:
        raise ProvenetError(
            f"the Lipschitz constant is not this network's: it is at most {format_up(stated)}, but the network has a "
            f'slope of {format_down(reached)} in the box; take pn.lipschitz(network, on=..., norm="inf")'
        )
    layers = propagate(graph, domain, steps=None)
    with suppress(TimeUp):
        layers = propagate(graph, domain, deadline=deadline)
    own = slopes.by_norms(graph, math.inf, (domain, layers), deadline)
    if own <= enough or network.outputs * graph.widest > _MOST_JACOBIAN_ENTRIES:
        return max(own, stated)
    own = min(own, float(slopes.by_jacobians(graph, layers, domain, math.inf)[0][0]))
    varying = int(np.less(box.lower, box.upper).sum())
    if own > enough and graph.piecewise_linear and 0 < varying <= _MOST_LISTING_INPUTS:
        with suppress(LimitError, TimeUp):
            regions = Regions(network, box_domain(box), _MOST_REGIONS, deadline.watch)
            return max(regions.lipschitz("inf").upper, stated)
    if own > enough and 0 < varying <= MOST_BRANCHING_INPUTS:
        gap = max(enough / steepest.estimate / 1.01 - 1, 1e-3) if steepest.estimate > 0 else 1e-3
        own = min(own, by_branching(graph, domain, math.inf, steepest, gap, deadline, 1))
    return max(own, stated)


def _proved_constant(lipschitz: Any, box: Box) -> float:
    if not isinstance(lipschitz, Certificate) or lipschitz.basis != "proved":
        raise ProvenetError("the Lipschitz class needs a proved Lipschitz constant in the max norm")
    # A constant along a segment or a slice has no box, and names its domain in the quantity.
    if not lipschitz.quantity.startswith("Lipschitz constant in the max norm") or ", on " in lipschitz.quantity:
        raise ProvenetError(f"the Lipschitz class needs the constant in the max norm, not the {lipschitz.quantity}")
    proved = lipschitz.domain or box
    if len(proved) != len(box) or np.any(np.less(box.lower, proved.lower) | np.greater(box.upper, proved.upper)):
        raise ProvenetError("the Lipschitz constant was proved on a box that does not contain this one")
    if not 0 <= lipschitz.upper < math.inf:
        raise ProvenetError("no finite Lipschitz constant was proved")
    return lipschitz.upper


def _sides(box: Box) -> list[tuple[arb, int]]:
    """Upper bounds on the lengths that are not zero, and how often each occurs."""
    lower, upper = np.array(box.lower), np.array(box.upper)
    # Quarters cannot overflow, and two steps up pay for the rounding.
    quarters = np.nextafter(np.nextafter(upper / 4 - lower / 4, np.inf), np.inf)[lower < upper]
    if len(np.unique(quarters)) > 16:
        # An image may have a side for each pixel. Three binary digits leave few.
        mantissas, exponents = np.frexp(quarters)
        quarters = np.maximum(quarters, np.ldexp(np.ceil(8 * mantissas) / 8, exponents))
    lengths, counts = np.unique(quarters, return_counts=True)
    return [(4 * arb(length), count) for length, count in zip(lengths.tolist(), counts.tolist(), strict=True)]
