"""Train a network to imitate a pendulum's controller, audit it, verify it, and prove that its loop is stable."""

import math
from fractions import Fraction

import numpy as np

import provenet as pn
from provenet.report.statement import plot_answer

LAW = "-9.81*sin(angle) - 2*tanh(speed)"
RANGES = {"angle": (-1.5, 1.5), "speed": (-4, 4)}

states = np.random.default_rng(0).uniform(*np.transpose(list(RANGES.values())), (2500, 2))
torques = -9.81 * np.sin(states[:, 0]) - 2 * np.tanh(states[:, 1])
pn.save(pn.train(states[:2000], torques[:2000], hidden=(16, 16), epochs=150), "controller.onnx")

report = pn.audit("controller.onnx", on=RANGES, data=(states[2000:], torques[2000:]), training_size=2000)
report.save("controller.html")
print(report)

# Test data only sample the error. This encloses it on the whole box.
error = pn.check("controller.onnx", LAW, on=RANGES)
print(f"\nthe error against the law is at most {math.ceil(100 * Fraction(error.upper)) / 100} ({error.basis})")

# A property describes the unwanted case. X_0 is the angle, X_1 the speed and Y_0 the torque.
STATES = """
(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
(assert (<= -1.5 X_0 1.5)) (assert (<= -4 X_1 4))
"""
FALLING = "(assert (or (and (>= X_0 0.05) (>= X_1 0) (>= Y_0 0)) (and (<= X_0 -0.05) (<= X_1 0) (<= Y_0 0))))"
falling = pn.verify("controller.onnx", STATES + FALLING)
print(f"can it fail to push against a fall? {falling.result}")

# The law never asks for more than 9.81 sin(1.5) + 2 < 11.8.
overload = pn.verify("controller.onnx", STATES + "(assert (or (> Y_0 11.8) (< Y_0 -11.8)))")
print(f"can it ask for a torque beyond 11.8? {overload.result}, at (angle, speed) = {overload.witness}")

# The closed loop: a pendulum of 2 m, with its angle from upright, in steps of 0.02 s. V is an energy, and the ellipse
# V <= 4 lies within the ranges. If V falls by a share at each step, every state in it reaches V <= 0.05.
LOOP = """
V(a, s) = 6*a^2 + 1.5*a*s + s^2
next_speed = speed + 0.02*(4.9*sin(angle) + u(angle, speed))
next_angle = angle + 0.02*next_speed
"""
FALLS, STAYS = "V(next_angle, next_speed) <= 0.999*V(angle, speed)", "V(next_angle, next_speed) <= 0.05"
models = {"u": "controller.onnx"}
settles = pn.prove(LOOP + FALLS, models, on=RANGES, where="0.05 <= V(angle, speed) <= 4")
stays = pn.prove(LOOP + STAYS, models, on=RANGES, where="V(angle, speed) <= 0.05")
print(f"\nfrom V <= 4 it settles into V <= 0.05: {settles.result}; it stays there: {stays.result}")

# Further out, the damping saturates.
further = pn.prove(LOOP + FALLS, models, on=RANGES, where="0.05 <= V(angle, speed) <= 12")
print(f"V falls as fast up to V = 12: {further.result}, at {further.witness}")
plot_answer(further, "controller.png")
