"""A property of a model that ends in a Softmax, with its comparisons of two classes put as comparisons of logits.

Softmax keeps the order, and the graph's logits carry the margin in which rounding may tie two probabilities. That
margin fails for two classes that both underflow, so where it matters the proof must also rule that out.
"""

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction

from provenet.core.property import Case, Clause, Constraint, Property


@dataclass(frozen=True)
class Underflow(Constraint):
    """One logit lies far below another. It must be ruled out, but is no witness."""


@dataclass(frozen=True)
class Ordering:
    """The graph's outputs are the logits and then, if the property needs them, the probabilities.

    `depth` is how far below the largest a logit may lie before it counts as an underflow; 0 if that cannot matter.
    """

    classes: int
    depth: float

    def for_proof(self, case: Case) -> Case:
        clauses = [tuple(map(self._on_scores, clause)) for clause in case.clauses]
        for low, high in _underflows(case, self.classes) if self.depth else ():
            clauses.append((Underflow((), _difference(low, high), Fraction(self.depth)),))
        return replace(case, clauses=tuple(clauses))

    def for_witness(self, case: Case) -> Case:
        """Of a case `for_proof`. A strict comparison also needs its greater class clear of underflow."""
        clauses = []
        for clause in without_underflows(case).clauses:
            pairs = (compared(each) for each in clause if each.strict and self.depth)
            greater = sorted({pair[1] for pair in pairs if pair is not None and pair[1] < self.classes})
            others = ((k, j) for j in greater for k in range(self.classes) if k != j)
            clauses.append((*clause, *(Constraint((), _difference(*each), -Fraction(self.depth)) for each in others)))
        return replace(case, clauses=tuple(clauses))

    def _on_scores(self, constraint: Constraint) -> Constraint:
        if compared(constraint) is not None:
            return constraint
        return replace(constraint, outputs=tuple((self.classes + i, weight) for i, weight in constraint.outputs))


def without_underflows(case: Case) -> Case:
    kept = (clause for clause in case.clauses if not any(isinstance(each, Underflow) for each in clause))
    return replace(case, clauses=tuple(kept))


def compared(constraint: Constraint) -> tuple[int, int] | None:
    """The classes (i, j) if it says Y_i <= Y_j, or Y_i < Y_j."""
    if constraint.inputs or constraint.constant or len(constraint.outputs) != 2:
        return None
    (j, negative), (i, positive) = sorted(constraint.outputs, key=lambda term: term[1])
    return (i, j) if i != j and positive == -negative > 0 else None


def compares_classes(prop: Property) -> bool:
    return any(compared(each) for case in prop.cases for clause in case.clauses for each in clause)


def needs_probabilities(prop: Property) -> bool:
    constraints = (each for case in prop.cases for clause in case.clauses for each in clause)
    return any(each.outputs and compared(each) is None for each in constraints)


def minds_underflow(prop: Property) -> bool:
    """False for the usual properties, which ask whether one class wins."""
    return any(_underflows(case, prop.outputs) for case in prop.cases)


def _underflows(case: Case, classes: int) -> list[tuple[int, int]]:
    """The pairs (i, k) for which "logit i lies far below logit k" could tie a comparison, but meets no clause."""
    alone = {compared(clause[0]) for clause in case.clauses if len(clause) == 1}
    rivals: dict[int, set[int]] = {}
    for clause in case.clauses:
        for i, j in _comparisons_below_the_top(clause, classes):
            rivals.setdefault(i, set()).add(j)
    return [
        (i, k)
        for i, above in sorted(rivals.items())
        for k in range(classes)
        if k != i and above != {k} and (i, k) not in alone
    ]


def _comparisons_below_the_top(clause: Clause, classes: int) -> list[tuple[int, int]]:
    """A class that is compared with all others is compared with the winner, which does not underflow."""
    pairs = {pair for each in clause if (pair := compared(each)) is not None}
    beaten = Counter(j for _, j in pairs)
    return [(i, j) for i, j in pairs if beaten[j] < classes - 1]


def _difference(i: int, j: int) -> tuple[tuple[int, Fraction], ...]:
    return (i, Fraction(1)), (j, Fraction(-1))
