"""The Taylor tables, distances and range searches of one build. Planning and certifying pay for each once."""

import math
from collections.abc import Callable, Sequence

from provenet.blocks.block import Span
from provenet.core.box import Box
from provenet.core.progress import Progress
from provenet.formula.descent import FULL_EFFORT, Descent, Ranges
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr, nodes
from provenet.formula.piecewise import Piecewise, distance
from provenet.formula.taylor import tabulate
from provenet.numerics.interval import Interval, Unbounded

# The work for each node of a function, on the hundred cells between two reports of a table.
_TABLE_WORK = 7_000


def natural_span(function: Expr, spans: Sequence[Span] | Ranges) -> Span:
    """Its range by interval arithmetic, where variable k lies in `spans[k]`. It is infinite near a pole."""
    try:
        return enclose(function, {k: Interval.of(*spans[k]) for k in function.variables}).floats()
    except Unbounded:
        return -math.inf, math.inf


class Enclosures:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self._tables: dict[tuple[Expr, Span], dict[float, Piecewise]] = {}
        self._distances: dict[tuple[Expr, float, bytes, bytes, bytes], float] = {}
        self._searches: dict[tuple[Expr, tuple[Span, ...]], Descent] = {}

    def spend(self, work: float) -> None:
        """Announces work, of which a unit takes about a microsecond. A build may spend any amount; a trial may not."""

    def table(self, function: Expr, span: Span, goal: float, if_long: Callable[[], None] | None = None) -> Piecewise:
        """`if_long` is called once, at a table's first report of progress, and may raise to end the work."""
        tables = self._tables.setdefault((function, span), {})
        if goal not in tables:
            work, pending = _TABLE_WORK * len(nodes(function)), [if_long] if if_long else []

            def progress(activity: str) -> None:
                if pending:
                    pending.pop()()
                self.spend(work)
                self.progress(activity)

            self.spend(work / 2)
            tables[goal] = tabulate(function, *span, goal, progress)
        return tables[goal]

    def distance(self, fit: Piecewise, function: Expr, goal: float) -> float:
        """An upper bound on how far the function is from the fit, between the fit's first and last edge."""
        key = function, goal, fit.edges.tobytes(), fit.coefficients.tobytes(), fit.slack.tobytes()
        if key not in self._distances:
            self._distances[key] = distance(fit, self.table(function, (fit.edges.item(0), fit.edges.item(-1)), goal))
        return self._distances[key]

    def known_goal(self, function: Expr, span: Span, at_most: float) -> float | None:
        """The goal of a table that is already there and fine enough."""
        return max((goal for goal in self._tables.get((function, span), ()) if goal <= at_most), default=None)

    def search(self, expression: Expr, ranges: Ranges) -> Descent:
        key = expression, tuple(ranges[index] for index in sorted(expression.variables))
        if key not in self._searches:
            self._searches[key] = Descent(expression, ranges)
        return self._searches[key]

    def least(
        self, expression: Expr, box: Box, settled: Callable[[float, float], bool], effort: int = FULL_EFFORT // 4
    ) -> float:
        """A lower bound on the box, refined until it and the least value found are `settled`."""
        search = self.search(expression, dict(enumerate(zip(box.lower, box.upper, strict=True))))
        search.run(lambda: settled(search.bound, search.best), effort)
        return search.bound
