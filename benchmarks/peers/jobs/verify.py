"""Deciding evenly spread ACAS Xu instances, from their files, beside Marabou."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ..job import Arrays, Call, Job

SECONDS_EACH = 4
DECIDED = ("sat", "unsat")


def spread(items: list[Any], count: int | None) -> list[Any]:
    """The middle item of each of `count` equal stretches of the list."""
    count = min(count or len(items), len(items))
    return [items[(2 * k + 1) * len(items) // (2 * count)] for k in range(count)]


def inputs(count: int | None) -> Arrays:
    """Without a count, an instance that takes neither side long."""
    from provenet.formats.vnnlib.instances import read_instances

    listed = read_instances(Path(os.environ["PROVENET_DATA"], "vnncomp", "acasxu", "instances.csv").resolve())
    chosen = spread(listed, count) if count else [next(i for i in listed if "1_7" in i.network and "p_3" in i.prop)]
    return {
        "label": f"{len(chosen)} of ACAS Xu, {SECONDS_EACH} s each",
        "files": [[str(instance.locate(path)) for path in (instance.network, instance.prop)] for instance in chosen],
        "expected": [instance.expected for instance in chosen],
    }


def answer(results: list[str]) -> Arrays:
    return {"results": results, "capped": not set(results) <= set(DECIDED)}


def our_verifier(given: Arrays) -> Call:
    from provenet import verify

    files = given["files"].tolist()
    return Call(lambda: [verify(*pair, timeout=SECONDS_EACH, threads=1).result for pair in files], answer)


def marabou(given: Arrays) -> Call:
    from maraboupy import Marabou

    def solve(network: str, prop: str) -> str:
        options = Marabou.createOptions(verbosity=0, timeoutInSeconds=SECONDS_EACH)
        return Marabou.read_onnx(network).solve(propertyFilename=prop, options=options, verbose=False)[0].lower()

    return Call(lambda: [solve(*pair) for pair in given["files"].tolist()], answer)


def compare(given: Arrays, ours: Arrays, theirs: Arrays) -> tuple[bool, str]:
    """Each verdict is held against the published one, so those that only one side reaches are checked too."""
    decided = [np.isin(side["results"], DECIDED) for side in (ours, theirs)]
    wrong = [
        (d & (side["results"] != given["expected"])).sum() for d, side in zip(decided, (ours, theirs), strict=True)
    ]
    note = f"{decided[0].sum()} / {decided[1].sum()} decided"
    return not any(wrong), f"{note}, {wrong[0]} / {wrong[1]} wrongly" if any(wrong) else f"{note}, as published"


JOBS = [Job("verify", "marabou", (None, 2, 20), inputs, our_verifier, marabou, compare, 120, "vnncomp/acasxu")]
