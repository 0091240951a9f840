"""Choosing the cheapest form of code that can be proved, and adding its distance to the network's own error."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.tolerance import OutputError
from provenet.exporters.c.arithmetic import CodePrecision, Unbounded, argument_type, body_type
from provenet.exporters.c.code import Code, Distance, Target
from provenet.exporters.c.fixed_layers import fixed_layers
from provenet.exporters.c.float_layers import float_layers, runs_as_proved
from provenet.exporters.c.grid import Grid, grid_code, grid_of
from provenet.exporters.c.polyline import breakpoints, is_polyline
from provenet.network import Layer, MaxPool, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, exact, up
from provenet.workflows.export.subject import Subject

# A table up to this size is taken even if the layers are smaller, since it is the faster and the plainer.
SMALL_TABLE_BYTES = 1024
# About what a weight of a sparse layer takes beside its value: its source, and its share of a step's wiring.
_WIRING_BYTES = 2
_MOST_CORNERS = 200_000
_NEGLIGIBLE = 0.25


@dataclass(frozen=True, eq=False)
class Form:
    """Code for a subject. `shift` bounds what was added to each output to keep its side, and `grid` is its table."""

    subject: Subject
    target: Target
    code: Code
    grid: Grid | None = None
    shift: Floats | float = 0.0

    @property
    def added(self) -> Floats:
        """For each output, how much further from the source the code can be than the subject's bound says."""
        if self.code.distance is None:
            return np.zeros(self.subject.network.outputs)
        return np.asarray((self.code.distance.errors.max(axis=1) + self.shift) * SAFETY)

    @property
    def outputs(self) -> tuple[OutputError, ...]:
        """Where the subject has a relative bound, the code's is a multiple of it, row by row or cell by cell."""
        if (distance := self.code.distance) is None:
            return self.subject.outputs
        shift, rows, found = np.reshape(self.shift, (-1, 1)), self.subject.rows, []
        errors = (distance.errors if rows is None else distance.errors_at(rows[0])) + shift
        for index, (own, added) in enumerate(zip(self.subject.outputs, self.added.tolist(), strict=True)):
            if rows is None:
                floor = (distance.floors - shift)[index]
                least = np.maximum(floor / SAFETY - own.absolute * SAFETY, 0) / (1 + own.relative)
            else:
                least = np.abs(rows[1][:, index])
            with np.errstate(all="ignore"):
                factor = float(1 + (errors[index] / (own.absolute + own.relative * least)).max()) * SAFETY**2
            if own.relative and factor * own.relative < 1:
                parts = own.absolute * factor, own.relative * factor
            else:
                parts = _plus(own.absolute, added), own.relative
            found.append(OutputError(own.name, _plus(own.upper, added), *parts))
        return tuple(found)


def _plus(first: float, second: float) -> float:
    return up(exact(first) + exact(second))


