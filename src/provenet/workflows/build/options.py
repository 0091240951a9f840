"""The options of `build`, and how a source refuses those of another."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import Literal

from provenet.core.box import Ranges
from provenet.core.errors import ProvenetError
from provenet.core.proof import Precision
from provenet.core.shapes import ShapeSource
from provenet.core.tolerance import ToleranceSource
from provenet.formats.tables.columns import Columns
from provenet.formula.parser import FormulaSource

FORMULA_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the caller gave them, with `method` in lower case. One that was left out keeps its default."""

    on: Ranges | None = None
    tol: ToleranceSource | None = None
    rtol: ToleranceSource | None = None
    where: str | Iterable[str] | None = None
    solve: Ranges | None = None
    target: "Columns | FormulaSource | None" = None
    method: str | None = None
    max_depth: int | None = None
    side: Literal["above", "below"] | None = None
    precision: Precision | None = None
    inputs: Columns | None = None
    decimal: str | None = None
    header: bool | None = None
    labels: bool = False
    shape: ShapeSource | None = None
    lipschitz: float | None = None
    envelopes: bool = False
    activation: str | None = None
    timeout: float | None = None
    seed: int | None = None

    def given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not field.default]

    def refuse_others(self, allowed: Collection[str], subject: str, common: Collection[str] = ()) -> None:
        """Refuse the options that were given and do not apply. The `common` ones apply, and are not worth naming."""
        if strays := [name for name in self.given() if name not in allowed and name not in common]:
            takes = f"; it takes {_named(allowed)}" if allowed else ""
            verb = "does" if len(strays) == 1 else "do"
            raise ProvenetError(f"{_named(strays)} {verb} not apply to {subject}{takes}")


def _named(arguments: Collection[str]) -> str:
    return ", ".join(f"`{name}=`" for name in arguments)
