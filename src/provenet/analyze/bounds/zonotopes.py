"""Every value of a graph on one box as an affine form in symbols that lie in [-1, 1] (Singh et al. 2018).

The symbols stand for the inputs, and for what each neuron adds to its linear part. Unlike lines, forms show how the
entries of a vector move together, which bounds a product of two matrices far better. This runs on the host.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds.affine_forms import LARGEST, AffineForms, NoForms, add_product, mapped, room_for
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.ellipsoids import largest_inner_products
from provenet.analyze.bounds.loops import PAD
from provenet.analyze.bounds.relaxation import Range, Relaxation, relax
from provenet.analyze.bounds.tape import Bilinear, Tape
from provenet.core.deadline import Deadline
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import InnerSums, ProductOperation
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY

# A remainder becomes a symbol, which later sums can cancel, once it is some share of its form's radius. The work grows
# with the square of the number of values, and so does that share, up to a limit.
_VALUES_FOR_ALL, _LARGEST_SHARE = 3e5, 0.03
# The most multiplications for each sum, in bounding the remainders of one matrix product as a whole.
_JOINT_WORK = 2**24


class Kinks(NamedTuple):
    """Unstable neurons of one node. For each, activation(z) = `slope` z + `middle` + `reach` times its symbol."""

    activation: Activation
    sums: AffineForms
    symbols: NDArray[np.intp]
    slope: Floats
    middle: Floats
    reach: Floats


class Zonotopes:
    """After `run`, the `kinks` are in the symbols of the `tape`."""

    def __init__(self, graph: Graph, domain: Domains, deadline: Deadline) -> None:
        self._graph, self._domain, self._deadline, self._gamma = graph, domain, deadline, graph.gamma
        (lower,), (upper,), self._symbols = domain.lower, domain.upper, graph.inputs
        centre = lower / 2 + upper / 2
        radius = np.nextafter(np.maximum(upper - centre, centre - lower), np.inf)
        fresh = sparse.diags_array(radius, format="csr")
        self.inputs = AffineForms(centre, np.zeros((graph.inputs, 0)), np.zeros(graph.inputs), radius, fresh)
        self.kinks: list[Kinks] = []
        self.tape = Tape(graph, radius)
        values = sum(node.outputs for node in graph.nodes if not isinstance(node, ProductOperation))
        self._share = min(_LARGEST_SHARE, (values / _VALUES_FOR_ALL) ** 2)

    def run(self) -> AffineForms:
        """The outputs' forms from the forward pass. Raises `NoForms`."""
        nodes = self._graph.nodes

        def through(index: int, read: list[tuple[AffineForms, Range]]) -> list[tuple[AffineForms, Range]]:
            self._deadline.check()
            node, forms = nodes[index], [each for each, _ in read]
            if isinstance(node, ProductOperation) and isinstance(nodes[index + 1], InnerSums):
                return read
            if isinstance(node, InnerSums | ProductOperation):
                values = self._products(index, forms)
                ends = values.ends()
            else:
                lower, upper = (np.hstack([each[side] for _, each in read]) for side in (0, 1))
                values, ends = self._neurons(index, forms, (lower, upper))
            large = values.remainder > self._share * values.radius + 2.0**-30 * np.abs(values.centre) + 1 / LARGEST
            first, self._symbols = self._symbols, self._symbols + int(large.sum())
            return [(values.with_symbols(first, large), ends)]

        start = [(self.inputs, (self._domain.lower, self._domain.upper))]
        return self._graph.forward(start, through, lambda each: [part for parts in each for part in parts])[0][0]

    def _errors(self, node: Node, sizes: Floats, sums: Floats) -> Floats:
        """Of sums in float64 and in a runtime, given bounds on the magnitudes of what they read and of them."""
        scale = (node.magnitudes.apply(sizes[None]) + np.abs(node.bias)) * (1 + self._gamma)
        errors = self._gamma * scale + PAD
        if node.errors is not None:
            errors += node.errors.of_sums(sizes[None], scale, sums[None]) * (SAFETY + self._gamma)
            if node.errors.may_overflow(sizes[None], scale + errors).any():
                raise NoForms
        return errors[0]

    def _neurons(self, index: int, read: list[AffineForms], ends: Range) -> tuple[AffineForms, Range]:
        node, gamma, reach_read = self._graph.nodes[index], self._gamma, np.concatenate([x.reach for x in read])
        sums = mapped(weight := node.weight.to_csr(), node.bias, read, gamma)
        errors = self._errors(node, np.maximum(-ends[0], ends[1])[0], sums.size)
        errors += gamma * (abs(weight) @ np.abs(np.concatenate([x.centre for x in read])))
        sums = replace(sums, remainder=(sums.remainder + errors) * SAFETY)
        lower, upper = node.narrowed(ends, *sums.ends())
        if not node.bends.any() and node.width == node.outputs and (node.errors is None or node.errors.values is None):
            self.tape.record(index, weight, sparse.diags_array(errors, format="csr"), reach_read, None)
            return sums, (lower, upper)
        doubted = np.flatnonzero(node.unstable(lower, upper)[0] & node.kinked)
        if len(doubted):
            rows = weight[doubted].toarray()
            closer = self.tape.forms(self._graph.before(index), rows, sums.centre[doubted], errors[doubted])
            (low,), (high,) = closer.ends()
            lower[0, doubted], upper[0, doubted] = (
                np.maximum(lower[0, doubted], low),
                np.minimum(upper[0, doubted], high),
            )
        exact = relax(node.rounded_as(None), lower, upper, np.zeros_like(lower), gamma)
        layer, (slope, middle, reach) = replace(exact, node=node), _parallel_lines(exact, gamma)
        least, most = layer.as_computed(layer.value_range(ends))
        if not np.maximum(-least, most).max() <= min(LARGEST, np.inf if node.errors is None else node.errors.largest):
            raise NoForms

        kinked, of_values = exact.unstable[0] & node.kinked, layer.value_errors()
        if len(kept := np.flatnonzero(kinked)):
            own, symbols = closer[np.flatnonzero(kinked[doubted])], self.tape.symbols + np.arange(len(kept))
            self.kinks.append(Kinks(node.layer.activation, own, symbols, slope[kept], middle[kept], reach[kept]))
        local = node.by_value(gamma * (np.abs(slope) * sums.size + np.abs(middle) + reach))
        local = (local if of_values is None else local + of_values[0]) + PAD
        places = np.arange(node.width)
        totals = sparse.csr_array((node.spread(np.ones((1, node.outputs)))[0], (places % node.outputs, places)))
        others = (local + node.by_value(np.abs(slope) * errors + np.where(kinked, 0.0, reach))) * SAFETY
        columns = sparse.hstack([(totals * reach).tocsr()[:, kept], sparse.diags_array(others)], format="csr")
        self.tape.record(index, (totals * slope).tocsr() @ weight, columns, reach_read, None)

        generators = node.gather(np.multiply(sums.generators, slope[:, None], out=sums.generators).T).T
        remainder = (local + node.by_value(np.abs(slope) * sums.remainder + reach)) * SAFETY
        return AffineForms.of(node.gather(slope * sums.centre + middle), generators, remainder), (least, most)

    def _products(self, index: int, read: list[AffineForms]) -> AffineForms:
        """Tangent planes at the centres. For `InnerSums` only the sums are formed, and their remainders as a whole."""
        node, gamma = self._graph.nodes[index], self._gamma
        products = self._graph.nodes[index - isinstance(node, InnerSums)]
        assert isinstance(products, ProductOperation)
        picks, starts = products.operands.to_csr(), np.arange(0, products.outputs + 1, products.outputs // node.outputs)
        if picks.nnz != products.width:
            raise NoForms
        x, used, among = read[0], np.arange(picks.shape[1]), picks.indices
        if len(read) > 1 or x.fresh.nnz:
            used, among = np.unique(picks.indices, return_inverse=True)
            x = mapped(sparse.eye_array(picks.shape[1], format="csr")[used], np.zeros(len(used)), read, gamma)
        (left, right), size = among.reshape(2, node.outputs, -1), x.size
        generators, slopes = room_for(node.outputs, x.symbols), sparse.csr_array((node.outputs, picks.shape[1]))
        for one, other in ((left, right), (right, left)):
            entries, shape = x.centre[other].ravel(), (node.outputs, len(used))
            add_product(generators, sparse.csr_array((entries, one.ravel(), starts), shape), x.generators)
            slopes += sparse.csr_array((entries, used[one.ravel()], starts), slopes.shape)

        square = (x.radius[left] * x.radius[right]).sum(axis=1) * (1 + gamma)
        if left.shape[1] > 1:
            square = np.fmin(square, largest_inner_products(x.generators, left, right))
        sizes, centre = size[left] * size[right] * SAFETY, (x.centre[left] * x.centre[right]).sum(axis=1)
        local = x.remainder[left] * x.reach[right] + x.radius[left] * x.remainder[right] + gamma * sizes
        if (errors := products.errors) is not None and errors.values is not None:
            if not sizes.max() <= errors.largest / 2:
                raise NoForms
            local += errors.of_values(sizes.ravel(), (size[left] + size[right]).ravel()).reshape(left.shape)
        local = local.sum(axis=1) * (SAFETY + gamma) + PAD
        if node is not products:
            local += self._errors(node, sizes.ravel(), sizes.sum(axis=1) * (1 + gamma))
        passed = (x.remainder[left] * np.abs(x.centre[right]) + np.abs(x.centre[left]) * x.remainder[right]).sum(axis=1)

        columns = sparse.hstack([sparse.diags_array(local * SAFETY), sparse.diags_array(square)], format="csr")
        jointly = left.shape[1] > 1 and left.size * x.symbols <= _JOINT_WORK
        bilinear = Bilinear(x, left, right) if jointly else None
        self.tape.record(index, slopes, columns, np.concatenate([each.reach for each in read]), bilinear)
        return AffineForms.of(centre, generators, (square + local + passed) * (SAFETY + gamma))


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
