"""What a user would do without `provenet export`: OMLT, logarithmic polylines by hand in Pyomo, or SCIP."""

import heapq
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo

import provenet as pn
from provenet.formula.expression import nodes
from provenet.formula.parser import parse

Problem = dict[str, Any]

# OMLT starts each input at 0, and Pyomo warns of every one whose range does not hold that.
logging.getLogger("pyomo.core").setLevel(logging.ERROR)


def written(model: pyo.ConcreteModel, path: Path) -> Path:
    model.nothing = pyo.Objective(expr=0)
    model.write(str(path), io_options={"symbolic_solver_labels": True})
    return path


def with_inputs(sides: dict[str, Any]) -> tuple[pyo.ConcreteModel, list[Any]]:
    model = pyo.ConcreteModel()
    model.rows = pyo.ConstraintList()
    for name, ends in sides.items():
        model.add_component(name, pyo.Var(bounds=tuple(ends)))
    return model, [model.component(name) for name in sides]


def add_outputs(model: pyo.ConcreteModel, values: list[Any], error: float) -> pyo.ConcreteModel:
    for index, value in enumerate(values):
        model.add_component(f"y{index}", y := pyo.Var())
        model.rows.add((-error, y - value, error))
    return model


def by_omlt(built: pn.Built) -> pyo.ConcreteModel:
    """Its big-M formulation of the same network, widened by the proved error."""
    from omlt import OmltBlock
    from omlt.neuralnet import NetworkDefinition, ReluBigMFormulation
    from omlt.neuralnet.layer import DenseLayer, InputLayer

    box = built.error.domain
    sides = list(zip(box.lower, box.upper, strict=True))
    definition = NetworkDefinition(scaled_input_bounds=dict(enumerate(sides)))
    definition.add_layer(before := InputLayer([len(sides)]))
    for layer in built.network.layers:
        kind = "relu" if layer.activation.name == "relu" else "linear"
        dense = DenseLayer([layer.inputs], [layer.outputs], layer.weight.to_dense().T, layer.bias, activation=kind)
        definition.add_layer(dense)
        definition.add_edge(before, before := dense)
    model, inputs = with_inputs(dict(zip(box.names, sides, strict=True)))
    model.network = OmltBlock()
    model.network.build_formulation(ReluBigMFormulation(definition))
    for index, x in enumerate(inputs):
        model.rows.add(x == model.network.inputs[index])
    return add_outputs(model, [model.network.outputs[k] for k in range(built.network.outputs)], built.error.upper)


class Term(NamedTuple):
    value: Any
    low: float
    high: float


class Hand:
    """Pyomo's logarithmic polylines. The worst piece is halved until each band is narrow enough, by samples."""

    def __init__(self, problem: Problem) -> None:
        self.model, inputs = with_inputs(problem["on"])
        self.inputs, self.count = [Term(x, *x.bounds) for x in inputs], 0

    def curve(self, f: Callable[[Any], Any], u: Term, error: float) -> Term:
        def piece(a: float, b: float) -> tuple[float, ...]:
            x = np.linspace(a, b, 33)
            miss = f(x) - np.interp(x, [a, b], f(x[[0, -1]]))
            return -np.ptp(miss), a, b, miss.min(), miss.max()

        pieces = [piece(u.low, u.high)]
        while len(pieces) < 2 or max(p[4] for p in pieces) - min(p[3] for p in pieces) > 2 * error:
            for _ in range(len(pieces)):
                _, a, b, *_ = heapq.heappop(pieces)
                heapq.heappush(pieces, piece(a, (a + b) / 2))
                heapq.heappush(pieces, piece((a + b) / 2, b))
        knots = np.array([u.low, *sorted(p[2] for p in pieces)])
        self.count += 1
        self.model.add_component(f"curve{self.count}", block := pyo.Block())
        block.x, block.y = pyo.Var(bounds=(u.low, u.high)), pyo.Var()
        block.miss = pyo.Var(bounds=(min(p[3] for p in pieces), max(p[4] for p in pieces)))
        block.line = pyo.Piecewise(
            block.y, block.x, pw_pts=knots.tolist(), f_rule=f(knots).tolist(), pw_repn="LOG", pw_constr_type="EQ",
            warning_tol=-1.0,
        )  # fmt: skip
        self.model.rows.add(block.x == u.value)
        return Term(block.y + block.miss, f(knots).min() - 2 * error, f(knots).max() + 2 * error)

    def product(self, a: Term, b: Term, error: float) -> Any:
        """As a difference of two squares."""
        s, t = ((each.value - each.low) / (each.high - each.low) for each in (a, b))
        area = (a.high - a.low) * (b.high - b.low)
        plus, minus = (
            self.curve(np.square, u, 2 * error / area).value for u in (Term(s + t, 0, 2), Term(s - t, -1, 1))
        )
        return area * (plus - minus) / 4 + a.low * b.value + b.low * a.value - a.low * b.low

    def separable(self, f: Callable[[Any], Any], u: Term, g: Callable[[Any], Any], v: Term, error: float) -> Any:
        """f(u) g(v)."""
        f_size, g_size = (np.abs(h(np.linspace(w.low, w.high, 1001))).max() for h, w in ((f, u), (g, v)))
        return self.product(self.curve(f, u, error / 4 / g_size), self.curve(g, v, error / 4 / f_size), error / 2)


def total(terms: list[Term]) -> Term:
    return Term(*map(sum, zip(*terms, strict=True)))


