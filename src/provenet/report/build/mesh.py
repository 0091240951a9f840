"""A picture of a mesh network beside its sampled error."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from provenet.construct.claims.wording import size_text
from provenet.core.mesh import Mesh
from provenet.core.printing import format_up
from provenet.network import Network
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.report.figure_files import save_figure

if TYPE_CHECKING:
    from provenet.construct.mesh.claim import MeshClaim

_MOST_OUTPUTS = 3
_EDGES_UP_TO = 3_000
_FACES_UP_TO = 200_000
# The error is sampled in so many cells that about this many weights are evaluated.
_WORK = 5e8


def plot_mesh(claim: "MeshClaim", path: Path) -> None:
    """A row for each output: the field, and the error at a random point in each of some cells.

    Three dimensions are shown by the mesh's surface, and more by the nodes against the first two inputs.
    """
    from matplotlib.figure import Figure

    network, mesh, error = claim.network, claim.mesh, claim.proof.certificate
    assert error.domain is not None
    names, rows = error.domain.names, min(network.outputs, _MOST_OUTPUTS)
    points, errors = _sampled_errors(network, mesh)
    draw = {1: _draw_curve, 2: _draw_map, 3: _draw_surface}.get(mesh.dimension, _draw_nodes)
    projection = "3d" if mesh.dimension == 3 else None

    figure = Figure(figsize=(11, 0.9 + 4 * rows), layout="constrained")
    panels = figure.subplots(rows, 2, squeeze=False, subplot_kw={"projection": projection})
    for row in range(rows):
        left, right = panels[row]
        field = draw(left, mesh, mesh.values[:, row])
        if field is None:
            right.plot(points[:, 0], errors[:, row], ".", markersize=3)
        else:
            shown = points[:, : 3 if projection else 2].T
            reach = float(np.abs(errors[:, row]).max()) or error.upper
            dots = right.scatter(*shown, c=errors[:, row], s=12, cmap="coolwarm", vmin=-reach, vmax=reach)
            figure.colorbar(field, ax=left, shrink=0.8, pad=0.12 if projection else 0.04)
            figure.colorbar(dots, ax=right, shrink=0.8, pad=0.12 if projection else 0.04)
        name = network.output_names[row] if network.output_names else f"output {row + 1}"
        left.set_title(f"{name} on {mesh}", parse_math=False)
        right.set_title("network - interpolant (sampled)")
        for panel in (left, right):
            _frame(panel, mesh, names)
    counts = size_text(network)
    notes = [f"first {rows} of {network.outputs} outputs"] * (network.outputs > rows)
    figure.suptitle("\n".join([f"Proved error \u2264 {format_up(error.upper)}  ({counts})", *notes]))
    save_figure(figure, path)


def _sampled_errors(network: Network, mesh: Mesh) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    count = int(np.clip(_WORK / network.size, 32, 2000))
    cells = mesh.cells[np.resize(rng.permutation(len(mesh.cells)), count)]
    weights = rng.dirichlet(np.ones(mesh.dimension + 1), count)
    points, wanted = (np.einsum("ij,ijk->ik", weights, array[cells]) for array in (mesh.points, mesh.values))
    return points, evaluate_by_layers(network, points) - wanted


def _frame(panel: Any, mesh: Mesh, names: tuple[str, ...]) -> None:
    shown = mesh.dimension if mesh.dimension <= 3 else 2
    low, high = mesh.points.min(axis=0)[:shown], mesh.points.max(axis=0)[:shown]
    for axis, name, *ends in zip("xyz", names, low, high, strict=False):
        getattr(panel, f"set_{axis}label")(name, parse_math=False, labelpad=10 if shown == 3 else 4)
        panel.set(**{f"{axis}lim": ends})
    # Sides of very different lengths are likely to be in different units.
    extent = high - low
    if shown > 1 and extent.max() < (30 if shown == 3 else 8) * extent.min():
        panel.set_aspect("equal")
    if shown == 3:
        for axis, length in zip("xyz", extent, strict=True):
            panel.locator_params(axis=axis, nbins=1 if 4 * length < extent.max() < 30 * extent.min() else 4)


def _draw_curve(panel: Any, mesh: Mesh, values: Floats) -> None:
    # NaN lifts the pen after each segment, so that gaps in the domain stay open.
    x, y = (
        np.column_stack([array[mesh.cells], np.full(len(mesh.cells), np.nan)]) for array in (mesh.points[:, 0], values)
    )
    panel.plot(x.ravel(), y.ravel(), marker="." if len(mesh.cells) <= 200 else "")


def _draw_map(panel: Any, mesh: Mesh, values: Floats) -> Any:
    field = panel.tripcolor(*mesh.points.T, values, triangles=mesh.cells, shading="gouraud", rasterized=True)
    if len(mesh.cells) <= _EDGES_UP_TO:
        panel.triplot(*mesh.points.T, mesh.cells, color="black", linewidth=0.3, alpha=0.5)
    return field


def _draw_surface(panel: Any, mesh: Mesh, values: Floats) -> Any:
    from mpl_toolkits.mplot3d.art3d import Poly3DCollection  # type: ignore[import-untyped]

    faces = np.sort(mesh.cells, axis=1)[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3)
    faces, uses = np.unique(faces, axis=0, return_counts=True)
    faces = faces[uses == 1]
    faces = faces[:: 1 + len(faces) // _FACES_UP_TO]
    edges = {"edgecolor": "black", "linewidth": 0.15} if len(faces) <= _EDGES_UP_TO else {"antialiased": False}
    surface = Poly3DCollection(mesh.points[faces], array=values[faces].mean(axis=1), **edges)
    panel.add_collection3d(surface)
    return surface


def _draw_nodes(panel: Any, mesh: Mesh, values: Floats) -> Any:
    return panel.scatter(*mesh.points[:, :2].T, c=values, s=12, rasterized=True)
