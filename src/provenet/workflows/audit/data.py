"""Test data in the network's units, with its columns and classes in the order of the network's inputs and outputs."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.text import counted, listed
from provenet.core.warn import warn
from provenet.formats.tables.columns import Columns
from provenet.formats.tables.idx import is_idx
from provenet.formats.tables.read import is_frame
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.workflows.pixels import Units, in_units_of, squeezed
from provenet.workflows.robustness.classes import own_threshold, read_threshold, with_classes
from provenet.workflows.train.data import Examples, Reading, classified, matched, read_examples, with_targets_in_order
from provenet.workflows.train.input_ranges import warn_of_other_ranges


@dataclass(frozen=True)
class TestReading:
    """The caller's choices on how test data are read and meet the network. None leaves one open."""

    target: Any = None
    inputs: Columns | None = None
    decimal: str | None = None
    header: bool | None = None
    labels: bool | None = None
    classes: str | Sequence[str | float] | None = None
    threshold: float | None = None
    pixels: str | Units | None = None


class TestData(NamedTuple):
    """`pixels` are the units of images, and `threshold` is that of a classifier with one output."""

    examples: Examples
    pixels: Units | None
    threshold: float | None


def read_test_data(network: Network | GraphModel, data: Any, choices: TestReading, progress: Progress) -> TestData:
    target = choices.target
    if isinstance(data, tuple) and len(data) == 2 and target is None:
        data, target = data
    is_table = is_frame(data) or (isinstance(data, str | os.PathLike) and not is_idx(Path(data)))
    if target is None and is_table and network.outputs == 1 and network.output_names:
        target = list(network.output_names)
    about_classes = choices.threshold is not None or choices.classes is not None
    if about_classes and choices.labels is False:
        raise ProvenetError("`threshold=` and `classes=` apply to classes, and `labels=False` says that there are none")
    reading = Reading(choices.inputs, choices.decimal, choices.header, True if about_classes else choices.labels)

    examples = read_examples(data, target, reading, progress)
    if reading.labels is None and _holds_classes(network, examples) != bool(examples.classes):
        examples = _as_amounts(examples) if examples.classes else classified(examples)
    examples, pixels = in_units_of(network, _with_inputs(network, examples), choices.pixels)
    if network.training is not None:
        warn_of_other_ranges(network.training, examples)
    if not examples.classes:
        return TestData(_with_targets(network, examples), pixels, None)
    try:
        threshold = read_threshold(network, choices.threshold)
    except ProvenetError as error:
        if reading.labels is None:
            raise ProvenetError(f"{error}, or `labels=False` if the target holds amounts") from None
        raise
    examples, assumed = with_classes(network, examples, threshold, choices.classes)
    if assumed:
        warn(f"the outputs are taken to stand for the classes {listed(examples.classes or ())}, in this order")
    return TestData(examples, pixels, threshold)


def _as_amounts(examples: Examples) -> Examples:
    return replace(examples, y=np.array(examples.classes, float)[examples.y, None], classes=None)


def _holds_classes(network: Network | GraphModel, examples: Examples) -> bool:
    """Words are classes. Whether numbers are is for the network to settle."""
    if examples.classes is not None and not all(name.isdecimal() for name in examples.classes):
        return True
    if examples.classes is None and examples.y.shape[1] > 1:
        return False
    if network.outputs > 1:
        return True
    if network.training is not None:
        return network.training.classes is not None
    is_two_valued = len(values := np.unique(examples.y)) <= 2 and not (values % 1).any()
    if own_threshold(network) is not None:
        return is_two_valued
    # An output that bears the target's name is an amount: a classifier's bear the names of the classes.
    is_amount = network.output_names is not None and network.output_names == examples.target_names
    return is_two_valued and not is_amount and len(values) == 2 < len(examples)


def _with_inputs(network: Network | GraphModel, examples: Examples) -> Examples:
    if network.input_names and examples.input_names:
        return matched(examples, network.input_names, None)
    if (count := math.prod(examples.shape)) != network.inputs:
        which = f" ({listed(examples.input_names)}); pick them with `inputs=`" if examples.input_names else ""
        has = counted(network.inputs, "input")
        raise ProvenetError(f"the network has {has}, but {examples.source} has {count:,}{which}")
    ours, theirs = squeezed(network.input_shape or ()), squeezed(examples.shape)
    if len(ours) > 1 and len(theirs) > 1 and ours != theirs:
        raise ProvenetError(f"the network takes points of shape {ours}, but those of {examples.source} have {theirs}")
    if examples.input_names and network.inputs > 1:
        warn(f"the network's inputs have no names, so the columns {listed(examples.input_names)} are taken in order")
    return examples


def _with_targets(network: Network | GraphModel, examples: Examples) -> Examples:
    if examples.y.shape[1] != network.outputs:
        raise ProvenetError(
            f"the network has {counted(network.outputs, 'output')}, but {examples.source} has "
            f"{counted(examples.y.shape[1], 'target')}; name one column for each output, or one column of classes"
        )
    return with_targets_in_order(examples, network.output_names)
