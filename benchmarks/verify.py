"""Verification on the VNN-COMP families in $PROVENET_DATA/vnncomp, or with --graphs on those in vnncomp-graphs.

    python benchmarks/verify.py [FAMILY ...] [--graphs] [--cap S] [--arithmetic exact] [--sample N | --rows R,R]
                                [--results FILE] [--again] [--processor-time]

An instance gets its own time limit, but at most 30 s outside acasxu; each of the graphs gets 60 s. Times are by the
wall clock and include reading both files, but not imports or compiling. Each of the graphs' instances has a process of
its own, and each other family one. Each result is added to the results file, and a later run goes on from there. The
status is 1 if an answer contradicts the expected one, a witness fails in onnxruntime, or a whole run misses a target.
On a busy machine, --processor-time gives each instance one thread, and counts only the seconds for which that runs.
"""

import argparse
import gzip
import json
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from peers.jobs.verify import DECIDED, spread

from provenet import Network, Property, ProvenetError, bounds
from provenet.core import clock
from provenet.core.threads import available_cores, using_cores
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
# Each of these needs one instance solved, and all together GRAPHS_SOLVED.
GRAPH_FAMILIES = [
    "cgan",
    "cifar10_resnet",
    "cifar_biasfield",
    "lsnc",
    "ml4acopf",
    "nn4sys_lindex",
    "nn4sys_mscn",
    "nn4sys_pensieve",
    "oval21",
    "sri_resnet_a",
    "tllverifybench_large",
    "traffic_signs",
    "vit",
    "yolo",
]
ACASXU_SECONDS, GRAPHS_SOLVED, MEMORY_MB = 285, 135, 4000
SECONDS_EACH, GRAPH_SECONDS_EACH = 30.0, 60.0
# onnxruntime rounds to float32, so a witness may miss by this much of the outputs' size.
REPLAY_TOLERANCE = 1e-4


def files(instance: Instance) -> tuple[Path, Path]:
    return instance.locate(instance.network), instance.locate(instance.prop)


def warm_up() -> None:
    """Load the compiled loops, by searches that split inputs and neurons."""
    rng = np.random.default_rng(0)
    for inputs in (2, 40):
        shapes = [(50, inputs), (50, 50), (1, 50)]
        network = Network.from_arrays([(rng.normal(size=shape), np.zeros(shape[0])) for shape in shapes])
        most = bounds(network, on=(-1, 1)).upper[0]
        verify(network, Property.from_arrays([-1] * inputs, [1] * inputs, [[-1]], [-0.7 * most]), timeout=0.2)


def run_provenet(instance: Instance, limit: float, arithmetic: Any = "model", processor_time: bool = False) -> Record:
    if processor_time:
        clock.monotonic = time.process_time
    start, processor = clock.CLOCK.now(), time.process_time()
    try:
        with using_cores(1 if processor_time else available_cores()):
            verdict = verify(*files(instance), timeout=limit, arithmetic=arithmetic)
        found = {name: getattr(verdict, name) for name in ("result", "branches", "method")}
        found["witness"] = verdict.exact_witness
    except ProvenetError as error:
        found = {"result": "refused", "branches": 0, "method": str(error), "witness": None}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return found | {"seconds": clock.CLOCK.now() - start, "cpu": time.process_time() - processor, "megabytes": peak}


def replay_miss(instance: Instance, witness: tuple[Fraction, ...]) -> float | None:
    """By how much onnxruntime's outputs miss the property, relative to their size; None outside every box."""
    import onnxruntime

    network, prop = files(instance)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    model = gzip.decompress(network.read_bytes()) if network.suffix == ".gz" else str(network)
    session, rest, feed = onnxruntime.InferenceSession(model, options), np.array(witness, np.float64), {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else 1 for size in port.shape]
        x, rest = np.split(rest, [math.prod(shape)])
        feed[port.name] = x.reshape(shape).astype(np.float64 if "double" in port.type else np.float32)
    y = [Fraction(float(value)) for output in session.run(None, feed) for value in output.ravel()]
    misses = [
        max([Fraction(0), *(constraint.excess(witness, y) for constraint in clause)])
        for case in read_vnnlib(prop).cases
        if all(low <= side <= high for low, side, high in zip(case.lower, witness, case.upper, strict=True))
        for clause in case.clauses
    ]
    return float(min(misses) / max(1, *map(abs, y))) if misses else None


def record_of(worker: ProcessPoolExecutor, instance: Instance, limit: float, options: argparse.Namespace) -> Record:
    """The witness is replayed in the worker, since a new process starts with its parent's peak of memory."""
    try:
        record = worker.submit(run_provenet, instance, limit, options.arithmetic, options.processor_time).result()
    except BrokenProcessPool:
        return {"result": "crashed", "branches": 0, "method": "", "seconds": limit, "cpu": limit, "megabytes": math.inf}
    if (witness := record.pop("witness")) is not None:
        record["miss"] = worker.submit(replay_miss, instance, witness).result()
    return record


