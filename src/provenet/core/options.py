"""The options that many functions share, checked: numbers, norms, time limits, threads and methods."""

import math
import numbers
import reprlib
from typing import Any, Literal

from provenet.core.errors import ProvenetError
from provenet.core.threads import available_cores

_NORMS = {"1": 1.0, "2": 2.0, "inf": math.inf, "max": math.inf}
Arithmetic = Literal["model", "exact"]

_OTHER_NAMES = {"ibp": "intervals", "interval": "intervals", "optimized": "optimised", "alpha-crown": "optimised"}


def fits_a_float(value: Any) -> bool:
    """Whether it is a real number that becomes a finite float."""
    try:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    except OverflowError:
        return False


def finite_number(value: Any, what: str) -> float:
    if not fits_a_float(value):
        raise ProvenetError(f"{what} must be a finite number, not {reprlib.repr(value)}")
    return float(value)


def positive(value: Any, what: str) -> float:
    if not (fits_a_float(value) and float(value) > 0):
        raise ProvenetError(f"{what} must be a positive finite number, not {reprlib.repr(value)}")
    return float(value)


def not_negative(value: Any, what: str) -> float:
    if (number := finite_number(value, what)) < 0:
        raise ProvenetError(f"{what} must be at least 0, not {value!r}")
    return number


def whole_number(value: Any, what: str, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f", at least {least}" if math.isinf(most) else f" from {least} to {most}"
        raise ProvenetError(f"{what} must be a whole number{span}, not {value!r}")
    return int(value)


def read_tolerance(tol: Any) -> float:
    return positive(tol, "the tolerance")


def read_norm(norm: Any) -> float:
    key = str(norm).strip().lower().removesuffix(".0")
    if key not in _NORMS:
        raise ProvenetError(f'the norm must be 1, 2 or "inf", not {norm!r}')
    return _NORMS[key]


def norm_name(norm: float) -> str:
    return "max norm" if norm == math.inf else f"{norm:g}-norm"


def read_seconds(timeout: Any) -> float:
    if not isinstance(timeout, numbers.Real) or timeout <= 0 or timeout != timeout:
        raise ProvenetError(f"the time limit must be a positive number of seconds, not {timeout!r}")
    return float(timeout) if timeout < 1e300 else math.inf


def read_threads(threads: Any) -> int:
    return available_cores() if threads is None else whole_number(threads, "threads", least=1)


def read_arithmetic(arithmetic: Any) -> Arithmetic:
    """What a result covers: exact arithmetic and the "model"'s own precision, or "exact" arithmetic alone."""
    name = "model" if arithmetic is None else str(arithmetic).strip().lower()
    if name not in ("model", "exact"):
        raise ProvenetError(f"the arithmetic must be model (its own precision) or exact, not {arithmetic!r}")
    return "model" if name == "model" else "exact"


def read_method(method: Any, choices: tuple[str, ...]) -> str:
    name = str(method).strip().lower()
    name = _OTHER_NAMES.get(name, name)
    if name not in choices:
        raise ProvenetError(f"the method must be one of {', '.join(choices)}, not {method!r}")
    return name
