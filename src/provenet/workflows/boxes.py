"""The box on which a given network is analysed, from the ways in which callers write it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.core.printing import format_exact
from provenet.core.warn import warn
from provenet.formula.inputs import read_side
from provenet.network import Network
from provenet.network.points import as_batch
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision

_HOW = "give one range for all inputs, as in --on -1:1 or on=(-1, 1), or one for each"


def network_box(on: Any, network: Network) -> Box:
    """The least box of floats around the given ranges. None stands for a built network's own box.

    >>> print(network_box(["0:1", "y=-2:2"], Network.from_arrays([([[1, 1]], [0])])))
    x1 in [0, 1], y in [-2, 2]
    """
    return network_boxes(on, network)[0]


@working_precision()
def network_boxes(on: Any, network: Network) -> tuple[Box, Box]:
    """That box, and the greatest one within the ranges, in which witnesses are sought."""
    if on is None or (isinstance(on, list) and not on):
        on = network.domain
        if on is None:
            raise ProvenetError(f"the inputs need ranges: {_HOW}")
    given = _named_ranges(on)
    if len(given) == 1 and given[0][0] is None:
        names = input_names(network)
        sides = [read_side(names[0] if len(names) == 1 else "the inputs", given[0][1], "float64")] * len(names)
    elif len(given) == network.inputs:
        names, ranges = _in_order(given, network)
        sides = [read_side(name, ends, "float64") for name, ends in zip(names, ranges, strict=True)]
    else:
        raise ProvenetError(f"the network has {network.inputs:,} inputs, but there are {len(given):,} ranges; {_HOW}")
    lower, upper, inner_lower, inner_upper = zip(*sides, strict=True)
    return Box(lower, upper, names), Box(inner_lower, inner_upper, names)


def analysed_on(network: Network, lower: ArrayLike, upper: ArrayLike) -> Network:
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


def limits_for(on: Any, network: Network) -> Domains:
    """The box that inputs keep to, which is all of space for None."""
    if on is None:
        return boxes([-np.inf] * network.inputs, [np.inf] * network.inputs)
    box = network_box(on, network)
    return boxes(box.lower, box.upper)


def points_for(points: Any, network: Network, within: Domains) -> tuple[Floats, bool]:
    """Finite points of the box as rows, and whether they were given as one bare point."""
    batch, single = as_batch(points, network.inputs)
    x = np.array(batch, np.float64, order="C")
    if not len(x):
        raise ProvenetError("there are no points")
    if (faulty := ~(np.isfinite(x) & (x >= within.lower) & (x <= within.upper))).any():
        point, side = divmod(int(faulty.argmax()), network.inputs)
        fault = "lies outside its range" if np.isfinite(x[point, side]) else "is not finite"
        raise ProvenetError(f"in point {point}, {input_names(network)[side]} = {format_exact(x[point, side])} {fault}")
    return x, single


def input_names(network: Network) -> tuple[str, ...]:
    if network.input_names:
        return network.input_names
    return ("x",) if network.inputs == 1 else tuple(f"x{number + 1}" for number in range(network.inputs))


def _named_ranges(on: Any) -> list[tuple[str | None, Any]]:
    if isinstance(on, Box):
        return list(zip(on.names, zip(on.lower, on.upper, strict=True), strict=True))
    if isinstance(on, Mapping):
        return [(str(name), ends) for name, ends in on.items()]
    if not isinstance(on, Iterable):
        raise ProvenetError(f"a range has two ends, and {on!r} is not one: {_HOW}")
    items = [on] if isinstance(on, str) else list(on)
    if len(items) == 2 and not any(map(_is_range, items)):
        return [(None, items)]
    named: list[tuple[str | None, Any]] = []
    for item in items:
        if isinstance(item, str) and "=" in item:
            name, _, ends = item.partition("=")
            named.append((name.strip(), ends))
        else:
            named.append((None, item))
    return named


def _is_range(item: Any) -> bool:
    return ":" in item if isinstance(item, str) else isinstance(item, Iterable)


def _in_order(given: list[tuple[str | None, Any]], network: Network) -> tuple[tuple[str, ...], list[Any]]:
    """Ranges go by name if they all bear the inputs' names. Other names only label a network that has none."""
    own = input_names(network)
    labels = [name for name, _ in given]
    if set(labels) == set(own) and len(set(own)) == len(own):
        by_name = dict(given)
        return own, [by_name[name] for name in own]
    names = tuple(label or name for label, name in zip(labels, own, strict=True))
    if network.input_names and names != own:
        shown = ", ".join(own[:8]) + (", ..." if len(own) > 8 else "")
        raise ProvenetError(f"the network's inputs are {shown}; name each range so, or give them in order unnamed")
    if len(set(names)) < len(names):
        raise ProvenetError("a variable has two ranges")
    return names, [ends for _, ends in given]
