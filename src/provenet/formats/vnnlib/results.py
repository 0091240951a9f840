"""Verdicts in writing: the competition's result file, the form of VNN-LIB 2.0, and JSON."""

import decimal
import re
from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from provenet.core.atomic import replacing, require_ordinary
from provenet.core.errors import FileFormatError
from provenet.core.property import Tensor
from provenet.core.verdict import Verdict
from provenet.formats.reading import reading

_INPUT_SUFFIXES = (".onnx", ".safetensors", ".vnnlib", ".smt2")
# A verdict on the first line; or no more than one word, such as a script's "running".
_RESULT_START = re.compile(rb"(sat|unsat|unknown|timeout|timed-out|error)\r?\n|[\w-]{0,40}\s{0,4}\Z")


def exact_decimal(value: Fraction) -> str | None:
    """All the digits of a number, or None if they never end.

    The shortest numeral that reads back as the same float is another number, which may lie outside the box.

    >>> exact_decimal(Fraction(13421773, 2**27)), exact_decimal(Fraction(-2)), exact_decimal(Fraction(1, 3))
    ('0.100000001490116119384765625', '-2.0', None)
    """
    context = decimal.Context(prec=value.numerator.bit_length() + value.denominator.bit_length(), traps=[])
    digits = f"{context.divide(value.numerator, value.denominator):f}"
    if context.flags[decimal.Inexact]:
        return None
    return digits if "." in digits else f"{digits}.0"


def exact_text(value: Fraction) -> str:
    """A decimal numeral, or where there is none a quotient such as 1/3."""
    return exact_decimal(value) or f"{decimal.Decimal(value.numerator)}/{decimal.Decimal(value.denominator)}"


def result_text(verdict: Verdict) -> str:
    """The verdict on a line of its own, then the witness and its outputs as an SMT-LIB model.

    >>> print(result_text(Verdict(result="sat", exact_witness=(Fraction(1, 10), Fraction(1, 3)), outputs=(2.5,))))
    sat
    ((X_0 0.1)
     (X_1 (/ 1 3))
     (Y_0 2.5))
    <BLANKLINE>
    """
    if verdict.tensors:
        return standard_text(verdict)
    if verdict.exact_witness is None:
        return f"{verdict.result}\n"
    pairs = [f"(X_{index} {_term(value)})" for index, value in enumerate(verdict.exact_witness)]
    pairs += [f"(Y_{index} {float(value)!r})" for index, value in enumerate(verdict.outputs or ())]
    return f"{verdict.result}\n(" + "\n ".join(pairs) + ")\n"


def standard_text(verdict: Verdict) -> str:
    """As VNN-LIB 2.0 has it: after the verdict, each tensor with its type and shape, and a line for each entry.

    >>> print(standard_text(Verdict(result="sat", exact_witness=(Fraction(1, 10),), outputs=(1e-7,))))
    sat
    X real [1]
    0.1
    Y real [1]
    0.0000001
    <BLANKLINE>
    """
    lines: list[str] = ["timed-out" if verdict.result == "timeout" else verdict.result]
    if verdict.exact_witness is not None:
        sizes = len(verdict.exact_witness), len(verdict.outputs or ())
        flat = Tensor("X", "input", "real", sizes[:1]), Tensor("Y", "output", "real", sizes[1:])
        verdict = replace(verdict, tensors=verdict.tensors or flat)
        for tensor, values in zip(verdict.tensors, (verdict.assignment or {}).values(), strict=True):
            lines.append(f"{tensor.name} {tensor.element_type} [{','.join(map(str, tensor.shape))}]")
            # The standard's numbers have no exponent.
            lines += [_term(x) if isinstance(x, Fraction) else f"{decimal.Decimal(repr(x + 0)):f}" for x in values]
    return "\n".join(lines) + "\n"


def withdraw_result(path: Path) -> None:
    """Make an earlier verdict in the file "unknown", so that it cannot pass for that of a run that fails.

    A file that holds something else is refused: it may be a model, or the weights that one keeps beside it.
    """
    require_ordinary(path)
    start = b""
    if path.exists():
        with reading(path), path.open("rb") as stream:
            start = stream.read(1024)
    if path.suffix.lower() in _INPUT_SUFFIXES and not path.exists():
        raise FileFormatError(f"cannot write {path}: a verdict is plain text; choose a name such as result.txt")
    if not _RESULT_START.match(start):
        raise FileFormatError(f"cannot write {path}: a verdict would replace another kind of file; choose another name")
    if start:
        write_result(path, Verdict(result="unknown"))


def write_result(path: Path, verdict: Verdict) -> None:
    with replacing(path) as scratch:
        scratch.write_text(result_text(verdict), encoding="utf-8", newline="\n")


def verdict_record(verdict: Verdict) -> dict[str, Any]:
    """A verdict as JSON that loses no digit. Python refuses to write very long integers in decimal.

    >>> verdict = Verdict(result="sat", exact_witness=(Fraction(-1, 3),), outputs=(0.1,), assumptions=("none",))
    >>> recorded_verdict(verdict_record(verdict)) == verdict
    True
    """
    witness = verdict.exact_witness
    return vars(verdict) | {
        "exact_witness": witness and [[hex(x.numerator), hex(x.denominator)] for x in witness],
        "tensors": list(map(asdict, verdict.tensors)),
    }


def recorded_verdict(record: dict[str, Any]) -> Verdict:
    fields = _with_tuples(record)
    if witness := record["exact_witness"]:
        fields["exact_witness"] = tuple(Fraction(int(above, 16), int(below, 16)) for above, below in witness)
    fields["tensors"] = tuple(Tensor(**_with_tuples(tensor)) for tensor in fields.get("tensors", ()))
    return Verdict(**fields)


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}


def _term(value: Fraction) -> str:
    numerator, _, denominator = exact_text(value).partition("/")
    return f"(/ {numerator} {denominator})" if denominator else numerator
