"""How the search is compiled. Its functions allocate nothing: they raise `OutOfRoom` and are called again."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from provenet.core.progress import Progress
from provenet.numerics.jit import ON_COMPILING, cached, inner, load_numba, with_numba

# Without reference counts, handing on a tuple of arrays costs nothing and an exception leaks nothing.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}

# For a function that only the search calls.
compiled = inner(**_OPTIONS)
# The same, for sums whose error bound holds in any order and with fused products.
vectorised = inner(fastmath={"reassoc", "contract"}, **_OPTIONS)


class OutOfRoom(Exception):
    """The array named by the argument is full. The step that found this has changed nothing that matters."""


def short_loops() -> None:
    """Tells LLVM not to unroll or vectorise the function that calls it, which would slow it and its compilation."""


@with_numba
def _teach_short_loops(numba: Any) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    numba.extending.type_callable(short_loops)(lambda context: lambda: numba.types.none)
    numba.extending.lower_builtin(short_loops)(generate)


def entry_point(function: Callable[..., None], arguments: tuple[Any, ...], progress: Progress) -> Callable[..., None]:
    """Compile a function for Python to call with arguments like these, or load it from Numba's cache."""
    signature = tuple(map(load_numba().typeof, arguments))
    ON_COMPILING.append(announce := lambda: progress("Compiling the search for regions, which is done once"))
    try:
        return cached(signature, no_cfunc_wrapper=True, **_OPTIONS)(function)
    finally:
        ON_COMPILING.remove(announce)


def source_digest() -> str:
    """Numba watches only the file of an entry point. One that holds this in its closure is renewed with any of them."""
    digest = hashlib.sha256()
    for name in ("jit", "digits", "program", "workspace", "forms", "vertices", "splitting", "output", "kernel"):
        path = Path(__file__).with_name(f"{name}.py")
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()
