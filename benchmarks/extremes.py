"""The least and greatest values of the usual test functions, and of ACAS Xu 1_1 on property 1's box.

    python benchmarks/extremes.py

It needs $PROVENET_DATA. The status is 1 if a target is missed.
"""

import json
import os
import sys
import time
from pathlib import Path

import provenet as pn
from provenet.core.printing import format_down, format_outward, format_up
from provenet.formats.vnnlib.read import read_vnnlib

DATA = Path(os.environ["PROVENET_DATA"])
GAP, SECONDS = 1e-6, 2


def formulas() -> bool:
    problems, met = json.loads((DATA / "formulas" / "optimisation.json").read_text()), True
    print("| Function | Minimum at least | Attained | Boxes | Seconds |\n|---|" + "--:|" * 4)
    for name in ("camel", "branin", "peaks", "hartmann3"):
        start, problem = time.perf_counter(), problems[name]
        found = pn.bounds(problem["formulas"], problem["on"], gap=GAP)
        seconds = time.perf_counter() - start
        lower, least = format_outward(found.lower[0], found.least[0], 9)
        print(f"| {name} | {lower} | {least} | {found.branches:,} | {seconds:.2f} |")
        # The published optimum has ten decimals.
        met &= not found.stopped and seconds <= SECONDS and 0 <= problem["optimum"] + 1e-10 - found.lower[0] <= GAP
    return met


def acas_xu() -> bool:
    folder = DATA / "vnncomp" / "acasxu"
    (case,) = read_vnnlib(folder / "vnnlib" / "prop_1.vnnlib").cases
    model, box = folder / "onnx" / "ACASXU_run2a_1_1_batch_2000.onnx", list(zip(case.lower, case.upper, strict=True))
    print("\n| Method | First output, proved | Attained | Boxes | Seconds |\n|---|---|---|--:|--:|")
    for name, options in (
        ("`crown`", {}),
        ("`gap=0.002`", {"gap": 0.002}),
        ("`branch`, to 1% of each range", {"method": "branch"}),
    ):
        start = time.perf_counter()
        found = pn.bounds(model, box, **options)
        seconds, attained = time.perf_counter() - start, ""
        if found.least is not None:
            attained = f"[{format_up(found.least[0], 4)}, {format_down(found.greatest[0], 4)}]"
        proved = f"[{format_down(found.lower[0], 4)}, {format_up(found.upper[0], 4)}]"
        print(f"| {name} | {proved} | {attained} | {found.branches or 1:,} | {seconds:.1f} |")
    return found.stopped is None


if __name__ == "__main__":
    pn.bounds("x", (0, 1))  # The libraries load before the clock starts.
    sys.exit(0 if all([formulas(), acas_xu()]) else 1)
