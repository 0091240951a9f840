"""Fit a table: its rows and guards between them go to the search, and each candidate is proved at every row."""

import math
from dataclasses import dataclass

import numpy as np

from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band, read_table_shapes
from provenet.construct.tables.band_claim import Between
from provenet.construct.tables.rows import bounding_box, require_moderate
from provenet.core import limits
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError
from provenet.core.mesh import MeshData
from provenet.core.printing import format_up
from provenet.core.proof import Precision
from provenet.core.shapes import Shape, ShapeSource
from provenet.core.table import Data
from provenet.core.text import first_few
from provenet.fit.formula import Settings
from provenet.fit.refusal import refusal
from provenet.fit.search.task import Rejected, Samples, Task, Unreached
from provenet.fit.tables.at_rows import RowErrors, row_errors, worst_samples
from provenet.fit.tables.claim import TableFitClaim, prove_table_shapes
from provenet.fit.tables.enclosure import evaluate
from provenet.fit.tables.guards import guards
from provenet.fit.tables.interpolant import interpolant_of
from provenet.fit.tables.obstacles import require_passable, require_resolved_inputs
from provenet.fit.tables.second_figure import between_of
from provenet.network import Network
from provenet.numerics.array_types import Floats

ROWS = 5_000_000

# The rows are all there is to meet, so a fit needs room only for its rounding.
_AIM = 0.98
_GUARDS, _FEWEST_TRAINED, _MOST_TRAINED = 30_000, 600, 3000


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
    if request.precision != "float64":
        require_resolved_inputs(data, interpolant, band)
    guarded, own_error = guards(interpolant, band, _GUARDS, np.random.default_rng(settings.seed))
    judge = _Judge(request, shapes, guarded, deadline)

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
    network, negligible = found.network, rows.allowed.min(axis=0) / 50
    between, furthest = between_of(network, request.precision, interpolant, negligible, progress)
    notes = _notes(between, furthest, own_error, rows.allowed.max(axis=0))
    summary = summary + _method(network, band, data) + notes
    return TableFitClaim.save(network, request.precision, data, band, shapes, found.evidence, between, summary)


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
        if (worse := worst_samples(np.abs(evaluate(network, points) - middles) / radii - 1.1, self.guards)) is not None:
            return Rejected(worse)
        errors = row_errors(network, self.request.precision, data, self.deadline.progress).with_headroom()
        excess = band.excess(errors.middle - errors.rounding, errors.middle + errors.rounding, data.targets)
        rows = Samples(data.inputs, data.targets, band.allowed(data.targets))
        if (worse := worst_samples(excess / rows.allowed, rows)) is not None:
            return Rejected(worse)
        shaped = prove_table_shapes(network, data, self.shapes, self.deadline)
        return errors if shaped.proved else Rejected(misshapen=shaped.worst if len(shaped.worst) else None)


def _method(network: Network, band: Band, data: Data) -> Lines:
    kinds = dict.fromkeys(each.activation.name for each in network.layers if each.activation.name != "identity")
    layers = f"layers of {', '.join(kinds)}" if kinds else "no hidden layer"
    within = f"within {band.words(data.target_names)} {band.side or 'of'}"
    return [("method", f"fit {within} every {'node' if isinstance(data, MeshData) else 'row'}, with {layers}")]


def _notes(between: Between, found: Floats, own_error: Floats, allowed: Floats) -> Lines:
    """Why the figure between the rows is far above the tolerance, if it is. `allowed` is the largest of each output."""

    def figures(values: Floats) -> str:
        return first_few([format_up(each, 1) for each in values], 8)

    large, notes = np.array(between.upper) > 2 * allowed, []
    if (large & (own_error > allowed)).any():
        notes.append(f"by the rows' curvature, their interpolant itself errs by up to about {figures(own_error)}")
    if (large & (np.array(between.upper) > 2 * found)).any():
        notes.append(f"the bound between the rows is loose: the largest distance found there is {figures(found)}")
    return [("note", text) for text in notes]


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
