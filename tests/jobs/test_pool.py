import gc
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import pytest
from analyze.reference import random_network
from jobs import sample_jobs
from jobs.sample_jobs import wait_for

import provenet as pn
from provenet.core.deadline import Deadline
from provenet.core.threads import using_cores
from provenet.graph.node import Node
from provenet.jobs import worker as jobs_worker
from provenet.jobs.pool import LocalPool
from provenet.jobs.run import run_jobs, workers_of
from provenet.jobs.worker import Failure


def results(keys, job_for, executor):
    return list(run_jobs(keys, job_for, workers_of(executor), Deadline()))


def workers(parent=None):
    """Beside them, loky and multiprocessing each keep a process that cleans up after the parent."""
    return {child for child in psutil.Process(parent).children() if not is_tracker(child)}


def is_tracker(process):
    return not is_gone(process) and "resource_tracker" in " ".join(process.cmdline())


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_worker_loses_nothing_and_a_job_that_always_kills_is_given_up(tmp_path):
    (tmp_path / "3").touch()
    before = workers()
    with LocalPool(2) as pool:
        found = results(["poison", *range(6)], lambda n: partial(sample_jobs.square, n, tmp_path / str(n)), pool)
    assert len(found) == 7 and not (tmp_path / "3").exists()
    assert dict(found) == {"poison": Failure("its worker died 3 times, last with signal 9")} | {
        n: n * n for n in range(6)
    }
    assert (tmp_path / "poison").read_text() == "xxx" and workers() <= before


def test_the_jobs_of_a_broken_standard_pool_are_finished(tmp_path):
    (tmp_path / "3").touch()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, pytest.warns(pn.ProvenetWarning, match="broke"):
        found = results(range(5), lambda n: partial(sample_jobs.square, n, tmp_path / str(n)), pool)
    assert sorted(found) == [(n, n * n) for n in range(5)]


