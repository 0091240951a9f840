"""What a fit proves of each output, of its side and of its shapes, in the same words for every source."""

from collections.abc import Sequence
from typing import Any

from provenet.construct.claims.claim import Findings
from provenet.construct.claims.wording import Lines
from provenet.core.certificate import Basis
from provenet.core.printing import format_up
from provenet.core.shapes import Shape
from provenet.core.tolerance import OutputError, relative_error


def error_findings(errors: Sequence[OutputError], basis: Basis) -> Findings:
    """A line for each of several outputs, or for a lone one with a relative bound; `outputs` and `relative` in JSON."""
    json: dict[str, Any] = {"outputs": [error._asdict() | {"basis": basis} for error in errors]}
    if relative := relative_error(errors):
        json["relative"] = {"upper": relative, "basis": basis}
    if len(errors) == 1:
        return Findings([("relative", f"<= {bound_text(errors[0])}, {basis}")] * bool(errors[0].relative), json)
    texts = [f"{error.name}: error <= {bound_text(error)}, {basis}" for error in errors]
    return Findings([("" if index else "outputs", text) for index, text in enumerate(texts)], json)


def bound_text(error: OutputError) -> str:
    """
    >>> bound_text(OutputError("p", 4.0, 0.5, 2.0**-10))
    '5.00e-01 + 9.77e-04 |p|'
    """
    if not error.relative:
        return format_up(min(error.upper, error.absolute))
    return f"{format_up(error.absolute)} + " * bool(error.absolute) + f"{format_up(error.relative)} |{error.name}|"


def side_findings(side: str | None, subject: str, basis: Basis = "proved") -> Findings:
    """`subject` is what the network stays above or below, such as "the formula"."""
    if side is None:
        return Findings([], {})
    return Findings([("side", f"never {'below' if side == 'above' else 'above'} {subject}, {basis}")], {"side": side})


def shape_findings(shapes: Sequence[Shape], inputs: Sequence[str], outputs: Sequence[str]) -> Findings:
    if not shapes:
        return Findings([], {})
    lines: Lines = []
    for index, name in enumerate(outputs):
        if words := [f"{shape.word} in {inputs[shape.input]}" for shape in shapes if shape.output == index]:
            subject = f"{name} is " * (len(outputs) > 1)
            lines.append(("" if lines else "shape", f"{subject}{', '.join(words)}, proved in exact arithmetic"))
    listed = [{"output": outputs[each.output], "input": inputs[each.input], "shape": each.word} for each in shapes]
    return Findings(lines, {"shapes": listed})


def joined(*parts: Findings) -> Findings:
    json = {key: value for part in parts for key, value in part.json.items()}
    return Findings([line for part in parts for line in part.lines], json)
