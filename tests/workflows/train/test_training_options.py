from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import provenet as pn
from provenet.workflows.train.options import TrainingOptions, grouped

X = np.linspace(0, 1, 40)


def test_every_released_keyword_has_its_effect(tmp_path):
    for name, x in (("fit.csv", X), ("test.csv", X[:7] + 0.001)):
        table = pd.DataFrame({"1": x, "2": 1 - x, "3": 5 + (x > 0.1)})
        table.to_csv(tmp_path / name, sep=";", decimal=",", index=False)
    reports = []
    with pytest.warns(pn.ProvenetWarning, match="hardly better"):
        fitted = pn.train(
            tmp_path / "fit.csv", "3", hidden=(3,), conv=(), activation="tanh", start=None, initialisation="xavier",
            frozen=[0], optimiser="sgd", step=0.01, schedule="cosine", batch=8, epochs=2, weight_decay=0.5, scale=False,
            holdout=0.25, test=tmp_path / "test.csv", labels=True, inputs=["1"], decimal=",", header=True, seed=3,
            device="cpu", progress=reports.append,
        )  # fmt: skip
    settings = {"optimiser": "sgd", "step": 0.01, "schedule": "cosine", "batch": 8, "epochs": 2, "weight_decay": 0.5}
    assert fitted.settings.items() >= (settings | {"seed": 3, "device": "cpu"}).items()
    assert (fitted.classes, fitted.network.input_names) == (("5", "6"), ("1",))
    assert (fitted.rows["held_out"], fitted.rows["test"]) == (10, 7) and reports
    drawn = pn.learn.initialise([1, 3, 2], "xavier", activation="tanh", seed=np.random.default_rng(3).spawn(3)[1])
    assert fitted.network.layers[0] == drawn.layers[0]


def test_each_option_is_in_one_group_and_is_described():
    names = [field.name for group in grouped({}) for field in fields(group)]
    assert sorted(names) == sorted(TrainingOptions.__annotations__)
    assert [name for name in names if f"`{name}`" not in pn.train.__doc__ and f"`{name}=" not in pn.train.__doc__] == []


@pytest.mark.parametrize(("name", "hint"), [("optimizer", "did you mean 'optimiser'"), ("lr", "options are .*step")])
def test_an_unknown_keyword_is_named(name, hint):
    with pytest.raises(TypeError, match=f"'{name}'.*{hint}"):
        pn.train(X, X, **{name: 1})