def test_the_cores_are_divided_and_a_bug_in_a_job_is_raised(monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with using_cores(7), LocalPool(7) as pool, ThreadPoolExecutor(2) as threads:
        assert results([0], lambda _: sample_jobs.threads_seen, pool) == [(0, (1, 1, "1"))]
        assert results([0], lambda _: sample_jobs.threads_seen, threads)[0][1][0] == 3
        with pytest.raises(RuntimeError, match="a bug"):
            results([0], lambda _: sample_jobs.broken, pool)


def test_jobs_are_made_only_when_there_is_room():
    made = []
    with ThreadPoolExecutor(3) as pool:
        run = run_jobs(range(40), lambda n: made.append(n) or callable, workers_of(pool), Deadline())
        ahead = [len(made) - done for done, _ in enumerate(run)]
    assert len(ahead) == 40 and max(ahead) == 3


def test_a_row_leaves_no_copy_of_its_network_behind(inputs):
    def copies():
        return sum(type(each) in (Node, pn.Network) for each in gc.get_objects())

    gc.disable()
    try:
        before = copies()
        with ThreadPoolExecutor(1) as pool:
            pn.verify_all([(pn.load("abs.onnx"), "p3.vnnlib")] * 10, executor=pool)
        assert copies() - before < 5
    finally:
        gc.enable()


def test_an_interruption_stops_the_jobs_on_threads(tmp_path):
    def interrupt(activity):
        wait_for((tmp_path / "started").exists)
        raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as pool:
        job = partial(sample_jobs.until_stopped, tmp_path)
        with pytest.raises(KeyboardInterrupt):
            list(run_jobs([0], lambda _: job, workers_of(pool), Deadline(progress=interrupt)))
        assert pool.submit((tmp_path / "stopped").exists).result(timeout=60)


def test_a_worker_of_another_version_refuses_a_job(monkeypatch):
    content = jobs_worker.packed(sample_jobs.broken, "run", 1)
    monkeypatch.setattr(jobs_worker, "VERSION", "0.0.1")
    with pytest.raises(pn.ProvenetError, match=r"has provenet 0\.0\.1"):
        pickle.loads(content)


def test_workers_that_never_answer_do_not_hold_up_a_time_limit(inputs, small_blocks, monkeypatch):
    class Stuck(Executor):
        def submit(self, *arguments):
            return Future()

    network, x, y = inputs
    monkeypatch.setattr("provenet.workflows.robustness.blocks._SECONDS_OF_GRACE", 0)
    found, cheap = (
        pn.robustness(network, x, y, timeout=0.1, executor=Stuck()),
        pn.robustness(network, x, y, method="global"),
    )
    assert np.array_equal(found.lower, cheap.lower) and np.array_equal(found.correct, cheap.correct)


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    script = (
        "from jobs.sample_jobs import until_stopped; from provenet.jobs.pool import LocalPool\n"
        f"LocalPool(1).submit(until_stopped, {str(tmp_path)!r}, len).result()"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1]) as parent:
        try:
            wait_for((tmp_path / "started").exists)
            (worker,), children = workers(parent.pid), psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    wait_for(lambda: is_gone(worker) and all(map(is_gone, children)))
    assert not (tmp_path / "stopped").exists()


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_leaves_no_process_or_scratch_file_and_the_run_resumes(inputs, answer, send, number):
    pn.save(random_network(0, [30, 100, 100, 100, 1]), "hard.onnx")
    sides = "".join(f"(declare-const X_{i} Real) (assert (<= -1 X_{i} 1))" for i in range(30))
    Path("hard.vnnlib").write_text(f"{sides} (declare-const Y_0 Real) (assert (>= Y_0 30))")
    Path("two.csv").write_text("abs.onnx,p3.vnnlib,600\nhard.onnx,hard.vnnlib,600")
    command = [sys.executable, "-m", "provenet", "verify", "two.csv", "--jobs", "1", "-o", "out.csv"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        try:
            assert "result" in parent.stdout.readline() and "unsat" in parent.stdout.readline()
            (worker,), children = workers(parent.pid), psutil.Process(parent.pid).children()
            send(parent.pid, number)
            err = parent.communicate(timeout=120)[1]
        finally:
            parent.kill()
    assert parent.returncode == 128 + number and is_gone(worker) and "after 1 of 2" in err and "Traceback" not in err
    assert "leaked" not in err and not list(Path().glob(".*"))
    wait_for(lambda: all(map(is_gone, children)))
    Path("two.csv").write_text("abs.onnx,p1.vnnlib,600\nabs.onnx,p3.vnnlib,600")
    assert [row["reused"] for row in answer("verify two.csv -o out.csv")[0]["instances"]] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify list.csv --jobs 0", "at least 1"),
        ("verify list.csv --jobs 2 --scheduler tcp://127.0.0.1:1", "not both"),
        ("verify abs.onnx p1.vnnlib --jobs 2", "for a list"),
        ("verify abs.onnx p1.vnnlib --device abacus", "unknown device"),
        ("verify list.csv --device abacus", "unknown device"),
        ("robustness net.onnx --data data.csv --target y --device abacus", "unknown device"),
        ("audit net.onnx --on 0:1 --device abacus", "unknown device"),
    ],
)
def test_bad_options(inputs, run, arguments, message):
    status, out, err = run(*arguments.split())
    assert (status, out) == (2, "") and message in err


def test_a_device_is_looked_for_where_the_jobs_run(inputs):
    with ThreadPoolExecutor(1) as pool, pytest.raises(pn.ProvenetError, match="on a worker: unknown device"):
        pn.verify_all("list.csv", executor=pool, device="abacus")


def test_an_executor_that_is_none_or_is_shut_down_is_refused(inputs):
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    for executor, message in ((4, "must be a concurrent"), (pool, "takes no jobs")):
        with pytest.raises(pn.ProvenetError, match=message):
            pn.verify_all("list.csv", executor=executor)
