"""What the parts of a search share: can the network meet the goal anywhere in the domain?"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.pruning import influencing
from provenet.analyze.search.closeness import Closeness
from provenet.analyze.search.exact import Part
from provenet.analyze.search.goal import Goal
from provenet.core.deadline import Deadline
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats

_NUMBERS_AT_ONCE = 2**21


class Found(Exception):
    """Ends the search with a witness."""

    def __init__(self, witness: Any, method: str) -> None:
        self.witness, self.method = witness, method


@dataclass
class Question:
    """`confirm` turns a point into a witness, or None. `settle` says whether it could rule the given clauses out on
    a part, in exact arithmetic, or raises `Found`. `undecided` is set if nothing could decide some part,
    and `obstacle` says why if that is not rounding.
    On a graph with a runtime's rounding, `closeness` ends the search with `TooClose` once no proof can be found.
    """

    graph: Graph
    domain: Domains
    goal: Goal
    confirm: Callable[[Floats], Any]
    deadline: Deadline
    settle: Callable[[Graph, Part, NDArray[Any], Deadline], bool] = lambda *_: False
    branches: int = 0
    undecided: bool = False
    obstacle: str = ""
    closeness: Closeness = field(default_factory=Closeness)

    @property
    def needed(self) -> list[NDArray[np.bool_]]:
        """For each node, the neurons on which the goal depends."""
        return influencing(self.graph, np.asarray(self.goal.clauses.values.any(axis=(0, 1))))

    def excess(self, points: Floats) -> Floats:
        """For each point, a float that is at most zero if it seems to meet the goal."""
        y, excess = self.graph.device.run(self.graph, points), np.empty(len(points))
        step = max(1, _NUMBERS_AT_ONCE // self.goal.clauses.constants.size)
        for part in (slice(start, start + step) for start in range(0, len(points), step)):
            excess[part] = self.goal.misses(points[part], y[part]).min(axis=1)
        return excess
