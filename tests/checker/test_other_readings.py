"""Files that a runtime or a person reads in one way, and that a careless checker would read in another."""

import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from threading import Event

import flint
import mpmath
import numpy as np
import onnx
import onnxruntime
import pytest
from checker.networks.forgery import Forgery, pack, status_of
from checker.unsat.instances import chain, declarations, runtime
from checker.unsat.proofs import by_hand, write

import provenet as pn
from provenet.checker import CannotJudge, Rejected, check_unsat
from provenet.checker.__main__ import main
from provenet.checker.formula import series

RELU = ("Relu", [None], {})


def claim_of(formula, low, high, upper=1e-9):
    """The metadata of a fit of one input, which needs no tree."""
    domain = {"names": ["x"], "lower": [low], "upper": [high]}
    quantity = f"sup |network - f|, where f = {formula}"
    return {
        "format": 3,
        "input_names": ["x"],
        "output_names": ["f"],
        "precision": "float64",
        "certificate": {"basis": "proved", "domain": domain, "lower": 0, "upper": upper, "quantity": quantity},
        "trace": {"kind": "fit", "version": 1, "formula": formula},
    }


def gemm(weight, bias=0.0):
    return "Gemm", [None, [[weight]], [bias]], {"transB": 1}


def graph_of(*steps):
    model = chain([1, 1], *steps, dtype=np.float64, opset=13)
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    return model


def fit_by_hand(model, *claim, **more):
    file = Forgery(model.SerializeToString())
    file.entries = claim_of(*claim, **more)
    return file


def unsat_files(model, x, condition, folder):
    onnx.save(model, folder / "m.onnx")
    (folder / "p.vnnlib").write_text(f"{declarations(1, 1)}(assert (= X_0 {x}))(assert {condition})")
    return folder / "m.onnx", folder / "p.vnnlib"


def truth_value(name, dims, number):
    return onnx.TensorProto(name=name, data_type=onnx.TensorProto.BOOL, dims=dims, int32_data=[number])


def test_a_mask_of_256_is_true_in_a_runtime():
    def file_with(number):
        model = graph_of(gemm(1.0), RELU, ("Identity", [None], {}))
        model.graph.node[2].CopyFrom(onnx.helper.make_node("Where", ["skips", "t0", "t1"], ["t2"]))
        model.graph.initializer.append(truth_value("skips", [1], number))
        return fit_by_hand(model, "0", -2, -1)

    assert [file_with(number).run(np.array([[-2.0]])).item() for number in (0, 1, 256)] == [0, -2, -2]
    assert [file_with(number).status() for number in (0, 1, 256)] == [0, 1, 2]


def test_a_training_mode_of_256_is_true_in_a_runtime(tmp_path):
    model = chain([1, 1], ("Dropout", [None, 0.5, False], {}))
    model.graph.initializer[1].CopyFrom(truth_value("c0_2", [], 256))
    assert runtime(model)([1.0]).item() in (0, 2)
    files = unsat_files(model, 1, "(or (<= Y_0 0.5) (>= Y_0 1.5))", tmp_path)
    with pytest.raises(CannotJudge, match="neither 0 nor 1"):
        check_unsat(*files, write(by_hand(1), tmp_path))
    with pytest.raises(pn.ProvenetError, match="neither 0 nor 1"):
        pn.verify(*files)


@pytest.mark.parametrize(
    ("operator", "constant", "x", "bound"),
    [("Mul", 1 + 5e-8, 1, "1.000000001"), ("Div", [[1 - 2e-8]], 1, "1.000000001"), ("Add", [1e-50], 0, "1e-51")],
)
def test_a_constant_that_onnxruntime_drops_is_paid_for(operator, constant, x, bound, tmp_path):
    model = graph_of(RELU, (operator, [None, constant], {}), RELU)
    assert Fraction(runtime(model)([x]).item()) <= Fraction(bound)
    files = unsat_files(model, x, f"(<= Y_0 {bound})", tmp_path)
    with pytest.raises(Rejected):
        check_unsat(*files, write(by_hand(2), tmp_path))
    assert "exact only" in str(check_unsat(*files, write(by_hand(2, rounding=0), tmp_path)))
    assert "unsat" not in (pn.verify(*files).result, pn.verify(*files, proof=tmp_path / "found.proof").result)

    files = unsat_files(model, x, f"(<= Y_0 {x - 1e-5})", tmp_path)
    assert pn.verify(*files, proof=tmp_path / "found.proof").result == "unsat"
    assert "any runtime" in str(check_unsat(*files, tmp_path / "found.proof"))