def clock_name(options: argparse.Namespace) -> str:
    return (
        "the processor time of one core" if options.processor_time else f"the wall clock on {available_cores()} cores"
    )


def measure(name: str, instances: list[Instance], cap: float | None, options: argparse.Namespace) -> list[Record]:
    """A record for each instance, from the results file or from another process."""
    lines = options.results.read_text().splitlines() if options.results.exists() and not options.again else []
    stored = {tuple(record["key"]): record for record in map(json.loads, lines)}
    records, worker = [], None
    with ExitStack() as workers:
        for instance in instances:
            limit = min(seconds for seconds in (None if options.graphs else instance.timeout, cap) if seconds)
            key = (name, instance.row, limit, clock_name(options), options.arithmetic)
            if key in stored:
                records.append(stored[key] | {"resumed": True})
                continue
            if worker is None or options.graphs or records[-1]["result"] == "crashed":
                workers.close()
                worker = workers.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), warm_up))
            record = {"key": key, "expected": instance.expected} | record_of(worker, instance, limit, options)
            with options.results.open("a") as results:
                print(json.dumps(record), file=results)
            note = "{result} in {seconds:.2f} s (CPU {cpu:.1f}), {megabytes:,.0f} MB, {branches:,} parts: {method}"
            print(f"{name} row {instance.row}: {note.format_map(record)}", *faults(record), sep="; ", file=sys.stderr)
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
    fast = len(results) >= SOLVED_TARGETS.get(family, 1) and (family != "acasxu" or seconds <= ACASXU_SECONDS)
    met = not any(map(faults, records)) and memory <= MEMORY_MB and (fast or not complete)
    row = (
        f"| {family} | {len(results)} of {len(records)} | {results.count('unsat')} | {results.count('sat')} "
        f"| {seconds:,.1f} | {max(record['seconds'] for record in records):.1f} | {wrong} "
        f"| {sum(map(replays, witnesses))} of {len(witnesses)} ({sum(record['miss'] == 0 for record in witnesses)}) "
        f"| {memory:,.0f} | {'missed' if not met else 'met' if complete else 'sample'} |"
    )
    return row, met


def families(folder: Path, options: argparse.Namespace) -> bool:
    rows, every, usual_cap = [], [], GRAPH_SECONDS_EACH if options.graphs else SECONDS_EACH
    whole = options.cap is None and options.sample is None and options.rows is None
    for family in options.families or (GRAPH_FAMILIES if options.graphs else SOLVED_TARGETS):
        instances = read_instances(folder / family / "instances.csv")
        chosen = [each for each in spread(instances, options.sample) if each.row in (options.rows or [each.row])]
        if records := measure(family, chosen, options.cap or (None if family == "acasxu" else usual_cap), options):
            rows.append(family_row(family, records, whole))
        every += records
    print(
        f"By {clock_name(options)}, arithmetic: {options.arithmetic}.\n\n"
        "| Family | Solved | unsat | sat | Total s | Longest s | Contradictions "
        f"| Witnesses replayed (without tolerance) | Peak MB | Targets |\n|---|{'--:|' * 8}---|"
    )
    print(*(row for row, _ in rows), sep="\n")
    print(f"\n{(count := sum(map(solved, every)))} of {len(every)} are solved.")
    enough = not (options.graphs and whole and not options.families) or count >= GRAPHS_SOLVED
    return enough and all(met for _, met in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="by default all of the folder")
    parser.add_argument("--graphs", action="store_true", help="the families of vnncomp-graphs")
    parser.add_argument("--cap", type=float, metavar="S", help="the most seconds for an instance")
    parser.add_argument("--arithmetic", choices=["model", "exact"], default="model")
    parser.add_argument("--rows", type=lambda text: list(map(int, text.split(","))), help="lines of the lists, as 2,5")
    parser.add_argument("--sample", type=int, metavar="N", help="only N evenly spread instances of each")
    parser.add_argument("--results", type=Path, default=Path(tempfile.gettempdir()) / "provenet-verify.jsonl")
    parser.add_argument("--again", action="store_true", help="measure what the results file already holds, too")
    parser.add_argument("--processor-time", action="store_true", help="one thread, timed by what it gets of a core")
    options = parser.parse_args()
    options.graphs |= any(family in GRAPH_FAMILIES for family in options.families)
    folder = Path(os.environ.get("PROVENET_DATA", ""), "vnncomp-graphs" if options.graphs else "vnncomp")
    if not folder.is_dir():
        parser.error(f"PROVENET_DATA must name a folder that holds {folder.name}/")
    known = GRAPH_FAMILIES if options.graphs else list(SOLVED_TARGETS)
    if unknown := set(options.families) - set(known):
        parser.error(f"{folder.name} has no family {min(unknown)}, only {', '.join(known)}")
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")
    return 0 if families(folder, options) else 1


if __name__ == "__main__":
    sys.exit(main())
