"""The box on which a given network is analysed, and the points in it."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.core.box import Box, Ranges, numbered_names
from provenet.core.errors import ProvenetError
from provenet.core.printing import format_exact
from provenet.core.warn import warn
from provenet.formula.ranges import read_input_ranges
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.network.points import as_batch, in_input_order
from provenet.numerics.array_types import Floats

_Model = TypeVar("_Model", bound=Network | GraphModel)


def network_box(on: Ranges | None, network: Network | GraphModel) -> Box:
    """The least box of floats around the given ranges. None stands for a built network's own box.

    >>> print(network_box(["0:1", "y=-2:2"], Network.from_arrays([([[1, 1]], [0])])))
    x1 in [0, 1], y in [-2, 2]
    """
    return network_boxes(on, network)[0]


def network_boxes(on: Ranges | None, network: Network | GraphModel) -> tuple[Box, Box]:
    """That box, and the greatest one within the ranges, in which witnesses are sought."""
    if on is None or (isinstance(on, list) and not on):
        on = network.domain
    return read_input_ranges(on, input_names(network), named=bool(network.input_names))


def analysed_on(network: _Model, lower: ArrayLike, upper: ArrayLike) -> _Model:
    """The network for an analysis between these corners, or rows of corners.

    If they reach beyond the box that it was built for, there is a warning, and the same caveat for the result.
    """
    if (own := network.domain) is None:
        return network
    least, most = np.atleast_2d(lower).min(axis=0), np.atleast_2d(upper).max(axis=0)
    # A range that is written in decimals has been rounded outward.
    beyond = (least < np.nextafter(own.lower, -np.inf)) | (most > np.nextafter(own.upper, np.inf))
    if not beyond.any():
        return network
    caveat = (
        f"the inputs go beyond {own.described_sides()[int(beyond.argmax())]}, for which the network was built; "
        "there the result is about its weights, and says nothing of the function that they stand for"
    )
    warn(caveat)
    return replace(network, caveats=(*network.caveats, caveat))


def limits_for(on: Ranges | None, network: Network | GraphModel) -> Domains:
    """The box that inputs keep to, which is all of space for None."""
    if on is None:
        return boxes([-np.inf] * network.inputs, [np.inf] * network.inputs)
    box = network_box(on, network)
    return boxes(box.lower, box.upper)


def points_for(points: ArrayLike, network: Network | GraphModel, within: Domains) -> tuple[Floats, bool]:
    """Finite points of the box as rows, and whether they were given as one bare point."""
    batch, single = as_batch(in_input_order(points, network.input_names), network.inputs)
    x = np.array(batch, np.float64, order="C")
    if not len(x):
        raise ProvenetError("there are no points")
    if (faulty := ~(np.isfinite(x) & (x >= within.lower) & (x <= within.upper))).any():
        point, side = divmod(int(faulty.argmax()), network.inputs)
        fault = "lies outside its range" if np.isfinite(x[point, side]) else "is not finite"
        raise ProvenetError(f"in point {point}, {input_names(network)[side]} = {format_exact(x[point, side])} {fault}")
    return x, single


def input_names(network: Network | GraphModel) -> tuple[str, ...]:
    return network.input_names or numbered_names("x", network.inputs)
