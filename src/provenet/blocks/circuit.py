"""A growing ReLU circuit. Each neuron goes into the first layer in which its source is ready.

Saved traces are replayed weight for weight, so which neurons these methods make, and in what order, is frozen.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from flint import fmpq

from provenet.blocks.forms import ONE, ZERO, Form, Hinges, Larger, Neuron, Signal, combine
from provenet.blocks.value import Value
from provenet.core import limits
from provenet.core.errors import LimitError


def require_size(size: float) -> None:
    if not size <= limits.BUILT_SIZE:
        raise LimitError(
            f"the network would need {size:,.0f} weights or more, past the limit of {limits.BUILT_SIZE:,}; "
            "raise the tolerance, allow more depth or narrow the ranges"
        )


class Circuit:
    """`parts` lists all neurons and signals, each after those that it depends on. `groups` has them for a checker."""

    def __init__(self, sides: Sequence[tuple[fmpq, fmpq]]) -> None:
        self.input_neurons = [Neuron(0, Form(), 1, ZERO, max(-low, high)) for low, high in sides]
        signals = [Signal(0, {neuron: ONE}, *side) for neuron, side in zip(self.input_neurons, sides, strict=True)]
        self.inputs = [Value(Form({signal: ONE}), signal.low, signal.high) for signal in signals]
        self.parts: list[Neuron | Signal] = [*self.input_neurons, *signals]
        self.groups: list[Hinges | Larger] = []
        self._carried: dict[frozenset[tuple[Signal, int, int]], Form] = {}
        self._size = 0

    @property
    def newest(self) -> int:
        """The number of the group that was made last."""
        return len(self.groups) - 1

    def reserve(self, weights: int) -> None:
        self._size += weights
        require_size(self._size)

    def hinges(self, source: Form, knots: Sequence[fmpq], tables: Sequence[Sequence[fmpq]]) -> list[Form]:
        """One layer for the piecewise-linear functions of `source` that take the values `tables` at `knots`.

        `source` must lie between the first and the last knot. Hinges open away from a knot where the first function
        is flattest. That keeps the sum free of cancellation where it is steep, as sqrt is near 0.
        """
        source = self.align(source, source.layer)
        self.reserve((len(knots) - 1) * (source.fan_in + 2))
        steps = [right - left for left, right in pairwise(knots)]
        if not steps or min(steps) <= 0:
            raise ValueError("knots must increase")
        slopes = [[(b - a) / step for (a, b), step in zip(pairwise(table), steps, strict=True)] for table in tables]
        flatness = list(map(abs, slopes[0]))
        least = min(flatness)
        ends = [k + end for k, each in enumerate(flatness) if each == least for end in (0, 1)]
        pivot = min(ends, key=lambda k: knots[k] != 0)

        layer = source.layer + 1
        left = [Neuron(layer, source, -1, knots[k], knots[k] - knots[0]) for k in range(pivot, 0, -1)]
        right = [Neuron(layer, source, 1, knots[k], knots[-1] - knots[k]) for k in range(pivot, len(steps))]
        self.parts += left + right
        signals = []
        for table, slope in zip(tables, slopes, strict=True):
            weights = [a - b for a, b in pairwise([ZERO, *slope[:pivot][::-1]])]
            weights += [b - a for a, b in pairwise([ZERO, *slope[pivot:]])]
            neurons = {neuron: weight for neuron, weight in zip(left + right, weights, strict=True) if weight}
            base, lipschitz = table[pivot], ((source, max(map(abs, slope))),)
            signals.append(Signal(layer, neurons, min(table) - base, max(table) - base, lipschitz))
        self.groups.append(Hinges(source, knots, pivot, left + right, tables, signals))
        return [self._form(signal, table[pivot]) for signal, table in zip(signals, tables, strict=True)]

    def maximum(self, first: Value, second: Value) -> Form:
        """max(a, b) = a + relu(b - a), as in Petersen and Zech's Lemma 5.10 but with one neuron to carry a."""
        layer = max(first.form.layer, second.form.layer)
        a, b = sorted((self.align(value.form, layer) for value in (first, second)), key=lambda form: form.fan_in)
        low, high = min(first.low, second.low), max(first.high, second.high)
        floor = min(low, ZERO)
        self.reserve(2 * a.fan_in + b.fan_in + 2)
        carried = Neuron(layer + 1, a, 1, floor, high - floor)
        excess = Neuron(layer + 1, combine([(ONE, b), (-ONE, a)]), 1, ZERO, high - low)
        self.parts += [carried, excess]
        least = max(first.low, second.low) - floor
        signal = Signal(layer + 1, {carried: ONE, excess: ONE}, least, high - floor, ((a, ONE), (b, ONE)))
        self.groups.append(Larger(a, b, floor, (carried, excess), signal))
        return self._form(signal, floor)

    def pack(self, value: Value, readers: int) -> Value:
        """Spend a layer to put `value` in one neuron, if that takes fewer weights than `readers` copies of its sum."""
        form = self.align(value.form, value.form.layer)
        if readers * form.fan_in > form.fan_in + readers + 3:
            form = self._carry(form, value.low, value.high, *_shift(value.low, value.high))
        return value.with_form(form)

    def gather(self, value: Value) -> Value:
        """Bring all terms into one layer, so that several readers share the neurons that carry them."""
        return value.with_form(self.align(value.form, value.form.layer))

    def align(self, form: Form, layer: int) -> Form:
        """The same value over signals of `layer` alone. One neuron in each layer holds the sum of the terms so far."""
        groups: dict[int, dict[Signal, fmpq]] = defaultdict(dict)
        for signal, weight in form.terms.items():
            groups[signal.layer][signal] = weight
        early = [Form(groups[index]) for index in range(min(groups, default=layer), layer)]
        if not early:
            return form
        lows, highs = (list(accumulate(ends)) for ends in zip(*(group.span() for group in early), strict=True))
        # With one shift for the whole run, only its first neuron needs a bias.
        shift = _shift(min(lows), max(highs))
        total = Form()
        for group, low, high in zip(early, lows, highs, strict=True):
            total = self._carry(combine([(ONE, total), (ONE, group)]), low, high, *shift)
        return combine([(ONE, total), (ONE, Form(groups[layer]))], form.constant)

    def _carry(self, form: Form, low: fmpq, high: fmpq, sign: int, threshold: fmpq) -> Form:
        """The value of `form`, which lies in [low, high], one layer later. No value is carried twice."""
        if not form.terms:
            return form
        scale = next(iter(form.terms.values()))
        key = frozenset((signal, *_integers(weight / scale)) for signal, weight in form.terms.items())
        if key not in self._carried:
            source, source_scale = form, scale
            if len(form.terms) == 1:  # a weight of 1 adds no rounding error
                source, source_scale = Form(dict.fromkeys(form.terms, ONE)), ONE
                low, high = source.span()
                sign, threshold = _shift(low, high)
            least, most = sorted(sign * (end - threshold) for end in (low, high))
            self.reserve(source.fan_in)
            neuron = Neuron(form.layer + 1, source, sign, threshold, most)
            self.parts.append(neuron)
            signal, reach = Signal(neuron.layer, {neuron: ONE}, least, most, ((source, ONE),)), most or ONE
            knots, table = [threshold, threshold + sign * reach][::sign], [ZERO, reach][::sign]
            self.groups.append(Hinges(source, knots, int(sign < 0), [neuron], [table], [signal]))
            carried = self._form(signal, ZERO)
            self._carried[key] = combine([(sign / source_scale, carried)], (threshold - source.constant) / source_scale)
        return combine([(scale, self._carried[key])], form.constant)

    def _form(self, signal: Signal, constant: fmpq) -> Form:
        self.parts.append(signal)
        return Form({signal: ONE} if signal.neurons else {}, constant)


def _shift(low: fmpq, high: fmpq) -> tuple[int, fmpq]:
    """A sign and a threshold with which a ReLU passes all of [low, high]."""
    return (-1, ZERO) if high <= 0 else (1, min(low, ZERO))


def _integers(rational: fmpq) -> tuple[int, int]:
    return int(rational.p), int(rational.q)
