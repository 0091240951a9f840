"""Every value of a graph on one box as an affine form in symbols that lie in [-1, 1] (Singh et al. 2018).

The symbols stand for the inputs, and for what each neuron adds to its linear part. Unlike lines, forms show how the
entries of a vector move together, which bounds a product of two matrices far better. This runs on the host.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.ellipsoids import largest_inner_products
from provenet.analyze.bounds.forms import LARGEST, Forms, NoForms, add_product, mapped, room_for
from provenet.analyze.bounds.loops import PAD
from provenet.analyze.bounds.relaxation import Range, Relaxation, relax
from provenet.core.deadline import Deadline
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import InnerSums, ProductOperation
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY

# A remainder becomes a symbol, which later sums can cancel, once it is some share of its form's radius. The work grows
# with the square of the number of values, and so does that share, up to a limit.
_VALUES_FOR_ALL, _LARGEST_SHARE = 5e5, 0.01


class Kinks(NamedTuple):
    """Unstable neurons of one node. For each, activation(z) = `slope` z + `middle` + `reach` times its symbol."""

    activation: Activation
    sums: Forms
    symbols: NDArray[np.intp]
    slope: Floats
    middle: Floats
    reach: Floats


class Zonotopes:
    """`run` gives the outputs' forms. The first symbols are those of the `inputs`, one for each."""

    def __init__(self, graph: Graph, domain: Domains, deadline: Deadline) -> None:
        self._graph, self._domain, self._deadline, self._gamma = graph, domain, deadline, graph.gamma
        (lower,), (upper,), self.symbols = domain.lower, domain.upper, graph.inputs
        centre = lower / 2 + upper / 2
        radius = np.nextafter(np.maximum(upper - centre, centre - lower), np.inf)
        fresh = sparse.diags_array(radius, format="csr")
        self.inputs = Forms(centre, np.zeros((graph.inputs, 0)), np.zeros(graph.inputs), radius, fresh)
        self.kinks: list[Kinks] = []
        values = sum(node.outputs for node in graph.nodes if not isinstance(node, ProductOperation))
        self._share = min(_LARGEST_SHARE, (values / _VALUES_FOR_ALL) ** 2)

    def run(self) -> Forms:
        """Raises `NoForms`."""
        nodes = self._graph.nodes

        def through(index: int, read: list[tuple[Forms, Range]]) -> list[tuple[Forms, Range]]:
            self._deadline.check()
            node, forms = nodes[index], [each for each, _ in read]
            if isinstance(node, ProductOperation) and isinstance(nodes[index + 1], InnerSums):
                return read
            if isinstance(node, InnerSums | ProductOperation):
                total = node if isinstance(node, InnerSums) else None
                values = self._products(nodes[index - (total is not None)], total, forms)
                ends = values.ends()
            else:
                lower, upper = (np.hstack([each[side] for _, each in read]) for side in (0, 1))
                values, ends = self._neurons(node, forms, (lower, upper))
            return [(self._with_symbols(values), ends)]

        start = [(self.inputs, (self._domain.lower, self._domain.upper))]
        return self._graph.forward(start, through, lambda each: [part for parts in each for part in parts])[0][0]

    def _rounded(self, node: Node, sums: Forms, sizes: Floats) -> Forms:
        """With the error of a runtime's sums, given bounds on the magnitudes of what the node reads."""
        if node.errors is None:
            return sums
        scale = (node.magnitudes.apply(sizes) + np.abs(node.bias)) * (1 + self._gamma)
        errors = node.errors.of_sums(sizes, scale) * (SAFETY + self._gamma)
        if node.errors.may_overflow(sizes, scale + errors).any():
            raise NoForms
        return replace(sums, remainder=(sums.remainder + errors[0]) * SAFETY)

    def _neurons(self, node: Node, read: list[Forms], ends: Range) -> tuple[Forms, Range]:
        gamma, sums = self._gamma, mapped(node.weight.to_csr(), node.bias, read, self._gamma)
        sums = self._rounded(node, sums, np.maximum(-ends[0], ends[1]))
        lower, upper = node.narrowed(ends, *sums.ends())
        if not node.bends.any() and node.width == node.outputs and (node.errors is None or node.errors.values is None):
            return sums, (lower, upper)
        exact = relax(node.rounded_as(None), lower, upper, np.zeros_like(lower), gamma)
        layer, (slope, middle, reach) = replace(exact, node=node), _parallel_lines(exact, gamma)
        least, most = layer.as_computed(layer.value_range(ends))
        if not np.maximum(-least, most).max() <= min(LARGEST, np.inf if node.errors is None else node.errors.largest):
            raise NoForms

        kinked = exact.unstable[0] & node.kinked & node.bends
        kept, first, errors = np.flatnonzero(kinked), self.symbols, layer.value_errors()
        if len(kept):
            self.symbols += len(kept)
            symbols = np.arange(first, self.symbols)
            self.kinks.append(Kinks(node.layer.activation, sums[kept], symbols, slope[kept], middle[kept], reach[kept]))
        remainder = np.abs(slope) * sums.remainder + gamma * (np.abs(slope) * sums.size + np.abs(middle) + reach)
        remainder = node.by_value(remainder + np.where(kinked, 0.0, reach)) + (0.0 if errors is None else errors[0])
        generators = node.gather(np.multiply(sums.generators, slope[:, None], out=sums.generators).T).T
        values = Forms.of(node.gather(slope * sums.centre + middle), generators, remainder * SAFETY + PAD)
        signs = node.spread(np.ones((1, node.outputs)))[0]
        return values.with_symbols(first, kept % node.outputs, (signs * reach)[kept]), (least, most)

    def _products(self, products: Node, total: Node | None, read: list[Forms]) -> Forms:
        """Tangent planes at the centres. With a `total`, only its sums are formed, and their remainders as a whole."""
        assert isinstance(products, ProductOperation)
        picks, count, gamma = products.operands.to_csr(), products.outputs, self._gamma
        if picks.nnz != 2 * count:
            raise NoForms
        x, among = read[0], picks.indices
        if len(read) > 1 or x.fresh.nnz:
            used, among = np.unique(picks.indices, return_inverse=True)
            x = mapped(sparse.eye_array(picks.shape[1], format="csr")[used], np.zeros(len(used)), read, gamma)
        left, right = among.reshape(2, count if total is None else total.outputs, -1)
        generators, starts = room_for(len(left), x.symbols), np.arange(0, count + 1, left.shape[1])
        for one, other in ((left, right), (right, left)):
            tangent = sparse.csr_array((x.centre[other].ravel(), one.ravel(), starts), (len(left), len(x.centre)))
            add_product(generators, tangent, x.generators)
        square = (x.radius[left] * x.radius[right]).sum(axis=1)
        if left.shape[1] > 1:
            square = np.fmin(square, largest_inner_products(x.generators, left, right))
        size = x.size
        sizes = size[left] * size[right] * SAFETY
        stray = x.remainder[left] * size[right] + size[left] * x.remainder[right] + gamma * sizes
        remainder = (square + stray.sum(axis=1)) * (1 + gamma) + PAD
        if (errors := products.errors) is not None and errors.values is not None:
            if not sizes.max() <= errors.largest / 2:
                raise NoForms
            of_values = errors.of_values(sizes.ravel(), (size[left] + size[right]).ravel())
            remainder = (remainder + of_values.reshape(left.shape).sum(axis=1)) * (SAFETY + gamma)
        forms = Forms.of((x.centre[left] * x.centre[right]).sum(axis=1), generators, remainder)
        return forms if total is None else self._rounded(total, forms, sizes.reshape(1, -1))

    def _with_symbols(self, forms: Forms) -> Forms:
        large = forms.remainder > self._share * forms.radius + 2.0**-30 * np.abs(forms.centre) + 1 / LARGEST
        first, self.symbols = self.symbols, self.symbols + int(large.sum())
        promoted = forms.with_symbols(first, np.flatnonzero(large), forms.remainder[large])
        return replace(promoted, remainder=np.where(large, 0.0, forms.remainder))


