"""A program as a block of a Pyomo model."""

from collections.abc import Sequence
from typing import Any

from provenet.core.errors import ProvenetError
from provenet.exporters.milp.program import Program


def require_pyomo() -> Any:
    try:
        from pyomo import environ
    except ImportError as error:
        raise ProvenetError("a block needs Pyomo; install it with pip install 'provenet[pyomo]'") from error
    return environ


def as_block(program: Program, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
    """Its `inputs` and `outputs` are variables that are indexed by these names."""
    pyomo, named = require_pyomo(), {*program.inputs, *program.outputs}
    others = [index for index in range(len(program.columns)) if index not in named]
    block = pyomo.Block(concrete=True)
    block.inputs, block.outputs = pyomo.Var(list(inputs)), pyomo.Var(list(outputs))
    block.auxiliary = pyomo.Var(others)
    variables = dict(zip(program.inputs, block.inputs.values(), strict=True))
    variables |= dict(zip(program.outputs, block.outputs.values(), strict=True)) | dict(block.auxiliary.items())
    for index, (low, high, is_binary) in enumerate(program.columns):
        variables[index].domain = pyomo.Binary if is_binary else pyomo.Reals
        variables[index].bounds = low, high
    block.rows = pyomo.ConstraintList()
    for terms, sense, side in program.rows:
        total = pyomo.quicksum(weight * variables[column] for column, weight in terms.items())
        block.rows.add(total == side if sense == "=" else total <= side)
    return block
