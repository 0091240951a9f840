"""The refusals that every reader shares: a missing file, a folder, an empty file, damaged gzip data."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError, ProvenetError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse a path that holds nothing to read, and word the block's operating-system errors for the user."""
    if os.path.isdir(path):
        raise FileFormatError(f"cannot read {path}: it is a folder")
    try:
        if path.stat().st_size == 0 and path.is_file():
            raise FileFormatError(f"cannot read {path}: it is empty")
        yield
    except FileNotFoundError as error:
        raise FileFormatError(f"cannot read {path}: there is no such file") from error
    except OSError as error:
        raise FileFormatError(f"cannot read {path}: {error.strerror or error}") from error


@contextmanager
def naming(context: str) -> Iterator[None]:
    """Put the file's name before a refusal. A weight that `Network` refuses is here a fault of the file."""
    try:
        yield
    except LimitError as error:
        raise LimitError(f"{context}: {error}") from error
    except ProvenetError as error:
        raise FileFormatError(f"{context}: {error}") from error


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def present(path: Path) -> Path:
    """The path, or if nothing is there, its gzipped twin, as lists of benchmarks name the unpacked files."""
    twin = Path(f"{path}.gz")
    return twin if not os.path.lexists(path) and os.path.isfile(twin) else path


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, through gzip if its name ends in .gz. The caller limits how much it reads."""
    try:
        with gzip.open(path) if is_packed(path) else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileFormatError(f"its gzip data is cut short or damaged ({error})") from error


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """A model file unpacked, for the readers that need a plain one."""
    if not is_packed(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with unpacked(path) as packed, (plain := Path(folder, path.stem)).open("wb") as copy:
            while piece := packed.read(2**22):
                if copy.tell() + len(piece) > limits.UNPACKED_MODEL_BYTES:
                    raise LimitError("unpacked, it is larger than the limit of 2 GiB; unpack it yourself")
                copy.write(piece)
        yield plain
