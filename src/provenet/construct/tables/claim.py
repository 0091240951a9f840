"""Claims about the rows of a table. The trace has a digest of the rows, or the rows if the weights hold them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from provenet.construct.claims.claim import Claim, Findings, malformed_proof, pack, unpack
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.rows import blurred_box, bounding_box, require_moderate
from provenet.construct.tables.selection import holds_at, where_text
from provenet.core.box import Box
from provenet.core.certificate import Certificate, certificate_to_json
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.proof import Precision
from provenet.core.table import Data
from provenet.core.text import counted, listed
from provenet.network import Layer, Network
from provenet.numerics.array_types import Floats

# Version 1 held the rows for every method, with their exact box and the worst of them.
VERSION = 2


class Reading(TypedDict):
    """The options by which a table was read, so that `check` can read it alike."""

    target: list[str] | None
    inputs: list[str] | None
    decimal: str | None
    header: bool | None


class TableClaim(Claim):
    version = VERSION
    # If every cell can be read off the weights, the trace may as well hold it. Otherwise the rows are left out.
    rows_in_weights: ClassVar[bool] = False
    # A fit's claim counts all the rows, and an interpolant's only the distinct ones.
    counts_repeats: ClassVar[bool] = False

    @classmethod
    def _saved_with_rows(
        cls,
        layers: Sequence[Layer],
        data: Data,
        certificate: Certificate,
        summary: Lines,
        entries: dict[str, Any],
        outputs: Sequence[str] | None = None,
        precision: Precision = "float64",
    ) -> Network:
        network = Network(layers, input_names=data.input_names, output_names=outputs or data.target_names)
        if cls.rows_in_weights:
            rows, table = {"inputs": pack(data.inputs), "targets": pack(data.targets)}, None
        else:
            rows, table = {"table_sha256": digest(data, repeats=cls.counts_repeats)}, data
        entries = {"target_names": list(data.target_names), **entries, **rows}
        claim = cls(cls._saved(network, certificate, summary, entries, table))
        return cls(replace(network, proof=replace(claim.proof, precision=precision))).with_names_recorded()

    def with_reading(self, reading: Reading, where: Sequence[str] = ()) -> Self:
        chosen = {"where": list(where)} if where else {}
        return type(self)(replace(self.network, proof=self._amended(reading=reading, **chosen)))

    def with_table(self, data: Data) -> Self:
        return type(self)(replace(self.network, proof=replace(self.proof, table=data)))

    @property
    def reading(self) -> Reading | None:
        if (stored := self._trace.get("reading")) is None:
            return None
        return Reading(
            target=stored["target"], inputs=stored["inputs"], decimal=stored["decimal"], header=stored["header"]
        )

    @property
    def where(self) -> tuple[str, ...]:
        """The conditions by which the rows were chosen from the table."""
        with malformed_proof():
            return tuple(map(str, self._trace.get("where", ())))

    def outside_domain(self, points: Floats) -> NDArray[np.bool_]:
        return ~holds_at(self.where, self.network.input_names or (), points)

    @property
    def domain_name(self) -> str:
        return f"the domain where {where_text(self.where)}"

    @property
    def is_from_table(self) -> bool:
        return True

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(self._trace.get("target_names") or self.network.output_names or ())

    @property
    def classes(self) -> tuple[str, ...] | None:
        return None

    @property
    def fields(self) -> list[str] | None:
        """For a fit to a mesh, its targets as they were asked for."""
        return None

    @property
    def pieces(self) -> int | None:
        return None

    @property
    def radius(self) -> Certificate | None:
        return None

    @property
    def between(self) -> Certificate | None:
        """The distance from the linear interpolant of the rows, where the method bounds it."""
        return None

    def findings(self) -> Findings:
        return self._beside_conditions([], {"between": self.between and certificate_to_json(self.between)})

    def _beside_conditions(self, lines: Lines, json: dict[str, Any]) -> Findings:
        if not self.where:
            return Findings(lines, json)
        chosen = ("where", f"{where_text(self.where)}; the table's other rows are left out")
        return Findings([chosen, *lines], json | {"where": list(self.where)})

    def is_its_table(self, data: Data) -> bool:
        """Whether these are the rows that the proof is about."""
        if self._held_rows() is None:
            return bool(digest(data, repeats=self.counts_repeats) == self._trace["table_sha256"])
        return digest(data, repeats=self.counts_repeats) == digest(self.rows(), repeats=self.counts_repeats)

    def known_rows(self) -> tuple[Floats, Floats] | None:
        """The inputs and targets that the network was built from, unless only their digest is at hand."""
        table = self.proof.table
        return self._held_rows() or (None if table is None else (table.inputs, table.targets))

    def rows(self) -> Data:
        """The rows that the proof is about, from its trace or else from the table that came with it."""
        if (held := self._held_rows()) is not None:
            x, y = held
        elif (table := self.proof.table) is None:
            raise FileFormatError(
                "the bound can only be derived from the table, and the file holds just a digest of that; give the "
                "table too, as in provenet check f.onnx table.csv or pn.check(model, table)"
            )
        elif self.is_its_table(table):
            x, y = table.inputs, table.targets
        else:
            raise CheckError("the rows are not those that the proof is about")
        if (inputs := self.network.input_names) is None:
            raise CheckError("a network from a table is proved for named inputs only")
        data = Data("the stored table", x, inputs, y, self.target_names, self.classes, range(1, len(x) + 1))
        require_moderate(data)
        return data

    def _held_rows(self) -> tuple[Floats, Floats] | None:
        if not (self.rows_in_weights or self._trace["version"] == 1):
            return None
        x = unpack(self._trace["inputs"]).reshape(-1, self.network.inputs)
        return x, unpack(self._trace["targets"]).reshape(len(x), len(self.target_names))

    def _require_network(self, layers: Sequence[Layer], outputs: Sequence[str]) -> None:
        if self.network.output_names != tuple(outputs):
            raise CheckError("the outputs of the network are not those that the proof is about")
        self._require_layers(layers)


def digest(data: Data, *, repeats: bool) -> str:
    """The SHA-256 of the rows, whatever their order or file. Without `repeats`, equal rows count once."""
    rows = np.hstack([data.inputs, data.targets]) + 0.0
    rows = rows[np.lexsort(rows.T[::-1])]
    if not repeats:
        rows = rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))]
    heading = json.dumps([data.inputs.shape[1], data.targets.shape[1], data.classes])
    return hashlib.sha256(f"{heading}\n".encode("ascii") + rows.astype("<f8").tobytes()).hexdigest()


def describe(data: Data, method: str) -> Lines:
    """The first lines of a summary. They claim nothing, as `check` cannot vouch for free text."""
    columns = f"{listed(data.target_names)} from {listed(data.input_names)}"
    return [("table", f"{counted(len(data.rows), 'row')}: {columns}"), ("method", method)]


def box_of(data: Data, version: int = VERSION) -> Box:
    """The box of a certificate whose file does not hold the rows."""
    return (bounding_box if version == 1 else blurred_box)(data.inputs, data.input_names)
