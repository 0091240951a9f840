"""The claim of a polyline that was fitted to a table, and its errors at the rows and between them."""

from typing import NamedTuple

import numpy as np

from provenet.construct.claims.claim import Findings, pack, unpack
from provenet.construct.claims.findings import error_findings, joined
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band
from provenet.construct.tables.band_claim import BandClaim, Between, error_at_rows, rounding_words
from provenet.construct.tables.claim import VERSION, box_of
from provenet.construct.tables.pieces.gates import Gates, Shape
from provenet.construct.tables.pieces.hinge_sum import HingeSum
from provenet.construct.tables.rows import merged
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.table import Data
from provenet.core.tolerance import OutputError, Tolerance
from provenet.formats.stored import fits_float32
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.dyadic import as_floats, power_of_two
from provenet.numerics.rounding import SAFETY, TINY, UNIT_ROUNDOFF, down, exact, gamma, up

# Before this version the polyline was free between the rows, and had one tolerance, no side, and float64 alone.
_WALLED = 3


class Certified(NamedTuple):
    """`excess` is how far the error may reach out of the band, and is not positive if it stays inside."""

    line: HingeSum
    certificate: Certificate
    excess: float
    output: OutputError


class PolylineClaim(BandClaim):
    kind = "polyline"
    version = _WALLED

    @classmethod
    def save(
        cls, fit: Certified, data: Data, band: Band, shape: Shape, precision: Precision, fewest: int, summary: Lines
    ) -> Network:
        line = fit.line
        entries = {"knots": pack(line.knots), "slopes": pack(line.slopes), "start": line.start, "depth": line.depth}
        entries |= {"trend": shape.trend, "bend": shape.bend, "pieces": line.pieces, "fewest": fewest}
        entries |= cls._band_entries(band, [fit.output], _between(fit, data, precision))
        return cls._saved_with_rows(line.layers(), data, fit.certificate, summary, entries, precision=precision)

    @property
    def line(self) -> HingeSum:
        trace = self._trace
        return HingeSum(unpack(trace["knots"]), unpack(trace["slopes"]), float(trace["start"]), trace["depth"])

    @property
    def pieces(self) -> int:
        return int(self._trace["pieces"])

    @property
    def band(self) -> Band:
        return super().band if self._is_walled else Band(Tolerance((float(self._trace["tol"]),), (0.0,)))

    @property
    def _is_walled(self) -> bool:
        return bool(self._trace["version"] >= _WALLED)

    def _derive(self, progress: Progress) -> Certificate:
        trace, line, band, precision = self._trace, self.line, self.band, self.proof.precision
        if not line.is_valid() or not {trace["trend"], trace["bend"]} <= {-1, 0, 1}:
            raise CheckError("the stored polyline is malformed")
        self._require_network(line.layers(), self.target_names)
        if precision == "float32" and not fits_float32(self.network):
            raise CheckError("the weights are not float32 numbers")
        shape = Shape(trace["trend"], trace["bend"])
        if not line.has(shape) or line.pieces != trace["pieces"]:
            raise CheckError("the network does not have the stated shape or number of pieces")
        data = self.rows()
        fit = certify(line, data, band, precision, trace["version"])
        if not fit.excess <= 0:
            raise CheckError(f"the network may miss a row by {fit.excess!r} more than the stated tolerance allows")
        if self._is_walled:
            self._require_figures([fit.output], _between(fit, data, precision))
        elif precision != "float64" or trace.keys() & {"band", "outputs", "between"}:
            raise CheckError("the stored proof claims more than one of its version can")
        progress("Counting the pieces")
        gates = gates_of(data, band, shape, self._is_walled)
        if len(gates.path(gates.tolerance)) != trace["fewest"]:
            raise CheckError(f"the fewest pieces within the tolerance are not the stated {trace['fewest']}")
        return fit.certificate

    def findings(self) -> Findings:
        trace = self._trace
        count, fewest, words = trace["pieces"], trace["fewest"], Shape(trace["trend"], trace["bend"]).words
        within = f"within {self.band.words(self.target_names)}"
        whence = f" {self.band.side or 'of'} the interpolant" * self._is_walled
        claim = f"no continuous {' '.join([*words, 'function'])} {within}{whence} has fewer"
        if count > fewest:
            claim = f"{fewest:,} would do in exact arithmetic, but leave no room for rounding {within}"
        own = [("pieces", f"{count:,}; {claim}")] + [("shape", f"{' and '.join(words)}, proved")] * bool(words)
        return joined(
            Findings(own, {"pieces": {"count": count, "minimum": fewest}, "shape": words}),
            error_findings(self.output_errors(self.proof.certificate), "proved"),
            super().findings(),
        )


