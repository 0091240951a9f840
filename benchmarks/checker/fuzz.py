"""Fuzz a reader with atheris: `python benchmarks/checker/fuzz.py TARGET --seconds 600`.

A target passes if each input is read, or refused with one of its own errors, within 10 s and 2 GB. Otherwise libFuzzer
stops and saves the input in the working folder. Name that file after the target to run it again.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

PROPERTY = b"""; All the forms.
(set-logic QF_LRA) (declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real) (declare-const Y_1 Real)
(assert (<= -1 X_0 +.5)) (assert (or (and (>= X_1 0) (< (* 2 X_1) 1e-1)) (= X_1 2.)))
(assert (or (and (> Y_0 (+ Y_1 90)) (<= (- Y_1) (/ 1 3))) (>= (- Y_0 Y_1 2) 50) (< 1 1))) (check-sat)"""


def unsat_files():
    """A model, a property and a proof that pass, with many of the forms that each may have."""
    from checker.unsat.instances import chain
    from checker.unsat.proofs import by_hand
    from safetensors.numpy import save

    one, eye = np.ones(1), np.eye(2)
    model = chain(
        [1, 2],
        ("Sub", [one, None], {}),
        ("Reshape", [None, [0, 1, 1, -1]], {}),
        ("Conv", [None, np.ones((1, 1, 1, 2)), one], {"pads": [0, 1, 0, 0], "strides": [1, 1], "group": 1}),
        ("BatchNormalization", [None, one, one, one, one], {"epsilon": 0.5}),
        ("Relu", [None], {}),
        ("Conv", [None, np.ones((1, 1, 1, 1))], {"auto_pad": "SAME_UPPER", "dilations": [1, 1]}),
        ("Transpose", [None], {"perm": [0, 3, 2, 1]}),
        ("Squeeze", [None, [2]], {}),
        ("Flatten", [None], {"axis": 1}),
        ("Gemm", [None, eye, one], {"transB": 1}),
        ("Dropout", [None], {}),
        ("MatMul", [None, eye], {}),
        ("Div", [None, one], {}),
        ("Cast", [None], {"to": 1}),
    )
    nodes = [(1, 0, 1), (2, 1, 1), (3, 0, 1), (0, 0, 0), (0, 0, 1), (0, 0, 0), (0, 0, 0), (0, 0, 0)]
    tables = {
        "slope": {0: {1: 9}},
        "multiplier": {0: {0: 0.5}, 1: {1: -2}},
        "mixture": {1: {0: 1}},
        "trim": {0: {1: 0}},
    }
    proof = by_hand(8, nodes, [(0, 1, 3), (0, 0, 1), (1, 2, 7)], cases=2, **tables)
    return {"model": model.SerializeToString(), "prop": PROPERTY, "proof": save(proof)}


def unsat_model(folder):
    from provenet.checker import CannotJudge
    from provenet.checker.onnx_files import parse_onnx
    from provenet.checker.unsat.layers import read_layers

    read = np.errstate(all="ignore")(lambda content: read_layers(parse_onnx(content), folder))
    return read, (CannotJudge,), [unsat_files()["model"]]


def unsat_property(folder):
    from provenet.checker import CannotJudge
    from provenet.checker.unsat.cases import read_cases

    return lambda content: read_cases(content.decode(errors="replace"), 2, 2), (CannotJudge,), [PROPERTY]


def unsat_proof(folder):
    from provenet.checker import CannotJudge
    from provenet.checker.unsat.evidence import Evidence

    return lambda content: Evidence(content, 2, 8, [2, 2]), (CannotJudge,), [unsat_files()["proof"]]


def unsat_whole(folder):
    """The whole check. The three files follow each other at their old lengths, so that many edits keep their form."""
    from provenet.checker import CannotJudge, Rejected, check_unsat

    files = unsat_files()

    def read(content):
        for name, original in files.items():
            (folder / name).write_bytes(content[: len(original)])
            content = content[len(original) :]
        str(check_unsat(*(folder / name for name in files)))

    return read, (CannotJudge, Rejected), [b"".join(files.values())]


def library_vnnlib(folder):
    import provenet as pn
    from provenet.formats.vnnlib.read import parse_vnnlib

    second = b"""(vnnlib-version <2.0>) (declare-network f (declare-input X real [1, 2]) (declare-output Y float32 [1]))
    (assert (and (<= X[0, 0] 1.0) (>= X[0, 0] 0.0) (== X[0, 1] 0.5))) (assert (or (> Y[0] 2.0) (< (* 2 Y[0]) 0)))"""
    return lambda content: parse_vnnlib(content.decode(errors="replace")), (pn.ProvenetError,), [PROPERTY, second]


def network_file(folder):
    """The whole check, on the bytes of a file in either format."""
    import provenet as pn
    from provenet.checker import CannotJudge, Rejected, check_network

    seeds = []
    for formula, precision in (("max(x, y)", "float32-io"), ("x*y", "float64")):
        built = pn.build(formula, ["x=0:1", "y=0:1"], 0.1, method="compile", precision=precision)
        for path in (folder / "f.onnx", folder / "f.safetensors"):
            pn.save(built, path)
            seeds.append(path.read_bytes())
    return lambda content: str(check_network(content)), (CannotJudge, Rejected), seeds


def network_evidence(folder):
    """The whole check, on a claim and evidence that stay JSON: each four bytes change one of their entries."""
    from checker.networks.forgery import Forgery
    from checker.networks.one_input import fitted
    from checker.networks.tampering import places

    from provenet.checker import CannotJudge, Rejected, check_network

    names = ("kinks", "max", "wave", "norm", "offset", "decided", "limit", "convex", "relative")
    files = [(Forgery.compiled(name, folder), None) for name in names] + [fitted("float32", folder)]
    values = [None, True, "", "v0", "1/3", "1/0", "9" * 19_000, "-1/" + "7" * 9_000, [], [[]], {}, [0], [0, 0, 1]]
    values += [0, 1, -1, 2, 3, 0.5, 5e-324, 1e308, -1e308, 2**53, 10**400, float("nan"), "sum", "fit", "max", "square"]

    def read(content):
        original, rows = files[content[0] % len(files) if content else 0]
        file = original.copy()
        file.trace.pop("steps", None)  # The checker does not read it.
        found = [*places(file.evidence), *places(file.entries)]
        for start in range(1, min(len(content), 40) - 3, 4):
            holder, key = found[int.from_bytes(content[start : start + 2], "little") % len(found)]
            other, name = found[(content[start + 2] * 256 + content[start + 3]) % len(found)]
            value = other[name] if content[start + 2] > 200 else values[content[start + 3] % len(values)]
            holder[key] = json.loads(json.dumps(value))
        str(check_network(file.content(), rows))

    return read, (CannotJudge, Rejected), [bytes([k]) for k in range(len(files))]


FORMULAS = [
    b"r = hypot(x, y); u = -x^2/r + 1.5e-3*pi; v = where(0 < x <= 1 and not y == 2 or x != y, atan2(y, x), e**y)",
    b"[max(x, .5, sin(y))^1.5, lgamma(x) + lambertw{y}*floor(x), mod(x, 3)/sqrt(2 - cos(x))]",
]


def network_formula(folder):
    """The checker's parser, and the enclosures of what it reads."""
    from provenet.checker import CannotJudge
    from provenet.checker.formula.enclosures import lower_bound
    from provenet.checker.formula.expression import nodes
    from provenet.checker.formula.intervals import Interval
    from provenet.checker.formula.parser import Text

    def read(content):
        for _, output in Text(content.decode(errors="replace"), ["x", "y"]).outputs():
            lower_bound(nodes(output), {0: Interval.of(0.25, 0.5), 1: Interval.of(1, 2)}, 10**9)

    return read, (CannotJudge,), FORMULAS


