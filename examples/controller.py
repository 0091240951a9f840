"""Train a network to imitate a pendulum's controller, audit it, and verify two properties of it."""

import math
from fractions import Fraction

import numpy as np

import provenet as pn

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
