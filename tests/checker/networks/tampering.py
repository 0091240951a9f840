"""Edits that make the claim of a compiled network false, as onnxruntime and mpmath show. Most make it only just false.

Each forgery drops its witness and keeps its words in step with its numbers, so that only the proof can refuse it.
"""

import re
from fractions import Fraction

import mpmath
import numpy as np
import onnx
from checker.networks.forgery import pack
from checker.networks.oracle import BITS, outputs_at

POINTS = 60


def measured(file, witness):
    """Each output's number, its error and the formula's value, at points of the claimed box."""
    low, high = (np.array(file.certificate["domain"][end]) for end in ("lower", "upper"))
    shares = np.random.default_rng(0).uniform(-0.1, 1.1, (POINTS, len(low)))
    points = np.clip([witness, low, high, *(low + shares * (high - low))], low, high)
    points = points.astype(np.float64 if file.entries["precision"] == "float64" else np.float32)
    points = points[np.all((points >= low) & (points <= high), axis=1)]
    names, pairs = file.entries["input_names"], []
    with mpmath.workprec(BITS):
        for point, values in zip(points.tolist(), file.run(points).tolist(), strict=True):
            if outputs := outputs_at(file.trace["formula"], names, point):
                pairs += [(k, y - f, f) for k, (y, f) in enumerate(zip(values, outputs, strict=True))]
    return pairs


def is_false(file, witness):
    upper, sign = file.certificate["upper"], {None: 0, "above": 1, "below": -1}[file.trace["side"]]
    errors = file.trace.get("errors") or [[upper, upper, 0]] * len(file.entries["output_names"])
    with mpmath.workprec(BITS):
        return any(
            abs(error) > min(errors[k][0], errors[k][1] + errors[k][2] * abs(f)) or sign * error < 0
            for k, error, f in measured(file, witness)
        )


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def weight(file, rng, size, witness):
    tensors = [
        t for t in file.model.graph.initializer if t.data_type in (onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT)
    ]

    def change(values):
        values.flat[rng.integers(values.size)] += size * rng.choice([-1, 1])

    file.edit_tensor(pick(rng, tensors), change)


def weight_and_evidence(file, rng, size, witness):
    """Move an output, and say in the evidence that it is moved."""
    k, shift = int(rng.integers(len(file.evidence["outputs"]))), size * rng.choice([-1, 1])
    last = [node for node in file.model.graph.node if node.op_type in ("Gemm", "Add")][-1]
    bias = next(t for t in file.model.graph.initializer if t.name == last.input[-1])
    file.edit_tensor(bias, lambda values: np.add.at(values, k, shift))
    source = file.evidence["outputs"][k]["source"]
    source[0] = str(Fraction(source[0]) + Fraction(shift))


def bound(file, rng, size, witness):
    file.set_upper(float(max(abs(error) for _, error, _ in measured(file, witness))) * (1 - 1e-12))


def relative_bound(file, rng, size, witness):
    share = float(max(abs(error / f) for _, error, f in measured(file, witness) if f)) * (1 - 1e-12)
    file.trace["errors"] = [[file.certificate["upper"], 0, min(share, 0.99)]] * len(file.evidence["outputs"])
    for output in file.evidence["outputs"] if rng.random() < 0.7 else []:
        output["floor"] = pick(rng, [-1, 1]) * 2 * file.certificate["upper"] / min(share, 0.99)


def side(file, rng, size, witness):
    file.trace["side"] = pick(rng, ["above", "below"])
    head = (
        "sup (network - f), with network >= f"
        if file.trace["side"] == "above"
        else "sup (f - network), with network <= f"
    )
    file.certificate["quantity"] = f"{head}, where f = {file.trace['formula']}"


def domain(file, rng, size, witness):
    end, sign = pick(rng, [("lower", -1), ("upper", 1)])
    corner = file.certificate["domain"][end]
    i = rng.integers(len(corner))
    corner[i] = float(np.float32(corner[i] + sign * size))


