"""The claim of a mesh network. Its trace holds the mesh and the values."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from provenet.construct.claims.claim import pack, unpack
from provenet.construct.mesh.certify import STORED_TYPES, prove, state
from provenet.construct.mesh.locate import outside_cells
from provenet.construct.mesh.neighbours import Neighbours
from provenet.construct.tables.claim import TableClaim
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError
from provenet.core.mesh import Mesh, checked_mesh
from provenet.core.progress import Progress
from provenet.core.table import folded
from provenet.core.text import listed
from provenet.network import Network
from provenet.numerics.array_types import Floats

# In base64 this stays below the 100 MB that the header of a safetensors file can hold.
BYTES = 70_000_000


class MeshClaim(TableClaim):
    """The nodes and their values are its rows, which may have come from a table."""

    kind = "mesh"
    version = 1

    @classmethod
    def save(cls, network: Network, certificate: Certificate, mesh: Mesh) -> Network:
        arrays = {name: pack(getattr(mesh, name), kind) for name, kind in STORED_TYPES.items()}
        entries = {"dimension": mesh.dimension, "outputs": mesh.values.shape[1], **arrays}
        return cls._saved(network, certificate, [("mesh", str(mesh))], entries)

    @cached_property
    def mesh(self) -> Mesh:
        try:
            widths = self._trace["dimension"], self._trace["dimension"] + 1, self._trace["outputs"]
            points, cells, values = (
                unpack(self._trace[name], kind).reshape(-1, width)
                for (name, kind), width in zip(STORED_TYPES.items(), widths, strict=True)
            )
            return checked_mesh(points, cells, values)
        except (KeyError, TypeError, ValueError) as error:
            raise CheckError("the mesh that is stored with the proof is damaged") from error

    @property
    def is_from_table(self) -> bool:
        match self._trace:
            case {"summary": [["table", _], *_]}:
                return True
        return False

    @property
    def between(self) -> Certificate:
        return self.proof.certificate

    def outside_domain(self, points: Floats) -> NDArray[np.bool_]:
        return outside_cells(self.mesh, points)

    @property
    def domain_name(self) -> str:
        return "the mesh, where nothing is interpolated"

    def _derive(self, progress: Progress) -> Certificate:
        """Weights of the right form that compute something else are not refused, but give a larger bound."""
        bounds = prove(self.mesh, self.network, Neighbours(self.mesh), progress)
        derived = state(self.mesh, self.network, bounds, self.proof.certificate)
        if derived.domain != self.proof.certificate.domain:
            raise CheckError("the box of the certificate is not the one around its mesh")
        return derived

    def _held_rows(self) -> tuple[Floats, Floats]:
        return self.mesh.points, self.mesh.values

    def _gives_its_names(self) -> bool:
        inputs, outputs, summary = self.network.input_names or (), self.network.output_names or (), dict(self.summary)
        if "table" in summary:
            return summary["table"].endswith(f": {listed(outputs)} from {listed(inputs)}")
        if "target" in summary:
            return list(inputs) == [axis for axis in "xyz" if axis in inputs] and _are_fields(summary, outputs)
        return not outputs


def require_storable(mesh: Mesh) -> None:
    size = sum(getattr(mesh, name).size * np.dtype(kind).itemsize for name, kind in STORED_TYPES.items())
    if size > BYTES:
        raise LimitError(f"the mesh and its values take {size:,} bytes; a proof can hold {BYTES:,}")


def _are_fields(summary: dict[str, str], outputs: tuple[str, ...]) -> bool:
    """Each field on a mesh gives its name to one output or numbers several, and a formula gives the name f."""
    targets = [text.strip() for text in summary["target"].split(";")]
    names = [folded(name).rstrip("_") for name in outputs]
    cut_short = summary["target"].endswith("...")
    for target in targets[: len(targets) - cut_short]:
        may_be_formula = target in ("x", "y", "z") or not target.isidentifier()
        taken = max(_leading(names, stem) for stem in [folded(target), *["f"] * may_be_formula])
        # A target with several formulas has semicolons of its own, and its first part has taken all their names.
        if not (taken or may_be_formula):
            return False
        names = names[taken:]
    return cut_short or not names


def _leading(names: list[str], stem: str) -> int:
    """How many of the first names belong to one field."""
    if names[:1] == [stem.rstrip("_")]:
        return 1
    return next((k for k, name in enumerate(names) if name != f"{stem}{k + 1}"), len(names))
