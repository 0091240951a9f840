"""How the search is compiled. Its functions allocate nothing: they raise `OutOfRoom` and are called again."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import intrinsic, register_jitable

from provenet.core.progress import Progress
from provenet.numerics.jit import cached

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without reference counts, handing on a tuple of arrays costs nothing and an exception leaks nothing.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class OutOfRoom(Exception):
    """The array named by the argument is full. The step that found this has changed nothing that matters."""


def compiled(function: _Function) -> _Function:
    """Compile a function that only compiled code calls."""
    return register_jitable(**_OPTIONS)(function)


def vectorised(function: _Function) -> _Function:
    """The same, for sums whose error bound holds in any order and with fused products."""
    return register_jitable(fastmath={"reassoc", "contract"}, **_OPTIONS)(function)


@intrinsic
def _small_code(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return numba.types.none(), generate


# Tells LLVM not to unroll or vectorise the function that calls it, which would slow both it and its compilation.
short_loops: Callable[[], None] = (lambda: None) if numba.config.DISABLE_JIT else _small_code


def entry_point(function: _Function, arguments: tuple[Any, ...], progress: Progress) -> _Function:
    """Compile a function for Python to call with arguments like these, or load it from Numba's cache."""
    signature = tuple(map(numba.typeof, arguments))
    with event.install_listener("numba:compile", _Announcer(progress)):
        return cached(signature, **_OPTIONS)(function)


class _Announcer(event.Listener):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_start(self, _: Any) -> None:
        self._progress("Compiling the search for regions, which is done once")

    on_end = on_start


def source_digest() -> str:
    """Numba watches only the file of an entry point. One that holds this in its closure is renewed with any of them."""
    digest = hashlib.sha256()
    for name in ("jit", "digits", "program", "workspace", "forms", "vertices", "splitting", "output", "kernel"):
        path = Path(__file__).with_name(f"{name}.py")
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()
