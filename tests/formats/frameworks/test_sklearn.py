import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from formats.sample_graphs import Builder
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import FeatureUnion, make_pipeline

from provenet.core.errors import ProvenetError, ProvenetWarning
from provenet.formats.model_files import load

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(3, 2, size=(30, 3))
SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 3, "random_state": 0}
ROUTES = {
    "direct": lambda model: model,
    "float32": lambda model: to_onnx(model, X[:1].astype(np.float32)),
    "float64": lambda model: to_onnx(model, X[:1]),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("activation", "scaler", "outputs"),
    [
        ("relu", preprocessing.StandardScaler(with_std=False), 1),
        ("tanh", preprocessing.StandardScaler(), 2),
        ("logistic", preprocessing.MinMaxScaler(clip=True), 1),
        ("identity", preprocessing.RobustScaler(with_centering=False), 2),
        ("relu", preprocessing.MaxAbsScaler(), 1),
        ("relu", preprocessing.StandardScaler(with_mean=False), 1),
    ],
)
def test_a_regressor_predicts_the_same(route, activation, scaler, outputs):
    model = make_pipeline(scaler, MLPRegressor(activation=activation, **SMALL)).fit(X, X[:, :outputs].squeeze())
    expected = model.predict(2 * X).reshape(len(X), -1)
    np.testing.assert_allclose(load(ROUTES[route](model))(2 * X), expected, atol=1e-12 if route == "direct" else 1e-5)


def behind(*transformers):
    return make_pipeline(*transformers, MLPRegressor(**SMALL))


def columns(*transformers, **options):
    return ColumnTransformer(list(transformers), **options)


def standard():
    return preprocessing.StandardScaler()


EXPORTABLE = {
    "columns": lambda: behind(columns(("a", standard(), [2, 0]), ("b", preprocessing.MinMaxScaler(), [1]))),
    "remainder": lambda: behind(columns(("a", standard(), [1]), remainder="passthrough")),
    "dropped": lambda: behind(columns(("a", "passthrough", [2]), ("b", "drop", [1]), ("c", standard(), []))),
    "weighted": lambda: behind(columns(("a", standard(), [0, 1]), ("b", PCA(1), [1, 2]), transformer_weights={"a": 3})),
    "nested": lambda: behind(columns(("a", make_pipeline(SimpleImputer(), standard(), PCA(1)), slice(0, 2)))),
    "PCA": lambda: behind(PCA(2)),
    "whitened": lambda: behind(standard(), PCA(2, whiten=True)),
    "incremental": lambda: behind(IncrementalPCA(2, whiten=True)),
    "SVD": lambda: behind(TruncatedSVD(2, random_state=0)),
    "selected": lambda: behind(
        VarianceThreshold(), RFE(Ridge(), n_features_to_select=3), SelectKBest(f_regression, k=2)
    ),
    "union": lambda: behind(FeatureUnion([("a", PCA(1)), ("b", standard())], transformer_weights={"b": 0.3})),
    "search": lambda: GridSearchCV(behind(standard()), {"mlpregressor__alpha": [0.1, 1]}, cv=2),
}
PIPELINES = {
    **EXPORTABLE,
    "skipped": lambda: behind("passthrough", FeatureUnion([("a", "drop"), ("b", "passthrough"), ("c", PCA(1))])),
    "mask": lambda: behind(columns(("a", standard(), [True, False, True]), ("b", "passthrough", [-1]))),
    "target": lambda: TransformedTargetRegressor(behind(standard()), transformer=preprocessing.MinMaxScaler(clip=True)),
    "plain target": lambda: make_pipeline(standard(), TransformedTargetRegressor(behind())),
}


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_pipeline_predicts_the_same(name, dtype):
    model = PIPELINES[name]().fit(X.astype(dtype), X.sum(axis=1).astype(dtype))
    np.testing.assert_allclose(load(model)(2 * X)[:, 0], model.predict(2 * X), atol=1e-12)


@pytest.mark.parametrize("name", EXPORTABLE)
def test_an_exported_pipeline_predicts_the_same(name):
    model = EXPORTABLE[name]().fit(X, X.sum(axis=1))
    np.testing.assert_allclose(load(ROUTES["float32"](model))(2 * X)[:, 0], model.predict(2 * X), atol=1e-5)


@pytest.mark.parametrize("last", [PCA(2), PCA(2, whiten=True), TruncatedSVD(2, random_state=0)], ids=str)
def test_targets_are_transformed_back(last):
    transformer = make_pipeline(preprocessing.RobustScaler(), last)
    model = TransformedTargetRegressor(behind(), transformer=transformer, check_inverse=False).fit(X, X**2)
    np.testing.assert_allclose(load(model)(2 * X), model.predict(2 * X), atol=1e-12)


