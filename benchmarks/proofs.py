"""Proof files of `unsat` on ACAS Xu and on mnistfc 256x2, from $PROVENET_DATA/vnncomp.

    python benchmarks/proofs.py [FAMILY ...] [--sample N] [--arithmetic exact]

Each instance that is not known to be sat is verified without a proof and with one, and the independent checker then
checks the file. Times are CPU seconds in one thread, and include reading and writing the files, but not imports or
compiling. The status is 1 if a proof is missing or fails, or if a whole run misses a target.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from peers.jobs.verify import spread
from threadpoolctl import threadpool_limits

import provenet as pn
from provenet import checker
from provenet.formats.vnnlib.instances import Instance, read_instances

# The part of a network's name that picks it, and how many proofs there should be.
FAMILIES = {"acasxu": ("", 139), "mnistfc": ("256x2", 18)}
MOST_SLOWDOWN, MOST_CHECKING = 1.2, 10.0


class Record(NamedTuple):
    checks: bool
    plain: float
    writing: float
    checking: float
    size: int


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def fault_of(*files: Path) -> str:
    try:
        checker.check_unsat(*files)
    except (checker.Rejected, checker.CannotJudge) as fault:
        return str(fault)
    return ""


def measure(instance: Instance, arithmetic: Any, proof: Path) -> Record | None:
    """None unless the plain search proves it."""
    files = instance.locate(instance.network), instance.locate(instance.prop)
    options: dict[str, Any] = {"arithmetic": arithmetic, "threads": 1, "timeout": 600}
    verdict, plain = timed(lambda: pn.verify(*files, **options))
    if verdict.result != "unsat":
        return None
    _, writing = timed(lambda: pn.verify(*files, proof=proof, **options))
    fault, checking = timed(lambda: fault_of(*files, proof))
    record = Record(not fault, plain, writing, checking, proof.stat().st_size if proof.exists() else 0)
    times = f"{plain:.2f} s, {writing:.2f} s with a proof of {record.size:,} bytes, {checking:.2f} s to check"
    print(f"{instance.network} {instance.prop}: {times}", f"FAILS: {fault}" * bool(fault), file=sys.stderr)
    return record


def family_row(family: str, options: argparse.Namespace, proof: Path) -> tuple[str, bool]:
    name, wanted = FAMILIES[family]
    listed = read_instances(Path(os.environ["PROVENET_DATA"], "vnncomp", family, "instances.csv"))
    instances = spread([each for each in listed if name in each.network and each.expected != "sat"], options.sample)
    # The first of each family needs a search, which loads the compiled loops.
    measure(instances[0], options.arithmetic, proof)
    records = [record for each in instances if (record := measure(each, options.arithmetic, proof))]
    checks, plain, writing, checking, size = map(sum, zip(*records, strict=True))
    fast = family != "acasxu" or (writing <= MOST_SLOWDOWN * plain and checking <= MOST_CHECKING * plain)
    met = checks == len(records) and (options.sample is not None or (fast and checks >= wanted))
    return (
        f"| {family} {name} | {checks} of {len(records)} | {plain:.1f} | {writing:.1f} ({writing / plain - 1:+.0%}) "
        f"| {checking:.1f} ({checking / plain:.1f}x) | {size / 1e3:,.0f} | {max(r.size for r in records) / 1e3:,.0f} "
        f"| {'missed' if not met else 'sample' if options.sample else 'met'} |"
    ), met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"by default {' and '.join(FAMILIES)}")
    parser.add_argument("--arithmetic", choices=["model", "exact"], default="model")
    parser.add_argument("--sample", type=int, metavar="N", help="only N evenly spread instances of each")
    options = parser.parse_args()
    if not Path(os.environ.get("PROVENET_DATA", os.devnull), "vnncomp").is_dir():
        parser.error("PROVENET_DATA must name a folder that holds vnncomp/")
    if unknown := set(options.families) - set(FAMILIES):
        parser.error(f"there is no family {min(unknown)}, only {', '.join(FAMILIES)}")
    if options.sample is not None and options.sample < 1:
        parser.error("--sample must be at least 1")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        rows = [family_row(family, options, Path(folder, "unsat.proof")) for family in options.families or FAMILIES]
    print("| Family | Proofs that check | Search s | With a proof s | Checking s | All kB | Largest kB | Targets |")
    print(f"|---|{'--:|' * 6}---|", *(row for row, _ in rows), sep="\n")
    return 0 if all(met for _, met in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
