"""Verification on the VNN-COMP families in $PROVENET_DATA/vnncomp.

    python benchmarks/verify.py [FAMILY ...] [--sample N] [--results FILE] [--again]

An instance gets its own time limit, but at most 30 s outside acasxu. Times are by the wall clock and include reading
both files, but not imports or a first call. Each result is added to the results file, and a later run goes on from
there. The status is 1 if an answer contradicts the expected one, a witness fails in onnxruntime, or a complete run
misses a target.
"""

import argparse
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from peers.jobs.verify import DECIDED, spread

from provenet.core.threads import available_cores
from provenet.formats.vnnlib.instances import Instance, read_instances
from provenet.formats.vnnlib.read import read_vnnlib
from provenet.workflows.verify.one import verify

Record = dict[str, Any]

SOLVED_TARGETS = {
    "acasxu": 186,
    "mnistfc": 70,
    "rl_benchmarks": 290,
    "test": 5,
    "tllverifybench": 8,
    "collins_rul_cnn": 22,
    "eran_sigmoid": 10,
}
ACASXU_SECONDS, MEMORY_MB = 285, 4000
SECONDS_EACH = 30.0
# onnxruntime rounds to float32, so a witness may miss by this much of the outputs' size.
REPLAY_TOLERANCE = 1e-4


def files(instance: Instance) -> tuple[Path, Path]:
    return instance.locate(instance.network), instance.locate(instance.prop)


def run_provenet(instance: Instance, limit: float) -> Record:
    start = time.perf_counter()
    verdict = verify(*files(instance), timeout=limit)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    found = {"result": verdict.result, "seconds": seconds, "branches": verdict.branches, "method": verdict.method}
    return found | {"megabytes": peak, "witness": verdict.exact_witness}


def replay_miss(instance: Instance, witness: tuple[Fraction, ...]) -> float | None:
    """By how much onnxruntime's outputs miss the property, relative to their size; None outside every box."""
    import onnxruntime

    network, prop = files(instance)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(str(network), options)
    (port,) = session.get_inputs()
    x = np.array(witness, np.float32).reshape([size if isinstance(size, int) else 1 for size in port.shape])
    y = [Fraction(float(value)) for value in session.run(None, {port.name: x})[0].ravel()]
    misses = [
        max([Fraction(0), *(constraint.excess(witness, y) for constraint in clause)])
        for case in read_vnnlib(prop).cases
        if all(low <= side <= high for low, side, high in zip(case.lower, witness, case.upper, strict=True))
        for clause in case.clauses
    ]
    return float(min(misses) / max(1, *map(abs, y))) if misses else None


def measure(name: str, instances: list[Instance], cap: float | None, options: argparse.Namespace) -> list[Record]:
    """A record for each instance, from the results file or from a process that runs only this family."""
    lines = options.results.read_text().splitlines() if options.results.exists() and not options.again else []
    stored = {tuple(record["key"]): record for record in map(json.loads, lines)}
    records, warm = [], False
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        for instance in instances:
            limit = min(seconds for seconds in (instance.timeout, cap) if seconds)
            key = (name, instance.row, limit, available_cores())
            if key in stored:
                records.append(stored[key] | {"resumed": True})
                continue
            if not warm:
                warm = bool(worker.submit(run_provenet, instance, 2).result())
            record = {"key": key, "expected": instance.expected} | worker.submit(run_provenet, instance, limit).result()
            if (witness := record.pop("witness")) is not None:
                record["miss"] = replay_miss(instance, witness)
            note = f"{name} row {instance.row}: {record['result']} in {record['seconds']:.2f} s"
            with options.results.open("a") as results:
                print(json.dumps(record), file=results)
            print(note, *faults(record), sep="; ", file=sys.stderr)
            records.append(record)
    if resumed := sum("resumed" in record for record in records):
        print(f"{name}: {resumed} results come from {options.results}; --again measures anew", file=sys.stderr)
    return records


def contradicts(result: str, expected: str | None) -> bool:
    return {result, expected} == set(DECIDED)


def replays(record: Record) -> bool:
    return record.get("miss") is not None and record["miss"] <= REPLAY_TOLERANCE


def faults(record: Record) -> list[str]:
    found = ["CONTRADICTS the expected answer"] if contradicts(record["result"], record["expected"]) else []
    return found + (["the witness FAILS in onnxruntime"] if record["result"] == "sat" and not replays(record) else [])


def solved(record: Record) -> bool:
    return record["result"] in DECIDED and record["seconds"] <= record["key"][2]


def family_row(family: str, records: list[Record], complete: bool) -> tuple[str, bool]:
    results = [record["result"] for record in records if solved(record)]
    seconds, memory = sum(record["seconds"] for record in records), max(record["megabytes"] for record in records)
    wrong = sum(contradicts(record["result"], record["expected"]) for record in records)
    witnesses = [record for record in records if record["result"] == "sat"]
    fast = len(results) >= SOLVED_TARGETS[family] and (family != "acasxu" or seconds <= ACASXU_SECONDS)
    met = not any(map(faults, records)) and memory <= MEMORY_MB and (fast or not complete)
    row = (
        f"| {family} | {len(results)} of {len(records)} | {results.count('unsat')} | {results.count('sat')} "
        f"| {seconds:,.1f} | {max(record['seconds'] for record in records):.1f} | {wrong} "
        f"| {sum(map(replays, witnesses))} of {len(witnesses)} ({sum(record['miss'] == 0 for record in witnesses)}) "
        f"| {memory:,.0f} | {'missed' if not met else 'met' if complete else 'sample'} |"
    )
    return row, met


def families(folder: Path, options: argparse.Namespace) -> bool:
    rows = []
    for family in options.families or SOLVED_TARGETS:
        instances = read_instances(folder / family / "instances.csv")
        chosen = spread(instances, options.sample)
        records = measure(family, chosen, None if family == "acasxu" else SECONDS_EACH, options)
        rows.append(family_row(family, records, complete=chosen == instances))
    print(
        f"On {available_cores()} cores.\n\n| Family | Solved | unsat | sat | Total s | Longest s | Contradictions "
        f"| Witnesses replayed (without tolerance) | Peak MB | Targets |\n|---|{'--:|' * 8}---|"
    )
    print(*(row for row, _ in rows), sep="\n")
    return all(met for _, met in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(SOLVED_TARGETS) + "; by default all")
    parser.add_argument("--sample", type=int, metavar="N", help="only N evenly spread instances of each")
    parser.add_argument("--results", type=Path, default=Path(tempfile.gettempdir()) / "provenet-verify.jsonl")
    parser.add_argument("--again", action="store_true", help="measure what the results file already holds, too")
    options = parser.parse_args()
    folder = Path(os.environ.get("PROVENET_DATA", ""), "vnncomp")
    if not folder.is_dir():
        parser.error("PROVENET_DATA must name a folder that holds vnncomp/")
    if unknown := set(options.families) - SOLVED_TARGETS.keys():
        parser.error(f"there is no family {min(unknown)}")
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")
    return 0 if families(folder, options) else 1


if __name__ == "__main__":
    sys.exit(main())
