"""The operators that have an order. Their names in expressions and saved traces hold it, as in "besselj:1/2"."""

import re

from flint import fmpq

from provenet.core import limits
from provenet.operators.special.base import SpecialFunction
from provenet.operators.special.bessel import BesselI, BesselJ, BesselK, BesselY
from provenet.operators.special.gamma import Polygamma

BESSEL = {kind.family: kind for kind in (BesselJ, BesselY, BesselI, BesselK)}

_NAME = re.compile(r"([a-z]+):([0-9]+(?:/[1-9][0-9]*)?)")


def family_member(name: str) -> SpecialFunction | None:
    # Each derivative raises the order by one.
    if not (parts := _NAME.fullmatch(name)) or (order := fmpq(parts[2])) > 2 * limits.FUNCTION_ORDER:
        return None
    if parts[1] in BESSEL:
        return BESSEL[parts[1]](order)
    return Polygamma(int(order.p)) if parts[1] == "polygamma" and order.q == 1 else None
