"""Faults planted in the builder, one at a time. The checker must reject each false certificate that results.

A certificate counts as false if onnxruntime and NumPy show a larger error on a sample. Its witness is then moved to a
corner, so that the checker has to find the fault in the evidence, which the faulty builder writes too. A fault that
gives no false certificate tests nothing, so that is a failure as well.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import onnxruntime
from scipy.interpolate import RegularGridInterpolator

import provenet as pn
from provenet.blocks import block, kinks, norm, sawtooth, spline
from provenet.compiler import certify
from provenet.compiler.plan import ranges
from provenet.construct.claims.kinds import claim_of
from provenet.construct.tables.pieces.hinge_sum import HingeSum
from provenet.evidence.judging import judge_anew
from provenet.fit.proof import prove
from provenet.fit.tables import fit as table_fit
from provenet.formats import model_files
from provenet.formula import grammar, taylor


class Fault(NamedTuple):
    """`change` takes the place of `name` in each owner, and gets the real one as its first argument."""

    owners: tuple[Any, ...]
    name: str
    change: Callable[..., Any]
    source: str | None  # a formula, or None for a table of the reference
    reference: Callable[..., Any]
    options: dict[str, Any]


def halved(real, *arguments):
    return real(*arguments) / 2


def without_the_fit(real, fit, total, inherited, **entries):
    return replace(real(fit, total, inherited, **entries), error=total.error + inherited)


def with_wrong_curvature(real, narrow, wide):
    terms = real(narrow, wide)
    return [*terms[:2], terms[2] * 0.9, *terms[3:]]


def without_the_second_branch(real, _, circuit, a, b):
    return a.by("max", group=None)


def narrowed(real, function, spans):
    low, high = real(function, spans)
    return low + 0.1 * (high - low), high - 0.1 * (high - low)


def without_rounding(real, *arguments):
    network, bounds = real(*arguments)
    return network, [bound / 1e3 for bound in bounds]


def with_halved_errors(real, search):
    search.witness = None
    return tuple(each._replace(upper=each.upper / 2, absolute=each.absolute / 2) for each in real(search))


def without_the_worst_rows(real, *arguments):
    found = real(*arguments)
    return found._replace(middle=found.middle * (np.abs(found.middle) < 0.7 * np.abs(found.middle).max()))


def with_between_halved(real, *arguments):
    between, found = real(*arguments)
    return between._replace(upper=tuple(each / 2 for each in between.upper)), found


def with_misses_halved(real, *arguments):
    misses, exponent = real(*arguments)
    return misses, exponent - 1


def wavy(x, y):
    return np.sin(3 * x) * y


FAULTS = {
    "A square's error is halved": Fault((sawtooth,), "square_error", halved, "x^2", np.square, {}),
    "A product's error is halved": Fault((sawtooth,), "product_error", halved, "x*y", np.multiply, {}),
    "A norm's error is halved": Fault((norm,), "relative_error", halved, "hypot(x, y)", np.hypot, {}),
    "A spline's own error is dropped": Fault((block.Fit,), "_fitted", without_the_fit, "exp(x)", np.exp, {}),
    "A spline passes no error on": Fault(
        (spline,), "_lipschitz", lambda *_: 0, "exp(x*y)", lambda x, y: np.exp(x * y), {"tol": 1e-2}
    ),
    "A second derivative is wrong": Fault((taylor,), "_with_remainder", with_wrong_curvature, "exp(x)", np.exp, {}),
    "A maximum misses a branch": Fault(
        (kinks.Maximum,), "emit", without_the_second_branch, "max(x, y)", np.maximum, {}
    ),
    "Ranges are too narrow": Fault(
        (certify, ranges), "natural_span", narrowed, "exp(x + y)", lambda x, y: np.exp(x + y), {}
    ),
    "The parser misreads a number": Fault(
        (grammar,), "_literal", lambda real, token: real(token) + (token.text == "30"), "x/30", lambda x: x / 30, {}
    ),
    "Rounding in float32 is left out": Fault(
        (certify,), "realise", without_rounding, "x/3 + y/7", lambda x, y: x / 3 + y / 7, {"precision": "float32"}
    ),
    "A fit's error is halved": Fault(
        (prove._Search,), "_errors", with_halved_errors, "sin(3*x)*y", wavy, {"method": "fit", "tol": 1e-2}
    ),
    "A table's worst rows are skipped": Fault(
        (table_fit,), "row_errors", without_the_worst_rows, None, wavy, {"tol": 1e-2}
    ),
    "The distance between the rows is halved": Fault(
        (table_fit,), "between_of", with_between_halved, None, wavy, {"tol": 1e-2}
    ),
    "A polyline's errors are halved": Fault((HingeSum,), "misses", with_misses_halved, None, np.exp, {"tol": 1e-2}),
}
AXIS = np.linspace(0, 1, 12)


def grid(inputs):
    return np.stack(np.meshgrid(*[AXIS] * inputs, indexing="ij"), axis=-1).reshape(-1, inputs)


def build(fault, inputs, folder):
    options, names = {"tol": 1e-3} | fault.options, "xy"[:inputs]
    if fault.source is not None:
        return pn.build(fault.source, [f"{name}=0:1" for name in names], **options)
    rows = np.column_stack([grid(inputs), fault.reference(*grid(inputs).T)])
    np.savetxt(folder / "table.csv", rows, delimiter=",", header=",".join([*names, "z"]), comments="")
    return pn.build(folder / "table.csv", target="z", **options)


def excess(fault, inputs, built, path):
    """The largest ratio of a measured error to its stated bound."""
    session, single = onnxruntime.InferenceSession(path), fault.options.get("precision") == "float32"

    def ratio(points, reference, bound):
        points = points.astype(np.float32 if single else np.float64)
        return np.abs(session.run(None, {"input": points})[0][:, 0] - reference(*points.astype(float).T)).max() / bound

    points = np.random.default_rng(0).random((50_000, inputs))
    if fault.source is not None:
        return ratio(points, fault.reference, built.error.upper)
    table = RegularGridInterpolator([AXIS] * inputs, fault.reference(*grid(inputs).T).reshape([len(AXIS)] * inputs))
    between = ratio(points, lambda *x: table(np.column_stack(x)), built.between.upper)
    return max(between, ratio(grid(inputs), fault.reference, built.error.upper))


def trial(fault, folder, planted):
    """How false the certificate is, and why the checker does not pass it."""
    inputs = getattr(fault.reference, "nin", None) or fault.reference.__code__.co_argcount
    with ExitStack() as stack:
        for owner in fault.owners * planted:
            real = getattr(owner, fault.name)
            stand_in = lambda *arguments, real=real, **options: fault.change(real, *arguments, **options)  # noqa: E731
            stack.enter_context(mock.patch.object(owner, fault.name, stand_in))
        built = build(fault, inputs, folder)
        stated = replace(built.network.proof.certificate, lower=0.0, witness=(0.0,) * inputs)
        network = replace(built.network, proof=replace(built.network.proof, certificate=stated))
        model_files.save(network, path := folder / "f.onnx")
        obstacle = judge_anew(claim_of(network), path.read_bytes(), lambda _: None).obstacle
    return excess(fault, inputs, built, path), obstacle


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    failed = False
    print("| Fault | Without it | Error / bound | The checker |\n|---|---|--:|---|")
    with tempfile.TemporaryDirectory() as name:
        for words, fault in FAULTS.items():
            (honest, doubt), (ratio, obstacle) = (trial(fault, Path(name), planted) for planted in (False, True))
            print(f"| {words} | {doubt or 'passes'} | {ratio:.3g} | {obstacle or 'PASSES'} |", flush=True)
            failed |= not honest <= 1 < ratio or doubt is not None or obstacle is None
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
