"""How the loops over pairs of cells are compiled: plain IEEE arithmetic, which the error bounds rest on.

Python does the same operations in the same order, so a small mesh gets the same bits without compiling.
"""

from collections.abc import Callable
from typing import Any

from provenet.numerics.jit import Allowance, cached, inner

UNCOMPILED = Allowance(0.6, same_bits=True)

# For a function that only the loops call and that allocates nothing, so it need not count references.
helper = inner(error_model="numpy", _nrt=False)


def compiled(seconds: Callable[..., float]) -> Callable[[Any], Any]:
    """`seconds` gets the loop's arguments, and estimates its time in Python."""
    return cached(plain=lambda *arguments: UNCOMPILED.covers(seconds(*arguments)), error_model="numpy")
