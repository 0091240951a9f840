"""How a classifier's outputs name a class: where a lone output changes it, and which label each output stands for."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.core.text import counted, listed
from provenet.network import Layer, Network
from provenet.network.calculus.composition import before_last_activation
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.graph_model import GraphModel
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.workflows.train.data import Examples, class_name, matched

# Rows, and multiplications, that are spent on testing an assumed order of the classes.
_TESTED_ROWS, _TESTING_WORK = 1000, 3e8
_NAME_THEM = 'name the class of each output in order, as in `classes="cat,dog"`'


def before_sigmoid(network: Network) -> Network | None:
    """The logit, if the network's one output is the sigmoid of it and nothing else."""
    return before_last_activation(network, {"sigmoid"}) if network.outputs == 1 else None


def own_threshold(network: Network | GraphModel) -> float | None:
    """Where the class of a lone output changes, if the model settles that."""
    if network.outputs > 1:
        return None
    if network.training is not None and network.training.classes:
        return 0.0
    if isinstance(network, Network):
        return None if before_sigmoid(network) is None else 0.5
    *_, squash, last = None, *network.origin.steps
    if squash is None or not isinstance(squash.rule, Layer) or last.sources != (len(network.origin.steps) - 2,):
        return None
    copies = isinstance(last.rule, Layer) and last.rule == Layer([[1]], None, "identity")
    return 0.5 if copies and squash.rule.activation.name == "sigmoid" and not squash.rule.identity.any() else None


def evaluated(network: Network | GraphModel, x: Floats) -> Floats:
    """The outputs, by means that start at once."""
    return evaluate_by_layers(network, x) if isinstance(network, Network) else network(x)


def neurons_of(network: Network | GraphModel) -> int:
    return sum(each.outputs for each in (network.layers if isinstance(network, Network) else network.origin.steps))


def read_threshold(network: Network | GraphModel, threshold: float | None) -> float | None:
    """The threshold of a classifier, which is None if it has several outputs."""
    if network.outputs > 1:
        if threshold is not None:
            raise ProvenetError("a threshold applies to a network with one output; with more, the largest one wins")
        return None
    if threshold is None and (threshold := own_threshold(network)) is None:
        raise ProvenetError(
            "the network has one output, and does not say above which value that means the second class; give "
            "`threshold=0` for a logit or `threshold=0.5` for a probability"
        )
    return finite_number(threshold, "the threshold")


def chosen_classes(outputs: Floats, threshold: float | None) -> NDArray[np.intp]:
    return outputs.argmax(axis=1) if threshold is None else (outputs[:, 0] > threshold).astype(np.intp)


def own_classes(network: Network | GraphModel) -> tuple[str, ...] | None:
    """The names of the classes, in the order of the outputs, where the model has them."""
    if network.outputs > 1:
        return network.output_names
    return network.training.classes if network.training is not None else None


def class_numbers(network: Network | GraphModel, labels: Any, count: int) -> NDArray[np.intp]:
    """Labels that are names of the network's classes, or numbers of its outputs, as the latter."""
    width, own = network.outputs, _spelled(own_classes(network) or ())
    kinds = f"the number of an output, from 0 to {width - 1}" if width > 1 else "0 and 1, or -1 and 1"
    kinds += f", or the classes {listed(own)}" * bool(own)
    given = np.ravel(labels)
    are_texts = any(isinstance(label, str) for label in given[:1].tolist())
    values = given if are_texts else real_array(labels, "the labels").ravel().astype(np.float64)
    names = _spelled([class_name(label) for label in values.tolist()])
    readings = []
    if own and set(names) <= set(own):
        numbers = {name: number for number, name in enumerate(own)}
        readings.append(np.array([numbers[name] for name in names], np.intp))
    numberings = [range(width)] if width > 1 else [(0, 1), (-1, 1)]
    if not are_texts and any(np.isin(values, allowed).all() for allowed in numberings):
        readings.append(np.maximum(values, 0).astype(np.intp))
    if len(names) != count or not readings:
        counted_from_one = not are_texts and np.isin(values, range(1, max(2, width) + 1)).all()
        cure = "; if they are counted from 1, subtract 1" * bool(len(names) == count and counted_from_one)
        raise ProvenetError(f"give one label for each of the {count:,} points: {kinds}{cure}")
    if not np.array_equal(readings[0], readings[-1]):
        raise ProvenetError(
            f"the labels could be the network's classes {listed(own)} or the numbers of its outputs, from 0; "
            "give the classes as texts"
        )
    return readings[0]


