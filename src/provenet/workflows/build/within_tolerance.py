"""Rows and a tolerance go in, and the fewest pieces, a fitted network or the interpolant comes out."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from provenet.construct.claims.kinds import claim_of
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band
from provenet.construct.tables.claim import describe
from provenet.construct.tables.pieces import fit as pieces
from provenet.construct.tables.rows import require_moderate
from provenet.construct.tables.triangulation import simplices_for
from provenet.core.deadline import TimeUp
from provenet.core.errors import ProvenetError, ToleranceError
from provenet.core.printing import format_down
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.core.tolerance import Tolerance, read_tolerances
from provenet.network import Network
from provenet.workflows.build.options import FIT_SECONDS, Options

PIECES_OPTIONS = ("tol", "rtol", "side", "shape", "precision", "timeout")
FIT_OPTIONS = (*PIECES_OPTIONS, "activation", "max_depth", "seed")

# The share of a target's range that is its tolerance, where an option calls for a fit and none was given.
_DEFAULT_SHARE = 1e-3
# An interpolant of at most this size is a rival to the fit.
_SMALL = 1500
_ROWS_A_SECOND = 20_000


def asks_for_fit(options: Options) -> bool:
    """Whether an option was given that only a fit can honour."""
    given = set(options.given()) & set(FIT_OPTIONS)
    return bool(given - {"activation", "precision"}) or options.checked_precision() != "float64"


def fitted(data: Data, options: Options, progress: Progress) -> tuple[str, Network]:
    """A table's network and its method. One input and one target get the fewest pieces, if the options allow it."""
    band, notes = band_for(data, options)
    polyline = options.activation in (None, "relu") and options.seed is None and options.max_depth is None
    one_by_one = data.inputs.shape[1] == data.targets.shape[1] == 1
    if not (options.method == "pieces" or (options.method is None and polyline and one_by_one)):
        return _smooth(data, band, options, notes, progress)
    watch = options.fit_deadline(progress, math.inf).watch
    try:
        claim = claim_of(pieces.fit(data, band, options.shape, options.checked_precision(), watch))
    except TimeUp:
        raise ToleranceError("time ran out before the fewest pieces were found; raise `timeout=`") from None
    except ToleranceError:
        # Hinges cancel where the target falls by decades, and round too much. A smooth fit has squares for that.
        if options.method is None and options.activation is None and any(band.tolerance.relative):
            with suppress(ToleranceError):
                return _smooth(data, band, options, notes, progress)
        raise
    return "pieces", claim.with_summary(claim.summary + notes, data.target_names)


def _smooth(data: Data, band: Band, options: Options, notes: Lines, progress: Progress) -> tuple[str, Network]:
    def interpolant() -> Network:
        from provenet.construct.tables import linear

        return linear.interpolate(data, progress)

    simplices = simplices_for(np.unique(data.inputs, axis=0)) if len(data.rows) <= _SMALL else np.inf
    return fit_or_interpolate(data, band, options, describe(data, "")[:1] + notes, simplices, interpolant, progress)


def band_for(data: Data, options: Options) -> tuple[Band, Lines]:
    """Also a note for the summary, if the tolerance had to be chosen."""
    require_moderate(data)
    side, precision = options.checked_side(), options.checked_precision()
    if options.tol is not None or options.rtol is not None:
        return Band(read_tolerances(options.tol, options.rtol, data.target_names), side), []
    if options.method is not None or (side is None and precision == "float64"):
        raise ProvenetError("give `tol=` or `rtol=`, the largest error allowed at a row, to fit a network")
    scales = np.where(np.ptp(data.targets, axis=0) > 0, np.ptp(data.targets, axis=0), np.abs(data.targets[0]) + 1e-20)
    absolute = tuple(float(format_down(_DEFAULT_SHARE * scale, 1)) for scale in scales)
    cause = "stays on no side" if side else "is proved in float64 only"
    note = (
        f"the exact interpolant {cause}, so this is a fit within {_DEFAULT_SHARE:.1%} of the range; choose with `tol=`"
    )
    return Band(Tolerance(absolute, (0.0,) * len(absolute)), side), [("note", note)]


def fit_or_interpolate(
    data: Data,
    band: Band,
    options: Options,
    summary: Lines,
    simplices: float,
    interpolant: Callable[[], Network],
    progress: Progress,
) -> tuple[str, Network]:
    """The fit, unless the rows are so few that their interpolant on so many `simplices` is smaller."""
    from provenet.fit.formula import Settings
    from provenet.fit.tables.fit import Request, fit_table

    settings = Settings(options.fit_activation(), options.fit_seed(), options.checked_depth())
    request = Request(data, band, options.shape, options.checked_precision(), settings)
    deadline = options.fit_deadline(progress, FIT_SECONDS + len(data.rows) / _ROWS_A_SECOND)
    inputs, outputs, rival = data.inputs.shape[1], data.targets.shape[1], None
    # It would honour no other option.
    plain = request.precision == "float64" and set(options.given()).isdisjoint(
        ("method", "side", "shape", "activation", "max_depth")
    )
    if plain and simplices * ((inputs + 1) ** 2 + outputs * (2 * inputs + 3)) <= _SMALL:
        with suppress(ProvenetError):
            claim = claim_of(interpolant())
            if claim.proof.certificate.upper <= band.allowed(data.targets).min():
                note = ("note", "the interpolant of so few rows is smaller than any fit that was found")
                rival = claim.with_summary([*claim.summary, note], data.target_names)
    try:
        network = fit_table(request, summary, deadline)
    except ToleranceError:
        if rival is None:
            raise
        return "mesh", rival
    return ("fit", network) if rival is None or network.size <= rival.size else ("mesh", rival)
