"""The report's line charts."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from provenet.report.ticks import label_powers_plainly
from provenet.workflows.audit.schedule import Results

_PROVED, _MEASURED, _DOUBT = "#17694a", "#b3541e", "#eceae4"


@dataclass(frozen=True)
class Picture:
    """`source` is a data URL."""

    source: str
    caption: str


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode('ascii')}"


def robustness_charts(results: Results) -> list[Picture]:
    radii = results.subject.radii
    if (found := results.robustness) is not None:
        x = np.geomspace(min(radii[0], radii[-1] / 100), radii[-1], 300)
        x[-1] = radii[-1]
        certified, attacked = found.certified_accuracy(x), found.attacked_accuracy(x)
        # Both fall with the radius: a proof holds to its left and an attack to its right, but no line between.
        x, certified, attacked = x.repeat(2)[1:-1], certified[1:].repeat(2), attacked[:-1].repeat(2)
        panel = _panel("radius", "accuracy")
        panel.fill_between(x, certified, attacked, color=_DOUBT, label="undecided")
        panel.plot(x, attacked, "--", color=_MEASURED, label="under attack")
        panel.plot(x, certified, color=_PROVED, label="certified")
        panel.set(xscale="log", xlim=(x[0], x[-1]), ylim=(-0.02, 1.02))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        caption = "Accuracy against radius. The truth lies between the two curves."
    elif (moved := results.movement) and moved.found.max() > 0:
        panel = _panel("radius", "largest change of an output")
        panel.plot(radii, moved.proved.max(axis=1), "o-", color=_PROVED, label="proved bound")
        panel.plot(radii, moved.found.max(axis=1), "x--", color=_MEASURED, label="attack")
        panel.set(xscale="log", yscale="log")
        caption = "The largest change against radius. At each marked radius, the truth lies between the two marks."
    else:
        return []
    if results.subject.scales is None:
        panel.xaxis.set_major_formatter("{x:g}")
    else:
        panel.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        panel.set_xlabel("radius, as a share of each input's range")
    panel.legend(frameon=False)
    return [_finished(panel, caption)]


def spectra_charts(results: Results) -> list[Picture]:
    pictures = []
    if found := results.hessian:
        nodes, shares = found.density.nodes, found.density.weights
        panel = _panel("eigenvalue", "share of the eigenvalues")
        panel.hist(nodes, bins=60, weights=shares, log=True, color=_MEASURED)
        panel.set_ylim(0.1 / found.density.size, 2)
        pictures.append(
            _finished(panel, "The Hessian's spectrum. Eigenvalues near zero are flat directions of the loss.")
        )
    if (values := results.kernel) is not None and values[0] > 0:
        shown = values[values > 1e-14 * values[0]]
        panel = _panel("rank", "eigenvalue")
        panel.semilogy(np.arange(1, len(shown) + 1), shown, ".-", color=_MEASURED, markersize=4, linewidth=0.8)
        pictures.append(_finished(panel, "The tangent kernel's spectrum. Large eigenvalues are learnt first."))
    return pictures


def _panel(across: str, up: str) -> Axes:
    panel = Figure(figsize=(5.2, 3.3), layout="constrained").subplots()
    panel.set(xlabel=across, ylabel=up, axisbelow=True)
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(color="0.93")
    return panel


def _finished(panel: Axes, caption: str) -> Picture:
    label_powers_plainly(panel)
    content = io.BytesIO()
    panel.figure.savefig(content, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return Picture(data_url(content.getvalue(), "svg+xml"), caption)
