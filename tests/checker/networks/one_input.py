"""Fits of one input, and edits that make their claims false, as onnxruntime and exact rationals show."""

import hashlib
from fractions import Fraction

import numpy as np
from checker.networks.forgery import Forgery
from checker.networks.tampering import pick, weight

import provenet as pn

X = np.linspace(0, 3, 40)
ONE_INPUT = {
    "shaped": (X, np.sqrt(X), {"tol": 1e-2, "shape": "increasing,concave"}),
    "float32": (X, np.exp(X), {"rtol": 1e-2, "precision": "float32", "side": "above"}),
    "float32-io": (X - 1, np.sin(3 * X), {"tol": 1e-5, "precision": "float32-io"}),
    "deep": (np.arange(300.0), np.random.default_rng(0).normal(size=300) * 1e3, {"tol": 1e-6}),
    "whole": (np.arange(9.0), np.arange(9.0) ** 2, {"tol": 1e-9}),
    "repeats": (np.repeat(X, 2), np.repeat(X, 2) ** 2 + np.tile([0, 0.01], 40), {"tol": 2e-2}),
    "constant": (X, np.full(40, 0.1), {"tol": 1e-3}),
}


def fitted(name, folder):
    """The file and its rows. The folder gets them as built.onnx and table.csv."""
    x, y, options = ONE_INPUT[name]
    np.savetxt(folder / "table.csv", np.c_[x, y], delimiter=",", header="x,y", comments="", fmt="%.17g")
    pn.save(pn.build(str(folder / "table.csv"), target="y", **options), folder / "built.onnx")
    return Forgery((folder / "built.onnx").read_bytes()), np.c_[x, y]


def errors(file, rows):
    points = rows[:, :1].astype(np.float64 if file.entries["precision"] == "float64" else np.float32)
    return [Fraction(y) - Fraction(f) for y, f in zip(file.run(points)[:, 0], rows[:, 1], strict=True)]


def is_false(file, rows):
    (upper, a, rho), sign = file.trace["outputs"][0], {None: 0, "above": 1, "below": -1}[file.trace["band"]["side"]]
    allowed = [min(upper, Fraction(a) + Fraction(rho) * abs(Fraction(f))) for f in rows[:, 1]]
    if any(abs(error) > most or sign * error < 0 for error, most in zip(errors(file, rows), allowed, strict=True)):
        return True
    distinct = len(set(rows[:, 0])) == len(rows)  # Then the interpolant goes through each row.
    return distinct and max(map(abs, errors(file, rows))) > file.trace["between"]["upper"][0]


def weights(file, rows, rng, size):
    weight(file, rng, size, None)


def bound(file, rows, rng, size):
    upper = float(max(map(abs, errors(file, rows)))) * (1 - 1e-12)
    file.certificate["upper"], file.trace["outputs"] = upper, [[upper, upper, 0]]


def between(file, rows, rng, size):
    file.trace["between"]["upper"] = [float(max(map(abs, errors(file, rows)))) * (1 - 1e-12)]


def side(file, rows, rng, size):
    file.trace["band"]["side"] = pick(rng, ["above", "below"])


def row_and_digest(file, rows, rng, size):
    rows[rng.integers(len(rows)), 1] += size * rng.choice([-1, 1])
    ordered = np.array(sorted(rows.tolist()))
    file.trace["table_sha256"] = hashlib.sha256(b"[1, 1, null]\n" + ordered.tobytes()).hexdigest()


def tamper(original, table, rng):
    """For each edit that makes the claim false, at about the least size that does: its name and the status."""
    for edit in (weights, bound, between, side, row_and_digest):
        seed = rng.integers(2**32)
        for size in max(original.certificate["upper"], 1e-15) * 4.0 ** np.arange(-3, 5):
            file, rows = original.copy(), table.copy()
            file.certificate.update(lower=0)
            edit(file, rows, np.random.default_rng(seed), float(size))
            if is_false(file, rows):
                yield edit.__name__.replace("_", " "), file.status(rows)
                break