def library_formula(folder):
    import provenet as pn
    from provenet.formula.parser import parse
    from provenet.numerics.environment import working_precision

    def read(content):
        with working_precision():
            parse(content.decode(errors="replace"), ["x", "y"])

    return (
        read,
        (pn.ProvenetError,),
        [FORMULAS[0], FORMULAS[1].replace(b"{y}", b"(y)"), b"besselj(2, x) + polygamma(1, y)"],
    )


# A target takes a folder for scratch files. It imports what it tests, so that atheris sees that code. It gives a
# function of bytes, the errors with which that may refuse them, and valid inputs to start from.
TARGETS = {
    "unsat-model": unsat_model,
    "unsat-property": unsat_property,
    "unsat-proof": unsat_proof,
    "unsat-whole": unsat_whole,
    "network-file": network_file,
    "network-evidence": network_evidence,
    "network-formula": network_formula,
    "library-formula": library_formula,
    "library-vnnlib": library_vnnlib,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("saved", nargs="*", help="inputs to run again, in place of fuzzing")
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    import atheris

    # libFuzzer ends the process itself, so the system is left to remove this folder.
    folder = Path(tempfile.mkdtemp(prefix="provenet-fuzz-"))
    with atheris.instrument_imports(include=["provenet"]):
        read, refusals, seeds = TARGETS[options.target](folder)
        (corpus := folder / "corpus").mkdir()
        for place, seed in enumerate(seeds):
            read(seed)  # A seed that is refused would leave the deeper code untried.
            (corpus / str(place)).write_bytes(seed)

    def attempt(content):
        try:
            read(content)
        except refusals as error:
            assert str(error), "a refusal must name its cause"

    limits = [f"-max_total_time={options.seconds}", "-timeout=10", "-rss_limit_mb=2048", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *limits, *(options.saved or [str(corpus)])], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
