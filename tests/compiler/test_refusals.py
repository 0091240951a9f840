"""Hopeless builds are refused after little work, which is counted here by the reports of progress."""

import re

import pytest
from compiler.refutation import compiled

import provenet as pn
from provenet.core import limits
from provenet.formula.parser import parse
from provenet.formula.taylor import tabulate


@pytest.mark.parametrize(
    ("text", "side", "tol", "depth", "words"),
    [
        ("sin(1/x)", "1e-9:1", 1e-2, 2, "varies too fast"),
        ("sin(1/x)", "-1:-1e-9", 1e-2, 2, "varies too fast"),
        ("sin(2e4*x)", "0:1", 1e-6, 1, "weights or more"),
    ],
)
def test_a_long_table_is_not_made_in_vain(text, side, tol, depth, words):
    reports = []
    with pytest.raises(pn.LimitError, match=words):
        compiled(text, {"x": side}, tol, max_depth=depth, progress=reports.append)
    assert sum("cells" in report for report in reports) <= 10


def test_a_table_that_just_fits_is_made(monkeypatch):
    (function,) = parse("sin(1/x)", "x").outputs
    cells = len(tabulate(function, 1e-3, 1.0, 1e-8, str).slack)
    assert cells > 1000
    monkeypatch.setattr(limits, "TAYLOR_CELLS", cells)
    assert len(tabulate(function, 1e-3, 1.0, 1e-8, str).slack) == cells


def test_sharp_kinks_do_not_count_as_many_pieces():
    assert compiled("1e6*abs(x - 0.3) + exp(x)", {"x": (0, 1)}, 1e-5, max_depth=1).pieces < 200


def test_advice_that_was_cut_short_says_so_and_works():
    with pytest.raises(pn.ToleranceError, match="takes longer to try") as caught:
        compiled("tan(x)", {"x": "0:1.5707963"}, 1e-6)
    attainable = caught.value.attainable
    assert float(re.findall(r"(\S+) is attainable", str(caught.value))[0]) == attainable < 0.1
    assert compiled("tan(x)", {"x": "0:1.5707963"}, attainable).error.upper <= attainable
