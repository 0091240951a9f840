"""Colours and words that the pictures of regions share."""

import numpy as np
from matplotlib import colormaps

from provenet.analyze.regions import Regions
from provenet.core.text import shortened
from provenet.numerics.array_types import Floats, Integers

MOST_LABELS = 10
LEGEND = {"loc": "outside lower center", "frameon": False}

_STRONG = colormaps["tab10"](np.arange(10))


def class_colours(found: Regions) -> tuple[list[int], Floats]:
    """The classes that occur, and a colour for each output. Up to ten that occur get different ones."""
    present, outputs = np.unique(found.decisions.classes), max(2, len(found.output_labels))
    shades = np.arange(outputs)
    if outputs > len(_STRONG):
        shades[present] = np.arange(len(present))
    return present.tolist(), _STRONG[shades % len(_STRONG)]


def piece_colours(labels: Integers) -> Floats:
    palette = np.vstack([colormaps["Set3"](np.arange(12)), colormaps["Pastel1"](np.arange(8))])
    return palette[np.random.default_rng(0).integers(len(palette), size=labels.max() + 1)[labels]]


def output_name(found: Regions, output: int) -> str:
    name = shortened(found.output_labels[output], 40)
    # A legend would leave out a label that starts with an underscore.
    return f" {name}" if name.startswith("_") else name
