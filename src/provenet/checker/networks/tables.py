"""The rows of a fit, from a CSV file with names in its first line, or from a look-up map."""

import csv
import io
import re
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from flint import fmpq

from ..formula.enclosures import ranges_of
from ..formula.expression import nodes
from ..formula.grammar import NUMBER
from ..formula.intervals import Interval, exact
from ..formula.parser import Text
from ..outcome import CannotJudge, expect
from .fields import texts
from .saved import Saved
from .table_claim import digest, in_order

NUMERAL = re.compile(rf"[-+]?{NUMBER.pattern}")


def read_rows(content: bytes, saved: Saved) -> tuple[np.ndarray, int]:
    """The columns of the network's inputs and outputs, in the rows that the fit's conditions choose.

    With them comes the number of rows that are left out though no condition is shown to fail there.
    """
    try:
        lines = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), strict=True)
        head, *body = [[cell.strip() for cell in line] for line in lines if line] or [[]]
    except (UnicodeError, csv.Error) as error:
        raise CannotJudge(f"the table is no CSV file in UTF-8: {error}") from None
    expect(body and all(len(line) == len(head) for line in body), "the table has no rows, or rows of several lengths")
    names = saved.input_names + saved.output_names
    if all(head.count(name) == 1 for name in names):
        columns = [head.index(name) for name in names]
        cells = [[line[i] for i in columns] for line in body]
    else:
        is_map = (saved.network.inputs, saved.network.outputs) == (2, 1) and all(map(NUMERAL.fullmatch, head[1:]))
        expect(is_map and head[1:], f"the first line of the table must name each of {', '.join(names)} once")
        cells = [[line[0], top, cell] for line in body for top, cell in zip(head[1:], line[1:], strict=True)]
    if (wrong := next((cell for row in cells for cell in row if not NUMERAL.fullmatch(cell)), None)) is not None:
        raise CannotJudge(f"the table has {wrong!r} in the place of a number")
    rows = np.array([list(map(float, row)) for row in cells])
    expect(np.isfinite(rows).all(), "the table has a number that is too large for a float")
    if not saved.listed("where"):
        return rows, 0
    # On the edge of a condition, floats decide it as their own values do, or as the decimals that they stand for.
    chosen, undecided = _chosen(rows, saved, lambda x: fmpq(*Fraction(repr(x)).as_integer_ratio()))
    same = digest(in_order(chosen), saved.network.inputs) == saved.trace.get("table_sha256")
    return (chosen, undecided) if same else _chosen(rows, saved, exact)


def _chosen(rows: np.ndarray, saved: Saved, value: Callable[[float], fmpq]) -> tuple[np.ndarray, int]:
    where = texts(saved.listed("where"), "the list of conditions")
    conditions = [condition for part in where for condition in Text(part, saved.input_names).conditions()]
    order = nodes(*conditions)
    found = (ranges_of(order, [Interval.of(value(x)) for x in row]) for row in rows[:, : saved.network.inputs].tolist())
    truths = [{ranges.get(condition) for condition in conditions} for ranges in found]
    chosen = rows[[truth == {Interval.of(1)} for truth in truths]]
    return chosen, sum(Interval.of(0) not in truth for truth in truths) - len(chosen)
