"""Where a fit to a table may lie beside each row, and the shapes that it is asked to have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from provenet.core.errors import CheckError, ProvenetError, ToleranceError
from provenet.core.printing import format_exact, format_up
from provenet.core.shapes import Shape, ShapeSource, read_shapes
from provenet.core.table import Data
from provenet.core.tolerance import OutputError, Tolerance
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY

Side = Literal["above", "below"]


@dataclass(frozen=True)
class Band:
    """network - target is within the tolerance at each row, and on `side` of 0 if there is one."""

    tolerance: Tolerance
    side: Side | None = None

    def __post_init__(self) -> None:
        if self.side not in (None, "above", "below"):
            raise ProvenetError(f'the side must be "above" or "below", not {self.side!r}')

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], outputs: int) -> "Band":
        parts = [tuple(map(float, stored[name])) for name in ("absolute", "relative")]
        if not all(len(part) == outputs and all(0 <= each < np.inf for each in part) for part in parts):
            raise CheckError("the stored tolerance is malformed")
        return cls(Tolerance(*parts), stored["side"])

    def to_json(self) -> dict[str, Any]:
        return {"absolute": list(self.tolerance.absolute), "relative": list(self.tolerance.relative), "side": self.side}

    def scaled(self, factor: float) -> "Band":
        return Band(self.tolerance.scaled(factor), self.side)

    def widened(self, factor: float) -> "Band":
        """Rounded up to a few digits, for a user to type."""
        parts = vars(self.tolerance.scaled(factor)).values()
        return Band(Tolerance(*(tuple(float(format_up(each, 4)) for each in part) for part in parts)), self.side)

    def allowed(self, targets: Floats) -> Floats:
        """Never more than the tolerance in exact arithmetic."""
        return self.tolerance.allowed(targets) / np.where(self.tolerance.relative, SAFETY, 1.0)

    def excess(self, low: Floats, high: Floats, targets: Floats) -> Floats:
        """How far errors between `low` and `high` may reach out of the band. It is not positive inside."""
        allowed = self.allowed(targets)
        return np.maximum(high - allowed * (self.side != "below"), -allowed * (self.side != "above") - low)

    def output_errors(self, names: Sequence[str], reach: Floats, targets: Floats) -> tuple[OutputError, ...]:
        """What follows for each target if `reach` bounds its error at each row, within the band."""
        shares = np.minimum((reach / self.allowed(targets)).max(axis=0) * SAFETY, 1.0)
        parts = zip(names, reach.max(axis=0).tolist(), shares.tolist(), *vars(self.tolerance).values(), strict=True)
        return tuple(
            OutputError(name, upper, *((share * absolute, share * relative) if relative else (upper, 0.0)))
            for name, upper, share, absolute, relative in parts
        )

    def require_room(self, data: Data) -> None:
        if (none := ~(self.allowed(data.targets) > 0)).any():
            row, column = divmod(int(none.argmax()), len(data.target_names))
            raise ProvenetError(
                f"{data.source}, row {data.rows[row]}: {data.target_names[column]!r} is 0, so `rtol=` alone allows "
                "no error there; add a small `tol=`"
            )

    def words(self, names: Sequence[str]) -> str:
        """
        >>> Band(Tolerance((0.5, 0.0), (0.0, 1e-3))).words(["p", "q"])
        '0.5 for p, 0.001 |q| for q'
        """
        absolute, relative = self.tolerance.absolute, self.tolerance.relative
        if len(set(zip(absolute, relative, strict=True))) == 1:
            return _sum(absolute[0], relative[0], names[0] if len(names) == 1 else "target")
        return ", ".join(f"{_sum(*own)} for {own[2]}" for own in zip(absolute, relative, names, strict=True))

    def arguments(self, names: Sequence[str]) -> str:
        """The options that ask for this tolerance, for a message."""
        texts = []
        for option, values in (("tol", self.tolerance.absolute), ("rtol", self.tolerance.relative)):
            if len(set(values)) > 1:
                texts += [f'`{option}="{name}={value:g}"`' for name, value in zip(names, values, strict=True) if value]
            elif values[0]:
                texts.append(f"`{option}={values[0]:g}`")
        return " ".join(texts)

    def offered(self, refusal: str, names: Sequence[str], verdict: str) -> ToleranceError:
        """A refusal that ends with this tolerance, which is its `attainable` if it is one number."""
        if max(self.tolerance.relative) >= 1:
            return ToleranceError(f"{refusal}; no relative tolerance will do, so give `tol=`")
        numbers = [each for part in vars(self.tolerance).values() for each in set(part) if each]
        return ToleranceError(
            f"{refusal}; {self.arguments(names)} {verdict}", numbers[0] if len(numbers) == 1 else None
        )


def _sum(absolute: float, relative: float, name: str) -> str:
    return " + ".join(
        [format_exact(absolute)] * bool(absolute) + [f"{format_exact(relative)} |{name}|"] * bool(relative)
    )


def read_table_shapes(given: ShapeSource | None, data: Data) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
    """The shapes that were named, and the increasing ones that "monotone" leaves the rows free to turn round."""
    if isinstance(given, Mapping):
        given = [f"{name}={words}" for name, words in given.items()]
    texts = [] if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = list(map(str, texts))
    rising, falling = (
        read_shapes(
            [re.sub(r"(?i)\bmonotone\b(?![^=]*=)", word, text) for text in texts], data.input_names, data.target_names
        )
        for word in ("increasing", "decreasing")
    )
    return tuple(shape for shape in rising if shape in falling), tuple(s for s in rising if s not in falling)
