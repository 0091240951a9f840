"""The bounds that a checker works out by itself, and the rows that tell it more.

Hints fit only the bounds that they were tuned on, so these follow docs/proof-format.md to the letter. The ordinary
search is free to change how it bounds; this is not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import tighten
from provenet.analyze.bounds.relaxation import Range, Relaxation, relax
from provenet.analyze.bounds.tuning import Objective, Parameters, Tuned, tune
from provenet.analyze.evidence.model import ROOM, ChargedModel
from provenet.analyze.search.input_split import clipped_by
from provenet.core.deadline import Deadline
from provenet.formats.unsat_proof import Entries
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats

_LEANING, _SLOPE_STEPS = 1 + 2.0**-10, 255

# Given the layers before it, it narrows a layer's lower and upper bounds in place. The last argument is the slack.
Narrowing = Callable[[list[Relaxation], Floats, Floats, Floats], None]


class NoRoom(Exception):
    """No proof file can be made. The text says why."""

    def __init__(self, cause: str = "the margin is too small for a proof file") -> None:
        super().__init__(cause)


class Bounds(NamedTuple):
    """`roomy` is for the clauses: the same layers, with more slack. `in_range` is the format's range condition."""

    layers: list[Relaxation]
    roomy: list[Relaxation]
    in_range: bool


def usual_slopes(lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    return upper > -_LEANING * lower


def bound_neurons(
    model: ChargedModel,
    boxes: Domains,
    deadline: Deadline,
    known: Sequence[Range] | None = None,
    narrowing: Narrowing | None = None,
) -> Bounds:
    """Step 1 of a fresh node. `known` are its parent's bounds."""
    graph, least, most = model.graph, boxes.lower, boxes.upper
    layers: list[Relaxation] = []
    roomy, in_range = [], True
    for index, (node, charged) in enumerate(zip(graph.nodes, model.layers, strict=True)):
        deadline.check()
        magnitude = np.maximum(-least, most)
        in_range &= bool(magnitude.max(initial=1.0) * (1 + ROOM) <= charged.largest)
        scale = node.magnitudes.apply(magnitude) + charged.constants
        share = charged.factor * (1 + 8 * graph.gamma) + graph.gamma
        slack = np.ascontiguousarray(share * scale + (charged.floor * (1 + ROOM) + loops.PAD + node.underflow))
        centre, reach = node.sums(least / 2 + most / 2), node.magnitudes.apply(most / 2 - least / 2) + slack
        lower, upper = np.ascontiguousarray(centre - reach), np.ascontiguousarray(centre + reach)
        if known is not None:
            lower, upper = np.maximum(lower, known[index][0]), np.minimum(upper, known[index][1])
        if index and node.bends.any():
            tighten(graph, layers, boxes, node.unstable(lower, upper), lower, upper, slack, 0, deadline)
            if narrowing is not None:
                narrowing(layers, lower, upper, slack)
        layers.append(layer := relax(node, lower, upper, slack, graph.gamma))
        layer.lines[:, 0, -1, 0] = usual_slopes(lower, upper) | ~node.bends
        roomy.append(replace(layer, slack=np.ascontiguousarray(slack + ROOM * scale)))
        least, most = layer.range_from_sums()
    return Bounds(layers, roomy, in_range)


def clip(boxes: Domains, bounds: Floats, slopes: Floats, lengths: NDArray[Any], gamma: float) -> tuple[Any, Domains]:
    """Step 2: the boxes that stay open, and what is left of all, after their first so many functions in turn.

    `bounds` are the functions' least values on the whole boxes.
    """
    is_open, left = np.ones(len(boxes), bool), boxes
    for k in range(bounds.shape[1]):
        least, slope, applies = bounds[:, k], slopes[:, k], k < lengths
        if k:
            gained = abs(slope) * np.where(slope > 0, left.lower - boxes.lower, boxes.upper - left.upper)
            least = np.nextafter(least + gained.sum(axis=1) * (1 - gamma), -np.inf) - loops.PAD
        least = np.where(applies, least, -np.inf)
        is_open &= ~(least > 0)
        left = Domains(*clipped_by(left, least[:, None], slope[:, None], gamma))
    return is_open, left


@dataclass(frozen=True)
class Hints:
    """Tuned parameters as the file can hold them, and the bound that just these give."""

    tuned: Tuned
    layers: Sequence[Relaxation]
    domain_of: NDArray[Any]

    @classmethod
    def of(
        cls,
        graph: Graph,
        layers: Sequence[Relaxation],
        boxes: Domains,
        objective: Objective,
        domain_of: NDArray[Any],
        parameters: Parameters,
        mixture: Floats,
        own_domains: bool = False,
    ) -> "Hints":
        stored = [each.astype(np.float64) for each in parameters]
        for each in stored:
            each[:, 0] = np.rint(each[:, 0] * _SLOPE_STEPS) / _SLOPE_STEPS
        options: dict[str, Any] = {"parameters": stored, "mixture": mixture.astype(np.float32).astype(np.float64)}
        tuned = tune(graph, layers, boxes, objective, domain_of, steps=0, own_domains=own_domains, **options)
        return cls(tuned, layers, domain_of)

    def tables(self, chosen: NDArray[np.intp], names: NDArray[np.intp]) -> dict[str, Entries]:
        """For the chosen rows. A slope is left out if it is the usual one, or if the bound does not use it."""
        tuned, domain_of = self.tuned, self.domain_of[chosen]
        lower, upper = (np.hstack([getattr(each, end) for each in self.layers]) for end in ("lower", "upper"))
        bends = np.concatenate([each.node.bends for each in self.layers])
        slopes, multipliers = (np.hstack([each[chosen, k] for each in tuned.parameters]) for k in (0, 2))
        used = ((lower < 0) & (upper > 0) & bends)[domain_of] & (np.hstack(tuned.weights)[chosen] > 0)
        own = Entries.of(slopes, used & (slopes != usual_slopes(lower, upper)[domain_of]), names)
        return {
            "slope": own._replace(values=np.rint(own.values * _SLOPE_STEPS)),
            "multiplier": Entries.of(multipliers, multipliers != 0, names),
            "mixture": Entries.of(tuned.mixture[chosen], tuned.mixture[chosen] > 0),
        }
