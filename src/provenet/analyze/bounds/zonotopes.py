"""Every value of a graph on one box as an affine form in symbols that lie in [-1, 1] (Singh et al. 2018).

The symbols stand for the inputs, and for what each neuron adds to its linear part. Unlike lines, forms show how the
entries of a vector move together, which bounds a product of two matrices far better. This runs on the host.
"""

from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.ellipsoids import largest_inner_products
from provenet.analyze.bounds.loops import PAD
from provenet.analyze.bounds.relaxation import Range, Relaxation, relax
from provenet.core.deadline import Deadline
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.graph.operations import InnerSums, ProductOperation
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY

# A remainder becomes a symbol, which later sums can cancel, once it is this share of its form's radius.
_WORTH_A_SYMBOL = 0.004
_MOST_NUMBERS = 2**26
# Squares and products of these do not overflow.
_LARGEST = 2.0**100
_FEWEST_ALIKE = 4


class NoForms(Exception):
    """The forms would not fit in memory, or the graph may overflow or leave an operator's domain."""


@dataclass(frozen=True)
class Forms:
    """Value i is within `remainder[i]` of `centre[i] + generators[i] . symbols`. Later symbols count for nothing.

    `radius` bounds the magnitude of that product.
    """

    centre: Floats
    generators: Floats | sparse.csr_array
    remainder: Floats
    radius: Floats

    @property
    def size(self) -> Floats:
        return (np.abs(self.centre) + self.radius + self.remainder) * SAFETY

    def ends(self) -> Range:
        reach = (self.radius + self.remainder) * SAFETY
        return np.nextafter(self.centre - reach, -np.inf)[None], np.nextafter(self.centre + reach, np.inf)[None]

    def __getitem__(self, chosen: NDArray[np.intp]) -> "Forms":
        return Forms(self.centre[chosen], self.generators[chosen], self.remainder[chosen], self.radius[chosen])


class Kinks(NamedTuple):
    """Unstable neurons of one node. For each, activation(z) = `slope` z + `middle` + `reach` times its symbol."""

    activation: Activation
    sums: Forms
    symbols: NDArray[np.intp]
    slope: Floats
    middle: Floats
    reach: Floats


