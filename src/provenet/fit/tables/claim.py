"""The claim of a network fitted to a table or a mesh. `check` proves it again from the weights and the rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from provenet.construct.claims.claim import Findings, malformed_proof
from provenet.construct.claims.findings import error_findings, joined, shape_findings
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band
from provenet.construct.tables.band_claim import BandClaim, Between, error_at_rows, rounding_words
from provenet.construct.tables.rows import blurred_box, bounding_box
from provenet.construct.tables.selection import predicate, where_of
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.mesh import MeshData
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.shapes import Shape
from provenet.core.table import Data
from provenet.fit.proof.problem import Attempt
from provenet.fit.proof.rounding import RoundingErrors
from provenet.fit.proof.shapes import prove_shapes
from provenet.fit.tables.at_rows import RowErrors, row_errors
from provenet.fit.tables.second_figure import between_again
from provenet.formats.stored import fits_float32
from provenet.network import Network


class TableFitClaim(BandClaim):
    kind = "table-fit"
    # `TableClaim` takes version 1 for a file that holds its rows.
    version = 2

    @classmethod
    def save(
        cls,
        network: Network,
        precision: Precision,
        data: Data,
        band: Band,
        shapes: Sequence[Shape],
        errors: RowErrors,
        between: Between,
        summary: Lines,
    ) -> Network:
        entries = cls._band_entries(band, band.output_errors(data.target_names, errors.reach, data.targets), between)
        entries |= {"shapes": [list(shape) for shape in shapes]}
        if isinstance(data, MeshData):
            entries |= {"cells_sha256": _cells_digest(data), "fields": list(data.fields)}
        certificate = _certificate(network, precision, data, errors)
        certificate = replace(certificate, approximation=float((np.abs(errors.middle) + errors.noise).max()))
        return cls._saved_with_rows(network.layers, data, certificate, summary, entries, precision=precision)

    @property
    def fields(self) -> list[str] | None:
        return list(map(str, self._trace["fields"])) if "cells_sha256" in self._trace else None

    @property
    def shapes(self) -> tuple[Shape, ...]:
        with malformed_proof():
            return tuple(Shape(*map(int, shape)) for shape in self._trace["shapes"])

    def is_its_table(self, data: Data) -> bool:
        cells = _cells_digest(data) if isinstance(data, MeshData) else None
        return super().is_its_table(data) and cells == self._trace.get("cells_sha256")

    def rows(self) -> Data:
        table = self.proof.table
        if self.fields is not None and table is None:
            raise FileFormatError(
                "the bound can only be derived from the mesh, and the file holds just a digest of that; give the "
                "mesh too, as in provenet check f.onnx mesh.vtu or pn.check(model, mesh)"
            )
        data = super().rows()
        assert table is not None
        return replace(table, input_names=data.input_names, target_names=data.target_names)

    def findings(self) -> Findings:
        error = self.proof.stated
        shapes = shape_findings(self.shapes, self.network.input_names or (), self.target_names)
        place = "on the least box around the rows" + ", where the condition holds" * bool(self.where)
        shapes = shapes._replace(lines=[(label, f"{text} {place}") for label, text in shapes.lines])
        outputs = error_findings(self.output_errors(error), error.basis)
        return joined(outputs, super().findings(), shapes, Findings([], {"method": "fit"}))

    def _derive(self, progress: Progress) -> Certificate:
        network, precision, band, stated = self.network, self.proof.precision, self.band, self.stated_between
        places = (range(network.outputs), range(network.inputs), (1, 2), (1, -1))
        known = all(part in place for shape in self.shapes for part, place in zip(shape, places, strict=True))
        if self._trace["version"] != self.version or stated is None or not known:
            raise CheckError("the stored proof is malformed")
        if network.output_names != self.target_names:
            raise CheckError("the outputs of the network are not those that the proof is about")
        if precision == "float32" and not fits_float32(network):
            raise CheckError("the weights are not float32 numbers")
        data = self.rows()
        errors = row_errors(network, precision, data, progress)
        excess = band.excess(errors.middle - errors.rounding, errors.middle + errors.rounding, data.targets)
        if not (excess <= 0).all():
            raise CheckError(
                f"the network may miss row {data.rows[int(excess.max(axis=1).argmax())]} by more than stated"
            )
        if not prove_table_shapes(network, data, self.shapes, Deadline(progress=progress)).proved:
            raise CheckError("the stated shape does not follow from the weights")
        outputs = band.output_errors(data.target_names, errors.reach, data.targets)
        self._require_figures(outputs, between_again(network, precision, data, stated, progress))
        return self._as_stated(_certificate(network, precision, data, errors))


def prove_table_shapes(network: Network, data: Data, shapes: Sequence[Shape], deadline: Deadline) -> Attempt:
    """On the least box around the rows, where the condition that chose them holds."""
    where = predicate(where_of(data), data.input_names)
    return prove_shapes(network, bounding_box(data.inputs, data.input_names), shapes, where, deadline)


def _certificate(network: Network, precision: Precision, data: Data, errors: RowErrors) -> Certificate:
    least = errors.least.max(axis=1)
    return Certificate(
        quantity=error_at_rows(data, *("node", "mesh") * isinstance(data, MeshData)),
        lower=max(float(least.max()), 0.0),
        upper=float(errors.reach.max()),
        basis="proved",
        domain=blurred_box(data.inputs, data.input_names, keep_decades=True),
        assumptions=RoundingErrors(network, precision).assumptions,
        method=f"an enclosure at every row, and {rounding_words(precision)} in any order of summation",
        witness=tuple(data.inputs[least.argmax()].tolist()),
        approximation=float(np.abs(errors.middle).max()),
        rounding=float(errors.rounding.max()),
    )


def _cells_digest(data: MeshData) -> str:
    """Of the cells and of the nodes in their order, to which the cells refer."""
    parts = (data.inputs.astype("<f8"), data.cells.astype("<i8"))
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()
