"""Settings of a worker's whole process that hold while jobs run in it: BLAS's threads, and malloc's hold on memory."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# The numbers of mallopt's parameters in glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_FIRST_MMAP_THRESHOLD, _HIGHEST_MMAP_THRESHOLD = 128 << 10, 32 << 20

_LOCK = threading.Lock()
_undo = ExitStack()
_running = 0


@contextmanager
def set_for_a_job(threads: int) -> Iterator[None]:
    """The first job in the process makes the settings, and the last one takes them back."""
    global _running
    with _LOCK:
        if not _running:
            _limit_blas(threads)
            _keep_freed_memory()
        _running += 1
    try:
        yield
    finally:
        with _LOCK:
            _running -= 1
            if not _running:
                _undo.close()


def _limit_blas(threads: int) -> None:
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        _undo.callback(library.set_num_threads, library.num_threads)
        library.set_num_threads(min(library.num_threads, threads))


def _keep_freed_memory() -> None:
    """Dask starts its workers with MALLOC_TRIM_THRESHOLD_, under which each array of over 128 kB gets new pages.

    That adds two thirds to the time of a search. A job gets the thresholds to which glibc would rise on its own.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdecimal() or "MALLOC_MMAP_THRESHOLD_" in os.environ or platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    _undo.callback(libc.malloc_trim, ctypes.c_size_t(0))
    _undo.callback(libc.mallopt, _MMAP_THRESHOLD, _FIRST_MMAP_THRESHOLD)
    _undo.callback(libc.mallopt, _TRIM_THRESHOLD, min(int(trim), 2**31 - 1))
    libc.mallopt(_MMAP_THRESHOLD, _HIGHEST_MMAP_THRESHOLD)
    libc.mallopt(_TRIM_THRESHOLD, 2 * _HIGHEST_MMAP_THRESHOLD)