def _parallel_lines(layer: Relaxation, gamma: float) -> tuple[Floats, Floats, Floats]:
    """For each term a slope, a middle and a reach, with |term - slope z - middle| <= reach between the bounds."""
    (lower,), (upper,), lines = layer.lower, layer.upper, layer.lines[0, :, :-1]
    slopes, intercepts = lines[:, :, 0], lines[:, :, 1]
    first, last = ((slopes[1] * end + intercepts[1]).min(axis=0) for end in (lower, upper))
    slope = np.clip(np.nan_to_num((last - first) / (upper - lower)), slopes.min(axis=(0, 1)), slopes.max(axis=(0, 1)))
    # Any mixture of two lines holds. The one with this slope, or nearest to it, lies closest.
    share = np.clip(np.nan_to_num((slope - slopes[:, :-1]) / np.diff(slopes, axis=1)), 0, 1)
    tilt, height = ((1 - share) * each[:, :-1] + share * each[:, 1:] for each in (slopes, intercepts))
    ends = np.stack([(tilt - slope) * end + height for end in (lower, upper)])
    least, most = ends[:, 0].min(axis=0).max(axis=0), ends[:, 1].max(axis=0).min(axis=0)
    size = np.abs(slopes).max(axis=(0, 1)) * np.maximum(-lower, upper) + np.abs(intercepts).max(axis=(0, 1))
    return slope, least / 2 + most / 2, np.abs(most - least) / 2 + 2 * gamma * size + PAD
