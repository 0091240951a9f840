"""Fitting formulas: sizes and times against their targets, proof included.

    python benchmarks/fit.py                      # all; the Feynman formulas need PROVENET_DATA
    python benchmarks/fit.py colebrook feynman-fit --every 7

The parts are the names of the single formulas, feynman-fit (those with up to four inputs, by fitting), and feynman and
feynman-float32 (all, by the default method). The status is 1 if a target is missed.
"""

import argparse
import csv
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from peers.jobs.franke import FRANKE

from provenet import Built, ProvenetError, build
from provenet.fit.search.body import SMALL_BODY, random_body

SECONDS, FEYNMAN_MEDIAN = 20, 100
SQUARE = ["x=0:1", "y=0:1"]
COLEBROOK = "1/sqrt(f) = -2*log10(k/3.7 + 2.51/(Re*sqrt(f)))"
# The formula, the options, and the most weights.
TARGETS: dict[str, tuple[str, dict[str, Any], int]] = {
    "franke-1e-3": (FRANKE, {"on": SQUARE, "tol": 1e-3}, 120),
    "franke-1e-4": (FRANKE, {"on": SQUARE, "tol": 1e-4}, 240),
    "colebrook": (COLEBROOK, {"on": ["Re=4e3:1e8", "k=1e-6:0.05"], "solve": "f=0.005:0.1", "rtol": 1e-3}, 90),
    "arrhenius": ("1e13*exp(-15000/T)", {"on": "T=300:800", "rtol": 1e-3}, 40),
    "lmtd": ("(a-b)/log(a/b)", {"on": ["a=5:100", "b=5:100"], "tol": 0.05}, 60),
}
FEYNMAN: dict[str, dict[str, Any]] = {
    "feynman-fit": {"method": "fit"},
    "feynman": {},
    "feynman-float32": {"precision": "float32"},
}


class Outcome(NamedTuple):
    built: Built | None
    seconds: float
    cells: tuple[str, ...]


def timed(formula: str, **options: Any) -> Outcome:
    start, processor = time.perf_counter(), time.process_time()
    try:
        built = build(formula, **options)
        error = f"{built.error.upper:.2e}" if built.relative is None else f"{built.relative:.2e} relative"
        result = (str(built.method), f"{built.network.size:,}", error)
    except ProvenetError as refusal:
        built, result = None, ("refused", "", str(refusal))
    seconds = time.perf_counter() - start
    return Outcome(built, seconds, (*result, f"{seconds:.1f}", f"{time.process_time() - processor:.1f}"))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(first: str, last: str) -> None:
    print()
    row(first, "Method", "Weights", "Proved error", "Seconds", "Processor seconds", last)
    print("|---|---|" + "--:|" * 5)


def single_formulas(names: list[str], common: dict[str, Any]) -> bool:
    header("Formula", "Target")
    met = True
    for name in names:
        formula, options, most = TARGETS[name]
        built, seconds, cells = timed(formula, method="fit", **common, **options)
        row(name, *cells, most)
        met &= built is not None and built.network.size <= most and seconds <= SECONDS
    return met


def feynman(part: str, formulas: list[dict[str, str]], common: dict[str, Any]) -> bool:
    """A refusal counts as a network of infinite size."""
    header(part, "Inputs")
    sizes = []
    for entry in formulas:
        on = entry["ranges"].split(";")
        if part != "feynman-fit" or len(on) <= 4:
            built, _, cells = timed(entry["formula"], on=on, tol=float(entry["tol"]), **common, **FEYNMAN[part])
            row(entry["name"], *cells, len(on))
            sizes.append(float("inf") if built is None else built.network.size)
    refused, median = sizes.count(float("inf")), statistics.median(sizes or [0])
    print(f"\n{len(sizes) - refused} of {len(sizes)} built; the median is {median:g} weights")
    return median <= FEYNMAN_MEDIAN if part == "feynman-fit" else not refused


def compile_the_search() -> None:
    """Numba compiles the loop for larger networks once for an installation, which is not timed."""
    random_body(1, [SMALL_BODY], 1, ("isru",), 0, np.random.default_rng(0))(np.zeros((1, 2)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*TARGETS, *FEYNMAN]))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth Feynman formula")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these Feynman formulas")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=60, metavar="S", help="for each fit")
    arguments = parser.parse_args()
    common = {"seed": arguments.seed, "timeout": arguments.timeout}
    parts = arguments.parts or [*TARGETS, *FEYNMAN]
    if unknown := [part for part in parts if part not in TARGETS and part not in FEYNMAN]:
        parser.error(f"unknown parts: {', '.join(unknown)}")
    source = Path(os.environ.get("PROVENET_DATA", "")) / "formulas" / "feynman.csv"
    if FEYNMAN.keys() & set(parts) and not source.is_file():
        parser.error("the Feynman formulas need PROVENET_DATA, a folder with formulas/feynman.csv")

    compile_the_search()
    build("x^3", "0:1", 1e-2, method="fit")
    singles = [part for part in parts if part in TARGETS]
    met = [single_formulas(singles, common)] if singles else []
    for part in (part for part in parts if part in FEYNMAN):
        entries = list(csv.DictReader(source.read_text(encoding="utf-8").splitlines()))[:: arguments.every]
        chosen = [entry for entry in entries if not arguments.only or entry["name"] in arguments.only]
        met.append(feynman(part, chosen, common))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
