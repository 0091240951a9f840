"""Numba's compilation: put off until the work repays it, and kept on disk wherever that is possible.

Importing this loads neither Numba nor NumPy.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from threading import Lock
from typing import Any, TypeVar

from provenet.core.clock import CLOCK

_Function = TypeVar("_Function", bound=Callable[..., Any])

_UNUSABLE_CACHE = (OSError, EOFError, pickle.UnpicklingError)

# Each is called whenever Numba starts to compile something that it did not find on disk.
ON_COMPILING: list[Callable[[], None]] = []


class Allowance:
    """The seconds of work that a family of loops may do uncompiled, which is about what loading Numba would cost.

    Work is estimated from sizes and never timed, so the same job always makes the same choice. Unless both forms give
    the `same_bits`, nothing is allowed outside a process of `one_job`, where no earlier job can have had a say.
    """

    one_job = False

    def __init__(self, seconds: float, *, same_bits: bool = False) -> None:
        self.seconds, self._same_bits = seconds, same_bits

    def covers(self, seconds: float) -> bool:
        """Spend so much. Once it has said no it always does."""
        if self.seconds <= 0 or not (self._same_bits or self.one_job):
            return False
        self.seconds -= float(seconds)
        return self.seconds > 0


def cached(signature: Any = None, *, plain: Callable[..., bool] | None = None, **options: Any) -> Callable[[Any], Any]:
    """`numba.njit` for a function that Python calls, without the GIL. With a signature it compiles at once.

    `plain` gets the arguments of each call, and says whether to run it uncompiled. Numba keeps the code in the first
    writable of NUMBA_CACHE_DIR, the package and the user's cache folder.
    """

    def decorate(function: Any) -> Any:
        compiled = _Cached(function, plain, options)
        if signature is not None and can_compile():
            compiled.attempt(lambda dispatcher: dispatcher.compile(signature))
            compiled.dispatcher.disable_compile()
        return compiled

    return decorate


def inner(**options: Any) -> Callable[[_Function], _Function]:
    """For a function that loops call. It becomes part of a compiled caller, and stays as it is for Python."""

    def decorate(function: _Function) -> _Function:
        with_numba(lambda numba: numba.extending.register_jitable(no_cfunc_wrapper=True, **options)(function))
        return function

    return decorate


def uncompiled(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run a loop in Python. NumPy's scalars overflow and divide by zero as compiled code does, but would warn."""
    import numpy as np

    with np.errstate(all="ignore"):
        return function(*arguments)


def can_compile() -> bool:
    return not load_numba().config.DISABLE_JIT


class _Cached:
    """With `cache=True` alone, a read-only install, a damaged file or a full disk would end the program."""

    def __init__(self, function: Any, plain: Callable[..., bool] | None, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function, self._plain, self._options = function, plain, options

    def __call__(self, *arguments: Any) -> Any:
        if self._plain is not None and self._plain(*arguments):
            return uncompiled(self._function, *arguments)
        return self.attempt(lambda dispatcher: dispatcher(*arguments))

    @cached_property
    def dispatcher(self) -> Any:
        if not can_compile():
            return partial(uncompiled, self._function)
        try:
            return self._njit(cache=True)
        except RuntimeError:  # No folder is writable.
            return self._njit()

    def attempt(self, action: Callable[[Any], Any]) -> Any:
        """A failure of the cache comes before the function runs, so trying again repeats none of its work."""
        dispatcher = self.dispatcher
        for _ in range(2):
            try:
                return action(dispatcher)
            except _UNUSABLE_CACHE:
                # This empties the index, which after a failed write might name the code of an older version.
                with suppress(OSError, RuntimeError):
                    self._njit(cache=True).recompile()
        self.dispatcher = self._njit()
        return action(self.dispatcher)

    def _njit(self, cache: bool = False) -> Any:
        return load_numba().njit(self._function, nogil=True, cache=cache, **self._options)


def with_numba(prepare: Callable[[Any], object]) -> None:
    """Have `prepare` called with Numba before anything more is compiled."""
    _waiting.append(prepare)


def load_numba() -> Any:
    """Numba, which has been told of all that `with_numba` was given. Time limits leave out the loading."""
    CLOCK.pause()
    try:
        import numba.extending

        with _preparing:
            while _waiting:
                _waiting[0](numba)
                del _waiting[0]
        return numba
    finally:
        CLOCK.resume()


def _listen(numba: Any) -> None:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, happening: Any) -> None:
            if happening.kind == "numba:compiler_lock":
                CLOCK.pause()
            else:
                for tell in ON_COMPILING.copy():
                    tell()

        def on_end(self, happening: Any) -> None:
            if happening.kind == "numba:compiler_lock":
                CLOCK.resume()

    # Numba holds this lock while it compiles, and while it loads what it compiled earlier.
    event.register("numba:compiler_lock", Listener())
    event.register("numba:compile", Listener())


_waiting: list[Callable[[Any], object]] = [_listen]
_preparing = Lock()
