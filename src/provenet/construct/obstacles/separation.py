"""Depth separation (Telgarsky; Petersen and Zech, Lemma 6.5 and Theorem 6.6), in exact rational arithmetic."""

from itertools import pairwise

from flint import fmpq, fmpq_mat

from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.formats.model_files import Model, as_network
from provenet.formula.ranges import read_input_ranges
from provenet.network import Network
from provenet.network.calculus.lowering import without_pooling
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, exact, up

MOST_FOLDS = 10_000
MOST_PIECES = 200_000
MOST_VALUES = 3_000_000  # break points times neurons, in one layer

_ZERO, _ONE = fmpq(0), fmpq(1)


@proof_arithmetic()
def sawtooth_distance(network: Model, /, folds: int | None = None, *, on: Ranges = (0, 1)) -> Certificate:
    """The exact L1 distance from a piecewise-linear network with one input to `network.sawtooth(folds)`.

    By Theorem 6.6 it is at least 1/32 if the network has ReLU activations, depth at most n and width at most 2^(n-1),
    and `folds` is n^2 + 3. That is the default, for the least such n. The teeth are summed in closed form, so their
    number costs nothing. On another range than [0, 1], the teeth are stretched over it and the result is the mean.

    >>> half = Network.from_arrays([([[0]], [0.5])])
    >>> distance = sawtooth_distance(half, folds=1000)
    >>> distance.lower, distance.upper
    (0.25, 0.25)
    """
    g = without_pooling(as_network(network))
    if (g.inputs, g.outputs) != (1, 1):
        raise ProvenetError(f"the network must have one input and one output, not {g.inputs} and {g.outputs}")
    n = max(g.depth, 1 + max(g.width - 1, 0).bit_length())
    folds = n**2 + 3 if folds is None else whole_number(folds, "folds", least=1)
    if folds > MOST_FOLDS:
        raise LimitError(f"the sawtooth would have {folds:,} folds, past the limit of {MOST_FOLDS:,}; give fewer")
    box = read_input_ranges(on, ("x",), named=False)[0]
    (name,), (low,), (high,) = box.names, box.lower, box.upper
    if low == high:
        raise ProvenetError(f"the range of {name} is a single point")

    corners = _corners(g, exact(low), exact(high))
    pieces = fmpq(2) ** folds
    total = sum((_line_distance(a * pieces, b * pieces, p, q) for (a, p), (b, q) in pairwise(corners)), _ZERO) / pieces
    return Certificate(
        quantity=f"mean |network - h| in exact arithmetic, where h is the sawtooth of {folds:,} folds",
        lower=down(total),
        upper=up(total),
        basis="proved",
        domain=box,
        assumptions=g.caveats,
        method=f"rational arithmetic on {len(corners) - 1:,} linear pieces",
    )


def _corners(g: Network, low: fmpq, high: fmpq) -> list[tuple[fmpq, fmpq]]:
    """The graph of t -> g(low + t (high - low)) on [0, 1], as a polyline."""
    places, rows = [_ZERO, _ONE], [[low], [high]]
    for layer in g.layers:
        if (negative_slope := layer.activation.negative_slope) is None:
            raise ProvenetError(f"the exact distance needs piecewise-linear activations, not {layer.activation}")
        _require_values(max(len(rows), layer.inputs) * layer.outputs)
        matrix = [*layer.weight.to_dense().T.tolist(), layer.bias.tolist()]
        sums = fmpq_mat([[*row, 1] for row in rows]) * fmpq_mat([list(map(exact, row)) for row in matrix])
        slopes = [_ONE if skips else exact(negative_slope) for skips in layer.identity.tolist()]
        places, rows = _with_crossings(places, sums.tolist(), slopes)
        rows = [[z if z >= _ZERO else slope * z for z, slope in zip(row, slopes, strict=True)] for row in rows]
    return [(t, row[0]) for t, row in zip(places, rows, strict=True)]


def _with_crossings(
    places: list[fmpq], rows: list[list[fmpq]], slopes: list[fmpq]
) -> tuple[list[fmpq], list[list[fmpq]]]:
    """Add a corner wherever the sum of a neuron that bends changes its sign."""
    bending = [index for index, slope in enumerate(slopes) if slope != 1]
    cuts = [
        sorted({p[i] / (p[i] - q[i]) for i in bending if (p[i] < _ZERO < q[i]) or (q[i] < _ZERO < p[i])})
        for p, q in pairwise(rows)
    ]
    pieces = len(cuts) + sum(map(len, cuts))
    if pieces > MOST_PIECES:
        raise LimitError(f"the network has {pieces:,} linear pieces by one layer, past the limit of {MOST_PIECES:,}")
    _require_values((pieces + 1) * len(slopes))
    new_places, new_rows = places[:1], rows[:1]
    for (a, b), (p, q), shares in zip(pairwise(places), pairwise(rows), cuts, strict=True):
        new_places += [*(a + s * (b - a) for s in shares), b]
        new_rows += [*([y + s * (z - y) for y, z in zip(p, q, strict=True)] for s in shares), q]
    return new_places, new_rows


def _require_values(count: int) -> None:
    if count > MOST_VALUES:
        raise LimitError(
            f"following the network's pieces exactly takes {count:,} rationals in one layer, "
            f"past the limit of {MOST_VALUES:,}"
        )


def _line_distance(a: fmpq, b: fmpq, p: fmpq, q: fmpq) -> fmpq:
    """The integral of |h - g| for the line g from (a, p) to (b, q), where h is 0 at even integers and 1 at odd ones."""
    slope = (q - p) / (b - a)

    def g(s: fmpq) -> fmpq:
        return p + slope * (s - a)

    def on_one_flank(left: fmpq, right: fmpq) -> fmpq:
        y, z = _height(left) - g(left), _height(right) - g(right)
        return (right - left) * (abs(y + z) if y * z >= 0 else (y * y + z * z) / abs(y - z)) / 2

    exits = [a + (level - p) / slope for level in (0, 1) if (p - level) * (q - level) < 0]
    total = _ZERO
    for left, right in pairwise([a, *sorted(exits), b]):
        first, last, middle = fmpq(left.ceil()), fmpq(right.floor()), g((left + right) / 2)
        if not 0 < middle < 1:
            total += abs(_area(right) - _area(left) - middle * (right - left))
        elif first > last:
            total += on_one_flank(left, right)
        else:
            total += on_one_flank(left, first) + on_one_flank(last, right)
            # g crosses every whole flank, so on the k-th rising one, or falling one, the area is quadratic in k.
            for start in (first, first + 1):
                count = ((last - start + 1) / 2).floor()
                u, v, w = (on_one_flank(start + 2 * k, start + 2 * k + 1) for k in range(3))
                total += count * (u + (count - 1) * ((v - u) / 2 + (count - 2) * (w - 2 * v + u) / 6))
    return total


def _height(s: fmpq) -> fmpq:
    return 1 - abs(s - 2 * (s / 2).floor() - 1)


def _area(s: fmpq) -> fmpq:
    """The integral of h from 0 to s."""
    whole = s.floor()
    return (whole + (s - whole) * (whole % 2 + _height(s))) / 2
