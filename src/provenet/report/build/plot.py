"""The picture that suits a claim."""

from pathlib import Path

from provenet.construct.claims.claim import Claim
from provenet.construct.claims.formula import FormulaClaim
from provenet.construct.tables.band_claim import BandClaim
from provenet.construct.tables.claim import TableClaim
from provenet.core.errors import ProvenetError
from provenet.report.build.fit import plot_fit
from provenet.report.build.formula import plot_build
from provenet.report.build.mesh import plot_mesh
from provenet.report.build.table import plot_table


def plot_claim(claim: Claim, path: Path) -> None:
    if isinstance(claim, FormulaClaim):
        return plot_build(claim, path)
    if isinstance(claim, BandClaim):
        return plot_fit(claim, path)
    # Meshes bring Numba, which a formula's picture does without.
    from provenet.construct.mesh.claim import MeshClaim

    if isinstance(claim, MeshClaim):
        return plot_mesh(claim, path)
    if isinstance(claim, TableClaim):
        return plot_table(claim, path)
    raise ProvenetError("only a network from build can be drawn")
