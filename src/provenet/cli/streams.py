"""Standard output and error as commands see them: no text steers the terminal, and no failed write goes unnoticed."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

# Control characters other than tabs and line ends, and the marks that reorder text.
_STEERING = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


class OutputLost(Exception):
    """Standard output took no more. This is no OSError, which a reader or Click would take for its own."""


def printable(text: str) -> str:
    r"""The text with what could steer a terminal spelled out.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Raises `OutputLost` if what the block prints on standard output does not arrive."""
    output, errors = _Guarded(sys.stdout, vital=True), _Guarded(sys.stderr, vital=False)
    with redirect_stdout(cast(TextIO, output)), redirect_stderr(cast(TextIO, errors)):
        yield
        output.flush()


def unguarded(stream: TextIO) -> TextIO:
    """The stream for a spinner, which does steer the terminal."""
    return stream.inner if isinstance(stream, _Guarded) else stream


class _Guarded:
    def __init__(self, inner: TextIO | None, vital: bool) -> None:
        # Python gives None for a stream that was closed before it started.
        self.inner: TextIO = io.StringIO() if inner is None else inner
        self._vital = vital
        self._failure: OSError | None = None
        # A column's name may hold letters that the terminal's encoding lacks.
        if isinstance(inner, io.TextIOWrapper):
            inner.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        with self._watching():
            self.inner.write(printable(text))
        return len(text)

    def writelines(self, lines: Iterator[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        with self._watching():
            self.inner.flush()

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # Click would write there, past the guard.
            raise AttributeError(name)
        return getattr(self.inner, name)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes again as it ends, and would report the same failure with a traceback.
            with suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self.inner.fileno())
            self._failure = error
        # Raised at every later write too, since a library may have swallowed the first.
        if self._vital and self._failure:
            raise OutputLost(self._failure.strerror or str(self._failure)) from self._failure
