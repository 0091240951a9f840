"""Run provenet beside its peers on the same inputs, check that the answers agree, and print the times and memory.

The status is 1 if two answers disagree or a run fails. docs/benchmarks.md gives the method.
"""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from . import environments, table
from .job import Job
from .jobs import JOBS
from .running import run


def rows(job: Job, sizes: tuple[object, ...], peers: Path) -> Iterator[tuple[str, bool]]:
    """Each line of the table, and whether all is well with it."""
    peer = environments.title(job.peer)
    try:
        if job.data and not Path(os.environ.get("PROVENET_DATA", ""), job.data).is_dir():
            raise environments.Unavailable(f"`PROVENET_DATA` names no folder that holds `{job.data}`")
        python = environments.interpreter(job.peer, peers)
    except environments.Unavailable as reason:
        yield table.line(job.name, "", peer, "", "", "", "", f"skipped: {reason}"), True
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        np.savez(folder / "warm-up.npz", **job.inputs(job.sizes[0]))
        # Compiling here keeps the compiler's memory out of the figures. The worker will report any error.
        with suppress(Exception):
            job.ours(dict(np.load(folder / "warm-up.npz"))).run()
        for size in sizes:
            inputs = job.inputs(size)
            np.savez(folder / "inputs.npz", **inputs)
            ours, theirs = (
                run(job.ours, Path(sys.executable), folder, job.cap),
                run(job.theirs, python, folder, job.cap),
            )
            failures = [outcome for outcome in (ours, theirs) if outcome.stopped == "failure"]
            for outcome in failures:
                print(f"{job.name} failed:\n{outcome.log}", file=sys.stderr)
            if ours.answer is None or theirs.answer is None:
                well, note = not failures, "not compared"
            else:
                well, note = job.compare(inputs, ours.answer, theirs.answer)
                note = note if well else f"**DISAGREE**: {note}"
            yield table.line(job.name, inputs["label"], peer, *table.measured(ours, theirs), note), well


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(JOBS)}; by default all")
    parser.add_argument(
        "--peers",
        type=Path,
        default=Path(__file__).parents[2] / ".peers",
        metavar="DIR",
        help="where the peers are installed; by default .peers in the checkout",
    )
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--quick", action="store_true", help="one tiny size, to see that everything runs")
    either.add_argument("--write", action="store_true", help="put the rows that are run into docs/benchmarks.md")
    chosen = parser.parse_args()
    if unknown := [name for name in chosen.rows if name not in JOBS]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(JOBS)}")
    try:
        chosen.peers.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {chosen.peers}: {error.strerror}")
    return chosen


def main() -> int:
    chosen, well = options(), True
    print(table.machine(), table.HEAD, sep="\n\n", flush=True)
    for name in (name for name in JOBS if name in (chosen.rows or JOBS)):
        sizes = JOBS[name].sizes[:1] if chosen.quick else JOBS[name].sizes[1:]
        lines = []
        for line, fine in rows(JOBS[name], sizes, chosen.peers.resolve()):
            print(line, flush=True)
            lines.append(line)
            well &= fine
        if chosen.write:
            table.write("peers", lines, list(JOBS))
    return 0 if well else 1


if __name__ == "__main__":
    # As an exception, it ends the running worker too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