def camel(h: Hand, x: Term, y: Term, e: float) -> list[Any]:
    first = h.curve(lambda x: 4 * x**2 - 2.1 * x**4 + x**6 / 3, x, e / 4)
    return [first.value + h.curve(lambda y: 4 * y**4 - 4 * y**2, y, e / 4).value + h.product(x, y, e / 2)]


def branin(h: Hand, x: Term, y: Term, e: float) -> list[Any]:
    inner = total([y, h.curve(lambda x: -5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6, x, e / 3 / 36)])
    ripple = h.curve(lambda x: 10 * (1 - 1 / (8 * math.pi)) * np.cos(x) + 10, x, e / 3)
    return [h.curve(np.square, inner, e / 3).value + ripple.value]


def peaks(h: Hand, x: Term, y: Term, e: float) -> list[Any]:
    def bell(u: Any) -> Any:
        return np.exp(-(u**2))

    pairs = [
        (lambda x: 3 * (1 - x) ** 2 * bell(x), lambda y: bell(y + 1)),
        (lambda x: -10 * (x / 5 - x**3) * bell(x) - bell(x + 1) / 3, bell),
        (bell, lambda y: 10 * y**5 * bell(y)),
    ]
    return [sum(h.separable(f, x, g, y, e / 3) for f, g in pairs)]


def hartmann3(h: Hand, x: Term, y: Term, z: Term, e: float) -> list[Any]:
    wells = [
        (1, (3, 10, 30), (0.3689, 0.117, 0.2673)),
        (1.2, (0.1, 10, 35), (0.4699, 0.4387, 0.747)),
        (3, (3, 10, 30), (0.1091, 0.8732, 0.5547)),
        (3.2, (0.1, 10, 35), (0.03815, 0.5743, 0.8828)),
    ]
    result = 0
    for depth, weights, centres in wells:
        parts = zip(weights, centres, (x, y, z), strict=True)
        s = total([h.curve(lambda u, w=w, c=c: w * (u - c) ** 2, u, e / 16 / depth) for w, c, u in parts])
        result -= depth * h.curve(lambda s: np.exp(-s), s, e / 16 / depth).value
    return [result]


def haverly(h: Hand, p: Term, u: Term, v: Term, e: float) -> list[Any]:
    return [h.product(p, u, e), h.product(p, v, e)]


def hazen(h: Hand, *inputs: Term, e: float) -> list[Any]:
    pipes = list(zip((1.297601, 1.946402, 1.038081), (1000, 1500, 800), inputs[:3], inputs[3:], strict=True))
    losses = [h.separable(lambda q, k=k: k * q**1.852, q, lambda d: d**-4.87, d, e) for k, _, q, d in pipes]
    return [*losses, sum(h.curve(lambda d, c=c: c * d**1.5, d, e / 3).value for _, c, _, d in pipes)]


def valve3(h: Hand, *powers: Term, e: float) -> list[Any]:
    units = [(561, 7.92, 0.001562, 300, 0.0315), (310, 7.85, 0.00194, 200, 0.042), (78, 7.97, 0.00482, 150, 0.063)]

    def cost(unit: tuple[float, ...], least: float) -> Callable[[Any], Any]:
        return lambda p: unit[0] + unit[1] * p + unit[2] * p**2 + unit[3] * np.abs(np.sin(unit[4] * (p - least)))

    return [sum(h.curve(cost(unit, p.low), p, e / 3).value for unit, p in zip(units, powers, strict=True))]


DECOMPOSITIONS = {each.__name__: each for each in (camel, branin, peaks, hartmann3, haverly, hazen, valve3)}


def by_hand(name: str, problem: Problem, tolerance: float) -> pyo.ConcreteModel:
    hand = Hand(problem)
    return add_outputs(hand.model, DECOMPOSITIONS[name](hand, *hand.inputs, e=tolerance), 0.0)


def by_scip(problem: Problem, tolerance: float, cap: float) -> tuple[float, float]:
    """The seconds and the bound of its spatial branching on the formulas themselves."""
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    sides = problem["on"] | problem["other_variables"]
    named = {name: model.addVar(name, lb=low, ub=high) for name, (low, high) in sides.items()}
    outputs, values = parse(";".join(problem["formulas"]), list(problem["on"])).outputs, {}
    rules: dict[str, Callable[[Any, list[Any]], Any]] = {
        "number": lambda node, args: float(node.value),
        "pi": lambda node, args: math.pi,
        "variable": lambda node, args: list(named.values())[node.powers[0]],
        "sum": lambda node, args: sum(
            (float(w) * a for w, a in zip(node.weights, args, strict=True)), float(node.value)
        ),
        "product": lambda node, args: math.prod(a**p for a, p in zip(args, node.powers, strict=True)),
        "power": lambda node, args: args[0] ** args[1],
        "abs": lambda node, args: abs(args[0]),
    }
    for node in nodes(*outputs):
        args = [values[arg] for arg in node.args]
        values[node] = rules[node.kind](node, args) if node.kind in rules else getattr(pyscipopt, node.kind)(*args)
    for index, output in enumerate(outputs):
        named[f"y{index}"] = model.addVar(f"y{index}", lb=None)
        model.addCons(named[f"y{index}"] == values[output])
    for row in problem["rows"]:
        side = sum(weight * named[name] for name, weight in row["terms"].items())
        model.addCons(side <= row["upper"] if row["lower"] is None else side == row["upper"])
    model.setObjective(sum(cost * named[name] for name, cost in problem["minimise"].items()))
    model.setParams({"timing/clocktype": 1, "limits/time": cap, "limits/absgap": tolerance / 10})
    start = time.process_time()
    model.optimize()
    return min(time.process_time() - start, cap), model.getDualbound()
