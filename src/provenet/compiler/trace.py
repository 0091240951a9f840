"""The trace: a straight-line program of blocks from which a network and its error bound follow."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_type_hints

from provenet.blocks.affine import Affine, Flat
from provenet.blocks.block import Block, Span
from provenet.blocks.chebyshev import Chebyshev
from provenet.blocks.kinks import Kinks, Maximum
from provenet.blocks.norm import Norm
from provenet.blocks.offset import Offset
from provenet.blocks.quartic import Quartic
from provenet.blocks.sawtooth import Product, Square
from provenet.blocks.spline import Spline
from provenet.blocks.wave import Wave
from provenet.core.errors import FileFormatError
from provenet.core.shapes import Shape
from provenet.formula.expression import Expr, expression_from_json, expression_to_json

VERSION = 2
_SINCE_VERSION_2 = ("jumps", "identities", "where", "shapes", "errors", "floors")

Side = Literal["above", "below"]

_BLOCKS: dict[str, type[Block]] = {
    block.kind: block
    for block in (Affine, Flat, Kinks, Maximum, Square, Product, Offset, Spline, Quartic, Chebyshev, Norm, Wave)
}


@dataclass(frozen=True)
class Step:
    """A block on earlier values, whose true result is claimed to lie in `span`. The inputs are the first values."""

    block: Block
    args: tuple[int, ...]
    span: Span


@dataclass(frozen=True)
class Trace:
    """Output i is value `outputs[i]`, moved by `shifts[i]` towards `side` if there is one.

    With `jumps`, the steps compute the formula with its cases joined, which moves output i by at most `jumps[i]`.
    After that the `identities` are applied. The rest is what else is claimed: the `where` of the domain, `shapes`, and
    for each output the numbers of an `OutputError`, whose relative part rests on the `floors` of an `Allowance`.
    """

    formula: str
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    side: Side | None = None
    shifts: tuple[float, ...] = ()
    jumps: tuple[float, ...] = ()
    identities: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    shapes: tuple[Shape, ...] = ()
    errors: tuple[tuple[float, ...], ...] = ()
    floors: tuple[float, ...] = ()


def trace_to_json(trace: Trace) -> dict[str, Any]:
    steps = [
        {"kind": step.block.kind, "args": list(step.args), "span": list(step.span), "block": _block_to_json(step.block)}
        for step in trace.steps
    ]
    return {
        "version": VERSION,
        "formula": trace.formula,
        "outputs": list(trace.outputs),
        "side": trace.side,
        "shifts": list(trace.shifts),
        **{name: _encode(getattr(trace, name)) for name in _SINCE_VERSION_2},
        "steps": steps,
    }


def trace_from_json(data: dict[str, Any]) -> Trace:
    """Malformed data raises a LookupError, TypeError or ValueError. Whether the rest is true is left to `certify`."""
    if data["version"] not in range(1, VERSION + 1):
        raise FileFormatError(f"the proof is of version {data['version']!r}, which needs a newer provenet")
    if data["side"] not in (None, *get_args(Side)) or not isinstance(data["formula"], str):
        raise ValueError("no such side or formula")
    steps = []
    for step in data["steps"]:
        block = _BLOCKS[step["kind"]]
        hints = get_type_hints(block)
        values = {name: _decode(value, hints[name]) for name, value in step["block"].items()}
        low, high = map(float, step["span"])
        steps.append(Step(block(**values), tuple(map(int, step["args"])), (low, high)))
    outputs, shifts = tuple(map(int, data["outputs"])), tuple(map(float, data["shifts"]))
    jumps, floors = (tuple(map(float, data.get(name, ()))) for name in ("jumps", "floors"))
    identities, where = (tuple(map(str, data.get(name, ()))) for name in ("identities", "where"))
    shapes = tuple(Shape(*map(int, shape)) for shape in data.get("shapes", ()))
    if not all(
        s.output in range(len(outputs)) and (s.input, abs(s.sign)) == (0, 1) and s.order in (1, 2) for s in shapes
    ):
        raise ValueError("no such shape")
    errors = tuple(tuple(map(float, each)) for each in data.get("errors", ()))
    claims = where, shapes, errors, floors
    return Trace(data["formula"], tuple(steps), outputs, data["side"], shifts, jumps, identities, *claims)


def _block_to_json(block: Any) -> dict[str, Any]:
    return {field.name: _encode(getattr(block, field.name)) for field in fields(block)}


def _encode(value: Any) -> Any:
    if isinstance(value, tuple):
        return [item if type(item) is float else _encode(item) for item in value]
    return expression_to_json(value) if isinstance(value, Expr) else value


def _decode(value: Any, hint: Any) -> Any:
    if hint is Expr:
        return expression_from_json(value)
    if item_hints := get_args(hint):
        return tuple(_decode(item, item_hints[0]) for item in value)
    return hint(value)
