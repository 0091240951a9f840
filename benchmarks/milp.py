"""Exported programs in HiGHS, beside OMLT on the same networks, a model decomposed by hand, and SCIP.

    python benchmarks/milp.py                 # the eight cases of the targets; needs PROVENET_DATA
    python benchmarks/milp.py --all --alone   # every problem at every tolerance, without the peers
    python benchmarks/milp.py peaks hazen

Times are CPU seconds of the solver on one thread, capped at 10, to a gap of a tenth of the tolerance. The status is 1
if a target is missed.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import highspy
import milp_peers
import numpy as np
from scipy.optimize import minimize

import provenet as pn
from provenet.formula.parser import parse
from provenet.formula.sampling import sample

CASES = [
    ("camel", 1e-2), ("camel", 1e-4), ("branin", 1e-4), ("peaks", 1e-2), ("hartmann3", 1e-2), ("haverly", 1e-3),
    ("hazen", 0.1), ("valve3", 1e-2),
]  # fmt: skip
CAP = 10.0

Problem = dict[str, Any]


class Solved(NamedTuple):
    binaries: int
    relaxed: float
    seconds: float
    bound: float
    values: dict[str, float]

    def __str__(self) -> str:
        seconds = f">{CAP:.0f}" if self.seconds >= CAP else f"{self.seconds:.2f}"
        return f"{self.binaries} / {self.relaxed:.5g} / {seconds}"


def loaded(path: Path, problem: Problem) -> highspy.Highs:
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", 1)
    solver.readModel(str(path))
    for name, ends in problem["other_variables"].items():
        solver.addVar(*ends)
        solver.passColName(solver.getNumCol() - 1, name)
    columns = {name: index for index, name in enumerate(solver.getLp().col_names_)}
    for name, cost in problem["minimise"].items():
        solver.changeColCost(columns[name], cost)
    for row in problem["rows"]:
        low, terms = -math.inf if row["lower"] is None else row["lower"], row["terms"]
        solver.addRow(low, row["upper"], len(terms), [columns[name] for name in terms], list(terms.values()))
    return solver


def solve(path: Path, problem: Problem, tolerance: float) -> Solved:
    relaxation, solver = loaded(path, problem), loaded(path, problem)
    relaxation.setOptionValue("solve_relaxation", True)
    relaxation.run()
    is_solved = relaxation.getModelStatus() == highspy.HighsModelStatus.kOptimal
    solver.setOptionValue("mip_rel_gap", 0.0)
    solver.setOptionValue("mip_abs_gap", tolerance / 10)
    start = time.process_time()
    solver.cbMipInterrupt.subscribe(lambda event: event.interrupt(time.process_time() - start > CAP))
    solver.setOptionValue("time_limit", 10 * CAP)
    solver.run()
    seconds, lp = time.process_time() - start, solver.getLp()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        if seconds < CAP:
            print(f"  {path.name}: {solver.modelStatusToString(solver.getModelStatus())} after {seconds:.2f} s")
        seconds = CAP
    values = dict(zip(lp.col_names_, solver.getSolution().col_value, strict=True))
    relaxed = relaxation.getInfo().objective_function_value if is_solved else math.nan
    return Solved(sum(map(int, lp.integrality_)), relaxed, min(seconds, CAP), solver.getInfo().mip_dual_bound, values)


def true_cost(problem: Problem, start: dict[str, float]) -> float:
    """That of the solver's point by the formulas, moved if it misses a constraint by over 1e-8."""
    sides = problem["on"] | problem["other_variables"]
    outputs = parse(";".join(problem["formulas"]), list(problem["on"])).outputs

    def total(terms: dict[str, float], x: np.ndarray) -> float:
        values = dict(zip(sides, x, strict=True))
        values |= {f"y{k}": y for k, y in enumerate(sample(outputs, x[None, : len(problem["on"])])[0])}
        return float(sum(weight * values[name] for name, weight in terms.items()))

    def room(row: Problem, x: np.ndarray) -> float:
        return row["upper"] - total(row["terms"], x)

    def is_feasible(x: np.ndarray) -> bool:
        rooms = [(room(row, x), row["lower"] is None) for row in problem["rows"]]
        return all(each >= -1e-8 and (is_one_sided or each <= 1e-8) for each, is_one_sided in rooms)

    x = np.array([np.clip(start[name], *ends) for name, ends in sides.items()])
    if not is_feasible(x):
        rows = [
            {"type": "ineq" if row["lower"] is None else "eq", "fun": lambda x, row=row: room(row, x)}
            for row in problem["rows"]
        ]
        # The nearest feasible point is found more surely than the cheapest.
        start_at, spans = x, np.ptp(list(sides.values()), axis=1)
        x = minimize(
            lambda x: np.sum(((x - start_at) / spans) ** 2), x, bounds=list(sides.values()), constraints=rows, tol=1e-12
        ).x
    return total(problem["minimise"], x) if is_feasible(x) else math.inf


