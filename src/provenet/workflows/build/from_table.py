"""A table goes in, a method is chosen, and a network comes out."""

from dataclasses import replace
from typing import Any

from provenet.construct.record import with_names_recorded
from provenet.construct.tables import classifier, lipschitz, pieces, shallow
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.formats.tables.columns import column_list
from provenet.formats.tables.read import read_data
from provenet.network import Network
from provenet.workflows.build.built import Built, refuse_others

_READING = ("target", "inputs", "decimal", "header", "method")
_OPTIONS = {
    "mesh": (),
    "lipschitz": ("lipschitz", "envelopes", "labels"),
    "shallow": ("activation",),
    "pieces": ("tol", "shape"),
}
_MESH_INPUTS = 3


def build_from_table(source: Any, options: dict[str, Any], progress: Progress) -> Built:
    refuse_others(options, [*_READING, *(name for names in _OPTIONS.values() for name in names)], "a table")
    own = {name: value for name, value in options.items() if name not in _READING}
    # An option that belongs to one method chooses it.
    method = next((method for method, names in _OPTIONS.items() if own.keys() & names), None)
    if "method" in options:
        method = str(options["method"]).strip().lower()
        if method not in _OPTIONS:
            raise ProvenetError(f"the method for a table must be one of {', '.join(_OPTIONS)}, not {method!r}")
    if method is not None:
        refuse_others(own, _OPTIONS[method], f"--method {method}")
    if method == "pieces" and "tol" not in own:
        raise ProvenetError("give --tol, the largest error allowed at a row, to fit the fewest pieces")

    labels = True if "labels" in own else None if method in (None, "lipschitz") else False
    reading = {name: options.get(name) for name in ("target", "inputs", "decimal", "header")}
    data = read_data(source, **reading, labels=labels, progress=progress)
    if method is None:
        rows, inputs = data.inputs.shape
        method = "mesh" if inputs <= _MESH_INPUTS and inputs < rows and data.classes is None else "lipschitz"
    network = _with_reading(_network(data, method, own, progress), reading)
    assert network.proof is not None
    count, radius = network.proof.trace.get("pieces"), classifier.radius_of(network) if data.classes else None
    # Each piece has two numbers of its own, so with a piece for every second row they say as much as the rows.
    reveals_rows = count is None or 2 * count >= len(data.rows)
    return Built(network, network.proof.certificate, count, radius=radius, reveals_rows=reveals_rows)


def _with_reading(network: Network, reading: dict[str, Any]) -> Network:
    """With the options by which the table was read, so that `check` can read it alike."""
    assert network.proof is not None
    columns = {name: column_list(reading[name], name) for name in ("target", "inputs") if reading[name] is not None}
    header = None if reading["header"] is None else bool(reading["header"])
    trace = network.proof.trace | {"reading": reading | columns | {"header": header}}
    return with_names_recorded(replace(network, proof=replace(network.proof, trace=trace)))


def _network(data: Data, method: str, options: dict[str, Any], progress: Progress) -> Network:
    if data.classes is not None:
        refuse_others({name: value for name, value in options.items() if name != "labels"}, (), "class labels")
        return classifier.classify(data, progress)
    if method == "pieces":
        return pieces.fit(data, options["tol"], options.get("shape"), progress)
    if method == "lipschitz":
        return lipschitz.reconstruct(data, options.get("lipschitz"), "envelopes" in options, progress)
    if method == "shallow":
        return shallow.interpolate(data, options.get("activation", "relu"), progress)
    # Meshes bring Numba, which the other methods start faster without.
    from provenet.construct.tables import linear

    return linear.interpolate(data, progress)
