"""Numba's compilation, with the result kept on disk wherever that is possible. Importing this loads Numba."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from provenet.core.clock import CLOCK

_UNUSABLE = (OSError, EOFError, pickle.UnpicklingError)


def cached(signature: Any = None, **options: Any) -> Callable[[Any], Any]:
    """`numba.njit` for a function that Python calls, without the GIL. With a signature it compiles at once.

    Numba keeps the code in the first writable of NUMBA_CACHE_DIR, the package and the user's cache folder.
    """

    def decorate(function: Any) -> Any:
        if numba.config.DISABLE_JIT:
            return function
        dispatcher = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # No folder is writable.
            dispatcher._cache = _OptionalCache(function)
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    return decorate


class _StopTheClock(event.Listener):
    def on_start(self, _: event.Event) -> None:
        CLOCK.pause()

    def on_end(self, _: event.Event) -> None:
        CLOCK.resume()


# Numba holds this lock while it compiles, and while it loads what it compiled earlier.
event.register("numba:compiler_lock", _StopTheClock())


class _OptionalCache(FunctionCache):
    """With `cache=True`, a damaged file or a full disk would end the program. Here it costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except _UNUSABLE:
            self._forget()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except _UNUSABLE:
            # The index is written first, and might now name the code of an older version.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()
