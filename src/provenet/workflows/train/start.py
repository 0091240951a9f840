"""The network that training starts from, and the units in which it trains."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.core.table import TABLE_CELLS
from provenet.core.warn import warn
from provenet.formats.model_files import Model, as_stored
from provenet.graph.logits import ending_of
from provenet.learn.training.architectures import architecture, for_standardised_data
from provenet.learn.training.initialisation import initialise
from provenet.learn.training.parameters import Parameters
from provenet.learn.training.scaling import Scaling, in_scaled_units, without_constants
from provenet.network import Conv, MaxPool, Network
from provenet.network.activations import as_activation
from provenet.workflows.pixels import Units, converted, units_of_images, units_text
from provenet.workflows.robustness.classes import before_sigmoid, own_classes
from provenet.workflows.train.data import Examples, matched, with_targets_in_order
from provenet.workflows.train.input_ranges import warn_of_other_ranges
from provenet.workflows.train.options import Architecture
from provenet.workflows.train.overlap import table_of
from provenet.workflows.train.rows import record_of

# Adam in float64 keeps about a dozen vectors of this length.
TRAINED_SIZE = 20_000_000
_MANY_CLASSES = 100


def new_network(examples: Examples, options: Architecture) -> Network:
    hidden, channels, shape = options.hidden, _sizes(options.conv, "conv"), examples.shape
    widths = _sizes(((128,) if channels else (64, 64)) if hidden is None else hidden, "hidden")
    if channels and len(shape) < 3:
        # A bare image, or a row taken as a signal, has one channel.
        shape = (1, *shape)
    if examples.classes is not None and len(examples.classes) < 2:
        raise ProvenetError(
            f"{examples.source}: every row has the class {examples.classes[0]!r}; a classifier needs two"
        )
    outputs = len(examples.classes) if examples.classes else examples.y.shape[1]
    if examples.classes and outputs > max(_MANY_CLASSES, len(examples) / 2):
        raise ProvenetError(
            f"{examples.source} has {outputs:,} classes in {len(examples):,} rows, so most occur once and cannot be "
            "learnt; is the target a column of names or of amounts?"
        )
    if len(examples) * outputs > TABLE_CELLS:
        raise LimitError(f"{outputs:,} outputs at {len(examples):,} rows are past the limit of {TABLE_CELLS:,} values")
    if not channels:
        _require_size(sum((a + 1) * b for a, b in zip([examples.x.shape[1], *widths], [*widths, outputs], strict=True)))
    sigma = as_activation("relu" if options.activation is None else options.activation)
    return architecture(shape, channels, widths, outputs, sigma)


def given_network(start: Model, examples: Examples) -> tuple[Network, Examples]:
    """The network in `start`, and the examples in its units and in the order of its names."""
    stored = as_stored(start, _module_input_shape(start, examples.shape))
    if examples.classes is None and (ending := ending_of(stored.model)) is not None:
        raise ProvenetError(
            f"the model ends in a {ending.name}, which training keeps only as part of the cross-entropy, and the "
            f"targets of {examples.source} are amounts. If they are classes, pass `labels=True`; to fit the logits to "
            'them, load the model with `outputs="logits"` and start from that'
        )
    net = stored.network
    examples = with_targets_in_order(matched(examples, net.input_names, None), net.output_names)
    if net.inputs != examples.x.shape[1]:
        raise ProvenetError(
            f"the network takes {net.inputs:,} inputs, but {examples.source} has {examples.x.shape[1]:,}"
        )
    if examples.classes is not None:
        numbered = tuple(map(str, range(net.outputs)))
        classes = own_classes(net) or (numbered if net.outputs > 1 and set(examples.classes) <= set(numbered) else None)
        # Cross-entropy takes logits, and a probability would stand for the second class everywhere.
        net, examples = before_sigmoid(net) or net, matched(examples, None, classes)
    examples = with_pixels(examples, net.training.pixels if net.training else None)
    if net.training is not None:
        warn_of_other_ranges(net.training, examples)
    wanted = len(examples.classes) if examples.classes else examples.y.shape[1]
    if net.outputs != wanted and not (examples.classes and (net.outputs, wanted) == (1, 2)):
        what = "classes" if examples.classes else "target(s); if the target holds classes, pass `labels=True`"
        raise ProvenetError(f"the network has {net.outputs:,} output(s), but {examples.source} has {wanted:,} {what}")
    if (table := table_of(net)) is not None:
        net = replace(net, training=record_of(table, table, None, None))
    # The proof and the caveats spoke of the old weights.
    return replace(net, proof=None, caveats=(), parts_box=None), examples


def with_pixels(examples: Examples, units: Units | None) -> Examples:
    """Images in the units that the network is trained in."""
    if units is None or (found := units_of_images(examples, units)) == units:
        return examples
    warn(f"the pixels of {examples.source} are scaled to run {units_text(units)}, as in training")
    return converted(examples, found, units)


def named(net: Network, examples: Examples) -> Network:
    outputs = examples.classes or examples.target_names
    return replace(
        net,
        input_names=net.input_names or examples.input_names,
        output_names=outputs if outputs and len(outputs) == net.outputs else net.output_names,
    )


def first_parameters(
    net: Network, options: Architecture, training: Examples, random: np.random.Generator
) -> tuple[Parameters, tuple[Scaling | None, Scaling | None]]:
    """The first weights, and the scalings of the inputs and the targets that they are for."""
    frozen = tuple(options.frozen) if isinstance(options.frozen, Iterable) else (options.frozen,)
    layout, scheme = Parameters(net, frozen=frozen), options.initialisation
    _require_gradients(layout)
    units = _scalings(layout, training, options.keeps_weights) if options.scale else (None, None)
    if options.keeps_weights:
        net = in_scaled_units(net, *units)
    else:
        net = for_standardised_data(net, random) if scheme is None else initialise(net, scheme, seed=random)
        net = without_constants(net, *units) if options.start is None else net
    return Parameters(net, frozen=frozen, parameterisation="ntk" if scheme == "ntk" else "standard"), units


def _scalings(parameters: Parameters, examples: Examples, given: bool) -> tuple[Scaling | None, Scaling | None]:
    """How to standardise inputs and targets. A side is left alone if folding would break a sharing or a freeze."""
    net, blocks = parameters.start, parameters.blocks
    tied = {position[0] for positions in net.shared for position in positions}

    def may_change(number: int) -> bool:
        block = blocks[number]
        return block is not None and number not in tied and (block.free or not given)

    inputs = targets = None
    if may_change(0):
        conv = net.layers[0].weight if isinstance(net.layers[0].weight, Conv) else None
        pads = conv is not None and any(conv.geometry["padding"])
        inputs = Scaling.of(examples.x, together=conv is not None or len(examples.shape) > 1, centred=not pads)
    if examples.classes is None and may_change(net.depth) and not isinstance(net.layers[-1].weight, Conv):
        targets = Scaling.of(examples.y)
    return inputs, targets


def is_convolutional(net: Network) -> bool:
    return any(not isinstance(layer, MaxPool) and isinstance(layer.weight, Conv) for layer in net.layers)


def _require_gradients(parameters: Parameters) -> None:
    if not parameters.size:
        raise ProvenetError("every layer is frozen, so there is nothing to train")
    _require_size(parameters.size)
    if any(block and block.free and block.map.layer.activation.operator.shape.jumps for block in parameters.blocks):
        raise ProvenetError("a step function passes no gradient; freeze its layer, or choose another activation")


def _require_size(size: int) -> None:
    if size > TRAINED_SIZE:
        raise LimitError(f"the network would have {size:,} parameters; training takes at most {TRAINED_SIZE:,}")


def _sizes(given: Any, what: str) -> list[int]:
    sizes = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [whole_number(size, f"each entry of {what}", least=1) for size in sizes]


def _module_input_shape(start: Any, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The shape of a point, for a PyTorch module, with a channel axis if its first convolution misses one."""
    if not hasattr(start, "modules") or hasattr(start, "provenet_input_shape"):
        return None
    first: Any = next((each for each in start.modules() if not list(each.children())), None)
    return (1, *shape) if hasattr(first, "in_channels") and np.size(first.kernel_size) == len(shape) else shape