def names(file, rng, size, witness):
    """Rename the inputs in a circle, or exchange two outputs with their definitions."""
    inputs = file.entries["input_names"]
    file.entries["input_names"] = file.certificate["domain"]["names"] = [*inputs[1:], inputs[0]]
    if len(file.entries["output_names"]) == 2 and rng.random() < 0.5:
        *terms, first, second = file.trace["formula"].split("; ")
        file.entries["input_names"] = file.certificate["domain"]["names"] = inputs
        file.entries["output_names"].reverse()
        file.set_formula("; ".join([*terms, second, first]))


def formula(file, rng, size, witness):
    text = file.trace["formula"]
    place = pick(rng, list(re.finditer(r"\b({})\b".format("|".join(file.entries["input_names"])), text)))
    moved = pick(rng, [f"({place[0]} + {size!r})", f"({place[0]}*(1 - {size!r}))"])
    file.set_formula(text[: place.start()] + moved + text[place.end() :])


def formula_and_evidence(file, rng, size, witness):
    """Add a bump to the formula, and to the function of the last step, whose span makes room for it."""
    (step, *others), (name, *more) = file.evidence["steps"][::-1], file.entries["input_names"]
    if step["rule"] == "fit" and not others and not more:
        bump = f" + {size!r}*exp(-1e{rng.integers(12)}*(@ - ({witness[0]!r}))^2)*({rng.choice([-1, 1])})"
        file.set_formula(file.trace["formula"] + bump.replace("@", name))
        step["function"] += bump.replace("@", "v0")
        step["span"] = [step["span"][0] - 2 * size, step["span"][1] + 2 * size]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def evidence(file, rng, size, witness):
    """Claim too little, or too wide a box, and change one entry of the evidence."""
    pick(rng, [bound, bound, domain])(file, rng, size, witness)
    part = pick(
        rng, [file.evidence[key] for key in ("groups", "steps", "steps", "outputs", "rewrites") if file.evidence[key]]
    )
    holder, key = pick(rng, list(places(part)))
    old = holder[key]
    if isinstance(old, list) and old:
        holder[key] = pick(rng, [old[:-1], old[1:], old[::-1], [*old, old[-1]]])
    elif type(old) in (int, float):
        holder[key] = pick(rng, [0, old + 1, old - 1, -old, old / 2, old * (1 + 2**-30), None])
    else:
        del holder[key]


def smaller_errors(file, rng, size, witness):
    """Claim too little, and let each fit or constant state the error that would give it."""
    before = file.certificate["upper"]
    bound(file, rng, size, witness)
    share = file.certificate["upper"] / before * pick(rng, [0.999, 0.9, 0])
    for step in file.evidence["steps"]:
        if step["rule"] == "fit":
            step["error"] = float(Fraction(step["error"])) * share
        if step["rule"] == "constant":
            step["low"], step["span"][0] = step["high"], step["span"][1]


def dropped_leaf(file, rng, size, witness):
    """The same, with trees that are cut short, or have nothing in them."""
    smaller_errors(file, rng, size, witness)
    for k, step in enumerate(file.evidence["steps"]):
        if step["rule"] == "fit":
            pieces = len(file.evidence["groups"][step["group"]]["knots"]) - 1 if "group" in step else 1
            file.evidence["trees"][f"step {k} fit"] = pack(pick(rng, [b"", bytes(pieces - 1), b"\1" * pieces + b"\0"]))


EDITS = [weight, weight_and_evidence, bound, relative_bound, side, domain, names, formula, formula_and_evidence]
EDITS += [evidence, evidence, evidence, smaller_errors, dropped_leaf]


def forge(original, edit, rng):
    """The edit at about the least size that is shown to make the claim false, or None."""
    seed, witness = rng.integers(2**32), original.certificate["witness"] or original.certificate["domain"]["lower"]
    for size in original.certificate["upper"] * 4.0 ** np.arange(-4, 9):
        file = original.copy()
        file.certificate.update(lower=0, witness=None)
        before = file.content()
        edit(file, np.random.default_rng(seed), float(size), witness)
        if file.content() == before:
            return None
        if is_false(file, witness):
            return file
    return None


def tamper(original, rng, edits=EDITS):
    """For each edit that makes the claim false: its name, and the lower status with the old trees and with new ones."""
    for edit in edits:
        if file := forge(original, edit, rng):
            yield edit.__name__.replace("_", " "), min(file.status(), file.status_with_new_trees())
