"""The wiring of a list of sparse steps, which floating and fixed point share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from provenet.exporters.c.code import Constant
from provenet.network.activations import Activation
from provenet.network.evaluate.program import Program


def step_constants(program: Program) -> list[Constant]:
    steps = program.steps
    # C has no empty arrays.
    sources = steps.sources if len(steps.sources) else np.zeros(1, int)
    return [
        Constant.of_indices("lengths", steps.lengths, "A step computes one neuron, from its bias and so many terms."),
        Constant.of_indices("kinds", steps.kinds, "The activation of each step."),
        Constant.of_indices("targets", steps.targets, "The slot that takes each step's result."),
        Constant.of_indices("sources", sources, "The slot that each term reads."),
    ]


def step_details(program: Program, labels: Mapping[Activation, str]) -> dict[str, Any]:
    return {
        "steps": len(program.steps.lengths),
        "slots": program.slots,
        "first_output": program.first_output,
        "cases": [(kind, labels[sigma]) for kind, sigma in enumerate(program.activations) if kind],
    }
