"""Whether two close networks agree: each ACAS Xu network and its copy with weights rounded to float16.

    python benchmarks/difference.py [--every N] [--limit 0.01] [--timeout 60]

It needs $PROVENET_DATA. The status is 1 if fewer than 40 in 45 are proved to agree.
"""

import argparse
import os
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import provenet as pn
from provenet.formats.vnnlib.read import read_vnnlib


def rounded_copy(path: Path) -> onnx.ModelProto:
    """It still runs in float32."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if (array := numpy_helper.to_array(tensor)).dtype == np.float32:
            tensor.CopyFrom(numpy_helper.from_array(array.astype(np.float16).astype(np.float32), tensor.name))
    return model


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--limit", type=float, default=0.01)
    parser.add_argument("--timeout", type=float, default=60)
    options, folder = parser.parse_args(), Path(os.environ["PROVENET_DATA"], "vnncomp", "acasxu")
    (case,) = read_vnnlib(folder / "vnnlib" / "prop_3.vnnlib").cases
    on, paths = {"x": list(zip(case.lower, case.upper, strict=True))}, sorted((folder / "onnx").glob("*.onnx"))
    results, times = Counter(), []
    for path in paths[:: options.every]:
        models, start = {"f": path, "g": rounded_copy(path)}, time.perf_counter()
        answer = pn.prove(f"abs(f(x) - g(x)) <= {options.limit}", models, on, timeout=options.timeout)
        times.append(time.perf_counter() - start)
        results[answer.result] += 1
        print(f"{path.stem:<32} {answer.result:<8} {times[-1]:5.2f} s", flush=True)
    print(dict(results), f"median {np.median(times):.2f} s, longest {max(times):.2f} s")
    return results["holds"] >= 40 / 45 * len(times)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
