"""Reading tables, and building networks from them.

    python benchmarks/tables.py [reading] [building]

Times are processor seconds, the best of three. A whole command starts Python, reads a CSV file and
writes the network. Reading needs MNIST in PROVENET_DATA. The status is 1 if a target is missed.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import provenet as pn
from provenet.formats.tables.idx import read_idx
from provenet.formats.tables.read import read_data

REPEATS = 3


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def head(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def cases() -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], float | None]]:
    """A name, a table, the options, and the most seconds that the whole command should take."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 100_000)
    noise = rng.uniform(-0.01, 0.01, len(x))
    wave, root = (pd.DataFrame({"x": x, "y": y + noise}) for y in (np.sin(x), np.sqrt(x)))
    yield "100,000 rows of a noisy sine", wave, {"tol": 0.02}, 2
    yield "100,000 rows of a noisy root", root, {"tol": 0.012, "shape": "increasing,concave"}, 2
    yield "the sine, fitted below its noise", wave, {"tol": 0.005}, None

    wide = pd.DataFrame(rng.random((5_000, 20))).add_prefix("x")
    wide["y"] = np.sin(wide.sum(axis=1))
    yield "5,000 rows of 20 inputs", wide, {"method": "lipschitz"}, 10
    yield "the same with three classes", wide.assign(y=np.round(wide.y)), {"labels": True}, 10
    yield "the same with numbers", wide, {"method": "shallow"}, None
    plane = pd.DataFrame(rng.random((20_000, 2))).add_prefix("x")
    plane["y"] = np.sin(5 * plane.x0) * plane.x1
    yield "20,000 rows of 2 inputs", plane, {"method": "mesh"}, None
    yield "1,000 of those", plane[:1_000], {"method": "lipschitz"}, None


def command_seconds(arguments: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "provenet", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def building(folder: Path) -> bool:
    head(
        "Table",
        "Options",
        "Size",
        "Error",
        "`pn.build`, s",
        "Command to `.safetensors`, s",
        "Command to `.onnx`, s",
        "Target, s",
    )
    met = True
    for name, frame, options, target in cases():
        frame.to_csv(path := folder / "table.csv", index=False)
        flags = " ".join(f"--{key}" if value is True else f"--{key} {value}" for key, value in options.items())
        arguments = ["build", str(path), "--target", "y", *flags.split(), "-o"]
        build = partial(pn.build, frame, target="y", **options)
        built, inside = build(), best_seconds(build)
        files = (str(folder / "f.safetensors"), str(folder / "f.onnx"))
        whole = [min(command_seconds([*arguments, file]) for _ in range(REPEATS)) for file in files]
        size = f"{built.pieces:,} pieces" if built.pieces else f"{built.network.size:,}"
        error = f"{built.error.lower:.3g} to " * (built.error.basis == "assumed") + f"{built.error.upper:.3g}"
        row(name, f"`{flags}`", size, error, *(f"{seconds:.2f}" for seconds in (inside, *whole)), target or "")
        met &= target is None or max(whole) < target
    return met


def best_seconds(call: Callable[[], object]) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return min(seconds)


def reading(folder: Path) -> bool:
    if "PROVENET_DATA" not in os.environ:
        print("Reading is skipped: PROVENET_DATA is not set")
        return True
    mnist = Path(os.environ["PROVENET_DATA"], "mnist")
    images, labels = (read_idx(next(mnist.glob(f"t10k-{part}*"))) for part in ("images", "labels"))
    pixels = pd.DataFrame(images.reshape(len(images), -1)).add_prefix("pixel")
    head("10,000 MNIST rows as CSV", "Header", "`read_data`, s", "`numpy.loadtxt`, s", "Ratio", "Target")
    met, path = True, folder / "mnist.csv"
    for name, frame in (("0 to 255", pixels), ("0 to 1, with all digits", pixels / 255)):
        for header in (True, False):
            frame.assign(digit=labels).to_csv(path, index=False, header=header)
            ours = partial(read_data, path, "digit" if header else -1, labels=True)
            theirs = partial(np.loadtxt, path, delimiter=",", skiprows=int(header))
            mine, others = best_seconds(ours), best_seconds(theirs)
            row(name, "yes" if header else "no", f"{mine:.2f}", f"{others:.2f}", f"{mine / others:.2f}", 1.5)
            met &= mine <= 1.5 * others and np.array_equal(ours().inputs, frame)
    return met


def main() -> int:
    parts = {"reading": reading, "building": building}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="reading or building; by default both")
    if unknown := set(chosen := parser.parse_args().parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder)) for name in chosen or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
