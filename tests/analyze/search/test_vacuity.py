from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import provenet as pn
from provenet.analyze.search import vacuity
from provenet.core.deadline import Deadline
from provenet.core.property import Case, Constraint, Property

NETWORK = pn.Network.from_arrays([([[1], [2], [3]], [0, 0, 0])])
DECLARED = "".join(f"(declare-const {name} Real)" for name in ("X_0", "Y_0", "Y_1", "Y_2"))


def verdict_of(conditions):
    return pn.verify(NETWORK, f"{DECLARED} (assert (and (<= 1 X_0 2) {conditions}))")


@pytest.mark.parametrize(
    "conditions",
    [
        "(>= Y_0 1) (<= Y_0 0)",
        "(>= Y_0 1) (< (* 3 Y_0) 3)",
        "(<= Y_0 Y_1) (<= Y_1 Y_2) (< Y_2 Y_0)",
        "(<= Y_0 Y_1) (<= Y_1 Y_2) (<= (+ Y_2 1e-400) Y_0)",
        "(> Y_0 X_0) (<= Y_0 1)",
        "(> X_0 2)",
        "(>= X_0 3)",
        "(or (>= X_0 3) (< 1 Y_0 1))",
        "false",
    ],
)
def test_what_no_network_can_meet_is_vacuous(conditions):
    with pytest.warns(pn.ProvenetWarning, match="no network can meet the property"):
        verdict = verdict_of(conditions)
    assert verdict.result == "unsat" and verdict.vacuous


@pytest.mark.parametrize(
    "conditions", ["(= Y_0 7)", "(<= Y_0 Y_1) (<= Y_1 Y_2) (<= Y_2 Y_0)", "(>= Y_1 X_0) (<= Y_1 1)"]
)
def test_what_another_network_could_just_meet_is_not(conditions):
    verdict = verdict_of(conditions)
    assert (verdict.result, verdict.vacuous, verdict.notes) == ("unsat", False, ())


@pytest.mark.parametrize(("level", "result"), [(1.5, "sat"), (7, "unsat")])
def test_vacuous_alternatives_are_counted(level, result):
    with pytest.warns(pn.ProvenetWarning, match="alternatives"):
        verdict = verdict_of(f"(or (>= X_0 3) (< 1 Y_0 1) (< 2 Y_1 1) (>= Y_0 {level}))")
    assert (verdict.result, verdict.vacuous) == (result, False)
    assert "1 of the property's 4" in verdict.notes[0] and "2 of the property's 4" in verdict.notes[1]


def test_a_clause_that_there_is_no_time_for_is_kept(monkeypatch):
    monkeypatch.setattr(vacuity, "_PROGRAMS_SHARE", 0)
    with pytest.warns(pn.ProvenetWarning, match="no time"):
        verdict = verdict_of("(<= Y_0 Y_1) (<= Y_1 Y_2) (<= Y_2 (+ Y_0 3))")
    assert verdict.result == "sat" and "no time" in verdict.notes[0]


def test_random_clauses_against_a_linear_program():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(200):
        count = rng.integers(1, 8)
        rows, constants = rng.integers(-2, 3, (count, 5)) * (rng.random((count, 5)) < 0.4), rng.integers(-2, 3, count)
        strict = rng.random(count) < 0.3
        terms = [
            [tuple((j, Fraction(w)) for j, w in enumerate(part)) for part in (r[:2], r[2:])] for r in rows.tolist()
        ]
        clause = tuple(map(Constraint, *zip(*terms, strict=True), map(Fraction, constants.tolist()), strict.tolist()))
        prop = Property(2, 3, (Case((Fraction(0),) * 2, (Fraction(1),) * 2, (clause,)),))
        # With such small whole numbers, room in the strict rows is either none or far above the solver's tolerance.
        ends = [(0, 1)] * 2 + [(None, None)] * 3 + [(0, 1)]
        best = linprog([0] * 5 + [-1], np.column_stack([rows, strict]), -constants, bounds=ends)
        verdicts.append(bool(best.success and best.x[-1] > 1e-6))
        cases = vacuity.possible_cases(prop, Deadline()).cases
        assert bool(cases) == verdicts[-1]
        for point in rng.integers(-2, 3, (20, 5)).tolist() if cases else []:
            x, y = point[:2], point[2:]
            whole, kept = (all(c.admits(c.excess(x, y)) for c in each) for each in (clause, cases[0].clauses[0]))
            assert whole == kept
    assert 50 < sum(verdicts) < 150
