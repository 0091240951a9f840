"""Nothing is said of new data on the strength of rows that a network has had."""

import hashlib
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest

import provenet as pn
from provenet.network.training_record import RowFilter, row_keys, training_to_json
from provenet.workflows.train.data import Examples
from provenet.workflows.train.rows import overlap_with, split

RANDOM = np.random.default_rng(0)
X, COINS = RANDOM.normal(size=(800, 14)), RANDOM.choice(["heads", "tails"], 800)
OLD, NEW = slice(200), slice(200, None)


@pytest.fixture(scope="module")
def by_heart():
    fitted = pn.train(X[OLD], COINS[OLD], hidden=64, epochs=100, step=0.01, holdout=0)
    assert fitted.training["accuracy"].lower > 0.97
    return fitted


def audited(model, x, y, **options):
    return pn.audit(model, data=(x, y), budget=0.1, **options).to_json()


@pytest.mark.parametrize("suffix", [".onnx", ".safetensors"])
def test_the_training_rows_say_nothing_of_new_data(by_heart, suffix, tmp_path):
    pn.save(by_heart, path := tmp_path / f"model{suffix}")
    assert pn.load(path) == by_heart.network
    found = audited(path, X[OLD][::-1].astype(np.float32), COINS[OLD][::-1])
    assert found["generalization"]["accuracy"] is None and not found["robustness"]["on_new_data"]
    assert found["generalization"]["measured"]["accuracy"] > 0.97
    assert not any("on new data" in each["label"] for each in found["findings"])
    assert "the network was trained on all of these rows, so they say nothing of new data" in found["notes"]


@pytest.mark.parametrize("rows", [slice(400), slice(195, 500), NEW])
def test_only_new_rows_enter_the_interval(by_heart, rows):
    risk, new = audited(by_heart, X[rows], COINS[rows])["generalization"], (np.arange(800) >= 200)[rows].sum()
    assert 0.85 * new < risk["new_rows"] <= new
    assert risk["accuracy"]["lower"] < 0.5 < risk["accuracy"]["upper"] and risk["measured"]["accuracy"] < 0.6


def test_a_regression_knows_its_rows_but_not_new_measurements_at_the_same_inputs(tmp_path):
    x, y = np.arange(200)[:, None] % 40, X[:, 0]
    fitted = pn.train(x, y[:200], hidden=4, epochs=20)
    old, new = (audited(fitted, x, part, on=(0, 40))["generalization"] for part in (y[:200], y[200:400]))
    assert (old["new_rows"], old["errors"], old["mean_error"]) == (0, [], None)
    assert new["new_rows"] > 160 and new["errors"]
    pn.audit(fitted, data=(x, y[:200]), budget=0.1).save(tmp_path / "report.html")
    assert "Error on most new data" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_training_size_is_the_true_one_or_none(by_heart):
    assert audited(by_heart, X[NEW], COINS[NEW])["generalization"]["training_size"] == 200
    foreign = pn.audit(replace(by_heart.network, training=None), data=(X[NEW], COINS[NEW]), budget=5).to_json()
    assert (foreign["generalization"]["training_size"], foreign["generalization"]["a_priori"]) == (None, [])
    assert "a-priori bounds" not in foreign["skipped"]
    assert any("it is an assumption" in note for note in foreign["notes"])


def test_the_test_of_train_leaves_out_training_rows():
    frame, options = pd.DataFrame(X).add_prefix("x").assign(coin=COINS), {"hidden": 4, "epochs": 5}
    with pytest.warns(pn.ProvenetWarning, match="none is left"):
        assert not pn.train(frame[OLD], "coin", test=frame[OLD].iloc[::-1, ::-1], **options).test
    with pytest.warns(pn.ProvenetWarning, match="100 of the 300 test rows"):
        assert pn.train(frame[OLD], "coin", test=frame[100:400], **options).rows["test"] == 200


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_a_run_that_goes_on_remembers_the_earlier_rows(by_heart):
    further = pn.train(X[:400], COINS[:400], start=by_heart, epochs=1, step=1e-9)
    assert further.rows["held_out"] == 80 and further.held_out["accuracy"].upper < 0.65
    other = pn.train(X[NEW], COINS[NEW], start=by_heart, epochs=1, test=(X[OLD], COINS[OLD]))
    assert not other.test and not overlap_with(other.network.training, Examples("", X, X[:, 0], (14,))).new.any()


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_repeated_coin_flips_cannot_be_predicted():
    fitted = pn.train(np.tile(X[OLD], (5, 1)), np.tile(COINS[OLD], 5), hidden=64, epochs=20, step=0.01)
    assert fitted.rows["held_out"] == 200 and fitted.held_out["accuracy"].upper < 0.7
    assert fitted.network.training.rows == 160


def test_few_distinct_rows_and_a_very_common_one_stay_in_training():
    xor = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (100, 1))
    assert split(Examples("", xor, xor, (2,)), None, RANDOM)[1] is None
    x = np.r_[np.zeros((50, 14)), -np.zeros((50, 14)), X[:100]]
    held = [split(Examples("", x, x, (14,)), None, np.random.default_rng(seed))[1] for seed in range(20)]
    assert all(len(each) == 20 and each.x.all() for each in held)


def test_the_record_does_not_give_the_rows_away(by_heart):
    salaries = RANDOM.choice(100_000, 1000, replace=False)[:, None]
    claimed = RowFilter.of(row_keys(salaries), with_targets=False).claims(row_keys(np.arange(100_000)[:, None]))
    assert claimed[salaries].all() and claimed.sum() > 6000
    assert len(str(training_to_json(by_heart.network.training))) < 400


def test_the_keys_of_rows_are_those_that_saved_files_hold():
    assert row_keys(np.array([[1, -0.0]]), np.array([[0.1]]))[0].tobytes() == (
        hashlib.sha256(bytes.fromhex("0000803f00000000cdcccc3d")).digest()
    )


@pytest.mark.parametrize("text", ["3", '{"rows": 1}', "null"])
def test_a_damaged_record_is_refused_and_a_missing_one_is_not(by_heart, tmp_path, text):
    pn.save(by_heart, path := tmp_path / "model.onnx")
    model = onnx.load(path)
    next(entry for entry in model.metadata_props if entry.key == "provenet.training").value = text
    if text == "null":
        assert pn.load(model).training is None
    else:
        with pytest.raises(pn.ProvenetError, match="training is damaged"):
            pn.load(model)
