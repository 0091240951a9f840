"""What a network remembers of its training, so that a later audit need not guess it."""

import base64
import hashlib
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KEYED_CELLS = 2**20
_KEY_WORDS = 4
# The walls of a grid's cells keep away from round numbers, where data lie.
_GRID_OFFSET = 0.381966


@dataclass(frozen=True)
class RowKey:
    """How a row is known: by its inputs but the `skipped` ones and, `with_targets`, its amounts, all as float32.

    With a `grid`, only the cell counts in which the row lies. The cells' side in column k is 2^grid[k].
    """

    with_targets: bool
    skipped: tuple[int, ...] = field(default=(), repr=False)
    grid: tuple[int, ...] = field(default=(), repr=False)

    def values(self, x: NDArray[Any], y: NDArray[Any]) -> Iterator[NDArray[np.float32]]:
        """What is known of the rows, for some of them at a time."""
        step, most = max(1, _KEYED_CELLS // x.shape[1]), np.finfo(np.float32).max
        for start in range(0, len(x), step):
            part = slice(start, start + step)
            rows = np.delete(x[part], self.skipped, axis=1) if self.skipped else x[part]
            with np.errstate(over="ignore", under="ignore"):
                rows = (np.hstack([rows, y[part]]) if self.with_targets else rows).astype(np.float32)
                if self.grid:
                    sides = np.exp2(np.resize(np.array(self.grid, np.float64), rows.shape[1]))
                    rows = np.floor(rows / sides + _GRID_OFFSET).astype(np.float32)
            # Adding zero turns -0.0 into 0.0.
            yield np.ascontiguousarray(np.clip(rows, -most, most) + np.float32(0), "<f4")

    def of(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.uint64]:
        """For each row, the SHA-256 of its little-endian values, as four little-endian numbers."""
        digests = b"".join(hashlib.sha256(row.data).digest() for rows in self.values(x, y) for row in rows)
        return np.frombuffer(digests, "<u8").reshape(-1, _KEY_WORDS)


@dataclass(frozen=True)
class RowFilter:
    """A Bloom filter (Bloom 1970) of rows: it claims every row that it was given, and 1 in 2^probes of all others.

    It is weak on purpose. A hash of each row would let anyone find the rows by trying candidates.

    >>> x, key = np.arange(2000.0)[:, None], RowKey(with_targets=False)
    >>> claimed = RowFilter.of(key, key.of(x, x)[:1000], probes=4).claims(key.of(x, x))
    >>> bool(claimed[:1000].all()), 40 < int(claimed[1000:].sum()) < 90
    (True, True)
    """

    key: RowKey
    probes: int
    bits: bytes = field(repr=False)

    @classmethod
    def of(cls, key: RowKey, keys: NDArray[np.uint64], probes: int) -> "RowFilter":
        bits = np.zeros(8 * max(1, math.ceil(len(np.unique(keys[:, 0])) * probes / math.log(2) / 8)), bool)
        bits[keys[:, :probes] % np.uint64(len(bits))] = True
        return cls(key, probes, np.packbits(bits).tobytes())

    def claims(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8))
        return np.asarray(bits[keys[:, : self.probes] % np.uint64(len(bits))].all(axis=1))

    @property
    def false_share(self) -> float:
        """The chance that it claims a row which it was not given."""
        return float(np.unpackbits(np.frombuffer(self.bits, np.uint8)).mean() ** self.probes)


@dataclass(frozen=True)
class TrainingRecord:
    """`train` fitted the network to `rows` distinct rows. Those of all its runs are in `fitted` and `held_out`.

    `cells` has both kinds on a grid, where rounding seldom moves them. `classes` is None for amounts; a lone output is
    the logit of the second class. If the inputs were images of bytes, `pixels` holds the inputs that the bytes 0 and
    255 stood for. `ranges` roughly hold each input, or all of them if there is one range.
    """

    rows: int
    classes: tuple[str, ...] | None
    pixels: tuple[float, float] | None
    ranges: tuple[tuple[float, float], ...] = field(repr=False)
    fitted: tuple[RowFilter, ...] = field(repr=False)
    held_out: tuple[RowFilter, ...] = field(repr=False)
    cells: tuple[RowFilter, ...] = field(repr=False)

    def suits(self, inputs: int) -> bool:
        """Whether it can be that of a network with so many inputs."""
        skipped = [k for each in (*self.fitted, *self.held_out, *self.cells) for k in each.key.skipped]
        return len(self.ranges) in (1, inputs) and all(0 <= k < inputs for k in skipped)


def training_to_json(record: TrainingRecord) -> dict[str, Any]:
    def written(each: RowFilter) -> dict[str, Any]:
        return asdict(each.key) | {"probes": each.probes, "bits": base64.b64encode(each.bits).decode()}

    plain = {name: getattr(record, name) for name in ("rows", "classes", "pixels", "ranges")}
    return plain | {name: list(map(written, getattr(record, name))) for name in ("fitted", "held_out", "cells")}


def training_from_json(data: dict[str, Any]) -> TrainingRecord:
    """The inverse of `training_to_json`. Malformed data raises KeyError, TypeError or ValueError."""

    def read(entry: dict[str, Any]) -> RowFilter:
        key = RowKey(bool(entry["with_targets"]), tuple(map(int, entry["skipped"])), tuple(map(int, entry["grid"])))
        found = RowFilter(key, int(entry["probes"]), base64.b64decode(entry["bits"], validate=True))
        if not (found.bits and 0 < found.probes <= _KEY_WORDS and all(abs(power) < 1000 for power in key.grid)):
            raise ValueError("a filter has bits, one to four probes, and a grid of floats")
        return found

    classes = None if data["classes"] is None else tuple(map(str, data["classes"]))
    pixels = None
    if data["pixels"] is not None:
        low, high = map(float, data["pixels"])
        pixels = low, high
    ranges = tuple((float(low), float(high)) for low, high in data["ranges"])
    filters = (tuple(map(read, data[name])) for name in ("fitted", "held_out", "cells"))
    record = TrainingRecord(int(data["rows"]), classes, pixels, ranges, *filters)
    sound = record.rows > 0 and record.cells
    if not sound or (classes is not None and len(classes) < 2) or (pixels and not 0 < pixels[1] - pixels[0] < math.inf):
        raise ValueError("a record of training has rows, two classes or more, and rising pixels")
    return record
