"""Faults planted in the verifier, one at a time. The checker must reject each false `unsat` that results.

Each property is false, as a witness shows in exact rationals or in onnxruntime. A fault that never gives a false
`unsat` tests nothing, so that is a failure too.
"""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from checker.unsat.instances import exact, random_instance, runtime
from checker.unsat.proofs import from_verifier, status
from checker.unsat.tampering import FAMILIES
from verifier_faults import FAULTS

SHAPES = [*FAMILIES, {"widths": (3, 20, 20, 1), "radius": 0.4, "bias": 1.0}, {"widths": (12, 10, 10, 1)}]


def false_by_rounding(rng):
    """A property of one point that holds in exact arithmetic, but that onnxruntime meets."""
    instance = replace(random_instance(rng, (3, 10, 1), radius=0), shift=1000.0)
    x = instance.boxes[0][0]
    computed = exact(runtime(instance.model())(x))[0]
    sign = 1 if computed > instance.sums(x, exact)[-1][0] else -1
    return replace(instance, clauses=[[(np.array([sign]), sign * computed)]])


def false_instances(rng, rounds):
    for _ in range(rounds):
        yield false_by_rounding(rng)
        for shape in SHAPES:
            # One clause is met, and the others are not, so that it matters which the verifier loses.
            met = random_instance(rng, **shape)
            clauses, k = met.raised(0.05).clauses, rng.integers(len(met.clauses))
            clauses[k] = met.raised(-1e-3).clauses[k]
            yield replace(met, clauses=clauses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help=f"of {len(SHAPES) + 1} properties each")
    parser.add_argument("--timeout", type=float, default=2.0, help="for each search, in seconds")
    options = parser.parse_args()
    instances, failed = list(false_instances(np.random.default_rng(0), options.rounds)), False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        honest = sum(from_verifier(instance, folder, options.timeout) is not None for instance in instances)
        print(f"Without a fault, {honest} of {len(instances)} false properties get an unsat.\n")
        print("| Fault | False unsat | Rejected | Refused as damaged | Passed |\n|---|--:|--:|--:|--:|")
        for fault, plant in FAULTS.items():
            with plant():
                proofs = [(instance, from_verifier(instance, folder, options.timeout)) for instance in instances]
            count = Counter(status(instance, proof, folder) for instance, proof in proofs if proof is not None)
            print(f"| {fault} | {count.total()} | {count[1]} | {count[2]} | {count[0]} |", flush=True)
            failed |= count[0] > 0 or not count
    return int(failed or honest > 0)


if __name__ == "__main__":
    sys.exit(main())
