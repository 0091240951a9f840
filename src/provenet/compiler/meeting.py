"""Plan and certify in turns, until the proved errors meet their tolerances."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from provenet.blocks.realise import body_format
from provenet.compiler.certify import Bound, add_up, certify
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.request import Compiled, Request
from provenet.compiler.shapes import has_shapes
from provenet.compiler.trace import Trace
from provenet.core.errors import ToleranceError

_ATTEMPTS = 6


def meet(
    request: Request, errors: Sequence[float], plan: Callable[[list[float]], Trace], store: Enclosures
) -> Compiled:
    """`plan` proposes a trace for the approximation errors that it is to aim at."""
    # A one-sided network is a two-sided one of half the tolerance, moved by its own error.
    targets = [error / 2 if request.side else error for error in errors]
    aims, before = [0.999 * target for target in targets], None
    for _ in range(_ATTEMPTS):
        if (trace := plan(aims)) == before:
            break
        before = trace
        compiled = Compiled(trace, *certify(trace, request.formula, request.box, request.precision, store))
        bounds = compiled.bounds
        if request.side and _within(bounds, targets):
            compiled, bounds = _moved(compiled, request, store)
        if _within(bounds, targets):
            if not has_shapes(compiled.network, request.box, request.shapes):
                raise ToleranceError("rounding spoils the shape")
            return compiled
        aims = [_next_aim(*each) for each in zip(aims, bounds, targets, strict=True)]
    raise ToleranceError("rounding takes up the tolerance")


def _within(bounds: Sequence[Bound], targets: Sequence[float]) -> bool:
    return all(bound.total <= target for bound, target in zip(bounds, targets, strict=True))


def _next_aim(aim: float, bound: Bound, target: float) -> float:
    if bound.total <= target:
        return aim
    if not bound.rounding < 0.9 * target or bound.approximation == 0:
        raise ToleranceError("rounding takes up the tolerance")
    spare = target - min(1.1 * bound.rounding, 0.95 * target)
    return min(aim, bound.approximation) * min(0.995, 0.995 * spare / bound.approximation)


def _moved(compiled: Compiled, request: Request, enclosures: Enclosures) -> tuple[Compiled, list[Bound]]:
    """Shift each output by its error. The shift changes the rounding a little, so the error is proved again."""
    smallest = body_format(request.precision).smallest
    for growth, units in ((1.01, 0), (1.1, 2), (4.0, 4)):
        # The shift is rounded into the output's bias, so it must exceed the spacing of floats there.
        biases = compiled.network.layers[-1].bias.tolist()
        shifts = tuple(
            add_up(b.approximation, growth * b.rounding + units * (request.unit * (abs(bias) + b.total) + smallest))
            for b, bias in zip(compiled.bounds, biases, strict=True)
        )
        trace = replace(compiled.trace, side=request.side, shifts=shifts)
        compiled = Compiled(trace, *certify(trace, request.formula, request.box, request.precision, enclosures))
        if _within(compiled.bounds, shifts):
            pairs = zip(compiled.bounds, shifts, strict=True)
            return compiled, [Bound(b.approximation, add_up(shift, -b.approximation)) for b, shift in pairs]
    raise ToleranceError("rounding takes up the tolerance")
