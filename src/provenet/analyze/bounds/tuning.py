"""Lower bounds with optimised lines (Xu et al. 2021) and multipliers for split neurons (Wang et al. 2021).

Each row has three parameters for each neuron: its places among the lines below and above, and a multiplier on the
neuron's lower bound (if positive) or upper bound (if negative). Every setting gives a proved bound, so the gradient
steps only propose. The gradient is read off the relaxed network at the input that attains the bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.backward import back_substitute, conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.core.deadline import NEVER, Deadline
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace

# NumPy keeps them in float32, which halves the memory of a search.
Parameters = list[NDArray[Any]]
_DECAY = 0.9


@dataclass(frozen=True)
class Objective(Movable):
    """For each row, the largest of k affine functions of the outputs and of the inputs.

    The shapes are (rows, k, neurons), (rows, k) and (rows, k, inputs).
    """

    values: Floats
    constants: Floats
    inputs: Floats | None = None

    def __getitem__(self, chosen: Any) -> "Objective":
        return Objective(
            self.values[chosen], self.constants[chosen], None if self.inputs is None else self.inputs[chosen]
        )

    def at(self, x: Floats, y: Floats) -> Floats:
        """All k functions, in plain floats."""
        xp = namespace(y)
        result = xp.einsum("rkn,rn->rk", self.values, y) + self.constants
        return result if self.inputs is None else result + xp.einsum("rkn,rn->rk", self.inputs, x)


@dataclass
class Tuned(Movable):
    """The best bound of each row, with the weights on the inputs that gave it, and the last setting of the parameters.

    `weights` holds each node's weights on its terms, and `mixture` those on the k functions.
    """

    bound: Floats
    rows: Floats
    weights: list[Floats]
    parameters: Parameters
    mixture: Floats


def usual_parameters(layers: Sequence[Relaxation], domain_of: NDArray[Any]) -> Parameters:
    xp = namespace(domain_of)
    parameters = [
        xp.zeros((len(domain_of), 3, layer.node.width), np.float32 if xp is np else float) for layer in layers
    ]
    for setting, layer in zip(parameters, layers, strict=True):
        setting[:, :2] = layer.usual_places(domain_of)
    return parameters


def tune(
    graph: Graph,
    layers: Sequence[Relaxation],
    domains: Domains,
    objective: Objective,
    domain_of: NDArray[Any],
    *,
    steps: int,
    rates: tuple[float, float] = (0.5, 0.05),
    parameters: Parameters | None = None,
    mixture: Floats | None = None,
    splits: Sequence[NDArray[np.bool_]] | None = None,
    own_domains: bool = False,
    keep_best: bool = False,
    deadline: Deadline = NEVER,
) -> Tuned:
    """Take `steps` steps, at a rate that falls from the first of `rates` to the second.

    `parameters` is overwritten. With `own_domains`, each row has its own domain, within that of `domain_of`.
    The constants must allow for their rounding, and with k > 1 for that of the mixture; the bound is then one on a
    positive multiple of the objective. With `keep_best`, the result has each row's best setting, not its last;
    `weights` are still the last.
    """
    xp, (count, k) = namespace(domain_of), objective.constants.shape
    parameters = usual_parameters(layers, domain_of) if parameters is None else parameters
    mixture = xp.full((count, k), 1 / k) if mixture is None else mixture
    splits = splits or [xp.zeros(layer.lower.shape, bool) for layer in layers]
    moments = [xp.zeros((count, 2, 3, layer.node.width)) for layer in layers] if steps else []
    input_domain_of = xp.arange(count) if own_domains else domain_of if len(domains) > 1 else xp.zeros_like(domain_of)
    best, best_rows = xp.full(count, -np.inf), xp.zeros((count, domains.lower.shape[1]))
    # They stay zero at a node that leads to no output.
    weights = [xp.zeros((count, layer.node.width)) for layer in layers]

    kept = [xp.copy(each) for each in (mixture, *parameters)] if keep_best else []

    def relaxed(rate: float, index: int, read: Floats) -> Floats:
        layer, z = layers[index], layers[index].node.sums(read)
        layer.ascend(weights[index], domain_of, splits[index], z, parameters[index], moments[index], rate, _DECAY)
        return layer.node.gather(z)

    for step in range(steps + 1):
        deadline.check()
        rows, total = xp.einsum("rk,rkn->rn", mixture, objective.values), (mixture * objective.constants).sum(axis=1)
        rows = back_substitute(graph, layers, rows, domain_of, total, parameters, weights)
        if objective.inputs is not None:
            rows = rows + xp.einsum("rk,rkn->rn", mixture, objective.inputs)
        bound = conclude(domains, rows, input_domain_of, total, graph.gamma)
        better = bound > best
        best, best_rows = xp.where(better, bound, best), xp.where(better[:, None], rows, best_rows)
        for old, new in zip(kept, (mixture, *parameters), strict=False):
            old[better] = new[better]
        if step == steps:
            break
        rate = rates[0] * (rates[1] / rates[0]) ** (step / max(1, steps - 1))
        unbiased = rate * (1 - _DECAY ** (step + 1)) ** 0.5 / (1 - 0.7 ** (step + 1))
        x = domains.minimiser(rows, input_domain_of)
        values = graph.forward(x, partial(relaxed, unbiased))
        if k > 1:
            mixture = _remixed(mixture, objective.at(x, values), rate)
    if keep_best:
        return Tuned(best, best_rows, weights, kept[1:], kept[0])
    return Tuned(best, best_rows, weights, parameters, mixture)


def _remixed(mixture: Floats, values: Floats, rate: float) -> Floats:
    """A step of exponentiated gradient towards the functions that are largest."""
    xp = namespace(values)
    lead = values - xp.max(values, axis=1, keepdims=True)
    lead = xp.nan_to_num(lead / (xp.max(abs(lead), axis=1, keepdims=True) + 1e-300))
    mixture = xp.maximum(mixture * xp.exp(3 * rate * lead), 1e-6)
    return mixture / mixture.sum(axis=1, keepdims=True)
