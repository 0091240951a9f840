"""Prove that a network never meets a property, or find an input at which it does."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from provenet.analyze.search.decide import TIMED_OUT, decide
from provenet.analyze.search.ordering import Ordering, compares_classes, minds_underflow, needs_probabilities
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic, read_arithmetic, read_seconds, read_threads
from provenet.core.printing import format_inward
from provenet.core.progress import Progress
from provenet.core.property import Property
from provenet.core.verdict import Verdict
from provenet.core.warn import warn
from provenet.formats.model_files import Model, OutputChoice, as_stored
from provenet.formats.vnnlib.read import Text, parse_vnnlib, read_text
from provenet.graph.builder import graph_of
from provenet.graph.graph import Graph
from provenet.graph.logits import ending_of, ending_precision, graph_of_both, graph_of_scores
from provenet.graph.softmax import underflow_depth
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.devices.device import Device, DeviceName, read_device
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.verify.networks import subject_of


@proof_arithmetic()
def verify(
    model: Model | Mapping[str, Model],
    prop: Property | str | os.PathLike[str],
    /,
    *,
    timeout: float = 60,
    arithmetic: Arithmetic = "model",
    outputs: OutputChoice | None = None,
    proof: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    device: "DeviceName | None" = None,
    progress: Progress | None = None,
) -> Verdict:
    """Decide a VNN-LIB property, given as a path or as text, for a network or anything that `load` takes.

    The property describes the unwanted case: "unsat" proves that it never occurs, and "sat" comes with an input at
    which it does. The search runs on `threads` threads, by default one for each core, for at most `timeout` seconds.
    With `device`, such as "cuda", the bounds are worked out there. A property that no network can meet is "unsat"
    and `vacuous`. That, and each of the verdict's `notes`, is also a warning.

    For a model that runs in floats, such as an ONNX file, the verdict holds in exact arithmetic and in the model's own
    precision; a case that only rounding could bring about is "unknown". With `arithmetic="exact"`, and for a network
    from arrays, it is about the weights in exact arithmetic alone. The verdict's `covers` says which.
    `outputs` picks the tensors that the property speaks of, as for `load`. A property of several networks takes a
    dictionary of models, by the names that it declares.

    With `proof`, an "unsat" writes its evidence to that file, for `python -m provenet.checker`; after any other outcome
    there is no such file. That takes a ReLU network of dense and convolutional layers, as the path of an ONNX file.

    >>> from provenet import Network
    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> text = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= -1 X_0 2)) (assert (%s Y_0 2))"
    >>> verify(absolute, text % ">").result, verify(absolute, text % ">=").witness
    ('unsat', (2.0,))
    """
    verdict = verdict_on(
        model,
        prop,
        timeout=timeout,
        arithmetic=arithmetic,
        outputs=outputs,
        proof=proof,
        threads=threads,
        device=device,
        progress=progress,
    )
    for remark in verdict.remarks:
        warn(remark)
    return verdict


def verdict_on(
    model: Model | Mapping[str, Model],
    prop: Property | Text | str | os.PathLike[str],
    *,
    timeout: float,
    arithmetic: Arithmetic = "model",
    threads: int | None = None,
    device: "DeviceName | None",
    progress: Progress | None,
    outputs: OutputChoice | None = None,
    proof: str | os.PathLike[str] | None = None,
) -> Verdict:
    """`verify` without the warnings, which nobody would see on a worker."""
    file = None
    if proof is not None:
        from provenet.workflows.verify.proof import cleared_proof_path, decide_and_write, provable

        file = cleared_proof_path(proof, model, prop)
    device, arithmetic = read_device(device), read_arithmetic(arithmetic)
    deadline, threads = Deadline(read_seconds(timeout), progress), read_threads(threads)
    models = (
        {name: verifiable(each, outputs, f"the model of {name}") for name, each in model.items()}
        if isinstance(model, Mapping)
        else verifiable(model, outputs)
    )
    try:
        stated = _stated(prop)
        wanted = stated if isinstance(stated, Property) else parse_vnnlib(*stated, deadline.check)
    except TimeUp:
        return replace(TIMED_OUT, method="the time ran out while the files were read", seconds=deadline.elapsed)
    network, tensors, notes = subject_of(wanted, models)
    with device.in_use():
        graph, ordering = _graph_for(network, wanted, device, arithmetic)
        if file is None:
            verdict = decide(graph, wanted, deadline, threads, ordering)
        else:
            subject = provable(model, stated, wanted, outputs, device)
            verdict = decide_and_write(graph, subject, wanted, arithmetic, deadline, threads, file)
    if ordering is not None and verdict.witness is not None:
        verdict = replace(verdict, outputs=tuple(network(np.array([verdict.witness]))[0].tolist()))
    if wanted.variables is not None and (witness := verdict.exact_witness) is not None:
        verdict = replace(verdict, exact_witness=tuple(witness[each] for each in wanted.variables))
    return replace(verdict, notes=verdict.notes + notes + _beyond_domain(network, wanted), tensors=tensors)


def verifiable(model: Model, outputs: OutputChoice | None, name: str = "the model") -> Network | GraphModel:
    """A property speaks of the file's outputs, and a proof about the scores before a label would be a false one.

    Beside a label, a classifier's probabilities are outputs in their own right.
    """
    stored = as_stored(model, outputs=outputs)
    if stored.set_aside and outputs is None and ending_of(stored.model) is None:
        raise ProvenetError(
            f"{name} ends in {', '.join(stored.set_aside)}, which cannot be verified. To verify the values before "
            'it, give `outputs="logits"`'
        )
    return stored.model


def _graph_for(
    model: Network | GraphModel, prop: Property, device: Device, arithmetic: Arithmetic
) -> tuple[Graph, Ordering | None]:
    """After a Softmax, classes are compared by their logits, which is exact and far easier to bound."""
    if not isinstance(model, GraphModel) or model.ending is None or not compares_classes(prop):
        return graph_of(model, device, arithmetic), None
    precision = ending_precision(model, arithmetic)
    depth = underflow_depth(model.outputs, precision) if precision is not None and minds_underflow(prop) else 0.0
    graph = (graph_of_both if needs_probabilities(prop) else graph_of_scores)(model, device, arithmetic, depth)
    return graph, Ordering(model.outputs, depth)


def _beyond_domain(network: Network | GraphModel, prop: Property) -> tuple[str, ...]:
    if (box := network.domain) is None or not prop.cases:
        return ()
    lower = map(min, zip(*(case.lower for case in prop.cases), strict=True))
    upper = map(max, zip(*(case.upper for case in prop.cases), strict=True))
    for index, (low, high) in enumerate(zip(lower, upper, strict=True)):
        if low < box.lower[index] or high > box.upper[index]:
            start, end = format_inward(box.lower[index], box.upper[index])
            return (
                f"the property lets X_{index} leave [{start}, {end}], on which the network was built; "
                "out there the verdict holds for the network, but not for what it approximates",
            )
    return ()


def _stated(prop: Any) -> Property | Text:
    if isinstance(prop, Property | Text):
        return prop
    if isinstance(prop, str) and "(declare-" in prop.lower():
        return Text(prop, "the property")
    if isinstance(prop, str | os.PathLike):
        return read_text(prop)
    raise ProvenetError(f"a property is the path or the text of a VNN-LIB file, not {type(prop).__name__}")
