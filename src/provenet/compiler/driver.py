"""Run the passes until the proved error meets the tolerance, or find the least tolerance that can be met."""

import math
from dataclasses import dataclass, replace

import numpy as np

from provenet.blocks.realise import body_format
from provenet.compiler.certify import Bound, add_up, certify
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.plan.budget import Budget
from provenet.compiler.plan.choice import BlockOptions
from provenet.compiler.plan.decompose import decompose
from provenet.compiler.plan.operation import Operation
from provenet.compiler.plan.ranges import find_spans
from provenet.compiler.plan.strategies import When, strategies
from provenet.compiler.trace import Side, Trace
from provenet.compiler.trials import Trials
from provenet.core.box import Box
from provenet.core.errors import LimitError, ToleranceError
from provenet.core.printing import format_exact, format_up
from provenet.core.proof import Precision
from provenet.formula.expression import nodes
from provenet.formula.parser import Formula
from provenet.formula.sampling import sample
from provenet.network.network import Network
from provenet.numerics.interval import Unbounded

_ATTEMPTS = 6

# A network of more weights than this is worth a second try, node by node.
_LARGE = 3_000

# The work to plan and to prove a small block.
_BLOCK_WORK = 5_000


@dataclass(frozen=True)
class Request:
    formula: Formula
    box: Box
    precision: Precision
    max_depth: int | None
    side: Side | None

    @property
    def unit(self) -> float:
        """The unit roundoff of the network's body."""
        return body_format(self.precision).unit


@dataclass(frozen=True)
class Compiled:
    trace: Trace
    network: Network
    bounds: list[Bound]


def compile_formula(request: Request, tolerance: float, enclosures: Enclosures) -> Compiled:
    try:
        return _smallest(request, tolerance, enclosures)
    except ToleranceError:
        trials = Trials(len(nodes(*request.formula.outputs)), enclosures.progress)
        attainable = _least_tolerance(request, tolerance, trials)
    problem = (
        f"the tolerance {format_exact(tolerance)} is under the rounding floor of this network in {request.precision}"
    )
    if attainable is None:
        advice = "raise it, or narrow" if trials.abandoned else "no larger one that was tried works, so narrow"
        raise ToleranceError(f"{problem}; {advice} or rescale the ranges")
    if untried := [each for each in trials.abandoned if each < attainable / 3]:
        advice = f"{attainable:g} is attainable, and {max(untried):g} or less may be, but takes longer to try"
        raise ToleranceError(f"{problem}; {advice}", attainable)
    raise ToleranceError(f"{problem}; the best attainable tolerance is about {attainable:g}", attainable)


def _smallest(request: Request, tolerance: float, enclosures: Enclosures, first_only: bool = False) -> Compiled:
    """Try the strategies, and keep the smallest network, or if `first_only` the first."""
    found: list[Compiled] = []
    failures: list[ToleranceError | LimitError] = []
    tried: list[tuple[list[Operation], BlockOptions]] = []
    for strategy in strategies(request.formula.outputs, request.box, request.max_depth, first_only):
        if found and (
            strategy.when is When.IF_FAILED or (strategy.when is When.IF_LARGE and any(map(_is_small, found)))
        ):
            break
        # Shared sawteeth and quartic splines save weights, but near the floor their rounding may be too much.
        for share, options in ((True, strategy.options), (False, replace(strategy.options, quartics=False))):
            operations, outputs = decompose(
                request.formula.outputs, request.box, strategy.granularity, strategy.waves, share
            )
            if (operations, options) in tried:
                break
            tried.append((operations, options))
            shares = any(operation.offset for operation in operations)
            try:
                compiled = _meet(request, tolerance, operations, outputs, options, enclosures)
            except (ToleranceError, LimitError) as failure:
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
        raise failures[0 if request.max_depth is None else -1]
    return min(found, key=_size)


def _size(compiled: Compiled) -> int:
    return compiled.network.size


def _is_small(compiled: Compiled) -> bool:
    """Whether it is small, or large only because it has many blocks."""
    return _size(compiled) <= _LARGE * max(1, len(compiled.trace.steps) / 4)


