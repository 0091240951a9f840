"""`regions`: the linear regions of a network on a box, segment, polygon or slice."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.regions import Regions
from provenet.analyze.regions.domain import Domain, box_domain, polygon_domain, segment_domain, slice_domain
from provenet.core.box import Ranges
from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress, silent
from provenet.core.warn import warn
from provenet.formats.model_files import Model, as_network
from provenet.formula.ranges import read_side
from provenet.network import Network
from provenet.network.calculus.composition import before_last_activation
from provenet.network.points import as_batch, in_input_order
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic, working_precision
from provenet.workflows.boxes import analysed_on, input_names, network_box

# These never decrease, so the regions of what they are applied to still tell the range and the decisions.
_SQUASHES = ("sigmoid", "tanh", "arctan", "softplus", "heaviside")


@proof_arithmetic()
def regions(
    model: Model,
    on: Ranges | None = None,
    *,
    segment: ArrayLike | None = None,
    polygon: ArrayLike | None = None,
    slice: ArrayLike | None = None,
    margin: float | None = None,
    max_regions: int = 2_000_000,
    progress: Progress | None = None,
) -> Regions:
    """The regions on which a piecewise-linear network keeps one activation pattern, as exact arithmetic finds them.

    The domain is one of: the box `on`, in which an input with equal ends is fixed; the `segment` between two points;
    the convex `polygon` with the given corners; the `slice` through three points, which is their triangle or, with a
    `margin`, a rectangle around it. By default it is a built network's own box. More than `max_regions` regions raise
    a `LimitError`. `progress` is called with a line of text now and then, also by the result's methods.

    >>> absolute = Network.from_arrays([([[1, -1], [-1, 1]], [0, 0]), ([[1, 1]], [0])])
    >>> found = regions(absolute, on=[(0, 1), (0, 1)])
    >>> len(found), found[0].volume, found.lipschitz(norm=1).upper
    (2, 0.5, 1.0)
    """
    network = as_network(model)
    domain = read_domain(network, on, segment=segment, polygon=polygon, slice=slice, margin=margin)
    return regions_on(network, domain, max_regions, progress)


def regions_on(network: Network, domain: Domain, max_regions: int, progress: Progress | None) -> Regions:
    budget = whole_number(max_regions, "max_regions", least=1)
    if progress is not None and not callable(progress):
        raise ProvenetError(f"progress is a function that takes a line of text, such as print, not {progress!r}")
    corners = domain.to_inputs(domain.corners)
    network, squash = _without_squash(analysed_on(network, corners, corners))
    found = Regions(network, domain, budget, progress or silent, squash)
    if squash:
        warn(f"the final {squash} is set aside: maps, range and Lipschitz constant are those of its arguments")
    return found


def read_domain(
    network: Network, on: Ranges | None = None, *, margin: float | None = None, **shapes: ArrayLike | None
) -> Domain:
    """`shapes` holds the points of a segment, a polygon or a slice under that name."""
    given = {kind: points for kind, points in shapes.items() if points is not None}
    if len(given) + (on is not None) > 1:
        raise ProvenetError(
            f"give one domain, not {' and '.join(['a box'] * (on is not None) + [f'a {k}' for k in given])}"
        )
    if margin is not None and "slice" not in given:
        raise ProvenetError("a margin widens a slice through three points, and there is none")
    if margin is not None and finite_number(margin, "the margin") < 0:
        raise ProvenetError(f"the margin must not be negative, but is {margin}")
    if not given:
        return box_domain(network_box(with_fixed_inputs(on), network))
    [(kind, points)] = given.items()
    if kind == "polygon" and network.inputs != 2:
        raise ProvenetError(
            f"a polygon needs a network with 2 inputs, and this one has {network.inputs:,}; take a segment or a slice"
        )
    x = _points(in_input_order(points, network.input_names), kind, network.inputs)
    if kind == "polygon":
        return polygon_domain(x, input_names(network))
    return segment_domain(x) if kind == "segment" else slice_domain(x, margin)


def with_fixed_inputs(on: Any) -> Any:
    """A range such as "0.1:0.1" holds no float, and the box around it would be a sliver. It is moved to a float."""
    if isinstance(on, Mapping):
        return {name: with_fixed_inputs(ends) for name, ends in on.items()}
    if isinstance(on, list | tuple):
        return [with_fixed_inputs(item) for item in on]
    if not isinstance(on, str):
        return on
    name, equals, ends = on.rpartition("=")
    low, _, high = ends.partition(":")
    if low.strip() != high.strip():
        return on
    with working_precision():
        below, above, *_ = read_side(name or "an input", ends, "float64")
    try:
        fixed = Decimal(min(max(float(low), below), above))
    except ValueError:
        # A formula such as pi/4 goes to either float beside it.
        fixed = Decimal(min(below, above, key=lambda end: len(repr(end))))
    return f"{name}{equals}{fixed}:{fixed}"


def _points(points: ArrayLike, kind: str, inputs: int) -> Floats:
    try:
        x = as_batch(points, inputs)[0].astype(np.float64)
    except ProvenetError as error:
        raise ProvenetError(f"the {kind}: {error}") from error
    wanted = 2 if kind == "segment" else 3
    if len(x) < wanted or (len(x) > wanted and kind != "polygon"):
        raise ProvenetError(f"a {kind} needs {'at least ' * (kind == 'polygon')}{wanted} points, not {len(x):,}")
    if not np.isfinite(x).all():
        raise ProvenetError(f"the points of the {kind} hold NaN or infinity")
    return x


def _without_squash(network: Network) -> tuple[Network, str | None]:
    """The network up to a function such as the sigmoid that is applied to the outputs alone, and that one's name."""
    if (before := before_last_activation(network, _SQUASHES)) is None:
        return network, None
    return replace(before, shared=()), network.layers[-2].activation.name
