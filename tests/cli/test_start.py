"""A small job waits neither for Numba nor for libraries that it does not use."""

import os
import subprocess
import sys

import pytest

import provenet as pn

# As the command's own process, with several commands to save their imports. Each line first names what may now load.
SMALL_JOBS = """
import shlex, sys
from provenet.cli import main

unused = {"numba", "torch", "pandas", "pydantic", "asyncio", "scipy.optimize", "scipy.special", "scipy.sparse.csgraph",
          "scipy.spatial", "scipy.linalg", "matplotlib", "matplotlib.pyplot", "provenet.checker",
          "provenet.analyze.evidence"}
for needs, line in JOBS:
    unused -= set(needs.split())
    sys.argv[1:] = shlex.split(line)
    assert main() == 0, line
    assert not (loaded := unused & set(sys.modules)), (line, loaded)
"""
ANALYSES = [
    ("", "eval small.onnx points.csv"),
    ("", "bounds small.onnx --on -1:1"),
    ("", "regions small.onnx --on -1:1"),
    ("", "prove 'f(x, y) <= 9' --model f=small.onnx --on x=-1:1 --on y=-1:1"),
    ("matplotlib", "audit small.onnx --on -1:1 -o report.html"),
]
BUILDS = [
    ("", "build grid.csv --target z -o f.onnx"),
    ("provenet.checker", "build x*y --on x=0:1 --on y=0:1 --tol 0.01 -o f.onnx"),
    ("", "export f.onnx -o f.c"),
    ("scipy.spatial scipy.linalg scipy.special", "build rows.csv --target z -o f.onnx"),
    ("", "build grid.csv --target z --tol 0.05 -o f.onnx"),
]

LARGE_JOB = """
import sys
from provenet.cli import main
from provenet.numerics.jit import cached

sys.argv[1:] = ["--version"]
main()
assert cached()(lambda x: x + 1)(1) + cached()(lambda x: x + 2)(1) == 5
"""


@pytest.mark.parametrize("jobs", [ANALYSES, BUILDS], ids=["analyses", "builds"])
def test_small_jobs_load_only_what_they_need(jobs, tmp_path):
    (tmp_path / "points.csv").write_text("0,0\n1,0.5\n")
    (tmp_path / "grid.csv").write_text("x,y,z\n" + "".join(f"{x},{y},{x * y}\n" for x in range(4) for y in range(4)))
    (tmp_path / "rows.csv").write_text("x,y,z\n0,0,1\n1,0,2\n0,1,4\n1,1,3\n0.5,0.4,0\n")
    pn.save(
        pn.Network.from_arrays([([[1, 2], [-1, 1], [2, -1]], [0, 0.5, 0.2]), ([[1, -2, 1]], [0])]),
        tmp_path / "small.onnx",
    )
    script = f"JOBS = {jobs!r}{SMALL_JOBS}"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_terminal_is_told_once_of_compiling():
    ours, theirs = pytest.importorskip("pty").openpty()
    with open(ours, "rb", buffering=0) as terminal:
        subprocess.run([sys.executable, "-c", LARGE_JOB], stderr=theirs, stdout=subprocess.DEVNULL, check=True)
        os.write(theirs, b"end")
        shown = terminal.read(4096)
        os.close(theirs)
    assert shown.count(b"Compiling") == 1
