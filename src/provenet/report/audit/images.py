"""The report's raster pictures: the regions, and test images beside their adversarial examples."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.transforms import Bbox

from provenet.core.printing import format_radius
from provenet.core.text import shortened
from provenet.numerics.array_types import Floats
from provenet.report.audit.charts import Picture, data_url
from provenet.report.audit.statement import at_most
from provenet.report.regions.colours import MOST_LABELS, class_colours, output_name
from provenet.report.regions.curves import draw_curves
from provenet.report.regions.maps import draw_maps
from provenet.report.statement import plot_answer
from provenet.workflows.audit.schedule import Results
from provenet.workflows.robustness.classes import evaluated

_EXAMPLES, _STATEMENTS = 6, 2


@dataclass(frozen=True)
class Example:
    """Data URLs of a test image and of the nearest misclassified one that was found, and their classes."""

    before: str
    after: str
    right: str
    wrong: str
    safe: str
    broken: str


def region_pictures(results: Results) -> list[Picture]:
    """A plane's three panels become three pictures, which a narrow page can stack."""
    if results.view is None:
        return []
    found = results.view.regions
    if len(found.coordinates) == 1:
        return [Picture(_png(_pixels(draw_curves(found))), "The outputs, their slopes and the ends of the regions.")]
    figure = draw_maps(found)
    figure.set_size_inches(13.5, 4.1)
    figure.legends.clear()
    panels, bars = figure.axes[:3], figure.axes[3:]
    for panel in panels:
        panel.tick_params(labelleft=True)
        panel.set_ylabel(panels[0].get_ylabel(), parse_math=False)
        panel.set_title("")
    pixels = _pixels(figure)
    one = results.subject.network.outputs == 1
    owned = [[], bars[:1] if one else [], bars[-1:]]
    line = f" The black line is {'where it changes sign' if one else 'the decision boundary'}." * bool(found.boundary())
    captions = [
        "The regions. Neighbours with the same map share a colour.",
        ("The output." if one else "The greatest output.") + line,
        "The slope, in the Euclidean norm. The cross marks the steepest region.",
    ]
    pictures = []
    for panel, own, caption in zip(panels, owned, captions, strict=True):
        extent = Bbox.union([axes.get_tightbbox() for axes in (panel, *own)]).padded(4)  # type: ignore[misc]
        left, right = max(0, int(extent.x0)), int(extent.x1)
        top, bottom = max(0, len(pixels) - int(extent.y1)), len(pixels) - int(extent.y0)
        pictures.append(Picture(_png(pixels[top:bottom, left:right]), caption))
    return pictures


def statement_pictures(results: Results) -> list[Picture]:
    """For one or two inputs, where the first statements that are not proved hold and where they fail."""
    shown = [each for each in results.answers if not each.holds][:_STATEMENTS] * (
        len(results.subject.varying) in (1, 2)
    )
    return [Picture(_png(_pixels(plot_answer(each))), shortened(each.statement, 300)) for each in shown]


def class_legend(results: Results) -> list[tuple[str, str]]:
    """The colour and name of each class in the middle picture."""
    if results.view is None or len(results.view.regions.coordinates) == 1 or results.subject.network.outputs == 1:
        return []
    found = results.view.regions
    present, colours = class_colours(found)
    return [(to_hex(1 - 0.6 * (1 - colours[k])), output_name(found, k)) for k in present[:MOST_LABELS]]


def examples(results: Results) -> list[Example]:
    """The first test images that are classified correctly and fell to an attack: a random few, not the worst."""
    subject, found = results.subject, results.robustness
    if found is None or subject.image is None or subject.examples is None or subject.examples.classes is None:
        return []
    chosen = np.flatnonzero(found.correct & np.isfinite(found.upper))[:_EXAMPLES]
    if not len(chosen):
        return []
    names, labels, shape = subject.examples.classes, subject.examples.y[chosen], subject.image
    outputs = evaluated(subject.network, found.examples[chosen])
    rivals = outputs.argmax(axis=1) if outputs.shape[1] > 1 else 1 - labels
    low, high = min(subject.box.lower), max(subject.box.upper)
    if subject.outside:
        low, high = float(subject.examples.x.min()), float(subject.examples.x.max())

    def shown(x: Floats) -> str:
        image = np.clip((x.reshape(shape) - low) / ((high - low) or 1), 0, 1)
        image = np.moveaxis(image, 0, -1) if shape[0] == 3 else image
        return _png(np.dstack([image] * 3) if image.ndim == 2 else image)

    return [
        Example(
            shown(subject.examples.x[k].astype(np.float64)),
            shown(found.examples[k]),
            shortened(names[label], 24),
            shortened(names[rival], 24),
            format_radius(found.lower[k], 2),
            at_most(found.upper[k], 2),
        )
        for k, label, rival in zip(chosen, labels, rivals, strict=True)
    ]


def _pixels(figure: Figure) -> Any:
    figure.set_dpi(140)
    canvas = FigureCanvasAgg(figure)
    # A line through all regions is too long to be drawn in one go.
    with rc_context({"agg.path.chunksize": 10_000}):
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def _png(pixels: Any) -> str:
    content = io.BytesIO()
    imsave(content, np.ascontiguousarray(pixels), format="png")
    return data_url(content.getvalue(), "png")
