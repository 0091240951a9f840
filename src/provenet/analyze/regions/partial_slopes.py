"""The least and the greatest slope along each input of a box: those of the regions, since the network is continuous."""

from itertools import product
from typing import NamedTuple

import numpy as np
from flint import fmpq

from provenet.analyze.regions.cells import Cells
from provenet.analyze.regions.greatest import greatest
from provenet.analyze.regions.output import EXACT_MAPS
from provenet.analyze.regions.partition import Partition
from provenet.analyze.regions.steepest import centre_of, jacobians_with_errors
from provenet.core.deadline import Deadline
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, down, exact, gamma, up


class SlopeRanges(NamedTuple):
    """Bounds of the shape (rows, inputs), infinite for a fixed input, and the centres of regions that attain them."""

    lower: Floats
    upper: Floats
    points: Floats


def slope_ranges(partition: Partition, rows: Floats, deadline: Deadline) -> SlopeRanges:
    """Of `rows . outputs`, on a domain that is a box."""
    free = partition.domain.free
    ends, points = np.full((2, len(rows), len(partition.domain.origin)), np.inf), []
    for side, row, coordinate in product(range(2), range(len(rows)), range(len(free))):
        weights = rows[row] if side else -rows[row]
        ends[side, row, free[coordinate]], region = _greatest_slope(partition, weights, coordinate, deadline)
        points.append(centre_of(partition, region))
    return SlopeRanges(0.0 - ends[0], ends[1] + 0.0, np.array(points))


def _greatest_slope(partition: Partition, weights: Floats, coordinate: int, deadline: Deadline) -> tuple[float, int]:
    def bounds(maps: Floats, are_rounded_once: bool) -> Floats:
        deadline.check()
        slopes, errors = (each[:, :, coordinate] for each in jacobians_with_errors(partition, maps, are_rounded_once))
        with np.errstate(all="ignore"):
            errors = (errors + gamma(len(weights) + 2) * np.abs(slopes)) @ np.abs(weights) * SAFETY + TINY
            found = np.nextafter(slopes @ weights + errors, np.inf)
        return np.where(np.isfinite(found), found, np.inf)

    def exactly(cells: Cells, place: int) -> tuple[float, float]:
        deadline.check()
        terms = zip(weights.tolist(), cells.exactly(place)[0], strict=True)
        slope = sum((exact(weight) * output[1 + coordinate] for weight, output in terms), fmpq())
        return down(slope), up(slope)

    first = bounds(partition.cells.maps, False)
    found = greatest(partition, first, EXACT_MAPS, lambda cells: bounds(cells.maps, True), exactly)
    return found.upper, found.region
