"""A built network's ONNX file, opened for editing."""

import base64
import contextlib
import copy
import json
import zlib

import numpy as np
import onnx
import onnxruntime

import provenet as pn
from provenet.checker import CannotJudge, Rejected, check_network
from provenet.checker.networks.covers import cover_by

# Between them they have every rule. Each is a formula, its ranges and the options of its build.
COMPILED = {
    "affine": ("2*x - y/3 + pi", "x=0:1 y=-1:1", {"tol": 1e-9}),
    "square": ("x^2", "x=-1:2", {"tol": 1e-4}),
    "product": ("x*y + x", "x=-1:2 y=1:3", {"tol": 1e-3}),
    "max": ("max(x, 2*y, 0.3)", "x=-1:2 y=0:1", {"tol": 1e-9}),
    "kinks": ("abs(x - 1/3) + pi*max(x, 0.7)", "x=-1:2", {"tol": 1e-9}),
    "spline": ("exp(-x^2)", "x=-2:2", {"tol": 1e-4}),
    "chebyshev": ("exp(x)", "x=0:1", {"tol": 1e-12}),
    "root": ("sqrt(x)", "x=0:1", {"tol": 1e-3}),
    "wave": ("sin(40*x)", "x=0:3", {"tol": 1e-3}),
    "norm": ("sqrt(x^2 + 2*y^2 + 1)", "x=-1:1 y=-1:2", {"tol": 1e-4}),
    "offset": ("(x - 1)^2*y + (x - 2)^2 + (x + 1)*(y - 1) + x*y", "x=-1:1 y=0:2", {"tol": 1e-3}),
    "terms": ("r = hypot(x, y); u = x/r; v = y/r", "x=1:2 y=-1:1", {"tol": 1e-2}),
    "logarithms": ("a*b/(4*pi*c*r^2)", "a=1:5 b=1:5 c=1:5 r=1:5", {"tol": 1e-3}),
    "cosines": ("sqrt(a^2 + b^2 - 2*a*b*cos(s - t))", "a=1:5 b=1:5 s=1:5 t=1:5", {"tol": 1e-2}),
    "decided": ("where(x > -1, x*y^2, 7)", "x=0:1 y=0:1", {"tol": 1e-2}),
    "limit": ("sin(x)/x", "x=-1:2", {"tol": 1e-3}),
    "float32": ("sin(x)*y", "x=0:3 y=-1:1", {"tol": 1e-3, "precision": "float32"}),
    "rounding": ("0.1*x + 0.7*y", "x=0:3 y=-1:1", {"tol": 1e-5, "precision": "float32"}),
    "float32-io": ("tanh(x)", "x=-3:3", {"tol": 1e-4, "precision": "float32-io"}),
    "above": ("log(x)", "x=1:10", {"tol": 1e-3, "side": "above"}),
    "relative": ("exp(x)", "x=0:1", {"rtol": 1e-3}),
    "convex": ("exp(x)", "x=0:1", {"tol": 1e-2, "shape": "x=convex"}),
}


def pack(content):
    return base64.b64encode(zlib.compress(content)).decode()


def status_of(content, rows=None, **options):
    """The checker's exit status, and what it says."""
    try:
        return 0, str(check_network(content, rows, **options))
    except (Rejected, CannotJudge) as error:
        return 1 if isinstance(error, Rejected) else 2, str(error)


class Forgery:
    """`entries` is the metadata without the evidence, and `evidence` is unpacked."""

    def __init__(self, content):
        self.model = onnx.ModelProto.FromString(content)
        self.entries = {p.key.removeprefix("provenet."): json.loads(p.value) for p in self.model.metadata_props}
        packed = (self.entries.pop("evidence", None) or {}).get("packed")
        self.evidence = json.loads(zlib.decompress(base64.b64decode(packed))) if packed else {"trees": {}}

    @classmethod
    def compiled(cls, name, folder):
        formula, on, options = COMPILED[name]
        pn.save(pn.build(formula, on.split(), method="compile", **options), folder / "built.onnx")
        return cls((folder / "built.onnx").read_bytes())

    @property
    def certificate(self):
        return self.entries["certificate"]

    @property
    def trace(self):
        return self.entries["trace"]

    def copy(self):
        return copy.deepcopy(self)

    def content(self):
        entries = {"evidence": {"packed": pack(json.dumps(self.evidence).encode())}} | self.entries
        onnx.helper.set_model_props(
            self.model, {f"provenet.{key}": json.dumps(value) for key, value in entries.items()}
        )
        return self.model.SerializeToString()

    def status(self, rows=None):
        return status_of(self.content(), rows)[0]

    def status_with_new_trees(self, rows=None, most_cells=300):
        """As a forger would: where a tree fails, halve the worst cells until the test accepts them, or give up."""

        def cover(name, lower, upper, test):
            with contextlib.suppress(Rejected):
                return cover_by(self.evidence["trees"])(name, lower, upper, test)
            widths, margins, cells = np.ptp(np.r_[lower, upper], axis=0) + 1e-300, test(lower, upper), 0
            while not np.all(margins >= 0):
                order = np.argsort(np.nan_to_num(margins, nan=-np.inf))[: np.count_nonzero(~(margins >= 0))]
                worst, rest = np.split(order, [1 + most_cells // 100])
                if (cells := cells + 2 * len(worst)) > most_cells or not widths.size:
                    raise Rejected(f"no tree is found for {name}")
                low, high = lower[worst], upper[worst]
                cut = np.eye(len(widths), dtype=bool)[((high - low) / widths).argmax(axis=1)]
                middle = low / 2 + high / 2
                low, high = np.r_[low, np.where(cut, middle, low)], np.r_[np.where(cut, middle, high), high]
                lower, upper = np.r_[lower[rest], low], np.r_[upper[rest], high]
                margins = np.r_[margins[rest], test(low, high)]

        return status_of(self.content(), rows, cover=cover)[0]

    def set_formula(self, formula):
        self.certificate["quantity"] = self.certificate["quantity"].replace(
            f"f = {self.trace['formula']}", f"f = {formula}"
        )
        self.trace["formula"] = formula

    def set_upper(self, upper):
        self.certificate["upper"], self.trace["errors"] = upper, []

    def edit_tensor(self, tensor, change):
        values = onnx.numpy_helper.to_array(tensor).copy()
        change(values)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

    def run(self, points):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
        return session.run(None, {self.model.graph.input[0].name: points})[0].astype(np.float64)
