"""Reading VNN-LIB 1.0 files, beside the vnnlib package."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..job import Arrays, Call, Job, within
from .verify import spread


def inputs(count: int) -> Arrays:
    paths = spread(sorted(Path(os.environ["PROVENET_DATA"], "vnncomp").resolve().glob("*/vnnlib/*.vnnlib")), count)
    label = f"{len(paths)} VNN-COMP files, {sum(path.stat().st_size for path in paths) / 1e6:.2g} MB"
    return {"label": label, "paths": [str(path) for path in paths]}


def numbers(cases: Iterable[tuple[Any, Any]]) -> list[float]:
    """A file's boxes and its rows [weights, limit] for `weights . y <= limit`, in an order that no reader chooses."""
    clauses = [
        [*np.ravel(box), *np.ravel(sorted(np.asarray(rows, float).tolist()))] for box, some in cases for rows in some
    ]
    return [float(number) for clause in sorted(clauses) for number in clause]


def our_reader(given: Arrays) -> Call:
    from provenet.formats.vnnlib.read import read_vnnlib

    def cases(prop: Any) -> Iterable[tuple[Any, Any]]:
        for case in prop.cases:
            rows = [
                [[dict(c.outputs).get(k, 0) for k in range(prop.outputs)] + [-c.constant] for c in clause]
                for clause in case.clauses
            ]
            yield np.array([case.lower, case.upper], float).T, rows

    return Call(
        lambda: [read_vnnlib(path) for path in given["paths"]],
        lambda props: {"values": np.concatenate([numbers(cases(prop)) for prop in props])},
    )


def their_reader(given: Arrays) -> Call:
    from vnnlib.compat import read_vnnlib_simple

    def cases(prop: Any) -> Iterable[tuple[Any, Any]]:
        return ((box, [np.hstack(clause) for clause in clauses]) for box, clauses in prop)

    return Call(
        lambda: [read_vnnlib_simple(path, None, None) for path in given["paths"].tolist()],
        lambda props: {"values": np.concatenate([numbers(cases(prop)) for prop in props])},
    )


JOBS = [Job("vnnlib", "vnnlib", (3, 30, 300), inputs, our_reader, their_reader, within(1e-15), data="vnncomp")]
