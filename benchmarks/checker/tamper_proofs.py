"""Seeded edits to the weights, the property and the evidence of a proof of `unsat`. None may pass the checker.

Each edit leaves a claim that is false, as a witness in exact rationals shows, and most are only just false. An edit of
the evidence comes on top of such an edit to the weights or the property.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from tally import report, tally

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
    with tempfile.TemporaryDirectory() as folder:
        return report(tally(edits(Path(folder), options.seed), options.edits))


if __name__ == "__main__":
    sys.exit(main())