def with_classes(
    network: Network | GraphModel, examples: Examples, threshold: float | None, given: Any = None
) -> tuple[Examples, bool]:
    """The examples with their classes in the order of the outputs, and whether that order had to be assumed."""
    assert examples.classes is not None
    examples = replace(examples, classes=_spelled(examples.classes))
    found, count = set(examples.classes or ()), max(2, network.outputs)
    if given is not None:
        return matched(examples, None, _read_classes(given, count)), False
    own = _spelled(own_classes(network) or ())
    if found & set(own):
        return matched(examples, None, own), False
    from_zero, from_one = (tuple(map(str, range(first, first + count))) for first in (0, 1))
    numberings = [each for each in (from_zero, from_one, ("-1", "1")) if found <= set(each) and len(each) == count]
    if numberings:
        examples = matched(examples, None, numberings[0])
    elif own:
        return matched(examples, None, own), False
    elif len(found) != count:
        raise ProvenetError(
            f"{examples.source} has {counted(len(found), 'class')}, {listed(examples.classes or ())}, but the "
            f"network tells {count:,} apart; {_NAME_THEM}"
        )
    if "0" in found and numberings:
        return examples, False
    _require_fitting_order(network, examples, threshold, may_count_from_one=len(numberings) > 1)
    return examples, True


def _require_fitting_order(
    network: Network | GraphModel, examples: Examples, threshold: float | None, *, may_count_from_one: bool
) -> None:
    """The network's answers may refute an order. They never choose one, since that would flatter its accuracy."""
    from scipy.optimize import linear_sum_assignment

    assert examples.classes is not None
    work = network.size + 30 * neurons_of(network)
    rows = np.random.default_rng(0).permutation(len(examples))[: int(np.clip(_TESTING_WORK / work, 50, _TESTED_ROWS))]
    with np.errstate(all="ignore"):
        answers = chosen_classes(evaluated(network, examples.x[rows]), threshold)
    labels = examples.y[rows]
    (_, label), (_, answer) = (np.unique(each, return_inverse=True) for each in (labels, answers))
    confusion = np.zeros((label.max() + 1, answer.max() + 1), int)
    np.add.at(confusion, (label, answer), 1)
    right, best = int((answers == labels).sum()), int(confusion[linear_sum_assignment(confusion, maximize=True)].sum())
    shifted = int((answers == labels - 1).sum()) if may_count_from_one else 0
    if shifted > right or best > right + math.sqrt(len(rows)):
        other = "counted from 1" if shifted > right else "in another order"
        raise ProvenetError(
            f"the model does not say which output is which class of {examples.source}. As {listed(examples.classes)} "
            f"it gets {right:,} of {len(rows):,} rows right, but {shifted if shifted > right else best:,} with the "
            f"classes {other}; {_NAME_THEM}"
        )


def _read_classes(given: Any, count: int) -> tuple[str, ...]:
    items = given.split(",") if isinstance(given, str) else np.ravel(given).tolist()
    names = _spelled([class_name(item).strip() for item in items])
    if len(set(names)) != count or len(names) != count:
        raise ProvenetError(
            f"the network tells {count:,} classes apart, so name as many different ones with `classes=`"
        )
    return names


def _spelled(names: Sequence[str]) -> tuple[str, ...]:
    """With one spelling for each number: scikit-learn calls the class 1 "1.0" if the labels were floats."""

    def plain(name: str) -> str:
        with suppress(ValueError):
            return str(int(name.removesuffix(".0"))) if name.endswith(".0") else name
        return name

    spelled = tuple(map(plain, names))
    return spelled if len(set(spelled)) == len(set(names)) else tuple(names)
