"""The Lipschitz constant on a convex domain is the greatest norm of a region's Jacobian."""

from functools import cache

import numpy as np
from flint import fmpq, fmpq_mat

from provenet.analyze.regions.cells import Cells
from provenet.analyze.regions.digits import CONVERSION_ERROR
from provenet.analyze.regions.greatest import greatest
from provenet.analyze.regions.norms import operator_norm
from provenet.analyze.regions.output import EXACT_MAPS, EXACT_VERTICES
from provenet.analyze.regions.partition import Partition
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import TINY

_NUMBERS_AT_ONCE = 2**20


def steepest(partition: Partition, norm: float) -> tuple[float, float, tuple[float, ...]]:
    """An enclosure of the constant, and the floats nearest to the centre of a region whose slope is its lower end."""
    rule, maps = operator_norm(partition.domain, norm), partition.cells.maps
    step = 1 + _NUMBERS_AT_ONCE // (maps.shape[1] * max(rule.directions.shape))

    def bounds(maps: Floats, are_rounded_once: bool) -> Floats:
        parts = []
        for start in range(0, len(maps), step):
            parts.append(rule.bounds(*jacobians_with_errors(partition, maps[start : start + step], are_rounded_once)))
            if not are_rounded_once:
                partition.progress(f"Bounding the slope of region {start + 1:,} of {len(maps):,}")
        return np.concatenate(parts)

    @cache
    def enclose(jacobian: tuple[tuple[fmpq, ...], ...]) -> tuple[float, float]:
        return rule.enclose(fmpq_mat([list(row) for row in jacobian]))

    def exactly(cells: Cells, place: int) -> tuple[float, float]:
        return enclose(tuple(tuple(row[1:]) for row in cells.exactly(place)[0]))

    lower, upper, region, *_ = greatest(
        partition, bounds(maps, False), EXACT_MAPS, lambda cells: bounds(cells.maps, True), exactly
    )
    return lower, upper, centre_of(partition, region)


def jacobians_with_errors(partition: Partition, maps: Floats, are_rounded_once: bool) -> tuple[Floats, Floats]:
    """The slopes in the regions' maps, and how far each may be from the exact one."""
    jacobians, reach = maps[:, :, 1:-1], partition.program.extent[2, 1:]
    with np.errstate(over="ignore"):
        return jacobians, CONVERSION_ERROR * np.abs(jacobians) + TINY if are_rounded_once else maps[:, :, -1:] / reach


def centre_of(partition: Partition, region: int) -> tuple[float, ...]:
    """The floats nearest to the mean of its vertices."""
    _, vertices = partition.one(region, EXACT_VERTICES).exactly(0)
    return partition.domain.nearest_input([sum(each) / len(vertices) for each in zip(*vertices, strict=True)])
