"""Reading JSON that nobody vouches for. Each function returns a value of its type, or rejects the claim."""

import base64
import json
import re
import sys
import zlib
from typing import Any

from flint import fmpq, fmpz

from ..formula.intervals import exact
from ..outcome import Rejected, require

RATIONAL = re.compile(r"(-?[0-9]+)(?:/(0*[1-9][0-9]*))?")
MOST_DIGITS = 20_000


def parse_json(content: str | bytes, label: str) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise Rejected(f"{label} is not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key occurs twice")
    return found


def unpack(packed: Any, most: int, label: str) -> bytes:
    """The bytes in Base64 of zlib."""
    try:
        stream = zlib.decompressobj()
        content = stream.decompress(base64.b64decode(text(packed, label), validate=True), most + 1)
    except (ValueError, zlib.error) as error:
        raise Rejected(f"{label} cannot be unpacked: {error}") from None
    require(len(content) <= most, f"{label} unpacks to more than {most:,} bytes")
    require(stream.eof and not stream.unused_data, f"{label} is cut short, or goes on after its end")
    return content


def record(value: Any, label: str) -> dict[str, Any]:
    require(type(value) is dict, f"{label} is no JSON object")
    return value


def items(value: Any, label: str, length: int | None = None) -> list[Any]:
    require(type(value) in (list, tuple), f"{label} is no list")
    require(length in (None, len(value)), f"{label} does not have {length} entries")
    return list(value)


def text(value: Any, label: str) -> str:
    require(type(value) is str, f"{label} is no text")
    return value


def texts(value: Any, label: str, length: int | None = None) -> list[str]:
    return [text(item, f"an entry of {label}") for item in items(value, label, length)]


def number(value: Any, label: str) -> float:
    finite = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max
    require(finite, f"{label} is no finite number")
    return float(value)


def numbers(value: Any, label: str, length: int | None = None) -> list[float]:
    return [number(item, f"an entry of {label}") for item in items(value, label, length)]


def whole(value: Any, label: str, least: int = -(2**53), most: int = 2**53) -> int:
    if type(value) is not int or not least <= value <= most:
        raise Rejected(f"{label} is no whole number from {least} to {most}")
    return value


def index(value: Any, label: str, count: int) -> int:
    return whole(value, label, 0, count - 1)


def rational(value: Any, label: str) -> fmpq:
    if type(value) is not str:
        return exact(number(value, label))
    if len(value) > MOST_DIGITS or not (match := RATIONAL.fullmatch(value)):
        raise Rejected(f"{label} is no rational of at most {MOST_DIGITS:,} characters")
    return fmpq(fmpz(match[1]), fmpz(match[2] or 1))


def rationals(value: Any, label: str, length: int | None = None) -> list[fmpq]:
    return [rational(item, label) for item in items(value, label, length)]
