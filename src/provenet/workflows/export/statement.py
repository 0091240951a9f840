"""The certificate of exported code, and the words in which its header and the command state it."""

from dataclasses import replace
from typing import Any

import numpy as np

from provenet.analyze.bounds.coverage import precision_names
from provenet.construct.claims.findings import bound_text, error_findings, side_findings
from provenet.construct.claims.wording import Lines, size_text
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.printing import format_up
from provenet.core.text import first_few, shortened
from provenet.core.tolerance import OutputError
from provenet.exporters.c.arithmetic import body_type
from provenet.exporters.c.survey import survey_graph
from provenet.graph.builder import graph_of
from provenet.numerics.rounding import SAFETY
from provenet.workflows.export.exported import ExportedCode
from provenet.workflows.export.forms import Form

_ARITHMETIC = {
    "float32": "float32",
    "float64": "float64",
    "float32-io": "double arithmetic between float arguments",
    "int32": "int32 fixed point, with a float wrapper",
}
_LISTED = 6
# The runtime's functions play no part in the code.
_OF_RUNTIME = "the runtime computes "


def stated(form: Form, name: str, is_table: bool) -> ExportedCode:
    """It has no files yet."""
    subject, code, target = form.subject, form.code, form.target
    noun = "table" if is_table else "code"
    error, outputs = _against_model(form, noun) if subject.error is None else _against_source(form, noun)
    between = None
    if subject.between is not None:
        figure, uppers = subject.between
        upper = float(((np.array(uppers) + form.added) * SAFETY).max()) if form.added.any() else figure.upper
        quantity = _about(figure.quantity, noun)
        between = replace(figure, quantity=quantity, upper=upper, domain=error.domain, assumptions=error.assumptions)
        between = error if subject.mesh is not None else between
    stack = 0 if is_table else code.values * body_type(target.precision).size
    sizes = "" if is_table else f"; {code.data_bytes:,} bytes of constants, and about {stack:,} of stack"
    lines: Lines = [
        *subject.lines,
        ("box", first_few(code.box.described_sides(), _LISTED)),
        ("network", size_text(subject.network)),
        (noun, f"{code.form}, in {_ARITHMETIC[target.precision]}{sizes}"),
        ("error", shortened(error.quantity.partition(", where f")[0], 400)),
        ("", f"<= {format_up(error.upper)}, {error.basis}, rounding included"),
        *_parts(error, noun),
        *error_findings(outputs, error.basis).lines * (len(outputs) <= _LISTED),
        *side_findings(subject.side, "its source", error.basis).lines,
    ]
    if between is not None and between is not error:
        lines += [("between", between.quantity), ("", f"<= {format_up(between.upper)}, {between.basis}")]
    lines += [("assumed" if error.basis == "assumed" else "caveat", text) for text in error.assumptions]
    bits = tuple(target.input_bits.tolist()) if code.output_bits else ()
    if bits:
        scales = [f"{each} * 2^{k}" for each, k in zip(code.box.names, bits, strict=True)]
        results = [f"{each.name} * 2^{k}" for each, k in zip(outputs, code.output_bits, strict=True)]
        lines.append(("integers", f"{first_few(scales, _LISTED)} go in; {first_few(results, _LISTED)} come out"))
    return ExportedCode(
        files=(), error=error, lines=tuple(lines), outputs=outputs, between=between, name=name, form=code.form,
        precision=target.precision, data_bytes=code.data_bytes, stack_bytes=stack, input_bits=bits,
        output_bits=code.output_bits,
    )  # fmt: skip


def _parts(error: Certificate, noun: str) -> Lines:
    if error.approximation is None or error.rounding is None:
        return []
    ours, theirs = format_up(error.rounding), format_up(error.approximation)
    return [("", f"the {noun} is within {ours} of the exact model, and the model as it runs within {theirs}")]


def _about(quantity: str, noun: str) -> str:
    head, comma, rest = quantity.partition(", where f")
    return (head.replace("network", noun, 1).replace("with network", f"with {noun}", 1)) + comma + rest