def _meet(
    request: Request,
    tolerance: float,
    operations: list[Operation],
    outputs: list[int],
    options: BlockOptions,
    enclosures: Enclosures,
) -> Compiled:
    formula, box, precision = request.formula, request.box, request.precision
    spans = find_spans(operations, box, enclosures)
    budget = Budget(operations, outputs, spans, options, request.unit, enclosures)
    # A one-sided network is a two-sided one of half the tolerance, moved by its own error.
    target = tolerance / 2 if request.side else tolerance
    aim = 0.999 * target
    for _ in range(_ATTEMPTS):
        enclosures.spend(_BLOCK_WORK * len(budget.marginal_sizes))
        try:
            with np.errstate(all="ignore"):  # a plan is only a proposal, and one that overflowed fails its proof
                trace = Trace(formula.text, budget.plan(aim), tuple(outputs))
        except Unbounded:
            raise LimitError("a part of the formula comes too close to a pole to be enclosed in float64") from None
        compiled = Compiled(trace, *certify(trace, formula, box, precision, enclosures))
        worst = max(compiled.bounds, key=lambda bound: bound.total)
        if request.side and worst.total <= target:
            compiled, worst = _moved(compiled, request, enclosures)
        if worst.total <= target:
            return compiled
        if not worst.rounding < 0.9 * target or worst.approximation == 0:
            break
        spare = target - min(1.1 * worst.rounding, 0.95 * target)
        aim = min(aim, worst.approximation) * min(0.995, 0.995 * spare / worst.approximation)
    raise ToleranceError("rounding takes up the tolerance")


def _moved(compiled: Compiled, request: Request, enclosures: Enclosures) -> tuple[Compiled, Bound]:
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
        if all(bound.total <= shift for bound, shift in zip(compiled.bounds, shifts, strict=True)):
            moved = [
                Bound(b.approximation, shift - b.approximation)
                for b, shift in zip(compiled.bounds, shifts, strict=True)
            ]
            return compiled, max(moved, key=lambda bound: bound.total)
    raise ToleranceError("rounding takes up the tolerance")


def _least_tolerance(request: Request, failed: float, trials: Trials) -> float | None:
    """A tolerance for which the build succeeds, within a factor of 1.5 of one for which it fails or is abandoned.

    Trials of a large network are slow, so for those the search ends within a factor of about 3.
    """

    def attempt(tolerance: float) -> Compiled | None:
        return trials.run(tolerance, lambda store: _smallest(request, tolerance, store, first_only=True))

    failed, factor = max(failed, _spacing(request) / 16), 4.0
    while (best := attempt(good := float(format_up(failed * factor, 2)))) is None:
        failed, factor = good, min(factor**2, 1e20)
        if failed > 1e150:
            return None
    while good > 1.5 * max(failed, worthwhile := _worthwhile(request, good, best)):
        middle = float(format_up(max(math.sqrt(good) * math.sqrt(failed), worthwhile), 2))
        if compiled := attempt(middle):
            good, best = middle, compiled
        else:
            failed = middle
    return good


def _spacing(request: Request) -> float:
    """About the rounding of the largest output, under which no search need start."""
    points = np.random.default_rng(0).uniform(request.box.lower, request.box.upper, (64, len(request.box)))
    sizes = np.abs(sample(request.formula.outputs, points))
    return request.unit * float(sizes[sizes < 1e150].max(initial=0.0))


def _worthwhile(request: Request, tolerance: float, compiled: Compiled) -> float:
    """The least tolerance that is worth a trial, judging by the rounding of the network for `tolerance`."""
    if _size(compiled) <= _LARGE:
        return 0.0
    rounding = max(bound.rounding for bound in compiled.bounds) * (2 if request.side else 1)
    if request.max_depth == 1:
        # Rounding grows with the pieces, like tolerance^(-1/2). Here it takes an eighth of the tolerance.
        return (8 * rounding) ** (2 / 3) * tolerance ** (1 / 3)
    return 1.3 * rounding
