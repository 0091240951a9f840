"""The options of `build`, and how a source refuses those of another."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import Literal, get_args

from provenet.core.box import Ranges
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import read_seconds, whole_number
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.shapes import ShapeSource
from provenet.core.tolerance import ToleranceSource
from provenet.formats.tables.columns import Columns
from provenet.formula.parser import FormulaSource

FORMULA_TOLERANCE = 1e-6
FIT_SECONDS = 60.0
FIT_ACTIVATIONS = ("isru", "tanh", "relu")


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

    def checked_precision(self) -> Precision:
        if self.precision not in (None, *get_args(Precision)):
            known = ", ".join(get_args(Precision))
            raise ProvenetError(f"the precision must be one of {known}, not {self.precision!r}")
        return self.precision or "float64"

    def checked_side(self) -> Literal["above", "below"] | None:
        if self.side not in (None, "above", "below"):
            raise ProvenetError(f"the side must be above or below, not {self.side!r}")
        return self.side

    def checked_depth(self) -> int | None:
        return None if self.max_depth is None else whole_number(self.max_depth, "the maximum depth", least=1)

    def fit_activation(self, default: str = "isru") -> str:
        name = default if self.activation is None else str(self.activation).strip().lower()
        if name not in FIT_ACTIVATIONS:
            known = ", ".join(FIT_ACTIVATIONS)
            raise ProvenetError(f"the activation of a fit must be one of {known}, not {self.activation!r}")
        return name

    def fit_seed(self) -> int:
        return 0 if self.seed is None else whole_number(self.seed, "the seed", least=0)

    def fit_deadline(self, progress: Progress, default: float = FIT_SECONDS) -> Deadline:
        return Deadline(default if self.timeout is None else read_seconds(self.timeout), progress)


def _named(arguments: Collection[str]) -> str:
    return ", ".join(f"`{name}=`" for name in arguments)
