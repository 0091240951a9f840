"""Cut the expression graph into operations that one block each can carry out.

A subexpression that depends on the inputs through a single inner node, its base, is one operation on that node:
exp(-s) * cos(s) with s = x^2 + y^2 becomes one function of s.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import Enum, auto

from flint import fmpq

from provenet.blocks.norm import is_norm
from provenet.blocks.polyline import is_kink, is_piecewise_affine, keeps_piecewise_affine
from provenet.compiler.errors import CannotCompile
from provenet.compiler.plan.operation import Kind, Operation
from provenet.compiler.plan.sharing import find_offsets
from provenet.core.box import Box
from provenet.core.traversal import post_order
from provenet.formula import expression as ex
from provenet.formula.expression import ONE, Expr

_T = ex.variable(0)


class Granularity(Enum):
    """How much goes into one function of one argument."""

    COARSE = auto()  # all that can
    SMOOTH = auto()  # all but kinks and norms
    FINE = auto()  # a single node


_Cut = tuple[Kind, Expr, Sequence[Expr]]


def decompose(
    outputs: Sequence[Expr], box: Box, granularity: Granularity, waves: Collection[Expr], share: bool
) -> tuple[list[Operation], list[int]]:
    """The operations in the order of their use, and the number of each output's value.

    Each sine or cosine w in `waves` is taken as cos(acos(w)), with acos(w) as its base. With `share`, products of
    shifted factors follow from one another.
    """
    cutter = _Cutter(granularity, waves)
    cuts: dict[Expr, _Cut] = {}

    def parts(node: Expr) -> Sequence[Expr]:
        if node.kind == "variable":
            return ()
        if node not in cuts:
            cuts[node] = cutter.cut(node)
        return cuts[node][2]

    post_order(outputs, parts)
    products = {
        node: (args[0], args[-1]) for node, (kind, _, args) in cuts.items() if kind in (Kind.SQUARE, Kind.PRODUCT)
    }
    offsets = find_offsets(products, box) if share else {}
    cuts.update({node: (Kind.OFFSET, block.meaning(), args) for node, (block, args) in offsets.items()})

    numbers = {ex.variable(index): index for index in range(len(box))}
    operations = []
    for node in post_order(outputs, parts):
        if node.kind != "variable":
            kind, function, args = cuts[node]
            offset = offsets[node][0] if node in offsets else None
            operations.append(Operation(kind, function, tuple(numbers[arg] for arg in args), node, offset))
            numbers[node] = len(numbers)
    return operations, [numbers[output] for output in outputs]


class _Cutter:
    def __init__(self, granularity: Granularity, waves: Collection[Expr]) -> None:
        self.granularity = granularity
        self.waves = waves
        self.bases: dict[Expr, Expr] = {}

    def base(self, root: Expr) -> Expr:
        def unknown(node: Expr) -> list[Expr]:
            return [arg for arg in node.args if arg.variables and arg not in self.bases]

        for node in post_order([root], unknown):
            inner = {self.bases[arg] for arg in node.args if arg.variables}
            if node in self.waves:
                self.bases[node] = ex.call("acos", node)
            elif self._stands_alone(node):
                self.bases[node] = node
            elif len(inner) == 1:
                self.bases[node] = inner.pop()
            else:
                self.bases[node] = _core(node)[1] if node.kind == "sum" else node
        return self.bases[root]

    def _stands_alone(self, node: Expr) -> bool:
        if self.granularity is Granularity.SMOOTH:
            return is_kink(node) or self._norm(node)
        return self.granularity is Granularity.FINE

    def _norm(self, node: Expr) -> bool:
        if self.granularity is Granularity.COARSE or not is_norm(node):
            return False
        terms = (term for term in node.args[0].args if term.variables)
        return self.granularity is Granularity.FINE or len(set(map(self.base, terms))) > 1

    def cut(self, node: Expr) -> _Cut:
        if not node.variables:
            return Kind.AFFINE if node.kind == "number" else Kind.CONSTANT, node, ()
        if node.kind == "sum":
            return self._cut_sum(node)
        if node.kind == "acos" and (wave := node.args[0]) in self.waves:
            return Kind.WAVE, ex.call("acos", ex.call(wave.kind, _T)), wave.args
        if node.kind == "product" and node.powers == (2,) and self._is_affine_in_base(node.args[0]):
            return Kind.SQUARE, ex.multiply([(_T, 2)]), node.args
        if self.base(node) != node and not self._is_affine_in_base(node):
            return self._whole(node)
        if node.kind == "product":
            return self._cut_product(node)
        if node.kind == "max":
            return _cut_maximum(node)
        if node.kind == "where":
            raise CannotCompile("the cases of the formula cannot be joined along their test")
        if self._norm(node):
            total = node.args[0]
            roots = [ex.multiply((a, p // 2) for a, p in zip(t.args, t.powers, strict=True)) for t in total.args]
            squares = [ex.multiply([(ex.variable(index), 2)]) for index in range(len(roots))]
            return Kind.NORM, ex.call("sqrt", ex.add(zip(total.weights, squares, strict=True), total.value)), roots
        function = ex.rebuild(node.kind, [_T, *node.args[1:]], (), (), node.value)
        return Kind.KINKS if is_kink(node) else Kind.FUNCTION, function, node.args[:1]

    def _in_base(self, node: Expr) -> Expr:
        base = self.base(node)

        def replacement(inner: Expr) -> Expr | None:
            if inner == base:
                return _T
            if inner in self.waves:
                return ex.call("cos", _T)
            if not inner.variables:
                return inner
            if inner.kind == "sum" and base.kind == "sum" and len(inner.args) >= len(base.args):
                scale, core = _core(inner)
                if core == base:
                    return ex.add([(ONE, ex.add([(ONE, inner), (-scale, base)])), (scale, _T)])
            return None

        return ex.replace(node, replacement)

    def _is_affine_in_base(self, node: Expr) -> bool:
        inner = ex.nodes(self._in_base(node))
        return all(keeps_piecewise_affine(n) and not (n.variables and is_kink(n)) for n in inner)

    def _whole(self, node: Expr) -> _Cut:
        function = self._in_base(node)
        return Kind.KINKS if is_piecewise_affine(function) else Kind.FUNCTION, function, [self.base(node)]

    def _cut_sum(self, node: Expr) -> _Cut:
        groups: dict[Expr, list[tuple[fmpq, Expr]]] = defaultdict(list)
        for weight, term in zip(node.weights, node.args, strict=True):
            groups[self.base(term) if term.variables else term].append((weight, term))
        terms = []
        for group in groups.values():
            if len(group) > 1 and self._better_whole([term for _, term in group]):
                scale, merged = ex.split_scale(ex.add(group))
                if merged == node:
                    return self._whole(node)
                group = [(scale, merged)]
            terms += group
        function = ex.add(((weight, ex.variable(k)) for k, (weight, _) in enumerate(terms)), node.value)
        return Kind.AFFINE, function, [term for _, term in terms]

    def _better_whole(self, terms: list[Expr]) -> bool:
        """Whether terms with one base need a fit or several kinks anyway. A parabola is cheaper as a square."""
        kinds = [self.cut(term)[0] for term in terms if not self._is_affine_in_base(term)]
        return kinds not in ([], [Kind.SQUARE])

    def _cut_product(self, node: Expr) -> _Cut:
        groups: dict[Expr | None, list[tuple[Expr, int]]] = defaultdict(list)
        for factor, power in zip(node.args, node.powers, strict=True):
            groups[self.base(factor) if factor.variables else None].append((factor, power))
        constants = groups.pop(None, None)
        parts = list(groups.values())
        if constants:
            halves = [constants], parts
        elif len(parts) > 1:
            if math.gcd(*node.powers) % 2 == 0:
                root = ex.multiply((factor, power // 2) for factor, power in zip(node.args, node.powers, strict=True))
                return Kind.SQUARE, ex.multiply([(_T, 2)]), [root]
            halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        else:
            ((factor, power),) = parts[0]
            if power < 0:
                return Kind.FUNCTION, ex.multiply([(_T, power)]), [factor]
            if power % 2 == 0:
                return Kind.SQUARE, ex.multiply([(_T, 2)]), [ex.multiply([(factor, power // 2)])]
            halves = [[(factor, power - 1)]], [[(factor, 1)]]
        args = [ex.multiply(factor for part in half for factor in part) for half in halves]
        return Kind.SCALING if constants else Kind.PRODUCT, ex.multiply([(_T, 1), (ex.variable(1), 1)]), args


def _cut_maximum(node: Expr) -> _Cut:
    constants = [arg for arg in node.args if not arg.variables]
    varying = [arg for arg in node.args if arg.variables]
    if constants:
        return Kind.KINKS, ex.maximum([_T, *constants]), [ex.maximum(varying)]
    halves = varying[: len(varying) // 2], varying[len(varying) // 2 :]
    return Kind.MAXIMUM, ex.maximum([_T, ex.variable(1)]), [ex.maximum(half) for half in halves]


def _core(total: Expr) -> tuple[fmpq, Expr]:
    """The varying terms of a sum, as a rational times a node that all their multiples share."""
    return ex.split_scale(
        ex.add((w, term) for w, term in zip(total.weights, total.args, strict=True) if term.variables)
    )
