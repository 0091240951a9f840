"""How the loops over pairs of cells are compiled: plain IEEE arithmetic, which the error bounds rest on."""

from collections.abc import Callable
from typing import Any

import numba

from provenet.numerics.jit import cached

compiled = cached(error_model="numpy")


def helper(function: Callable[..., Any]) -> Any:
    """For a function that only compiled code calls and that allocates nothing, so it need not count references."""
    return numba.njit(no_cpython_wrapper=True, error_model="numpy", _nrt=False)(function)
