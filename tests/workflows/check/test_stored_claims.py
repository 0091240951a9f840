"""A claim that comes out of a file is worth what can be derived again, and no more."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np
import onnx
import pandas as pd
import pytest

import provenet as pn
from provenet.construct import step_network
from provenet.formats.model_files import as_network

ROWS = pd.DataFrame({"a": [0, 1, 0, 1, 0.4], "b": [0, 0, 1, 1, 0.7], "u": [1, 2, 4, 3, 0], "v": [5, 1, 2, 2, 7]})
SQUARE = {"x": (0, 1), "y": (0, 1)}


def plate():
    fields = {"u": np.arange(8.0).reshape(4, 2), "v": np.array([1.0, 0, 3, 1])}
    return meshio.Mesh(ROWS[["a", "b"]].to_numpy()[:4], [("triangle", [[0, 1, 2], [1, 2, 3]])], fields)


BUILDS = {
    "formula": lambda: pn.build("x + y; x*y", on=SQUARE, tol=0.1).network,
    "theorem": lambda: pn.build("x*y", on=SQUARE, tol=0.5, method="grid").network,
    "pieces": lambda: pn.construct.from_pieces([([1, 2], 0, np.zeros((1, 2)), [1])], SQUARE),
    "mesh": lambda: pn.build(plate(), target=["u", "v"]).network,
    "table mesh": lambda: pn.build(ROWS, target="u,v").network,
    "lipschitz": lambda: pn.build(ROWS, target="u,v", method="lipschitz").network,
    "classifier": lambda: pn.build(ROWS, target="v", inputs="a,b", labels=True).network,
    "shallow": lambda: pn.build(ROWS, target="u,v", method="shallow").network,
    "polyline": lambda: pn.build(ROWS, target="u", inputs="v", tol=1).network,
    "step": lambda: step_network(5),
}
NOT_ALONE = {"shallow": "table.csv", "polyline": "table.csv"}


@pytest.fixture(scope="module", params=BUILDS)
def saved(request, tmp_path_factory):
    network, path = BUILDS[request.param](), tmp_path_factory.mktemp("claims") / "f.onnx"
    pn.save(network, path)
    return request.param, network, path


def edited(path, folder, **changes):
    model = onnx.load(path)
    for entry in model.metadata_props:
        if change := changes.get(entry.key.removeprefix("provenet.")):
            entry.value = json.dumps(change(json.loads(entry.value)))
    onnx.save(model, folder / "edited.onnx")
    return folder / "edited.onnx"


def test_a_true_claim_loads_as_it_was_or_says_how_to_check_it(saved):
    kind, network, path = saved
    loaded = pickle.loads(pickle.dumps(pn.load(path)))
    assert loaded == network
    if kind in NOT_ALONE:
        assert loaded.certificate.basis == "assumed" and NOT_ALONE[kind] in loaded.certificate.assumptions[-1]
        assert loaded.certificate.upper == network.certificate.upper
    else:
        assert loaded.certificate == network.certificate


def test_an_edited_claim_is_never_proved(saved, tmp_path):
    kind, _, path = saved
    path = edited(path, tmp_path, certificate=lambda stated: stated | {"upper": 1e-300, "basis": "proved"})
    assert pn.load(path).proof.certificate.basis == as_network(path).certificate.basis == "assumed"
    if kind in NOT_ALONE:
        assert pn.load(path).certificate.basis == "assumed"
    else:
        with pytest.warns(pn.ProvenetWarning, match="set aside"):
            assert pn.load(path).certificate is None


@pytest.mark.filterwarnings("ignore:the stored certificate")
def test_an_edited_claim_is_not_cleansed_by_saving_it_again(tmp_path):
    pn.save(BUILDS["formula"](), path := tmp_path / "f.onnx")
    pn.save(pn.load(edited(path, tmp_path, certificate=lambda stated: stated | {"upper": 1e-9})), path)
    assert pn.load(path).certificate is None


def test_loading_and_evaluating_derive_nothing(saved, monkeypatch):
    monkeypatch.setattr("provenet.workflows.check.recheck.recheck", lambda *_: pytest.fail("derived"))
    network = pn.load(saved[2])
    assert np.isfinite(network([network.domain.lower])).all()


@pytest.mark.parametrize("side", ["input_names", "output_names"])
def test_swapped_or_edited_names_fail(saved, side, tmp_path):
    _, network, path = saved
    names = getattr(network, side) or ["g"] * network.outputs
    others = [["other", *names[1:]], *([[names[1], names[0], *names[2:]]] if len(names) > 1 else [])]
    for other in others:
        with pytest.raises(pn.CheckError, match=r"inputs|outputs"):
            pn.check(edited(path, tmp_path, **{side: lambda _, other=other: other}))


@pytest.mark.parametrize("kind", ["mesh", "table mesh"])
def test_names_are_checked_in_a_mesh_proof_that_does_not_list_them(kind):
    network = BUILDS[kind]()
    trace = {key: value for key, value in network.proof.trace.items() if key != "names"}
    network = replace(network, proof=replace(network.proof, trace=trace))
    assert pn.check(network) == network.certificate
    first, second, *rest = network.output_names
    for outputs in ([second, first, *rest], [*rest, second, first], ["w", second, *rest]):
        with pytest.raises(pn.CheckError, match="names"):
            pn.check(replace(network, output_names=outputs))
    box = replace(network.certificate.domain, names=network.input_names[::-1])
    proof = replace(network.proof, certificate=replace(network.certificate, domain=box))
    with pytest.raises(pn.CheckError, match="names"):
        pn.check(replace(network, input_names=box.names, proof=proof))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("construct/saved/*")), ids=lambda path: path.stem
)
def test_an_edited_claim_of_format_version_1_is_not_proved(path, tmp_path):
    assert pn.load(path).certificate.basis == "proved"
    content, bound = path.read_bytes(), repr(pn.load(path).certificate.upper).encode()
    (tmp_path / path.name).write_bytes(content.replace(bound, b"0.0".ljust(len(bound), b"0")))
    with pytest.warns(pn.ProvenetWarning, match="set aside"):
        assert pn.load(tmp_path / path.name).certificate is None


def test_a_changed_copy_does_not_keep_a_proved_certificate():
    network = BUILDS["formula"]()
    assert replace(network, caveats=["a remark"]).certificate.basis == "proved"
    for change in ({"layers": (2 * network).layers}, {"output_names": ["f2", "f1"]}):
        assert replace(network, **change).certificate.basis == "assumed"
    assert network.certificate.basis == "proved"
