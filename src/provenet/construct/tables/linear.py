"""Linear interpolation between the rows of a table, as a mesh network."""

from dataclasses import replace

from provenet.construct.mesh import interpolate_mesh
from provenet.construct.tables.record import describe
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
            "Subtract any large offset from the inputs, or use --method lipschitz"
        ) from error
    assert network.proof is not None
    summary = [*describe(table, f"linear interpolation on {name}"), *network.proof.trace["summary"]]
    trace = {**network.proof.trace, "summary": summary}
    return replace(network, output_names=data.target_names, proof=replace(network.proof, trace=trace))
