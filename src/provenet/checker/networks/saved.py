"""A saved network with the parts of its claim that every kind has, and the lines that state them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..formula.intervals import Interval
from ..outcome import CannotJudge, expect, insist, require
from .covers import Cover, cover_by
from .fields import index, items, number, numbers, parse_json, record, text, texts, unpack, whole
from .from_onnx import read_onnx
from .from_safetensors import read_safetensors
from .layers import Network

MOST_EVIDENCE = 64 * 2**20
KEYS = ("format", "input_names", "output_names", "precision", "certificate", "trace", "evidence")
SHAPES = {(1, 1): "increasing", (1, -1): "decreasing", (2, 1): "convex", (2, -1): "concave"}
Line = tuple[str, str]
Errors = list[tuple[float, float, float]]  # For each output: upper, a and rho.
Shapes = list[tuple[int, int, int, int]]  # Output, input, order and sign.


@dataclass(frozen=True)
class Saved:
    network: Network
    input_names: list[str]
    output_names: list[str]
    box: list[Interval]
    box_lower: list[float]
    box_upper: list[float]
    lower: float
    upper: float
    witness: Any
    quantity: str
    assumptions: list[str]
    trace: dict[str, Any]
    stored_evidence: Any  # The entry of the file, or the object that is given in its place.

    def evidence(self) -> dict[str, Any]:
        return self._unpacked

    def cover(self) -> Cover:
        """The cover by the trees of the evidence."""
        return cover_by(record(self.evidence().get("trees"), "the entry trees"))

    @cached_property
    def _unpacked(self) -> dict[str, Any]:
        expect(self.stored_evidence is not None, "the file has no evidence; `provenet check` can derive it")
        entry = record(self.stored_evidence, "the evidence")
        if "missing" in entry:
            raise CannotJudge(f"the file has no evidence: {text(entry['missing'], 'the reason')}")
        if "packed" in entry:
            entry = parse_json(unpack(entry["packed"], MOST_EVIDENCE, "the evidence"), "the evidence")
        return record(entry, "the evidence")

    def listed(self, key: str) -> list[Any]:
        """An entry of the trace that is a list, and is empty if it is absent."""
        return [] if self.trace.get(key) is None else items(self.trace[key], f"the entry {key}")

    def errors(self, key: str = "errors") -> Errors:
        stated = self.listed(key) or [[self.upper, self.upper, 0.0]] * self.network.outputs
        found = [numbers(row, f"a row of {key}", 3) for row in items(stated, f"the entry {key}", self.network.outputs)]
        require(all(min(row) >= 0 and row[2] < 1 for row in found), "an error is negative, or a relative one is >= 1")
        return [(min(upper, self.upper), a, rho) for upper, a, rho in found]

    def shapes(self) -> Shapes:
        found = []
        for output, position, order, sign in (items(shape, "a shape", 4) for shape in self.listed("shapes")):
            require((whole(order, "a shape's order"), whole(sign, "a shape's sign")) in SHAPES, "a shape is not known")
            output = index(output, "a shape's output", self.network.outputs)
            found.append((output, index(position, "a shape's input", self.network.inputs), order, sign))
        return found

    def network_lines(self) -> list[Line]:
        layers, inner, outer = self.network.layers, self.network.inner.name, self.network.outer.name
        kinds = ", ".join(sorted({layer.activation for layer in layers} - {"identity"})) or "affine"
        sides = zip(self.input_names, self.box_lower, self.box_upper, strict=True)
        runs = f"each run in {inner}" + (f" with {outer} inputs and outputs" if inner != outer else "")
        return [
            ("Network", f"{kinds}; layers: {len(layers)}, neurons: {sum(len(layer.bias) for layer in layers):,}"),
            ("Inputs", ", ".join(f"{name} in [{low!r}, {high!r}]" for name, low, high in sides)),
            ("Outputs", ", ".join(self.output_names)),
            ("Precision", f"{self.network.precision}: the exact network, and {runs}, in any order of summation"),
        ]

    def bound_lines(self, errors: Errors, side: str | None, shapes: Shapes) -> list[Line]:
        lines = []
        for name, (upper, a, rho) in zip(self.output_names, errors, strict=True):
            also = f", and at most {a!r} + {rho!r} |f|" if rho or a < upper else ""
            lines.append(("Error", f"of {name} at most {upper!r}{also}"))
        lines += [("Side", f"the network is never {'below' if side == 'above' else 'above'} f")] if side else []
        for output, i, order, sign in shapes:
            lines.append(
                ("Shape", f"exactly, {self.output_names[output]} is {SHAPES[order, sign]} in {self.input_names[i]}")
            )
        rounding = "IEEE arithmetic that rounds to nearest, with or without fused multiply-add and flushing to zero"
        return lines + [("Assumes", assumption) for assumption in [rounding, *self.assumptions]]


def read_side(value: Any) -> str | None:
    require(value in (None, "above", "below"), "the side is neither above nor below")
    return value


def read_saved(content: bytes, evidence: dict[str, Any] | None = None) -> Saved:
    is_safetensors = content[4:8] == bytes(4)  # The upper half of its header's length.
    network, metadata = (read_safetensors if is_safetensors else read_onnx)(content)
    entry = {key: parse_json(metadata.get(f"provenet.{key}", "null"), f"the entry {key}") for key in KEYS}
    expect(type(entry["format"]) is int and 1 <= entry["format"] <= 3, "the file's format is not 1, 2 or 3")
    expect(entry["certificate"] is not None and entry["trace"] is not None, "the file has no certificate with a proof")
    certificate, trace = record(entry["certificate"], "the certificate"), record(entry["trace"], "the trace")
    inputs = texts(entry["input_names"], "the list of input names", network.inputs)
    outputs = texts(entry["output_names"], "the list of output names", network.outputs)
    insist(entry["precision"] == network.precision, f"the stated precision is not the graph's, {network.precision}")
    insist(certificate.get("basis") == "proved", "the certificate does not say that it is proved")
    domain = record(certificate.get("domain"), "the domain")
    insist(domain.get("names") == inputs and len(set(inputs)) == len(inputs), "the domain's names are not the inputs'")
    low, high = (numbers(domain.get(end), f"the domain's {end} corner", len(inputs)) for end in ("lower", "upper"))
    require(all(a <= b for a, b in zip(low, high, strict=True)), "a side of the domain is empty")
    lower, upper = (number(certificate.get(end), f"the {end} bound") for end in ("lower", "upper"))
    insist(0 <= lower <= upper, "the lower bound is negative or above the upper one")
    return Saved(
        network=network,
        input_names=inputs,
        output_names=outputs,
        box=list(map(Interval.of, low, high)),
        box_lower=low,
        box_upper=high,
        lower=lower,
        upper=upper,
        witness=certificate.get("witness"),
        quantity=text(certificate.get("quantity"), "the quantity"),
        assumptions=texts(certificate.get("assumptions", []), "the list of assumptions"),
        trace=trace,
        stored_evidence=entry["evidence"] if evidence is None else evidence,
    )
