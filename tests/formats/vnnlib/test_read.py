import gzip
import time
from fractions import Fraction

import pytest

from provenet.core.errors import FileFormatError, LimitError
from provenet.core.property import Case, Constraint, Property
from provenet.formats.vnnlib.read import parse_vnnlib, read_vnnlib

DECLARED = "(declare-const X_0 Real) (declare-const Y_0 Real) (declare-const Y_1 Real)\n"
BOXED = DECLARED + "(assert (>= X_0 -1)) (assert (<= X_0 1))\n"
NETWORK = "(vnnlib-version <2.0>)\n(declare-network f (declare-input X real [1]) (declare-output Y real [2, 3]))\n"


def test_numbers_are_exact_and_bounds_make_the_box():
    stated = parse_vnnlib(DECLARED + "(assert (>= X_0 (- 0.1)))(assert (>= 3e-1 (* 3 X_0)))(assert (<= Y_0 Y_1))")
    less = Constraint((), ((0, 1), (1, -1)), 0)
    assert stated == Property(1, 2, (Case((Fraction(-1, 10),), (Fraction(1, 10),), ((less,),)),))


@pytest.mark.parametrize(
    ("numeral", "value"),
    [("5.", 5), (".5", "1/2"), ("+2", 2), ("1E+2", 100), ("-0.0", 0), ("007", 7), ("1e-330", "1e-330")],
)
def test_numerals(numeral, value):
    (case,) = parse_vnnlib(DECLARED + f"(assert (= X_0 {numeral}))").cases
    assert case == Case((Fraction(value),), (Fraction(value),), ((),))


def test_a_strict_bound_is_in_the_box_and_in_every_clause():
    (case,) = parse_vnnlib(BOXED + "(assert (< X_0 0.5)) (assert (or (<= Y_0 0) (<= Y_1 0)))").cases
    assert case.upper == (Fraction(1, 2),)
    assert [clause[0] for clause in case.clauses] == [Constraint(((0, 1),), (), Fraction(-1, 2), strict=True)] * 2


def test_clauses_with_one_box_share_a_case():
    stated = parse_vnnlib(
        BOXED + "(assert (or (<= X_0 0) (and (<= X_0 7) (<= Y_0 0)) (and (<= X_0 0.0) (<= Y_1 0)) true))"
    )
    assert [(case.upper, len(case.clauses)) for case in stated.cases] == [((0,), 2), ((1,), 2)]


@pytest.mark.parametrize("empty", ["(and (>= X_0 1) (<= X_0 0))", "false", "(or (<= 1 X_0 0) (< Y_0 Y_0))"])
def test_an_empty_property_needs_no_bounds(empty):
    assert parse_vnnlib(DECLARED + f"(declare-const X_1 Real) (assert {empty})").cases == ()


def test_what_editors_and_solvers_add_changes_nothing(tmp_path):
    plain = BOXED + "(assert (and (<= Y_0 2)))"
    noisy = (
        '; an ( open "comment\n(set-logic QF_LRA)(set-info :source |a ; (b\n|)(set-info :note "(assert false) ;")\n'
        + plain.swapcase().replace("(DECLARE-CONST y_1", "(declare-fun\tY_1 ()")
        + "\n(check-sat)(get-model)(exit)"
    )
    for ending in ("\r\n", "\r"):
        (tmp_path / "p").write_bytes(b"\xef\xbb\xbf; caf\xe9\n" + noisy.replace("\n", ending).encode())
        assert read_vnnlib(tmp_path / "p") == parse_vnnlib(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(assert (<= Y_0 1)\n(assert (<= Y_1 1))", "never closed"),
        ("(assert (<= Y_0 1)))", "closes nothing"),
        ("assert (<= Y_0 1)", "outside all parentheses"),
        ("(assert (<= Y_0 1) (<= Y_1 1))", "one condition, but has 2"),
        ("(assert (<= Y_2 1))", "'Y_2' is neither"),
        ("(assert (<= X_0 0,5))", "'0,5' is neither"),
        ("(assert (<= X_0 1_0))", "'1_0' is neither"),
        ("(assert (<= X_0 inf))", "'inf' is neither"),
        ("(assert (<= X_0 - 1))", "'-' is neither"),
        ("(assert (<= Y_0))", "two operands"),
        ("(assert (or))", "an operand"),
        ("(assert (not true true))", "one condition"),
        ("(assert (Y_0 <= 1))", "not a supported condition"),
        ("(assert ())", "not a supported condition"),
        ("(assert Y_0)", "expected a condition"),
        ("(assert (<= (* Y_0 2 Y_1) 1))", "product of variables"),
        ("(assert (<= (/ 1 Y_1) 1))", "division by a variable"),
        ("(assert (<= (/ Y_0 (- 1 1)) 1))", "divides by zero"),
        ("(assert (<= (abs Y_0) 1))", "not a linear term"),
        ("(declare-const x_0 Real)", "already declared on line 1"),
        ("(declare-const X_2 Real)", "X_1 is not"),
        ("(declare-const X_1 Int)", "only Real"),
        ("(declare-const speed Real)", "no input or output"),
        ("(declare-const X_1)", "has the form"),
        ("(declare-const X_1 Real)", "X_1 has no lower or upper bound"),
        ("(declare-const X_1 Real)(assert (or (= X_1 0) (>= X_1 1)))", "X_1 has no upper bound in one of"),
        ("(push 1)", "not a supported command"),
        ("(check-sat) (assert false)", "one question"),
        ("(set-logic QF_LRA (assert false))", "stands inside"),
        ("(declare-network f)", "cannot be mixed"),
        ("(vnnlib-version <3.0>)", "only versions"),
    ],
)
def test_a_malformed_property_names_its_line(text, message):
    with pytest.raises(FileFormatError, match=f"^p.vnnlib, line 3: .*{message}"):
        parse_vnnlib(BOXED + text, "p.vnnlib")


