"""scikit-learn's perceptrons, alone or between affine transformers, by way of an ONNX graph in their own type."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import FeatureUnion

from provenet.core.errors import ProvenetError
from provenet.formats.agreement import Disturbance, require_agreement
from provenet.formats.frameworks.scikit.steps import GraphBuilder, kind, require_fitted, stages
from provenet.formats.layered import with_outputs
from provenet.formats.onnx.foreign import import_onnx
from provenet.formats.stored import Outputs, StoredModel
from provenet.network.graph_model import GraphModel
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import gradual_underflow

_OPERATORS = {"identity": "Identity", "logistic": "Sigmoid", "relu": "Relu", "softmax": "Softmax", "tanh": "Tanh"}


@gradual_underflow()
def import_sklearn(model: Any, outputs: Outputs | None = None) -> StoredModel:
    """What `predict_proba` gives, or for a regressor `predict`."""
    graph = GraphBuilder(_runs_in(model))
    output, mlp = _prediction(graph, model, "x")
    reader = _first_reader(model)
    found = import_onnx(graph.model(reader.n_features_in_, output), folder=None).model
    assert isinstance(found, GraphModel)
    features = getattr(reader, "feature_names_in_", None)
    found = replace(
        found,
        input_names=None if features is None else tuple(map(str, features)),
        output_names=tuple(map(str, mlp.classes_)) if found.ending else None,
    )
    _check(model, found)
    return StoredModel(found, hash_matches=True) if outputs is None else with_outputs(found, outputs)


def _runs_in(model: Any) -> type[np.floating[Any]]:
    """The type of the perceptron's weights, which is that of the data that it was fitted on."""
    _, last = (stages("", model) or [("", model)])[-1]
    if hasattr(last, "regressor_"):
        return _runs_in(last.regressor_)
    weights = getattr(last, "coefs_", ())
    return np.float32 if any(np.asarray(each).dtype == np.float32 for each in weights) else np.float64


def _prediction(graph: GraphBuilder, model: Any, x: str) -> tuple[str, Any]:
    """The value that the model predicts from x, and its perceptron."""
    *transformers, (_, last) = stages("model", model) or [("", model)]
    if type(last) not in (MLPClassifier, MLPRegressor, TransformedTargetRegressor):
        raise ProvenetError(f"of scikit-learn's models, MLPClassifier and MLPRegressor are read, not {kind(last)}")
    require_fitted(last)
    for name, transformer in transformers:
        x = graph.transform(name, transformer, x)
    if type(last) is not TransformedTargetRegressor:
        return _perceptron(graph, last, x), last
    y, mlp = _prediction(graph, last.regressor_, x)
    return graph.inverse_transform("target", last.transformer_, y), mlp


def _first_reader(model: Any) -> Any:
    """The first estimator that was fitted on the model's own columns, and so knows their number and names."""
    for _, stage in stages("", model):
        if type(stage) is TransformedTargetRegressor:
            return _first_reader(stage.regressor_)
        if type(stage) is FeatureUnion:
            readers = (_first_reader(part) for _, part in stage.transformer_list)
            return next((reader for reader in readers if reader is not None), None)
        if hasattr(stage, "n_features_in_"):
            return stage
    return None


def _perceptron(graph: GraphBuilder, mlp: Any, x: str) -> str:
    if type(mlp) is MLPClassifier and len(mlp.classes_) < 2:
        raise ProvenetError("the MLPClassifier was fitted on one class, so it has nothing to tell apart")
    arrays, last = list(zip(mlp.coefs_, mlp.intercepts_, strict=True)), mlp.out_activation_
    if last not in _OPERATORS:
        raise ProvenetError(f"the output activation {last!r} of the {kind(mlp)} is not supported")
    if last == "logistic" and mlp.n_outputs_ == 1:
        # The probabilities of two classes are the Softmax of (0, z).
        weight, bias = arrays[-1]
        arrays[-1], last = (np.hstack([np.zeros_like(weight), weight]), np.append(0, bias)), "softmax"
    for index, pair in enumerate(arrays):
        sigma = mlp.activation if index < len(arrays) - 1 else last
        x = graph.node(f"layer {index}", _OPERATORS[sigma], graph.node(f"layer {index}", "Gemm", x, *pair))
    return x


def _check(model: Any, network: GraphModel) -> None:
    """Compare with the model's own predictions, which it works out in float64 for such points."""
    predict = getattr(model, "predict_proba", model.predict)

    def source(points: Floats, disturb: Disturbance) -> Floats:
        # A scaler with copy=False writes over what it is given.
        table = disturb(points).copy()
        if network.input_names:
            import pandas

            table = pandas.DataFrame(table, columns=list(network.input_names))
        with warnings.catch_warnings(action="ignore"):
            return np.reshape(predict(table), (len(points), -1))

    require_agreement(network, source, precision=1e-7)
