"""The user's own questions: statements to prove, and how far a second model is from the first."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from provenet.analyze.bounds.coverage import arithmetic_of, exclusions_of
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.text import counted, listed
from provenet.formats.model_files import Model, OutputChoice, as_stored
from provenet.formula.ranges import listed_ranges
from provenet.formula.tokens import KEYWORDS, NAME
from provenet.formula.vocabulary import RESERVED
from provenet.graph.builder import graph_of
from provenet.graph.composition import difference
from provenet.graph.logits import ending_of
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.devices.device import CPU
from provenet.workflows.audit.ranges import ends_on_box
from provenet.workflows.audit.subject import Subject, scores_of
from provenet.workflows.prove.answer import Answer
from provenet.workflows.prove.entry import answer_to
from provenet.workflows.robustness.classes import chosen_classes, evaluated

# Rows times `Subject.work` on which the two models are compared.
_SAMPLE_WORK = 1e10
_CALL = r"\b([fg])\s*\(\s*x\s*\)"
_MOST_NAMED = 20
_TAKEN = {*RESERVED, *KEYWORDS, "diff", "f", "g"}


@dataclass(frozen=True, eq=False)
class Second:
    """A second model, and its `network` as the subject has it: without a final Softmax if the first is."""

    name: str
    model: Network | GraphModel
    network: Network | GraphModel


@dataclass(frozen=True)
class Comparison:
    """`distance` encloses the largest difference of an output on the box. `measured` are figures on so many `rows`."""

    distance: Certificate
    rows: int
    measured: dict[str, float]


def read_second(subject: Subject, source: Model, outputs: OutputChoice | None) -> Second:
    model, first = as_stored(source, outputs=outputs).model, subject.model
    if (model.inputs, model.outputs) != (first.inputs, first.outputs):
        ours, theirs = (
            f"{counted(each.inputs, 'input')} and {counted(each.outputs, 'output')}" for each in (first, model)
        )
        raise ProvenetError(f"the first model has {ours}, but the second has {theirs}")
    for ours_named, theirs_named in ((first.input_names, model.input_names), (first.output_names, model.output_names)):
        if ours_named and theirs_named and ours_named != theirs_named and set(ours_named) == set(theirs_named):
            raise ProvenetError(f"the first model has the order {listed(ours_named)}, and the second another")
    if (ending_of(first) is None) != (ending_of(model) is None):
        raise ProvenetError("one of the two models ends in a Softmax and the other does not, so they are not alike")
    name = Path(source).name if isinstance(source, str | os.PathLike) else "the second model"
    return Second(name, model, scores_of(model, in_layers=True) if subject.logits else model)


def compare(subject: Subject, second: Second, deadline: Deadline) -> Comparison:
    deadline.progress(f"Bounding the difference from {second.name}")
    graph = difference(subject.graph, graph_of(second.network, CPU, subject.arithmetic))
    ends = ends_on_box(subject, graph, deadline)
    worst = int(ends.attained.argmin())
    distance = Certificate(
        quantity=f"largest difference of {'a logit' if subject.logits else 'an output'}, {arithmetic_of(graph)}",
        lower=max(0.0, -float(ends.attained[worst])),
        upper=-float(ends.bound.min()),
        basis="proved",
        domain=subject.box,
        assumptions=tuple(dict.fromkeys((*assumptions_of(graph), *exclusions_of(graph)))),
        method="branch and bound on the difference",
        witness=tuple(ends.points[worst].tolist()),
    )
    if subject.examples is None:
        return Comparison(distance, 0, {})
    examples = subject.examples.take(slice(int(max(200, _SAMPLE_WORK / subject.work))))
    ours, theirs = (evaluated(each, examples.x) for each in (subject.network, second.network))
    measured = {"max_difference": float(np.abs(ours - theirs).max())}
    if examples.classes:
        chosen = chosen_classes(theirs, subject.threshold)
        measured["accuracy"] = float((chosen == examples.y).mean())
        measured["disagreements"] = int((chosen != chosen_classes(ours, subject.threshold)).sum())
    else:
        measured["rmse"] = float(np.sqrt(np.mean((theirs - examples.y) ** 2)))
    return Comparison(distance, len(examples), measured)


def decide(subject: Subject, second: Second | None, statements: Sequence[str], deadline: Deadline) -> list[Answer]:
    """The models are f and g, with any final Softmax. Each statement gets an even share of the time that is left."""
    models, answers = {"f": subject.model} | ({} if second is None else {"g": second.model}), list[Answer]()
    for text in statements:
        if second is None and re.search(r"\bg\s*\(", text) and not re.search(r"\bg\s*\([^()]*\)\s*=(?!=)", text):
            raise ProvenetError("the statement calls g, which is the second model; name one after the first")
        spelled, on, arguments = _with_variables(subject, text)
        seconds = max(deadline.remaining / (len(statements) - len(answers)), 1.0)
        answer = answer_to(
            spelled, models, on, arithmetic=subject.arithmetic, timeout=seconds, progress=deadline.progress
        )
        values = {name.replace(arguments, "(x)"): value for name, value in answer.values.items()}
        answers.append(replace(answer, statement=text.strip(), values=values))
    return answers


def _with_variables(subject: Subject, text: str) -> tuple[str, dict[str, Any], str]:
    """x stands for all inputs. Where their names can serve, they are spelled out as the last text returned."""
    box, given = subject.box, listed_ranges(subject.on)
    by_label = dict(given)
    if len(given) == len(box) and by_label.keys() == set(box.names):
        sides = [by_label[name] for name in box.names]
    elif by_label.keys() == {None}:
        sides = [ends for _, ends in given] * (len(box) // len(given))
    else:
        sides = list(zip(box.lower, box.upper, strict=True))
    names = [re.sub(r"^(?=\d)|\W+", "_", name) for name in box.names]
    names = [name + "_" * (name.lower() in _TAKEN) for name in names]
    words = set(re.findall(NAME, re.sub(_CALL, "", text)))
    # A witness reads better by names, unless they are many.
    are_plain = len(set(names)) == len(names) <= _MOST_NAMED and all(re.fullmatch(NAME, name) for name in names)
    if words.isdisjoint(names) and ("x" in words or not are_plain):
        return text, {"x": sides if len(sides) > 1 else sides[0]}, "(x)"
    if len(set(names)) < len(names):
        raise ProvenetError("two inputs have one name but for spaces and signs; call them x[0], x[1] and so on")
    arguments = "(x)" if "x" in names else f"({', '.join(names)})"
    spelled = re.sub(_CALL, lambda call: call[1] + arguments, text)
    return spelled, dict(zip(names, sides, strict=True)), arguments
