"""Seeded edits to the weights, claims, domains, names, formulas and evidence of built networks. None may pass.

Each edit leaves a claim that is false, as onnxruntime and mpmath show, and most are only just false. The checker sees
each with the file's trees, and with trees that are grown anew against its own tests.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from tally import report, tally

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from checker.fitted import fits
from checker.networks import one_input
from checker.networks.forgery import COMPILED, Forgery
from checker.networks.tampering import tamper


def compiled(folder, rng):
    originals = [Forgery.compiled(name, folder) for name in COMPILED]
    assert all(original.status() == 0 for original in originals), "a network does not pass before it is edited"
    for original in itertools.cycle(originals):
        yield from tamper(original, rng)


def polylines(folder, rng):
    originals = [one_input.fitted(name, folder) for name in one_input.ONE_INPUT]
    assert all(file.status(rows) == 0 for file, rows in originals), "a network does not pass before it is edited"
    for file, rows in itertools.cycle(originals):
        yield from one_input.tamper(file, rows, rng)


def fitted(folder, rng):
    originals = [fits.fitted(name, folder) for name in fits.FITS]
    assert all(file.status(file.rows) == 0 for file in originals), "a network does not pass before it is edited"
    for original in itertools.cycle(originals):
        yield from fits.tamper(original, rng)


# Each takes a folder for scratch files and a generator. It yields names of edits with the checker's status, for ever.
KINDS = {"compiled": compiled, "one-input": polylines, "fitted": fitted}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=KINDS, action="append", help="all, unless given")
    parser.add_argument("--edits", type=int, default=300, help="for each kind")
    parser.add_argument("--seed", type=int, default=19)
    options = parser.parse_args()
    counts = {}
    with tempfile.TemporaryDirectory() as folder:
        for kind in options.kind or KINDS:
            edits = KINDS[kind](Path(folder), np.random.default_rng(options.seed))
            counts |= tally(edits, options.edits, f"{kind}: ")
    return report(counts)


if __name__ == "__main__":
    sys.exit(main())
