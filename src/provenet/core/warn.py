"""Warnings that point at the caller's own line, however deep in provenet they arise."""

import sys
import warnings

from provenet.core.errors import ProvenetWarning

# Decorators leave frames of their own packages between the caller and us.
_OURS = ("provenet", "contextlib", "functools", "numpy")


def warn(message: str) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and str(frame.f_globals.get("__name__")).partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ProvenetWarning, stacklevel=level)
