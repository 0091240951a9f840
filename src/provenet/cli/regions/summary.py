"""What the regions of a network tell, in words and as JSON."""

from collections import Counter
from typing import Any

from provenet.analyze.regions import Regions
from provenet.core.certificate import Certificate, certificate_to_json
from provenet.core.printing import format_outward
from provenet.core.text import counted

_LISTED = 10
_DIGITS = 12

_Lines = list[tuple[str, str]]


def summarise(found: Regions, norm: float, with_boundary: bool) -> tuple[_Lines, dict[str, Any]]:
    """Labelled lines, and the JSON object."""
    domain, slope, ranges = found.partition.domain, found.lipschitz(norm), found.range()
    count, pieces = counted(len(found), "activation region"), counted(found.pieces, "piece")
    lines = [("domain", domain.description), ("regions", f"{count}, exactly; {pieces} once equal neighbours merge")]
    summary: dict[str, Any] = {
        "count": len(found),
        "pieces": found.pieces,
        "domain": {"kind": domain.kind, "description": domain.description, "coordinates": list(domain.names)},
        "lipschitz": {**certificate_to_json(slope), "norm": f"{norm:g}"},
        "range": [{"minimum": low, "maximum": high} for low, high in ranges],
    }
    if domain.dimension == 1:
        bounds = found.piece_bounds()
        summary["piece_bounds"] = bounds
        lines += _theory(bounds)

    within = " within the domain" if domain.dimension < len(domain.origin) else ""
    lines.append(("slope", f"{slope.quantity.partition(', on ')[0]}{within} {enclosure(slope)}, proved"))
    lines.append(("", f"attained at {_point(slope.witness)}"))
    for k, (name, (low, high)) in enumerate(zip(found.output_labels[:_LISTED], ranges, strict=False)):
        ends = f"[{', '.join(format_outward(low.lower, high.upper, _DIGITS))}]"
        lines.append(("" if k else "range", f"{name}{found.before_squash} in {ends}, proved"))
    if len(ranges) > _LISTED:
        lines.append(("", f"and {len(ranges) - _LISTED:,} more (see --json)"))

    if with_boundary:
        faces = Counter(face.classes for face in found.boundary())
        classes = sorted(set(found.decisions.classes.tolist()))
        summary["boundary"] = {
            "classes": classes,
            "faces": [{"classes": list(pair), "count": faces[pair]} for pair in sorted(faces)],
        }
        listed = ", ".join(map(str, classes))
        text = f"{counted(faces.total(), 'face')} between the classes {listed}"
        text = text if faces else f"none: the class is {listed} throughout"
        lines.append(("boundary", text + " (class 1 is where the output is positive)" * (len(ranges) == 1)))
    return lines + [("caveat", caveat) for caveat in slope.assumptions], summary


def enclosure(certificate: Certificate, digits: int = _DIGITS) -> str:
    """Rounded outwards.

    >>> enclosure(Certificate(quantity="a third", lower=1 / 3, upper=1 / 3, basis="proved"), digits=3)
    'in [0.333, 0.334]'
    """
    low, high = format_outward(certificate.lower, certificate.upper, digits)
    return f"= {low}" if low == high else f"in [{low}, {high}]"


def _theory(bounds: dict[str, Certificate]) -> _Lines:
    most = {key: format_outward(bound.lower, bound.upper)[1] for key, bound in bounds.items()}
    lines = [
        (
            "theory",
            f"any weights: at most {most['worst_case']} pieces (Theorem 6.3; sharper: {most['worst_case_by_layer']})",
        )
    ]
    if "expected" in most:
        average = f"at most {most['expected']} on average (Theorem 6.10; sharper: {most['expected_by_neuron']})"
        lines.append(("", f"biases redrawn from [-1/2, 1/2]: {average}"))
    return lines


def _point(witness: tuple[float, ...] | None) -> str:
    assert witness is not None
    if len(witness) > _LISTED:
        return f"a point with {len(witness):,} coordinates (see --json)"
    return f"({', '.join(map(repr, witness))})"
