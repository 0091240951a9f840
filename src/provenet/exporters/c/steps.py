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
        Constant.of_indices("lengths", steps.lengths, "For each step: how many terms it adds to its bias,"),
        Constant.of_indices("kinds", steps.kinds, "which activation follows,"),
        Constant.of_indices("targets", steps.targets, "and the slot that takes the result."),
        Constant.of_indices("sources", sources, "For each term: the slot that it reads."),
    ]


def step_details(program: Program, labels: Mapping[Activation, str]) -> dict[str, Any]:
    return {
        "steps": len(program.steps.lengths),
        "slots": program.slots,
        "first_output": program.first_output,
        "cases": [(kind, labels[sigma]) for kind, sigma in enumerate(program.activations) if kind],
    }
