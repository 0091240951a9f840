"""The units of images. Files hold bytes, while a network may take 0 to 255, 0 to 1, or standardised values."""

from dataclasses import replace
from typing import Any

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.core.printing import format_exact
from provenet.formula.ranges import read_side
from provenet.learn.training.affine_maps import chunks
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.environment import working_precision
from provenet.workflows.train.data import Examples

# The inputs that the bytes 0 and 255 stand for.
Units = tuple[float, float]

BYTES: Units = (0.0, 255.0)
_USUAL_UNITS = (BYTES, (0.0, 1.0), (-1.0, 1.0))
_LEAST_IMAGE_SIDE = 8
# How far from a whole byte a pixel may lie, after it was rounded to three decimals of 0 to 1.
_SLACK = 0.13


def image_shape(*shapes: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """The first that is (height, width), perhaps with three channels before or after them."""
    for given in shapes:
        shape = squeezed(given or ())
        grid = shape if len(shape) != 3 else shape[1:] if shape[0] == 3 else shape[:2] if shape[2] == 3 else ()
        if len(grid) == 2 and min(grid) >= _LEAST_IMAGE_SIDE:
            return shape
    return None


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(side for side in shape if side > 1)


def pixel_units(examples: Examples) -> Units | None:
    """The units of the data, if they are images whose every pixel is a byte in one of the usual units."""
    x = examples.x
    if x.shape[1] < _LEAST_IMAGE_SIDE**2:
        return None
    if x.dtype == np.uint8 and x.max() > 1:
        return BYTES
    for units in _USUAL_UNITS:
        # Counts are whole numbers too, and flags are 0 and 1; a picture has bright parts, and greys.
        if _as_bytes(x.max(), units) > 127 and _are_bytes(x, units) and ((x > units[0]) & (x < x.max())).any():
            return units
    return BYTES if x.max() == 255 and _are_bytes(x, BYTES) else None


def units_of_images(examples: Examples, expected: Units) -> Units:
    """The units of data that are known to be images, however dark, rounded or resampled they are."""
    if found := pixel_units(examples):
        return found
    low, high = float(examples.x.min()), float(examples.x.max())
    if low >= 0 and 1 < high <= 255 and (high > 127 or _are_bytes(examples.x, BYTES)):
        return BYTES
    # Between 0 and 1 lie also black images of bytes, and bright ones from -1 to 1.
    if low >= -1 and 0.5 < high <= 1 and not -0.5 <= low < 0 and (low < 0.25 or expected[0] == 0):
        return (0.0, 1.0) if low >= 0 else (-1.0, 1.0)
    return expected


def in_units_of(network: Network | GraphModel, examples: Examples, pixels: Any = None) -> tuple[Examples, Units | None]:
    """The examples as the network takes them, and the units of their pixels if they have any.

    The units are `pixels`, or else those that the network was trained in. For bytes, one of the two must be known.
    """
    record, found = network.training, pixel_units(examples)
    if pixels is not None:
        wanted = _read_units(pixels)
        if found is None and not _are_bytes(examples.x, BYTES):
            raise ProvenetError(f"`pixels=` applies to images of bytes, and {examples.source} holds other numbers")
        return converted(examples, found or BYTES, wanted), wanted
    if record is not None and record.pixels is not None:
        return converted(examples, found or units_of_images(examples, record.pixels), record.pixels), record.pixels
    if found == BYTES:
        raise ProvenetError(
            f"{examples.source} holds pixels from 0 to 255, and the model does not say in which units it takes them; "
            "give the inputs that 0 and 255 stand for, as in `pixels=(0, 1)`, `pixels=(0, 255)` or `pixels=(-1, 1)`"
        )
    return examples, None


def converted(examples: Examples, units: Units, wanted: Units) -> Examples:
    if units == wanted:
        return examples
    low, high = wanted
    if not _are_bytes(examples.x, units):
        return replace(examples, x=np.clip(low + (high - low) * _as_bytes(examples.x, units) / 255, low, high))
    levels = np.clip(low + (high - low) * np.arange(256) / 255, low, high)
    as_bytes = examples.x if units == BYTES and examples.x.dtype == np.uint8 else np.rint(_as_bytes(examples.x, units))
    return replace(examples, x=levels[as_bytes.astype(np.uint8, copy=False)])


def units_text(units: Units) -> str:
    return f"from {format_exact(units[0])} to {format_exact(units[1])}"


@working_precision()
def _read_units(pixels: Any) -> Units:
    low, high, inner_low, inner_high = read_side("the pixels", pixels, "float64")
    if not low < high or not np.isfinite(255 * (high - low)):
        raise ProvenetError("the pixels need two different values, for the bytes 0 and 255, as in `pixels=(0, 1)`")
    # Of the floats on either side of a decimal, the one that was meant has the fewest digits.
    return min(low, inner_low, key=lambda end: len(repr(end))), min(high, inner_high, key=lambda end: len(repr(end)))


def _as_bytes(values: Any, units: Units) -> Any:
    return (np.asarray(values, np.float64) - units[0]) * (255 / (units[1] - units[0]))


def _are_bytes(x: Any, units: Units) -> bool:
    if x.dtype == np.uint8 and units == BYTES:
        return True
    if x.min() < units[0] or x.max() > units[1]:
        return False
    parts = (_as_bytes(x[rows], units) for rows in chunks(*x.shape))
    return all(np.abs(part - np.rint(part)).max() <= _SLACK for part in parts)
