"""Tolerances for each output, and relative ones, as the absolute errors that the compiler works to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING

from provenet.compiler.enclosures import Enclosures
from provenet.compiler.trace import Trace
from provenet.core.box import Box
from provenet.core.errors import CheckError
from provenet.core.printing import rounded
from provenet.core.tolerance import Tolerance
from provenet.formula.descent import FULL_EFFORT
from provenet.formula.expression import Expr
from provenet.numerics.rounding import down, exact, up

# A stated floor is this share of the proved one, so that another version of Arb can prove it again.
_MARGIN = 0.9995


@dataclass(frozen=True)
class Allowance:
    """Each output has the sign of its entry in `floors`, and is at least that large in size. A zero says nothing."""

    tolerance: Tolerance
    floors: tuple[float, ...]

    @staticmethod
    def uniform(tolerance: float, outputs: int) -> "Allowance":
        zeros = (0.0,) * outputs
        return Allowance(Tolerance((tolerance,) * outputs, zeros), zeros)

    @property
    def errors(self) -> list[float]:
        """The absolute errors that meet the tolerance everywhere, less a little for stating them as relative ones."""
        return [
            down(exact(absolute) + exact(relative) * exact(abs(floor) * (1 - 2.0**-40)))
            for absolute, relative, floor in self._entries()
        ]

    @property
    def level(self) -> float:
        """The largest number of the tolerance, by which all are scaled."""
        return max(*self.tolerance.absolute, *self.tolerance.relative)

    @property
    def is_by_output(self) -> bool:
        return len(set(zip(self.tolerance.absolute, self.tolerance.relative, strict=True))) > 1

    def with_output_of(self, other: "Allowance", output: int) -> "Allowance":
        entries = self._entries()
        entries[output] = other._entries()[output]
        absolute, relative, floors = zip(*entries, strict=True)
        return Allowance(Tolerance(absolute, relative), floors)

    def at(self, level: float, digits: int = 2) -> "Allowance":
        """All numbers in proportion, rounded up to the digits with which they can be given as advice."""

        def scaled(number: float) -> float:
            return float(rounded(number / self.level * level * (1 - 1e-12), digits, ROUND_CEILING))

        parts = self.tolerance.absolute, self.tolerance.relative
        return Allowance(Tolerance(*(tuple(map(scaled, part)) for part in parts)), self.floors)

    def level_for(self, errors: Sequence[float]) -> float:
        """About the least level that allows these absolute errors."""
        return max(
            error * (self.level / own) if own else math.inf for error, own in zip(errors, self.errors, strict=True)
        )

    def stated(self, uppers: Sequence[float]) -> tuple[tuple[float, float, float], ...]:
        """Each absolute bound, with an absolute and a relative part in the proportion in which they were asked for."""
        parts = []
        for upper, (absolute, relative, floor) in zip(uppers, self._entries(), strict=True):
            if not relative or not floor:
                parts.append((upper, upper, 0.0))
                continue
            share = exact(upper) / (exact(absolute) + exact(relative) * exact(abs(floor)))
            parts.append((upper, up(share * exact(absolute)), up(share * exact(relative))))
        return tuple(parts)

    def _entries(self) -> list[tuple[float, float, float]]:
        return list(zip(self.tolerance.absolute, self.tolerance.relative, self.floors, strict=True))


def find_allowance(tolerance: Tolerance, outputs: Sequence[Expr], box: Box, enclosures: Enclosures) -> Allowance:
    pairs = zip(outputs, tolerance.relative, strict=True)
    return Allowance(tolerance, tuple(_floor(f, box, enclosures) if relative else 0.0 for f, relative in pairs))


def _floor(output: Expr, box: Box, enclosures: Enclosures) -> float:
    for sign, side in ((1, output), (-1, -output)):
        if (least := enclosures.least(side, box, lambda bound, best: best <= 0 or bound >= 0.98 * best)) > 0:
            return sign * least * _MARGIN
    return 0.0


def verify_errors(
    trace: Trace, uppers: Sequence[float], outputs: Sequence[Expr], box: Box, enclosures: Enclosures
) -> None:
    """Raise `CheckError` unless the trace's errors for each output follow from the proved absolute ones."""
    if not trace.errors:
        return
    ranges = dict(enumerate(zip(box.lower, box.upper, strict=True)))
    for (upper, absolute, relative), floor, proved, f in zip(trace.errors, trace.floors, uppers, outputs, strict=True):
        if floor and not enclosures.search(f if floor > 0 else -f, ranges).proves(abs(floor), 2 * FULL_EFFORT):
            raise CheckError("the least size that the trace claims for an output cannot be proved")
        within = exact(absolute) + exact(relative) * exact(abs(floor))
        if not (upper >= proved and relative >= 0 and within >= exact(proved)):
            raise CheckError("the error that is stated for an output is below the one that can be proved")
