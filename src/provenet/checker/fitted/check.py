"""The claim of a fit to a formula or to an equation."""

import numpy as np

from ..networks.covers import Cover
from ..networks.formula_claim import formula_claim
from ..networks.saved import Saved
from ..outcome import Claim, expect
from .equations import check_equation
from .formulas import formula_test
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
