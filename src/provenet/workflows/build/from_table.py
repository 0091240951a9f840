"""A table goes in, a method is chosen, and a network comes out."""

from typing import cast

from provenet.construct.claims.kinds import claim_of
from provenet.construct.tables import shallow
from provenet.construct.tables.claim import Reading, TableClaim
from provenet.construct.tables.lipschitz import classifier, reconstruction
from provenet.construct.tables.selection import read_conditions, rows_where
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.fit.tables.smaller import smaller_lines
from provenet.formats.tables.columns import Columns, column_list
from provenet.formats.tables.read import TableSource, read_data
from provenet.network import Network
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import Options
from provenet.workflows.build.within_tolerance import FIT_OPTIONS, PIECES_OPTIONS, asks_for_fit, fitted

_READING = ("target", "inputs", "decimal", "header", "where", "method")
_EXACT = {"mesh": (), "lipschitz": ("lipschitz", "envelopes", "labels"), "shallow": ("activation",)}
_OPTIONS = _EXACT | {"pieces": PIECES_OPTIONS, "fit": FIT_OPTIONS}
_MESH_INPUTS = 3


def build_from_table(source: TableSource, options: Options, progress: Progress) -> Built:
    options.refuse_others([*dict.fromkeys([*_READING, *sum(_OPTIONS.values(), ())])], "a table")
    method = options.method
    if method is not None and method not in _OPTIONS:
        raise ProvenetError(f"the method for a table must be one of {', '.join(_OPTIONS)}, not {method!r}")
    # An option that belongs to one method chooses it.
    if method is None and not set(options.given()).isdisjoint(_EXACT["lipschitz"]):
        method = "lipschitz"
    elif method is None:
        method = "fit" if asks_for_fit(options) else "shallow" if options.activation is not None else None
    common = (*_READING, "precision") if options.checked_precision() == "float64" else _READING
    if method is not None:
        options.refuse_others(_OPTIONS[method], f'`method="{method}"`', common)

    labels = True if options.labels else None if method in (None, "lipschitz") else False
    reading = Reading(
        target=None if options.target is None else column_list(cast(Columns, options.target), "target"),
        inputs=None if options.inputs is None else column_list(options.inputs, "inputs"),
        decimal=options.decimal,
        header=None if options.header is None else bool(options.header),
    )
    data = read_data(source, **reading, labels=labels, progress=progress)
    data = rows_where(data, where := read_conditions(options.where, data.input_names))
    if data.classes is not None:
        options.refuse_others((), "class labels", (*common, "labels"))
        method, network = "lipschitz", classifier.classify(data, progress)
    elif method in ("fit", "pieces"):
        method, network = fitted(data, options, progress)
    else:
        rows, inputs = data.inputs.shape
        method = method or ("mesh" if inputs <= _MESH_INPUTS and inputs < rows else "lipschitz")
        exact = claim_of(_through_rows(data, method, options, progress))
        summary = exact.summary + smaller_lines(data, exact.network.size)
        network = exact.with_summary(summary, exact.network.output_names or ())
    claim = claim_of(network)
    assert isinstance(claim, TableClaim)
    # Each piece has two numbers of its own, so with a piece for every second row they say as much as the rows.
    numbers = network.size if claim.pieces is None else 2 * claim.pieces
    return Built(
        claim.with_reading(reading, where).with_names_recorded(),
        claim.proof.certificate,
        claim.pieces,
        radius=claim.radius,
        reveals_rows=method in _EXACT or numbers >= data.targets.size,
        between=claim.between,
        method=method,
    )


def _through_rows(data: Data, method: str, options: Options, progress: Progress) -> Network:
    if method == "lipschitz":
        return reconstruction.reconstruct(data, options.lipschitz, options.envelopes, progress)
    if method == "shallow":
        return shallow.interpolate(data, "relu" if options.activation is None else options.activation, progress)
    # Meshes bring Numba, which the other methods start faster without.
    from provenet.construct.tables import linear

    return linear.interpolate(data, progress)
