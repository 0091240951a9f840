"""Warnings that point at the caller's own line, however deep in provenet they arise."""

import contextlib
import os
import sys
import warnings

from provenet.core.errors import ProvenetWarning

# Decorators that are context managers leave a frame of contextlib between the caller and us.
_OURS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


def warn(message: str) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ProvenetWarning, stacklevel=level)
