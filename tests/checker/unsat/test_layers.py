import gzip

import numpy as np
import onnx
import pytest
from checker.unsat.instances import chain, exact, runtime
from onnx import helper, numpy_helper

from provenet.checker import CannotJudge
from provenet.checker.files import read_bytes
from provenet.checker.onnx_files import parse_onnx
from provenet.checker.unsat.layers import read_layers


def layers_of(model, folder):
    return read_layers(parse_onnx(model.SerializeToString()), folder)


def value(layers, x):
    for layer in layers:
        x = np.maximum(layer.W @ x + layer.b, 0 if layer.relu else -np.inf)
    return x


def random_step(rng, shape):
    """Steps that fit a shape. Their constants are so short that float32 computes exactly."""

    def numbers(*shape):
        return rng.choice([-1.0, 0.0, 1.0, 2.0], shape)

    size, kind = int(np.prod(shape)), rng.integers(9)
    broadcast = [length if rng.random() < 0.5 else 1 for length in shape[rng.integers(len(shape)) :]]
    if kind == 0:
        operands = [None, numbers(*broadcast)][:: rng.choice([-1, 1])]
        return [(rng.choice(["Add", "Sub", "Mul"]), operands, {})]
    if kind == 1:
        return [("Div", [None, rng.choice([-2.0, 0.5], broadcast)], {})]
    if kind == 2:
        return [("Transpose", [None], {"perm": rng.permutation(len(shape)).tolist()} if rng.random() < 0.7 else {})]
    if kind == 3 and len(shape) > 1:
        constants = [*numbers(3, shape[1]), rng.choice([0.75, 3.75], shape[1])]
        return [("BatchNormalization", [None, *constants], {"epsilon": 0.25})]
    if kind == 4:
        gemm = [(numbers(size, 6), {}), (numbers(6, size), {"transB": 1})][rng.integers(2)]
        reshape = ("Reshape", [None, [0, 2, -1]], {})
        return [("Flatten", [None], {"axis": 0}), ("Gemm", [None, gemm[0], numbers(6)], gemm[1]), reshape]
    if kind == 5:
        operands = [[None, numbers(size, 4)], [numbers(4, size), None]][rng.integers(2)]
        return [("Reshape", [None, [-1]], {}), ("MatMul", operands, {}), ("Unsqueeze", [None, [0, -1]], {})]
    if kind == 6:
        return [("Unsqueeze", [None, [1]], {}), ("Dropout", [None], {}), ("Squeeze", [None, [1]], {})]
    return [("Relu", [None], {}), ("Cast", [None], {"to": onnx.TensorProto.FLOAT})]


def assert_same_function(model, rng, folder):
    layers, run = layers_of(model, folder), runtime(model)
    for x in rng.integers(-3, 4, (4, layers[0].W.shape[1])):
        assert value(layers, x).tolist() == run(x).tolist()


@pytest.mark.parametrize("seed", range(60))
def test_a_random_chain_is_the_function_that_onnxruntime_computes(seed, tmp_path):
    rng, steps, shape = np.random.default_rng(seed), [], [1, 2, 3, 2]
    for count in range(6):
        steps += [("Relu", [None], {})] * (count == 3) + random_step(rng, shape)  # No layer has too many steps.
        inferred = onnx.shape_inference.infer_shapes(chain([1, 2, 3, 2], *steps), strict_mode=True)
        shape = [axis.dim_value for axis in inferred.graph.output[0].type.tensor_type.shape.dim]
    assert_same_function(chain([1, 2, 3, 2], *steps), rng, tmp_path)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_convolution_is_the_function_that_onnxruntime_computes(seed, tmp_path):
    rng = np.random.default_rng(seed)
    axes, groups, depth = rng.integers(1, 3, 3).tolist()
    given = {"group": groups, "strides": rng.integers(1, 3, axes).tolist()}
    if seed % 2:
        given["auto_pad"] = rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
    else:
        given |= {"pads": rng.integers(3, size=2 * axes).tolist(), "dilations": rng.integers(1, 3, axes).tolist()}
    kernel = rng.integers(-9, 9, (2 * groups, depth, *rng.integers(1, 5, axes))) * 1.0
    shape = [1, groups * depth, *rng.integers(7, 10, axes).tolist()]
    assert_same_function(chain(shape, ("Conv", [None, kernel, np.arange(2.0 * groups)], given)), rng, tmp_path)


@pytest.mark.parametrize("seed", range(10))
def test_onnxruntime_rounds_within_the_allowance_and_not_far_within(seed, tmp_path):
    rng = np.random.default_rng(seed)
    M, (shift, divisor), bias = np.float32(rng.normal(size=(3, 40))), np.float32(rng.normal(size=(2, 3))), [100.0]
    steps = [("Sub", [None, shift], {}), ("Div", [None, divisor], {}), ("MatMul", [None, M], {})]
    model = chain([1, 3], *steps, ("Add", [None, bias], {}))
    (layer,), run, shares = layers_of(model, tmp_path), runtime(model), []
    for x in 100 * rng.normal(size=(5, 3)):
        truth = ((exact(x) - exact(shift)) / exact(divisor)) @ exact(M) + 100
        allowance = layer.relative * (np.abs(layer.W) @ np.abs(x) + layer.B) + layer.flushed
        shares += list(abs(exact(run(x)) - truth) / exact(allowance))
    assert 1 / 20 < max(shares) <= 1


