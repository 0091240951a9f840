"""What a notebook shows of each result. Users' text stays text."""

from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import provenet as pn
from provenet.core.notebook import html_table

NAME = "<img src=x>&$a$"
ABSOLUTE = pn.Network(
    pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])]).layers, input_names=["x"], output_names=[NAME]
)


def cells(result):
    root = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    assert {each.tag for each in root.iter()} <= {"div", "table", "caption", "tr", "th", "td"}
    assert all("mathjax_ignore" in table.get("class") for table in root)
    return list(root.itertext())


def test_a_build_shows_its_claim():
    built = pn.build(pd.DataFrame({"x": [0, 1, 2, 3], NAME: [0, 1, 2, 0]}), target=NAME, tol=0.1)
    text = " ".join(cells(built))
    assert NAME in text and "proved" in text and "between" in text and repr(built.network) in text


def test_a_verdict_shows_its_meaning_and_witness():
    witness = tuple(map(Fraction, range(12)))
    shown = cells(pn.Verdict(result="sat", exact_witness=witness, outputs=(0.1,), notes=(NAME,)))
    assert "occurs at the witness" in shown[0] and {"0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more", "0.1", NAME} < set(shown)
    assert "proved" not in " ".join(cells(pn.Verdict(result="unsat", vacuous=True)))


def test_an_answer_shows_its_statement():
    shown = cells(pn.prove("x^2 < 1", on="x=0:1"))
    assert shown[0] == "x^2 < 1" and "x = 1" in shown and shown[2].startswith("fails")


def test_bounds_are_shown_outward_for_each_output_and_domain():
    found = pn.bounds(ABSOLUTE, on=[[[0, 1 / 3]], [[1, 2]]])
    shown = cells(found)
    assert shown[shown.index(f"{NAME} on domain 0") + 2] == "0.333333334" and f"{NAME} on domain 1" in shown
    shown = cells(pn.bounds("x", on="x=2:3"))
    assert shown[shown.index("f") + 3 : shown.index("f") + 5] == ["2", "3"]
    assert len(cells(pn.bounds(ABSOLUTE, on=np.tile([0, 1], (500, 1, 1))))) < 250


def test_regions_show_their_count():
    shown = cells(pn.regions(ABSOLUTE, on=(-1, 1)))
    assert "2, counted exactly" in shown and NAME in shown


def test_a_long_table_says_how_much_is_left_out():
    page = html_table("", [(str(k), "row") for k in range(100)])
    assert page.count("<tr>") == 41 and "60 more rows" in page and ">99<" in page
