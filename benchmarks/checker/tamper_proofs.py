"""Seeded edits to the weights, the property and the evidence of a proof of `unsat`. None may pass the checker.

Each edit leaves a claim that is false, as a witness in exact rationals shows, and most are only just false. An edit of
the evidence comes on top of such an edit to the weights or the property.
"""

import argparse
import itertools
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from checker.unsat.tampering import FAMILIES, proved_instance, tamper


def edits(folder, seed):
    rng = np.random.default_rng(seed)
    for family in itertools.cycle(FAMILIES):
        yield from tamper(*proved_instance(rng, family, folder), rng, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=400)
    parser.add_argument("--seed", type=int, default=19)
    options = parser.parse_args()
    counts = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        for done, (name, status) in enumerate(itertools.islice(edits(Path(folder), options.seed), options.edits), 1):
            counts[name][status] += 1
            if done % 50 == 0:
                print(f"{done} of {options.edits} edits", file=sys.stderr)
    counts["all"] = sum(counts.values(), Counter())
    print("| Edit | Rejected | Refused as damaged | Passed |\n|---|--:|--:|--:|")
    for name, count in counts.items():
        print(f"| {name} | {count[1]} | {count[2]} | {count[0]} |")
    return int(counts["all"][0] > 0)


if __name__ == "__main__":
    sys.exit(main())
