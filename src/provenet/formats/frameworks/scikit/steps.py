"""scikit-learn's affine transformers, and the ways of combining them, as nodes of an ONNX graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn import decomposition, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from provenet.core.errors import ProvenetError
from provenet.formats.onnx.foreign.node import NUMBERS_IN_FLOAT32

# An operator, and the constants that follow the running value among its operands.
_Step = tuple[str, list[Any]]
_INVERSES = {"Add": "Sub", "Sub": "Add", "Mul": "Div", "Div": "Mul"}
_WRAPPERS = {"FrozenEstimator": "estimator"} | dict.fromkeys(
    ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"), "best_estimator_"
)


class GraphBuilder:
    """Each method adds nodes behind the value x, and gives the name of their result. The input is "x"."""

    def __init__(self, dtype: type[np.floating[Any]]) -> None:
        self._dtype = dtype
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: list[onnx.TensorProto] = []

    def node(self, name: str, operator: str, *operands: Any) -> str:
        """Beside float32 values, scikit-learn keeps a float64 constant or rounds it, by the step and the release."""
        constants = [np.asarray(each, np.float64) for each in operands if not isinstance(each, str)]
        if operator == "Gather" or all(np.array_equal(each.astype(self._dtype), each) for each in constants):
            return self._node(name, operator, operands, np.int64 if operator == "Gather" else self._dtype)
        wide = self._node(name, "Cast", operands[:1], to=onnx.TensorProto.DOUBLE)
        result = self._node(name, operator, [wide, *operands[1:]], np.float64, doc_string=NUMBERS_IN_FLOAT32)
        return self._node(name, "Cast", [result], to=onnx.TensorProto.FLOAT)

    def _node(self, name: str, operator: str, operands: Sequence[Any], dtype: type = np.float64, **more: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each, dtype) for each in operands]
        more |= {"axis": 1} if operator in ("Concat", "Gather") else {}
        self._nodes.append(helper.make_node(operator, names, [f"x{len(self._nodes)}"], name=name, **more))
        return self._nodes[-1].output[0]

    def transform(self, name: str, transformer: Any, x: str) -> str:
        for label, stage in stages(name, transformer):
            if type(stage) in (ColumnTransformer, FeatureUnion):
                x = self._side_by_side(label, stage, x)
            else:
                x = self._chain(label, _steps(label, stage), x)
        return x

    def inverse_transform(self, name: str, transformer: Any, x: str) -> str:
        for label, stage in reversed(stages(name, transformer)):
            x = self._chain(label, _inverse_steps(label, stage), x)
        return x

    def model(self, inputs: int, output: str) -> onnx.ModelProto:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self._dtype))
        first = helper.make_tensor_value_info("x", kind, ["batch", inputs])
        last = helper.make_tensor_value_info(output, kind, ["batch", None])
        graph = helper.make_graph(self._nodes, "mlp", [first], [last], self._tensors)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)

    def _constant(self, values: Any, dtype: type) -> str:
        self._tensors.append(numpy_helper.from_array(np.asarray(values, dtype), f"constant {len(self._tensors)}"))
        return self._tensors[-1].name

    def _chain(self, name: str, steps: Sequence[_Step], x: str) -> str:
        for operator, constants in steps:
            x = self.node(name, operator, x, *constants)
        return x

    def _side_by_side(self, name: str, stage: Any, x: str) -> str:
        if type(stage) is FeatureUnion:
            branches = [(label, part, x) for label, part in stage.transformer_list]
        else:
            require_fitted(stage)
            # Columns are given by number, name, mask, slice or function, and only this has them all as numbers.
            columns = stage._transformer_to_input_indices
            branches = [
                (label, part, self.node(label, "Gather", x, columns[label]))
                for label, part, _ in stage.transformers_
                if len(columns[label])
            ]
        weights = stage.transformer_weights or {}
        parts = [
            self.node(label, "Mul", self.transform(label, part, value), weights.get(label, 1))
            for label, part, value in branches
            if part != "drop"
        ]
        return self.node(name, "Concat", *parts)


def kind(stage: Any) -> str:
    return type(stage).__name__


def stages(name: str, model: Any) -> list[tuple[str, Any]]:
    """The named estimators that run one after the other, out of their pipelines and wrappers."""
    if model is None or isinstance(model, str):
        return []
    if type(model) is Pipeline:
        return [stage for label, step in model.steps for stage in stages(label, step)]
    if _is_stock(model) and kind(model) in _WRAPPERS:
        if not hasattr(model, _WRAPPERS[kind(model)]):
            raise ProvenetError(f"the {kind(model)} is not fitted, or has refit=False")
        return stages(name, getattr(model, _WRAPPERS[kind(model)]))
    return [(name, model)]


def _is_stock(stage: Any) -> bool:
    """A subclass from elsewhere may compute anything."""
    return type(stage).__module__.startswith("sklearn.")


def require_fitted(stage: Any) -> None:
    if not hasattr(stage, "n_features_in_"):
        raise ProvenetError(f"the {kind(stage)} is not fitted")


def _steps(name: str, stage: Any) -> list[_Step]:
    if type(stage) is preprocessing.FunctionTransformer and stage.func is None:
        return []
    rule = _selection if isinstance(stage, SelectorMixin) and _is_stock(stage) else _RULES.get(type(stage))
    if rule is None:
        raise ProvenetError(
            f"the step {name!r} is a {kind(stage)}; only scalers, PCA, TruncatedSVD, feature selectors and "
            "SimpleImputer can come before the perceptron, alone or in a ColumnTransformer or FeatureUnion"
        )
    require_fitted(stage)
    return rule(stage)


def _inverse_steps(name: str, stage: Any) -> list[_Step]:
    if type(stage) is preprocessing.FunctionTransformer and stage.inverse_func is None:
        return []
    if type(stage) in _SCALERS:
        steps = reversed(_steps(name, stage))
        return [(_INVERSES[operator], constants) for operator, constants in steps if operator != "Clip"]
    if _RULES.get(type(stage)) is _principal_components:
        scales = np.sqrt(stage.explained_variance_[:, None]) if stage.whiten else 1
        return [("MatMul", [scales * stage.components_]), ("Add", [stage.mean_])]
    if type(stage) is decomposition.TruncatedSVD:
        return [("MatMul", [stage.components_])]
    raise ProvenetError(
        f"its target is transformed by a {kind(stage)}, and only scalers, PCA and TruncatedSVD can be undone by a "
        "network; its regressor_ alone can be read"
    )


def _principal_components(pca: Any) -> list[_Step]:
    # Like scikit-learn, this projects the mean in the type of the data that it was fitted on.
    steps: list[_Step] = [("MatMul", [pca.components_.T]), ("Sub", [pca.mean_.reshape(1, -1) @ pca.components_.T])]
    scales = np.sqrt(pca.explained_variance_)
    return [*steps, *_used(("Div", [np.maximum(scales, np.finfo(scales.dtype).eps)], pca.whiten))]


def _selection(selector: Any) -> list[_Step]:
    return [("Gather", [selector.get_support(indices=True)])]


def _imputation(imputer: Any) -> list[_Step]:
    """Real numbers pass unchanged, except in columns that had no values at all."""
    missing = imputer.missing_values
    if imputer.add_indicator or (isinstance(missing, int | float | np.number) and not np.isnan(missing)):
        raise ProvenetError("a SimpleImputer is read only if it replaces NaN, and without add_indicator")
    return [("Gather", [np.flatnonzero(~np.isnan(imputer.statistics_.astype(np.float64)))])]


def _used(*steps: tuple[str, list[Any], bool]) -> list[_Step]:
    return [(operator, constants) for operator, constants, is_used in steps if is_used]


_SCALERS: dict[type, Callable[[Any], list[_Step]]] = {
    preprocessing.StandardScaler: lambda s: _used(("Sub", [s.mean_], s.with_mean), ("Div", [s.scale_], s.with_std)),
    preprocessing.RobustScaler: lambda s: _used(
        ("Sub", [s.center_], s.with_centering), ("Div", [s.scale_], s.with_scaling)
    ),
    preprocessing.MinMaxScaler: lambda s: _used(
        ("Mul", [s.scale_], True), ("Add", [s.min_], True), ("Clip", list(s.feature_range), s.clip)
    ),
    preprocessing.MaxAbsScaler: lambda s: _used(
        ("Div", [s.scale_], True), ("Clip", [-1, 1], getattr(s, "clip", False))
    ),
}
_RULES: dict[type, Callable[[Any], list[_Step]]] = {
    **_SCALERS,
    decomposition.PCA: _principal_components,
    decomposition.IncrementalPCA: _principal_components,
    decomposition.TruncatedSVD: lambda svd: [("MatMul", [svd.components_.T])],
    SimpleImputer: _imputation,
}