def cheapest_form(subject: Subject, precision: CodePrecision, wanted: str | None, progress: Progress) -> Form:
    """Raises `Unbounded` if no form is proved in this precision."""
    if any(isinstance(layer, MaxPool) for layer in subject.network.layers):
        raise ProvenetError("the model pools, and only chains of weighted layers become C")
    # A formula's certificate ends with its box. Any other network is what it is, also a little beyond.
    outward = subject.error is None or subject.is_about_rows
    box = argument_type(precision).box(subject.box, outward=outward)
    target = Target(box, precision, subject.is_about_rows, progress)
    if wanted == "table":
        if (table := _table(subject, target, _MOST_CORNERS)) is None:
            raise ProvenetError(
                "a table needs the interpolant of a full grid, or a piecewise-linear network of one input with at most "
                f"{_MOST_CORNERS:,} corners; build one with `max_depth=1`"
            )
        return table
    if wanted == "layers":
        return _layers(subject, target)

    size = body_type(precision).size
    most_bytes = max(SMALL_TABLE_BYTES, subject.network.size * (size + _WIRING_BYTES))
    with suppress(Unbounded):
        # Until their near twins are dropped, there may be several times as many corners as rows.
        table = _table(subject, target, min(_MOST_CORNERS, 4 * most_bytes // size))
        if table is not None and table.code.data_bytes <= most_bytes:
            return table
    try:
        layers = _layers(subject, target)
    except Unbounded:
        if (table := _table(subject, target, _MOST_CORNERS)) is None:
            raise
        return table
    # Deep layers may round so badly that a larger table is the better.
    if subject.error is not None and layers.added.max() > _NEGLIGIBLE * subject.error.upper:
        with suppress(Unbounded):
            table = _table(subject, target, _MOST_CORNERS // 10)
            if table is not None and table.added.max() < _NEGLIGIBLE * layers.added.max():
                return table
    return layers


def _require_size(size: int) -> None:
    if size > limits.EXPORTED_SIZE:
        raise LimitError(
            f"the code would hold {size:,} numbers, past the limit of {limits.EXPORTED_SIZE:,}; "
            "a fit to a tolerance is far smaller"
        )


def _table(subject: Subject, target: Target, most_corners: int) -> Form | None:
    if subject.mesh is not None:
        if (grid := grid_of(subject.mesh)) is None:
            return None
        _require_size(grid.values.size)
        # The source itself is tabulated, so that the network's own error is only a margin.
        return Form(subject, target, grid_code(grid, target), grid)
    if not is_polyline(subject.network):
        return None

    def tabulate(network: Network) -> tuple[Code, Grid | None]:
        if (found := breakpoints(network, target, most_corners)) is None:
            raise _TooManyCorners
        return found

    with suppress(_TooManyCorners):
        return _on_its_side(subject.in_exact_arithmetic(target.progress), target, tabulate)
    return None


class _TooManyCorners(Exception):
    pass


def _layers(subject: Subject, target: Target) -> Form:
    _require_size(subject.network.size)
    # A mesh's network drops steeply beyond its boundary, so the claim is about the points as they are passed.
    precision, target = target.precision, replace(target, rounds_inputs=target.rounds_inputs and subject.mesh is None)
    if precision == "int32":
        return _on_its_side(subject, target, lambda network: (fixed_layers(network, target), None))
    if subject.precision != precision and precision in get_args(Precision):
        subject = subject.realised(precision, target.progress) or subject
    if runs_as_proved(subject.network) and subject.precision == precision:
        if not all(np.isfinite(each.upper) for each in subject.outputs):
            raise Unbounded("it may overflow")
        return Form(subject, target, float_layers(subject.network, target, is_covered=True))
    if (mesh := subject.mesh) is not None and precision == "float32-io":
        # The certificate covers the layers, and only the outputs are rounded.
        assert subject.error is not None
        sizes = (np.abs(mesh.values).max(axis=0)[:, None] + subject.error.upper) * SAFETY
        code = float_layers(subject.network, target, is_covered=True)
        whole = Distance(0 * sizes, 0 * sizes, sizes, list(np.column_stack([target.box.lower, target.box.upper])))
        return Form(subject, target, replace(code, distance=whole.with_float_outputs()))
    return _on_its_side(subject, target, lambda network: (float_layers(network, target), None))


def _on_its_side(subject: Subject, target: Target, write: Callable[[Network], tuple[Code, Grid | None]]) -> Form:
    """A network that stays on one side of its source is first moved further that way than its code can stray back."""
    form = Form(subject, target, *write(subject.network))
    if subject.side is None:
        return form
    *hidden, last = subject.network.layers
    sign, needed = 1 if subject.side == "above" else -1, form.added
    for room in (1.125, 2, 4):
        bias = np.nextafter(last.bias + sign * room * needed, sign * np.inf)
        moved = Form(subject, target, *write(Network([*hidden, Layer(last.weight, bias, last.activation)])))
        shift, needed = np.abs(bias - last.bias), moved.added
        if (needed * SAFETY <= shift).all():
            return replace(moved, shift=shift * SAFETY)
    raise Unbounded(f"it is not proved to stay {subject.side} its source")
