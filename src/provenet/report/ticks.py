"""Powers of ten in plain letters. Matplotlib's own are formulas, whose parser and fonts take 0.2 s to set up."""

import re

from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatterSciNotation

_RAISED = str.maketrans("-0123456789", "\u207b\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079")


class _Powers(LogFormatterSciNotation):
    def __call__(self, x: float, pos: int | None = None) -> str:
        formula = super().__call__(x, pos).replace(r"\times", "\u00d7")
        raised = re.sub(r"\^\{(.*?)\}", lambda exponent: exponent[1].translate(_RAISED), formula)
        return re.sub(r"\\mathdefault|[${}]", "", raised)


def label_powers_plainly(panel: Axes) -> None:
    """On the logarithmic axes that have no formatter of their own."""
    for axis in (panel.xaxis, panel.yaxis):
        if isinstance(axis.get_major_formatter(), LogFormatterSciNotation):
            axis.set_major_formatter(_Powers())
            axis.set_minor_formatter(_Powers(labelOnlyBase=False))
