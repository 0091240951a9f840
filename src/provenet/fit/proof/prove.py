"""The proof that a network meets a tolerance, and its replay."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from provenet.core.deadline import NEVER, Deadline, TimeUp
from provenet.core.errors import DomainError, ProvenetError
from provenet.core.tolerance import OutputError, Tolerance
from provenet.fit.proof.comparison import Comparison, Goal, root_error
from provenet.fit.proof.partition import Judgement, Partition, Stuck, scattered
from provenet.fit.proof.problem import Attempt, Problem
from provenet.fit.proof.shapes import prove_shapes
from provenet.fit.proof.well_posed import require_well_posed
from provenet.fit.sampling import domain_points
from provenet.formula.domain import describe_point
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic

__all__ = ["attained_error", "prove", "replay", "require_well_posed"]

# What is stated exceeds what was proved by this share, so that a replay with other rounding errors also succeeds.
SLACK = 2.0**-10
# The errors stated are to be this much above those measured, and need not be under this share of the tolerance.
# Both give way as the cells pass multiples of `_PATIENCE`.
_GAP, _LEAST_SHARE, _PATIENCE = 0.3, 0.02, 5000
_SAMPLES, _SUSPECTS, _WORST = 1024, 128, 64


@proof_arithmetic()
def prove(problem: Problem, network: Network, tolerance: Tolerance, deadline: Deadline = NEVER) -> Attempt:
    """Prove the tolerance, the side and the shapes. The errors stated are about 1.3 times those measured, or less.

    It rests on `require_well_posed`. Without a deadline, it takes the same course each time.

    >>> from provenet.core.box import Box
    >>> from provenet.formula.parser import parse
    >>> problem = Problem(parse("x^2", ["x"]), Box((0.0,), (1.0,), ("x",)))
    >>> line = Network.from_arrays([([[1]], [-0.125])])
    >>> 0.125 <= prove(problem, line, Tolerance((0.2,), (0.0,))).errors[0].upper <= 1.31 * 0.125
    True
    >>> prove(problem, line, Tolerance((0.1,), (0.0,))).status
    'refuted'
    """
    return _attempt(problem, network, tolerance, None, {}, deadline)


@proof_arithmetic()
def replay(
    problem: Problem,
    network: Network,
    errors: Sequence[OutputError],
    partition: Mapping[str, str] | None = None,
    deadline: Deadline = NEVER,
) -> Attempt:
    """Prove stated errors again, with the side and the shapes. The partition only saves time."""
    if not all(0 <= e.upper < np.inf and 0 <= e.absolute < np.inf and 0 <= e.relative < 1 for e in errors):
        raise ProvenetError("the stated errors must be finite and not negative, and a relative one below 1")
    tolerance = Tolerance(tuple(each.absolute for each in errors), tuple(each.relative for each in errors))
    return _attempt(problem, network, tolerance, tuple(errors), partition or {}, deadline)


@proof_arithmetic()
@np.errstate(all="ignore")
def attained_error(problem: Problem, network: Network, point: Sequence[float]) -> float:
    """A proved lower bound on the exact network's largest error at a point. It is 0 outside the domain."""
    return Comparison(problem, network).least_error(np.array(point, float))


def _attempt(
    problem: Problem,
    network: Network,
    tolerance: Tolerance,
    stated: tuple[OutputError, ...] | None,
    hints: Mapping[str, str],
    deadline: Deadline,
) -> Attempt:
    outputs = len(problem.outputs)
    if (network.inputs, network.outputs, len(tolerance.absolute)) != (len(problem.box), outputs, outputs):
        raise ProvenetError("the network and its tolerance do not have the inputs and outputs of the formula")
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        search = _Search(Comparison(problem, network), tolerance, stated, hints.get("error"))
        try:
            search.measure(scattered(problem.box, _SAMPLES))
            if problem.where is not None:
                # The error is often largest on the boundary, which the cells would be slow to come near.
                with suppress(DomainError):
                    search.measure(domain_points(problem, _SAMPLES, np.random.default_rng(0)))
            shapes = prove_shapes(network, problem.box, problem.shapes, problem.where, deadline, hints)
            if not shapes.proved:
                return replace(shapes, ratio=search.ratio)
            search.partition.refine(search.judge, search.comparison.batch, deadline, "Proving the error")
        except _Exceeded as failure:
            return search.failure(failure.is_certain, failure.reason)
        except Stuck as stuck:
            place = describe_point(dict(enumerate(stuck.points[0].tolist())), problem.box)
            return search.failure(False, f"it got stuck near {place}", stuck.points[:_WORST])
        except TimeUp:
            return search.failure(False, "the time ran out")
        return search.success(shapes.partition)


class _Exceeded(Exception):
    def __init__(self, reason: str, is_certain: bool) -> None:
        self.reason, self.is_certain = reason, is_certain


