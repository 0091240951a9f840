import json
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import provenet as pn


def write_idx(path, values):
    Path(path).write_bytes(
        b"\0\0\x08" + struct.pack(f">B{values.ndim}I", values.ndim, *values.shape) + values.tobytes()
    )


@pytest.fixture
def classifier(run):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Softmax", ["z"], ["p"])]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 2])] for name in "xp"]
    weights = [numpy_helper.from_array(np.array([[-1, 1], [0, 0]], np.float32), "w")]
    onnx.save(helper.make_model(helper.make_graph(nodes, "sides", *ends, weights)), "model.onnx")
    rows = [f"{a},{b},{int(a > 0)}" for a, b in np.random.default_rng(0).uniform(-1, 1, (120, 2))]
    Path("test.csv").write_text("\n".join(["a,b,y", *rows]))


def test_json_and_report(run, classifier):
    status, out, _ = run(
        "audit", "model.onnx", "--on", "-1:1", "--data", "test.csv", "--target", "y", "-o", "report.html", "--json"
    )
    found = json.loads(out)
    assert (status, found["file"], found["skipped"]) == (0, "report.html", {})
    assert {"depth", "width", "size"} <= set(found["network"])
    assert found["lipschitz"]["lower"] <= 2**0.5 <= found["lipschitz"]["upper"] < 1.415
    assert (found["robustness"]["points"], found["generalization"]["measured"]["accuracy"]) == (120, 1)
    page = Path("report.html").read_text()
    assert "Softmax is set aside" in page
    assert "not used in training" in page


def test_advice_is_in_the_callers_terms(run, classifier):
    arguments = ("audit", "model.onnx", "--data", "test.csv", "--target", "y", "--budget", "1e-9")
    for text in (run(*arguments, "-o", "a.html").out, run(*arguments, "--json").out, Path("a.html").read_text()):
        assert "raise --budget" in text and "--on sets" in " ".join(text.split()) and "=`" not in text
    run("audit", "model.onnx", "--on", "-1:1", "--budget", "1e-9", "-o", "b.html")
    assert "add --data" in Path("b.html").read_text()

    found = pn.audit("model.onnx", data="test.csv", target="y", budget=1e-9)
    found.save("c.html")
    for text in (str(found), json.dumps(found.to_json()), Path("c.html").read_text()):
        assert "raise `budget=`" in text and "--budget" not in text and "--on" not in text


def test_summary_without_data(run, classifier):
    status, out, _ = run("audit", "model.onnx", "--on", "-1:1")
    assert status == 0
    assert "Output range: -1.001 to 1.001 (proved)" in out and "float32 in any order" in out
    assert "Output range: -1 to 1 (proved)" in run("audit", "model.onnx", "--on", "-1:1", "--arithmetic", "exact").out
    assert out.count("Softmax is set aside") == 1
    assert "robustness" not in json.loads(run("audit", "model.onnx", "--on", "-1:1", "--json").out)


def test_images_are_in_the_stated_units_and_shown_only_on_request(run):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (100, 8, 8), dtype=np.uint8)
    write_idx("a-images-idx3-ubyte", images)
    write_idx("a-labels-idx1-ubyte", (images[:, 0, 0] > 127).astype(np.uint8))
    pn.save(pn.Network.from_arrays([(np.eye(1, 64), [-0.5])]), "model.onnx")
    arguments = "audit", "model.onnx", "--data", "a-images-idx3-ubyte", "--threshold", 0, "-o", "report.html"
    assert "--pixels 0:1" in run(*arguments).err and "--pixels 0:1" in run(*arguments, "--on", "0:1").err
    for flags, shown in (([], 0), (["--images"], 6)):
        out, page = run(*arguments, "--pixels", "0:1", *flags).out, Path("report.html").read_text()
        assert "every input in [0, 1]" in out and "100.0% of the 100 test points" in " ".join(out.split())
        assert page.count("A test image") == page.count("The image after an attack") == shown
        assert "above the threshold 0," in out and "above the threshold 0," in page


def test_reports_hold_no_absolute_path(run, classifier, tmp_path):
    lines = Path("test.csv").read_text().splitlines()
    Path("test.csv").write_text("\n".join([f"{lines[0]},remark", *(f"{line},fine" for line in lines[1:])]))
    arguments = tmp_path / "model.onnx", "--data", f"{tmp_path}/./test.csv", "--target", "y", "--json"
    audited = run("audit", *arguments, "-o", tmp_path / "report.html").out
    assert "test.csv: column 'remark'" in audited
    radii = run("robustness", *arguments, "-o", tmp_path / "radii.csv").out
    assert "radii.csv" in radii and tmp_path.name not in audited + radii + Path("report.html").read_text()


def test_the_report_replaces_no_input(run, classifier):
    Path("report.html").symlink_to("test.csv")
    assert "would replace" in run("audit", "model.onnx", "--data", "test.csv", "--target", "y", "-o", "report.html").err
    with pytest.raises(pn.ProvenetError, match="would replace"):
        pn.audit("model.onnx", data="test.csv", target="y", budget=0.1).save("report.html")
    assert Path("test.csv").read_text().startswith("a,b,y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "need ranges"),
        (["--on", "0:1", "-o", "report.pdf"], "must end in .html"),
        (["--on", "0:1", "-o", "absent/report.html"], "does not exist"),
        (["--data", "test.csv"], "--target"),
        (["--data", "absent.csv", "--target", "y"], "absent.csv"),
        (["--data", "test.csv", "--target", "y", "--on", "b=0:1", "--on", "a=0:2"], "another order"),
    ],
)
def test_bad_input_gets_one_message(run, classifier, arguments, message):
    status, out, err = run("audit", "model.onnx", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_statements_and_a_second_model_lead_and_set_the_status(run, classifier):
    arguments = "audit", "model.onnx", "model.onnx", "--on", "-1:1", "--prove", "f(x)[0] + g(x)[1] > 0.9"
    status, out, _ = run(*arguments)
    assert status == 0 and out.index("> 0.9: holds (proved)") < out.index("Difference from") < out.index("Output range")
    status, out, _ = run(*arguments, "--prove", "f(x)[1] < 0.8", "-o", "report.html")
    assert status == 1 and "fails (refuted)" in out and "It is false at x1 = " in Path("report.html").read_text()


def test_mnist_is_certified_on_a_sample(run, data):
    model, images = data / "vnncomp/mnistfc/onnx/mnist-net_256x2.onnx", data / "mnist/t10k-images-idx3-ubyte.gz"
    options = "--pixels", "0:1", "--training-size", 60_000, "--budget", 3, "--json"
    found = json.loads(run("audit", model, "--data", images, *options).out)
    assert found["robustness"]["points"] >= 10
    assert 0.95 < found["generalization"]["accuracy"]["lower"] < found["generalization"]["accuracy"]["upper"] < 1
    assert all(each["vacuous"] for each in found["generalization"]["a_priori"])
