"""Bounds on every neuron, node by node: by intervals (Algorithm 2), and then by lines where that can help."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import forward, loops
from provenet.analyze.bounds.backward import back_substitute, conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.forward import Forms
from provenet.analyze.bounds.receptive import sees_patches, tighten_on_patches
from provenet.analyze.bounds.relaxation import Range, Relaxation, relax
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.core.deadline import NEVER, Deadline
from provenet.graph.graph import INPUT, Graph, side_by_side
from provenet.graph.node import Node
from provenet.graph.operations import PiecewiseLinearOperation
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import device_of, namespace
from provenet.numerics.rounding import SAFETY

METHOD_STEPS = {"intervals": None, "crown": 0, "optimised": 25}

# Rows go through the layers in chunks of about this many numbers, which stay in the cache.
_NUMBERS_AT_ONCE = 2**16
_FEWEST_ROWS = 64
# On a GPU, the numbers of all layers count, as tuning keeps ten arrays of that size.
_ACCELERATOR_NUMBERS = 2**25


def propagate(
    graph: Graph,
    domains: Domains,
    *,
    steps: int | None = 0,
    known: Sequence[Range] | None = None,
    deadline: Deadline = NEVER,
    needed: Sequence[NDArray[np.bool_]] | None = None,
    threads: int = 1,
    hasty: bool = False,
) -> list[Relaxation]:
    """Relax all nodes. Unstable neurons get intervals if `steps` is None, else lines that are tuned so many steps.

    `known` bounds on each node's sums, such as those of a larger domain, are kept where they are tighter. The
    outputs get no backward pass; `bound_rows` makes that. Nor do the neurons that are not `needed`; and with `hasty`,
    none does where the forward pass is much cheaper.
    """
    return _propagate(graph, domains, steps, known, deadline, needed=needed, threads=threads, hasty=hasty)[0]


def _propagate(
    graph: Graph,
    domains: Domains,
    steps: int | None,
    known: Sequence[Range] | None,
    deadline: Deadline,
    own_ranges: bool = True,
    needed: Sequence[NDArray[np.bool_]] | None = None,
    threads: int = 1,
    hasty: bool = False,
) -> tuple[list[Relaxation], Domains]:
    """With the relaxations come domains that hold what the last node reads.

    Without `own_ranges`, a piecewise-linear operator counts as no more than the sum of its terms.
    """
    layers: list[Relaxation] = []
    xp, nodes, last_read = namespace(domains.lower), graph.beside(domains.lower), domains
    # After an overflow, or outside an operator's domain, there may be NaN, which no later clip or sigmoid bounds.
    overflows = None

    def through(index: int, held: tuple[Floats, Floats, Forms | None]) -> tuple[Floats, Floats, Forms | None]:
        nonlocal last_read, overflows
        deadline.check()
        node, first, read, forms = nodes[index], graph.sources[index] == (INPUT,), held[:2], held[2]
        given = None if known is None else known[index]
        lower, upper, slack, overflows = _intervals(node, *read, graph.gamma, overflows, given)
        lower, upper = node.narrowed(read, lower, upper)
        if given is not None:
            lower, upper = xp.maximum(lower, given[0]), xp.minimum(upper, given[1])
        if forms is not None:
            forms, (low, high) = forms.sums(node, slack, graph.gamma)
            lower, upper = xp.where(low > lower, low, lower), xp.where(high < upper, high, upper)
            lower, upper = xp.ascontiguousarray(lower), xp.ascontiguousarray(upper)
        # On a box, intervals are exact for a node that reads the inputs alone.
        if first and domains.centre is not None:
            tighten(graph, layers, domains, xp.ones(lower.shape, bool), lower, upper, slack, 0, deadline)
        for effort in () if first or steps is None or (hasty and forms is not None) else sorted({0, steps}):
            wanted = node.unstable(lower, upper) if needed is None else node.unstable(lower, upper) & needed[index]
            tighten(graph, layers, domains, wanted, lower, upper, slack, effort, deadline, threads)
        layers.append(relax(node, lower, upper, slack, graph.gamma))
        last_read = domains if first else Domains(*map(xp.ascontiguousarray, read))
        layer = layers[-1]
        if (undefined := layer.undefined()) is not None:
            overflows = undefined if overflows is None else overflows | undefined
        least, most = layer.as_computed(layer.value_range(read) if own_ranges else layer.range_from_sums())
        if node.errors is not None and node.errors.values is not None:
            overflows = overflows | ~(xp.max(xp.maximum(-least, most), axis=1) <= node.errors.largest)
        return least, most, None if forms is None else forms.values(layer, graph.gamma)

    def join(parts: list[tuple[Floats, Floats, Any]]) -> tuple[Floats, Floats, Forms | None]:
        least, most, forms = zip(*parts, strict=True)
        return side_by_side(least), side_by_side(most), None if forms[0] is None else Forms.joined(forms)

    goes_forward = steps is not None and forward.pays(graph, domains, known)
    graph.forward((domains.lower, domains.upper, Forms.of_inputs(domains) if goes_forward else None), through, join)
    return layers, last_read


def bound_rows(
    graph: Graph,
    layers: Sequence[Relaxation],
    domains: Domains,
    rows: Floats,
    domain_of: NDArray[Any],
    total: Floats,
    steps: int = 0,
    deadline: Deadline = NEVER,
) -> tuple[Floats, Floats]:
    """Lower bounds on `rows . outputs + total`, and the weights on the inputs that gave them.

    A total that is not zero must allow for the rounding of the sums that it enters: gamma times its size.
    """
    xp = namespace(rows)
    bounds, slopes = xp.empty(len(rows)), xp.empty((len(rows), domains.lower.shape[1]))
    for part in _chunks(rows, graph):
        deadline.check()
        if steps:
            objective = Objective(rows[part, None], total[part, None])
            tuned = tune(graph, layers, domains, objective, domain_of[part], steps=steps, deadline=deadline)
            bounds[part], slopes[part] = tuned.bound, tuned.rows
        else:
            gained = xp.copy(total[part])
            slopes[part] = back_substitute(graph, layers, xp.copy(rows[part]), domain_of[part], gained)
            bounds[part] = conclude(domains, slopes[part], domain_of[part], gained, graph.gamma)
    return bounds, slopes


def bound_outputs(
    graph: Graph,
    domains: Domains,
    rows: Floats,
    domain_of: NDArray[Any],
    total: Floats,
    *,
    steps: int | None,
    deadline: Deadline = NEVER,
) -> Floats:
    """Lower bounds on `rows . outputs + total`, by the method of `METHOD_STEPS` and all cheaper ones."""
    xp, known = namespace(rows), None
    last_alone = replace(graph, inputs=graph.nodes[-1].inputs, nodes=graph.nodes[-1:], sources=((INPUT,),), sinks=(0,))
    operations = any(isinstance(node, PiecewiseLinearOperation) for node in graph.nodes)

    def candidates(effort: int | None, layers: list[Relaxation], last_read: Domains) -> Iterator[Floats]:
        yield bound_rows(last_alone, layers[-1:], last_read, rows, domain_of, total)[0]
        if effort is not None:
            yield bound_rows(graph, layers, domains, rows, domain_of, total, 4 * effort, deadline)[0]

    bounds = xp.full(len(rows), -np.inf)
    for effort in [None] if steps is None else [None, *sorted({0, steps})]:
        # A tighter range can make a later neuron choose a worse line. The operators' own ranges therefore come in a
        # second, cheap pass, and the result is never looser than for the same function spelled in ReLUs.
        layers, last_read = _propagate(graph, domains, effort, known, deadline, own_ranges=steps is None)
        known = [(layer.lower, layer.upper) for layer in layers]
        bounds = reduce(xp.maximum, candidates(effort, layers, last_read), bounds)
        if operations and effort is not None:
            bounds = reduce(xp.maximum, candidates(effort, *_propagate(graph, domains, None, known, deadline)), bounds)
    return bounds


def last_inputs(graph: Graph, domains: Domains, deadline: Deadline = NEVER) -> Domains:
    """Boxes that hold what the last node reads, by intervals. They are infinite where a runtime may overflow."""
    layers, read = _propagate(graph, domains, None, None, deadline)
    xp = namespace(read.lower)
    lost = ~xp.isfinite(layers[-1].slack[:, :1])
    return Domains(xp.where(lost, -np.inf, read.lower), xp.where(lost, np.inf, read.upper))


def enclose_at(graph: Graph, domains: Domains) -> tuple[Floats, Floats]:
    """The outputs on boxes so small that intervals leave next to no neuron unstable.

    A runtime's rounding is too much for intervals, which multiply it by the weights' magnitudes in every layer.
    """
    *before, last = propagate(graph, domains, steps=0 if graph.precisions else None)
    xp = namespace(last.lower)
    lower, upper = xp.copy(last.lower), xp.copy(last.upper)
    tighten(graph, before, domains, xp.ones(lower.shape, bool), lower, upper, last.slack, 0, NEVER)
    return lower, upper


def _chunks(rows: Floats, graph: Graph) -> list[slice]:
    step = max(_FEWEST_ROWS, _NUMBERS_AT_ONCE // graph.widest)
    if device_of(rows).accelerated:
        step = max(2, _ACCELERATOR_NUMBERS // (graph.inputs + graph.neurons))
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def _intervals(
    node: Node, least: Floats, most: Floats, gamma: float, overflows: Any, known: Range | None
) -> tuple[Any, ...]:
    """The sums' bounds and slack, and the domains on which a runtime may have overflowed by now, or None."""
    xp = namespace(least)
    magnitude = xp.maximum(xp.abs(least), xp.abs(most))
    centre, reach = node.sums(least / 2 + most / 2), node.magnitudes.apply(most / 2 - least / 2)
    scale = node.magnitudes.apply(magnitude) + xp.abs(node.bias)
    # Halving a subnormal number may lose its last bit, which a large weight would magnify.
    slack = xp.ascontiguousarray(gamma * scale + (loops.PAD + node.underflow))
    if node.errors is not None:
        sums = abs(centre) + (reach + slack)
        sums = sums if known is None else xp.minimum(sums, xp.maximum(-known[0], known[1]))
        errors = node.errors.of_sums(magnitude, scale, sums)
        # The factor covers the rounding of these errors, and that of their share in every later sum.
        slack += errors * (SAFETY + 8 * gamma)
        here = node.errors.may_overflow(magnitude, scale + slack)
        overflows = here if overflows is None else overflows | here
    if overflows is not None:
        slack = xp.where(overflows[:, None], np.inf, slack)
    lower, upper = xp.ascontiguousarray(centre - (reach + slack)), xp.ascontiguousarray(centre + (reach + slack))
    if not xp.maximum(magnitude.max(), scale.max()) <= loops.HUGE:
        lost = ~((xp.max(magnitude, axis=1) <= loops.HUGE) & (xp.max(scale, axis=1) <= loops.HUGE))
        lower[lost], upper[lost], slack[lost] = -np.inf, np.inf, np.inf
    return lower, upper, slack, overflows