def _against_source(form: Form, noun: str) -> tuple[Certificate, tuple[OutputError, ...]]:
    subject, outputs, own = form.subject, form.outputs, form.subject.error
    assert own is not None
    box = subject.box if subject.is_about_rows else form.target.box
    kept = [text for text in own.assumptions if not text.startswith(_OF_RUNTIME)]
    # The network's witness says as much of the code, less their distance, if the code can be given that point.
    lower, added = 0.0, float(form.added.max())
    if own.witness is not None and subject.claim is not None and subject.network is subject.claim.network:
        is_inside = all(a <= x <= b for a, x, b in zip(box.lower, own.witness, box.upper, strict=True))
        if is_inside and subject.is_about_rows:
            lower = max(0.0, own.lower / SAFETY - added * SAFETY)
    # Rows outside a narrowed box are clamped, and nothing is claimed of them.
    narrowed = ", as far as it lies in the box" * (subject.is_about_rows and subject.box != own.domain)
    error = Certificate(
        quantity=_about(own.quantity, noun) + narrowed,
        lower=lower,
        upper=max(each.upper for each in outputs),
        basis=own.basis,
        domain=box,
        assumptions=tuple(dict.fromkeys([*kept, *form.code.assumptions])),
        method=f"the network's certificate, and a bound on the rounding of {form.code.form} in {form.target.precision}",
        witness=own.witness if lower else None,
    )
    return error, outputs


def _against_model(form: Form, noun: str) -> tuple[Certificate, tuple[OutputError, ...]]:
    network, reach, assumptions = form.subject.network, form.added, [*form.subject.network.caveats]
    graph, arithmetic = graph_of(network, arithmetic="model"), "in exact arithmetic"
    parts: dict[str, Any] = {}
    if graph.precisions:
        own = survey_graph(graph, form.target)
        reach, arithmetic = (
            (reach + own.distance.errors.max(axis=1)) * SAFETY,
            f"exact or run in {precision_names(graph)}",
        )
        assumptions += own.assumptions
        parts = {"approximation": float(own.distance.errors.max()), "rounding": float(form.added.max())}
    if not np.isfinite(reach).all():
        raise ProvenetError("the model itself may overflow on this box, so no distance from it follows; narrow `on=`")
    names = network.output_names or [f"y{index}" for index in range(network.outputs)]
    error = Certificate(
        quantity=f"sup |{noun} - model|, with the model {arithmetic}",
        lower=0.0,
        upper=float(reach.max()),
        basis="proved",
        domain=form.target.box,
        assumptions=tuple(dict.fromkeys([*assumptions, *form.code.assumptions])),
        method=f"a bound on the rounding of {form.code.form} in {form.target.precision}, and on that of the model",
        **parts,
    )
    return error, tuple(OutputError(name, each, each, 0.0) for name, each in zip(names, reach.tolist(), strict=True))


def argument_texts(form: Form, exported: ExportedCode) -> tuple[list[str], list[str]]:
    """For the header: each input with its range, and each output with its bound."""
    box = form.code.box
    inputs = Box(box.lower, box.upper, tuple(shortened(name, 200) for name in box.names)).described_sides()
    # A maximum, unlike a supremum, is over finitely many points.
    where = " at the points named above" * exported.error.quantity.startswith("max")
    return inputs, [f"{shortened(each.name, 200)}, within {bound_text(each)}{where}" for each in exported.outputs]


def assumed_lines(form: Form) -> Lines:
    """What the proof takes for granted of the compiler and the processor."""
    if form.target.precision == "int32":
        return [
            ("assumes", "that >> of a negative integer rounds down, which is checked when compiling."),
            ("", "The float wrapper also assumes IEEE 754 arithmetic that rounds to nearest."),
        ]
    return [
        ("assumes", "IEEE 754 arithmetic that rounds to nearest, in constants too, and a compiler that keeps to it."),
        ("", "Fused multiply-add, vector instructions and flushing subnormal numbers to zero are all covered."),
    ]