def test_the_line_is_that_of_the_innermost_group():
    with pytest.raises(FileFormatError, match="line 7: 'Z'"):
        parse_vnnlib(BOXED + '(set-info :a "b\nc")(assert (or ; d\n (<= Y_0\n 1)\n (<= Z 1)))')


@pytest.mark.parametrize(
    "condition",
    [
        "(<= X_0 1e999999999)",
        "(<= X_0 1e309)",
        "(<= (* 1e-300 X_0) 1e300)",
        f"(<= X_0 0.{'1' * 5000})",
        f"(<= Y_0 (* {'1e-2000 ' * 1000}))",
        "(not " * 100_000 + "true" + ")" * 100_000,
        "(and " + "(or (<= Y_0 0) (<= Y_1 0))" * 1000 + ")",
        "(and " + "(or (<= Y_0 0) (<= Y_1 0))" * 16 + "(<= Y_0 1)" * 100 + ")",
        "(distinct " + "Y_0 " * 5000 + ")",
    ],
    ids=range(9),
)
def test_limits_are_met_quickly(condition):
    start = time.process_time()
    with pytest.raises(LimitError, match="line 3"):
        parse_vnnlib(BOXED + f"(assert {condition})")
    assert time.process_time() - start < 2


def test_the_deepest_nesting_is_read():
    assert len(parse_vnnlib(BOXED + "(assert " + "(or false (and true " * 99 + "(<= Y_0 0)" + ")" * 199).cases) == 1


def test_many_inputs_and_a_long_sum():
    names = [f"X_{index}" for index in range(20_000)]
    text = "".join(f"(declare-const {x} Real)(assert (>= {x} 0))(assert (<= {x} 0.5))\n" for x in names)
    start = time.process_time()
    (case,) = parse_vnnlib(f"{text}(declare-const Y_0 Real)(assert (<= (+ {' '.join(names)}) Y_0))").cases
    assert time.process_time() - start < 5
    assert len(case.upper) == len(case.clauses[0][0].inputs) == len(names)


def test_version_2_flattens_in_c_order():
    (case,) = parse_vnnlib(NETWORK + "(assert (== X [0] 1)) (assert (<= Y[0,2] Y[ 1, 0 ]))").cases
    assert case == Case((1,), (1,), ((Constraint((), ((2, 1), (3, -1)), 0),),))


def test_version_2_with_scalars_node_names_and_floats():
    text = '(declare-network f (declare-input x float32 [] "in") (declare-output X float32 [] "out"))'
    (case,) = parse_vnnlib(text + "(assert (== x 1)) (assert (!= X 0))").cases
    assert [clause[0].outputs for clause in case.clauses] == [((0, 1),), ((0, -1),)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NETWORK + "(assert (<= Y[0, 3] 1))", "no element of Y"),
        (NETWORK + "(assert (<= Y[4] 1))", "no element of Y"),
        (NETWORK + "(assert (<= Y[0, -1] 1))", "neither"),
        (NETWORK + "(assert (<= Y[0 1] 1))", "neither"),
        (NETWORK + "(declare-network g (equal-to f))", "needs a declare-output"),
        (NETWORK + "(declare-network g (equal-to h))", "declared above"),
        (NETWORK + "(declare-network f)", "declared twice"),
        (NETWORK + "(declare-network g (declare-input X real [1]) (declare-output Z real [1]))", "names two tensors"),
        (NETWORK + "(declare-const X_0 Real)", "cannot be mixed"),
        (NETWORK.replace("(declare-o", "(declare-hidden H real [2]) (declare-o"), "its name in ONNX"),
        (
            NETWORK.replace("(declare-o", "(declare-input Z real [] initialized) (declare-o") + "(assert (<= Z 1))",
            "keeps the model's values",
        ),
        (NETWORK.replace("real", "int8"), "only real and float"),
        (NETWORK.replace("[1]", ""), "is declared as in"),
        (NETWORK.replace("[1]", "[2, 2]") + "(assert (= 0 X[0,0] X[0,0]))", r"X\[0, 1\] has no lower or upper"),
    ],
)
def test_version_2_refusals(text, message):
    with pytest.raises(FileFormatError, match=f"line [23]: .*{message}"):
        parse_vnnlib(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(BOXED.encode()), "must end in .gz"),
        (BOXED.encode("utf-16"), "UTF-8"),
        (b"", "empty"),
        (b"; only a comment", "no input is declared"),
    ],
    ids=range(4),
)
def test_files_that_hold_no_property(tmp_path, content, message):
    (tmp_path / "p").write_bytes(content)
    with pytest.raises(FileFormatError, match=message):
        read_vnnlib(tmp_path / "p")


def test_the_competitions_files(data):
    stated = {path.name: read_vnnlib(path) for path in (data / "vnncomp").glob("*/vnnlib/*.vnnlib")}
    assert {prop.inputs for prop in stated.values()} == {1, 2, 4, 5, 8, 400, 784}
    first, second = stated["prop_6.vnnlib"].cases
    assert first.lower[1] == -second.upper[1] == Fraction("0.11140846")
    assert len(first.clauses) == len(second.clauses) == 4
