"""Fitting tables and Python functions, beside SciPy's interpolators and least-squares splines.

    python benchmarks/fit_tables.py [targets] [peers] [function] [grid] [scattered]

`targets` and `peers` need the folder tables/ of PROVENET_DATA, and `peers` and `function` need CoolProp, from which
three of those tables were computed. `grid` and `scattered` fit a million rows. A command's time is by the clock on the
wall, with Python's start and after Numba has compiled. The status is 1 if a target is missed.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from fit import compile_the_search
from scipy.interpolate import BSpline, NdBSpline, RegularGridInterpolator
from scipy.sparse.linalg import spsolve
from tables import best_seconds, head, row

import provenet as pn
from provenet.formats.tables.read import read_data

SECONDS, MILLION_SECONDS, MILLION_BYTES = 20, 120, 2e9
POINTS = 20_000


def density_of_co2(kelvin: float, bar: float) -> float:
    from CoolProp.CoolProp import PropsSI

    return float(PropsSI("D", "T", kelvin, "P", bar * 1e5, "CO2"))


def properties_of_water(kelvin: float, bar: float) -> list[float]:
    from CoolProp.CoolProp import PropsSI

    return list(PropsSI(["D", "V", "C", "L"], "T", kelvin, "P", bar * 1e5, "Water"))


def wet_bulb(kelvin: float, kilopascal: float, humidity: float) -> float:
    from CoolProp.CoolProp import HAPropsSI

    return float(HAPropsSI("B", "T", kelvin, "P", kilopascal * 1e3, "R", humidity))


class Case(NamedTuple):
    name: str
    target: str | None
    options: dict[str, Any]
    most_weights: int
    truth: Callable[..., Any] | None

    @property
    def path(self) -> Path:
        return Path(os.environ["PROVENET_DATA"], "tables", f"{self.name}.csv")

    @property
    def flags(self) -> str:
        return " ".join(f"--{name} {value}" for name, value in self.options.items())


CASES = [
    Case("co2_density", "density", {"tol": 1, "precision": "float32"}, 120, density_of_co2),
    Case("liquid_water", "density,viscosity,heat_capacity,conductivity", {"rtol": 1e-3}, 120, properties_of_water),
    Case("wet_bulb", "wet_bulb_K", {"tol": 0.02}, 60, wet_bulb),
    Case("battery_map", None, {"tol": 0.002}, 30, None),
]


def command(*arguments: object) -> tuple[dict[str, Any], float, float]:
    """Its JSON, its seconds, and its peak memory in bytes."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "provenet", *map(str, arguments), "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(line)} failed")
    return json.loads(printed), time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def targets(folder: Path) -> bool:
    head("Table", "Options", "Weights", "At most", "Proved at the rows", "`between`", "Build, s", "Check, s")
    met, file = True, folder / "f.onnx"
    for case in CASES:
        columns = ["--target", case.target] if case.target else []
        built, seconds, _ = command("build", case.path, *columns, *case.flags.split(), "-o", file)
        error = built["relative" if "rtol" in case.options else "error"]["upper"]
        between = ", ".join(f"{upper:.2g}" for upper in built["between"]["outputs"].values())
        size, checking = built["network"]["size"], command("check", file, case.path)[1]
        figures = f"{error:.3g}", between, f"{seconds:.1f}", f"{checking:.1f}"
        row(f"`{case.name}`", f"`{case.flags}`", size, case.most_weights, *figures)
        met &= size <= case.most_weights and seconds <= SECONDS and built["between"]["basis"] == "proved"
    return met


def least_spline(axes: list[np.ndarray], table: np.ndarray, allowed: np.ndarray) -> NdBSpline:
    """The tensor spline on even knots, cubic or lower, with the fewest coefficients that meets every row."""

    def along(axis: np.ndarray, count: int) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
        degree = min(3, count - 1)
        knots = np.pad(np.linspace(axis[0], axis[-1], count - degree + 1), degree, "edge")
        design = BSpline.design_matrix(axis, knots, degree).toarray()
        return knots, degree, design, np.linalg.pinv(design)

    def applied(matrices: list[np.ndarray], values: np.ndarray) -> np.ndarray:
        for index, matrix in enumerate(matrices):
            values = np.moveaxis(np.tensordot(matrix, values, (1, index)), 0, index)
        return values

    ladders = [
        [along(axis, count) for count in np.unique(np.geomspace(2, len(axis), 30).round().astype(int))] for axis in axes
    ]
    for choice in sorted(product(*ladders), key=lambda parts: math.prod(part[2].shape[1] for part in parts)):
        knots, degrees, designs, inverses = map(list, zip(*choice, strict=True))
        coefficients = applied(inverses, table)
        if (np.abs(applied(designs, coefficients) - table) <= allowed).all():
            return NdBSpline(tuple(knots), coefficients, tuple(degrees))
    raise SystemExit("no spline on even knots meets the rows")