@dataclass
class Zonotopes:
    """`run` gives the outputs' forms. The first symbols are the inputs', with x = `centre` + `radius` symbol."""

    graph: Graph
    domain: Domains
    deadline: Deadline
    symbols: int = 0
    kinks: list[Kinks] = field(default_factory=list)

    def __post_init__(self) -> None:
        lower, upper = self.domain.lower[0], self.domain.upper[0]
        self.centre = lower / 2 + upper / 2
        radius = np.nextafter(np.maximum(upper - self.centre, self.centre - lower), np.inf)
        self.inputs = Forms(self.centre, sparse.diags_array(radius, format="csr"), np.zeros_like(radius), radius)
        self.symbols = len(radius)

    def run(self) -> Forms:
        """Raises `NoForms`."""
        graph = self.graph

        def through(index: int, read: list[tuple[Forms, Range]]) -> list[tuple[Forms, Range]]:
            self.deadline.check()
            node, following = graph.nodes[index], graph.nodes[index + 1 : index + 2]
            if isinstance(node, ProductOperation) and following and isinstance(following[0], InnerSums):
                return read
            forms, ends = [each[0] for each in read], tuple(map(np.hstack, zip(*(e[1] for e in read), strict=True)))
            if isinstance(node, InnerSums):
                values = self._products(graph.nodes[index - 1], node, forms)
            elif isinstance(node, ProductOperation):
                values = self._products(node, None, forms)
            else:
                return [self._neurons(node, forms, (ends[0], ends[1]))]
            return [(self._with_symbols(values), values.ends())]

        start = [(self.inputs, (self.domain.lower, self.domain.upper))]
        return graph.forward(start, through, lambda each: [part for parts in each for part in parts])[0][0]

    def mapped(self, weight: sparse.csr_array, bias: Floats, read: list[Forms]) -> Forms:
        """The forms of weight x + bias, for x the values side by side."""
        starts = list(accumulate((len(each.centre) for each in read), initial=0))
        parts = [(weight[:, a:b], each) for a, b, each in zip(starts, starts[1:], read, strict=False)]
        width = max([each.generators.shape[1] for part, each in parts if part.nnz], default=0)
        if weight.shape[0] * self.symbols > _MOST_NUMBERS:
            raise NoForms
        generators = np.zeros((weight.shape[0], width))
        for part, each in parts:
            if part.nnz:
                _add_product(generators[:, : each.generators.shape[1]], part, each.generators)
        centre, remainder, size = (np.concatenate([getattr(each, name) for each in read]) for name in _SIDE_BY_SIDE)
        magnitudes, gamma = abs(weight), self.graph.gamma
        rounding = gamma * (magnitudes @ size + np.abs(bias)) + PAD
        return self._forms(weight @ centre + bias, generators, (magnitudes @ remainder + rounding) * (1 + gamma))

    def _forms(self, centre: Floats, generators: Floats, remainder: Floats) -> Forms:
        radius = np.array([np.abs(row).sum() for row in generators]) * (1 + 2.0**-52 * (self.symbols + 2))
        forms = Forms(centre, generators, remainder, radius)
        if not forms.size.max() <= _LARGEST:
            raise NoForms
        return forms

    def _rounded(self, node: Node, sums: Forms, sizes: Floats) -> Forms:
        """With the error of a runtime's sums, given bounds on the magnitudes of what the node reads."""
        if node.errors is None:
            return sums
        scale = (node.magnitudes.apply(sizes) + np.abs(node.bias)) * (1 + self.graph.gamma)
        errors = node.errors.of_sums(sizes, scale) * (SAFETY + self.graph.gamma)
        if node.errors.may_overflow(sizes, scale + errors).any():
            raise NoForms
        return replace(sums, remainder=(sums.remainder + errors[0]) * SAFETY)

    def _neurons(self, node: Node, read: list[Forms], ends: Range) -> tuple[Forms, Range]:
        gamma, sums = self.graph.gamma, self.mapped(node.weight.to_csr(), node.bias, read)
        sums = self._rounded(node, sums, np.maximum(-ends[0], ends[1]))
        lower, upper = node.narrowed(ends, *sums.ends())
        if not node.bends.any() and node.width == node.outputs and (node.errors is None or node.errors.values is None):
            return self._with_symbols(sums), (lower, upper)
        exact = relax(node.rounded_as(None), lower, upper, np.zeros_like(lower), gamma)
        layer, (slope, middle, reach) = replace(exact, node=node), _parallel_lines(exact, gamma)
        least, most = layer.as_computed(layer.value_range(ends))
        if not np.maximum(-least, most).max() <= (_LARGEST if node.errors is None else node.errors.largest):
            raise NoForms

        kept = np.flatnonzero(exact.unstable[0] & node.kinked & (node.bends))
        remainder = np.abs(slope) * sums.remainder + gamma * (np.abs(slope) * sums.size + np.abs(middle) + reach)
        remainder += np.where(np.isin(np.arange(node.width), kept), 0.0, reach)
        generators = sums.generators * slope[:, None]
        if len(kept):
            symbols = np.arange(self.symbols, self.symbols + len(kept))
            self.kinks.append(Kinks(node.layer.activation, sums[kept], symbols, slope[kept], middle[kept], reach[kept]))
            generators = self._lengthened(generators, kept, reach[kept])
        remainder, errors = node.by_value(remainder), layer.value_errors()
        remainder = (remainder + (0.0 if errors is None else errors[0])) * SAFETY + PAD
        values = self._forms(node.gather(slope * sums.centre + middle), node.gather(generators.T).T, remainder)
        return self._with_symbols(values), (least, most)

    def _products(self, products: Node, total: Node | None, read: list[Forms]) -> Forms:
        """Tangent planes at the centres. With a `total`, only its sums are formed, and their remainders as a whole."""
        assert isinstance(products, ProductOperation)
        picks, count = products.operands.to_csr(), products.outputs
        used, among = np.unique(picks.indices, return_inverse=True)
        if len(among) != 2 * count:
            raise NoForms
        x = self.mapped(sparse.eye_array(picks.shape[1], format="csr")[used], np.zeros(len(used)), read)
        left, right = among.reshape(2, count if total is None else total.outputs, -1)
        generators, starts = np.zeros((len(left), x.generators.shape[1])), np.arange(0, count + 1, left.shape[1])
        if generators.size > _MOST_NUMBERS:
            raise NoForms
        for one, other in ((left, right), (right, left)):
            tangent = sparse.csr_array(
                (x.centre[other].ravel(), one.ravel(), starts), (len(left), len(used)), copy=True
            )
            tangent.sum_duplicates()
            _add_product(generators, tangent, x.generators)
        square = (x.radius[left] * x.radius[right]).sum(axis=1)
        if left.shape[1] > 1:
            square = np.fmin(square, largest_inner_products(np.asarray(x.generators), left, right))
        sizes = x.size[left] * x.size[right] * SAFETY
        stray = x.remainder[left] * x.size[right] + x.size[left] * x.remainder[right] + self.graph.gamma * sizes
        remainder = (square + stray.sum(axis=1)) * (1 + self.graph.gamma) + PAD
        if (errors := products.errors) is not None and errors.values is not None:
            if not sizes.max() <= errors.largest / 2:
                raise NoForms
            of_values = errors.of_values(sizes.ravel(), (x.size[left] + x.size[right]).ravel())
            remainder = (remainder + of_values.reshape(left.shape).sum(axis=1)) * (SAFETY + self.graph.gamma)
        forms = self._forms((x.centre[left] * x.centre[right]).sum(axis=1), generators, remainder)
        return forms if total is None else self._rounded(total, forms, sizes.reshape(1, -1))

    def _with_symbols(self, forms: Forms) -> Forms:
        large = forms.remainder > np.maximum(_WORTH_A_SYMBOL * forms.radius, 2.0**-30 * np.abs(forms.centre) + 1e-100)
        if not len(chosen := np.flatnonzero(large)):
            return forms
        generators = self._lengthened(np.asarray(forms.generators), chosen, forms.remainder[chosen])
        radius = np.where(large, (forms.radius + forms.remainder) * SAFETY, forms.radius)
        return Forms(forms.centre, generators, np.where(large, 0.0, forms.remainder), radius)

    def _lengthened(self, generators: Floats, rows: NDArray[np.intp], entries: Floats) -> Floats:
        """With a new symbol for each of the rows."""
        first, self.symbols = self.symbols, self.symbols + len(rows)
        if len(generators) * self.symbols > _MOST_NUMBERS:
            raise NoForms
        longer = np.zeros((len(generators), self.symbols))
        longer[:, : generators.shape[1]], longer[rows, first + np.arange(len(rows))] = generators, entries
        return longer


_SIDE_BY_SIDE = ("centre", "remainder", "size")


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


def _add_product(total: Floats, weight: sparse.csr_array, generators: Floats | sparse.csr_array) -> None:
    """Rows that read the same values, as those of one token do, make a dense product."""
    if sparse.issparse(generators):
        total += (weight @ generators).toarray()
        return
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(np.diff(weight.indptr) >= _FEWEST_ALIKE).tolist():
        patterns.setdefault(weight.indices[weight.indptr[row] : weight.indptr[row + 1]].tobytes(), []).append(row)
    left = np.diff(weight.indptr) > 0
    for rows in (rows for rows in patterns.values() if len(rows) >= _FEWEST_ALIKE):
        columns = weight.indices[weight.indptr[rows[0]] : weight.indptr[rows[0] + 1]]
        total[rows] += weight.data[weight.indptr[rows][:, None] + np.arange(len(columns))] @ generators[columns]
        left[rows] = False
    if left.all():
        total += weight @ generators
    elif left.any():
        total[left] += weight[left] @ generators
