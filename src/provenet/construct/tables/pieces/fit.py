"""The continuous piecewise-linear function with the fewest pieces within a tolerance of a table's interpolant."""

import math
from dataclasses import dataclass, replace

import numpy as np

from provenet.construct.tables.band import Band, read_table_shapes
from provenet.construct.tables.claim import describe
from provenet.construct.tables.pieces.claim import Certified, PolylineClaim, certify, gates_of
from provenet.construct.tables.pieces.gates import Gates, Obstacle, Shape
from provenet.construct.tables.pieces.hinge_sum import HingeSum
from provenet.construct.tables.pieces.links import Line
from provenet.construct.tables.rows import require_moderate
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.core.printing import format_outward
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.shapes import ShapeSource
from provenet.core.table import Data
from provenet.core.text import counted, listed
from provenet.network import Network
from provenet.numerics.rounding import exact, nearest

ROWS = 2_000_000

# The search for a closer fit with as many pieces visits at most this many rows.
_POLISH_WORK = 250_000
_POLISH_STEPS = 40


@dataclass(frozen=True)
class _Request:
    data: Data
    band: Band
    shape: Shape
    precision: Precision

    def gates(self) -> Gates:
        return gates_of(self.data, self.band, self.shape)

    def narrowed_gates(self, share: float) -> Gates:
        """Each without this share of its width, half at either end."""
        side = {None: 0, "above": 1, "below": -1}[self.band.side]
        radii = self.band.allowed(self.data.targets)[:, 0] / (1 + abs(side))
        middles = self.data.targets[:, 0] + side * radii
        return Gates(self.data.inputs[:, 0], middles, (1 - share) * radii, 0, self.shape, walled=True)


def fit(data: Data, band: Band, shape: ShapeSource | None, precision: Precision, progress: Progress) -> Network:
    if data.inputs.shape[1] != 1 or data.targets.shape[1] != 1:
        raise ProvenetError(
            f"the fewest pieces are for one input and one target, not for {listed(data.target_names)}"
            f' from {listed(data.input_names)}; choose with `inputs=`, or use `method="fit"`'
        )
    if len(data.rows) > ROWS:
        raise LimitError(f"{data.source} has {len(data.rows):,} rows, and a fit takes at most {ROWS:,}")
    require_moderate(data)
    band.require_room(data)
    progress("Sorting the rows")
    requests = [_Request(data, band, form, precision) for form in _shapes(shape, data)]
    choices = [(request, gates := request.gates(), gates.obstacle()) for request in requests]
    request, gates, obstacle = min(choices, key=lambda choice: choice[2].error)
    if obstacle.error > gates.tolerance * gates.unit:
        raise _refusal(request, obstacle, progress)

    progress("Counting the pieces")
    fewest = len(gates.path(gates.tolerance))
    if (best := _within(request, gates, obstacle, fewest, progress)) is None:
        raise _refusal(request, obstacle, progress)
    within = f"within {band.words(data.target_names)} {band.side or 'of'}"
    summary = describe(data, f"the fewest linear pieces {within} every row and the lines between them")
    return PolylineClaim.save(best, data, band, request.shape, precision, fewest, summary)


def _shapes(given: ShapeSource | None, data: Data) -> list[Shape]:
    """The shapes among which the rows may choose."""
    named, free = read_table_shapes(given, data)
    signs = {shape.order: shape.sign for shape in named}
    return [Shape(trend, signs.get(2, 0)) for trend in ((1, -1) if free else (signs.get(1, 0),))]


def _within(request: _Request, gates: Gates, obstacle: Obstacle, fewest: int, progress: Progress) -> Certified | None:
    """A fit that is proved to be within the band. Under a relative tolerance, wide gates need more room to round."""
    best = _with_room(request, gates, obstacle, fewest, progress)
    for share in (1e-6, 1e-3, 0.03, 0.3) if any(request.band.tolerance.relative) else ():
        if best is not None:
            break
        gates = request.narrowed_gates(share)
        if (obstacle := gates.obstacle()).error <= gates.tolerance * gates.unit:
            best = _with_room(request, gates, obstacle, fewest, progress)
    return best


def _with_room(
    request: _Request, gates: Gates, obstacle: Obstacle, fewest: int, progress: Progress
) -> Certified | None:
    """All gates are narrowed alike until the rounding fits. A millionth nearly always does, and costs no piece."""
    floor = int((obstacle.error / gates.unit).ceil())
    tolerance = max(floor, gates.tolerance - (gates.tolerance >> 20))
    if len(path := gates.path(tolerance)) > fewest:
        tolerance, path = gates.tolerance, gates.path(gates.tolerance)
    for attempt in range(12):
        progress(f"Proving the error of {counted(len(path), 'piece')}")
        closer, closer_path = _polished(gates, floor, tolerance, path)
        best = _rounded(request, gates, closer, closer_path)
        # The closest fit may have steeper pieces, and so round worse.
        if closer < tolerance and (best is None or best.excess > 0):
            best = _rounded(request, gates, tolerance, path)
        if best is not None and best.excess <= 0:
            return _nearer(request, best)
        if best is None or tolerance == floor:
            break
        overhead = int((exact(best.excess) / gates.unit).ceil()) + gates.tolerance - tolerance
        growth = 2 + attempt if 100 * overhead < gates.tolerance else 1.1 + attempt / 4
        tolerance = max(floor, gates.tolerance - int(overhead * exact(growth)))
        path = gates.path(tolerance)
    return None


