"""Share a demand among three generators at the least cost: a nonlinear cost in a MILP, and a bracket on the optimum."""

import math
from fractions import Fraction

import numpy as np
import pyomo.environ as pyo

import provenet as pn

# The three-unit test case of Walters and Sheblé, "Genetic algorithm solution of economic dispatch with valve point
# loading", IEEE Transactions on Power Systems 8 (1993). Its least cost is known to be 8234.07.
# Fuel costs are quadratic, plus a ripple for each steam valve that opens. The ripples make many local minima.
COST = """
cost = 561 + 7.92*a + 0.001562*a^2 + 300*abs(sin(0.0315*(a - 100)))
     + 310 + 7.85*b + 0.00194*b^2  + 200*abs(sin(0.042*(b - 100)))
     +  78 + 7.97*c + 0.00482*c^2  + 150*abs(sin(0.063*(c - 50)))
"""
RANGES = {"a": (100, 600), "b": (100, 400), "c": (50, 200)}
DEMAND = 850

built = pn.build(COST, on=RANGES, tol=0.1)
model = pyo.ConcreteModel()
model.plant = pn.pyomo_block(built)
model.demand = pyo.Constraint(expr=sum(model.plant.inputs.values()) == DEMAND)
model.cost = pyo.Objective(expr=model.plant.outputs["cost"])
print(f"{model.plant.exported.binaries} binaries hold the true cost (proved)")

# Every true plan is a point of the model, so the solver's bound needs no correction.
results = pyo.SolverFactory("appsi_highs").solve(model, options={"mip_rel_gap": 1e-7})
bound = math.floor(100 * results.problem.lower_bound) / 100
print(f"no plan costs less than {bound} (if HiGHS is right)")

# The solver meets constraints only to a tolerance. Multiples of 1/1024 add exactly, so this plan meets them outright.
plan = np.round([1024 * power.value for power in model.plant.inputs.values()]) / 1024
plan[0] = DEMAND - plan[1:].sum()
assert all(low <= power <= high for power, (low, high) in zip(plan, RANGES.values(), strict=True))
error = Fraction(built.error.upper)
at_most = math.ceil(100 * (Fraction(built.network(plan).item()) + error)) / 100
print(f"the plan {plan.tolist()} costs at most {at_most} (proved)")

# A slightly weaker bound can do without the solver's word: ask for a plan on which the network falls below a floor.
floor = Fraction(math.floor(100 * (bound - error)), 100)
at_least = math.floor(100 * (floor - error)) / 100
cheaper = "(declare-const Y_0 Real)"
for index, (low, high) in enumerate(RANGES.values()):
    cheaper += f"(declare-const X_{index} Real) (assert (<= {low} X_{index} {high}))"
cheaper += f"(assert (= (+ X_0 X_1 X_2) {DEMAND})) (assert (< Y_0 (/ {floor.numerator} {floor.denominator})))"
if pn.verify(built, cheaper).result == "unsat":
    print(f"no plan costs less than {at_least} (proved)")
