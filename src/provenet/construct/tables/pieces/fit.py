"""The continuous piecewise-linear function with the fewest pieces that stays within a tolerance of every row."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from provenet.construct.claims.claim import Findings, pack, unpack
from provenet.construct.tables.claim import VERSION, TableClaim, box_of, describe
from provenet.construct.tables.pieces.gates import Gates, Obstacle, Shape
from provenet.construct.tables.pieces.hinge_sum import HingeSum
from provenet.construct.tables.pieces.links import Line
from provenet.construct.tables.rows import require_moderate
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError, ProvenetError, ToleranceError
from provenet.core.options import finite_number
from provenet.core.printing import format_exact, format_outward, format_up
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.core.text import counted, listed
from provenet.network import Network
from provenet.numerics.rounding import down, exact, nearest, up

ROWS = 2_000_000

# The search for a closer fit with as many pieces visits at most this many rows.
_POLISH_WORK = 250_000
_POLISH_STEPS = 40
_TRENDS = {"increasing": (1,), "decreasing": (-1,), "monotone": (1, -1)}
_BENDS = {"convex": 1, "concave": -1}


@dataclass(frozen=True)
class _Fit:
    polyline: HingeSum
    certificate: Certificate


def fit(data: Data, tol: Any, shape: str | Iterable[str] | None, progress: Progress) -> Network:
    if data.inputs.shape[1] != 1 or data.targets.shape[1] != 1:
        raise ProvenetError(
            f"`tol=` fits the fewest pieces for one input and one target, not for {listed(data.target_names)}"
            f" from {listed(data.input_names)}; choose with `inputs=`, or leave out `tol=` to pass through every row"
        )
    if not (tol := finite_number(tol, "the tolerance")) > 0:
        raise ProvenetError(f"the tolerance must be positive, not {tol:g}; leave it out to pass through every row")
    if len(data.rows) > ROWS:
        raise LimitError(f"{data.source} has {len(data.rows):,} rows, and a fit takes at most {ROWS:,}")
    require_moderate(data)
    progress("Sorting the rows")
    choices = [(form, _gates(data, tol, form)) for form in _read_shape(shape)]
    form, gates, obstacle = min(((*choice, choice[1].obstacle()) for choice in choices), key=lambda c: c[2].error)
    if obstacle.error > exact(tol):
        raise _refusal(data, tol, form, obstacle, progress)

    progress("Counting the pieces")
    best, fewest = _within(data, tol, form, gates, obstacle, progress)
    if best is None:
        raise _refusal(data, tol, form, obstacle, progress)
    line = best.polyline
    entries = {"knots": pack(line.knots), "slopes": pack(line.slopes), "start": line.start, "depth": line.depth}
    entries |= {"tol": tol, "trend": form.trend, "bend": form.bend, "pieces": line.pieces, "fewest": fewest}
    summary = describe(data, f"the fewest linear pieces within {tol!r} of every row")
    return PolylineClaim._saved_with_rows(line.layers(), data, best.certificate, summary, entries)


class PolylineClaim(TableClaim):
    kind = "polyline"
    counts_repeats = True

    @property
    def line(self) -> HingeSum:
        trace = self._trace
        return HingeSum(unpack(trace["knots"]), unpack(trace["slopes"]), float(trace["start"]), trace["depth"])

    @property
    def pieces(self) -> int:
        return int(self._trace["pieces"])

    @property
    def tolerance(self) -> float:
        return float(self._trace["tol"])

    def _derive(self, progress: Progress) -> Certificate:
        trace, line = self._trace, self.line
        if not line.is_valid() or not {trace["trend"], trace["bend"]} <= {-1, 0, 1}:
            raise CheckError("the stored polyline is malformed")
        self._require_network(line.layers(), self.target_names)
        shape, tol = Shape(trace["trend"], trace["bend"]), self.tolerance
        if not line.has(shape) or line.pieces != trace["pieces"]:
            raise CheckError("the network does not have the stated shape or number of pieces")
        data = self.rows()
        certificate = _certify(line, data, trace["version"])
        if not certificate.upper <= tol:
            raise CheckError(f"the network may miss a row by {certificate.upper!r}, more than the stated tolerance")
        progress("Counting the pieces")
        gates = _gates(data, tol, shape)
        if len(gates.path(gates.tolerance)) != trace["fewest"]:
            raise CheckError(f"the fewest pieces within the tolerance are not the stated {trace['fewest']}")
        return certificate

    def findings(self) -> Findings:
        trace = self._trace
        count, fewest, words = trace["pieces"], trace["fewest"], Shape(trace["trend"], trace["bend"]).words
        tol = self.tolerance
        claim = f"no continuous {' '.join([*words, 'function'])} within {tol!r} has fewer"
        if count > fewest:
            claim = f"{fewest:,} would do in exact arithmetic, but leave no room for rounding within {tol!r}"
        lines = [("pieces", f"{count:,}; {claim}")] + [("shape", f"{' and '.join(words)}, proved")] * bool(words)
        return Findings(lines, {"pieces": {"count": count, "minimum": fewest}, "shape": words})


def _read_shape(shape: str | Iterable[str] | None) -> list[Shape]:
    """The shapes among which the rows may choose."""
    if shape is None:
        return [Shape()]
    text = ",".join(map(str, shape)) if isinstance(shape, list | tuple) else str(shape)
    words = set(re.split(r"[\s,+]+", text.strip().lower()))
    trends, bends = words & set(_TRENDS), words & set(_BENDS)
    if len(trends) > 1 or len(bends) > 1 or words != trends | bends:
        raise ProvenetError(
            "the shape is increasing, decreasing or monotone, convex or concave, or one of each as in "
            f"increasing,concave; not {text!r}"
        )
    bend = _BENDS[bends.pop()] if bends else 0
    return [Shape(trend, bend) for trend in (_TRENDS[trends.pop()] if trends else (0,))]


def _gates(data: Data, tol: float, shape: Shape) -> Gates:
    return Gates(data.inputs[:, 0], data.targets[:, 0], tol, shape)


def _within(
    data: Data, tol: float, shape: Shape, gates: Gates, obstacle: Obstacle, progress: Progress
) -> tuple[_Fit | None, int]:
    """A fit that is proved to be within `tol`, and the fewest pieces in exact arithmetic.

    The gates are narrowed until there is room for the rounding. A millionth nearly always does, and costs no piece.
    """
    floor = int((obstacle.error / gates.unit).ceil())
    tolerance = max(floor, gates.tolerance - (gates.tolerance >> 20))
    if not gates.confirms(path := gates.path(tolerance)):
        tolerance, path = gates.tolerance, gates.path(gates.tolerance)
    fewest = len(path)
    for attempt in range(12):
        progress(f"Proving the error of {counted(len(path), 'piece')}")
        closer, closer_path = _polished(gates, floor, tolerance, path)
        best = _rounded(data, shape, gates, closer, closer_path)
        # The closest fit may have steeper pieces, and so round worse.
        if closer < tolerance and (best is None or best.certificate.upper > tol):
            best = _rounded(data, shape, gates, tolerance, path)
        if best is not None and best.certificate.upper <= tol:
            return best, fewest
        if best is None or tolerance == floor:
            break
        overhead = int((exact(best.certificate.upper) / gates.unit).ceil()) - tolerance
        tolerance = max(floor, gates.tolerance - overhead * (2 + attempt))
        path = gates.path(tolerance)
    return None, fewest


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


def _rounded(data: Data, shape: Shape, gates: Gates, tolerance: int, path: list[Line]) -> _Fit | None:
    """One hidden layer, unless that takes a noticeable part of the tolerance and two take far less."""
    aim, fits = nearest(tolerance * gates.unit), []
    try:
        with np.errstate(over="raise", invalid="raise"):
            corners = gates.corners(path)
            for depth in (1, 2):
                if (line := HingeSum.through(*corners, shape, depth)).is_valid() and line.has(shape):
                    fits.append(_Fit(line, _certify(line, data)))
                    if fits[-1].certificate.upper - aim <= 1e-8 * nearest(gates.tolerance * gates.unit):
                        return fits[-1]
    except ArithmeticError:
        return None
    return min(fits, key=lambda fit: (fit.certificate.upper - aim) * 16**fit.polyline.depth, default=None)


def _certify(line: HingeSum, data: Data, version: int = VERSION) -> Certificate:
    miss, row, rounding = line.errors(data.inputs[:, 0], data.targets[:, 0])
    if not np.isfinite(rounding):
        raise LimitError("the slopes between these rows overflow float64; rescale the columns")
    return Certificate(
        quantity=f"max |network - {data.target_names[0]}| over the {counted(len(data.rows), 'row')} of the table",
        lower=max(0.0, down(miss - exact(rounding))),
        upper=up(miss + exact(rounding)),
        basis="proved",
        domain=box_of(data, version),
        method="exact arithmetic at every row, and a bound on the rounding of float64 evaluation",
        witness=(float(data.inputs[row, 0]),),
        approximation=up(miss),
        rounding=rounding,
    )


def _refusal(data: Data, tol: float, shape: Shape, obstacle: Obstacle, progress: Progress) -> ToleranceError:
    least, (x, y) = nearest(obstacle.error), (data.inputs[:, 0], data.targets[:, 0])
    attainable = max(least, tol, math.ulp(np.abs(y).max()))
    for attempt in range(12):
        progress("Looking for a tolerance that works")
        attainable = float(format_up(attainable * (1 + 1e-4 * (10 ** (attempt * 2) - 1) if attempt else 1), 4))
        gates = _gates(data, attainable, shape)
        fits = obstacle.error <= exact(attainable)
        if fits and _within(data, attainable, shape, gates, obstacle, progress)[0]:
            break
    else:
        return ToleranceError(f"{data.source}: no fit within {tol!r} can be proved in float64; rescale the columns")
    cause = "float64 rounding leaves no room"
    if least > tol / 2:
        rows = [f"row {data.rows[k]} ({x[k]:.9g}, {y[k]:.9g})" for k in obstacle.rows]
        kind = " ".join([*shape.words, "function"])
        closest = format_outward(least, least)[0]
        cause = f"no {kind} comes closer than {closest} to {', '.join(rows[:-1])} and {rows[-1]} at once"
        cause += ", and rounding needs some room" * (obstacle.error <= exact(tol))
    return ToleranceError(
        f"{data.source} has no fit within {format_exact(tol)}: {cause}; `tol={attainable:g}` works", attainable
    )
