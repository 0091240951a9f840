"""A network's error against a formula: derived again for a built network, and searched for in any other."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.coverage import arithmetic_of, coverage_of
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.search.distance import Distance
from provenet.construct.claims.claim import malformed_proof
from provenet.construct.claims.formula import CompiledClaim
from provenet.construct.claims.kinds import claim_of
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import Arithmetic, positive, read_arithmetic, read_seconds, read_threads, read_tolerance
from provenet.core.printing import format_outward
from provenet.core.progress import Progress
from provenet.core.threads import using_cores
from provenet.core.warn import warn
from provenet.fit.proof.distance import SmoothDistance, suits_taylor_models
from provenet.formats.model_files import Model, as_model
from provenet.formats.tables.read import TableSource
from provenet.formula.domain import require_defined
from provenet.formula.inputs import formula_text
from provenet.formula.parser import Formula, FormulaSource, parse
from provenet.formula.ranges import one_step_inside
from provenet.formula.removable import without_removable_singularities
from provenet.graph.builder import graph_of
from provenet.graph.graph import Graph
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.devices.device import Device, DeviceName, read_device
from provenet.numerics.environment import proof_arithmetic, working_precision
from provenet.numerics.interval import Unbounded
from provenet.numerics.spans import ULPS
from provenet.workflows.boxes import network_boxes
from provenet.workflows.build.sources import is_table
from provenet.workflows.check.recheck import recheck


@proof_arithmetic()
def check(
    model: Model,
    formula: "FormulaSource | TableSource | None" = None,
    /,
    on: Ranges | None = None,
    *,
    gap: float = 0.01,
    tol: float | None = None,
    timeout: float = 60,
    arithmetic: Arithmetic = "model",
    threads: int | None = None,
    device: "DeviceName | None" = None,
    decimal: str | None = None,
    header: bool | None = None,
    progress: Progress | None = None,
) -> Certificate:
    """A proved enclosure of a network's largest error.

    Without a formula, the model is one that `build` made, and its certificate is derived again; nothing stored with it
    is trusted. `CheckError` is raised if its weights or names are not those that the proof is about, or if it claims
    too much. For a network that was built from a table, give that table, as a path or a data frame, in place of the
    formula. Any other table fails. `decimal` and `header` are as for `build`.

    With a formula, the model is any network, and its error is enclosed on the box `on`. For a model that runs in floats
    `upper` holds in its own precision too, unless `arithmetic` is "exact"; `lower` is attained in exact arithmetic. The
    search ends when only `gap`, as a share, and the rounding lie between the two or, if `tol` is given, as soon as the
    error is known to be at most `tol` or above it. If `timeout` or rounding ends it first, there is a warning and a
    wider enclosure. With `device`, such as "cuda", the network is bounded there.

    >>> chord = Network.from_arrays([([[1]], [0])])
    >>> error = check(chord, "x^2", on={"x": (0, 1)})
    >>> error.lower <= 0.25 <= error.upper <= 1.01 * error.lower, round(error.witness[0], 1)
    (True, 0.5)
    """
    device, arithmetic = read_device(device), read_arithmetic(arithmetic)
    table = formula if is_table(formula, has_ranges=on is not None) else None
    if table is None and (decimal is not None or header is not None):
        raise ProvenetError("a decimal mark and a header go with a table")
    if formula is None or table is not None:
        if on is not None or tol is not None:
            raise ProvenetError(
                "ranges and a tolerance go with a formula; without one, a built network's own are checked"
            )
        if arithmetic != "model":
            raise ProvenetError("`arithmetic=` goes with a formula; a built network's proof is for its own precision")
        if device.uses_torch:
            raise ProvenetError("a device goes with a formula; a built network's own proof is checked on the processor")
        return recheck(model, table, decimal=decimal, header=header, progress=progress)
    return enclose_error(model, formula, on, gap, tol, timeout, arithmetic, threads, device, progress).error


class Enclosure(NamedTuple):
    """The certificate, and in words the `arithmetic` that it holds in and what it `covers`."""

    error: Certificate
    arithmetic: str
    covers: str


@proof_arithmetic()
@np.errstate(all="ignore")
def enclose_error(
    model: Model,
    formula: FormulaSource,
    on: Ranges | None,
    gap: float,
    tol: float | None,
    timeout: float,
    arithmetic: Arithmetic,
    threads: int | None,
    device: Device,
    progress: Progress | None,
) -> Enclosure:
    """`check` against a formula: by Taylor models for a smooth network of few inputs, and else by linear bounds."""
    deadline, threads = Deadline(read_seconds(timeout), progress), read_threads(threads)
    positive(gap, "the gap")
    if tol is not None:
        read_tolerance(tol)
    network = as_model(model)
    outer, inner = network_boxes(on, network)
    written = parse(formula_text(formula, outer.names), outer.names)
    if len(written.outputs) != network.outputs:
        raise ProvenetError(
            f"the network has {network.outputs:,} outputs and the formula {len(written.outputs):,}; "
            "give one formula for each, separated by ;"
        )
    parsed = without_removable_singularities(written, outer)
    caveats = require_defined(parsed.conditions, outer, one_step_inside(outer, "float64"), deadline.progress)
    graph = graph_of(network, device, arithmetic)
    try:
        linear = Distance(graph, parsed.outputs, outer, inner, gap, tol)
    except Unbounded:
        raise LimitError("a constant of the formula is too large to enclose") from None
    linear.upper = _bound_by_construction(network, written, outer, graph)
    search: Distance | SmoothDistance = linear
    if linear.upper == np.inf and not device.uses_torch and suits_taylor_models(graph):
        search = SmoothDistance(graph, parsed, outer, inner, gap, tol)
        with using_cores(threads):
            search.run(deadline)
        method, assumptions = "Taylor models", (*graph.caveats, *search.assumptions, *caveats)
    # Taylor models know nothing where a graph's root or power has no derivative.
    if search is linear or (search.upper == np.inf and deadline.remaining > 0):
        search = linear
        linear.run(deadline, threads)
        method, assumptions = "branch and bound", (*assumptions_of(graph), *caveats)
        if any(each.trusts_library for each in linear.formulas):
            assumptions += (f"NumPy and SciPy compute the formula's functions and powers to within {ULPS} ulps",)
    if not search.decided:
        cause = "the time ran out" if deadline.remaining <= 0 else "the rest is within rounding"
        least, most = format_outward(search.lower, float(search.upper), digits=3)
        warn(f"the error is only known to lie between {least} and {most}: {cause}")
    error = Certificate(
        quantity=f"sup |network - f| {arithmetic_of(graph)}, where f = {written.text}",
        lower=search.lower,
        upper=float(search.upper),
        basis="proved",
        domain=outer,
        assumptions=assumptions,
        method=f"{method} on {search.boxes:,} boxes",
        witness=tuple(search.witness.tolist()),
    )
    return Enclosure(error, arithmetic_of(graph), coverage_of(graph))


def _bound_by_construction(network: Network | GraphModel, formula: Formula, box: Box, graph: Graph) -> float:
    """What a network's own proof gives, if it was built for this formula. Linear bounds cannot follow its sawteeth."""
    claim = claim_of(network) if isinstance(network, Network) and network.proof else None
    with suppress(ProvenetError), malformed_proof(), working_precision():
        if not isinstance(claim, CompiledClaim) or claim.where:
            return np.inf
        if parse(claim.formula, box.names).outputs == formula.outputs:
            own = recheck(network)
            assert own.domain is not None
            covered = np.less_equal(own.domain.lower, box.lower) & np.less_equal(box.upper, own.domain.upper)
            if own.domain.names == box.names and covered.all() and not own.assumptions:
                return own.upper
    return np.inf
