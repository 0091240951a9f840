"""The tensors that go into an imported model and come out of it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.inputs import read_inputs
from provenet.formats.onnx.foreign.reference import Reference
from provenet.formats.onnx.foreign.tails import read_outputs
from provenet.network.origin import Source


class Port(NamedTuple):
    name: str
    shape: tuple[int, ...]


class Signature:
    """Shapes are those for one point: a batch has the length 1."""

    def __init__(self, source: Source) -> None:
        self._model = onnx.ModelProto.FromString(source.onnx)
        self._graph, self._batch = Graph(self._model, None), source.batch
        self._inputs = read_inputs(self._graph, source.input_shape)

    @property
    def inputs(self) -> list[Port]:
        return [self._port(each.name, each.shape) for each in self._inputs]

    @property
    def outputs(self) -> list[Port]:
        """Files often leave these shapes out or state them wrongly, so the model is run."""
        outputs = read_outputs(self._graph)[0]
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            reference = Reference(self._graph, [output.name for output in outputs])
            values = reference({each.name: np.zeros(each.shape) for each in self._inputs}, np.asarray)
        return [
            Port(output.name, (1, 2)) if output.binary else self._port(output.name, value.shape)
            for output, value in zip(outputs, values, strict=True)
        ]

    @property
    def defaults(self) -> list[NDArray[Any]]:
        """The values of the inputs that have an initializer."""
        names = (each.name for each in self._model.graph.input)
        return [self._graph.constant(name) for name in names if name in self._graph.tensors]

    def computes(self, name: str) -> bool:
        return name in self._graph.producers

    def _port(self, name: str, shape: tuple[int, ...]) -> Port:
        return Port(name, (1, *shape[1:]) if self._batch > 1 and shape[:1] == (self._batch,) else shape)
