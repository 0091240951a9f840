"""The least and the greatest value of an output. An affine map takes both at vertices."""

from flint import fmpq

from provenet.analyze.regions.cells import Cells
from provenet.analyze.regions.greatest import greatest
from provenet.analyze.regions.output import EXACT_VERTICES
from provenet.analyze.regions.partition import Partition
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import down, up


def extreme(partition: Partition, output: int, sign: int) -> tuple[float, float, tuple[float, ...]]:
    """An enclosure of the maximum (sign 1) or minimum (sign -1), and the floats nearest to a vertex that takes it."""

    def bounds(cells: Cells) -> Floats:
        return sign * cells.extremes[:, output, int(sign > 0)]

    def peak(cells: Cells, place: int) -> tuple[fmpq, list[fmpq]]:
        maps, vertices = cells.exactly(place)
        bias, *slopes = maps[output]
        return max((sign * sum((a * x for a, x in zip(slopes, u, strict=True)), bias), u) for u in vertices)

    def exactly(cells: Cells, place: int) -> tuple[float, float]:
        value, _ = peak(cells, place)
        return down(value), up(value)

    lower, upper, _, cells, place = greatest(partition, bounds(partition.cells), EXACT_VERTICES, bounds, exactly)
    witness = partition.domain.nearest_input(peak(cells, place)[1])
    return (lower + 0.0, upper + 0.0, witness) if sign > 0 else (0.0 - upper, 0.0 - lower, witness)
