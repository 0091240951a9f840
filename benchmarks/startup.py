"""Each command of the README on a small input, in a new process: with an empty Numba cache, and then again.

    python benchmarks/startup.py [NAME ...] [--imports]

With --imports, each line also names the slowest imports of a later run. The status is 1 if a command fails or misses
a goal.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import meshio
import numpy as np

import provenet as pn
from provenet.network.activations import IDENTITY, RELU
from provenet.network.layer import Layer

FIRST_GOAL, LATER_GOAL = 3.0, 1.0
_FORMULA = '"sin(x)*exp(-y^2)" --on x=0:pi --on y=-1:1 --tol 1e-6'
_COLEBROOK = (
    '"1/sqrt(f) = -2*log10(k/3.7 + 2.51/(Re*sqrt(f)))" --solve f=0.005:0.1 --on Re=4e3:1e8 --on k=1e-6:0.05 --rtol 0.1%'
)
_PROPERTY = """(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
(assert (<= -1 X_0 1)) (assert (<= -1 X_1 1)) (assert (>= Y_0 {}))"""

COMMANDS = {
    "help": "--help",
    "colebrook": f"build {_COLEBROOK} -o friction.c --plot friction.png",
    "build": f"build {_FORMULA} -o out.onnx",
    "plot": f"build {_FORMULA} -o out.onnx --plot out.png",
    "table": "build rows.csv --target z -o out.onnx",
    "mesh": "build square.vtu --target u -o out.onnx",
    "curve": "build curve.csv --target y --tol 0.01 -o out.onnx",
    "fit": "build grid.csv --target z --tol 0.01 -o out.onnx",
    "check": "check f.onnx",
    "eval": "eval f.onnx points.csv",
    "export": "export f.onnx -o out.c",
    "audit": "audit small.onnx --on -1:1 -o out.html",
    "verify": "verify small.onnx above.vnnlib",
    "prove": 'prove "f(x, y) <= {above}" --model f=small.onnx --on x=-1:1 --on y=-1:1',
    "bounds": "bounds small.onnx --on -1:1",
    "regions": "regions small.onnx --on -1:1",
    "train": "train grid.csv --target z --hidden 16,16 -o out.onnx",
    "reproduce": "reproduce --list",
}


class Run(NamedTuple):
    wall: float
    log: str


def write_inputs(folder: Path) -> str:
    """Returns a level just above the largest output of the small network, so that a proof of it has to branch."""
    rng = np.random.default_rng(0)
    layers = [
        Layer(rng.normal(size=(after, before)) * (2 / before) ** 0.5, rng.normal(size=after) / 3, activation)
        for (before, after), activation in zip(pairwise([2, 16, 16, 1]), [RELU, RELU, IDENTITY], strict=True)
    ]
    network = pn.Network(layers)
    pn.save(network, folder / "small.onnx")
    above = f"{network(rng.uniform(-1, 1, (10_000, 2))).max() + 0.05:.3f}"
    (folder / "above.vnnlib").write_text(_PROPERTY.format(above))
    pn.save(pn.build("sin(x)*exp(-y^2)", {"x": (0, np.pi), "y": (-1, 1)}, 1e-6), folder / "f.onnx")

    def table(name: str, header: str, *columns: np.ndarray) -> None:
        np.savetxt(folder / name, np.column_stack(columns), "%.6g", ",", header=header, comments="")

    x, y = rng.uniform(0, 1, (2, 8))
    table("points.csv", "x,y", x, y)
    table("rows.csv", "x,y,z", x, y, np.sin(3 * x) * y)
    x, y = np.mgrid[0:1:8j, 0:1:8j].reshape(2, -1)
    table("grid.csv", "x,y,z", x, y, np.sin(3 * x) * y)
    x = np.linspace(0, 3, 50)
    table("curve.csv", "x,y", x, np.sin(x))
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], float)
    triangles = [("triangle", np.array([[0, 1, 2], [1, 3, 2]]))]
    meshio.write_points_cells(folder / "square.vtu", corners, triangles, {"u": np.array([0.0, 1, 1, 0])})
    return above


def run(arguments: str, folder: Path, cache: str, *flags: str) -> Run:
    # An installation holds Python's own byte code, so a checkout may keep it too.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *flags, "-m", "provenet", *shlex.split(arguments)]
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=environment | {"NUMBA_CACHE_DIR": cache}, capture_output=True, text=True, check=True
    )
    return Run(time.perf_counter() - start, done.stderr)


def slowest_imports(log: str) -> str:
    seconds: Counter[str] = Counter()
    for microseconds, package in re.findall(r"import time: +(\d+) \| +\d+ \| +(scipy\.\w+|\w+)", log):
        seconds[package] += int(microseconds) / 1e6
    return ", ".join(f"{package} {spent:.2f}" for package, spent in seconds.most_common(8))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMMANDS))
    parser.add_argument("--imports", action="store_true")
    options, well = parser.parse_args(), True
    if unknown := set(options.names) - set(COMMANDS):
        parser.error(f"there is no command {min(unknown)}")
    print("| Command | First run | Later runs |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        above = write_inputs(folder)
        for name in options.names or COMMANDS:
            arguments, cache = COMMANDS[name].format(above=above), f"{temporary}/cache-{name}"
            try:
                first, later = run(arguments, folder, cache), min(run(arguments, folder, cache) for _ in range(2))
            except subprocess.CalledProcessError as error:
                print(f"{name} failed: {error.stdout}{error.stderr}", file=sys.stderr)
                well = False
                continue
            well &= first.wall <= FIRST_GOAL and later.wall <= LATER_GOAL
            compiled = ", compiling" * any(Path(cache).rglob("*.nbc"))
            print(f"| {name} | {first.wall:.1f} s{compiled} | {later.wall:.2f} s |", flush=True)
            if options.imports:
                print(slowest_imports(run(arguments, folder, cache, "-X", "importtime").log))
    return 0 if well else 1


if __name__ == "__main__":
    sys.exit(main())
