"""Files that appear whole or not at all, and never in place of an input or of a protected file."""

import os
import secrets
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from provenet.core.errors import FileFormatError

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def require_writable(path: Path) -> None:
    """Refuse a path that cannot take a file, before long work is spent on its content."""
    old = _status(path)
    if old is not None:
        if stat.S_ISDIR(old.st_mode):
            raise FileFormatError(f"cannot write {path}: it is a folder")
        # Renaming would get past the protection, and so would the superuser.
        if not old.st_mode & _WRITE_BITS or not os.access(path, os.W_OK):
            raise FileFormatError(f"cannot write {path}: it is write-protected")
        if not stat.S_ISREG(old.st_mode):
            return
    folder = Path(os.path.realpath(path)).parent if os.path.islink(path) else path.parent
    if not os.path.isdir(folder):
        raise FileFormatError(f"cannot write {path}: the folder {folder} does not exist")
    if not os.access(folder, os.W_OK):
        raise FileFormatError(f"cannot write {path}: the folder {folder} is read-only")


def require_ordinary(path: Path) -> None:
    """Writable, and no device or pipe."""
    require_writable(path)
    if path.exists() and not path.is_file():
        raise FileFormatError(f"cannot write {path}: it is not an ordinary file")


def require_apart(outputs: Iterable[object], inputs: Iterable[object]) -> None:
    """Refuse an output that is one of the inputs or another output, under any name. What is no path is passed over."""
    read = {_identity(path): path for path in _paths(inputs) if os.path.isfile(path)}
    written: set[object] = set()
    for path in _paths(outputs):
        if os.path.exists(path) and not os.path.isfile(path):
            continue
        identity = _identity(path)
        if identity in read:
            raise FileFormatError(
                f"cannot write {path}: it would replace the input {read[identity]}; choose another name"
            )
        if identity in written:
            raise FileFormatError(f"cannot write {path}: two outputs would go to this file; choose another name")
        written.add(identity)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block ends without an error.

    The new file has the old one's mode and, where that is allowed, its owner. A device or a pipe is written directly.
    """
    require_writable(path)
    old = _status(path)
    try:
        if old is not None and not stat.S_ISREG(old.st_mode):
            yield path
            return
        target = Path(os.path.realpath(path))
        with _scratch_file(target.with_name(f".{secrets.token_hex(8)}{path.suffix[:20]}"), old) as scratch:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if old is not None:
                _copy_permissions(old, scratch)
            scratch.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def _scratch_file(path: Path, old: os.stat_result | None) -> Iterator[Path]:
    """An empty file that is gone after the block, even if SIGTERM ends a program that has no handler for it."""

    def remove_and_end(number: int, frame: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    unhandled = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    guarded = unhandled and threading.current_thread() is threading.main_thread()
    if guarded:
        signal.signal(signal.SIGTERM, remove_and_end)
    try:
        # What replaces a private file must not be readable while it is written.
        path.touch(0o666 if old is None else 0o600, exist_ok=False)
        yield path
    finally:
        path.unlink(missing_ok=True)
        if guarded:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
        if path.stat().st_gid != old.st_gid:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # Another group gets no more than everyone.
    with suppress(PermissionError):  # Some file systems have no modes.
        path.chmod(mode)


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> FileFormatError:
    return FileFormatError(f"cannot write {path}: {error.strerror or error}")


def _paths(things: Iterable[object]) -> list[str]:
    return [os.fspath(thing) for thing in things if isinstance(thing, str | os.PathLike)]


def _identity(path: str) -> object:
    if os.path.exists(path):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))
