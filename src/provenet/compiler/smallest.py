"""Try the ways to write a formula and to cut it up, and keep the smallest network that meets the tolerances."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from provenet.blocks.polyline import is_piecewise_affine
from provenet.compiler.constant import compile_constant
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.errors import CannotCompile
from provenet.compiler.identities import COMBINATIONS, rewritten
from provenet.compiler.joining import joined
from provenet.compiler.meeting import meet
from provenet.compiler.plan.budget import Budget
from provenet.compiler.plan.choice import BlockOptions
from provenet.compiler.plan.decompose import decompose
from provenet.compiler.plan.operation import Kind, Operation
from provenet.compiler.plan.ranges import find_spans, lone_curve_spans
from provenet.compiler.plan.strategies import When, strategies
from provenet.compiler.request import Compiled, Request
from provenet.compiler.trace import Trace
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.formula.enclosure import has_cases
from provenet.formula.expression import Expr, nodes
from provenet.numerics.interval import Unbounded

REFUSALS = ToleranceError, LimitError, CannotCompile

# A network of more weights than this is worth a second try, node by node.
LARGE = 3_000

# A formula of more blocks than this is rewritten only if it fails as it stands.
_MANY_BLOCKS = 40

# The work to plan and to prove a small block.
_BLOCK_WORK = 5_000


class _Form(NamedTuple):
    """The outputs as they are written, or with their cases joined, which moves them by at most `jumps`.

    Either may then be rewritten by `identities`.
    """

    outputs: tuple[Expr, ...]
    jumps: tuple[float, ...] = ()
    identities: tuple[str, ...] = ()


# Builds a form from its operations and the numbers of its outputs.
_Build = Callable[[list[Operation], list[int], BlockOptions], Compiled]


def smallest(request: Request, errors: Sequence[float], enclosures: Enclosures, first_only: bool = False) -> Compiled:
    """The smallest network that is found within these absolute errors, or if `first_only` the first."""
    affine = any(map(is_piecewise_affine, request.formula.outputs))
    if not affine:
        with suppress(ToleranceError):
            return compile_constant(request, errors, enclosures)
    found: list[Compiled] = []
    failures: list[ProvenetError] = []
    forms = list(_forms(request, errors, enclosures))
    for form in chain(forms, _rewritings(forms[0], request)):
        if found and form.identities and len(found[0].trace.steps) > _MANY_BLOCKS:
            break
        build = _builder(request, form, errors, enclosures)
        try:
            found.append(_shaped(request, form, build) if request.shapes else _cut(request, form, build, first_only))
        except REFUSALS as failure:
            failures.append(failure)
        # However a curve is written, it takes the same lines.
        is_settled = request.max_depth == len(request.box) == 1 and form is forms[-1]
        if found and (first_only or is_settled or _is_exact(found[0])):
            break
    if affine and not found:
        with suppress(ToleranceError):
            return compile_constant(request, errors, enclosures)
    if not found:
        raise failures[0]
    return min(found, key=_size)


def _forms(request: Request, errors: Sequence[float], enclosures: Enclosures) -> Iterator[_Form]:
    outputs, box = request.formula.outputs, request.box
    if has_cases(nodes(*outputs)):
        enclosures.progress("Joining the cases")
        parts = [part for output in outputs if (part := joined(output, box)) is not None]
        if len(parts) == len(outputs):
            jumps = tuple(
                0.0 - enclosures.least(-part.slack, box, lambda bound, best, e=error: best - bound <= e / 1000)  # type: ignore[misc]
                for part, error in zip(parts, errors, strict=True)
            )
            if all(np.less(jumps, errors)):
                yield _Form(tuple(part.continuous for part in parts), jumps)
    yield _Form(outputs)


def _rewritings(form: _Form, request: Request) -> Iterator[_Form]:
    seen = {form.outputs}
    for identities in COMBINATIONS:
        try:
            outputs = tuple(rewritten(f, identities, request.box) for f in form.outputs)
        except LimitError:
            continue
        if outputs not in seen:
            seen.add(outputs)
            yield _Form(outputs, form.jumps, identities)


def _builder(request: Request, form: _Form, errors: Sequence[float], enclosures: Enclosures) -> _Build:
    def build(operations: list[Operation], outputs: list[int], options: BlockOptions) -> Compiled:
        spans = lone_curve_spans(operations, request.box) if options.max_depth == len(outputs) == 1 else None
        spans = spans or find_spans(operations, request.box, enclosures)
        budget = Budget(operations, outputs, spans, options, request.unit, enclosures)

        def plan(aims: list[float]) -> Trace:
            enclosures.spend(_BLOCK_WORK * len(budget.marginal_sizes))
            try:
                steps = budget.plan(np.subtract(aims, form.jumps or 0.0).tolist())
            except Unbounded:
                raise LimitError("a part of the formula comes too close to a pole to be enclosed in float64") from None
            return Trace(request.formula.text, steps, tuple(outputs), jumps=form.jumps, identities=form.identities)

        return meet(request, errors, plan, enclosures)

    return build


def _shaped(request: Request, form: _Form, build: _Build) -> Compiled:
    """Each output is one polyline in the only input, so that its slopes can be read off the weights."""

    def polylines(exact: Callable[[Expr], bool]) -> Compiled:
        operations = [Operation(Kind.KINKS if exact(f) else Kind.FUNCTION, f, (0,), f) for f in form.outputs]
        return build(operations, list(range(1, 1 + len(operations))), BlockOptions(1, shapes=request.shapes))

    if any(map(is_piecewise_affine, form.outputs)):
        with suppress(ToleranceError):
            return polylines(is_piecewise_affine)
    return polylines(lambda f: False)


def _cut(request: Request, form: _Form, build: _Build, first_only: bool) -> Compiled:
    found: list[Compiled] = []
    failures: list[ProvenetError] = []
    tried: list[tuple[list[Operation], BlockOptions]] = []
    for strategy in strategies(form.outputs, request.box, request.max_depth, first_only):
        if found and (
            strategy.when is When.IF_FAILED or (strategy.when is When.IF_LARGE and any(map(_is_small, found)))
        ):
            break
        # Shared sawteeth and quartic splines save weights, but near the floor their rounding may be too much.
        for share, options in ((True, strategy.options), (False, replace(strategy.options, quartics=False))):
            shares = False
            try:
                operations, outputs = decompose(form.outputs, request.box, strategy.granularity, strategy.waves, share)
                if (operations, options) in tried:
                    break
                tried.append((operations, options))
                shares = any(operation.offset for operation in operations)
                compiled = build(operations, outputs, options)
            except REFUSALS as failure:
                failures.append(failure)
                again = shares or isinstance(failure, ToleranceError)
            else:
                if request.max_depth is None or compiled.network.depth <= request.max_depth:
                    if first_only:
                        return compiled
                    found.append(compiled)
                # A shared sawtooth gets the fewest layers and the least tolerance that any of its readers leaves.
                again = shares and options.max_depth is not None and not _is_small(compiled)
            if not again:
                break
    if not found:
        failures = failures if request.max_depth is None else failures[::-1]
        raise min(failures, key=lambda failure: isinstance(failure, CannotCompile))
    return min(found, key=_size)


def _is_exact(compiled: Compiled) -> bool:
    return not any(bound.approximation for bound in compiled.bounds)


def _size(compiled: Compiled) -> int:
    return compiled.network.size


def _is_small(compiled: Compiled) -> bool:
    """Whether it is small, or large only because it has many blocks."""
    return _size(compiled) <= LARGE * max(1, len(compiled.trace.steps) / 4)
