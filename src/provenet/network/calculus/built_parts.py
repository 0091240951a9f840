"""What the calculus keeps of a built network: its claim in words, and the box outside which it means nothing."""

from collections.abc import Sequence

import numpy as np

from provenet.core.box import Box, numbered_names
from provenet.core.errors import ProvenetError
from provenet.core.printing import format_exact, format_up
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import down, exact, up

_SAMPLES = 64
# An excursion within this share of the box's side may be rounding.
_SLACK = 1e-9


def caveats_as_part(net: Network) -> tuple[str, ...]:
    if net.proof is None or net.domain is None:
        return net.caveats
    claim = net.proof.certificate
    return (
        *net.caveats,
        f"a part of the network was built for {_few_sides(net.domain)} and means nothing elsewhere; "
        f"it states that {claim.quantity[:200]} is at most {format_up(claim.upper)} there",
    )


def composed_box(outer: Network, inner: Network) -> tuple[Box | None, tuple[str, ...]]:
    """The inputs on which both parts stay in their boxes, as far as the weights tell a box, and what to warn of."""
    if (box := outer.domain) is None:
        return inner.domain, ()
    ends = _preimage(box, inner)
    result = inner.domain if ends is None else _meet([ends, *_ends([inner.domain])], inner)
    if result is None:
        return None, (f"the outer network was built for {_few_sides(box)} only, and nothing keeps the inner one there",)
    return result, () if inner.domain is None else _excursion(inner, inner.domain, box)


def shared_box(nets: Sequence[Network]) -> Box | None:
    built = [net for net in nets if net.domain is not None]
    return _meet(_ends([net.domain for net in built]), built[0]) if built else None


def joined_box(nets: Sequence[Network]) -> Box | None:
    """For networks with inputs of their own. One that takes any inputs leaves a side without ends, and so no box."""
    ends = _ends([net.domain for net in nets])
    if len(ends) < len(nets):
        return None
    lower, upper = np.hstack(ends)
    return _box(lower, upper, None)


def _ends(boxes: Sequence[Box | None]) -> list[Floats]:
    return [np.array([box.lower, box.upper]) for box in boxes if box is not None]


def _meet(ends: list[Floats], net: Network) -> Box | None:
    lower, upper = np.max(ends, axis=0)[0], np.min(ends, axis=0)[1]
    if (lower > upper).any():
        raise ProvenetError(
            "no input keeps every built network within the box that it was built for, outside which it means "
            "nothing; build them for ranges that fit together"
        )
    return _box(lower, upper, net.input_names) if np.isfinite([lower, upper]).all() else None


def _box(lower: Floats, upper: Floats, names: tuple[str, ...] | None) -> Box:
    names = names or numbered_names("x", len(lower))
    return Box(tuple(lower.tolist()), tuple(upper.tolist()), names)


def _preimage(box: Box, inner: Network) -> Floats | None:
    """The ends, rounded inward, of the inputs that land in the box, if each output scales and shifts one of them."""
    layer = inner.layers[0]
    if inner.depth or isinstance(layer, MaxPool) or np.diff((matrix := layer.weight.to_csr()).indptr).max() > 1:
        return None
    lower, upper = ends = np.repeat([[-np.inf], [np.inf]], inner.inputs, axis=1)
    for row, (low, high, shift) in enumerate(zip(box.lower, box.upper, layer.bias.tolist(), strict=True)):
        entry = matrix.indptr[row]
        if entry < matrix.indptr[row + 1]:
            column, scale = matrix.indices[entry], exact(float(matrix.data[entry]))
            start, end = sorted((exact(value) - exact(shift)) / scale for value in (low, high))
            lower[column], upper[column] = max(lower[column], up(start)), min(upper[column], down(end))
        elif not low <= shift <= high:
            lower[0], upper[0] = np.inf, -np.inf
    return ends


def _excursion(inner: Network, on: Box, box: Box) -> tuple[str, ...]:
    """In words, the furthest that some sampled points take the outputs out of the box, if they do."""
    (start, end), (lower, upper) = _ends([on, box])
    shares = np.random.default_rng(0).random((_SAMPLES, inner.inputs))
    shares = np.vstack([shares, shares.round(), np.linspace(0, 1, _SAMPLES + 1)[:, None].repeat(inner.inputs, axis=1)])
    with np.errstate(all="ignore"):
        values = evaluate_by_layers(inner, np.clip(start * (1 - shares) + end * shares, start, end))
        excess = np.maximum(lower - values, values - upper) - _SLACK * (upper - lower)
    if not (excess > 0).any():
        return ()
    point, side = divmod(int(np.nanargmax(excess)), len(box))
    return (
        f"the outer network was built for {box.described_sides()[side]} only, but on {_few_sides(on)} the inner one "
        f"reaches {format_exact(values[point, side])}; build the outer one for a wider range",
    )


def _few_sides(box: Box) -> str:
    sides = box.described_sides()
    return ", ".join(sides[:6]) + ", ..." * (len(sides) > 6)
