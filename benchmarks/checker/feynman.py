"""The independent checker on the Feynman formulas, compiled and fitted: its time, and the size of the evidence.

    python benchmarks/checker/feynman.py [compile] [fit] [--every N] [--keep FOLDER]

It needs PROVENET_DATA. Times are processor seconds within the process; starting Python adds to a command's. The status
is 1 if a target is missed.
"""

import argparse
import csv
import os
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import provenet as pn
from provenet.checker import CannotJudge, Rejected, check_network
from provenet.formats import model_files

MOST_SECONDS, MEDIAN_SECONDS, GROWTH, ADDED_BYTES = 10, 1, 3, 100_000


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def measure(entry, method, path):
    """The seconds to save and to check, and the bytes without and with the evidence."""
    if path.exists():
        network = model_files.load(path)
    else:
        network = pn.build(entry["formula"], entry["ranges"].split(";"), float(entry["tol"]), method=method).network
    network = replace(network, proof=replace(network.proof, evidence=None))
    model_files.save(network, path)
    bare = path.stat().st_size
    _, saving = timed(lambda: pn.save(network, path))
    _, checking = timed(lambda: check_network(path.read_bytes()))
    return saving, checking, bare, path.stat().st_size


def run(method, entries, folder):
    print(f"\n| {method} | Save, s | Check, s | Bytes | With evidence |\n|---|--:|--:|--:|--:|")
    rows, unbuilt, unchecked = [], 0, 0
    for entry in entries:
        try:
            rows.append(row := measure(entry, method, folder / f"{entry['name']}.{method}.onnx"))
            print(f"| {entry['name']} | {row[0]:.2f} | {row[1]:.2f} | {row[2]:,} | {row[3]:,} |", flush=True)
        except pn.ProvenetError as refusal:
            unbuilt += 1
            print(f"| {entry['name']} | not built: {str(refusal)[:60]} | | | |", flush=True)
        except (CannotJudge, Rejected) as outcome:
            unchecked += 1
            print(f"| {entry['name']} | not checked: {outcome} | | | |", flush=True)
    saving, checking, bare, whole = zip(*rows, strict=True)
    print(f"\n{len(rows)} checked, {unchecked} not, and {unbuilt} were not built")
    for label, seconds in (("Saving", saving), ("Checking", checking)):
        print(f"{label} takes a median of {statistics.median(seconds):.2f} s, and at most {max(seconds):.2f}")
    sizes = list(zip(bare, whole, strict=True))
    print(
        f"The evidence adds at most {max(b - a for a, b in sizes):,} bytes, or {max(b / a - 1 for a, b in sizes):.0%}"
    )
    small = all(b <= max(GROWTH * a, a + ADDED_BYTES) for a, b in sizes)
    return small and not unchecked and max(checking) <= MOST_SECONDS and statistics.median(checking) <= MEDIAN_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help="compile or fit")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth formula")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the networks here, and reuse those there")
    options = parser.parse_args()
    if not (source := Path(os.environ.get("PROVENET_DATA", "")) / "formulas" / "feynman.csv").is_file():
        parser.error("the Feynman formulas need PROVENET_DATA, a folder with formulas/feynman.csv")
    entries = list(csv.DictReader(source.read_text(encoding="utf-8").splitlines()))[:: options.every]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        met = [run(method, entries, folder) for method in options.methods or ("compile", "fit")]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