def gates_of(data: Data, band: Band, shape: Shape, walled: bool = True) -> Gates:
    allowed = band.allowed(data.targets if band.tolerance.uniform is None else data.targets[:1])
    side = {None: 0, "above": 1, "below": -1}[band.side]
    return Gates(data.inputs[:, 0], data.targets[:, 0], allowed[:, 0], side, shape, walled)


def certify(line: HingeSum, data: Data, band: Band, precision: Precision, version: int = VERSION) -> Certified:
    x, y = data.inputs[:, 0], data.targets[:, 0]
    if not np.isfinite(rounding := line.rounding_at(x, precision)):
        raise LimitError(f"the rows or the slopes between them overflow {precision.removesuffix('-io')}; rescale them")
    misses, exponent = line.misses(x, y)
    row = int(np.abs(misses).argmax())
    miss = abs(misses[row]) * power_of_two(exponent)
    certificate = Certificate(
        quantity=error_at_rows(data),
        lower=max(0.0, down(miss - exact(rounding))),
        upper=up(miss + exact(rounding)),
        basis="proved",
        domain=box_of(data, version),
        method=f"exact arithmetic at every row, and {rounding_words(precision)}",
        witness=(float(x[row]),),
        approximation=up(miss),
        rounding=rounding,
    )
    name, upper = data.target_names[0], certificate.upper
    if (tol := band.tolerance.uniform) is not None and band.side is None:
        return Certified(line, certificate, upper - tol, OutputError(name, upper, upper, 0.0))
    errors = as_floats(misses, exponent)[:, None]
    # Small rows have little room under a relative tolerance, and are not charged the rounding of large ones.
    scales, local = np.frexp(band.allowed(data.targets)[:, 0])[1] // 2, np.empty_like(errors)
    for scale in np.unique(scales):
        local[scales == scale] = min(rounding, line.rounding_at(x[scales == scale], precision))
    slack = (local + 4 * UNIT_ROUNDOFF * np.abs(errors)) * SAFETY + TINY
    excess = float(band.excess(errors - slack, errors + slack, data.targets).max())
    return Certified(line, certificate, excess, *band.output_errors([name], np.abs(errors) + slack, data.targets))


def _between(fit: Certified, data: Data, precision: Precision) -> Between:
    """Both functions are linear between neighbouring rows and knots, so they are furthest apart at one of those."""
    points, values = merged(data)
    x, y, line = points[:, 0], values[:, 0], fit.line
    knots = line.knots[(x[0] < line.knots) & (line.knots < x[-1])]
    misses, exponent = line.misses(np.append(x, knots), np.append(y, _interpolated(knots, x, y)))
    furthest = up(np.abs(misses).max() * power_of_two(exponent))
    slack = line.rounding(x[0], x[-1], precision) + gamma(12) * np.abs(y).max() + TINY
    means = ", through the mean of each repeated input" * (len(x) < len(data.rows))
    return Between((float((furthest + slack) * SAFETY),), f"which is linear from row to row{means}")


def _interpolated(points: Floats, x: Floats, y: Floats) -> Floats:
    """Within 12 roundings of the largest value. NumPy's `interp` takes slopes, which can overflow."""
    k = np.searchsorted(x, points)
    return y[k - 1] + (y[k] - y[k - 1]) * ((points - x[k - 1]) / (x[k] - x[k - 1]))
