"""A number that claims something, together with the ground on which it stands."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from provenet.core.box import Box, box_from_json, box_to_json
from provenet.core.errors import ProvenetError
from provenet.core.notebook import html_table
from provenet.core.printing import format_down, format_up

Basis = Literal["proved", "assumed", "probabilistic", "measured"]


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """The claim `lower <= quantity <= upper` on `domain`.

    `basis` says what the claim is worth. "proved" is an enclosure for every input, rounding included;
    "assumed" is proved from `assumptions` that could not be checked; "probabilistic" holds with a stated
    confidence; "measured" is a sample. `witness` is an input at which `lower` is attained. For the error of a
    built network, `upper` is the sum of `approximation` and `rounding`. On a result of `check`, `checked_by` says
    whether the independent checker confirmed it; that is neither saved nor compared.
    """

    quantity: str
    lower: float
    upper: float
    basis: Basis
    domain: Box | None = None
    assumptions: tuple[str, ...] = ()
    method: str = ""
    witness: tuple[float, ...] | None = None
    approximation: float | None = None
    rounding: float | None = None
    checked_by: str | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.basis not in get_args(Basis):
            raise ProvenetError(f"basis must be one of {', '.join(get_args(Basis))}, not {self.basis!r}")

    def _repr_html_(self) -> str:
        domain = "" if self.domain is None else str(self.domain)
        rows = [
            ("at least", format_down(self.lower, 6)),
            ("at most", format_up(self.upper, 6)),
            ("basis", self.basis),
            ("on", domain if len(domain) <= 200 else f"{domain[:200].rpartition('], ')[0]}], ..."),
            ("method", self.method),
            ("checked by", self.checked_by or ""),
            *(("assumes", text) for text in self.assumptions),
        ]
        return html_table(self.quantity, rows)


def certificate_to_json(certificate: Certificate) -> dict[str, Any]:
    data = {each.name: getattr(certificate, each.name) for each in fields(certificate) if each.compare}
    data["domain"] = None if certificate.domain is None else box_to_json(certificate.domain)
    data["assumptions"] = list(certificate.assumptions)
    data["witness"] = None if certificate.witness is None else list(certificate.witness)
    return data


def certificate_from_json(data: dict[str, Any]) -> Certificate:
    """The inverse of `certificate_to_json`. Malformed data raises KeyError, TypeError or ValueError."""
    return Certificate(
        quantity=str(data["quantity"]),
        lower=float(data["lower"]),
        upper=float(data["upper"]),
        basis=data["basis"],
        domain=None if data["domain"] is None else box_from_json(data["domain"]),
        assumptions=tuple(map(str, data["assumptions"])),
        method=str(data["method"]),
        witness=None if data["witness"] is None else tuple(map(float, data["witness"])),
        approximation=None if data["approximation"] is None else float(data["approximation"]),
        rounding=None if data["rounding"] is None else float(data["rounding"]),
    )
