import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import provenet
from provenet.numerics.jit import Allowance

# It loads every module with cached loops, and runs one that is compiled at import and one that is compiled on call.
PROGRAM = """
import numpy as np
import provenet.analyze.regions.sweep, provenet.construct.mesh.pairs
from provenet.analyze.bounds.loops import box_minimum
from provenet.network import square
from provenet.network.evaluate import kernel

least = np.zeros(1)
box_minimum(np.ones((1, 1)), np.zeros(1, int), np.ones((1, 1)), np.ones((1, 1)), 0.0, least)
assert square(3)(0.5) == 0.25 and least[0] == 1
print(kernel.__file__, *(len(loop.dispatcher.stats.cache_hits) for loop in (kernel._run_tiles, box_minimum)), sep="\\n")
"""


def test_a_read_only_package_caches_in_the_users_folder_or_does_without(tmp_path):
    # Permissions do not hold root back, but nobody can make a folder where a file is.
    package, home = tmp_path / "site" / "provenet", tmp_path / "home"
    shutil.copytree(Path(provenet.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment = inherited | {"HOME": str(home), "PYTHONPATH": str(package.parent)}

    def loaded_from_cache():
        done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        source, *hits = done.stdout.splitlines()
        assert Path(source).is_relative_to(package)
        return list(map(int, hits))

    home.touch()
    assert loaded_from_cache() == [0, 0]

    home.unlink()
    assert loaded_from_cache() == [0, 0]
    (index,) = home.rglob("*box_minimum*.nbi")
    intact = index.read_bytes()
    index.write_bytes(intact[:40])
    assert loaded_from_cache() == [1, 0]
    assert len(index.read_bytes()) == len(intact)


LOOPS = """
import resource, signal, sys
from provenet.numerics import jit

if sys.argv[1:]:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)

@jit.inner()
def inner(x):
    return x + {}

@jit.cached()
def outer(x):
    return inner(x)

print(outer(0), len(outer.dispatcher.stats.cache_hits))
"""


def test_a_full_disk_costs_a_compilation_and_leaves_no_old_code_in_use(tmp_path):
    pytest.importorskip("resource")
    source, environment = tmp_path / "loops.py", os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def value_and_hits(*largest_file):
        command = [sys.executable, "-B", source, *largest_file]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    source.write_text(LOOPS.format(1))
    assert value_and_hits() == ["1", "0"]
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    source.write_text(LOOPS.format(20))
    # The new index fits, and names the file that still holds the old code.
    assert value_and_hits(str((index.stat().st_size + code.stat().st_size) // 2)) == ["20", "0"]
    assert value_and_hits() == ["20", "0"]
    assert value_and_hits() == ["20", "1"]
    index.write_bytes(index.read_bytes()[:40])
    assert value_and_hits("0") == ["20", "0"]


def test_an_allowance_is_spent_for_good_and_is_for_one_job_unless_the_bits_are_the_same(monkeypatch):
    alike, unlike = Allowance(1.0, same_bits=True), Allowance(1.0)
    assert [alike.covers(seconds) for seconds in (0.5, 0.25, 0.5, 0.0)] == [True, True, False, False]
    assert not unlike.covers(0.5)
    monkeypatch.setattr(Allowance, "one_job", True)
    assert unlike.covers(0.75)
