"""A small job does not wait for Numba."""

import os
import subprocess
import sys

import pytest

import provenet as pn

# As the command's own process, with several commands to save their imports.
SMALL_JOBS = """
import sys
from provenet.cli import main

for line in ["build rows.csv --target z -o f.onnx", "eval f.onnx rows.csv", "bounds small.onnx --on -1:1",
             "regions small.onnx --on -1:1"]:
    sys.argv[1:] = line.split()
    assert main() == 0 and "numba" not in sys.modules, line
"""

LARGE_JOB = """
import sys
from provenet.cli import main
from provenet.numerics.jit import cached

sys.argv[1:] = ["--version"]
main()
assert cached()(lambda x: x + 1)(1) + cached()(lambda x: x + 2)(1) == 5
"""


def test_small_jobs_do_not_load_numba(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y,z\n0,0,1\n1,0,2\n0,1,4\n1,1,3\n0.5,0.4,0\n")
    pn.save(
        pn.Network.from_arrays([([[1, 2], [-1, 1], [2, -1]], [0, 0.5, 0.2]), ([[1, -2, 1]], [0])]),
        tmp_path / "small.onnx",
    )
    done = subprocess.run([sys.executable, "-c", SMALL_JOBS], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_terminal_is_told_once_of_compiling():
    ours, theirs = pytest.importorskip("pty").openpty()
    with open(ours, "rb", buffering=0) as terminal:
        subprocess.run([sys.executable, "-c", LARGE_JOB], stderr=theirs, stdout=subprocess.DEVNULL, check=True)
        os.write(theirs, b"end")
        shown = terminal.read(4096)
        os.close(theirs)
    assert shown.count(b"Compiling") == 1
