"""A verdict in words and as JSON."""

import json
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import Any

from provenet.cli.flags import with_flags
from provenet.core.json_values import json_values
from provenet.core.property import Tensor
from provenet.core.verdict import Verdict
from provenet.formats.vnnlib.results import exact_decimal, exact_text

_LISTED_COORDINATES = 10


def verdict_lines(verdict: Verdict) -> list[tuple[str, str]]:
    lines = [("result", with_flags(verdict.headline))]
    if verdict.exact_witness is not None:
        inputs = [each for each in verdict.tensors if each.role == "input" and not each.initialized]
        outputs = [each for each in verdict.tensors if each.role != "input"]
        lines += _coordinates("witness", _names("X", inputs), list(map(exact_text, verdict.exact_witness)))
        lines += _coordinates("outputs", _names("Y", outputs), [repr(float(y)) for y in verdict.outputs or ()])
    if verdict.method:
        lines.append(("method", with_flags(verdict.method)))
    if verdict.covers and not verdict.vacuous:
        lines.append(("covers", verdict.covers))
    branches = f", {verdict.branches:,} branches" if verdict.branches > 1 else ""
    lines.append(("time", f"{verdict.seconds:.2f} s{branches}"))
    lines += [("note", note) for note in verdict.notes]
    return lines + [("caveat", caveat) for caveat in verdict.assumptions]


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    """The witness stays exact, for `exact_json`. One that no decimals can state is also given as quotients."""
    witness = verdict.exact_witness
    endless = witness is not None and any(exact_decimal(value) is None for value in witness)
    return {
        "result": verdict.result,
        "vacuous": verdict.vacuous,
        "witness": witness,
        **({"exact_witness": [exact_text(value) for value in witness or ()]} if endless else {}),
        "outputs": json_values(verdict.outputs),
        **({"assignment": verdict.assignment} if verdict.assignment else {}),
        "method": with_flags(verdict.method),
        "covers": verdict.covers,
        "margin": verdict.margin,
        "allowance": verdict.allowance,
        "assumptions": verdict.assumptions,
        "notes": verdict.notes,
        "seconds": verdict.seconds,
        "branches": verdict.branches,
    }


def exact_json(value: Any, indent: str = "") -> str:
    """JSON in which a fraction is a number with all its digits, which the json module cannot write.

    >>> exact_json([Fraction(1, 2**30), "sat", None])
    '[0.000000000931322574615478515625, "sat", null]'
    """
    inner = indent + "  "
    if isinstance(value, Fraction):
        return exact_decimal(value) or repr(float(value))
    if isinstance(value, dict):
        pairs = [f"{inner}{json.dumps(key)}: {exact_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(pairs) + f"\n{indent}}}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(exact_json(item, indent) for item in value) + "]"
    return json.dumps(value, allow_nan=False)


def _names(letter: str, tensors: Sequence[Tensor]) -> Iterator[str]:
    if not tensors:
        return (f"{letter}_{index}" for index in count())
    return (tensor.element(position) for tensor in tensors for position in range(tensor.size))


def _coordinates(label: str, names: Iterator[str], values: Sequence[str]) -> list[tuple[str, str]]:
    texts = [f"{name} = {value}" for name, value in zip(names, values[:_LISTED_COORDINATES], strict=False)]
    if len(values) > _LISTED_COORDINATES:
        texts.append(f"and {len(values) - _LISTED_COORDINATES:,} more (see --json or --result)")
    return [("" if index else label, text) for index, text in enumerate(texts)]
