"""Fit a table: its rows and guards between them go to the search, and each candidate is proved at every row."""

import math
from dataclasses import dataclass

import numpy as np

from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band, read_table_shapes
from provenet.construct.tables.rows import bounding_box, require_moderate
from provenet.core import limits
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError
from provenet.core.printing import format_up
from provenet.core.proof import Precision
from provenet.core.shapes import Shape, ShapeSource
from provenet.core.table import Data
from provenet.fit.formula import Settings
from provenet.fit.proof.shapes import prove_shapes
from provenet.fit.refusal import refusal
from provenet.fit.search.task import Rejected, Samples, Task, Unreached
from provenet.fit.tables.at_rows import RowErrors, row_errors
from provenet.fit.tables.cells import Interpolant
from provenet.fit.tables.claim import TableFitClaim
from provenet.fit.tables.enclosure import evaluate
from provenet.fit.tables.guards import guards
from provenet.fit.tables.interpolant import interpolant_of
from provenet.fit.tables.obstacles import require_passable
from provenet.fit.tables.second_figure import between_of
from provenet.network import Network
from provenet.numerics.array_types import Floats

ROWS = 5_000_000

# The rows are all there is to meet, so a fit needs room only for its rounding.
_AIM = 0.98
_GUARDS, _FEWEST_TRAINED, _MOST_TRAINED = 30_000, 600, 3000
_WORSE = 150


@dataclass(frozen=True)
class Request:
    data: Data
    band: Band
    shape: ShapeSource | None
    precision: Precision
    settings: Settings


def fit_table(request: Request, summary: Lines, deadline: Deadline) -> Network:
    """The smallest network found that is proved to stay in the band at every row, with that proof."""
    data, band, settings, progress = request.data, request.band, request.settings, deadline.progress
    _require_within_limits(data, request.precision)
    band.require_room(data)
    shapes = _shapes(request)
    progress("Sorting the rows")
    # The search is given the rows in one order, however the table has them.
    order = np.lexsort([*data.targets.T[::-1], *data.inputs.T[::-1]])
    rows = Samples(data.inputs[order] + 0.0, data.targets[order] + 0.0, band.allowed(data.targets[order]))
    require_passable(data, order, band, shapes, request.precision)
    interpolant = interpolant_of(data, progress)
    judge = _Judge(request, shapes, guards(interpolant, band, _GUARDS, np.random.default_rng(settings.seed)), deadline)

    # Numba is loaded only once the request is known to be sound.
    from provenet.fit.search.smallest import smallest_network

    trained = int(np.clip(len(order) // 4, _FEWEST_TRAINED, _MOST_TRAINED))
    samples = rows.joined(Samples(*(part[:trained] for part in judge.guards)))
    box = bounding_box(data.inputs, data.input_names)
    task = Task(
        samples, box, shapes, band.side, request.precision, settings.activation, settings.seed, _AIM, settings.max_depth
    )
    try:
        found = smallest_network(task, judge, deadline)
    except Unreached as unreached:
        raise refusal(unreached, band.tolerance, data.target_names) from None
    return _stated(found.network, found.evidence, request, shapes, interpolant, summary, deadline)


@dataclass
class _Judge:
    request: Request
    shapes: tuple[Shape, ...]
    guards: Samples
    deadline: Deadline

    def __call__(self, network: Network) -> RowErrors | Rejected:
        data, band, (points, values, allowed) = self.request.data, self.request.band, self.guards
        middles, radii = values, allowed
        if band.side is not None:
            middles, radii = values + allowed / (2 if band.side == "above" else -2), allowed / 2
        # A guard is an estimate, and is not held to the last tenth.
        if (worse := _worst(np.abs(evaluate(network, points) - middles) / radii - 1.1, self.guards)) is not None:
            return Rejected(worse)
        errors = row_errors(network, self.request.precision, data, self.deadline.progress).with_headroom()
        excess = band.excess(errors.middle - errors.rounding, errors.middle + errors.rounding, data.targets)
        rows = Samples(data.inputs, data.targets, band.allowed(data.targets))
        if (worse := _worst(excess / rows.allowed, rows)) is not None:
            return Rejected(worse)
        shaped = prove_shapes(network, bounding_box(data.inputs, data.input_names), self.shapes, None, self.deadline)
        return errors if shaped.proved else Rejected(misshapen=shaped.worst if len(shaped.worst) else None)


def _worst(excess: Floats, samples: Samples) -> Samples | None:
    excess = np.nan_to_num(excess, nan=np.inf).max(axis=1)
    failing = np.flatnonzero(excess > 0)
    chosen = failing[np.argsort(-excess[failing], kind="stable")[:_WORSE]]
    return Samples(*(part[chosen] for part in samples)) if len(chosen) else None


def _stated(
    network: Network,
    errors: RowErrors,
    request: Request,
    shapes: tuple[Shape, ...],
    interpolant: Interpolant,
    summary: Lines,
    deadline: Deadline,
) -> Network:
    data, band, precision = request.data, request.band, request.precision
    negligible = band.allowed(data.targets).min(axis=0) / 50
    between, found = between_of(network, precision, interpolant, negligible, deadline.progress)
    kinds = ", ".join(
        dict.fromkeys(each.activation.name for each in network.layers if each.activation.name != "identity")
    )
    within = f"within {band.words(data.target_names)} {band.side or 'of'} every row"
    summary = [*summary, ("method", f"fit {within}, with {f'layers of {kinds}' if kinds else 'no hidden layer'}")]
    if (np.array(between.upper) > np.maximum(2 * found, 2 * negligible)).any():
        figures = ", ".join(format_up(each) for each in found)
        summary.append(("note", f"the bound between the rows is loose: the largest distance found there is {figures}"))
    return TableFitClaim.save(network, precision, data, band, shapes, errors, between, summary)


def _shapes(request: Request) -> tuple[Shape, ...]:
    """A monotone output follows the slope of the plane that fits the rows best."""
    data = request.data
    named, free = read_table_shapes(request.shape, data)
    if not free:
        return named
    centred = (data.inputs - data.inputs.mean(axis=0)) / (np.ptp(data.inputs, axis=0) + 1e-200)
    slopes = np.linalg.lstsq(centred, data.targets - data.targets.mean(axis=0))[0]
    return (*named, *(each._replace(sign=int(math.copysign(1, slopes[each.input, each.output]))) for each in free))


def _require_within_limits(data: Data, precision: Precision) -> None:
    for count, most, what in (
        (len(data.rows), ROWS, "rows"),
        (len(data.input_names), limits.FIT_INPUTS, "inputs"),
        (len(data.target_names), limits.FIT_OUTPUTS, "targets"),
    ):
        if count > most:
            raise LimitError(f"{data.source} has {count:,} {what}, past the limit of {most:,} for a fit")
    require_moderate(data)
    if precision != "float64" and max(np.abs(data.inputs).max(), np.abs(data.targets).max()) > 2.0**126:
        raise LimitError(f"{data.source} has values past the range of float32; rescale them, or use float64")
