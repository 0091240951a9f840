"""Euclidean Lipschitz bounds of VNN-COMP's networks with the default 10 seconds, beside the product of their norms.

    python benchmarks/lipschitz.py [--timeout SECONDS]

It needs $PROVENET_DATA. The status is 1 if a bound misses its target.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import provenet as pn

ACAS_BOX = [(-0.3284, 0.6799), *[(-0.5, 0.5)] * 4]
CASES = {
    "mnistfc 256x2": ("mnistfc/onnx/mnist-net_256x2.onnx", (0, 1), 330),
    "mnistfc 256x6": ("mnistfc/onnx/mnist-net_256x6.onnx", (0, 1), 2.2e6),
    "ACAS Xu 1_1": ("acasxu/onnx/ACASXU_run2a_1_1_batch_2000.onnx", ACAS_BOX, 5e4),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timeout", type=float)
    options, missed = parser.parse_args(), False
    print("| Network | At least | At most | Target | Product of norms | Seconds |")
    for name, (path, on, target) in CASES.items():
        network = pn.load(Path(os.environ["PROVENET_DATA"], "vnncomp", path))
        product = pn.lipschitz(network, on, method="norms", timeout=0.5).upper
        start = time.monotonic()
        found = pn.lipschitz(network, on, timeout=options.timeout)
        figures = " | ".join(f"{each:.4g}" for each in (found.lower, found.upper, target, product))
        print(f"| {name} | {figures} | {time.monotonic() - start:.1f} |", flush=True)
        missed |= found.upper > target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
