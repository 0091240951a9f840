"""Linear interpolation between the rows of a table, as a mesh network."""

from provenet.construct.mesh import interpolate_mesh
from provenet.construct.mesh.claim import MeshClaim
from provenet.construct.tables.claim import describe
from provenet.construct.tables.rows import distinct, require_moderate
from provenet.construct.tables.triangulation import triangulate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.network import Network


def interpolate(table: Data, progress: Progress) -> Network:
    require_moderate(table)
    data = distinct(table)
    progress("Triangulating the rows")
    cells, name = triangulate(data)
    try:
        network = interpolate_mesh(data.inputs, cells, data.targets, names=data.input_names, progress=progress)
    except LimitError:
        raise
    except ProvenetError as error:
        raise ProvenetError(
            f"{data.source}: the mesh between the rows is too thin for float64 ({error}). "
            'Subtract any large offset from the inputs, or use `method="lipschitz"`'
        ) from error
    claim = MeshClaim(network)
    return claim.with_summary([*describe(table, f"linear interpolation on {name}"), *claim.summary], data.target_names)
