"""What `--jobs 2` and a Dask cluster of two workers gain on the 186 instances of ACAS Xu.

    python benchmarks/jobs.py

It needs $PROVENET_DATA and the extra `cluster`. Times are those of whole commands by the wall clock, so keep the
machine quiet. The cluster is started beforehand, on it. The status is 1 if a run leaves an instance undecided.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from distributed import LocalCluster

PROVENET = Path(sys.executable).with_name("provenet")


def decides_all(label: str, *options: str, cores: set[int]) -> bool:
    instances = Path(os.environ["PROVENET_DATA"], "vnncomp", "acasxu", "instances.csv")
    with tempfile.TemporaryDirectory() as folder:
        table, start = Path(folder, "results.csv"), time.perf_counter()
        subprocess.run(
            [PROVENET, "verify", instances, "-o", table, *options],
            check=True,
            capture_output=True,
            preexec_fn=partial(os.sched_setaffinity, 0, cores),
        )
        seconds = time.perf_counter() - start
        with table.open(newline="") as file:
            decided = [row["result"] in ("sat", "unsat") for row in csv.DictReader(file)]
    print(f"{label:<28} {seconds:5.1f} s, {sum(decided)} of {len(decided)} decided", flush=True)
    return all(decided)


def main() -> None:
    first, second, *_ = sorted(os.sched_getaffinity(0))
    both = {first, second}
    done = [
        decides_all("One process on one core", cores={first}),
        decides_all("One process on two cores", cores=both),
        decides_all("--jobs 2", "--jobs", "2", cores=both),
    ]
    os.sched_setaffinity(0, both)
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        done.append(decides_all("Dask with two workers", "--scheduler", cluster.scheduler_address, cores=both))
    sys.exit(not all(done))


if __name__ == "__main__":
    main()