def run(name: str, problem: Problem, tolerance: float, folder: Path, alone: bool) -> tuple[dict[str, float], list[str]]:
    """The times of one case, and the targets that it misses."""
    built = pn.build(";".join(problem["formulas"]), on=problem["on"], tol=tolerance)
    start = time.process_time()
    path = pn.export(built, folder / "ours.lp").files[0]
    times, ours = {"export": time.process_time() - start}, solve(path, problem, tolerance)
    times["ours"], upper, known = ours.seconds, true_cost(problem, ours.values), problem["optimum"]
    cells = [f"{name}, {tolerance:g}", str(ours), f"{ours.bound:.9g} to {upper:.9g}", f"{times['export']:.1f}"]
    if not alone and (name, tolerance) in CASES:
        for peer, model in (
            ("OMLT", milp_peers.by_omlt(built)),
            ("hand", milp_peers.by_hand(name, problem, tolerance)),
        ):
            theirs = solve(milp_peers.written(model, folder / f"{peer}.lp"), problem, tolerance)
            times[peer] = theirs.seconds
            cells.append(str(theirs))
        times["SCIP"], bound = milp_peers.by_scip(problem, tolerance, CAP)
        cells.append(f"{times['SCIP']:.2f} ({bound:.7g})")
    print(f"| {' | '.join(cells)} |", flush=True)
    # A known optimum is rounded to its last digit.
    slack = 0.5 * 10.0 ** -len(str(known).partition(".")[2])
    checks = {
        "its bracket": ours.bound - slack <= known <= upper + slack < math.inf,
        "10 s": ours.seconds < CAP or (name, tolerance) not in CASES,
        "the LP bound": name != "peaks" or ours.relaxed > -13,
    }
    return times, [f"{name} at {tolerance:g}: {target}" for target, is_met in checks.items() if not is_met]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    if "PROVENET_DATA" not in os.environ:
        parser.error("set PROVENET_DATA to the folder that holds formulas/optimisation.json")
    problems = json.loads((Path(os.environ["PROVENET_DATA"]) / "formulas" / "optimisation.json").read_text())
    cases = [(name, each) for name in problems for each in problems[name]["tolerances"]] if options.all else CASES
    print("Binaries / LP bound / seconds\n| Case | provenet | Its bracket | Its export | OMLT | By hand | SCIP |")
    totals, missed = Counter[str](), []
    with tempfile.TemporaryDirectory() as folder:
        for name, tolerance in cases:
            if name in (options.names or problems):
                times, misses = run(name, problems[name], tolerance, Path(folder), options.alone)
                totals.update(times if (name, tolerance) in CASES else {})
                missed += misses
    print("Seconds in all:", ", ".join(f"{who} {seconds:.1f}" for who, seconds in totals.items()))
    if "OMLT" in totals and not options.names:
        missed += ["5 times as fast as OMLT"] * (5 * totals["ours"] > totals["OMLT"])
        missed += ["no slower than by hand"] * (totals["ours"] > totals["hand"])
    print("Missed: " + "; ".join(missed) if missed else "All targets are met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
