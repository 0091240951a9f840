"""Logarithmic axes are labelled without Matplotlib's formulas."""

import pytest
from matplotlib.figure import Figure

from provenet.report.ticks import label_powers_plainly


@pytest.mark.parametrize(
    ("ends", "expected"),
    [((1e-12, 1e-9), {"10⁻¹²", "10⁻⁹"}), ((1, 1e3), {"10⁰", "10³"}), ((200, 400), {"2\u00d710²", "3\u00d710²"})],
)
def test_powers_are_written_in_raised_digits(ends, expected):
    panel = Figure().subplots()
    panel.set(yscale="log", ylim=ends)
    label_powers_plainly(panel)
    labels = {label.get_text() for label in panel.get_yticklabels(which="both")}
    assert expected <= labels and not set("".join(labels)) & set("$\\{}^")
