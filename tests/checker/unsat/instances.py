"""Small random networks with properties, and ways to show them false that owe nothing to provenet."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

exact = np.vectorize(lambda number: Fraction(float(number)), otypes=[object])


def chain(shape, *steps, dtype=np.float32, opset=17):
    """A model from steps (operator, operands, attributes), where the operand None is the step before."""
    nodes, stored, current = [], [], "x"
    for k, (operator, operands, attributes) in enumerate(steps):
        names = [current if value is None else f"c{k}_{place}" for place, value in enumerate(operands)]
        for name, value in zip(names, operands, strict=True):
            if value is not None:
                array = np.asarray(value)
                stored.append(numpy_helper.from_array(array.astype(dtype) if array.dtype.kind == "f" else array, name))
        current = f"t{k}"
        nodes.append(helper.make_node(operator, names, [current], **attributes))
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [helper.make_tensor_value_info("x", kind, shape)], [helper.make_tensor_value_info(current, kind, None)]
    graph = helper.make_graph(nodes, "chain", *ends, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def runtime(model):
    """The model in onnxruntime, as a function of flat vectors."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (value,) = session.get_inputs()
    dtype = np.float32 if value.type == "tensor(float)" else np.float64
    return lambda x: session.run(None, {value.name: np.asarray(x, dtype).reshape(value.shape)})[0].ravel()


def declarations(inputs, outputs):
    names = [f"X_{j}" for j in range(inputs)] + [f"Y_{i}" for i in range(outputs)]
    return "".join(f"(declare-const {name} Real)\n" for name in names)


def literal(number):
    return f"(/ {number.numerator} {number.denominator})" if isinstance(number, Fraction) else Decimal(float(number))


@dataclass(frozen=True)
class Instance:
    """Float32 layers (W, b) with ReLUs between them, after a shift of the inputs, and an unwanted case.

    That is an input in one of the boxes (lower, upper) with w . y >= bound for each pair (w, bound) of some clause.
    """

    layers: list
    boxes: list
    clauses: list
    shift: float = 0.0

    def model(self):
        steps = [("Add", [None, [self.shift]], {})] if self.shift else []
        for W, b in self.layers:
            steps += [("Gemm", [None, W, b], {"transB": 1}), ("Relu", [None], {})]
        return chain([1, len(self.boxes[0][0])], *steps[:-1])

    def text(self):
        def inside(lower, upper):
            ends = enumerate(zip(lower, upper, strict=True))
            return " ".join(f"(>= X_{j} {literal(a)}) (<= X_{j} {literal(b)})" for j, (a, b) in ends)

        def reaches(w, bound):
            return f"(>= (+ {' '.join(f'(* {literal(v)} Y_{i})' for i, v in enumerate(w))}) {literal(bound)})"

        boxes = " ".join(f"(and {inside(*box)})" for box in self.boxes)
        clauses = " ".join(f"(and {' '.join(reaches(*pair) for pair in clause)})" for clause in self.clauses)
        head = declarations(len(self.boxes[0][0]), len(self.layers[-1][1]))
        return f"{head}(assert (or {boxes}))\n(assert (or {clauses}))\n"

    def save(self, folder):
        onnx.save(self.model(), folder / "model.onnx")
        (folder / "prop.vnnlib").write_text(self.text())
        return folder / "model.onnx", folder / "prop.vnnlib"

    def sums(self, x, number=np.float64):
        """The sums of each layer at the points x. With `number=exact` they are rationals."""
        h, sums = number(x) + number(self.shift), []
        for W, b in self.layers:
            sums.append(h @ number(W).T + number(b))
            h = np.maximum(sums[-1], 0)
        return sums

    def margin(self, y, number=np.float64):
        """At least 0 where the outputs y meet a clause."""
        convert = (lambda bound: bound) if number is exact else float
        each = [[y @ number(w) - convert(Fraction(bound)) for w, bound in clause] for clause in self.clauses]
        return np.max([np.min(values, axis=0) for values in each], axis=0)

    def closest(self, rng):
        """The point with the best margin that a random search finds, and that margin in exact arithmetic."""
        found = []
        for lower, upper in self.boxes:
            best = (lower + upper) / 2
            for scale in 0.7 ** np.arange(30):
                points = np.clip(best + scale * (upper - lower) * rng.normal(size=(200, len(best))), lower, upper)
                points[0] = best
                best = points[self.margin(self.sums(points)[-1]).argmax()]
            found.append((self.margin(self.sums(best[None], exact)[-1], exact)[0], best))
        margin, point = max(found, key=lambda pair: pair[0])
        return point, margin

    def raised(self, amount):
        """With all bounds higher by an exact amount."""
        clauses = [[(w, Fraction(bound) + Fraction(amount)) for w, bound in clause] for clause in self.clauses]
        return replace(self, clauses=clauses)


def random_instance(rng, widths, boxes=1, clauses=1, inequalities=1, radius=1.0, bias=0.3):
    """Its property is false, but only just: the best point that was found meets it with no margin."""
    layers = [
        (np.float32(rng.normal(size=(after, before)) * (2 / before) ** 0.5), np.float32(rng.normal(size=after) * bias))
        for before, after in pairwise(widths)
    ]
    centres = rng.normal(size=(boxes, widths[0])) * 0.3
    ends = [(centre - radius, centre + radius) for centre in centres]
    directions = rng.normal(size=(clauses, inequalities, widths[-1])).round(2) + 0.005
    alone = [Instance(layers, ends, [[(w, 0) for w in clause]]) for clause in directions]
    # Each clause comes close, so that none is idle in the proof.
    return Instance(layers, ends, [each.raised(each.closest(rng)[1]).clauses[0] for each in alone])