def test_other_float64_constants_keep_their_precision(tmp_path):
    files = unsat_files(graph_of(RELU, ("Mul", [None, 1 + 2e-7], {}), RELU), 1, "(<= Y_0 1.0000001999)", tmp_path)
    assert "any runtime" in str(check_unsat(*files, write(by_hand(2), tmp_path)))


def two_faced(hidden):
    """Safetensors of the network x, whose idle neurons have the bytes `hidden` for their biases.

    To protobuf, the header is a number and two strings, and the last of those ends where `hidden` begins.
    """
    count = 1 + len(hidden) // 8
    first = np.eye(count)[0].tobytes()
    parts = {"layer1.bias": ([1], bytes(8)), "layer1.weight": ([1, count], first), "layer0.weight": ([count, 1], first)}
    parts["layer0.bias"] = [count], bytes(8) + hidden
    ends = np.cumsum([0, *(len(content) for _, content in parts.values())]).tolist()
    layers = [{"inputs": n, "activation": name, "parameter": None} for n, name in ((1, "relu"), (count, "identity"))]
    entries = claim_of("x", 1, 2) | {"layers": layers, "evidence": {"packed": pack(b'{"trees": {}}')}}
    tensors = {
        name: {"dtype": "F64", "shape": shape, "data_offsets": ends[k : k + 2]}
        for k, (name, (shape, _)) in enumerate(parts.items())
    }
    for letter in map(chr, range(0xA0, 0x800)):  # Its two bytes and a space are the length of the second string.
        metadata = {"a": f"{'a' * 76}2{letter} "} | {f"provenet.{k}": json.dumps(v) for k, v in entries.items()}
        header = json.dumps({"__metadata__": metadata} | tensors, separators=(",", ":"), ensure_ascii=False).encode()
        skipped = sum((byte & 127) << 7 * k for k, byte in enumerate(f"{letter} ".encode()))
        if (length := 102 + skipped - ends[-1] + len(hidden)) % 256 in (0x59, 0x61, 0x69, 0x79):
            return length.to_bytes(8, "little") + header.ljust(length) + b"".join(part for _, part in parts.values())
    raise AssertionError("no length fits")


def test_a_file_that_is_both_safetensors_and_onnx_is_not_judged():
    model = graph_of(gemm(0.0, 7.0))
    while model.ByteSize() % 8:
        model.doc_string += " "
    content = two_faced(model.SerializeToString())
    assert onnxruntime.InferenceSession(content).run(None, {"x": np.ones((1, 1))})[0].item() == 7
    assert status_of(content) == (2, "the file can be read both as safetensors and as ONNX")
    assert status_of(two_faced(bytes(model.ByteSize())))[0] == 0


def test_a_file_that_onnxruntime_takes_for_its_own_format_is_not_judged():
    content = fit_by_hand(graph_of(gemm(1.0)), "x", 1, 2).content()
    marked = b"\x12\x06..ORTM" + content
    with pytest.raises(Exception, match="ORT model"):
        onnxruntime.InferenceSession(marked)
    assert [status_of(each)[0] for each in (content, marked)] == [0, 2]


@pytest.mark.parametrize("exponent", ["sqrt(4)", "log2(4)", "(2*cos(0))"])
def test_a_whole_exponent_in_disguise_does_not_clamp_its_base(exponent):
    assert mpmath.power(-2, mpmath.sqrt(4)) == 4
    assert fit_by_hand(graph_of(gemm(0.0)), f"x^{exponent}", -2, -1).status() == 1
    assert fit_by_hand(graph_of(gemm(0.0)), f"x^{exponent}", 0, 1e-6).status() == 0


