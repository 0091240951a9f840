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
    rule, maps, reach = operator_norm(partition.domain, norm), partition.cells.maps, partition.program.extent[2, 1:]
    step = 1 + _NUMBERS_AT_ONCE // (maps.shape[1] * max(rule.directions.shape))

    def bounds(maps: Floats, are_rounded_once: bool) -> Floats:
        parts = []
        for start in range(0, len(maps), step):
            jacobians, error = maps[start : start + step, :, 1:-1], maps[start : start + step, :, -1:]
            with np.errstate(over="ignore"):
                errors = CONVERSION_ERROR * np.abs(jacobians) + TINY if are_rounded_once else error / reach
            parts.append(rule.bounds(jacobians, errors))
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
    _, vertices = partition.one(region, EXACT_VERTICES).exactly(0)
    centre = [sum(coordinate) / len(vertices) for coordinate in zip(*vertices, strict=True)]
    return lower, upper, partition.domain.nearest_input(centre)
