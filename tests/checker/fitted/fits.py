"""Small fits of each kind, and edits that make their claims false, as onnxruntime, mpmath and rationals show.

Each forgery drops its witness and keeps its words and its digest in step, so that only the proof can refuse it.
"""

import base64
import hashlib
import re
import zlib
from fractions import Fraction

import mpmath
import numpy as np
from checker.networks.forgery import Forgery, pack, status_of
from checker.networks.oracle import outputs_at
from checker.networks.tampering import domain, pick, weight

import provenet as pn
from provenet.checker import Rejected

FORMULAS = {
    "plain": ("sin(x)*y", "x=0:1.5 y=1:2", {"tol": 3e-2}),
    "relative": ("1e13*exp(-15000/T)", "T=300:800", {"rtol": 1e-3}),
    "float32": ("exp(-x^2)", "x=-2:2", {"tol": 1e-4, "precision": "float32"}),
    "rounding": ("x*y", "x=0:3 y=-1:1", {"tol": 1e-4, "precision": "float32"}),
    "float32-io": ("log(x)", "x=1:3", {"tol": 1e-3, "precision": "float32-io"}),
    "tanh": ("u = x*y; v = x - y^2", "x=0:1 y=0:1", {"tol": 1e-2, "activation": "tanh"}),
    "relu": ("x^2", "x=0:1", {"tol": 1e-2, "activation": "relu", "side": "below"}),
    "shapes": ("log(x)", "x=1:3", {"tol": 1e-2, "shape": ["x=increasing", "x=concave"]}),
    "where": ("exp(x*y)", "x=0:1 y=0:1", {"tol": 1e-2, "where": "x + y <= 1"}),
    "distance": ("sqrt((x - y)^2 + z^2)", "x=0:1 y=0:1 z=0:1", {"tol": 1e-3}),
    "equation": ("E - k*sin(E) = M", "M=0:1 k=0:0.5", {"tol": 1e-2, "solve": "E=-1:2"}),
    "relative root": ("y*exp(y) = x", "x=0.5:3", {"rtol": 1e-3, "solve": "y=0:2"}),
}
GRID = np.array([(x, y) for x in np.linspace(0, 1, 6) for y in np.linspace(1, 2, 4)])
SCATTERED = np.random.default_rng(0).random((40, 2))
TABLES = {
    "grid": (np.c_[GRID, np.sin(GRID[:, 0]) * GRID[:, 1]], {"tol": 1e-2, "shape": "x=increasing"}),
    "float32 grid": (np.c_[GRID, np.exp(GRID[:, 0]) * GRID[:, 1]], {"rtol": 1e-2, "precision": "float32"}),
    "scattered": (np.c_[SCATTERED, np.exp(SCATTERED.prod(axis=1))], {"tol": 2e-2}),
}
FITS = [*FORMULAS, *TABLES]
HEADS = {"above": "sup (network - f), with network >= f", "below": "sup (f - network), with network <= f"}


def fitted(name, folder):
    """The file, whose `rows` are those of its table or None."""
    if name in TABLES:
        rows, options = TABLES[name]
        np.savetxt(folder / "table.csv", rows, delimiter=",", header="x,y,z", comments="", fmt="%.17g")
        build = pn.build(str(folder / "table.csv"), target="z", method="fit", **options)
    else:
        rows, (formula, on, options) = None, FORMULAS[name]
        build = pn.build(formula, on.split(), method="fit", **options)
    pn.save(build, folder / "fit.onnx")
    file = Forgery((folder / "fit.onnx").read_bytes())
    file.rows, file.hint = rows, file.certificate["witness"]
    return file


def _points(file, count=40):
    low, high = (np.array(file.certificate["domain"][end]) for end in ("lower", "upper"))
    shares = np.random.default_rng(0).uniform(-0.1, 1.1, (count, len(low)))
    return np.clip([file.hint or low, low, high, *(low + shares * (high - low))], low, high)


def _run(file, points):
    """The points that the input's type holds within the box, and the outputs there."""
    low, high = (file.certificate["domain"][end] for end in ("lower", "upper"))
    held = points.astype(np.float64 if file.entries["precision"] == "float64" else np.float32)
    kept = np.all((held >= np.array(low)) & (held <= np.array(high)), axis=1) | (file.rows is not None)
    return held[kept].tolist(), file.run(held[kept]).tolist()


def _function(file, point):
    """The outputs, or [] outside the domain. A root that is not in its range counts as infinite."""
    names, formula, unknowns = file.entries["input_names"], file.trace["formula"], file.trace["unknowns"]
    if not all(
        outputs_at(f"where({part}, 1, 0)".replace(" <= ", "<="), names, point)[0] for part in file.trace["where"]
    ):
        return []
    if not unknowns:
        return outputs_at(formula, names, point) or []

    def g(y):
        return outputs_at("({}) - ({})".format(*formula.split(" = ")), [*names, *unknowns["names"]], [*point, y])[0]

    ends = unknowns["lower"][0], unknowns["upper"][0]
    with mpmath.workprec(100):
        return [mpmath.findroot(g, ends, solver="anderson") if g(ends[0]) * g(ends[1]) <= 0 else mpmath.inf]


