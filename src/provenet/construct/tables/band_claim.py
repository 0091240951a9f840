"""What every fit to a table states beside its error: the band at the rows, and the distance between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from provenet.construct.claims.claim import Findings
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band
from provenet.construct.tables.claim import TableClaim
from provenet.core.certificate import Basis, Certificate
from provenet.core.errors import CheckError
from provenet.core.printing import format_up
from provenet.core.table import Data
from provenet.core.text import counted, first_few
from provenet.core.tolerance import OutputError

_LISTED_OUTPUTS = 8
_ARITHMETIC = {
    "float64": "float64 evaluation",
    "float32-io": "float32 inputs and outputs around float64 evaluation",
    "float32": "float32 inputs and evaluation",
}


class Between(NamedTuple):
    """For each output, how far the network is from the `interpolant`, which says in words where and which."""

    upper: tuple[float, ...]
    interpolant: str
    basis: Basis = "proved"


class BandClaim(TableClaim):
    counts_repeats = True
    precisions = ("float64", "float32-io", "float32")

    @staticmethod
    def _band_entries(band: Band, outputs: Sequence[OutputError], between: Between) -> dict[str, Any]:
        stated = between._asdict() | {"upper": list(between.upper)}
        return {"band": band.to_json(), "outputs": [list(error[1:]) for error in outputs], "between": stated}

    @property
    def band(self) -> Band:
        return Band.from_json(self._trace["band"], self.network.outputs)

    @property
    def stated_between(self) -> Between | None:
        if (stored := self._trace.get("between")) is None:
            return None
        return Between(tuple(map(float, stored["upper"])), str(stored["interpolant"]), stored["basis"])

    @property
    def between(self) -> Certificate | None:
        if (stated := self.stated_between) is None:
            return None
        error = self.proof.certificate
        return Certificate(
            quantity=f"{'sup' if stated.basis == 'proved' else 'max'} |network - interpolant|, {stated.interpolant}",
            lower=0.0,
            upper=max(stated.upper),
            basis=error.basis if stated.basis == "proved" else stated.basis,
            domain=error.domain,
            assumptions=error.assumptions,
        )

    def output_errors(self, error: Certificate) -> tuple[OutputError, ...]:
        if "outputs" not in self._trace:
            return super().output_errors(error)
        stated = zip(self.target_names, self._trace["outputs"], strict=True)
        return tuple(OutputError(name, *map(float, figures)) for name, figures in stated)

    def findings(self) -> Findings:
        lines, json = super().findings()
        if (stated := self.stated_between) is not None:
            json["between"]["outputs"] = dict(zip(self.target_names, stated.upper, strict=True))
        if "band" in self._trace and (side := self.band.side):
            lines.append(("side", f"at or {side} the target at every row, proved"))
            json["side"] = side
        return Findings(lines, json)

    def lines(self, error: Certificate) -> Lines:
        lines = super().lines(error)
        if (stated := self.stated_between) is None or (between := self.between) is None:
            return lines
        bounds = [f"<= {format_up(upper)}" for upper in stated.upper]
        if len(bounds) > 1:
            bounds = [f"{name} {bound}" for name, bound in zip(self.target_names, bounds, strict=True)]
        basis = stated.basis if stated.basis == "proved" else "measured; nothing is proved between the rows"
        return [*lines, ("between", between.quantity), ("", f"{first_few(bounds, _LISTED_OUTPUTS)}, {basis}")]

    def _require_figures(self, outputs: Sequence[OutputError], between: Between) -> None:
        """The stated figures must be no better than these, which were derived."""
        for stated, derived in zip(self.output_errors(self.proof.certificate), outputs, strict=True):
            if not all(a >= b for a, b in zip(stated[1:], derived[1:], strict=True)):  # type: ignore[operator]
                raise CheckError(f"the stated error of {stated.name!r} is below the one that can be proved")
        claimed = self.stated_between
        if claimed is None or claimed[1:] != between[1:]:
            raise CheckError("the figure between the rows speaks of another interpolant, or basis, than its proof")
        for stated_upper, upper in zip(claimed.upper, between.upper, strict=True):
            if not stated_upper >= upper:
                raise CheckError(f"the stated {stated_upper!r} between the rows is below the {upper!r} that follows")


def error_at_rows(data: Data, noun: str = "row", whole: str = "table") -> str:
    """The quantity of a fit's certificate. `check` compares these words with those in a saved file."""
    target = data.target_names[0] if len(data.target_names) == 1 else "target"
    return f"max |network - {target}| over the {counted(len(data.rows), noun)} of the {whole}"


def rounding_words(precision: str) -> str:
    return f"a bound on the rounding of {_ARITHMETIC[precision]}"