@pytest.mark.parametrize("route", ["direct", "exported", "target"])
def test_columns_that_are_picked_by_name_keep_their_names(route):
    frame = pd.DataFrame(X, columns=["speed", "load", "age"])
    picked = ["load"] if route == "exported" else make_column_selector("lo")
    model = behind(columns(("a", standard(), ["age", "speed"]), ("b", "passthrough", picked)))
    model = TransformedTargetRegressor(model, transformer=standard()) if route == "target" else model
    model.fit(frame, X.sum(axis=1))
    network = load(to_onnx(model, frame[:1].astype(np.float32)) if route == "exported" else model)
    assert network.input_names == ("speed", "load", "age")
    np.testing.assert_allclose(network(X)[:, 0], model.predict(frame), atol=1e-5)


@pytest.mark.parametrize("route", [*ROUTES, "without ZipMap"])
@pytest.mark.parametrize("classes", [[0, 1], ["no", "yes"], [3, 5, 9], ["a", "b", "c"]], ids=str)
def test_a_classifier_gives_its_probabilities_or_its_logits(route, classes):
    model = make_pipeline(preprocessing.StandardScaler(), MLPClassifier(**SMALL)).fit(X, np.resize(classes, len(X)))
    export = ROUTES.get(route, lambda model: to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False}))
    source = export(model)
    with pytest.warns(ProvenetWarning, match="label output is set aside") if route != "direct" else nullcontext():
        whole = load(source)
    np.testing.assert_allclose(whole(X), model.predict_proba(X), atol=1e-5)
    for logits in (load(source, outputs="logits"), load(whole, outputs="logits")):
        assert logits.output_names == whole.output_names == tuple(map(str, classes)) and logits.depth
        np.testing.assert_allclose(softmax(logits(X), axis=1), model.predict_proba(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
@pytest.mark.parametrize("route", ["direct", "float32"])
def test_a_classifier_with_several_labels_gives_their_probabilities(route):
    model = MLPClassifier(**SMALL).fit(X, (X > 3).astype(int))
    np.testing.assert_allclose(load(ROUTES[route](model))(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_features_and_classes_become_names():
    model = MLPClassifier(**SMALL).fit(pd.DataFrame(X, columns=["a", "b", "c"]), np.resize(["no", "yes"], len(X)))
    assert (load(model).input_names, load(model).output_names) == (("a", "b", "c"), ("no", "yes"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (MLPRegressor, "not fitted"),
        (lambda: MLPClassifier(**SMALL).fit(X, np.zeros(len(X))), "one class"),
        (lambda: Ridge().fit(X, X), "not Ridge"),
        (lambda: make_pipeline(preprocessing.Normalizer(), MLPRegressor(**SMALL)).fit(X, X), "'normalizer' is a Norm"),
        (lambda: behind(columns(("kind", preprocessing.OneHotEncoder(), [0]))).fit(X, X), "'kind' is a OneHotEncoder"),
        (lambda: behind(preprocessing.FunctionTransformer(np.abs)).fit(X, X), "is a FunctionTransformer"),
        (lambda: behind(SimpleImputer(missing_values=7)).fit(X, X), "only if it replaces NaN"),
        (lambda: TransformedTargetRegressor(behind(), func=np.arcsinh, inverse_func=np.sinh).fit(X, X), "its target"),
        (lambda: TransformedTargetRegressor(behind()), "not fitted"),
        (lambda: GridSearchCV(behind(), {}, cv=2, refit=False).fit(X, X), "refit=False"),
    ],
)
def test_other_models_are_refused(make, message):
    with pytest.raises(ProvenetError, match=message):
        load(make())


def test_a_scaler_that_works_in_place_does_not_blind_the_self_check(monkeypatch):
    model = make_pipeline(preprocessing.StandardScaler(copy=False), MLPRegressor(**SMALL)).fit(X.copy(), X)
    assert load(model).inputs == 3
    monkeypatch.setattr("provenet.formats.frameworks.scikit.steps._steps", lambda *_: [])
    with pytest.raises(ProvenetError, match="self-check"):
        load(model)


def test_reading_a_file_needs_no_optional_package(tmp_path):
    g = Builder([1, 2])
    g.Relu("x")
    (tmp_path / "f.onnx").write_bytes(g.model().SerializeToString())
    script = (
        "import sys; sys.modules.update(torch=None, sklearn=None, onnxruntime=None)\n"
        "import provenet as pn; net = pn.load(sys.argv[1]); print(net.depth); net.to_torch()"
    )
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "f.onnx"], capture_output=True, text=True)
    assert result.stdout == "1\n"
    assert "ProvenetError: to_torch needs PyTorch" in result.stderr
