"""What is audited: a network, a box and perhaps data, all checked before the long work starts."""

import os
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.core.box import Box, Ranges
from provenet.core.errors import ProvenetError, ProvenetWarning
from provenet.core.options import Arithmetic, whole_number
from provenet.core.progress import Progress
from provenet.formats.layered import in_layers_if_any, with_outputs
from provenet.formats.model_files import Model, OutputChoice, as_stored
from provenet.formats.stored import LOGITS
from provenet.formula.ranges import listed_ranges
from provenet.graph.builder import graph_of
from provenet.graph.graph import Graph
from provenet.graph.logits import ending_of
from provenet.network import Conv, MaxPool, Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU
from provenet.workflows.audit.data import TestReading, read_test_data
from provenet.workflows.boxes import analysed_on, network_boxes
from provenet.workflows.pixels import Units, image_shape
from provenet.workflows.regions import with_fixed_inputs
from provenet.workflows.robustness.classes import neurons_of
from provenet.workflows.train.data import Examples, files_read
from provenet.workflows.train.overlap import Overlap, overlap_with

Source = Literal["given", "certificate", "bytes", "data"]

_SHARES_OF_THE_BOX = (0.001, 0.003, 0.01, 0.03, 0.1)
_MOST_RADII = 20


@dataclass(frozen=True, eq=False)
class Subject:
    """`on` holds the ranges as they were given, `box` is the floats around them and `inner` those within.

    The `examples` are shuffled, so the first few are a random sample. `outside` of them lie outside the box.
    `overlap` tells which the network may have been trained on, and `left_out` such rows are not among them.
    `files` are those that were read. `network` is the `model`, in layers if it has any, and if `logits` is set
    without its final Softmax. With `scales`, a radius is a share of each input's own.
    """

    name: str
    model: Network | GraphModel
    network: Network | GraphModel
    logits: bool
    arithmetic: Arithmetic
    on: Ranges
    box: Box
    inner: Box
    source: Source
    examples: Examples | None
    outside: int
    overlap: Overlap
    left_out: int
    threshold: float | None
    pixels: Units | None
    image: tuple[int, ...] | None
    radii: Floats
    scales: Floats | None
    radii_from_data: bool
    training_size: int | None
    seed: int
    notes: tuple[str, ...]
    files: tuple[str, ...]

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.network, CPU, self.arithmetic)

    @property
    def unnamed(self) -> Network | GraphModel:
        """The model for `robustness`, whose labels are numbers of outputs and must not be taken for names."""
        if isinstance(self.model, Network):
            return replace(self.model, output_names=None, training=None)
        return replace(self.model, output_names=None)

    @property
    def layered(self) -> Network:
        """The network, for an analysis that needs layers."""
        if isinstance(self.network, GraphModel):
            raise self.network.lacks_layers("it")
        return self.network

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What bounds on the network rest on."""
        return assumptions_of(self.graph)

    @cached_property
    def varying(self) -> np.ndarray:
        """The numbers of the inputs that the box does not fix."""
        return np.flatnonzero(np.nextafter(self.box.lower, np.inf) < self.box.upper)

    @cached_property
    def neurons(self) -> int:
        return neurons_of(self.network)

    @cached_property
    def work(self) -> float:
        """What one evaluation costs, in dense multiplications. Samples are sized by it, so that runs repeat."""
        total = 100.0 * (self.neurons + self.network.inputs)
        layers = self.network.layers if isinstance(self.network, Network) else [node.layer for node in self.graph.nodes]
        for layer in layers:
            if isinstance(layer, MaxPool):
                total += 100 * layer.windows.size
            elif isinstance(layer.weight, Conv):
                total += 3 * layer.weight.kernel[0].size * layer.outputs
            else:
                total += min(layer.inputs * layer.outputs, 12 * layer.size)
        return total

    @property
    def limits(self) -> Any:
        """The ranges that perturbed points keep to: none if the data chose them, or do not keep to them."""
        return None if self.source == "data" or self.outside else self.on

    def points(self, count: int) -> Floats:
        """Random rows of the data or, without data, uniform points of the box."""
        return self.uniform(count) if self.examples is None else np.array(self.examples.x[:count], np.float64)

    def uniform(self, count: int) -> Floats:
        shares = np.random.default_rng(self.seed).random((count, self.network.inputs))
        low, high = np.array(self.inner.lower), np.array(self.inner.upper)
        return np.clip(low * (1 - shares) + high * shares, low, high)


def read_subject(
    model: Model,
    on: Ranges | None,
    data: Any,
    reading: TestReading,
    radius: Any,
    training_size: int | None,
    seed: int,
    progress: Progress,
    arithmetic: Arithmetic = "model",
    outputs: OutputChoice | None = None,
    *,
    every_row: bool = False,
) -> Subject:
    """The readers' warnings become notes. With `every_row`, the examples are all rows, in their own order."""
    seed = whole_number(seed, "the seed", least=0)
    training_size = None if training_size is None else whole_number(training_size, "the training size", least=1)
    radii = None if radius is None else np.unique(frozen_parameters(radius, "the radius"))
    if radii is not None and not (0 < len(radii) <= _MOST_RADII and radii[0] > 0):
        raise ProvenetError(f"give 1 to {_MOST_RADII} radii, all positive")
    needing = {**vars(reading), "radius": radius, "training_size": training_size}
    if data is None and (strays := [name for name, value in needing.items() if value is not None]):
        raise ProvenetError(f"`{strays[0]}=` applies to test data, and there is none; name it with `data=`")

    name = Path(model).name if isinstance(model, str | os.PathLike) else "network"
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        progress(f"Reading {name}")
        stored = as_stored(model, outputs=outputs)
        network = scores_of(stored.model, in_layers=not every_row)
        examples, pixels, threshold = (None,) * 3 if data is None else read_test_data(network, data, reading, progress)
    ending = ending_of(stored.model)
    # Amounts are compared with what the model really gives.
    if ending is not None and examples is not None and not examples.classes:
        network, ending = stored.model, None
    read = [model, *files_read(data, reading.target)]
    files = tuple(os.fspath(each) for each in read if isinstance(each, str | os.PathLike))
    told = [_without_folders(str(each.message), files) for each in heard if issubclass(each.category, ProvenetWarning)]
    # A notice is a caveat too, and is said once.
    notes = [*network.caveats, *(text for text in told if not text.endswith(": " + "; ".join(stored.notices)))]
    notes += [text for text in stored.notices if text not in notes]
    if not stored.hash_matches and stored.notices:
        notes.append("the file was altered after it was saved, so any certificate in it is set aside")

    if examples is not None and not network.input_names and not any(label for label, _ in listed_ranges(on)):
        network = replace(network, input_names=examples.input_names)
    overlap, left_out = Overlap(np.zeros(0, bool)), 0
    if examples is not None:
        examples, overlap, left_out = _sampled(network, examples, None if every_row else seed)
    image = image_shape(network.input_shape, None if examples is None else examples.shape)
    on, source = _ranges(on, network, examples, pixels, image is not None)
    box, inner = network_boxes(on, network)
    # The regions move a fixed input to a float, and every other analysis must speak of the same box.
    if (moved := network_boxes(fixed := with_fixed_inputs(on), network))[0] != box:
        on, (box, inner) = fixed, moved
        notes.append("an input is fixed at a number that float64 cannot hold; all claims are for the float beside it")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProvenetWarning)
        asked = analysed_on(network, box.lower, box.upper)
    beyond = [text for text in asked.caveats if text not in network.caveats]
    network, notes = asked, notes + beyond
    columns = (examples and examples.input_names) or ()
    if box.names != columns and set(box.names) == set(columns):
        raise ProvenetError("the ranges name the columns in another order; put both in that of the network's inputs")
    outside = 0
    if examples is not None:
        outside = int(((examples.x < box.lower) | (examples.x > box.upper)).any(axis=1).sum())
    scales = None
    if radii is None:
        # The box may not be in the units of the images, which are what the radii change.
        sides = Box(pixels[:1], pixels[1:], ("pixel",)) if pixels is not None and outside else box
        radii, scales = _default_radii(sides, by_column=not every_row)
    from_data = radius is None and source == "data"
    return Subject(
        name=name,
        model=replace(stored.model, input_names=network.input_names, caveats=(*stored.model.caveats, *beyond)),
        network=network,
        logits=ending is not None,
        arithmetic=arithmetic,
        on=on,
        box=box,
        inner=inner,
        source=source,
        examples=examples,
        outside=outside,
        overlap=overlap,
        left_out=left_out,
        threshold=threshold,
        pixels=pixels,
        image=image,
        radii=radii,
        scales=scales,
        radii_from_data=from_data,
        training_size=training_size or (network.training.rows if network.training else None),
        seed=seed,
        notes=(*notes,),
        files=files,
    )