def _nearer(request: _Request, fit: Certified) -> Certified:
    """A fit on one side lies in the middle of its band, and can be moved towards the rows by most of its room."""
    if request.band.side is None:
        return fit
    start = fit.line.start + 0.99 * fit.excess * (1 if request.band.side == "above" else -1)
    line = replace(fit.line, start=float(np.float32(start)) if request.precision == "float32" else start)
    moved = certify(line, request.data, request.band, request.precision)
    return moved if moved.excess <= 0 else fit


def _polished(gates: Gates, floor: int, tolerance: int, path: list[Line]) -> tuple[int, list[Line]]:
    """About the least tolerance that takes no more pieces, and its path."""
    steps = min(_POLISH_STEPS, _POLISH_WORK // len(gates))
    trial = floor
    for _ in range(steps if steps > 2 else 0):
        if len(other := gates.path(trial, most=len(path) + 1)) <= len(path):
            tolerance, path = trial, other
        else:
            floor = trial
        if tolerance - floor < 2:
            break
        trial = (floor + tolerance) // 2
    return tolerance, path


def _rounded(request: _Request, gates: Gates, tolerance: int, path: list[Line]) -> Certified | None:
    """One hidden layer, unless that takes a noticeable part of the tolerance and two take far less."""
    room, fits = nearest((gates.tolerance - tolerance) * gates.unit), []
    noticeable = (1e-8 if request.precision == "float64" else 1e-2) * nearest(gates.tolerance * gates.unit)
    try:
        with np.errstate(over="raise", invalid="raise"):
            corners = gates.corners(path)
            for depth in (1, 2):
                line = HingeSum.through(*corners, request.shape, depth, request.precision)
                if line.is_valid() and line.has(request.shape):
                    fits.append(certify(line, request.data, request.band, request.precision))
                    if fits[-1].excess + room <= noticeable:
                        return fits[-1]
    except ArithmeticError:
        return None
    return min(fits, key=lambda fit: (fit.excess + room) * 16**fit.line.depth, default=None)


def _refusal(request: _Request, obstacle: Obstacle, progress: Progress) -> ToleranceError:
    data, band, shape = request.data, request.band, request.shape
    x, y, names = data.inputs[:, 0], data.targets[:, 0], data.target_names
    needed, obstacle = _least_factor(request, obstacle)
    factor = max(needed, 1, math.ulp(np.abs(y).max()) / band.allowed(data.targets).max())
    for attempt in range(12):
        progress("Looking for a tolerance that works")
        factor *= 1 + (1e-4 * (100**attempt - 1) if attempt < 3 else 2.0 ** (attempt - 3))
        gates = (wider := replace(request, band=band.widened(factor))).gates()
        if (left := gates.obstacle()).error <= gates.tolerance * gates.unit and _within(
            wider, gates, left, len(gates.path(gates.tolerance)), progress
        ):
            break
    else:
        arithmetic = request.precision.removesuffix("-io")
        return ToleranceError(f"{data.source}: no fit within {band.words(names)} can be proved in {arithmetic}")
    cause = f"{request.precision.removesuffix('-io')} rounding leaves no room"
    if needed > 1 / 2:
        rows = [f"row {data.rows[k]} ({x[k]:.9g}, {y[k]:.9g})" for k in obstacle.rows]
        kind, least = " ".join([*shape.words, "function"]), nearest(obstacle.error)
        plain = band.tolerance.uniform is not None and band.side is None
        close = f"closer than {format_outward(least, least)[0]}" if plain else "so close"
        cause = f"no {kind} comes {close} to {', '.join(rows[:-1])} and {rows[-1]} at once"
        cause += ", and rounding needs some room" * (needed <= 1)
    return wider.band.offered(f"{data.source} has no fit within {band.words(names)}: {cause}", names, "works")


def _least_factor(request: _Request, obstacle: Obstacle) -> tuple[float, Obstacle]:
    """How many times the tolerance lets a function of the shape pass, and the rows that make it so."""
    data, band, factor = request.data, request.band, 0.0
    if (tol := band.tolerance.uniform) is not None:
        return nearest(obstacle.error) * (2 if band.side else 1) / tol, obstacle

    def blocking(rows: Data, factor: float) -> Obstacle | None:
        gates = gates_of(rows, band.scaled(factor), request.shape)
        return found if (found := gates.obstacle()).error > gates.tolerance * gates.unit else None

    # The rows in the way change with the tolerance. Each set of them is passed by bisection.
    most = 0.999 / band.tolerance.relative[0]
    while factor < most and (found := blocking(data, factor or 1 / 2)):
        obstacle, chosen = found, list(found.rows)
        few, low, factor = (
            replace(data, inputs=data.inputs[chosen], targets=data.targets[chosen]),
            factor or 1 / 2,
            most,
        )
        while factor > low * (1 + 1e-5):
            middle = math.sqrt(low) * math.sqrt(factor)
            low, factor = (middle, factor) if blocking(few, middle) else (low, middle)
    return factor, obstacle
