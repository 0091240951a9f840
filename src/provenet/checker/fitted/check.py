"""The claims of fits to formulas, to equations and to tables."""

import numpy as np

from ..networks.covers import Cover
from ..networks.formula_claim import formula_claim
from ..networks.saved import Saved
from ..networks.table_claim import table_claim
from ..outcome import Claim, expect, insist
from .between import check_between
from .equations import check_equation
from .formulas import formula_test
from .rows import check_rows, reaches
from .runs import check_arithmetic
from .shapes import check_shapes
from .spans import Span


def check_fit(saved: Saved, rows: np.ndarray | None, cover: Cover | None) -> Claim:
    expect(rows is None, "the network was built from a formula, and needs no table")
    check_arithmetic(saved)
    box = Span(np.array(saved.box_lower), np.array(saved.box_upper))
    if saved.trace.get("unknowns") is None:
        claim, outputs = formula_claim(saved, cover)
        (cover or saved.cover())("error", box.low[None], box.high[None], formula_test(claim, outputs))
    else:
        claim = check_equation(saved, cover)
    check_shapes(saved.network, claim.shapes, box, claim.conditions, cover or saved.cover())
    return claim.stated()


def check_table_fit(saved: Saved, rows: np.ndarray | None, cover: Cover | None) -> Claim:
    claim, network = table_claim(saved, rows), saved.network
    check_arithmetic(saved)
    with np.errstate(all="ignore"):
        check_rows(network, claim.rows, claim.limits())
        insist(reaches(network, claim.rows, saved.lower), "the error reaches the lower bound at no row")
    points, cover = claim.rows[:, : network.inputs], cover or saved.cover()
    check_shapes(network, claim.shapes, Span(points.min(axis=0), points.max(axis=0)), [], cover)
    if claim.between:
        check_between(network, claim.between, cover)
    return claim.stated([("Shapes hold", "on the least box around the rows")] if claim.shapes else [])
