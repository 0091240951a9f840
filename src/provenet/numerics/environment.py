"""The two settings outside our arguments on which arithmetic depends: Arb's precision, and flush-to-zero."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

from provenet.core.errors import ProvenetError

_BITS, _SERIES_TERMS = 160, 16

_lock = threading.Lock()
_users = 0
_callers_setting = ctx.prec, ctx.cap


@contextmanager
def proof_arithmetic() -> Iterator[None]:
    """Both settings as proofs need them. Every public function that proves something is decorated with this."""
    with gradual_underflow(), working_precision():
        yield


@contextmanager
def working_precision() -> Iterator[None]:
    """Arb's precision decides how tight an enclosure is, never whether it holds.

    It is one setting for all threads, so the first to enter saves the caller's, and only the last to leave restores it.
    """
    global _users, _callers_setting
    with _lock:
        if not _users:
            _callers_setting = ctx.prec, ctx.cap
        _users += 1
        ctx.prec, ctx.cap = _BITS, _SERIES_TERMS
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                ctx.prec, ctx.cap = _callers_setting


@contextmanager
def more_precision() -> Iterator[None]:
    """For a short calculation that cancels. Another thread may gain or undo it, which changes only tightness."""
    with working_precision():
        before, ctx.prec = ctx.prec, 3 * _BITS
        try:
            yield
        finally:
            ctx.prec = before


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
