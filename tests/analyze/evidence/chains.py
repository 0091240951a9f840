"""Small ONNX chains with seeded weights, and properties that hold of them by a chosen margin."""

from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

COMPUTED = object()


def save_chain(path, shape, steps, dtype=np.float32, opset=13, seed=0):
    """A step is an operator, its operands and perhaps its attributes. A tuple is the shape of a random operand."""
    rng, nodes, constants, name = np.random.default_rng(seed), [], [], "x"
    for index, (operator, *operands) in enumerate(steps):
        attributes = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        names = [] if any(each is COMPUTED for each in operands) else [name]
        for each in operands:
            if each is COMPUTED:
                names.append(name)
                continue
            value = np.asarray(rng.normal(size=each) / 2 if isinstance(each, tuple) else each)
            names.append(f"c{len(constants)}")
            constants.append(
                numpy_helper.from_array(value.astype(dtype) if value.dtype.kind == "f" else value, names[-1])
            )
        nodes.append(helper.make_node(operator, names, [name := f"t{index}"], **attributes))
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [helper.make_tensor_value_info("x", kind, shape)], [helper.make_tensor_value_info(name, kind, None)]
    graph = helper.make_graph(nodes, "chain", *ports, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def dense(*sizes):
    layers = [[("Gemm", (n, m), (n,), {"transB": 1}), ("Relu",)] for m, n in pairwise(sizes)]
    return [step for layer in layers for step in layer][:-1]


CHAINS = {
    "dense": ([1, 3], dense(3, 12, 12, 3)),
    "many_inputs": (["batch", 14], dense(14, 10, 10, 3)),
    "convolution": (
        [1, 2, 4, 3],
        [
            ("Sub", [[[0.1]], [[-0.2]]]),
            ("Div", [[[3.0]], [[1.7]]]),
            ("Conv", (4, 1, 3, 2), (4,), {"group": 2, "strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 2]}),
            ("BatchNormalization", (4,), (4,), (4,), [0.5, 1.0, 2.0, 0.7]),
            ("Relu",),
            ("Conv", (2, 4, 2, 1)),
            ("Relu",),
            ("Dropout",),
            ("Flatten",),
            ("Gemm", (4, 3), (1, 3)),
        ],
    ),
    "signal": ([1, 1, 4], [("Conv", (3, 1, 2), (3,)), ("Relu",), ("Reshape", [0, -1]), ("MatMul", (9, 3))]),
    "channels_last": (
        [1, 3, 2, 2],
        [
            ("Mul", (2,)),
            ("Transpose", {"perm": [0, 3, 1, 2]}),
            ("Conv", (3, 2, 2, 2), [0.3, 0.1, 0.2], {"auto_pad": "SAME_UPPER"}),
            ("Transpose", {"perm": [0, 1, 3, 2]}),
            ("Relu",),
            ("Conv", (3, 3, 2, 2), [1.0, 2.0, 1.5], {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
            ("Relu",),
            ("Transpose", {"perm": [0, 2, 3, 1]}),
            ("Reshape", [1, -1]),
            ("MatMul", (6, 3)),
        ],
    ),
    "odd_spellings": (
        [2],
        [
            ("Cast", {"to": 1}),
            ("Sub", (2,), COMPUTED),
            ("MatMul", (5, 2), COMPUTED),
            ("Unsqueeze", [0]),
            ("MatMul", (5, 8)),
            ("Add", (8,), COMPUTED),
            ("Relu",),
            ("Mul", (8,)),
            ("Squeeze", [0]),
            ("MatMul", (8, 3)),
            ("Add", [2.0]),
            ("Relu",),
            ("Identity",),
        ],
    ),
}


def run(path, points):
    session = onnxruntime.InferenceSession(path)
    port = session.get_inputs()[0]
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    dtype = np.float64 if "double" in port.type else np.float32
    return np.array([session.run(None, {"x": x.reshape(shape).astype(dtype)})[0].ravel() for x in points])


def declarations(inputs, outputs):
    names = [f"X_{i}" for i in range(inputs)] + [f"Y_{i}" for i in range(outputs)]
    return "".join(f"(declare-const {name} Real)\n" for name in names)


def on_cube(inputs, outputs, condition):
    box = "".join(f"(assert (<= -0.9 X_{i} 1.1))\n" for i in range(inputs))
    return f"{declarations(inputs, outputs)}{box}(assert {condition})\n"
