"""Groups of neurons as a chain of layers. A value that a later layer needs waits in identity neurons."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign.assembly import Block, assembled
from provenet.formats.onnx.foreign.neurons import Form, Neurons, Reads, columns_in
from provenet.network import Conv, Layer, MaxPool
from provenet.network.activations import IDENTITY
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.softmax import Softmax
from provenet.operators.multivariate.composites import Standardise

# The neurons that a layer holds: for each group in turn, which of its members.
_Layout: TypeAlias = dict[Neurons, NDArray[np.int64]]


def schedule(inputs: Neurons, outputs: Form) -> list[Layer]:
    last = Neurons(len(outputs), outputs, depth=outputs.depth + 1)
    members, reads = needed(last)
    readers: dict[Neurons, set[Neurons]] = {inputs: set()}
    for group, sources in reads.items():
        for source in sources:
            readers.setdefault(source, set()).add(group)
    waiting = sorted(reads, key=lambda group: group.depth)
    layout: _Layout = {inputs: np.arange(inputs.size)}
    layers: list[Layer] = []
    size = 0
    while waiting:
        chosen = _compatible([group for group in waiting if all(source in layout for source in reads[group])])
        waiting = [group for group in waiting if group not in chosen]
        carried: _Layout = {}
        for source in layout:
            readers[source] -= set(chosen)
            if readers[source]:
                carried[source] = np.flatnonzero(np.any([reads[group][source] for group in readers[source]], axis=0))
        computed = {group: members[group] for group in chosen}
        layers.append((affine_layer if chosen[0].windows is None else pooling_layer)(layout, computed, carried))
        layout = computed | carried
        size += layers[-1].size
        require_within_limits(size, len(layers) - 1)
    return layers


def needed(last: Neurons, besides: "Reads | None" = None) -> tuple[_Layout, dict[Neurons, Reads]]:
    """For each group that the outputs are wired to, the members that matter and the neurons that these read.

    The neurons `besides` matter though no output reads them.
    """
    wanted = (besides or {}) | {last: np.ones(last.size, bool)}
    groups, seen = list(wanted), set(wanted)
    for group in groups:
        fresh = [source for source in group.wiring if source not in seen]
        groups += fresh
        seen.update(fresh)
    members: _Layout = {}
    reads: dict[Neurons, Reads] = {}
    for group in sorted(groups, key=lambda group: -group.depth):
        if group.sums is None or group not in wanted:
            continue
        terms = group.wiring
        whole = isinstance(group.operator, Softmax | Standardise) or any(
            isinstance(term, Conv) for term in terms.values()
        )
        rows = members[group] = np.arange(group.size) if whole else np.flatnonzero(wanted[group])
        if group.windows is not None:
            rows = np.unique(group.windows[rows])
        marks = {
            source: columns_in(term[rows]) if sparse.issparse(term) else group.sums.reads[source]
            for source, term in terms.items()
        }
        reads[group] = {source: marked for source, marked in marks.items() if marked.any()}
        for source, marked in reads[group].items():
            wanted[source] = marked | wanted.get(source, False)
    return members, reads


def _compatible(ready: list[Neurons]) -> list[Neurons]:
    """The groups for one layer: those with one activation or none, or else those that pool."""
    affine = [group for group in ready if group.windows is None]
    sigma = next((group.activation for group in affine if group.activation != IDENTITY), IDENTITY)
    return [group for group in affine if group.activation in (sigma, IDENTITY)] or ready


def affine_layer(layout: _Layout, computed: _Layout, carried: _Layout) -> Layer:
    parts = [(group.sums, rows, group.activation) for group, rows in computed.items() if group.sums is not None]
    parts += [(group.values, rows, IDENTITY) for group, rows in carried.items()]
    blocks = [
        Block(i, j, _part(form.terms[source], rows, columns))
        for i, (form, rows, _) in enumerate(parts)
        for j, (source, columns) in enumerate(layout.items())
        if source in form.terms
    ]
    weight = assembled(blocks, [len(rows) for _, rows, _ in parts], [len(columns) for columns in layout.values()])
    return Layer(
        weight,
        np.concatenate([form.bias[rows] for form, rows, _ in parts]),
        next((sigma for _, _, sigma in parts if sigma != IDENTITY), IDENTITY),
        identity=np.concatenate([np.full(len(rows), sigma == IDENTITY) for _, rows, sigma in parts]),
    )


def _part(term: Any, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> Any:
    return term if term.shape == (len(rows), len(columns)) else term[rows][:, columns]


def pooling_layer(layout: _Layout, computed: _Layout, carried: _Layout) -> MaxPool:
    places, inputs = {}, 0
    for source, columns in layout.items():
        places[source] = np.zeros(source.size)
        places[source][columns] = inputs + np.arange(len(columns))
        inputs += len(columns)
    windows = []
    for group, rows in computed.items():
        assert group.sums is not None and group.windows is not None
        # Each row of a held form picks one neuron, so applying it to places gives places.
        picked = np.sum([term @ places[source] for source, term in group.sums.terms.items() if source in places], 0)
        windows.append(picked[group.windows[rows]])
    windows += [places[source][rows, None] for source, rows in carried.items()]
    length = max(part.shape[1] for part in windows)
    require_within_limits(length * sum(map(len, windows)))
    padded = [np.pad(part, [(0, 0), (0, length - part.shape[1])], mode="edge") for part in windows]
    return MaxPool(np.concatenate(padded).astype(np.int64), inputs)