def test_the_count_of_roundings_follows_each_row_through_a_transpose(tmp_path):
    M = np.array([[1.0, 1, 0, 0], [1, 1, 1, 0], [1, 0, 0, 0]])
    steps = [("Add", [None, [1.0]], {}), ("MatMul", [None, M], {}), ("Reshape", [None, [2, 2]], {})]
    (layer,) = layers_of(chain([1, 3], *steps, ("Transpose", [None], {}), ("Sub", [None, [3.0]], {})), tmp_path)
    assert np.round(layer.relative * 2**24).tolist() == [2 * k + 2 * 2 + 1 for k in (3, 1, 2, 1)]
    assert layer.B.tolist() == [6, 4, 5, 3]


def test_a_transposed_constant_is_a_constant(tmp_path):
    model = chain([1, 2], ("MatMul", [None, np.array([[1.0, 2], [3, 4]])], {}))
    model.graph.node[0].input[1] = "turned"
    model.graph.node.insert(0, helper.make_node("Transpose", ["c0_1"], ["turned"]))
    assert_same_function(model, np.random.default_rng(0), tmp_path)


EYE, ONES = np.eye(2), np.ones(2)
REFUSED = {
    "operators covered": [("Sigmoid", [None], {})],
    "attribute alpha": [("Relu", [None], {"alpha": 0.1})],
    "attribute broadcast": [("Add", [None, ONES], {"broadcast": 1})],
    "attribute transB": [("Gemm", [None, EYE], {"transB": 1.0})],
    "alpha and beta": [("Gemm", [None, EYE], {"alpha": 2.0})],
    "not finite": [("Add", [None, [np.nan, 0]], {})],
    "empty or not": [("MatMul", [None, np.full((2, 2), np.inf)], {})],
    "divides by zero": [("Div", [None, [0.0, 1.0]], {})],
    "first operand": [("Div", [ONES, None], {})],
    "once": [("Mul", [None, None], {})],
    "broadcasting": [("Add", [None, EYE], {})],
    "another type": [("Add", [None, [1, 2]], {})],
    "changes the type": [("Cast", [None], {"to": onnx.TensorProto.FLOAT16})],
    "training mode": [("Dropout", [None, 0.5, True], {})],
    "variance": [("BatchNormalization", [None, ONES, ONES, ONES, 3e38 * ONES], {"epsilon": 1e38})],
    "16 entrywise": [("Add", [None, ONES], {})] * 17,
    "cannot reshape": [("Reshape", [None, [3]], {})],
    "entries": [("Reshape", [None, [1, 1, 1, 2]], {}), ("Conv", [None, np.ones((1,) * 4)], {"pads": [2**20] * 4})],
    "neurons": [("MatMul", [None, np.ones((2, 2**16))], {})],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_covered_is_refused(cause, tmp_path):
    with pytest.raises(CannotJudge, match=cause):
        layers_of(chain([1, 2], *REFUSED[cause]), tmp_path)


AMBIGUOUS = {
    "twice": lambda model: model.graph.initializer.append(numpy_helper.from_array(np.float32([5, 5]), "c0_1")),
    "two places": lambda model: model.graph.initializer[0].float_data.extend([5, 5]),
    "domain": lambda model: setattr(model.graph.node[1], "domain", "com.example"),
    "functions": lambda model: model.functions.add(name="Relu"),
    "opset 6": lambda model: setattr(model.opset_import[0], "version", 6),
    "last node": lambda model: setattr(model.graph.output[0], "name", "t0"),
    "node before it": lambda model: model.graph.node[1].input.__setitem__(0, "x"),
    "more than": lambda model: model.graph.initializer[0].dims.append(2**40),
}


@pytest.mark.parametrize("cause", AMBIGUOUS)
def test_a_graph_that_could_mean_something_else_is_refused(cause, tmp_path):
    model = chain([1, 2], ("Add", [None, ONES], {}), ("Relu", [None], {}))
    AMBIGUOUS[cause](model)
    with pytest.raises(CannotJudge, match=cause):
        layers_of(model, tmp_path)


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "models").mkdir()
    model = chain([1, 2], ("Add", [None, [3.0, 4.0]], {}))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert layers_of(model, folder)[0].b.tolist() == [3, 4]
    (folder / "data").rename(tmp_path / "data")
    (folder / "link").symlink_to(tmp_path / "data")
    (folder / "short").write_bytes(b"1234")
    causes = {"../data": "outside", str(tmp_path / "data"): "outside", "link": "outside"}
    for location, cause in (causes | {"data": "not a file", "short": "cannot be read"}).items():
        model.graph.initializer[0].external_data[0].value = location
        with pytest.raises(CannotJudge, match=cause):
            layers_of(model, folder)


def test_a_packed_file_is_limited_by_what_it_unpacks_to(tmp_path):
    (path := tmp_path / "zeros.gz").write_bytes(gzip.compress(bytes(10**6)))
    assert read_bytes(path) == bytes(10**6)
    with pytest.raises(CannotJudge, match="unpacks to more"):
        read_bytes(path, most=10**5)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CannotJudge, match="cannot be read"):
        read_bytes(path)
