"""Data goes in, and a trained network comes out."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.core.warn import warn
from provenet.learn.training.backpropagation import Risk
from provenet.learn.training.fitting import as_numpy
from provenet.learn.training.initialisation import generator
from provenet.learn.training.parameters import Parameters
from provenet.learn.training.planning import products
from provenet.learn.training.scaling import Scaling, in_raw_units
from provenet.network.training_record import TrainingRecord
from provenet.workflows.train.data import (
    Examples,
    Reading,
    matched,
    read_examples,
    with_guessed_classes,
    with_targets_in_order,
)
from provenet.workflows.train.faults import diagnose
from provenet.workflows.train.input_ranges import warn_of_other_ranges
from provenet.workflows.train.options import (
    Architecture,
    Evaluation,
    Optimisation,
    Points,
    Targets,
    TestData,
    TrainingOptions,
    grouped,
)
from provenet.workflows.train.overlap import recorded, repeated
from provenet.workflows.train.rows import record_of, split
from provenet.workflows.train.run import Run, run
from provenet.workflows.train.start import first_parameters, given_network, named, new_network, with_pixels
from provenet.workflows.train.trained import History, Trained, figures

__all__ = ["Trained", "train"]

# Multiplications spent on the figures of the training rows: a few seconds.
_MEASURING_WORK = 1e10


def train(
    x: Points,
    y: "Targets | None" = None,
    *,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Unpack[TrainingOptions],
) -> Trained:
    """Fit a network to data, under the square loss for amounts and cross-entropy for classes.

    `x` and `y` are arrays, a table and the name of its target column, or two IDX files. Part of the rows is held out,
    and the epoch that does best on them is returned. Its figures are measured, and nothing is proved. Ctrl-C ends the
    run and returns the best so far; a run that diverges raises `DivergenceError`. `seed` fixes the split, the first
    weights and the batches. The `options` follow, and docs/training.md says how those left out are chosen.

    **Data.** `labels` says whether the target's numbers are classes. In a table, `inputs` picks the input columns,
    `decimal` is the decimal mark, and `header` says whether the first row holds names.

    **Network.** It has the `hidden` widths, by default (64, 64), after convolutions with the channels `conv`, and the
    `activation`, by default "relu". Or it is `start`: anything that `load` takes. `initialisation` draws the weights
    anew, as "he", "lecun", "xavier" or "ntk". The layers that `frozen` numbers from 0 do not train. With
    `scale=False`, the data are not standardised.

    **Optimisation.** `optimiser` is "adam" (the default), "gd", "sgd", "heavy_ball", "nesterov", "adagrad", "rmsprop"
    or a `Rule`. `step` is its step size, under the `schedule` "constant" or "cosine". It makes `epochs` passes over
    the rows, with `batch` of them in each step. `weight_decay` r adds r |w|^2 / 2 to the loss. `device` is "cpu" (the
    default), "cuda", "cuda:N" or "mps".

    **Evaluation.** `holdout` is the share of the rows that is held out, by default 0.2 and at most 5,000 rows. `test`
    is a pair (x, y), a table or an IDX file, and is used only to measure.

    >>> x = np.linspace(-100, 100, 200)
    >>> fitted = train(x, 5 + abs(x), hidden=(16,), epochs=200)
    >>> fitted.held_out["r2"].lower > 0.999, fitted.held_out["r2"].basis, fitted([-50.0]).round()
    (True, 'measured', array([[55.]]))
    """
    return train_with(x, y, *grouped(options), seed, progress or silent)


def train_with(
    x: Points,
    y: "Targets | None",
    reading: Reading,
    architecture: Architecture,
    optimisation: Optimisation,
    evaluation: Evaluation,
    seed: int,
    progress: Progress,
) -> Trained:
    # Apart, so that the held-out rows do not depend on the architecture.
    splitting, drawing, shuffling = generator(whole_number(seed, "seed", least=0)).spawn(3)
    examples = read_examples(x, y, reading, progress)
    if reading.labels is None:
        examples = with_guessed_classes(examples)
    if architecture.start is None:
        net = new_network(examples, architecture)
    else:
        net, examples = given_network(architecture.start, examples)
    earlier = net.training if architecture.keeps_weights else None
    tested = None
    if evaluation.test is not None:
        tested = _test_examples(evaluation.test, examples, reading, progress)
    progress("Holding out rows")
    training, held_out = split(examples, evaluation.holdout, splitting, earlier)
    record = record_of(examples, training, held_out, earlier)
    if tested is not None:
        tested = with_pixels(tested, record.pixels)
        warn_of_other_ranges(record, tested)
        tested = _new_rows(tested, examples, earlier)

    progress("Scaling the data")
    parameters, units = first_parameters(net, architecture, training, drawing)
    judge = None if held_out is None else _risk(parameters, held_out, *units)
    outcome = run(_risk(parameters, training, *units), judge, optimisation, shuffling, progress)

    net = named(in_raw_units(parameters.network(as_numpy(outcome.fit.w)), *units), examples)
    net = replace(net, training=record)
    sample = training.take(slice(None, None, math.ceil(len(training) * products(parameters) / _MEASURING_WORK)))
    parts = {"held_out": held_out, "test": tested, "training": sample}
    measured: dict[str, Any] = {part: {} for part in parts}
    try:
        for part, rows in parts.items():
            measured[part] = figures(net, rows, part.replace("_", "-"), progress)
    except KeyboardInterrupt:
        outcome.fit.ending = "diverged" if outcome.fit.ending == "diverged" else "interrupted"
    counts = {"training": training, "held_out": held_out, "test": tested, "sampled": sample}
    result = Trained(
        net,
        _history(outcome, examples, units[1], held_out is not None),
        examples.classes,
        rows={part: len(rows or ()) for part, rows in counts.items()},
        settings={**outcome.settings, "seed": int(seed)},
        **measured,
    )
    diagnose(result, outcome, training, scaled=units[0] is not None, keeps_weights=architecture.keeps_weights)
    return result


def _test_examples(test: TestData, like: Examples, reading: Reading, progress: Progress) -> Examples:
    """`test` is a pair (x, y), a table with the same columns, or an IDX file with its labels beside it."""
    plain = Reading(labels=like.classes is not None)
    if isinstance(test, tuple | list):
        if len(test) != 2:
            raise ProvenetError("test must be a pair (x, y), a table, or an IDX file")
        examples = read_examples(test[0], test[1], plain, progress)
    elif like.columns is None:
        examples = read_examples(test, None, plain, progress)
    else:
        target, inputs = like.columns
        examples = read_examples(test, target, replace(reading, inputs=inputs, labels=plain.labels), progress)
    examples = with_targets_in_order(matched(examples, like.input_names, like.classes), like.target_names)
    if examples.x.shape[1] != like.x.shape[1] or examples.y.shape[1:] != like.y.shape[1:]:
        raise ProvenetError("the test data must have as many inputs and targets as the training data")
    return examples


def _new_rows(tested: Examples, examples: Examples, earlier: TrainingRecord | None) -> Examples | None:
    """The test rows that neither this run nor an earlier one has had."""
    overlaps = [repeated(examples, tested), *([recorded(earlier, tested)] if earlier else [])]
    if any(each.obstacle for each in overlaps):
        warn("the test data hold training rows with changed digits, which cannot all be found, so nothing is tested")
        return None
    new = np.all([each.new for each in overlaps], axis=0)
    if new.all():
        return tested
    where = "are in the training data" + ", or may have been in that of the network to start from" * bool(earlier)
    left = "are left out of the test" if new.any() else "none is left to test on"
    warn(f"{len(new) - new.sum():,} of the {len(new):,} test rows {where}, and {left}")
    return tested.take(new) if new.any() else None


def _risk(parameters: Parameters, examples: Examples, inputs: Scaling | None, targets: Scaling | None) -> Risk:
    x = examples.x if inputs is None else inputs(examples.x)
    y = examples.y if targets is None else targets(examples.y)
    return Risk(parameters, x, y, "cross_entropy" if examples.classes else "square")


def _history(outcome: Run, examples: Examples, targets: Scaling | None, holds_out: bool) -> History:
    loss, unit, fit = "cross-entropy" if examples.classes else "mean squared error", 1.0, outcome.fit
    if targets is not None and len(targets.spread) == 1:
        unit = float(targets.spread[0]) ** 2
    elif targets is not None:
        loss, unit = "mean squared error over the variance", 1 / len(targets.spread)
    elif not examples.classes:
        unit = 1 / examples.y.shape[1]
    with np.errstate(over="ignore"):
        training, held_out = unit * np.array(fit.training), unit * np.array(fit.held_out) if holds_out else None
    bound = None if outcome.bound is None else unit * outcome.bound
    return History(loss, training, held_out, fit.best, fit.steps, fit.ending, outcome.theorem, bound)
