"""An ONNX model as a chain of steps from its one input to its one output."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from ..onnx_files import MOST_ENTRIES, attributes, opset, tensor_values
from ..outcome import CannotJudge, expect
from .operators import RULES, Call, Shape, Step, transpose

MOST_INPUTS = 2**15 - 1


def read_input(model: onnx.ModelProto) -> tuple[str, Shape, np.dtype]:
    """The name, shape and type of the model's one input."""
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in stored]
    expect(len(inputs) == 1 == len(model.graph.output), "the model must have one input and one output")
    tensor = inputs[0].type.tensor_type
    expect(tensor.elem_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE), "the input is not float32 or float64")
    expect(tensor.HasField("shape") and len(tensor.shape.dim) <= 16, "the input has no shape, or more than 16 axes")
    shape = tuple(max(axis.dim_value, 1 if place == 0 else 0) for place, axis in enumerate(tensor.shape.dim))
    expect(0 < math.prod(shape) <= MOST_INPUTS, f"the input must have a fixed size of at most {MOST_INPUTS:,}")
    return inputs[0].name, shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def read_steps(model: onnx.ModelProto, folder: Path) -> Iterator[Step]:
    """The steps from the input to the output, one at a time, so that a model past a limit is not read to its end."""
    opset(model)
    current, shape, dtype = read_input(model)
    entries = 0

    def counted(array: np.ndarray) -> np.ndarray:
        nonlocal entries
        entries += array.size
        expect(entries <= 4 * MOST_ENTRIES, "the model stores and uses too many constants")
        return array

    stored = {tensor.name: counted(tensor_values(tensor, folder)) for tensor in model.graph.initializer}
    for node in model.graph.node:
        operands, output = list(node.input), node.output[0] if node.output else ""
        while operands and not operands[-1]:  # An optional operand that is left out.
            operands.pop()
        computed = [name for name in operands if name not in stored]
        try:
            expect(output and (len(node.output) == 1 or node.op_type == "Dropout"), "it must have one output")
            if node.op_type == "Constant":
                stored[output] = counted(tensor_values(attributes(node, value=onnx.TensorProto())["value"], folder))
            elif node.op_type == "Identity" and len(operands) == 1 and not computed:
                attributes(node)
                stored[output] = stored[operands[0]]
            elif node.op_type == "Transpose" and len(operands) == 1 and not computed:
                stored[output] = transpose(node, stored[operands[0]])
            else:
                expect(node.op_type in RULES, f"the operators covered are {', '.join(RULES)}")
                expect(computed == [current], "it must read the node before it once, and otherwise only constants")
                place = operands.index(current)
                expect(not place or node.op_type in ("MatMul", "Add", "Sub", "Mul"), "its first operand is a constant")
                constants = [counted(stored[name]) for name in operands if name != current]
                shape, steps = RULES[node.op_type](Call(node, shape, place, constants, dtype))
                current = output
                yield from steps
        except (CannotJudge, ValueError, OverflowError) as error:  # NumPy refuses shapes that do not fit.
            raise CannotJudge(f"the model's {node.op_type} node for {output!r} is not covered: {error}") from None
    expect(current == model.graph.output[0].name, "the model's last node does not give its output")
