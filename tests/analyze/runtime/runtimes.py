"""Models that run in floats, and the runtimes that run them."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import onnxruntime
from formats.sample_graphs import Builder
from onnx import helper

from provenet.formats.vnnlib.read import parse_vnnlib

LEVELS = (onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL)


def run(model, points):
    """The outputs at the points, which are cast to the model's type, from onnxruntime unoptimised and optimised."""
    (port,), results = model.graph.input, []
    dtype = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    shape = [dim.dim_value or -1 for dim in port.type.tensor_type.shape.dim]
    for level in LEVELS:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level, options.graph_optimization_level = 1, 4, level
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        (y,) = session.run(None, {port.name: np.asarray(points).astype(dtype).reshape(shape)})
        results.append(y.reshape(len(points), -1))
    return np.stack(results).astype(np.float64)


def perceptron(rng, widths, activation="Relu", dtype=np.float32, scale=1.0):
    """The builder, and the name of the last sums."""
    g, value = Builder(["batch", widths[0]], dtype=dtype), "x"
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        value = getattr(g, activation)(value) if index else value
        value = g.Gemm(value, scale * rng.normal(size=(inputs, outputs)) / inputs**0.5, rng.normal(size=outputs) / 4)
    return g, value


def case(box, outputs, assertion):
    """A VNN-LIB property."""
    names = [f"X_{j}" for j in range(len(box))] + [f"Y_{k}" for k in range(outputs)]
    lines = [f"(declare-const {name} Real)" for name in names]
    lines += [f"(assert (<= {low} X_{j} {high}))" for j, (low, high) in enumerate(box)]
    return "\n".join([*lines, f"(assert {assertion})"])


def holds_in_runtime(model, prop, verdict):
    """Whether the witness is of the model's type, and onnxruntime's outputs there meet the property exactly."""
    x, (only,) = verdict.exact_witness, parse_vnnlib(prop).cases
    dtype = helper.tensor_dtype_to_np_dtype(model.graph.input[0].type.tensor_type.elem_type)
    outputs = [list(map(Fraction, y[0])) for y in run(model, [verdict.witness]).tolist()]
    met = [any(all(each.admits(each.excess(x, y)) for each in clause) for clause in only.clauses) for y in outputs]
    return all(met) and list(map(Fraction, np.array(verdict.witness, dtype).tolist())) == list(x)
