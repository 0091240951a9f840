"""A ReLU network as NumPy arrays W0, b0, W1, b1, ... in one .npz file."""

import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.formats.stored import StoredModel
from provenet.network import Network
from provenet.network.calculus.matrices import require_within_limits

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, SyntaxError, tokenize.TokenError)


def read_npz(path: Path) -> StoredModel:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            names = [f"{part}{index}.npy" for index in range(max(1, len(members) // 2)) for part in "Wb"]
            # Any other array might say something about the network, such as its activation.
            if sorted(members) != sorted(names):
                found = ", ".join(member.removesuffix(".npy") for member in members[:8]) or "nothing"
                raise FileFormatError(f"it must hold the arrays W0, b0, W1, b1, ... and no others, but has {found}")
            require_within_limits(sum(_declared_size(archive, name) for name in names))
            arrays = [_array(archive, name) for name in names]
    except ProvenetError:
        raise
    except _DAMAGE as error:
        raise FileFormatError("it is cut short, or not an .npz file") from error
    return StoredModel(Network.from_arrays(zip(arrays[::2], arrays[1::2], strict=True)), hash_matches=True)


def _declared_size(archive: zipfile.ZipFile, name: str) -> int:
    with archive.open(name) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.kind not in "biuf" or dtype.itemsize > np.dtype(np.float64).itemsize:
        raise FileFormatError(f"{name.removesuffix('.npy')} must hold real numbers of up to 64 bits, not {dtype.name}")
    return abs(math.prod(shape))


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as file:
        return npy.read_array(file, allow_pickle=False)
