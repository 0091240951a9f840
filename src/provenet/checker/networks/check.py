"""The check of a built network: read its file, and hand it to the rules for its kind."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from flint import ctx

from ..compiled.check import check_compiled
from ..fitted.check import check_fit, check_table_fit
from ..fitted.one_input import check_polyline
from ..formula.intervals import BITS
from ..outcome import CannotJudge, Claim, expect
from ..rounding import expect_subnormals
from ..timing import time_limit
from .covers import Cover
from .saved import Saved, read_saved
from .tables import read_rows

SECONDS, SECONDS_PER_BYTE = 20, 0.01
Check = Callable[[Saved, np.ndarray | None, Cover | None], Claim]
# By the kind of the trace: the versions that are covered, and the check.
KINDS: dict[str | None, tuple[tuple[int, ...], Check]] = {
    None: ((1, 2), check_compiled),
    "fit": ((1,), check_fit),
    "table-fit": ((2,), check_table_fit),
    "polyline": ((1, 2, 3), check_polyline),
}


def check_network(
    content: bytes,
    rows: np.ndarray | bytes | None = None,
    *,
    evidence: dict[str, Any] | None = None,
    cover: Cover | None = None,
    seconds: float | None = None,
) -> Claim:
    """The claim that follows from the bytes of an ONNX or safetensors file, and from the `rows` of its table.

    Those are the bytes of a CSV file, or an array of inputs and then targets that the fit's conditions have chosen.

    `evidence` stands in for that of the file, and `cover` for its trees: the builder grows them against the tests.
    The claim then holds only if that `cover` keeps its promise.

    It stops after `seconds` of processor time. Unless a `cover` is given, the default grows with the files' size.
    """
    expect_subnormals()
    if seconds is None:
        size = len(content) + (0 if rows is None else len(rows) if isinstance(rows, bytes) else rows.nbytes)
        seconds = math.inf if cover else SECONDS + SECONDS_PER_BYTE * size
    try:
        with time_limit(seconds), ctx.workprec(BITS):
            saved = read_saved(content, evidence)
            kind, version = saved.trace.get("kind"), saved.trace.get("version")
            known = isinstance(kind, str | None) and kind in KINDS and version in KINDS[kind][0]
            expect(known, "the certificate is of a kind or a version that the checker does not cover")
            table, undecided = read_rows(rows, saved) if isinstance(rows, bytes) else (rows, 0)
            claim = KINDS[kind][1](saved, table, cover)
    except (ArithmeticError, RecursionError, MemoryError) as error:
        raise CannotJudge(f"the file has numbers or nesting too large to work with: {error!r}") from None
    left_out = ("Not checked", f"the rows at which a condition is not decided: {undecided:,}")
    return replace(claim, lines=(*claim.lines, left_out)) if undecided else claim
