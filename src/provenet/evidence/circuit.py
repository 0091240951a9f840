"""The evidence of a compiled network: its ideal circuit, the steps that it computes, and the rewrites."""

from itertools import chain
from typing import Any

from flint import fmpq

from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ZERO, Form, Hinges, Neuron, Signal
from provenet.blocks.realise import lay_out
from provenet.blocks.value import combination
from provenet.compiler.certify import Assembly
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.trace import Trace
from provenet.core.box import Box
from provenet.core.progress import Progress
from provenet.evidence.rewrites import compiler_rewrites
from provenet.evidence.texts import as_json


def circuit_evidence(trace: Trace, box: Box, progress: Progress) -> dict[str, Any]:
    """All but the trees. Call it under `working_precision`."""
    assembly, steps = Assembly(trace, box, Enclosures(progress)), []
    for step in trace.steps:
        whole = assembly.add_span(step)
        assembly.add_value(step)
        steps.append({**(assembly.values[-1].rule or {}), "args": step.args, "span": step.span, "whole": whole})
    layout = lay_out(assembly.circuit, assembly.outputs())
    numbering = _Numbering(assembly.circuit, {neuron: k for k, neuron in enumerate(chain(*layout.layers))})
    floors = trace.floors or (0.0,) * len(trace.outputs)
    outputs = [
        {"source": numbering.source(form), "value": value, "floor": floor}
        for form, value, floor in zip(layout.outputs, trace.outputs, floors, strict=True)
    ]
    rewrites = compiler_rewrites(trace, box)
    evidence: dict[str, Any] = as_json(
        {"groups": numbering.groups, "steps": steps, "outputs": outputs, "rewrites": rewrites}
    )
    return evidence


class _Numbering:
    """A checker's signal is ours plus a constant, the value that it has where its neurons are zero."""

    def __init__(self, circuit: Circuit, stored: dict[Neuron, int]) -> None:
        inputs = (signal for value in circuit.inputs for signal in value.form.terms)
        self._signals: dict[Signal, tuple[int, fmpq]] = {signal: (k, ZERO) for k, signal in enumerate(inputs)}
        self.groups: list[dict[str, Any]] = []
        for group in circuit.groups:
            entry: dict[str, Any] = {"neurons": [stored.get(neuron) for neuron in group.neurons]}
            if isinstance(group, Hinges):
                entry |= {"source": self.source(group.source), "knots": group.knots, "pivot": group.pivot}
                entry |= {"tables": group.tables}
                made = zip(group.signals, (table[group.pivot] for table in group.tables), strict=True)
            else:
                entry |= {"first": self.source(group.first), "second": self.source(group.second), "floor": group.floor}
                made = zip([group.signal], [group.floor], strict=True)
            self.groups.append(entry)
            for signal, base in made:
                self._signals[signal] = len(self._signals), base

    def source(self, form: Form) -> list[int | fmpq]:
        terms = [(*self._signals[signal], weight) for signal, weight in form.terms.items()]
        offset = form.constant - sum(base * weight for _, base, weight in terms)
        return combination(((number, weight) for number, _, weight in terms), offset)
