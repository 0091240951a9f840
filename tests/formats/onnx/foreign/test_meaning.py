"""Graphs whose function is easy to mistake: each is read as a runtime runs it, or refused with the cause."""

import numpy as np
import pytest
from formats.sample_graphs import Builder, assert_agrees
from onnx import TensorProto, helper

from provenet.core.errors import FileFormatError, ProvenetWarning
from provenet.formats.model_files import as_stored, load
from provenet.formats.tables.read import read_points

INT64, FLOAT, FLOAT16 = TensorProto.INT64, TensorProto.FLOAT, TensorProto.FLOAT16
SCORES = np.arange(9.0).reshape(3, 3) % 4


def sum_of_first(count):
    """The sum of as many of twenty inputs as a computation on constants says."""
    g = Builder([1, 20])
    end = g.Reshape(g.Cast(count(g), to=INT64), [1])
    g.ReduceSum(g.Slice("x", [0], end, [1]))
    return g.model()


def half(g, number):
    return g.Cast(number, to=FLOAT16)


COUNTS = {
    "Cast": (lambda g: g.Mul(g.Div(g.Cast(g.Size("x"), to=FLOAT), 2.0), 0.7), 7),
    "CastLike": (lambda g: g.Mul(g.CastLike(g.Cast([10], to=TensorProto.DOUBLE), "x"), 0.7), 7),
    "Floor": (lambda g: g.Floor(g.Mul(10.0, 0.9)), 9),
    "Ceil": (lambda g: g.Ceil(g.Mul(10.0, 0.3)), 3),
    "Round": (lambda g: g.Round(g.Mul(5.0, 0.7)), 4),
    "Equal": (lambda g: g.Where(g.Equal(g.Mul(10.0, 0.7), 7.0), 2, 5), 2),
    "Less": (lambda g: g.Where(g.Less(g.Div(1.0, 0.1), 10.0), 2, 5), 5),
    "Range": (lambda g: g.Size(g.Range(0.0, g.Mul(10.0, 0.3), 1.0)), 3),
    "absorption": (lambda g: g.Sub(g.Add(2.0**24, 3.0), 2.0**24), 4),
    "float Mod": (lambda g: g.Add(g.Mod(g.Mul(10.0, 0.7), 7.0, fmod=1), 1.0), 1),
    "whole Div": (lambda g: g.Div(-7, 2), 17),
    "whole Mod": (lambda g: g.Mod(-7, 5), 3),
    "whole fmod": (lambda g: g.Mod(-7, 5, fmod=1), 18),
    "whole powers": (lambda g: g.Add(g.Pow(2.0, 3.0), g.ReduceProd([2.0, 3.0])), 14),
    "float16": (lambda g: g.Mul(half(g, 10.0), half(g, 0.5)), 5),
}


@pytest.mark.parametrize(("count", "right"), COUNTS.values(), ids=COUNTS)
def test_constants_are_worked_out_in_their_own_type(count, right):
    assert_agrees(network := load(model := sum_of_first(count)), model)
    assert network(np.ones(20)).tolist() == [right]


def test_a_weight_is_worked_out_in_its_own_type():
    g = Builder([1, 1])
    g.Mul("x", g.Sub(g.Add(2.0**24, 3.0), 2.0**24))
    network = load(g.model())
    assert network([1])[0].tolist() == [4]
    assert network.caveats == ("the Add at node 'n0' was worked out on its constants in float32",)


UP_TO_THE_RUNTIME = {
    "Exp": (lambda g: g.Add(g.Exp(np.log(7)), 0.0), "how a runtime rounds the Exp node 'n0' in float32"),
    "Pow": (lambda g: g.Floor(g.Pow(343.0, 1 / 3)), "Floor node 'n1' depends on how a runtime rounds the Pow"),
    "order of a sum": (lambda g: g.ReduceSum([1e8, 3.0, -1e8]), "how a runtime rounds the ReduceSum"),
    "float16": (lambda g: g.Mul(half(g, 10.0), half(g, 0.9)), "rounds the Mul node 'n2' in float16"),
    "Range": (lambda g: g.Size(g.Range(0.0, 7.0, 0.7)), "length that depends on how a runtime rounds"),
    "large Cast": (lambda g: g.Cast(300.0, to=TensorProto.UINT8), "uint8 cannot hold"),
    "infinite Cast": (lambda g: g.Mul(1e30, 1e30), "int64 cannot hold"),
    "whole Mul": (lambda g: g.Mul(np.int32(2**20), np.int32(2**20)), "overflows int32"),
    "whole product": (lambda g: g.ReduceProd(np.int32([2**20, 2**20])), "overflows int32"),
    "whole Pow": (lambda g: g.Pow(3, 40), "overflows int64"),
    "whole Mod": (lambda g: g.Mod(3, 0), "divides by zero"),
}


@pytest.mark.parametrize(("count", "message"), UP_TO_THE_RUNTIME.values(), ids=UP_TO_THE_RUNTIME)
def test_a_size_on_which_runtimes_may_differ_is_refused(count, message):
    with pytest.raises(FileFormatError, match=message):
        load(sum_of_first(count))


