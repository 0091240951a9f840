"""The backward pass of linear bounds (CROWN; Zhang et al. 2018).

It keeps one claim true in exact arithmetic: on the whole domain, the objective is at least `total` plus the weights
that the walk holds times their nodes' values. Each step lowers `total` by more than its own rounding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace


def back_substitute(
    graph: Graph,
    layers: Sequence[Relaxation],
    rows: Floats,
    domain_of: NDArray[Any],
    total: Floats,
    parameters: Sequence[Any] | None = None,
    weights: list[Floats] | None = None,
) -> Floats:
    """Turn weights on the outputs into weights on the inputs. It overwrites `rows` and adds to `total`.

    With `parameters` the rows choose their own lines, and `weights` gets each node's weights on its terms.
    """

    def through(index: int, rows: Floats) -> Floats:
        layer = layers[index]
        rows = layer.node.spread(rows)
        if weights is not None:
            weights[index] = rows
        return layer.node.pull_back(layer.substitute(rows, domain_of, total, parameters[index] if parameters else None))

    return namespace(rows).ascontiguousarray(graph.backward(rows, through))


def conclude(domains: Domains, rows: Floats, domain_of: NDArray[Any], total: Floats, gamma: float) -> Floats:
    """A lower bound on `rows . x + total`, or minus infinity after an overflow."""
    xp = namespace(rows)
    least = domains.minimum(rows, domain_of if len(domains) > 1 else xp.zeros_like(domain_of), gamma)
    bound = xp.nextafter(total + least - loops.PAD, -np.inf)
    return xp.where(xp.isfinite(total + least), bound, -np.inf)
