"""A table goes in, a method is chosen, and a network comes out."""

from typing import cast

from provenet.construct.claims.kinds import claim_of
from provenet.construct.tables import shallow
from provenet.construct.tables.band import Band
from provenet.construct.tables.claim import Reading, TableClaim
from provenet.construct.tables.lipschitz import classifier, reconstruction
from provenet.construct.tables.pieces.fit import fit
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.core.tolerance import read_tolerances
from provenet.formats.tables.columns import Columns, column_list
from provenet.formats.tables.read import TableSource, read_data
from provenet.network import Network
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import Options

_READING = ("target", "inputs", "decimal", "header", "method")
_OPTIONS = {
    "mesh": (),
    "lipschitz": ("lipschitz", "envelopes", "labels"),
    "shallow": ("activation",),
    "pieces": ("tol", "shape"),
}
_MESH_INPUTS = 3


def build_from_table(source: TableSource, options: Options, progress: Progress) -> Built:
    options.refuse_others([*_READING, *(name for names in _OPTIONS.values() for name in names)], "a table")
    # An option that belongs to one method chooses it.
    method = next((method for method, names in _OPTIONS.items() if set(options.given()) & set(names)), None)
    if options.method is not None and (method := options.method) not in _OPTIONS:
        raise ProvenetError(f"the method for a table must be one of {', '.join(_OPTIONS)}, not {method!r}")
    if method is not None:
        options.refuse_others(_OPTIONS[method], f'`method="{method}"`', common=_READING)
    if method == "pieces" and options.tol is None:
        raise ProvenetError("give `tol=`, the largest error allowed at a row, to fit the fewest pieces")

    labels = True if options.labels else None if method in (None, "lipschitz") else False
    reading = Reading(
        target=None if options.target is None else column_list(cast(Columns, options.target), "target"),
        inputs=None if options.inputs is None else column_list(options.inputs, "inputs"),
        decimal=options.decimal,
        header=None if options.header is None else bool(options.header),
    )
    data = read_data(source, **reading, labels=labels, progress=progress)
    if method is None:
        rows, inputs = data.inputs.shape
        method = "mesh" if inputs <= _MESH_INPUTS and inputs < rows and data.classes is None else "lipschitz"
    claim = claim_of(_network(data, method, options, progress))
    assert isinstance(claim, TableClaim)
    # Each piece has two numbers of its own, so with a piece for every second row they say as much as the rows.
    reveals_rows = claim.pieces is None or 2 * claim.pieces >= len(data.rows)
    network = claim.with_reading(reading).with_names_recorded()
    return Built(network, claim.proof.certificate, claim.pieces, radius=claim.radius, reveals_rows=reveals_rows)


def _network(data: Data, method: str, options: Options, progress: Progress) -> Network:
    if data.classes is not None:
        options.refuse_others((), "class labels", common=(*_READING, "labels"))
        return classifier.classify(data, progress)
    if method == "pieces":
        return fit(
            data, Band(read_tolerances(options.tol, None, data.target_names)), options.shape, "float64", progress
        )
    if method == "lipschitz":
        return reconstruction.reconstruct(data, options.lipschitz, options.envelopes, progress)
    if method == "shallow":
        return shallow.interpolate(data, "relu" if options.activation is None else options.activation, progress)
    # Meshes bring Numba, which the other methods start faster without.
    from provenet.construct.tables import linear

    return linear.interpolate(data, progress)