def peers(_: Path) -> bool:
    """Errors are multiples of the tolerance, in the worst output."""
    head("Table", "Method", "Numbers", "At the rows", "From CoolProp", "ns a point, in a batch", "µs for one call")
    for case in CASES:
        data = read_data(case.path, case.target)
        order, axes = np.lexsort(data.inputs.T[::-1]), [np.unique(column) for column in data.inputs.T]
        table = data.targets[order].reshape(*map(len, axes), -1)

        def allowed(values: np.ndarray, options: dict[str, Any] = case.options) -> np.ndarray:
            return np.asarray(options.get("tol", 0) + options.get("rtol", 0) * np.abs(values))

        network = pn.build(case.path, target=case.target, **case.options).network
        spline = least_spline(axes, table, allowed(table))
        methods = [("provenet", network.size, network), ("least-squares spline", spline.c.size, spline)]
        # SciPy's default solver stops short of the rows.
        for kind, solver in (("linear", None), ("cubic", spsolve)):
            numbers = table.size + sum(map(len, axes))
            methods.append(
                (f"{kind} interpolation", numbers, RegularGridInterpolator(axes, table, kind, solver=solver))
            )
        ends = data.inputs.min(axis=0), data.inputs.max(axis=0)
        points = np.random.default_rng(0).uniform(*ends, (POINTS, len(axes)))
        exact = None if case.truth is None else np.array([case.truth(*x) for x in points]).reshape(POINTS, -1)
        for name, numbers, evaluate in methods:
            at_rows = (np.abs(evaluate(data.inputs) - data.targets) / allowed(data.targets)).max()
            true = "" if exact is None else f"{(np.abs(evaluate(points) - exact) / allowed(exact)).max():.2g}"
            batch = best_seconds(partial(repeated, evaluate, points, 5)) / 5 / POINTS
            single = best_seconds(partial(repeated, evaluate, points[:1], 500)) / 500
            times = f"{batch * 1e9:.0f}", f"{single * 1e6:.0f}"
            row(f"`{case.name}`" * (name == "provenet"), name, f"{numbers:,}", f"{at_rows:.2f}", true, *times)
    return True


def repeated(evaluate: Callable[[np.ndarray], object], points: np.ndarray, times: int) -> None:
    for _ in range(times):
        evaluate(points)


def function(_: Path) -> bool:
    head("Function", "Tolerance", "Weights", "Calls", "Measured", f"At {POINTS:,} other points", "Build, s")
    met = True
    for name, truth, ranges, tol in (
        ("Density of CO2", density_of_co2, {"T": (300, 400), "p": (80, 200)}, 1),
        ("Wet bulb", wet_bulb, {"T": (285, 325), "p": (70, 110), "humidity": (0.3, 1)}, 0.02),
    ):
        calls = [truth(*(low for low, _ in ranges.values()))]

        def counted(*point: float, truth: Callable[..., float] = truth, calls: list[float] = calls) -> float:
            calls.append(truth(*point))
            return calls[-1]

        start = time.perf_counter()
        built = pn.build(counted, on=ranges, tol=tol)
        seconds = time.perf_counter() - start
        points = np.random.default_rng(1).uniform(*np.array(list(ranges.values())).T, (POINTS, len(ranges)))
        true = np.abs(built.network(points)[:, 0] - [truth(*x) for x in points]).max()
        figures = f"{len(calls) - 1:,}", f"{built.error.upper:.3g}", f"{true:.3g}", f"{seconds:.1f}"
        row(name, tol, built.network.size, *figures)
        met &= true <= tol
    return met


def franke(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Franke's test function (1979)."""
    x, y = 9 * x, 9 * y
    hills = np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4) + np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
    rest = np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4) / 2 - np.exp(-((x - 4) ** 2) - (y - 7) ** 2) / 5
    return np.asarray(0.75 * hills + rest)


def million(folder: Path, *, scattered: bool) -> bool:
    head("A million rows of Franke's function", "Weights", "Proved at the rows", "`between`", "Build, s", "Peak MB")
    x, y = np.random.default_rng(0).random((2, 10**6)) if scattered else np.indices((1000, 1000)).reshape(2, -1) / 999
    pd.DataFrame({"x": x, "y": y, "f": franke(x, y)}).to_csv(path := folder / "million.csv", index=False)
    built, seconds, memory = command("build", path, "--target", "f", "--tol", 1e-3, "-o", folder / "f.onnx")
    errors = f"{built['error']['upper']:.3g}", f"{built['between']['upper']:.3g}, {built['between']['basis']}"
    name = "Scattered" if scattered else "On a grid"
    row(name, built["network"]["size"], *errors, f"{seconds:.0f}", f"{memory / 1e6:,.0f}")
    return seconds <= MILLION_SECONDS and memory <= MILLION_BYTES


def main() -> int:
    parts: dict[str, Callable[[Path], bool]] = {"targets": targets, "peers": peers, "function": function}
    parts |= {"grid": partial(million, scattered=False), "scattered": partial(million, scattered=True)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    if {"targets", "peers"} & set(chosen) and "PROVENET_DATA" not in os.environ:
        parser.error("set PROVENET_DATA for the parts targets and peers")
    compile_the_search()
    pn.build(math.hypot, on={"x": (1, 2), "y": (1, 2)}, tol=1e-3)
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
