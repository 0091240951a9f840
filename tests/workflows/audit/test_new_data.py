"""Nothing is said of new data on the strength of rows that a network has had."""

import hashlib
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest

import provenet as pn
from provenet.network.training_record import RowKey, training_to_json
from provenet.workflows.train.data import Examples
from provenet.workflows.train.overlap import overlap_with, recorded
from provenet.workflows.train.rows import record_of, split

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
    assert 0.9 * new < risk["new_rows"] <= new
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
    assert not other.test and not overlap_with(other.network, Examples("", X, X[:, 0], (14,))).new.any()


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
    known, candidates = (Examples("", x, 0 * x[:, 0], (1,), classes=("a",)) for x in (salaries, np.c_[:100_000]))
    record = record_of(known, *split(known, None, RANDOM), None)
    claimed = ~recorded(record, candidates).new
    assert claimed[salaries].all() and 6000 < claimed.sum() < 8000
    assert not {salaries.min(), salaries.max()} & set(record.ranges[0])
    stored = training_to_json(by_heart.network.training)
    assert sum(len(each["bits"]) for name in ("fitted", "held_out", "cells") for each in stored[name]) < 300


def test_the_keys_of_rows_are_those_that_saved_files_hold():
    x, y = np.array([[7, 1, -0.0]]), np.array([[0.1]])
    for grid, values in [((), "0000803f00000000cdcccc3d"), ((-1, 0, -4), "00000040000000000000803f")]:
        assert RowKey(True, (0,), grid).of(x, y)[0].tobytes() == hashlib.sha256(bytes.fromhex(values)).digest()


def resaved(x, form):
    return np.char.mod(form, x).astype(float)


def says_nothing_of_new_data(found):
    risk = found["generalization"]
    return (risk["new_rows"], risk["accuracy"], risk["errors"], risk["mean_error"]) == (0, None, [], None) and not (
        found["robustness"].get("on_new_data")
    )


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
@pytest.mark.parametrize("form", ["%.8g", "%.6g", "%.6f", "%.2f"])
def test_rows_that_were_saved_with_fewer_digits_are_not_new(by_heart, form):
    for rows in (OLD, slice(50), slice(None)):
        found = audited(by_heart, resaved(X[rows], form), COINS[rows])
        assert says_nothing_of_new_data(found) and any("other digits" in note for note in found["notes"])
    assert audited(by_heart, resaved(X[NEW], form), COINS[NEW])["generalization"]["new_rows"] > 540
    with pytest.warns(pn.ProvenetWarning, match="changed digits"):
        assert not pn.train(X[OLD], COINS[OLD], hidden=4, epochs=1, test=(resaved(X[OLD], form), COINS[OLD])).test
    with pytest.warns(pn.ProvenetWarning, match="none is held out"):
        assert not pn.train(resaved(X[OLD], form), COINS[OLD], start=by_heart, epochs=1).held_out


@pytest.mark.parametrize("count", [30, 257, 1000, 5000])
@pytest.mark.parametrize("even", [True, False])
def test_new_rows_between_dense_old_ones_are_not_taken_for_rounded(count, even):
    def curve(count):
        x = (np.linspace(0, 1, count) if even else np.random.default_rng(count).random(count) ** 3)[:, None]
        return Examples("", x, 2 * x, (1,))

    old = curve(count)
    record = record_of(old, *split(old, None, np.random.default_rng(0)), None)
    assert recorded(record, curve(3 * count + 11)).new.mean() > 0.85
    assert not recorded(record, replace(old, x=resaved(old.x, "%.6g"), y=resaved(old.y, "%.6g"))).new.any()


def test_rounding_is_noticed_in_a_wide_table_too():
    x = np.random.default_rng(1).normal(size=(600, 500))
    old, new = (Examples("", part, part[:, :1], (500,)) for part in (x[:300], x[300:]))
    record = record_of(old, old, None, None)
    assert recorded(record, replace(old, x=old.x.round(2), y=old.y.round(2))).obstacle == "rounded"
    assert recorded(record, new).new.mean() > 0.9


def test_newness_is_always_an_assumption(by_heart):
    finding = audited(by_heart, X[NEW], COINS[NEW])["findings"][0]
    assert finding["label"] == "Accuracy on new data" and "assuming that" in finding["meaning"]


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_a_network_built_through_rows_knows_them(tmp_path):
    frame = pd.DataFrame(X[:, :3]).add_prefix("x").assign(coin=COINS)
    pn.save(pn.build(frame[:60], target="coin"), path := tmp_path / "built.onnx")
    for rows in (frame[:60], frame[10:40], frame[:60].round(4)):
        assert says_nothing_of_new_data(pn.audit(path, data=rows, target="coin", budget=0.1).to_json())
    risk = pn.audit(path, data=frame[:160], target="coin", budget=0.1).to_json()["generalization"]
    assert risk["new_rows"] == 100 and risk["accuracy"]["lower"] < 0.5
    further = pn.train(frame[100:200], "coin", start=path, epochs=1, test=frame[:60])
    assert not further.test


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_a_saved_fit_cannot_tell_its_rows_and_says_nothing_of_new_data(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "y": abs(X[:, 0]) + X[:, 1] / 100})
    pn.save(built := pn.build(frame[OLD], target="y", tol=0.1), path := tmp_path / "fit.onnx")
    for model in (built, path):
        for rows in (frame[OLD], frame[:50], frame[OLD].round(6)):
            assert says_nothing_of_new_data(pn.audit(model, data=rows, budget=0.1).to_json())
    assert pn.audit(built, data=frame[NEW], budget=0.1).to_json()["generalization"]["new_rows"] == 600


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_rows_that_differ_only_in_their_number_are_repeats():
    x, y = np.c_[RANDOM.permutation(1000) + 17, np.tile(X[OLD], (5, 1))], np.tile(COINS[OLD], 5)
    fitted = pn.train(x, y, hidden=64, epochs=20, step=0.01, test=(np.c_[2000:2200, X[OLD]], COINS[OLD]))
    assert fitted.held_out["accuracy"].upper < 0.7 and not fitted.test and fitted.network.training.rows == 160
    assert says_nothing_of_new_data(audited(fitted, np.c_[2000:2200, X[OLD]], COINS[OLD]))


def test_a_time_that_the_target_depends_on_is_no_row_number():
    x = np.c_[:600, np.arange(600) % 30]
    early, late = (Examples("", part, part[:, 0] // 100 % 2, (2,), classes=("a", "b")) for part in (x[:400], x[400:]))
    assert recorded(record_of(early, early, None, None), late).new.mean() > 0.9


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
