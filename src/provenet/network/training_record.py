"""What a network remembers of its training, so that a later audit need not guess it."""

import base64
import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Four bits for each row, with half of all bits set, make a filter claim one other row in 16.
_PROBES = 4
_KEYED_CELLS = 2**20


@dataclass(frozen=True)
class RowFilter:
    """A Bloom filter (Bloom 1970) of rows: it claims every row that it was given, and about 1 in 16 of all others.

    It is coarse on purpose. A hash of each row would let anyone find the rows by trying candidates; here that leaves
    a sixteenth of the candidates. The rows are inputs and, `with_targets`, amounts, rounded to float32.

    >>> x = np.arange(2000.0)[:, None]
    >>> claimed = RowFilter.of(row_keys(x[:1000]), with_targets=False).claims(row_keys(x))
    >>> bool(claimed[:1000].all()), 40 < int(claimed[1000:].sum()) < 90
    (True, True)
    """

    bits: bytes = field(repr=False)
    with_targets: bool

    @classmethod
    def of(cls, keys: NDArray[np.uint64], *, with_targets: bool) -> "RowFilter":
        bits = np.zeros(8 * max(1, math.ceil(len(np.unique(keys[:, 0])) * _PROBES / math.log(2) / 8)), bool)
        bits[keys % np.uint64(len(bits))] = True
        return cls(np.packbits(bits).tobytes(), with_targets)

    def claims(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8))
        return np.asarray(bits[keys % np.uint64(len(bits))].all(axis=1))

    @property
    def false_share(self) -> float:
        """The chance that it claims a row which it was not given."""
        return float(np.unpackbits(np.frombuffer(self.bits, np.uint8)).mean() ** _PROBES)


@dataclass(frozen=True)
class TrainingRecord:
    """`train` fitted the network to `rows` distinct rows. Those of all its runs are in `fitted` and `held_out`.

    `classes` is None for amounts; a lone output is the logit of the second class. If the inputs were images of bytes,
    `pixels` holds the inputs that the bytes 0 and 255 stood for.
    """

    rows: int
    classes: tuple[str, ...] | None
    pixels: tuple[float, float] | None
    fitted: tuple[RowFilter, ...] = field(repr=False)
    held_out: tuple[RowFilter, ...] = field(repr=False)


def row_keys(x: NDArray[Any], y: NDArray[Any] | None = None) -> NDArray[np.uint64]:
    """For each row, the SHA-256 of its little-endian float32 values, as four little-endian numbers."""
    digests, step = bytearray(), max(1, _KEYED_CELLS // x.shape[1])
    for start in range(0, len(x), step):
        parts = [values[start : start + step] for values in (x, y) if values is not None]
        with np.errstate(over="ignore", under="ignore"):
            # Adding zero turns -0.0 into 0.0.
            rows = np.ascontiguousarray(np.hstack(parts).astype(np.float32) + np.float32(0), "<f4")
        digests += b"".join(hashlib.sha256(row.data).digest() for row in rows)
    return np.frombuffer(digests, "<u8").reshape(-1, _PROBES)


def training_to_json(record: TrainingRecord) -> dict[str, Any]:
    def written(filters: tuple[RowFilter, ...]) -> list[dict[str, Any]]:
        return [{"bits": base64.b64encode(each.bits).decode(), "with_targets": each.with_targets} for each in filters]

    plain = {"rows": record.rows, "classes": record.classes, "pixels": record.pixels}
    return plain | {"fitted": written(record.fitted), "held_out": written(record.held_out)}


def training_from_json(data: dict[str, Any]) -> TrainingRecord:
    """The inverse of `training_to_json`. Malformed data raises KeyError, TypeError or ValueError."""

    def read(key: str) -> tuple[RowFilter, ...]:
        filters = (RowFilter(base64.b64decode(e["bits"], validate=True), bool(e["with_targets"])) for e in data[key])
        return tuple(filters)

    classes = None if data["classes"] is None else tuple(map(str, data["classes"]))
    pixels = None
    if data["pixels"] is not None:
        low, high = map(float, data["pixels"])
        pixels = low, high
    record = TrainingRecord(int(data["rows"]), classes, pixels, read("fitted"), read("held_out"))
    sound = record.rows > 0 and all(each.bits for each in (*record.fitted, *record.held_out))
    if not sound or (classes is not None and len(classes) < 2) or (pixels and not 0 < pixels[1] - pixels[0] < math.inf):
        raise ValueError("a record of training has rows, no empty filter, two classes or more, and rising pixels")
    return record
