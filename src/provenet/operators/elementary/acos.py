"""The arccosine, which is pi / 2 minus the arcsine."""

from provenet.operators.base import Number
from provenet.operators.elementary.asin import Asin


class Acos(Asin):
    name, aliases = "acos", ("arccos",)

    def slope(self, x: Number, y: Number) -> Number:
        return -super().slope(x, y)
