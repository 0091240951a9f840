"""The picture of the regions in a plane: the partition, the function or the classes, and the slope."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection, TriMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from provenet.analyze.regions import Regions
from provenet.analyze.regions.cells import Cells
from provenet.analyze.regions.decisions import faces_between
from provenet.analyze.regions.domain import Domain, plane_frame
from provenet.core.text import shortened
from provenet.numerics.array_types import Floats, Integers
from provenet.report.regions.colours import LEGEND, MOST_LABELS, class_colours, output_name, piece_colours

# Past this many regions the edges would hide everything else.
_MOST_OUTLINED = 150_000
_MOST_CONTOURED = 20_000


def draw_maps(found: Regions) -> Figure:
    cells, domain = found.partition.cells, found.partition.domain
    # A slice is drawn with its true lengths and angles.
    frame = plane_frame(domain) if domain.kind == "slice" else np.eye(2)
    figure = Figure(figsize=(15, 5.9), layout="constrained")
    left, middle, right = panels = figure.subplots(1, 3, sharex=True, sharey=True)

    _draw_partition(left, found, frame)
    handles: list[Any] = []
    if cells.maps.shape[1] == 1:
        _draw_function(middle, found, frame)
    else:
        handles += _draw_classes(middle, found, frame)
    if faces := [face.vertices @ frame.T for face in found.boundary()]:
        label = "sign change" if cells.maps.shape[1] == 1 else "decision boundary"
        for panel in (left, middle):
            panel.add_collection(LineCollection(faces, colors="white", linewidths=2.6, capstyle="round", zorder=3))
            lines = LineCollection(faces, colors="black", linewidths=1.2, capstyle="round", zorder=4, label=label)
            panel.add_collection(lines)
        handles.append(lines)
    handles.append(_draw_slopes(right, found, frame))

    for panel in panels:
        _label(panel, domain, frame)
    left.set_ylabel("distance" if domain.kind == "slice" else shortened(domain.names[1], 40), parse_math=False)
    for text in figure.legend(handles=handles, ncols=8, **LEGEND).get_texts():  # type: ignore[call-overload]
        text.set_parse_math(False)
    return figure


def _draw_partition(panel: Axes, found: Regions, frame: Floats) -> None:
    cells = found.partition.cells
    _fill(panel, cells, frame, piece_colours(found.piece_labels))
    panel.set_title("regions, coloured by piece")
    if len(found) > _MOST_OUTLINED:
        return
    # Where many regions merge, the edges between pieces stand out from those within one.
    is_merged = found.pieces < min(0.9 * len(found), 5000)
    colour = "0.55" if is_merged else "0.15"
    panel.plot(*_outlines(cells, frame).T, color=colour, linewidth=_width(len(found)), rasterized=True)
    if is_merged:
        edges = [face.vertices @ frame.T for face in faces_between(found.partition, found.piece_labels)]
        panel.add_collection(LineCollection(edges, colors="0.15", linewidths=_width(found.pieces), zorder=2.5))


def _width(polygons: int) -> float:
    return min(0.8, 16 / polygons**0.5)


def _draw_function(panel: Axes, found: Regions, frame: Floats) -> None:
    """A fan of triangles for each region, shaded by the values at their corners."""
    cells = found.partition.cells
    cell_of = np.repeat(np.arange(len(cells)), cells.counts[:, 0])
    maps, firsts, rows = cells.maps[cell_of, 0], cells.starts[cell_of, 0], np.arange(len(cell_of))
    values = maps[:, 0] + (maps[:, 1:3] * cells.vertices).sum(axis=1)
    fan = np.stack([firsts, rows - 1, rows], axis=1)[rows >= firsts + 2]
    x, y = frame @ cells.vertices.T
    mesh = Triangulation(x, y, fan)
    scale = Normalize(values.min(), values.max())
    levels = np.unique(np.linspace(values.min(), values.max(), 65))
    if len(cells) <= _MOST_CONTOURED and len(levels) > 1:
        # Shading would blend the colours of distant corners, not their values.
        panel.tricontourf(mesh, values, levels=levels, norm=scale, antialiased=False).set_rasterized(True)
    else:
        panel.add_collection(TriMesh(mesh, array=values, norm=scale, rasterized=True))
    panel.figure.colorbar(ScalarMappable(scale), ax=panel, shrink=0.8)
    panel.set_title(output_name(found, 0) + found.before_squash, parse_math=False)


def _draw_classes(panel: Axes, found: Regions, frame: Floats) -> list[Patch]:
    present, colours = class_colours(found)
    colours = 1 - 0.6 * (1 - colours)
    _fill(panel, found.decisions.partition.cells, frame, colours[found.decisions.classes])
    panel.set_title("the greatest output")
    return [Patch(color=colours[k], label=output_name(found, k)) for k in present[:MOST_LABELS]]


def _draw_slopes(panel: Axes, found: Regions, frame: Floats) -> Any:
    cells = found.partition.cells
    jacobians = cells.maps[..., 1:3] @ np.linalg.inv(frame)
    if jacobians.shape[1] == 1:
        slopes = np.hypot(*jacobians[:, 0].T)
    else:
        slopes = np.linalg.norm(np.nan_to_num(jacobians), 2, axis=(1, 2))
    shades = ScalarMappable(Normalize(0, slopes.max() or 1), colormaps["magma"])
    _fill(panel, cells, frame, shades.to_rgba(slopes))
    panel.figure.colorbar(shades, ax=panel, shrink=0.8)
    panel.set_title("slope in the Euclidean norm")
    centre = frame @ cells.vertices[cells.vertex_rows(int(slopes.argmax()))].mean(axis=0)
    style: dict[str, Any] = {"color": "tab:cyan", "markersize": 9, "markeredgewidth": 2, "clip_on": False}
    return panel.plot(*centre, "x", label="a steepest region", **style)[0]


def _fill(panel: Axes, cells: Cells, frame: Floats, colours: Floats) -> None:
    """Polygons go to Matplotlib in one array for each number of corners, which is many times faster than a list."""
    for corners in np.unique(cells.counts[:, 0]):
        chosen = np.flatnonzero(cells.counts[:, 0] == corners)
        polygons = _polygons(cells, chosen, corners) @ frame.T
        style: dict[str, Any] = {"linewidths": 0, "antialiaseds": False, "rasterized": True}
        panel.add_collection(PolyCollection(polygons, facecolors=colours[chosen], **style), autolim=False)  # type: ignore[arg-type]


def _polygons(cells: Cells, chosen: Integers, corners: int) -> Floats:
    return cells.vertices[cells.starts[chosen, :1] + np.arange(corners)]


def _outlines(cells: Cells, frame: Floats) -> Floats:
    """All edges as one line with gaps. Each inner edge occurs in both directions, and one of them is enough."""
    following = np.arange(1, len(cells.vertices) + 1)
    following[cells.starts[1:, 0] - 1] = cells.starts[:-1, 0]
    a, b = cells.vertices @ frame.T, cells.vertices[following] @ frame.T
    forward = (b - a) @ [1, np.pi] > 0
    return np.stack([a, b, np.full_like(a, np.nan)], axis=1)[forward].reshape(-1, 2)


def _label(panel: Axes, domain: Domain, frame: Floats) -> None:
    corners = domain.corners @ frame.T
    panel.fill(*corners.T, fill=False, edgecolor="0.15", linewidth=0.8, zorder=2)
    low, high = corners.min(axis=0), corners.max(axis=0)
    room = (high - low) * (0.06 if domain.kind == "slice" and len(corners) == 3 else 0.02 * (domain.kind == "polygon"))
    panel.set(xlim=(low[0] - room[0], high[0] + room[0]), ylim=(low[1] - room[1], high[1] + room[1]))
    panel.set_xlabel("distance" if domain.kind == "slice" else shortened(domain.names[0], 40), parse_math=False)
    panel.locator_params(nbins=6)
    shape = (high[1] - low[1]) / (high[0] - low[0])
    panel.set_box_aspect(shape if domain.kind != "box" and 0.2 < shape < 5 else 1)
    if domain.kind == "slice":
        for number, point in enumerate([np.zeros(2), *frame.T]):
            panel.plot(*point, "o", color="white", markeredgecolor="black", markersize=13, zorder=5, clip_on=False)
            panel.annotate("abc"[number], (point[0], point[1]), ha="center", va="center", fontsize=9, zorder=6)