@pytest.mark.parametrize("raw", [False, True])
def test_a_bfloat16_weight_is_read_as_its_number(raw):
    g = Builder([1, 1])
    values = (0x3FC0).to_bytes(2, "little") if raw else [1.5]
    g.constants.append(helper.make_tensor("w", TensorProto.BFLOAT16, [1], values, raw=raw))
    g.Mul("x", g.Cast("w", to=FLOAT))
    assert load(g.model())([1])[0].tolist() == [1.5]


@pytest.mark.parametrize("dtype", ["uint8", "int64", "bool"])
def test_an_input_of_whole_numbers_is_refused(dtype):
    g = Builder([1, 2], dtype=dtype)
    g.Relu(g.Cast("x", to=FLOAT))
    with pytest.raises(FileFormatError, match=f"'x' is of the type {dtype}.*export it with a float input"):
        load(g.model())


FALSE_TAILS = {
    "mixture of experts": (lambda g, z: g.Gather(g.Neg("x"), g.ArgMax(z, axis=1), axis=1), "not a stored list"),
    "code book": (lambda g, z: g.Gather(SCORES, g.ArgMax(z, axis=1)), "not a stored list"),
    "levels": (lambda g, z: g.Gather([0.5, 1.5, 4.0], g.ArgMax(z, axis=1)), "not a stored list"),
    "merged classes": (lambda g, z: g.Gather([0, 1, 1], g.ArgMax(z, axis=1)), "not a stored list"),
    "Softmax of a batch": (lambda g, z: g.Softmax(z, axis=0), "Softmax node 'n1' runs along"),
    "LogSoftmax of a batch": (lambda g, z: g.LogSoftmax(z, axis=-2), "LogSoftmax node 'n1' runs along"),
    "ArgMax of a batch": (lambda g, z: g.ArgMax(g.Softmax(z)), "ArgMax node 'n2' runs along"),
    "Softmax of one": (lambda g, z: g.Softmax(g.Unsqueeze(z, [2])), "runs along axis 2"),
    "truncated Softmax": (lambda g, z: g.Cast(g.Softmax(z), to=INT64), "Cast node 'n2' converts to int64"),
    "own threshold": (lambda g, z: g.Binarizer(g.Sigmoid(z), threshold=0.9, domain="ai.onnx.ml"), "threshold 0.9"),
}


@pytest.mark.parametrize("batch", ["batch", 1, 3])
@pytest.mark.parametrize(("tail", "message"), FALSE_TAILS.values(), ids=FALSE_TAILS)
def test_what_only_resembles_a_classifiers_tail_is_refused(tail, message, batch):
    g = Builder([batch, 3])
    tail(g, g.MatMul("x", SCORES))
    with pytest.raises(FileFormatError, match=message):
        load(g.model(), outputs="logits")


def test_an_early_softmax_spans_every_axis_from_its_own():
    g = Builder(["batch", 3, 1], opset=11)
    assert as_stored(g.model(g.Softmax("x"))).model.ending.classes == 3
    with pytest.raises(FileFormatError, match="runs along the batch axis"):
        load(g.model(g.Softmax("x", axis=0)))


@pytest.mark.parametrize("batch", ["batch", 1, 3])
def test_a_table_of_classes_names_the_outputs(batch):
    g = Builder([batch, 3])
    g.Gather([3, 1, 2], g.ArgMax(g.Softmax(g.MatMul("x", SCORES)), axis=1))
    with pytest.warns(ProvenetWarning, match="set aside"):
        assert load(g.model()).output_names == ("3", "1", "2")


def joined(**shapes):
    g = Builder([])
    g.inputs = [helper.make_tensor_value_info(name, FLOAT, shape) for name, shape in shapes.items()]
    g.Concat(*shapes, axis=1)
    return g


def test_columns_go_to_the_inputs_of_their_names(tmp_path):
    network = load(joined(speed=["batch", 1], load=["batch", 1]).model())
    (tmp_path / "points.csv").write_text("load,speed\n2,70\n")
    points = read_points(tmp_path / "points.csv", network.inputs, network.input_names)[0]
    assert network(points).tolist() == [[70, 2]]


@pytest.mark.filterwarnings("ignore:.*is read as a batch")
@pytest.mark.parametrize(
    ("shapes", "names"),
    [
        ({"input": ["batch", 2]}, None),
        ({"X": ["batch", 1]}, None),
        ({"state": ["batch", 2], "u": ["batch", 1]}, ("state[0]", "state[1]", "u")),
        ({"a:0": [4, 1], "b:0": [4, 1]}, ("a", "b")),
    ],
)
def test_several_inputs_keep_their_names(shapes, names):
    assert load(joined(**shapes).model()).input_names == names


def test_a_column_of_texts_that_nothing_reads_is_left_out():
    g = joined(a=["batch", 1], b=["batch", 1])
    g.inputs.insert(1, helper.make_tensor_value_info("remark", TensorProto.STRING, ["batch", 1]))
    assert load(g.model()).input_names == ("a", "b")


def test_an_input_without_a_batch_axis_is_named_to_the_user():
    g = Builder(["batch", 2])
    g.inputs.append(helper.make_tensor_value_info("mean", FLOAT, [1, 2]))
    g.Sub("x", "mean")
    with pytest.warns(ProvenetWarning, match="holds no values for 'mean'"):
        assert load(g.model()).input_names == ("x[0]", "x[1]", "mean[0]", "mean[1]")
