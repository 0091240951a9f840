"""The check of an `unsat` from its three files, and its claim in words."""

import decimal
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np

from ..files import read_bytes
from ..onnx_files import parse_onnx
from ..outcome import CannotJudge, Claim
from ..rounding import expect_subnormals
from .bounds import Context
from .cases import MOST_BYTES, Case, Numbers, read_cases
from .chain import read_input
from .evidence import Evidence
from .layers import read_layers
from .tree import refute

SHOWN = 10  # Of each list in the claim. The hashes stand for the rest.
ASSUMED = (
    "the runtime rounds to nearest, in that type or a wider one, and forms each sum of a layer from its products: "
    "no TF32, Winograd or FFT convolution, quantisation, or merging of two layers"
)


@np.errstate(all="ignore")  # The rules themselves deal with results that are not finite.
def check_unsat(
    model: str | os.PathLike[str],
    prop: str | os.PathLike[str],
    proof: str | os.PathLike[str],
    progress: Callable[[int, int], None] | None = None,
) -> Claim:
    """The claim that no input of an ONNX model meets a VNN-LIB property, if it follows from a proof file.

    Otherwise it raises `Rejected`, or `CannotJudge` for files that it does not cover. `progress` is called with the
    number of nodes done so far, and the number in all.
    """
    expect_subnormals()
    model_bytes, property_bytes = read_bytes(Path(model)), read_bytes(Path(prop), MOST_BYTES)
    onnx_model = parse_onnx(model_bytes)
    name, shape, dtype = read_input(onnx_model)
    layers = read_layers(onnx_model, Path(model).parent)
    inputs, outputs = layers[0].W.shape[1], len(layers[-1].b)
    try:
        cases = read_cases(property_bytes.decode("utf-8-sig"), inputs, outputs)
    except UnicodeDecodeError:
        raise CannotJudge("the property is not text in UTF-8") from None
    evidence = Evidence(read_bytes(Path(proof)), inputs, layers[-1].neurons.stop, [len(case.clauses) for case in cases])

    context = Context.of(layers, evidence, max((len(clause) for case in cases for clause in case.clauses), default=0))
    done = 0
    for root, case in enumerate(cases):
        for count in refute(context, root, case):
            done += count
            if progress:
                progress(done, len(evidence.splits))

    tensors = [*onnx_model.graph.initializer, *(each.t for node in onnx_model.graph.node for each in node.attribute)]
    others = sorted({entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"})
    lines = [
        ("Model", f"{model}, SHA-256 {hashlib.sha256(model_bytes).hexdigest()}"),
        *([("Stored in", f"{', '.join(map(str, others))}, which that hash leaves out")] if others else []),
        ("Property", f"{prop}, SHA-256 {hashlib.sha256(property_bytes).hexdigest()}"),
        ("Inputs", f"{_names('X', inputs)}: real numbers, the entries of {name!r} of shape {list(shape)} in C order"),
        ("Outputs", f"{_names('Y', outputs)}: the entries of {onnx_model.graph.output[0].name!r} in C order"),
        *_ruled_out(cases),
    ]
    if evidence.rounding:
        lines += [("Arithmetic", f"exact, and as any runtime may compute in {dtype.name}"), ("Assumed", ASSUMED)]
    else:
        lines += [("Arithmetic", "exact only: a runtime's rounding is not covered")]
    return Claim("no input meets the property (unsat)", tuple(lines))


def _ruled_out(cases: list[Case]) -> Iterator[tuple[str, str]]:
    if not cases:
        yield "Vacuous", "the property allows no input at all, so this says nothing about the model"
    for case in cases[:SHOWN]:
        ends = enumerate(zip(case.lower, case.upper, strict=True))
        yield "For all", _some((f"{_number(a)} <= X_{j} <= {_number(b)}" for j, (a, b) in ends), len(case.lower), ", ")
        for clause in case.clauses[:SHOWN]:
            yield "  never", _some(map(_inequality, clause), len(clause), " and ")
        if len(case.clauses) > SHOWN:
            yield "  never", f"any of {len(case.clauses) - SHOWN:,} more clauses"
    if len(cases) > SHOWN:
        yield "Likewise", f"for {len(cases) - SHOWN:,} more boxes"


def _inequality(numbers: Numbers) -> str:
    *weights, constant = numbers
    terms = [(weight, i) for i, weight in enumerate(weights) if weight]
    sign = 1 if terms[0][0] > 0 else -1
    words = (f"{'+' if sign * w > 0 else '-'} {'' if abs(w) == 1 else _number(abs(w)) + ' '}Y_{i}" for w, i in terms)
    return f"{_some(words, len(terms), ' ')[2:]} {'<=' if sign > 0 else '>='} {_number(-sign * constant)}"


def _number(value: Fraction) -> str:
    """The exact decimal, or its first 20 digits and dots."""
    context = decimal.Context(prec=20, rounding=decimal.ROUND_DOWN)
    digits, _, exponent = str(context.divide(value.numerator, value.denominator)).partition("E")
    return digits + "..." * context.flags[decimal.Inexact] + (exponent and f"e{exponent}")


def _names(letter: str, count: int) -> str:
    return f"{letter}_0" if count == 1 else f"{letter}_0 to {letter}_{count - 1}"


def _some(items: Iterable[str], count: int, separator: str) -> str:
    return separator.join([*islice(items, SHOWN), *([f"({count - SHOWN:,} more)"] if count > SHOWN else [])])
