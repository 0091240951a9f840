"""Jobs for the tests. Workers import this module by name, so it loads nothing heavy."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_if_marked(mark):
    """Of all the workers, one takes the mark away."""
    with suppress(FileNotFoundError):
        Path(mark).unlink()
        die()


def square(number, mark, report):
    if number == "poison":
        with open(mark, "a") as tries:
            tries.write("x")
        die()
    if number == 3:
        die_if_marked(mark)
    print("output of a job must not spoil its answer")
    return number**2


def threads_seen(report):
    import numpy  # noqa: F401  (it brings the BLAS that is asked about)
    from threadpoolctl import threadpool_info

    from provenet.core.options import read_threads

    blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    return read_threads(None), blas, os.environ.get("NUMBA_NUM_THREADS")


def until_stopped(folder, report):
    (Path(folder) / "started").write_text(str(os.getpid()))
    try:
        for _ in range(12_000):
            report("waiting")
            time.sleep(0.01)
    finally:
        (Path(folder) / "stopped").touch()


def broken(report):
    raise KeyError("a bug")


def decide_and_die_once(mark, network, prop, timeout, device, arithmetic, report):
    """Stands in for the job of a row. The worker is killed in the middle of the row with 77 seconds."""
    from provenet import verify

    return verify(network, prop, timeout=timeout, progress=lambda _: timeout == 77 and die_if_marked(mark))


def wait_for(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)
