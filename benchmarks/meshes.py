"""Time, memory, size and proved error of networks for meshes and for pieces.

    python benchmarks/meshes.py [--only TEXT]

Each case runs in a process of its own. Times are processor time. The files in $PROVENET_DATA/meshes are included
if that folder exists.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import permutations
from pathlib import Path

import meshio
import numpy as np
from scipy.spatial import Delaunay

from provenet.construct import mesh
from provenet.construct.claims.kinds import claim_of
from provenet.construct.max_min import network as max_min
from provenet.workflows.build.from_mesh import build_from_mesh


def plate(steps, dimension, offset=0.0, outputs=1):
    """A jittered grid with round holes through it, and random values in [-1, 1]."""
    rng, shape = np.random.default_rng(0), (steps + 1,) * dimension
    points = np.indices(shape).reshape(dimension, -1).T
    points = (points + rng.uniform(-0.15, 0.15, points.shape)) / steps
    firsts = np.arange(len(points)).reshape(shape)[(slice(steps),) * dimension].ravel()
    strides = (steps + 1) ** np.arange(dimension)
    cells = np.concatenate([firsts[:, None] + np.cumsum([0, *order]) for order in permutations(strides)])
    solid = np.hypot(*(points[cells].mean(axis=1)[:, :2] * 4 % 1 - 0.5).T) > 0.25
    return points + offset, cells[solid], rng.uniform(-1, 1, (len(points), outputs))


def scattered(nodes, dimension):
    rng = np.random.default_rng(0)
    points = rng.random((nodes, dimension))
    return points, Delaunay(points).simplices, rng.uniform(-1, 1, nodes)


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def row(network, cells, building, checking):
    scale = 2**20 if sys.platform == "darwin" else 2**10
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / scale
    return (
        f"{cells:,} | {network.size / cells:.1f} | {network.depth} | {network.certificate.upper:.1e} | "
        f"{building:.2f} | {checking:.2f} | {memory:,.0f}"
    )


def measure(build):
    nodes = np.arange(1000)  # enough to load the compiled loops
    mesh.interpolate_mesh(nodes, np.column_stack([nodes[:-1], nodes[1:]]), nodes)
    network, building = timed(build)
    return row(network, len(claim_of(network).mesh.cells), building, timed(lambda: claim_of(network).check())[1])


def of_arrays(make, *arguments):
    return measure(partial(mesh.interpolate_mesh, *make(*arguments)))


def of_file(path):
    warnings.simplefilter("ignore")
    return measure(partial(build_from_mesh, path, "sin(3*x) * cos(2*y + z)"))


def of_pieces(nodes, dimension):
    points, cells, values = scattered(nodes, dimension)
    pieces = []
    for cell in cells:
        inverse = np.linalg.inv(np.column_stack([points[cell], np.ones(dimension + 1)]))
        plane = inverse @ values[cell]
        pieces.append((plane[:-1], plane[-1], -inverse[:-1].T, inverse[-1]))
    network, building = timed(lambda: max_min.from_pieces(pieces, [(0, 1)] * dimension))
    return row(network, len(pieces), building, timed(lambda: claim_of(network).check())[1])


def of_command(steps, first_run):
    """The whole of `provenet build`, from a .vtu file to an ONNX file."""
    points, cells, values = plate(steps, 2)
    with tempfile.TemporaryDirectory() as folder:
        meshio.write_points_cells(
            f"{folder}/m.vtu", np.pad(points, [(0, 0), (0, 1)]), [("triangle", cells)], {"u": values[:, 0]}
        )
        environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if first_run else {})
        command = [sys.executable, "-m", "provenet", "build", "m.vtu", "--target", "u", "-o", "m.onnx"]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{len(cells):,} | | | | {usage.ru_utime + usage.ru_stime:.2f} | | {memory:,.0f}"


def cases():
    for size, steps in (("small", 79), ("medium", 250), ("large", 790)):
        yield f"plate with holes, {size}", partial(of_arrays, plate, steps, 2)
    yield "plate, moved by 10^6", partial(of_arrays, plate, 250, 2, 1e6)
    yield "plate, three outputs", partial(of_arrays, plate, 250, 2, 0.0, 3)
    yield "block with holes, 3-D", partial(of_arrays, plate, 28, 3)
    yield "block with holes, 4-D", partial(of_arrays, plate, 5, 4)
    yield "Delaunay of random points, 2-D", partial(of_arrays, scattered, 50_000, 2)
    yield "Delaunay of random points, 3-D", partial(of_arrays, scattered, 5_000, 3)
    if folder := os.environ.get("PROVENET_DATA"):
        for path in sorted(Path(folder, "meshes").glob("*.msh")):
            yield path.name, partial(of_file, path)
    yield "command, small plate", partial(of_command, 25, False)
    yield "command, medium plate", partial(of_command, 250, False)
    yield "command, medium plate, first run", partial(of_command, 250, True)
    yield "pieces, 2-D", partial(of_pieces, 100, 2)
    yield "pieces, 3-D", partial(of_pieces, 25, 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    only = parser.parse_args().only
    print("| Case | Cells | Size per cell | Depth | Proved error | Build, s | Check, s | Peak MB |")
    print("|---" * 8 + "|")
    for name, case in cases():
        if only in name:
            with ProcessPoolExecutor(1) as pool:
                print(f"| {name} | {pool.submit(case).result()} |", flush=True)


if __name__ == "__main__":
    main()