class _Search:
    """The goal rises with the errors that are measured on the way, so cells that met an earlier one stay closed."""

    def __init__(
        self, comparison: Comparison, tolerance: Tolerance, stated: tuple[OutputError, ...] | None, hint: str | None
    ) -> None:
        self.comparison, self.problem, self.stated = comparison, comparison.problem, stated
        self.partition = Partition(self.problem.box, hint)
        self.absolute, self.relative = np.array(tolerance.absolute, float), np.array(tolerance.relative, float)
        # For each output: the largest share of the tolerance that was measured, and the share that is being proved.
        self.measured, self.level = np.zeros((2, len(self.absolute)))
        self.upper, self.rounding, self.size = np.zeros((3, len(self.absolute)))
        self.worst, self.excess = np.empty((0, len(self.problem.box))), np.empty(0)
        self.witness: Floats | None = None
        self.farthest = -1.0

    @property
    def ratio(self) -> float:
        return float(self.excess.max(initial=0))

    def measure(self, points: Floats) -> None:
        points = points[self.comparison.region.holds_at(points)]
        if not len(points):
            return
        values, errors, rounding = self.comparison.measure(points)
        # Plain floats lose a formula's value at some points, which then say nothing.
        errors = np.where(np.isfinite(values), errors, 0.0)
        allowed = self.absolute + self.relative * np.abs(values)
        shares = excess = np.nan_to_num((np.abs(errors) + rounding) / allowed, posinf=1e300)
        if self.problem.side:
            wrong = np.nan_to_num(((errors if self.problem.side == "below" else -errors) + rounding) / allowed, nan=-1)
            excess = np.maximum(shares, np.where(wrong > -2 * SLACK, 1 + wrong, 0.0))
        self.measured = np.maximum(self.measured, shares.max(axis=0))
        if (distances := np.nan_to_num(np.abs(errors).max(axis=1))).max() > self.farthest:
            self.farthest, self.witness = distances.max(), points[distances.argmax()]
        points, excess = np.vstack([self.worst, points]), np.append(self.excess, excess.max(axis=1))
        kept = np.argsort(-excess, kind="stable")[:_WORST]
        self.worst, self.excess = points[kept], excess[kept]
        if self.ratio > (1 if self.stated else 1 - 3 * SLACK):
            within = self.measured.max() < self.ratio
            reason = f"the network is not {self.problem.side} the function" if within else "the error is too large"
            raise _Exceeded(reason if np.isfinite(rounding).all() else "the network may overflow", self.ratio > 1)

    def judge(self, lower: Floats, upper: Floats) -> Judgement:
        if self.stated:
            goal = Goal(self.absolute, self.relative)
        else:
            impatience = max(1.0, self.partition.cells / _PATIENCE)
            wanted = np.maximum((1 + _GAP * impatience) * self.measured, _LEAST_SHARE * impatience**2)
            self.level = np.minimum(wanted, 1 - 2 * SLACK)
            goal = Goal(self.level * self.absolute, self.level * self.relative, SLACK)
        cells = self.comparison.on_cells(lower, upper, goal)
        closed = np.asarray(cells.met.all(axis=0))
        if self.stated:
            closed &= (cells.upper <= np.array([[each.upper] for each in self.stated])).all(axis=0)
        for whole, part in ((self.upper, cells.upper), (self.rounding, cells.rounding), (self.size, cells.size)):
            np.maximum(whole, part[:, closed].max(axis=1, initial=0), out=whole)
        priority = -(cells.upper / (goal.absolute[:, None] + goal.relative[:, None] * cells.size)).max(axis=0)
        suspects = cells.suspects[:, ~closed].reshape(-1, lower.shape[1])
        self.measure(suspects[:: 1 + len(suspects) // (2 * _SUSPECTS)])
        return Judgement(closed, cells.scores, priority)

    def failure(self, is_certain: bool, reason: str, points: Floats | None = None) -> Attempt:
        worst = self.worst if points is None else points
        return Attempt("refuted" if is_certain else "undecided", worst, reason, self.ratio, cells=self.partition.cells)

    def success(self, partitions: Mapping[str, str]) -> Attempt:
        point, rounding = self.witness, self.comparison.rounding
        return Attempt(
            "proved",
            self.worst,
            ratio=self.ratio,
            errors=self.stated or self._errors(),
            rounding=float(self.rounding.max()),
            lower=0.0 if point is None else self.comparison.least_error(point),
            witness=None if point is None else tuple(point.tolist()),
            partition={"error": self.partition.text(), **partitions},
            assumptions=rounding.assumptions if rounding else (),
            cells=self.partition.cells,
        )

    def _errors(self) -> tuple[OutputError, ...]:
        absolute, relative = (self.level * each * (1 + SLACK) for each in (self.absolute, self.relative))
        if self.problem.unknowns is None:
            upper = self.upper * (1 + SLACK) + 2.0**-40 * self.size
            upper = np.where(relative > 0, upper, np.minimum(upper, absolute))
            absolute = np.where(relative > 0, absolute, upper)
        else:
            upper = root_error(absolute, relative, self.size * (1 + SLACK))
        rows = zip(self.problem.outputs, upper.tolist(), absolute.tolist(), relative.tolist(), strict=True)
        return tuple(OutputError(*row) for row in rows)
