"""The process around a command: signals, warnings, and the translation of failures into messages and exit statuses.

Little is imported before `main` starts, so that an early Ctrl-C finds it ready.
"""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from provenet.cli.flags import with_flags
from provenet.cli.streams import OutputLost, guarded_streams, printable
from provenet.core.errors import ProvenetError, ProvenetWarning, Terminated
from provenet.numerics import jit

INTERRUPTED = 130
_BAD_INPUT, _CLOSED_PIPE = 2, 141
# The others resume, or write a network that must be the library's to the last bit.
_ONE_JOB = ("audit", "bounds", "check", "eval", "export", "prove", "regions", "verify")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if argv is None:
        _start_quickly()
        _put_off_compiling(sys.argv[1:])
    received: list[int] = []
    try:
        with _signals_as_exceptions(received), guarded_streams(), _plain_warnings():
            status = _run(sys.argv[1:] if argv is None else argv)
    except OutputLost as lost:
        if isinstance(lost.__cause__, BrokenPipeError):
            return _CLOSED_PIPE
        return _refuse(f"cannot write to standard output: {lost}")
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception:
        # A library that is interrupted while it loads may raise anything.
        if not received:
            raise
        status = INTERRUPTED
    return 128 + received[-1] if received and status == INTERRUPTED else status


def _start_quickly() -> None:
    """Settings for a process that is ours. Each saves about a tenth of a small job's time."""
    # Imports make many objects and little garbage, so collect seldom, and not at the exit.
    gc.freeze()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads spin for 2^28 cycles, also when it has just been loaded, and slow the imports beside them.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")


def _put_off_compiling(arguments: Sequence[str]) -> None:
    def announce() -> None:
        jit.ON_COMPILING.remove(announce)
        with suppress(OSError):
            print("Compiling the loops for a job of this size, which is done once.", file=sys.stderr)

    jit.Allowance.one_job = any(name in arguments[:1] for name in _ONE_JOB)
    if sys.stderr is not None and sys.stderr.isatty():
        jit.ON_COMPILING.append(announce)


def _run(arguments: Sequence[str]) -> int:
    from provenet.cli.app import run

    try:
        run(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    except ProvenetError as error:
        return _refuse(with_flags(str(error)))
    except MemoryError:
        return _refuse("there is not enough memory for this job")
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    return 0


def _refuse(message: str) -> int:
    with suppress(OSError):
        print(f"error: {message}", file=sys.stderr)
    return _BAD_INPUT


@contextmanager
def _signals_as_exceptions(received: list[int]) -> Iterator[None]:
    """Let a request to end unwind the program as Ctrl-C does, so that work is saved and scratch files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else Terminated

    def raise_again(ignored: Any) -> None:
        # Python drops an exception in a finaliser or in a callback from C, of which Numba's compiler has many.
        if received and isinstance(ignored.exc_value, KeyboardInterrupt):
            timer = threading.Timer(0.02, signal.raise_signal, [received[-1]])
            timer.daemon = True
            timer.start()
        else:
            report_ignored(ignored)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays so.
    heard = [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, interrupt) for number in heard}
    report_ignored, sys.unraisablehook = sys.unraisablehook, raise_again
    try:
        yield
    finally:
        sys.unraisablehook = report_ignored
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, ProvenetWarning):
            print(f"warning: {printable(with_flags(str(message)))}", file=sys.stderr)
        else:
            show_others(message, category, *args, **kwargs)

    show_others = warnings.showwarning
    with warnings.catch_warnings():
        warnings.simplefilter("always", ProvenetWarning)
        warnings.showwarning = show
        yield
