"""A network's Lipschitz constant: exact where its regions can be listed, and otherwise enclosed."""

import math
from contextlib import suppress

import numpy as np

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.lipschitz import enclosures as bounds
from provenet.analyze.lipschitz.branching import MOST_BRANCHING_INPUTS, by_branching
from provenet.analyze.lipschitz.multipliers import by_multipliers, work_of
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import norm_name, positive, read_method, read_norm, read_seconds, read_threads
from provenet.core.progress import Progress
from provenet.formats.model_files import Model, load
from provenet.graph.builder import graph_of
from provenet.graph.graph import Graph
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY
from provenet.workflows.boxes import analysed_on, network_boxes
from provenet.workflows.regions import regions

_METHODS = ("auto", "regions", "jacobian", "norms", "weights")
_FEW_INPUTS = 6
# Regions times weights that "auto" lists before it turns to an enclosure: a few seconds' work.
_REGION_WORK = 4e9
_MOST_JACOBIAN_ENTRIES = 20_000_000
_JACOBIANS, _MULTIPLIERS = "interval Jacobians", "tuned neuron multipliers"
_ROUNDS = 30
# In the units of `work_of`, and on the slow side.
_WORK_PER_SECOND = 5e9


@proof_arithmetic()
def lipschitz(
    model: Model,
    /,
    on: Ranges | None = None,
    norm: float | str = 2,
    *,
    method: str = "auto",
    gap: float = 0.01,
    timeout: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Certificate:
    """An enclosure of the least L with |f(x) - f(y)| <= L |x - y| on the box `on`, in the norm 1, 2 or "inf".

    Without `on`, the domain is a built network's own box, and for any other network all of space. The upper bound
    comes from `method`: "regions" is exact; "jacobian" bounds the Jacobian by intervals and by tuned neuron
    multipliers, on ever smaller boxes until the bounds are within `gap` or `timeout` is spent; "norms" multiplies the
    layers' operator norms; and "weights" is Lemma 13.2. "auto" takes the best that is affordable. The lower bound is a
    slope that is proved at the witness. `timeout` is 10 seconds unless given, and none for "regions".

    The constant is that of the exact function, with a final Softmax; `load` gives the logits with `outputs="logits"`.

    >>> bump = Network.from_arrays([([[1], [1]], [1, -1]), ([[1, -1]], [0])], activation="tanh")
    >>> found = lipschitz(bump, on=(-3, 3))
    >>> round(found.lower, 2), found.upper <= 1.011 * found.lower, round(lipschitz(bump, method="norms").upper, 6)
    (0.93, True, 2.0)
    """
    network, norm, method = load(model), read_norm(norm), read_method(method, _METHODS)
    if isinstance(network, GraphModel) and method in ("regions", "weights"):
        raise network.lacks_layers(f'the method "{method}"')
    seconds = read_seconds((math.inf if method == "regions" else 10) if timeout is None else timeout)
    deadline, threads = Deadline(seconds, progress), read_threads(threads)
    positive(gap, "the gap")
    everywhere = on is None and network.proof is None and method in ("auto", "norms", "weights")
    outer, inner = network_boxes((-3, 3) if everywhere else on, network)
    graph, box = graph_of(network), boxes(outer.lower, outer.upper)
    # An input fixed at a decimal has a float on either side, so `regions` gets the ranges as they were given.
    varying = int((np.nextafter(box.lower, np.inf) < box.upper).sum())
    if method == "regions":
        # `regions` would set a final sigmoid aside, and answer for another function.
        if not graph.piecewise_linear:
            raise ProvenetError('the method "regions" needs a piecewise-linear network; "jacobian" takes any')
        try:
            return regions(network, on, progress=deadline.watch).lipschitz(norm)
        except TimeUp:
            raise LimitError(f'the regions were not listed within {seconds:g} s; "auto" gives an enclosure') from None
    has_regions = isinstance(network, Network) and graph.piecewise_linear
    if method == "auto" and not everywhere and has_regions and 0 < varying <= _FEW_INPUTS:
        watch = deadline.within(0.75 * seconds).watch
        with suppress(LimitError, TimeUp):
            budget = int(np.clip(_REGION_WORK / (network.size + 1000 * 2**varying) / max(1, varying - 1), 100, 10**6))
            return regions(network, on, max_regions=budget, progress=watch).lipschitz(norm)

    reach = np.full(network.inputs, np.inf)
    asked = analysed_on(network, -reach, reach) if everywhere else analysed_on(network, outer.lower, outer.upper)
    with np.errstate(all="ignore"):
        deadline.progress("Looking for a steep point")
        steepest = bounds.Steepest(graph, boxes(inner.lower, inner.upper), norm)
        branches = not everywhere and method in ("auto", "jacobian") and 0 < varying <= MOST_BRANCHING_INPUTS
        steepest.search(deadline.within(deadline.remaining / (6 if branches else 4)))
        if method == "weights":
            assert isinstance(network, Network)
            uppers = {"Lemma 13.2": bounds.by_weight_bound(network, norm)}
        else:
            uppers = _upper_bounds(graph, None if everywhere else box, norm, method, deadline)
        if isinstance(network, GraphModel) and (ending := network.ending) is not None:
            logits = graph_of(network.before_ending())
            before = min(_upper_bounds(logits, None if everywhere else box, norm, method, deadline).values())
            uppers[f"the logits' constant times the {ending.name}'s"] = (
                before * bounds.of_softmax(ending, norm) * SAFETY
            )
        if branches and _JACOBIANS in uppers:
            tuned = uppers.get(_MULTIPLIERS, math.inf)
            uppers["bounds on the Jacobian in small boxes"] = by_branching(
                graph, box, norm, steepest, gap, deadline, threads, tuned
            )
        lower, witness = steepest.prove()
    best = min(uppers, key=uppers.__getitem__)
    return Certificate(
        quantity=f"Lipschitz constant in the {norm_name(norm)}, in exact arithmetic",
        lower=lower,
        upper=uppers[best],
        basis="proved",
        domain=None if everywhere else outer,
        assumptions=tuple(dict.fromkeys((*assumptions_of(graph), *asked.caveats))),
        method=f"{best} from above, gradient search from below",
        witness=tuple(witness.tolist()),
    )


def _upper_bounds(graph: Graph, box: Domains | None, norm: float, method: str, deadline: Deadline) -> dict[str, float]:
    on = None
    if box is not None:
        on = box, propagate(graph, box, steps=None)
        with suppress(TimeUp):
            on = box, propagate(graph, box, deadline=deadline)
    deadline.progress("Bounding the layers' norms")
    uppers = {"the product of operator norms": bounds.by_norms(graph, norm, on, deadline)}
    if on is not None and method != "norms" and graph.outputs * graph.widest <= _MOST_JACOBIAN_ENTRIES:
        uppers[_JACOBIANS] = float(bounds.by_jacobians(graph, on[1], on[0], norm)[0][0])
    if method != "norms" and work_of(graph) < min(max(deadline.remaining, 0.1), 60) * _WORK_PER_SECOND:
        deadline.progress("Tuning a multiplier for each neuron")
        if on is None:
            reach = np.full(graph.inputs, np.inf)
            on = (space := boxes(-reach, reach)), propagate(graph, space, steps=None)
        slopes, moving = [layer.slope_range([0]) for layer in on[1]], 1.0 * (on[0].lower[0] < on[0].upper[0])
        with suppress(TimeUp):
            uppers[_MULTIPLIERS] = float(by_multipliers(graph, slopes, moving, norm, _ROUNDS, deadline).bounds[0])
    return uppers
