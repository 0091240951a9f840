"""A real scheduler and workers on loopback. The scheduler cannot import provenet, nor the workers open our files."""

import csv
import json
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from jobs import sample_jobs
from jobs.sample_jobs import wait_for

import provenet as pn
from provenet.core.deadline import Deadline
from provenet.jobs import cluster as jobs_dask
from provenet.jobs.run import run_jobs, workers_of
from provenet.jobs.worker import Failure
from provenet.workflows.verify import many as verify_all

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SCHEDULER = """
import sys
sys.modules["provenet"] = None
from distributed.cli.dask_scheduler import main
main()
"""
WORKER = """
import sys
def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith({inputs!r}):
        raise PermissionError("this worker shares no files with its client")
sys.addaudithook(refuse)
sys.path.append({tests!r})
from distributed.cli.dask_worker import main
main()
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, script, *arguments):
        quiet = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False", "DASK_LOGGING__DISTRIBUTED": "error"}
        command = [sys.executable, "-c", script, *LOOPBACK, *arguments]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=os.environ | quiet))

    def connect(self):
        self.start(SCHEDULER, "--port", "0", "--scheduler-file", "scheduler.json")
        file = self.folder / "scheduler.json"
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False, timeout=120)

    def without_workers(self):
        for process in self.processes[1:]:
            process.kill()
            process.wait()
        wait_for(lambda: not self.client.nthreads())

    def with_workers(self, count):
        """At least so many."""
        script = WORKER.format(inputs=str(self.folder.parent / "test_"), tests=str(Path(__file__).parents[1]))
        alive = sum(process.poll() is None for process in self.processes[1:])
        for _ in range(count - alive):
            self.start(script, self.address, "--no-nanny", "--nthreads", "1", "--local-directory", ".")
        wait_for(lambda: len(self.client.nthreads()) == max(count, alive))
        return self.client


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.connect()
        with cluster.client, pytest.MonkeyPatch.context() as patch:
            patch.setattr(jobs_dask, "_SECONDS_TO_CONNECT", 120)
            yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def test_a_cluster_without_workers_is_refused(cluster, inputs, run, monkeypatch):
    cluster.without_workers()
    monkeypatch.setattr(jobs_dask, "_SECONDS_FOR_FIRST_WORKER", 0)
    status, out, err = run("verify", "list.csv", "--scheduler", cluster.address)
    assert (status, out) == (2, "") and "has no workers" in err


def test_a_worker_is_killed_midway_through_a_list(cluster, inputs, answer, monkeypatch):
    client = cluster.with_workers(2)
    refusals = client.run(open, str(Path("abs.onnx").resolve()), on_error="return").values()
    assert {type(each) for each in refusals} == {PermissionError}
    alone = answer("verify list.csv")[0]["instances"]
    mark = cluster.folder / "die"
    mark.touch()
    monkeypatch.setattr(verify_all, "_decide", partial(sample_jobs.decide_and_die_once, mark))
    found, _ = answer("verify list.csv -o out.csv --scheduler", cluster.address)
    assert not mark.exists() and len(client.nthreads()) == 1
    assert [row | {"seconds": 0} for row in found["instances"]] == [row | {"seconds": 0} for row in alone]
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [(row["vnnlib"], row["result"]) for row in rows] == [(row["vnnlib"], row["result"]) for row in alone]


def test_radii_through_a_client_and_its_executor(cluster, inputs, small_blocks):
    client, alone = cluster.with_workers(1), pn.robustness(*inputs)
    for executor in (client, client.get_executor()):
        found = pn.robustness(*inputs, executor=executor)
        assert np.array_equal(found.lower, alone.lower) and np.array_equal(found.upper, alone.upper)


def test_an_experiments_files_come_back(cluster, answer):
    cluster.with_workers(1)
    found, _ = answer("reproduce gradient-descent --quick -o out --scheduler", cluster.address)
    assert found["complete"] and Path("out/gradient-descent.png").read_bytes().startswith(b"\x89PNG")


def test_an_interruption_stops_a_task_that_has_started(cluster):
    def interrupt(activity):
        wait_for((cluster.folder / "started").exists)
        raise KeyboardInterrupt

    client, job = cluster.with_workers(1), partial(sample_jobs.until_stopped, cluster.folder)
    with pytest.raises(KeyboardInterrupt):
        list(run_jobs([0], lambda _: job, workers_of(client), Deadline(progress=interrupt)))
    assert client.submit(os.path.exists, "stopped", pure=False).result(timeout=60)


@pytest.mark.parametrize(
    ("change", "undo", "message"),
    [
        ("kept.__version__ = '0.0.1'", f"kept.__version__ = {pn.__version__!r}", "has provenet 0.0.1"),
        ("sys.modules['provenet'] = None", "sys.modules['provenet'] = kept", "provenet cannot be imported on"),
    ],
)
def test_workers_need_this_version(cluster, inputs, run, change, undo, message):
    client = cluster.with_workers(1)
    client.run(exec, f"import sys, provenet as kept; sys.kept = kept; {change}", {})
    try:
        status, out, err = run("verify", "list.csv", "--scheduler", cluster.address)
    finally:
        client.run(exec, f"import sys; kept = sys.kept; {undo}", {})
    assert (status, out) == (2, "") and message in err


def test_a_job_that_kills_every_worker_is_given_up(cluster):
    client, tries = cluster.with_workers(2), cluster.folder / "tries"
    client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    job = partial(sample_jobs.square, "poison", tries)
    ((_, found),) = run_jobs([0], lambda _: job, workers_of(client), Deadline())
    assert isinstance(found, Failure) and "died" in found.reason and tries.read_text() == "xx"


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer(inputs, run, monkeypatch, listens):
    monkeypatch.setattr(jobs_dask, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        status, _, err = run("verify", "list.csv", "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert status == 2 and "no Dask scheduler answers" in err


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:x", "127.0.0.1:99999"])
def test_what_is_no_address_is_refused(inputs, run, address):
    status, _, err = run("verify", "list.csv", "--scheduler", address)
    assert status == 2 and "is not the address" in err


def test_the_extra_is_named(inputs, run, monkeypatch):
    monkeypatch.setattr(jobs_dask, "find_spec", lambda name: None)
    status, _, err = run("verify", "list.csv", "--scheduler", "anywhere")
    assert status == 2 and "provenet[cluster]" in err
