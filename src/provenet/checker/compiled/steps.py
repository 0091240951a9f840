"""The straight-line program. Each step gives a value: an estimate of an expression in the inputs."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from ..formula.expression import ONE, Expression, apply, substitute, total, variable
from ..formula.intervals import Interval, exact, greatest
from ..formula.parser import expression
from ..networks.covers import Cover, at_least
from ..networks.fields import index, items, numbers, rational, rationals, record, text, texts, whole
from ..outcome import Rejected, require
from . import blocks
from .blocks import Estimate, combined, settled
from .circuit import Circuit, Maximum
from .fits import fit
from .forms import Affine, read_combination

V0, V1, V2 = map(variable, range(3))


@dataclass(frozen=True)
class Value:
    estimate: Estimate
    meaning: Expression
    span: Interval  # It holds the meaning on the whole box.


@dataclass(frozen=True)
class Step:
    """What a rule is given. It returns a function F, and an estimate of F at the meanings of the arguments."""

    name: str
    entry: dict[str, Any]
    args: list[Value]
    span: Interval
    circuit: Circuit
    cover: Cover

    def estimates(self, count: int | None = None) -> list[Estimate]:
        require(count in (None, len(self.args)), f"the rule takes {count} arguments")
        return [arg.estimate for arg in self.args]

    def rationals(self, *keys: str) -> list[fmpq]:
        return [rational(self.entry.get(key), f"the entry {key}") for key in keys]

    def function(self) -> Expression:
        return expression(text(self.entry.get("function"), "the function"), len(self.args))


Result = tuple[Expression, Estimate]


def _sum(step: Step) -> Result:
    mix = read_combination(step.entry.get("of"), len(step.args))
    f = total([(mix.constant, ONE), *((w, variable(i)) for i, w in mix.weights.items())])
    return f, combined(mix, step.estimates())


def _offset(step: Step) -> Result:
    a, b, c, d = step.rationals("a", "b", "c", "d")
    f = (V0 * a + b) * (V1 * c + d) + (V2 - V0 * V1) * (a * c)
    return f, combined(Affine.of(b * d, enumerate([a * d, b * c, a * c])), step.estimates(3))


def _constant(step: Step) -> Result:
    low, high = step.rationals("low", "high")
    require(step.span in Interval(low, high), "the span does not lie between low and high")
    return step.function(), Estimate(Affine((low + high) / 2), Interval.of((low + high) / 2), (high - low) / 2)


def _max(step: Step) -> Result:
    a, b = step.estimates(2)
    if step.entry.get("group") is None:
        require(a.range.low >= b.range.high or b.range.low >= a.range.high, "neither argument is always the greater")
        form = a.form if a.range.low >= b.range.high else b.form
    else:
        group = step.circuit.group(step.entry["group"])
        if not isinstance(group, Maximum) or (group.first, group.second) not in [(a.form, b.form), (b.form, a.form)]:
            raise Rejected("the group is not the maximum of the two arguments")
        form = group.form
    return apply("max", V0, V1), Estimate(form, greatest([a.range, b.range]), max(a.error, b.error))


def _square(step: Step) -> Result:
    return V0**2, blocks.square(step.circuit, step.estimates(1)[0], step.entry)


def _product(step: Step) -> Result:
    a, b = step.estimates(2)
    ranges = [rationals(ends, "a range", 2) for ends in items(step.entry.get("ranges"), "the pair of ranges", 2)]
    return V0 * V1, blocks.product(step.circuit, a, b, ranges, step.entry.get("folds"))


def _wave(step: Step) -> Result:
    sine, first = step.entry.get("sine"), whole(step.entry.get("first"), "the entry first")
    require(type(sine) is bool, "the entry sine is neither true nor false")
    folds = items(step.entry.get("folds"), "the list of folds")
    estimate = blocks.wave(step.circuit, step.estimates(1)[0], fmpq(1 if sine else 0, 2), first, folds)
    return apply("acos", apply("sin" if sine else "cos", V0)), estimate


def _norm(step: Step) -> Result:
    squares, queue = [], deque[Estimate]()
    for leg in items(step.entry.get("legs"), "the list of legs"):
        base, a = ONE, Estimate(Affine(fmpq(1)), Interval.of(1), fmpq(0))
        if record(leg, "a leg").get("arg") is not None:
            i = index(leg["arg"], "the argument of a leg", len(step.args))
            base, a = variable(i), step.args[i].estimate
        weight, scale = (rational(leg.get(key), f"the {key} of a leg") for key in ("weight", "scale"))
        squares.append((weight, base**2))
        queue.append(blocks.leg(step.circuit, a, weight, scale, leg.get("group")))
    for join in items(step.entry.get("joins"), "the list of joins", len(queue) - 1):
        queue.append(blocks.join(step.circuit, queue.popleft(), queue.popleft(), join))
    return apply("sqrt", total(squares)), queue[0]


def _fit(step: Step) -> Result:
    f, a = step.function(), step.estimates(1)[0]
    return f, fit(step.circuit, step.cover, f"{step.name} fit", f, a, step.args[0].span, step.entry)


RULES: dict[str, Callable[[Step], Result]] = {
    "sum": _sum,
    "offset": _offset,
    "constant": _constant,
    "max": _max,
    "square": _square,
    "product": _product,
    "wave": _wave,
    "norm": _norm,
    "fit": _fit,
}


def run_steps(circuit: Circuit, cover: Cover, box: list[Interval], steps: list[Any]) -> list[Value]:
    """The values of the inputs and of the steps."""
    values = [Value(Estimate(circuit.signals[i].form, side, fmpq(0)), variable(i), side) for i, side in enumerate(box)]
    for k, entry in enumerate(steps):
        try:
            names = items(record(entry, "a step").get("args"), "the list of arguments")
            args = [values[index(name, "an argument", len(values))] for name in names]
            span = Interval(*map(exact, numbers(entry.get("span"), "the span", 2)))
            values.append(_value(Step(f"step {k}", entry, args, span, circuit, cover), box))
        except Rejected as error:
            raise type(error)(f"step {k}: {error}") from None
    return values


def _value(step: Step, box: list[Interval]) -> Value:
    require(text(step.entry.get("rule"), "the rule") in RULES, "the rule is not known")
    f, estimate = RULES[step.entry["rule"]](step)
    meaning, on_box = substitute(f, [arg.meaning for arg in step.args]), texts(step.entry.get("whole", []), "whole")
    for end, sign, least in (("low", 1, step.span.low), ("high", -1, -step.span.high)):
        g, cell = (meaning, box) if end in on_box else (f, [arg.span for arg in step.args])
        at_least(step.cover, f"{step.name} {end}", g * sign, cell, least)
    return Value(settled(step.circuit, estimate, step.span), meaning, step.span)
