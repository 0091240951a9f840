"""The clauses of a property in floats, so that a positive bound on any one constraint rules its clause out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.backward import conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import LimitError
from provenet.core.property import Clause, Constraint, Terms
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Device, device_of, namespace
from provenet.numerics.rounding import down, exact, up

_MOST_NUMBERS = 50_000_000
_ALWAYS = Constraint((), (), Fraction(-1))


@dataclass(frozen=True)
class Goal:
    """Row c of `clauses` is at most zero wherever clause c holds. Short clauses repeat a constraint.

    Unless it is `rounded`, each clause is one constraint that already allows for all its rounding. A search
    enters the clauses that it has `ruled_out` on its whole domain, so that they do not pass for the nearest.
    """

    clauses: Objective
    rounded: bool = True
    ruled_out: set[int] = field(default_factory=set, compare=False)
    _copies: dict[Device, Objective] = field(default_factory=dict, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.clauses.constants)

    def excess(self, x: Floats, y: Floats) -> Floats:
        """Each constraint at each point, in plain floats, with the shape (points, clauses, constraints)."""
        result = np.tensordot(y, self.clauses.values, (1, 2)) + self.clauses.constants
        return result if self.clauses.inputs is None else result + np.tensordot(x, self.clauses.inputs, (1, 2))

    def misses(self, x: Floats, y: Floats) -> Floats:
        """By how much each point misses each clause. That is infinite for one that is ruled out, and for NaN."""
        found = np.nan_to_num(self.excess(x, y).max(axis=2), nan=np.inf, posinf=np.inf)
        found[:, list(self.ruled_out)] = np.inf
        return found

    def objective(
        self, chosen: NDArray[Any], domain_of: NDArray[Any], outputs: Relaxation, domains: Domains, gamma: float
    ) -> Objective:
        """The chosen clauses, lowered by more than the rounding of their coefficients and of any mixture of them."""
        xp, rows = namespace(domain_of), self._beside(domain_of)[chosen]
        if not self.rounded:
            return rows
        size = Objective(abs(rows.values), abs(rows.constants), None if rows.inputs is None else abs(rows.inputs))
        x = xp.maximum(abs(domains.lower), abs(domains.upper))[domain_of if len(domains) > 1 else 0 * domain_of]
        y = xp.maximum(abs(outputs.lower), abs(outputs.upper))[domain_of]
        allowance = gamma + 2.0**-50 * rows.constants.shape[1]
        return replace(rows, constants=rows.constants - allowance * size.at(x, y))

    def _beside(self, array: NDArray[Any]) -> Objective:
        if (device := device_of(array)) not in self._copies:
            self._copies[device] = device.put(self.clauses)
        return self._copies[device]


def least_on_ranges(
    objective: Objective, domain_of: NDArray[Any], outputs: Relaxation, domains: Domains, gamma: float
) -> Floats:
    """For each clause, a bound from the outputs' intervals. After a clip or a maximum they may beat lines."""
    xp, rows, box = namespace(domain_of), objective.values, Domains(outputs.lower, outputs.upper)
    if objective.inputs is not None:
        rows = xp.concat([rows, objective.inputs], axis=2)
        box = Domains(xp.hstack([box.lower, domains.lower]), xp.hstack([box.upper, domains.upper]))
    count, k = objective.constants.shape
    bounds = conclude(box, rows.reshape(count * k, -1), xp.repeat(domain_of, k), objective.constants.reshape(-1), gamma)
    return xp.max(bounds.reshape(count, k), axis=1)


def goal_of(clauses: Sequence[Clause], inputs: int, outputs: int, deadline: Deadline = NEVER) -> Goal:
    # A bound on one input is in the box already, but for its strictness.
    kept = [[each for each in clause if each.outputs or len(each.inputs) != 1] or [_ALWAYS] for clause in clauses]
    longest = max(map(len, kept))
    mixed = any(each.inputs for clause in kept for each in clause)
    if len(kept) * longest * (outputs + mixed * inputs) > _MOST_NUMBERS:
        raise LimitError(f"the property has more than the limit of {_MOST_NUMBERS:,} coefficients for one box")
    on_outputs, constants = np.zeros((len(kept), longest, outputs)), np.zeros((len(kept), longest))
    on_inputs = np.zeros((len(kept), longest, inputs if mixed else 0))
    for c, clause in enumerate(kept):
        for k in range(longest):
            deadline.check()
            each = clause[k % len(clause)]
            of_x, of_y = _gathered(each.inputs), _gathered(each.outputs)
            scale = max((abs(weight) for _, weight in of_x + of_y), default=0) or Fraction(1)
            for table, terms in ((on_inputs, of_x), (on_outputs, of_y)):
                for index, weight in terms:
                    table[c, k, index] = float(weight / scale)
            # Beyond this, every output that the bounds can handle is on one side anyway.
            constants[c, k] = np.clip(rounded([each.constant / scale])[0][0], -(2.0**600), 2.0**600)
    return Goal(Objective(on_outputs, constants, on_inputs if mixed else None))


def _gathered(terms: Terms) -> Terms:
    """One term for each variable."""
    weights: dict[int, Fraction] = {}
    for index, weight in terms:
        weights[index] = weights[index] + weight if index in weights else weight
    return tuple(weights.items())


def rounded(values: Sequence[Fraction]) -> tuple[Floats, Floats]:
    """The floats next below and next above."""
    rationals = [exact(value) for value in values]
    return np.array([down(value) for value in rationals]), np.array([up(value) for value in rationals])
