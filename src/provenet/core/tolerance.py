"""How far each output of a built network may be from its source, and how far it is proved to be."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from provenet.core.errors import ProvenetError
from provenet.core.options import positive
from provenet.core.text import listed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# One number for all outputs; a number by name; or texts such as "density=0.5", beside which a bare number serves
# the outputs that are not named.
ToleranceSource: TypeAlias = float | str | Mapping[str, float] | Iterable[float | str]


@dataclass(frozen=True)
class Tolerance:
    """|network - f| <= `absolute` + `relative` |f|, with an entry of each for every output."""

    absolute: tuple[float, ...]
    relative: tuple[float, ...]

    def allowed(self, values: "NDArray[np.float64]") -> "NDArray[np.float64]":
        """The error allowed beside each of the true values, which have a column for each output. In plain floats."""
        return abs(values) * self.relative + self.absolute

    def scaled(self, factor: float) -> "Tolerance":
        return Tolerance(*(tuple(each * factor for each in part) for part in (self.absolute, self.relative)))

    def arguments(self, outputs: Sequence[str]) -> str:
        """How to ask for it, to six digits.

        >>> Tolerance((0.5, 0.0), (1e-3, 1e-3)).arguments(["p", "q"])
        '`tol=` p=0.5 with `rtol=0.001`'
        """
        parts = []
        for name, values in (("tol", self.absolute), ("rtol", self.relative)):
            named = [f"{output}={value:g}" for output, value in zip(outputs, values, strict=True) if value]
            if named:
                parts.append(f"`{name}={values[0]:g}`" if len(set(values)) == 1 else f"`{name}=` {', '.join(named)}")
        return " with ".join(parts)

    @property
    def uniform(self) -> float | None:
        """The one absolute tolerance of all outputs, if that is all there is to it."""
        return self.absolute[0] if len(set(self.absolute)) == 1 and not any(self.relative) else None


class OutputError(NamedTuple):
    """Two bounds on |network - f| at one output, which both hold: `upper`, and `absolute` + `relative` |f|."""

    name: str
    upper: float
    absolute: float
    relative: float


def relative_error(errors: Sequence[OutputError]) -> float | None:
    """A bound on |network - f| / |f| at all outputs. There is none where an output's bound has an absolute part."""
    return None if any(each.absolute for each in errors) else max(each.relative for each in errors) or None


def read_tolerances(
    tol: ToleranceSource | None, rtol: ToleranceSource | None, outputs: Sequence[str], default: float | None = None
) -> Tolerance:
    """`default` is the absolute tolerance where neither is given.

    >>> read_tolerances(["p=2", 0.5], {"p": 1e-3}, ["p", "q"])
    Tolerance(absolute=(2.0, 0.5), relative=(0.001, 0.0))
    """
    if tol is None and rtol is None:
        tol = default
    tolerance = Tolerance(_each(tol, outputs, "the tolerance"), _each(rtol, outputs, "the relative tolerance"))
    if max(tolerance.relative) >= 1:
        raise ProvenetError(f"the relative tolerance is a share, such as 0.01 for 1%, not {max(tolerance.relative):g}")
    if bare := [
        name for name, *own in zip(outputs, tolerance.absolute, tolerance.relative, strict=True) if not any(own)
    ]:
        raise ProvenetError(f"give `tol=` or `rtol=` for {listed(bare)} too")
    return tolerance


def share_of(given: ToleranceSource | None, share: float) -> ToleranceSource | None:
    """The same request with each number multiplied by `share`, for when the outputs' names are not known yet.

    >>> share_of("1%", 0.5), share_of({"p": 2}, 0.5)
    (0.005, ['p=1.0'])
    """
    if given is None:
        return None
    entries = [(name, share * positive(value, "the tolerance")) for name, value in _entries(given)]
    if len(entries) == 1 and entries[0][0] is None:
        return entries[0][1]
    return [value if name is None else f"{name}={value!r}" for name, value in entries]


def _each(given: Any, outputs: Sequence[str], what: str) -> tuple[float, ...]:
    if given is None:
        return (0.0,) * len(outputs)
    values: dict[str | None, float] = {}
    for name, value in _entries(given):
        if name is not None and name not in outputs:
            raise ProvenetError(f"{what} names {name!r}, but the outputs are {listed(outputs)}")
        if name in values:
            again = "as one number twice; name the outputs, as in NAME=0.1" if name is None else f"twice for {name!r}"
            raise ProvenetError(f"{what} is given {again}")
        values[name] = positive(value, what)
    return tuple(values.get(name, values.get(None, 0.0)) for name in outputs)


def _entries(given: Any) -> list[tuple[str | None, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    return [_entry(each) for each in (given if several else [given])]


def _entry(given: Any) -> tuple[str | None, Any]:
    if not isinstance(given, str):
        return None, given
    name, equals, number = (part.strip() for part in given.rpartition("="))
    try:
        return name if equals else None, float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        return name if equals else None, number
