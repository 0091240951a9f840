"""The picture of the regions on a segment: the outputs, their slopes, and where the regions end."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from provenet.analyze.regions import Regions
from provenet.core.text import shortened
from provenet.numerics.array_types import Floats
from provenet.report.regions.colours import LEGEND, MOST_LABELS, class_colours, output_name

# More marks than this merge into a smear.
_MOST_MARKS = 300


def draw_curves(found: Regions) -> Figure:
    cells, domain = found.partition.cells, found.partition.domain
    # The regions of a segment are in order, and so are the two ends of each.
    ends = np.append(cells.vertices[::2, 0], cells.vertices[-1, 0])
    maps = np.concatenate([cells.maps, cells.maps[-1:]])
    values, slopes = maps[..., 0] + maps[..., 1] * ends[:, None], maps[..., 1]
    is_break = np.diff(found.piece_labels) != 0

    figure = Figure(figsize=(10, 7), layout="constrained")
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[10, 6, 1])
    present, colours = class_colours(found)
    outputs = values.shape[1]
    for k in range(outputs) if outputs <= MOST_LABELS else present[:MOST_LABELS]:
        style = {"color": colours[k], "linewidth": 1.3 if len(found) < 5000 else 0.7}
        top.plot(ends, values[:, k], label=output_name(found, k), **style)
        middle.plot(ends, slopes[:, k], drawstyle="steps-post", **style)
    if outputs == 1 and is_break.sum() <= _MOST_MARKS:
        top.plot(ends[1:-1][is_break], values[1:-1, 0][is_break], ".", color=colours[0])
    crossings = [face.vertices[0, 0] for face in found.boundary()]
    _lines(top, np.array(crossings), "sign change" if outputs == 1 else "decision boundary", "black", "--")
    _lines(bottom, ends[1:-1][~is_break], "end of a region within a piece", "tab:orange", "-")
    _lines(bottom, ends[1:-1][is_break], "break point", "0.25", "-")

    name = shortened(domain.names[0], 40)
    top.set_ylabel("value" + found.before_squash, parse_math=False)
    if outputs > MOST_LABELS:
        top.set_title(f"of the {outputs:,} outputs, those that are greatest somewhere", fontsize="medium")
    middle.set_ylabel(f"derivative by {name}", parse_math=False)
    bottom.set_xlabel(name + ", from the first point to the second" * (domain.kind == "segment"), parse_math=False)
    bottom.set(yticks=[], xlim=(ends[0], ends[-1]))
    for panel in (top, middle):
        panel.grid(color="0.92")
    for text in figure.legend(ncols=5, **LEGEND).get_texts():  # type: ignore[call-overload]
        text.set_parse_math(False)
    return figure


def _lines(panel: Axes, places: Floats, label: str, colour: str, style: str) -> None:
    if len(places):
        x = np.repeat(places, 3)
        y = np.tile([0, 1, np.nan], len(places))
        width = float(np.clip(_MOST_MARKS / len(places), 0.15, 0.9))
        panel.plot(x, y, style, color=colour, linewidth=width, label=label, transform=panel.get_xaxis_transform())
