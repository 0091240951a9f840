"""The processor's flush-to-zero mode, under which subnormal numbers are lost and no rounding analysis holds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from provenet.core.errors import ProvenetError


def flushes_subnormals() -> bool:
    """Whether this thread takes subnormal operands or results for zero."""
    return sys.float_info.min / 4 * 4 != sys.float_info.min


@contextmanager
def gradual_underflow() -> Iterator[None]:
    """Compute with subnormal numbers in this thread, and in those that it starts meanwhile. Also a decorator.

    Python has no switch for the mode, so PyTorch's is used where it is loaded. Otherwise the work is refused.
    """
    if not flushes_subnormals():
        yield
        return
    switch = getattr(sys.modules.get("torch"), "set_flush_denormal", lambda _: False)
    switch(False)
    if flushes_subnormals():
        raise ProvenetError(
            "this process flushes subnormal numbers to zero, so no bound would hold; a library that was compiled "
            "with -ffast-math can do that when it is imported. Run provenet in a process without it"
        )
    try:
        yield
    finally:
        switch(True)
