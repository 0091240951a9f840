"""Fit a Python function: each candidate is tried on new points, and those that it misses go back to the search."""

from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import numpy as np

from provenet.construct.tables.band import Band
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import ToleranceError
from provenet.core.printing import format_up
from provenet.core.table import Data
from provenet.fit.formula import Settings
from provenet.fit.functions.calls import Function
from provenet.fit.functions.claim import FunctionFitClaim
from provenet.fit.functions.exploration import Explorer
from provenet.fit.obstacles import require_reachable
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.shapes import prove_shapes
from provenet.fit.refusal import refusal
from provenet.fit.sampling import domain_points
from provenet.fit.search.task import Rejected, Samples, Task, Unreached
from provenet.fit.statement import Statement
from provenet.fit.tables.at_rows import RowErrors, row_errors, worst_samples
from provenet.fit.tables.enclosure import evaluate
from provenet.network import Network
from provenet.numerics.array_types import Floats

# Shares of the tolerance: what the search aims at, and what a sample may show. The rest is for the points between.
_AIM, _ACCEPTED = 0.86, 0.96
_BATCH_BY_INPUT, _LEAST_BY_INPUT = 1500, 40
_TIMED_CALLS = 5
_TIME_FOR_A_BATCH = 0.06


def explorer_of(function: Function, domain: Problem, seed: int, deadline: Deadline) -> Explorer:
    """The first calls, which settle the outputs. A slow function gets smaller batches."""
    rng, inputs, seconds = np.random.default_rng(seed), len(domain.box), []
    try:
        for point in rng.permutation(domain_points(domain, 200, rng))[:_TIMED_CALLS]:
            start = deadline.elapsed
            function(point[None])
            seconds.append(deadline.elapsed - start)
    except TimeUp:
        raise ToleranceError("time ran out in the first calls of the function; raise `timeout=`") from None
    each, least = max(median(seconds), 1e-9), _LEAST_BY_INPUT * inputs
    batch = min(_BATCH_BY_INPUT * inputs, _TIME_FOR_A_BATCH * deadline.remaining / each)
    if batch < least:
        needed = format_up(1.2 * least * each / _TIME_FOR_A_BATCH + deadline.elapsed, 1)
        raise ToleranceError(
            f"a call of the function takes {each:.2g} s, which leaves too few samples; give "
            f"`timeout={float(needed):g}` or more, or compute a table and build from that"
        )
    return Explorer(function, domain, int(batch), rng)


def fit_function(
    explorer: Explorer, statement: Statement, band: Band, settings: Settings, deadline: Deadline
) -> Network:
    """The smallest network found that stays in the band at all samples, new ones included."""
    function = explorer.function
    try:
        explorer.scatter()
        without_shapes = replace(explorer.domain, shapes=())
        require_reachable(without_shapes, band.tolerance, _samples(function.samples(), band), function.outputs)
        explorer.follow_cliffs(band)
        explorer.fill_steps(band)
    except TimeUp:
        raise ToleranceError("time ran out while sampling the function; raise `timeout=`") from None

    # Numba is loaded only once the request is known to be sound.
    from provenet.fit.search.smallest import smallest_network

    task = Task(
        _samples(function.samples(), band), statement.box, statement.shapes, band.side, statement.precision,
        settings.activation, settings.seed, _AIM, settings.max_depth,
    )  # fmt: skip
    try:
        found = smallest_network(task, _Judge(explorer, statement, band, deadline), deadline)
    except Unreached as unreached:
        raise refusal(unreached, band.tolerance, function.outputs) from None
    return FunctionFitClaim.save(found.network, statement, band, *found.evidence)


@dataclass(frozen=True)
class _Judge:
    explorer: Explorer
    statement: Statement
    band: Band
    deadline: Deadline

    def __call__(self, network: Network) -> tuple[Data, RowErrors] | Rejected:
        explorer, statement, band = self.explorer, self.statement, self.band

        def shares(points: Floats, values: Floats) -> Floats:
            """The errors, on a scale on which the band reaches from -1 to 1."""
            errors = (evaluate(network, points) - values) / band.allowed(values)
            return errors if band.side is None else 2 * errors - (1 if band.side == "above" else -1)

        # The cheapest test comes first, since a call of the function may be dear.
        for look in (
            lambda: None,
            explorer.scatter,
            partial(explorer.fill_in, shares),
            partial(explorer.climb, shares),
        ):
            look()
            data = explorer.function.samples()
            excess = np.abs(shares(data.inputs, data.targets)) - _ACCEPTED
            if (worse := worst_samples(excess, _samples(data, band))) is not None:
                return Rejected(worse)
        errors = row_errors(network, statement.precision, data, lambda _: self.deadline.check())
        excess = band.excess(errors.middle - errors.rounding, errors.middle + errors.rounding, data.targets)
        if (worse := worst_samples(excess / band.allowed(data.targets), _samples(data, band))) is not None:
            return Rejected(worse)
        shaped = prove_shapes(network, statement.box, statement.shapes, explorer.domain.where, self.deadline)
        return (data, errors) if shaped.proved else Rejected(misshapen=shaped.worst if len(shaped.worst) else None)


def _samples(data: Data, band: Band) -> Samples:
    return Samples(data.inputs, data.targets, band.allowed(data.targets))
