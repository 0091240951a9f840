"""Numba's compilation, with the result kept on disk wherever that is possible. Importing this loads Numba."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial, update_wrapper
from typing import Any

import numba
from numba.core import event
from numba.extending import typeof_impl

from provenet.core.clock import CLOCK

_UNUSABLE_CACHE = (OSError, EOFError, pickle.UnpicklingError)


def cached(signature: Any = None, **options: Any) -> Callable[[Any], Any]:
    """`numba.njit` for a function that Python calls, without the GIL. With a signature it compiles at once.

    Numba keeps the code in the first writable of NUMBA_CACHE_DIR, the package and the user's cache folder.
    """

    def decorate(function: Any) -> Any:
        if numba.config.DISABLE_JIT:
            return function
        compiled = _Cached(function, options)
        if signature is not None:
            compiled.attempt(lambda dispatcher: dispatcher.compile(signature))
            compiled.dispatcher.disable_compile()
        return compiled

    return decorate


class _Cached:
    """With `cache=True` alone, a read-only install, a damaged file or a full disk would end the program."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._njit = partial(numba.njit, function, nogil=True, **options)
        self.dispatcher = self.uncached = self._njit()
        with suppress(RuntimeError):  # No folder is writable.
            self.dispatcher = self._njit(cache=True)

    def __call__(self, *arguments: Any) -> Any:
        return self.attempt(lambda dispatcher: dispatcher(*arguments))

    def attempt(self, action: Callable[[Any], Any]) -> Any:
        """A failure of the cache comes before the function runs, so trying again repeats none of its work."""
        for _ in range(2):
            try:
                return action(self.dispatcher)
            except _UNUSABLE_CACHE:
                # This empties the index, which after a failed write might name the code of an older version.
                with suppress(OSError, RuntimeError):
                    self._njit(cache=True).recompile()
        self.dispatcher = self.uncached
        return action(self.dispatcher)


@typeof_impl.register(_Cached)
def _as_seen_by_compiled_code(function: _Cached, context: Any) -> Any:
    """It becomes part of its caller's code, and is cached with that."""
    return numba.typeof(function.uncached)


class _StopTheClock(event.Listener):
    def on_start(self, _: event.Event) -> None:
        CLOCK.pause()

    def on_end(self, _: event.Event) -> None:
        CLOCK.resume()


# Numba holds this lock while it compiles, and while it loads what it compiled earlier.
event.register("numba:compiler_lock", _StopTheClock())
