"""The check of a built network: read its file, and hand it to the rules for its kind."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import ctx

from ..compiled.check import check_compiled
from ..fitted.check import check_fit, check_table_fit
from ..fitted.one_input import check_polyline
from ..formula.intervals import BITS
from ..outcome import CannotJudge, Claim, expect
from .covers import Cover
from .saved import Saved, read_saved
from .tables import read_rows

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
) -> Claim:
    """The claim that follows from the bytes of an ONNX or safetensors file, and from the `rows` of its table.

    Those are the bytes of a CSV file, or an array of inputs and then targets that the fit's conditions have chosen.

    `evidence` stands in for that of the file, and `cover` for its trees: the builder grows them against the tests.
    The claim then holds only if that `cover` keeps its promise.
    """
    try:
        with ctx.workprec(BITS):
            saved = read_saved(content, evidence)
            kind, version = saved.trace.get("kind"), saved.trace.get("version")
            known = isinstance(kind, str | None) and kind in KINDS and version in KINDS[kind][0]
            expect(known, "the certificate is of a kind or a version that the checker does not cover")
            return KINDS[kind][1](saved, read_rows(rows, saved) if isinstance(rows, bytes) else rows, cover)
    except (ArithmeticError, RecursionError, MemoryError) as error:
        raise CannotJudge(f"the file has numbers or nesting too large to work with: {error!r}") from None