def _default_radii(box: Box, *, by_column: bool) -> tuple[Floats, Floats | None]:
    """Shares of each side with those sides, or else lengths: the same shares of the narrowest side."""
    with np.errstate(over="ignore"):
        sides = np.minimum(np.array(box.upper) - np.array(box.lower), 1e300)
    varies = np.nextafter(box.lower, np.inf) < box.upper
    narrowest = float(min(sides[varies], default=1.0))
    if by_column and len(set(sides[varies])) > 1:
        return np.array(_SHARES_OF_THE_BOX), np.nextafter(np.where(varies, sides, narrowest), np.inf)
    return np.array([float(f"{share * narrowest:.2g}") for share in _SHARES_OF_THE_BOX]), None


def scores_of(model: Network | GraphModel, *, in_layers: bool) -> Network | GraphModel:
    if isinstance(model, Network):
        return model
    if not in_layers or model.origin.source is None:
        return model.before_ending()
    return in_layers_if_any(with_outputs(model, LOGITS).model if model.ending else model)


def _sampled(network: Network | GraphModel, examples: Examples, seed: int | None) -> tuple[Examples, Overlap, int]:
    """With a seed the rows are shuffled, and those that the network was trained on go, unless that leaves none."""
    overlap = (
        overlap_with(network, examples)
        if isinstance(network, Network)
        else Overlap(np.ones(len(examples), bool), checked=False)
    )
    if seed is None:
        return examples, overlap, 0
    rows = np.flatnonzero(overlap.new) if overlap.is_real and overlap.new.any() else np.arange(len(examples))
    rows = np.random.default_rng(seed).permutation(rows)
    return examples.take(rows), replace(overlap, new=overlap.new[rows]), len(examples) - len(rows)


def _without_folders(text: str, files: tuple[str, ...]) -> str:
    """A report is passed on, and a path tells of the machine and its user."""
    for path in sorted({*files, *(str(Path(file)) for file in files)}, key=len, reverse=True):
        text = text.replace(path, Path(path).name)
    return text


def _ranges(
    on: Ranges | None, network: Network | GraphModel, examples: Examples | None, pixels: Units | None, is_image: bool
) -> tuple[Any, Source]:
    if on is not None:
        return on, "given"
    if network.domain is not None:
        return network.domain, "certificate"
    if examples is None:
        raise ProvenetError("the inputs need ranges: give them, as in `on=(-1, 1)`, or give `data=` to take them from")
    if pixels is not None:
        return pixels, "bytes"
    if is_image:
        return (float(examples.x.min()), float(examples.x.max())), "data"
    return np.stack([examples.x.min(axis=0), examples.x.max(axis=0)], axis=1).astype(float).tolist(), "data"
