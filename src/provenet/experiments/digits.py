"""MNIST (LeCun, Cortes and Burges), from the user's folder or from a public mirror."""

import hashlib
import os
import struct
import sys
import zlib
from http.client import HTTPException
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple
from urllib.request import urlopen

from numpy.typing import NDArray

from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.progress import Progress
from provenet.experiments.experiment import Digits
from provenet.formats.tables.idx import read_idx


class _File(NamedTuple):
    """`sha256` is that of the content without gzip, since copies are compressed in different ways."""

    name: str
    shape: tuple[int, ...]
    sha256: str


_FILES = (
    _File(
        "train-images-idx3-ubyte", (60000, 28, 28), "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"
    ),
    _File("train-labels-idx1-ubyte", (60000,), "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"),
    _File(
        "t10k-images-idx3-ubyte", (10000, 28, 28), "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"
    ),
    _File("t10k-labels-idx1-ubyte", (10000,), "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"),
)
# Those of torchvision. The checksum makes plain HTTP safe.
_MIRRORS = ("https://ossci-datasets.s3.amazonaws.com/mnist/", "http://yann.lecun.com/exdb/mnist/")
_SUBFOLDERS = ("", "raw", "MNIST/raw")
_SILENT_SECONDS, _FILE_SECONDS = 30.0, 1800.0
# The largest file has 47,040,016 bytes without gzip.
_MOST_BYTES = 50_000_000
_PIECE = 2**16


def read_digits(folder: Path | None, download: bool, progress: Progress) -> Digits:
    """The 60,000 + 10,000 images in `folder`, by default the user's cache. With `download`, missing files are fetched.

    A file that is there is never replaced, and one that is not MNIST's is refused.
    """
    folder = _cache_folder() if folder is None else folder.expanduser()
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise FileFormatError(f"{folder} is not a folder; `data=` takes the folder that holds MNIST's four IDX files")
    paths = {file: _find(folder, file) for file in _FILES}
    missing = [file.name for file, path in paths.items() if path is None]
    if missing and not download:
        lack = f"{folder} lacks {', '.join(missing)}" if os.path.isdir(folder) else f"there is no folder {folder}"
        cure = "give the folder of MNIST's IDX files, with or without gzip, or add `download=True`"
        raise FileFormatError(f"{lack}; {cure}")
    arrays = {file: _read(path, file, progress) for file, path in paths.items() if path is not None}
    for file in _FILES:
        if file not in arrays:
            arrays[file] = _read(_download(folder, file, progress), file, progress)
    return Digits(*(arrays[file] for file in _FILES))


def _cache_folder() -> Path:
    variable, usual = {"win32": ("LOCALAPPDATA", "AppData/Local"), "darwin": ("XDG_CACHE_HOME", "Library/Caches")}.get(
        sys.platform, ("XDG_CACHE_HOME", ".cache")
    )
    try:
        return Path(os.environ.get(variable) or Path.home() / usual) / "provenet" / "mnist"
    except RuntimeError as error:
        raise ProvenetError("there is no home folder to keep MNIST in; name one with `data=`") from error


def _find(folder: Path, file: _File) -> Path | None:
    spellings = (file.name, file.name.replace("-idx", ".idx"))
    places = (folder / inner / (name + end) for inner in _SUBFOLDERS for name in spellings for end in ("", ".gz"))
    return next(filter(os.path.isfile, places), None)


def _read(path: Path, file: _File, progress: Progress) -> NDArray[Any]:
    progress(f"Reading {path.name}")
    array = read_idx(path)
    if array.shape != file.shape or array.dtype != "u1":
        raise FileFormatError(
            f"{path} is not MNIST's: it holds {array.dtype} of shape {array.shape}, not uint8 of shape {file.shape}"
        )
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    if hashlib.sha256(header + array.tobytes()).hexdigest() != file.sha256:
        raise FileFormatError(
            f"{path} is not MNIST's: the shape is right, but not the SHA-256 checksum. It is damaged, or from another "
            "data set with the same file names, such as Fashion-MNIST"
        )
    return array


def _download(folder: Path, file: _File, progress: Progress) -> Path:
    path, reasons = folder / f"{file.name}.gz", []
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileFormatError(f"cannot make the folder {folder}: {error.strerror or error}") from error
    require_writable(path)
    for mirror in _MIRRORS:
        try:
            content = _fetch(mirror + path.name, file, progress)
        except (OSError, HTTPException, zlib.error) as error:
            reasons.append(f"{mirror}: {getattr(error, 'reason', error)}")
        else:
            with replacing(path) as scratch:
                scratch.write_bytes(content)
            return path
    raise ProvenetError(
        f"cannot download {path.name} ({'; '.join(reasons)}). If this machine is offline, copy MNIST's four IDX files "
        "to a folder and name it with `data=`"
    )


def _fetch(address: str, file: _File, progress: Progress) -> bytes:
    """The compressed file, once its checksum is known to be right."""
    content, end = bytearray(), monotonic() + _FILE_SECONDS
    progress(f"Downloading {file.name}")
    with urlopen(address, timeout=_SILENT_SECONDS) as response:
        total = f" of {response.length / 1e6:.1f}" if response.length else ""
        while len(content) < _MOST_BYTES and (piece := response.read1(_PIECE)):
            content += piece
            progress(f"Downloading {file.name}: {len(content) / 1e6:.1f}{total} MB")
            if monotonic() > end:
                raise TimeoutError(f"not done after {_FILE_SECONDS:g} seconds")
    if not content.startswith(b"\x1f\x8b"):
        raise OSError("the answer is not a gzip file")
    gzip = zlib.decompressobj(wbits=31)
    digest = hashlib.sha256(gzip.decompress(content, _MOST_BYTES)).hexdigest()
    if not gzip.eof or gzip.unused_data:
        raise OSError("the file is cut short or too long")
    if digest != file.sha256:
        raise OSError("the file has the wrong SHA-256 checksum")
    return bytes(content)
