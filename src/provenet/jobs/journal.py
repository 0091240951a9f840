"""The results of an unfinished run, each under a fingerprint of all that it depends on.

The file has a heading, then a line of JSON for each result, behind its checksum. It is never anything but data.
"""

import errno
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from types import TracebackType
from typing import Any

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.warn import warn
from provenet.jobs.worker import VERSION

_HEADING = b"provenet: the results of an unfinished run, which the same command resumes (version 1)\n"


def fingerprint(*parts: Any) -> str:
    """The parts are bytes, or what JSON can hold. Another version of provenet has other fingerprints."""
    digest = hashlib.sha256()
    for part in (VERSION, *parts):
        content = part if isinstance(part, bytes) else json.dumps(part).encode()
        digest.update(b"%d:" % len(content))
        digest.update(content)
    return digest.hexdigest()


def tell_of_resuming(reused: int, total: int, *, stale: bool) -> None:
    if reused:
        warn(f"resuming an unfinished run: {reused:,} of {total:,} results are reused (`fresh=True` would start anew)")
    if stale:
        which = "the other results of that run" if reused else "the results of an unfinished run"
        warn(f"{which} are not reused, since their inputs or options changed")


def set_aside(path: Path) -> None:
    """Keep a file that is about to be replaced under a name of its own, and say so."""
    real = Path(os.path.realpath(path)) if path.is_symlink() else path
    names = (real.with_name(f"{real.stem}.old{number}{real.suffix}") for number in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    with writing(path):
        real.rename(kept)
    warn(f"{path} was there already, and is kept as {kept}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileFormatError(f"cannot write {path}: {error.strerror or error}") from error


class Journal:
    """Open, and locked against a second run, until the block ends. An empty one is then removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[str, tuple[str, Any]] = {}
        with writing(path), ExitStack() as held:
            held.enter_context(_locked(path))
            if path.exists():
                with path.open("rb") as stream:
                    ours = _HEADING.startswith(stream.read(len(_HEADING)))
                if not ours:
                    set_aside(path)
            self._file = held.enter_context(path.open("a+b"))
            self._read()
            self._held = held.pop_all()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with writing(self.path), self._held:
            self._file.close()
            if not self._entries:
                self.path.unlink(missing_ok=True)

    def get(self, key: str) -> Any:
        return self._entries.get(key, ("", None))[1]

    def count(self, among: Callable[[str], bool] = lambda subject: True) -> int:
        return sum(among(subject) for subject, _ in self._entries.values())

    def add(self, key: str, value: Any, subject: str = "") -> None:
        """`subject` tells apart the results of runs that share a folder."""
        self._entries[key] = subject, value
        self._write(_line(key, subject, value))

    def forget(self, among: Callable[[str], bool] = lambda subject: True) -> None:
        """Drop the results of a run that is finished, or that starts afresh."""
        self._entries = {key: entry for key, entry in self._entries.items() if not among(entry[0])}
        with writing(self.path):
            self._file.truncate(len(_HEADING))
        self._write(b"".join(_line(key, *entry) for key, entry in self._entries.items()))

    def _read(self) -> None:
        self._file.seek(0)
        end = 0
        for line in self._file:
            if not line.endswith(b"\n"):
                break  # the run was killed while it wrote this
            end += len(line)
            checksum, _, text = line[:-1].partition(b" ")
            if checksum == b"%08x" % zlib.crc32(text) and text:
                key, subject, value = json.loads(text)
                self._entries[key] = subject, value
        self._file.truncate(end)
        if not end:
            self._write(_HEADING)

    def _write(self, content: bytes) -> None:
        with writing(self.path):
            self._file.write(content)
            self._file.flush()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # The lock ends with its process, and a generator that holds it may be closed on another thread.
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise ProvenetError(f"another run is writing {path}; wait for it, or choose another output file") from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # some network file systems have no locks
            raise
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file, and there filelock does it.
            os.unlink(lock.lock_file)
        lock.release()


def _line(key: str, subject: str, value: Any) -> bytes:
    text = json.dumps([key, subject, value]).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)