def measured(file):
    """Points, each with an output's number, its error and its target."""
    points, values = _run(
        file, _points(file, 12 if file.trace.get("unknowns") else 40) if file.rows is None else file.rows[:, :-1]
    )
    targets = [_function(file, point) for point in points] if file.rows is None else file.rows[:, -1:].tolist()
    return [
        (point, k, mpmath.fsub(y[k], f, prec=600), f)
        for point, y, outputs in zip(points, values, targets, strict=True)
        for k, f in enumerate(outputs)
    ]


def between_errors(file):
    """Points, each with its distance from the bilinear interpolant of a grid."""
    xs, ys = (np.unique(column) for column in file.rows.T[:2])
    grid, found = file.rows[:, 2].reshape(len(xs), len(ys)), []
    middles = [(x, y) for x in (xs[1:] + xs[:-1]) / 2 for y in np.r_[ys, (ys[1:] + ys[:-1]) / 2]]
    for point, (y,) in zip(*_run(file, np.array(middles)), strict=True):
        i, j = (np.searchsorted(axis[1:-1], x) for axis, x in zip((xs, ys), point, strict=True))
        s, t = (
            (Fraction(x) - Fraction(a[k])) / (Fraction(a[k + 1]) - Fraction(a[k]))
            for x, a, k in zip(point, (xs, ys), (i, j), strict=True)
        )
        shares = [(1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t]
        value = sum(w * Fraction(f) for w, f in zip(shares, grid[i : i + 2, j : j + 2].ravel(), strict=True))
        found.append((point, abs(Fraction(y) - value)))
    return found


def _wrong_shape(file, output, position, order, sign):
    """A short segment on which a difference has the wrong sign, by far more than rounding."""
    low, high = (np.array(file.certificate["domain"][end]) for end in ("lower", "upper"))
    if file.rows is not None:  # The domain may be wider than the box on which a table's shapes are claimed.
        low, high = file.rows[:, :-1].min(axis=0), file.rows[:, :-1].max(axis=0)
    step = np.eye(len(low))[position] * (high - low) / 64
    points = np.clip(_points(file), low + 1.01 * step, high - 1.01 * step)
    values = np.diff([file.run(points + k * step)[:, output] for k in (-1, 0, 1)], order, axis=0)[0]
    return next(((point - step, point + step) for point in points[sign * values < -1e-9]), None)


def counterexample(file):
    """The corners of a box in which the claim is false, or None."""
    upper, trace = file.certificate["upper"], file.trace
    errors = trace.get("errors") or trace.get("outputs") or [[upper, upper, 0]] * len(file.entries["output_names"])
    sign = {None: 0, "above": 1, "below": -1}[trace.get("band", trace)["side"]]
    with mpmath.workprec(600):
        for point, k, error, f in measured(file):
            if abs(error) > min(errors[k][0], errors[k][1] + errors[k][2] * abs(mpmath.mpf(f))) or sign * error < 0:
                return point, point
    if "whole grid" in (trace.get("between") or {}).get("interpolant", ""):
        for point, error in between_errors(file):
            if error > trace["between"]["upper"][0]:
                return point, point
    shapes = trace["shapes"] if file.entries["precision"] == "float64" and not trace.get("where") else []
    return next(filter(None, (_wrong_shape(file, *shape) for shape in shapes)), None)


def _set_errors(file, upper, a, rho):
    file.certificate["upper"] = upper
    file.trace["errors" if file.rows is None else "outputs"] = [[upper, a, rho]] * len(file.entries["output_names"])


def bound(file, rng, size, witness):
    upper = float(max(abs(error) for _, _, error, _ in measured(file))) * (1 - 1e-12)
    _set_errors(file, upper, upper, 0.0)


def bound_beside_a_relative_one(file, rng, size, witness):
    bound(file, rng, size, witness)
    _set_errors(file, file.certificate["upper"], pick(rng, [0.5, 2]) * file.certificate["upper"], 0.5)


def relative_bound(file, rng, size, witness):
    a = pick(rng, [0.0, file.certificate["upper"] / 4])
    rho = float(max((abs(error) - a) / abs(f) for _, _, error, f in measured(file) if f)) * (1 - 1e-12)
    _set_errors(file, 1e3 * file.certificate["upper"], a, min(max(rho, 0.0), 0.9))


def side(file, rng, size, witness):
    chosen = file.trace.get("band", file.trace)["side"] = pick(rng, list(HEADS))
    if file.rows is None:
        file.certificate["quantity"] = f"{HEADS[chosen]}, where {file.certificate['quantity'].split(', where ', 1)[1]}"


def names(file, rng, size, witness):
    if file.rows is None:
        file.entries["input_names"] = file.certificate["domain"]["names"] = file.entries["input_names"][::-1]


def formula(file, rng, size, witness):
    """Move one use of an input, or add a narrow bump at the witness."""
    if file.rows is None:
        old, inputs = file.trace["formula"], file.entries["input_names"]
        place = pick(rng, list(re.finditer(r"\b({})\b".format("|".join(inputs)), old)))
        bump = f"{old} + {size * pick(rng, [-1, 1])!r}*exp(-1e{rng.integers(12)}*({inputs[0]} - ({witness[0]!r}))^2)"
        file.trace["formula"] = pick(rng, [bump, f"{old[: place.start()]}({place[0]} + {size!r}){old[place.end() :]}"])
        file.certificate["quantity"] = file.certificate["quantity"].replace(old, file.trace["formula"])


def condition(file, rng, size, witness):
    if file.trace.get("where"):
        (old,) = file.trace["where"]
        file.trace["where"] = [f"{old} + {size!r}"]
        file.certificate["quantity"] = file.certificate["quantity"].replace(old, file.trace["where"][0])


def range_of_root(file, rng, size, witness):
    if unknowns := file.trace.get("unknowns"):
        roots, old = [float(f) for *_, f in measured(file)], f"[{unknowns['lower'][0]!r}, {unknowns['upper'][0]!r}]"
        unknowns.update(pick(rng, [{"lower": [min(roots) + 1e-9]}, {"upper": [max(roots) - 1e-9]}]))
        new = f"[{unknowns['lower'][0]!r}, {unknowns['upper'][0]!r}]"
        file.certificate["quantity"] = file.certificate["quantity"].replace(old, new)


def shape(file, rng, size, witness):
    position = int(rng.integers(len(file.entries["input_names"])))
    file.trace["shapes"] = [[0, position, pick(rng, [1, 2]), pick(rng, [-1, 1])]]


def row(file, rng, size, witness):
    if file.rows is not None:
        file.rows = file.rows.copy()
        file.rows[rng.integers(len(file.rows)), -1] += size * pick(rng, [-1, 1])
        ordered = np.array(sorted(file.rows.tolist())) + 0.0
        file.trace["table_sha256"] = hashlib.sha256(b"[2, 1, null]\n" + ordered.astype("<f8").tobytes()).hexdigest()


def between(file, rng, size, witness):
    if file.rows is not None and "whole grid" in file.trace["between"]["interpolant"]:
        file.trace["between"]["upper"] = [float(max(error for _, error in between_errors(file))) * (1 - 1e-12)]


def dropped_leaf(file, rng, size, witness):
    """Claim too little, and leave out a node, or the end of each tree."""
    (bound if file.rows is None else between)(file, rng, size, witness)
    for name, packed in file.evidence["trees"].items():
        tree = zlib.decompress(base64.b64decode(packed))
        k = int(rng.integers(len(tree)))
        file.evidence["trees"][name] = pack(pick(rng, [tree[:k] + tree[k + 1 :], tree[:k], tree[:k] + b"\0"]))


def sign_of_equation(file, rng, size, witness):
    if "sign" in file.evidence:
        bound(file, rng, size, witness)
        file.evidence["sign"] = pick(rng, [0, -file.evidence["sign"], 2])


EDITS = [weight, bound, relative_bound, side, domain, names, formula, condition, range_of_root, shape, row, between]
EDITS += [dropped_leaf, sign_of_equation, bound_beside_a_relative_one]


def forge(original, edit, rng):
    """The edit at about the least size that is shown to make the claim false, and where it is false. Or None."""
    seed, before = rng.integers(2**32), None
    for size in min(original.certificate["upper"], 0.1) * 4.0 ** np.arange(-3, 7):
        file = original.copy()
        file.certificate.update(lower=0, witness=None)
        before = before or file.content()
        edit(file, np.random.default_rng(seed), float(size), file.hint)
        if before == (before := file.content()):
            return None
        if place := counterexample(file):
            return file, place
    return None


def status_with_any_tree(file, place, rng):
    """Every tree has leaves that cover the place. A cover counts as found here if any of many such cells passes."""

    def cover(name, lower, upper, test):
        if lower.shape[1] == len(place[0]):
            for box in np.flatnonzero(np.all((lower <= place[0]) & (place[1] <= upper), axis=1)):
                shares = 2.0 ** -np.r_[0:12:0.5, 12:48:4][:, None] * rng.random((2, 33, lower.shape[1])).round(1)
                reach = shares * (upper[box] - lower[box])
                cells = np.maximum(place[0] - reach[0], lower[box]), np.minimum(place[1] + reach[1], upper[box])
                if not np.any(test(*cells) >= 0):
                    raise Rejected(f"no cell passes {name}")

    return status_of(file.content(), file.rows, cover=cover)[0]


def tamper(original, rng, edits=EDITS):
    """For each edit that makes the claim false: its name, and the least status with the old trees and any others."""
    for edit in edits:
        if forged := forge(original, edit, rng):
            file, place = forged
            yield edit.__name__.replace("_", " "), min(file.status(file.rows), status_with_any_tree(file, place, rng))
