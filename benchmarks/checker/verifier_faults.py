"""Faults to plant in the search behind `verify(..., proof=)`. Under each it calls some false properties "unsat".

Each also blinds the search to witnesses and to points within rounding, which would otherwise give the fault away.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.evidence import decide, input_tree, neuron_tree, rules
from provenet.analyze.evidence.model import ChargedModel
from provenet.analyze.evidence.task import Task
from provenet.analyze.search.closeness import Closeness
from provenet.analyze.search.witness import Replay
from provenet.network.chain import ChainLayer
from provenet.numerics.branch_and_bound import select


@contextmanager
def planted(owner: Any, name: str, fault: Callable[..., Any]) -> Iterator[None]:
    """`fault` takes the place of that function, and gets the real one as its first argument."""
    real = getattr(owner, name)
    with (
        mock.patch.object(owner, name, lambda *arguments, **options: fault(real, *arguments, **options)),
        mock.patch.object(Replay, "witness_near", lambda *_: None),
        mock.patch.object(Closeness, "check", lambda *_: None),
    ):
        yield


def first_halves_only(step: Any, *arguments: Any) -> Any:
    return select(step(*arguments), slice(0, None, 2))


def no_rounding(of: Any, chain: Any, rounding: bool) -> Any:
    return of(chain, False)


def chord_too_low(relax: Any, *arguments: Any) -> Any:
    layer = relax(*arguments)
    layer.lines[:, 1, :, 1] *= -0.5
    return layer


def clipped_too_far(clipped_by: Any, boxes: Domains, bounds: Any, *arguments: Any) -> Any:
    return clipped_by(boxes, bounds / 8, *arguments)


def last_clause_dropped(clipped: Any, task: Task, layers: Any, boxes: Domains, clauses: Any, domain_of: Any) -> Any:
    is_open, *others = clipped(task, layers, boxes, clauses, domain_of)
    return is_open & (clauses < len(task.lengths) - 1), *others


def last_case_dropped(rule_out: Any, search: Any, root: int, deadline: Any) -> str:
    return rule_out(search, root, deadline) if root < len(search.cases) - 1 else "linear bounds"


def bias_negated(plus: Any, layer: ChainLayer, term: Any) -> ChainLayer:
    return plus(layer, -term)


def box_too_small(bound_neurons: Any, model: ChargedModel, boxes: Domains, *arguments: Any) -> Any:
    """The ranges of the neurons miss a tenth of each side."""
    inset = (boxes.upper - boxes.lower) / 10
    return bound_neurons(model, replace(boxes, lower=boxes.lower + inset, upper=boxes.upper - inset), *arguments)


def live_neurons_pruned(restricted: Any, model: ChargedModel, kept: list[Any]) -> ChargedModel:
    return restricted(model, [*(np.array_split(each, 2)[0] for each in kept[:-1]), kept[-1]])


FAULTS: dict[str, Callable[[], AbstractContextManager[None]]] = {
    "a half of each box is missed": partial(planted, input_tree, "_step", first_halves_only),
    "the active side of each split neuron is missed": partial(planted, neuron_tree, "_step", first_halves_only),
    "the runtime's rounding is left out": partial(planted, ChargedModel, "of", no_rounding),
    "the chord lies too low": partial(planted, rules, "relax", chord_too_low),
    "boxes are clipped too far": partial(planted, rules, "clipped_by", clipped_too_far),
    "the last clause is dropped": partial(planted, Task, "clipped_as_usual", last_clause_dropped),
    "the last case is dropped": partial(planted, decide._Recording, "_rule_out", last_case_dropped),
    "biases are read with the wrong sign": partial(planted, ChainLayer, "plus", bias_negated),
    "neurons are bounded on too small a box": partial(planted, input_tree, "bound_neurons", box_too_small),
    "live neurons are pruned": partial(planted, ChargedModel, "restricted", live_neurons_pruned),
}
