"""Building networks from formulas: sizes, times and memory.

    python benchmarks/build.py

Each build runs in a new process, so its memory is its own; times are processor seconds without imports. The status is 1
if a target is missed. Feynman's equations are read from $PROVENET_DATA/formulas/feynman.csv, if it is there.
"""

import argparse
import csv
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from peers.jobs.franke import FRANKE

from provenet import Built, ProvenetError, build
from provenet.core.proof import Precision

# Formula, range, second derivative, inflections.
CURVES = [
    ("sin(x)", (0, 2 * np.pi), np.sin, 1),
    ("exp(x)", (0, 1), np.exp, 0),
    ("log(x)", (0.1, 10), lambda x: x**-2, 0),
    ("tanh(x)", (-4, 4), lambda x: 2 * np.tanh(x) / np.cosh(x) ** 2, 1),
    ("1/(1+25*x^2)", (-1, 1), lambda x: 50 * (75 * x**2 - 1) / (1 + 25 * x**2) ** 3, 2),
]

# Formula, range, tolerance, options.
HOPELESS = [
    ("sin(1/x)", "1e-9:1", 1e-6, {}),
    ("sin(1/x)", "1e-9:1", 1e-2, {"max_depth": 1}),
    ("sin(1/x)", "1e-9:1", 1e-6, {"method": "taylor"}),
    ("sin(1e15*x)", "0:1", 1e-6, {}),
    ("exp(exp(x))", "0:5", 1e-6, {}),
    ("tan(x)", "0:1.5707963", 1e-6, {}),
    ("sqrt(x)", "0:1", 1e-200, {}),
    ("sin(x)", "0:6", 1e-11, {"max_depth": 1}),
    # Within a factor of ten of one that builds, so only its proof can tell.
    ("sin(1/x)", "1e-9:1", 1e-3, {}),
]


def timed(formula: str, on: dict[str, Any], tol: float, max_depth: int | None) -> tuple[Built, float, float]:
    start = time.process_time()
    built = build(formula, on, tol, max_depth=max_depth)
    return built, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(formula: str, on: dict[str, Any], tol: float, max_depth: int | None = None) -> tuple[Built, float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(timed, formula, on, tol, max_depth).result()


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))


def curves() -> bool:
    header("One layer", "Tolerance", "Pieces", "Asymptotic minimum", "Target", "Seconds")
    met = True
    for formula, ends, curvature, inflections in CURVES:
        x = np.linspace(*ends, 1_000_001)
        for tol in (1e-3, 1e-6):
            fewest = np.trapezoid(np.sqrt(np.abs(curvature(x))), x) / (4 * tol**0.5)
            target = int(1.05 * fewest + 2 + inflections)
            built, seconds, _ = apart(formula, {"x": ends}, tol, max_depth=1)
            name = f"`{formula}` on [{ends[0]:.3g}, {ends[1]:.3g}]"
            row(name, f"{tol:.0e}", f"{built.pieces:,}", f"{fewest:,.1f}", f"{target:,}", f"{seconds:.2f}")
            met &= built.pieces <= target
    return met


def franke() -> bool:
    header("Franke's function", "Size", "Depth", "Proved error", "Seconds", "Peak MB")
    met = True
    for tol, most in ((1e-3, 700), (1e-6, 1500), (1e-9, np.inf)):
        built, seconds, megabytes = apart(FRANKE, {"x": (0, 1), "y": (0, 1)}, tol)
        net = built.network
        row(
            f"tol {tol:.0e}",
            f"{net.size:,}",
            net.depth,
            f"{built.error.upper:.2e}",
            f"{seconds:.2f}",
            f"{megabytes:.0f}",
        )
        met &= net.size <= most and seconds < 5 and megabytes < 500
    return met


def sums() -> bool:
    header("Sum of Franke terms, 1e-3 each", "Size", "Size a term", "Seconds", "Seconds a term")
    per_term = []
    for terms in (1, 10, 100):
        formula = "+".join(FRANKE.replace("*x", f"*x{k}").replace("*y", f"*y{k}") for k in range(terms))
        built, seconds, _ = apart(formula, {f"{v}{k}": (0, 1) for k in range(terms) for v in "xy"}, terms * 1e-3)
        size = built.network.size
        row(f"d = {terms}", f"{size:,}", f"{size / terms:.0f}", f"{seconds:.2f}", f"{seconds / terms:.3f}")
        per_term.append((size / terms, seconds / terms))
    return per_term[2][0] <= 1.1 * per_term[1][0] and per_term[2][1] <= 1.5 * per_term[1][1]


def feynman(precisions: tuple[Precision, ...] = ("float64", "float32")) -> bool:
    if not (path := Path(os.environ.get("PROVENET_DATA", "")) / "formulas" / "feynman.csv").is_file():
        return True
    header("Feynman's equations", "Built", "Median size", "Largest", "Median seconds", "Slowest")
    equations, met = list(csv.DictReader(path.read_text().splitlines())), True
    for precision in precisions:
        sizes, times = [], []
        for each in equations:
            start = time.process_time()
            try:
                built = build(each["formula"], each["ranges"].split(";"), float(each["tol"]), precision=precision)
            except ProvenetError as refusal:
                print(f"{each['name']}: {refusal}", file=sys.stderr)
            else:
                sizes.append(built.network.size)
                times.append(time.process_time() - start)
        figures = f"{np.median(sizes):.0f}", f"{max(sizes):,}", f"{np.median(times):.2f}", f"{max(times):.1f}"
        row(precision, f"{len(sizes)} of {len(equations)}", *figures)
        met &= len(sizes) == len(equations)
    return met


def refusals() -> bool:
    header("Refused", "Tolerance", "Options", "Seconds", "Target")
    met = True
    for formula, side, tol, options in HOPELESS:
        start = time.process_time()
        try:
            build(formula, {"x": side}, tol, **options)
        except ProvenetError:
            seconds = time.process_time() - start
        else:
            seconds = np.inf
        shown = ", ".join(f"`{name}={value!r}`" for name, value in options.items())
        row(f"`{formula}` on {side}", f"{tol:.0e}", shown, f"{seconds:.1f}", 3)
        met &= seconds < 3
    return met


def main() -> int:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    met = [curves(), franke(), sums(), feynman(), refusals()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