def test_no_error_is_reached_where_the_formula_has_no_value():
    """The formula has a value only at 0, where the network has no error."""
    file = fit_by_hand(graph_of(gemm(1.0)), "sqrt(-x/1e9)", 0, 1, upper=2)
    file.certificate.update(lower=0.5, witness=[1])
    status, said = status_of(file.content())
    assert status == 0 and "Reached" not in said and "Not checked" in said
    file.set_formula("sqrt(x/1e9)")
    assert "Reached" in status_of(file.content())[1]


def test_a_shape_is_not_claimed_across_a_gap_in_the_domain():
    file = fit_by_hand(graph_of(gemm(1.0)), "x", 0, 1)
    file.trace.update(where=["x < 0.3 or x > 0.7"], shapes=[[0, 0, 1, 1]])
    file.certificate["quantity"] += ", on the points where (x < 0.3 or x > 0.7)"
    assert "each segment of the domain" in status_of(file.content())[1]


def test_rows_that_a_condition_may_choose_are_not_dropped_in_silence(tmp_path):
    (table := tmp_path / "t.csv").write_text("x,y\n0,0\n0.05,1\n0.1,2\n1,1000\n")
    pn.save(pn.build(str(table), target="y", tol=0.01, where="x < 0.5"), tmp_path / "f.onnx")
    file = Forgery((tmp_path / "f.onnx").read_bytes())
    assert "Not checked  the rows" not in status_of(file.content(), table.read_bytes())[1]
    assert mpmath.exp(100_000) > 0 and abs(file.run(np.ones((1, 1))).item() - 1000) > 1
    file.trace["where"] = ["exp(100000*x) > 0"]
    assert (
        "Not checked  the rows at which a condition is not decided: 1"
        in status_of(file.content(), table.read_bytes())[1]
    )


def test_a_process_that_flushes_subnormal_numbers_judges_nothing(tmp_path):
    torch = pytest.importorskip("torch")
    file = fit_by_hand(graph_of(gemm(1e-310)), "0", 0, 1e305)
    assert Fraction(1e-310) * Fraction(1e305) > file.certificate["upper"]
    content, files = file.content(), unsat_files(graph_of(RELU), 1, "(<= Y_0 0)", tmp_path)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush")
    try:
        status, said = status_of(content)
        with pytest.raises(CannotJudge, match="flushes"):
            check_unsat(*files, write(by_hand(1), tmp_path))
    finally:
        torch.set_flush_denormal(False)
    assert status == 2 and "flushes" in said


def test_a_coefficient_that_arb_cut_off_is_not_taken_for_zero(monkeypatch):
    monkeypatch.setattr(flint.ctx, "cap", 10)
    cut = flint.arb_series([0, 1], 11).exp()
    assert cut[10] == 0 and series.coefficient(cut, 2) == 0.5
    with pytest.raises(CannotJudge, match="cap"):
        series.coefficient(cut, 10)


def test_one_thread_does_not_cut_off_the_series_of_another():
    inside, left = Event(), Event()

    def expand():
        with series.series_terms(21):
            inside.set()
            left.wait()
            return flint.arb_series([0, 1], 21).exp().prec

    with ThreadPoolExecutor() as pool:
        with series.series_terms(21):
            terms = pool.submit(expand)
            inside.wait(0.2)
        left.set()
        assert terms.result() == 21


SUM = "+".join(f"sin({k}*x)/{k + 10**5}^1000" for k in range(1, 300))


@pytest.mark.parametrize(
    ("formula", "cells"),
    [(f"s = {SUM}; " + "+".join(f"sin({k}*s)" for k in range(1, 2000)), 0), ("x", 2**21)],
    ids=["formula", "tree"],
)
def test_a_small_file_cannot_keep_the_checker_busy(formula, cells, tmp_path, capsys):
    file = fit_by_hand(graph_of(gemm(1.0)), formula, 1, 2)
    file.evidence["trees"]["error"] = pack(b"\1" * (cells - 1) + bytes(cells))
    (tmp_path / "f.onnx").write_bytes(file.content())
    assert main([str(tmp_path / "f.onnx"), "--seconds", "0.1"]) == 2
    assert "more than the 0.1 seconds" in capsys.readouterr().err