def tighten(
    graph: Graph,
    before: Sequence[Relaxation],
    domains: Domains,
    wanted: NDArray[np.bool_],
    lower: Floats,
    upper: Floats,
    slack: Floats,
    steps: int,
    deadline: Deadline,
    threads: int = 1,
) -> None:
    """Narrow the `wanted` bounds of the node that follows `before`, in place, by a backward pass for each end."""
    if not steps and isinstance(lower, np.ndarray) and sees_patches(graph, len(before), wanted):
        tighten_on_patches(graph, before, domains, wanted, lower, upper, slack, deadline, threads)
        return
    xp, node = namespace(lower), graph.nodes[len(before)].on(device_of(lower))
    head, (all_domains, all_neurons) = graph.before(len(before)), xp.nonzero(wanted)
    for part in _chunks(all_domains, graph):
        domain_of, neurons = all_domains[part], all_neurons[part]
        rows, bias, error = node.rows(neurons), node.bias[neurons], slack[domain_of, neurons]
        # Both signs of a neuron stand side by side, so that they find their lines in the cache.
        signed = xp.stack([rows, -rows], axis=1).reshape(2 * len(rows), -1)
        total = xp.stack([bias - error, -bias - error], axis=1).ravel()
        bounds, _ = bound_rows(head, before, domains, signed, xp.repeat(domain_of, 2), total, steps, deadline)
        lower[domain_of, neurons] = xp.maximum(lower[domain_of, neurons], bounds[::2])
        upper[domain_of, neurons] = xp.minimum(upper[domain_of, neurons], -bounds[1::2])
