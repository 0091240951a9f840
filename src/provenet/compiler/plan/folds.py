"""Choose the radices of a sawtooth: the fewest weights for a number of pieces, within a number of layers."""

import math

from provenet.blocks.sawtooth import MOST_FOLDS, Radices


def choose_radices(pieces: float, layers: int | None, fan_in: int = 1) -> Radices:
    """Radices whose product is at least `pieces`, for an argument that is a sum of `fan_in` neurons.

    >>> choose_radices(20, None), choose_radices(20, 1)
    ((2, 2, 2, 3), (20,))
    """
    if pieces <= 1:
        return ()
    needed = math.ceil(min(pieces, 2.0**MOST_FOLDS))
    folds = (needed - 1).bit_length()
    binary = (2,) * (folds - 2) + (3,) if 4 * needed <= 3 * 2**folds else (2,) * folds
    if layers is None or len(binary) <= layers:
        return binary
    # Two wide layers in a row are joined by the product of their widths, so it may pay to put a fold between them.
    patterns = [range(layers), range(layers - 1, -1, -2), range(layers - 1, 0, -2)]
    options = [_spread(needed, layers, list(wide)) for wide in patterns if wide]
    return min(options, key=lambda radices: sawtooth_size(radices, fan_in))


def sawtooth_size(radices: Radices, fan_in: int = 1) -> int:
    """About how many weights it takes."""
    return sum(radix * (before + 1) + radix // 2 for before, radix in zip((fan_in, *radices), radices, strict=False))


def _spread(needed: int, layers: int, wide: list[int]) -> Radices:
    radices = [2] * layers
    left = -(-needed // 2 ** (layers - len(wide)))
    for count, position in enumerate(wide):
        remaining = len(wide) - count
        radices[position] = max(2, left if remaining == 1 else round(left ** (1 / remaining)))
        left = -(-left // radices[position])
    return tuple(radices)
