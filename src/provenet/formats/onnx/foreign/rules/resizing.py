"""Rules for Resize and Upsample, which work along one axis after another."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.neurons import Form, Neurons
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, finite, rearranged, require_room
from provenet.network.activations import IDENTITY
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.rounding import FLOAT32, Precision
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY

_NEAREST: dict[str, Callable[[Any], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - Fraction(1, 2)),
    "round_prefer_ceil": lambda x: math.floor(x + Fraction(1, 2)),
}
_COORDINATES = ("align_corners", "asymmetric", "half_pixel", "pytorch_half_pixel")
# In units of roundoff: a coordinate's error for each entry of its axis, and a weight's from the terms of its cubic.
_COORDINATE_ROUNDINGS, _CUBIC_ROUNDINGS = 6, 256


class _Axis(NamedTuple):
    """The `length` entries become `resized`, each read at (its position + `shift`) / `scale` - `shift`."""

    length: int
    resized: int
    scale: Fraction
    shift: Fraction

    def coordinates(self) -> list[Fraction]:
        return [(position + self.shift) / self.scale - self.shift for position in range(self.resized)]

    def in_floats(self) -> list[list[Fraction]]:
        """As onnxruntime and PyTorch work them out in float32."""
        shift = np.float32(self.shift)
        start = np.arange(self.resized, dtype=np.float32) + shift
        ways = start / np.float32(self.scale), start * np.float32(1 / self.scale)
        return [[Fraction(x) for x in (way - shift).tolist()] for way in ways]


def _axes(node: Node) -> dict[int, _Axis]:
    shape, is_old = node[0].shape, node.operator == "Upsample" or node.opset < 11
    axes = normalize_axis_tuple(node.attribute("axes") or range(len(shape)), len(shape))
    lengths = [shape[axis] for axis in axes]
    if counts := node.integers(3):
        scales = [Fraction(count, length) for count, length in zip(counts, lengths, strict=True)]
    else:
        scales = [*map(Fraction, finite(node.constant(1 if is_old else 2, node.attribute("scales"))).tolist())]
        counts = [math.floor(scale * length) for scale, length in zip(scales, lengths, strict=True)]
        if counts != np.floor(np.array(scales, np.float32) * np.array(lengths, np.float32)).tolist():
            raise Unsupported("has a length that depends on how a runtime rounds; give it sizes in place of scales")
    require_room([*counts, *(length for axis, length in enumerate(shape) if axis not in axes)])
    mode = node.attribute("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    if mode not in _COORDINATES or (is_old and min(scales) < 1):
        raise Unsupported(
            "shrinks, which runtimes do differently before opset 11" if is_old else f"has the mode {mode}"
        )
    if min(counts) < 1:
        raise ValueError("it gives an empty tensor")
    found = {}
    for axis, length, count, scale in zip(axes, lengths, counts, scales, strict=True):
        if mode == "align_corners" and scale * length != count:
            raise Unsupported("aligns corners at a scale that gives no whole length; give it sizes in place of scales")
        if count == length and scale != 1:
            raise Unsupported("has a scale that leaves a length as it is, and runtimes differ on the result")
        if mode == "align_corners" and min(length, count) > 1:
            scale = Fraction(count - 1, length - 1)
        is_centred = mode == "half_pixel" or (mode == "pytorch_half_pixel" and count > 1)
        found[axis] = _Axis(length, count, scale, Fraction(is_centred, 2))
    return {axis: each for axis, each in found.items() if each.resized != each.length}


def _nearest(axis: _Axis, pick: Callable[[Any], int]) -> NDArray[np.int64]:
    exact, *rounded = (
        np.clip([*map(pick, way)], 0, axis.length - 1) for way in (axis.coordinates(), *axis.in_floats())
    )
    if any((each != exact).any() for each in rounded):
        raise Unsupported(
            f"picks, from {axis.length} entries to {axis.resized}, by ties that runtimes round differently"
        )
    return exact


def _weights(axis: _Axis, cubic: float | None) -> tuple[sparse.csr_array, sparse.csr_array, bool]:
    """The weights, ones on every entry that a runtime may read instead, and whether float32 holds the coordinates."""
    exact = axis.coordinates()
    coordinates, reach = np.array(exact, float), 1 if cubic is None else 2
    places = np.rint(coordinates)[:, None] + np.arange(-reach, reach + 1)
    t = np.abs(places - coordinates[:, None])
    weights = np.maximum(1 - t, 0)
    if cubic is not None:
        # Keys (1981).
        near, far = ((cubic + 2) * t - (cubic + 3)) * t * t + 1, cubic * (t - 1) * (t - 2) ** 2
        weights = np.where(t < 1, near, np.where(t < 2, far, 0))
    rows, columns = np.indices(places.shape)[0].ravel(), np.clip(places, 0, axis.length - 1).astype(np.int64).ravel()

    def matrix(values: Floats) -> sparse.csr_array:
        found = sparse.csr_array((values.ravel(), (rows, columns)), (axis.resized, axis.length))
        found.eliminate_zeros()
        return found

    step = 1 / axis.scale
    is_exact = cubic is None and step.denominator.bit_count() == 1 and step.denominator * axis.length < 2**10
    return matrix(weights), matrix(np.ones_like(weights)), is_exact and all(each == exact for each in axis.in_floats())


def _interpolated(node: Node, x: Signal, axes: dict[int, _Axis], cubic: float | None) -> Signal:
    """Runtimes work out a coordinate in floats, so a weight is off by an amount, not by a share of itself."""
    weights = reads = sparse.eye_array(1, format="csr")
    growth, precision = 1.0, x.form.precision
    for axis, length in enumerate(x.shape):
        own = near = sparse.eye_array(length, format="csr")
        if axis in axes:
            own, near, is_exact = _weights(axes[axis], cubic)
            growth *= 1 + _weight_error(0 if is_exact else length + 1, cubic, precision or FLOAT32)
            if not is_exact:
                node.note()
        require_within_limits(reads.nnz * near.nnz)
        weights, reads = sparse.kron(weights, own, "csr"), sparse.kron(reads, near, "csr")
    shape = [axes[axis].resized if axis in axes else length for axis, length in enumerate(x.shape)]
    if precision is None:
        return Signal.of(fusion.mapped(weights, x.flat()), shape)
    held = x.flat().activated(IDENTITY)
    sums = fusion.mapped(weights, held)
    gain = Form(dict.fromkeys(held.terms, reads * (growth - 1) * SAFETY), sums.bias)
    return Signal.of(Neurons(len(sums), sums, depth=held.depth + 1, gain=gain).values, shape)


def _weight_error(largest: int, cubic: float | None, precision: Precision) -> float:
    """For coordinates up to `largest`. A runtime may interpolate as a + t (b - a), in the type of the values."""
    moved = _COORDINATE_ROUNDINGS * largest * FLOAT32.unit + 4 * precision.unit
    return moved if cubic is None else (2 * moved + _CUBIC_ROUNDINGS * FLOAT32.unit) * max(1.0, abs(cubic)) ** 3


def _resize(node: Node) -> Value:
    node.attribute("extrapolation_value")
    mode, cubic, axes = node.attribute("mode", "nearest"), node.attribute("cubic_coeff_a", -0.75), _axes(node)
    pick = _NEAREST[node.attribute("nearest_mode", "floor" if node.opset < 11 else "round_prefer_floor")]
    options = {"antialias": 0, "exclude_outside": 0, "keep_aspect_ratio_policy": "stretch"}
    if others := [name for name, usual in options.items() if node.attribute(name, usual) != usual]:
        raise Unsupported(f"has {' and '.join(others)}, which is not supported")
    if mode not in ("nearest", "linear", "cubic"):
        raise ValueError(f"mode is {mode!r}")
    x = node[0]
    if mode != "nearest" and axes:
        return _interpolated(node, as_signal(x), axes, cubic if mode == "cubic" else None)
    for axis, each in axes.items():
        x = rearranged(x, partial(np.take, indices=_nearest(each, pick), axis=axis))
    return x


RULES: dict[str, Rule] = {"Resize": _resize, "Upsample": _resize}
