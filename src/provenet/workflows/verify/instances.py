"""The networks and properties of a list: all are checked first, so that a bad row does not show up after an hour."""

import math
import os
import pickle
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from provenet.core.errors import FileFormatError, ProvenetError, ProvenetWarning
from provenet.core.progress import Progress, silent
from provenet.core.property import Property
from provenet.core.text import counted
from provenet.formats.model_files import OutputChoice, weights_hash
from provenet.formats.reading import reading
from provenet.formats.vnnlib.instances import Instance
from provenet.formats.vnnlib.read import read_vnnlib
from provenet.jobs.journal import fingerprint
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.workflows.verify.one import verifiable

DEFAULT_TIMEOUT = 60.0
# Networks stay in memory from their check to their last row. Past this many weights they are read a second time.
_KEPT_WEIGHTS = 50_000_000
_FAULTS_SHOWN = 5


class _Checked(NamedTuple):
    inputs: int
    outputs: int
    fingerprint: str


def require_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ProvenetError(f"the time limit must be a positive number of seconds, not {timeout:g}")


def network_fingerprint(network: Network | GraphModel) -> str:
    """Equal weights round differently in another type or another graph, so those count too."""
    origin = network.origin
    weights = weights_hash(network) if isinstance(network, Network) else ""
    if origin is None:
        return fingerprint(weights, network.caveats)
    graph = fingerprint(*origin.source) if origin.source else origin.written or fingerprint(pickle.dumps(origin.traced))
    return fingerprint(weights, network.caveats, graph, origin.precisions)


class Batch:
    """Instances whose files all exist, can be read, and fit each other. Making one refuses any others.

    A name in `objects` stands for that model or property instead of a file.
    """

    def __init__(
        self,
        instances: Sequence[Instance],
        progress: Progress = silent,
        objects: Mapping[str, Any] | None = None,
        outputs: OutputChoice | None = None,
    ) -> None:
        self.instances, self._objects, self._outputs = instances, objects or {}, outputs
        # Missing files are the common fault, and the quickest to find.
        _refuse([(instance, fault) for instance in instances for fault in self._missing(instance)])
        self._paths = {
            instance: (Path(os.path.realpath(instance.locate(instance.network))), instance.locate(instance.prop))
            for instance in instances
        }
        self._rows_left = Counter(self._paths[instance][0] for instance in instances)
        self._kept: dict[Path, Network | GraphModel] = {}
        self._latest: dict[Path, Network | GraphModel] = {}
        self._networks: dict[Path, _Checked] = {}
        self._properties: dict[Path, _Checked] = {}
        faults = []
        for count, instance in enumerate(instances, 1):
            progress(f"Checking instance {count:,} of {len(instances):,}")
            try:
                with _warnings_naming(instance):
                    self._check(instance)
            except ProvenetError as error:
                faults.append((instance, str(error)))
                if len(faults) > _FAULTS_SHOWN:
                    break
        _refuse(faults)

    def fingerprints(self, instance: Instance) -> tuple[str, str]:
        """Of the content of the network and of the property."""
        network, prop = self._paths[instance]
        return self._networks[network].fingerprint, self._properties[prop].fingerprint

    def values(self, instance: Instance) -> tuple[Network | GraphModel, Property]:
        """The network and the property that have those fingerprints."""
        path = self._paths[instance][0]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ProvenetWarning)  # the check has given them
            if path not in self._kept and path not in self._latest:
                network = self._load(instance)
                _require_unchanged(instance.network, self._networks[path].fingerprint, network_fingerprint(network))
                self._latest = {path: network}
            prop, content = self._read(instance)
        _require_unchanged(instance.prop, self.fingerprints(instance)[1], content)
        return self._kept.get(path) or self._latest[path], prop

    def release(self, instance: Instance) -> None:
        """The row has its result."""
        path = self._paths[instance][0]
        self._rows_left[path] -= 1
        if self._rows_left[path] <= 0:
            self._kept.pop(path, None)

    def _check(self, instance: Instance) -> None:
        network_path, prop_path = self._paths[instance]
        if network_path not in self._networks:
            network = self._load(instance)
            self._networks[network_path] = _Checked(network.inputs, network.outputs, network_fingerprint(network))
            if sum(kept.size for kept in self._kept.values()) < _KEPT_WEIGHTS:
                self._kept[network_path] = network
        if prop_path not in self._properties:
            prop, content = self._read(instance)
            self._properties[prop_path] = _Checked(prop.inputs, prop.outputs, content)
        sizes = self._networks[network_path][:2], self._properties[prop_path][:2]
        for side, has, declares in zip(("input", "output"), *sizes, strict=True):
            if has != declares:
                found = counted(has, side)
                raise ProvenetError(f"{instance.network} has {found}, but {instance.prop} declares {declares:,}")

    def _load(self, instance: Instance) -> Network | GraphModel:
        model = self._objects.get(instance.network, instance.locate(instance.network))
        return verifiable(model, self._outputs, instance.network)

    def _read(self, instance: Instance) -> tuple[Property, str]:
        if instance.prop in self._objects:
            return self._objects[instance.prop], fingerprint(pickle.dumps(self._objects[instance.prop]))
        path = self._paths[instance][1]
        with reading(path):
            before, prop, after = path.read_bytes(), read_vnnlib(path), path.read_bytes()
        _require_unchanged(instance.prop, before, after)
        return prop, fingerprint(after)

    def _missing(self, instance: Instance) -> Iterator[str]:
        for name in (instance.network, instance.prop):
            path = instance.locate(name)
            if name in self._objects or os.path.exists(path):
                continue
            if os.path.exists(f"{path}.gz"):
                yield f"there is no file {path}, only {path.name}.gz; unpack it with gunzip"
            else:
                yield f"there is no file {path}" + (
                    "" if os.path.isabs(name) else " (paths start at the list's folder)"
                )


def _require_unchanged(name: str, before: object, now: object) -> None:
    if before != now:
        raise ProvenetError(f"{name} was changed during the run")


def _refuse(faults: list[tuple[Instance, str]]) -> None:
    """One error for all bad rows, with each fault at the first row that has it."""
    first: dict[str, Instance] = {}
    for instance, fault in faults:
        first.setdefault(fault, instance)
    lines = [f"{instance.source}, row {instance.row}: {fault}" for fault, instance in first.items()]
    if lines:
        more = ["and more"] if len(lines) > _FAULTS_SHOWN else []
        raise FileFormatError("\n       ".join(lines[:_FAULTS_SHOWN] + more))


@contextmanager
def _warnings_naming(instance: Instance) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ProvenetWarning)
        yield
    for warning in caught:
        warnings.warn(f"{instance.source}, row {instance.row}: {warning.message}", warning.category, stacklevel=4)
