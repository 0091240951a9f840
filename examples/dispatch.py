"""Share a demand among three generators at the least cost: a network in a MILP, and its error at the optimum."""

import math
from fractions import Fraction

import numpy as np
from scipy.optimize import LinearConstraint, milp

import provenet as pn
from provenet.network import Layer

# The three-unit test case of Walters and Sheblé, "Genetic algorithm solution of economic dispatch with valve point
# loading", IEEE Transactions on Power Systems 8 (1993). Its least cost is known to be 8234.07.
# Fuel costs are quadratic, plus a ripple for each steam valve that opens. The ripples make many local minima.
COST = """
    561 + 7.92*a + 0.001562*a^2 + 300*abs(sin(0.0315*(a - 100)))
  + 310 + 7.85*b + 0.00194*b^2  + 200*abs(sin(0.042*(b - 100)))
  +  78 + 7.97*c + 0.00482*c^2  + 150*abs(sin(0.063*(c - 50)))
"""
RANGES = {"a": (100, 600), "b": (100, 400), "c": (50, 200)}
DEMAND = 850


def minimise(network, box, total):
    """HiGHS's least output of a ReLU network over the inputs with the given sum: its point, and its lower bound."""
    *hidden, last = network.layers
    inputs, neurons = network.inputs, sum(layer.outputs for layer in hidden)
    # The variables are the inputs, then each neuron's value, then a binary for each neuron: is it active?
    variables = np.eye(inputs + 2 * neurons)
    before, start = variables[:inputs], inputs
    constraints = [LinearConstraint(before, *np.transpose(box)), LinearConstraint(before.sum(axis=0), total, total)]
    for depth, layer in enumerate(hidden):
        sums = pn.bounds(pn.Network([*hidden[:depth], Layer(layer.weight, layer.bias, "identity")]), on=box)
        low, high = np.minimum(sums.lower, 0), np.maximum(sums.upper, 0)
        value, active = variables[start:][: layer.outputs], variables[start + neurons :][: layer.outputs]
        excess = value - layer.weight.to_dense() @ before
        constraints += [
            LinearConstraint(excess, lb=layer.bias),  # value >= sum
            LinearConstraint(excess - low[:, None] * active, ub=layer.bias - low),  # value <= sum, if active
            LinearConstraint(value - high[:, None] * active, ub=0),  # value <= 0, if not
        ]
        before, start = value, start + layer.outputs
    binary = np.arange(len(variables)) >= inputs + neurons
    lower = np.r_[np.full(inputs, -np.inf), np.zeros(2 * neurons)]
    found = milp(
        last.weight.to_dense()[0] @ before,
        constraints=constraints,
        integrality=binary,
        bounds=(lower, np.where(binary, 1, np.inf)),
        options={"mip_rel_gap": 1e-7},
    )
    if not found.success:
        raise RuntimeError(found.message)
    return found.x[:inputs], found.mip_dual_bound + last.bias[0]


built = pn.build(COST, on=RANGES, tol=1)
error = Fraction(built.error.upper)
print(f"{built.network} is within {math.ceil(100 * error) / 100} of the cost (proved)")

point, solver_bound = minimise(built.network, list(RANGES.values()), DEMAND)

# The solver meets constraints only to a tolerance. Multiples of 1/1024 add exactly, so this plan meets them outright.
plan = np.round(point * 1024) / 1024
plan[0] = DEMAND - plan[1:].sum()
assert all(low <= power <= high for power, (low, high) in zip(plan, RANGES.values(), strict=True))
at_most = math.ceil(100 * (Fraction(built.network(plan).item()) + error)) / 100
print(f"the plan {plan.tolist()} costs at most {at_most} (proved)")

floor = Fraction(math.floor(100 * solver_bound) - 1, 100)
at_least = math.floor(100 * (floor - error)) / 100
print(f"no plan costs less than {at_least} (if HiGHS is right)")

# That last step can do without the solver's word: ask for a plan on which the network falls below the floor.
cheaper = "(declare-const Y_0 Real)"
for index, (low, high) in enumerate(RANGES.values()):
    cheaper += f"(declare-const X_{index} Real) (assert (<= {low} X_{index} {high}))"
cheaper += f"(assert (= (+ X_0 X_1 X_2) {DEMAND})) (assert (< Y_0 (/ {floor.numerator} {floor.denominator})))"
if pn.verify(built, cheaper).result == "unsat":
    print(f"no plan costs less than {at_least} (proved)")
