"""The trace of a network that was built from a table: a digest of the rows, or the rows if the weights hold them."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.construct.record import with_names_recorded
from provenet.construct.tables.rows import blurred_box, bounding_box, require_moderate
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.proof import Proof
from provenet.core.table import Data
from provenet.core.text import counted, listed
from provenet.network import Layer, Network

# Version 1 held the rows for every method, with their exact box and the worst of them.
VERSION = 2
# Every cell of the table can be read off these networks' weights, so the trace may as well hold it.
_ROWS_IN_WEIGHTS = ("lipschitz", "classifier")


def pack(values: ArrayLike, dtype: str = "<f8") -> str:
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode("ascii")


def unpack(text: str, dtype: str = "<f8") -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text, validate=True), dtype)


def digest(data: Data, *, repeats: bool) -> str:
    """The SHA-256 of the rows, whatever their order or file. Without `repeats`, equal rows count once."""
    rows = np.hstack([data.inputs, data.targets]) + 0.0
    rows = rows[np.lexsort(rows.T[::-1])]
    if not repeats:
        rows = rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))]
    heading = json.dumps([data.inputs.shape[1], data.targets.shape[1], data.classes])
    return hashlib.sha256(f"{heading}\n".encode("ascii") + rows.astype("<f8").tobytes()).hexdigest()


def describe(data: Data, method: str) -> list[list[str]]:
    """The first lines of a summary. They claim nothing, as `check` cannot vouch for free text."""
    columns = f"{listed(data.target_names)} from {listed(data.input_names)}"
    return [["table", f"{counted(len(data.rows), 'row')}: {columns}"], ["method", method]]


def recorded(
    layers: Sequence[Layer],
    data: Data,
    certificate: Certificate,
    kind: str,
    summary: list[list[str]],
    outputs: Sequence[str] | None = None,
    **entries: Any,
) -> Network:
    trace = {"kind": kind, "version": VERSION, "summary": summary, "target_names": list(data.target_names), **entries}
    if kind in _ROWS_IN_WEIGHTS:
        proof = Proof(certificate, "float64", trace | {"inputs": pack(data.inputs), "targets": pack(data.targets)})
    else:
        trace["table_sha256"] = digest(data, repeats=_counts_repeats(trace))
        proof = Proof(certificate, "float64", trace, table=data)
    return with_names_recorded(
        Network(layers, input_names=data.input_names, output_names=outputs or data.target_names, proof=proof)
    )


def table_trace(network: Network) -> dict[str, Any]:
    assert network.proof is not None
    trace = network.proof.trace
    if trace["version"] not in (1, VERSION):
        raise FileFormatError(f"its proof has version {trace['version']!r}, which this provenet does not know; upgrade")
    if network.proof.precision != "float64" or network.input_names is None:
        raise CheckError("a network from a table is proved for float64 and named inputs only")
    return trace


def is_from_table(network: Network) -> bool:
    match network.proof and network.proof.trace:
        case {"target_names": _} | {"kind": "mesh", "summary": [["table", _], *_]}:
            return True
    return False


def target_names(network: Network) -> tuple[str, ...]:
    assert network.proof is not None
    return tuple(network.proof.trace.get("target_names") or network.output_names or ())


def is_its_table(network: Network, data: Data) -> bool:
    """Whether these are the rows that a network's proof is about."""
    assert network.proof is not None
    trace, repeats = network.proof.trace, _counts_repeats(network.proof.trace)
    own = digest(stored_rows(network), repeats=repeats) if _holds_rows(trace) else trace["table_sha256"]
    return digest(data, repeats=repeats) == own


def stored_rows(network: Network) -> Data:
    """The rows that a network's proof is about, from its trace or else from the table that came with it."""
    assert network.proof is not None and network.input_names is not None
    trace, table, names = network.proof.trace, network.proof.table, target_names(network)
    if trace["kind"] == "mesh":
        from provenet.construct.mesh.trace import from_trace

        mesh = from_trace(trace)
        x, y = mesh.points, mesh.values
    elif _holds_rows(trace):
        x = unpack(trace["inputs"]).reshape(-1, network.inputs)
        y = unpack(trace["targets"]).reshape(len(x), len(names))
    elif table is None:
        raise FileFormatError(
            "the bound can only be derived from the table, and the file holds just a digest of that; give the table "
            "too, as in provenet check f.onnx table.csv or pn.check(model, table)"
        )
    elif is_its_table(network, table):
        x, y = table.inputs, table.targets
    else:
        raise CheckError("the rows are not those that the proof is about")
    classes = tuple(trace["classes"]) if trace["kind"] == "classifier" else None
    data = Data("the stored table", x, network.input_names, y, names, classes, range(1, len(x) + 1))
    require_moderate(data)
    return data


def with_table(network: Network, data: Data) -> Network:
    assert network.proof is not None
    return replace(network, proof=replace(network.proof, table=data))


def box_of(data: Data, version: int = VERSION) -> Box:
    """The box of a certificate whose file does not hold the rows."""
    return (bounding_box if version == 1 else blurred_box)(data.inputs, data.input_names)


def require_same(network: Network, layers: Sequence[Layer], outputs: Sequence[str]) -> None:
    if network.output_names != tuple(outputs):
        raise CheckError("the outputs of the network are not those that the proof is about")
    if len(layers) != len(network.layers):
        raise CheckError(f"the network has depth {network.depth}, but its proof is about depth {len(layers) - 1}")
    for index, (theirs, ours) in enumerate(zip(network.layers, layers, strict=True)):
        if theirs != ours:
            raise CheckError(f"the weights of layer {index} are not those that the proof is about")


def _holds_rows(trace: dict[str, Any]) -> bool:
    return trace["kind"] in ("mesh", *_ROWS_IN_WEIGHTS) or trace["version"] == 1


def _counts_repeats(trace: dict[str, Any]) -> bool:
    """A fit's claim counts all the rows, and an interpolant's only the distinct ones."""
    return bool(trace["kind"] == "polyline")
