"""The networks and properties of a list. All are opened first, so that a bad row does not show up after an hour."""

import math
import os
import pickle
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from provenet.core.errors import FileFormatError, ProvenetError, ProvenetWarning
from provenet.core.progress import Progress, silent
from provenet.core.property import Property
from provenet.formats.model_files import OutputChoice, weights_hash
from provenet.formats.vnnlib.instances import Instance
from provenet.formats.vnnlib.read import Text, read_text
from provenet.jobs.journal import fingerprint
from provenet.network import Network
from provenet.workflows.verify.networks import Loaded
from provenet.workflows.verify.one import verifiable

DEFAULT_TIMEOUT = 60.0
# Networks stay in memory from their check to their last row. Past this many weights they are read a second time.
_KEPT_WEIGHTS = 50_000_000
_FAULTS_SHOWN = 5


def require_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ProvenetError(f"the time limit must be a positive number of seconds, not {timeout:g}")


def network_fingerprint(network: Loaded) -> str:
    """Equal weights round differently in another type or another graph, so those count too."""
    origin = network.origin
    weights = weights_hash(network) if isinstance(network, Network) else ""
    if origin is None:
        return fingerprint(weights, network.caveats)
    graph = fingerprint(*origin.source) if origin.source else origin.written or fingerprint(pickle.dumps(origin.traced))
    return fingerprint(weights, network.caveats, graph, origin.precisions)


class Batch:
    """`faults` says for an instance why its files cannot be read. A list without any other is refused.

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
        self.faults: dict[Instance, str] = {}
        self._paths = {
            each: [Path(os.path.realpath(each.locate(name))) for name in each.files[:-1]] for each in instances
        }
        self._rows_left = Counter(path for instance in instances for path in self._paths[instance])
        self._kept: dict[Path, Loaded] = {}
        self._latest: dict[Path, Loaded] = {}
        self._networks: dict[Path, str] = {}
        self._unreadable: dict[Path, str] = {}
        self._properties: dict[Path, str] = {}
        for count, instance in enumerate(instances, 1):
            progress(f"Checking instance {count:,} of {len(instances):,}")
            try:
                with _warnings_naming(instance):
                    self._check(instance)
            except ProvenetError as error:
                self.faults[instance] = str(error)
        if len(self.faults) == len(instances):
            _refuse(self.faults)

    def fingerprints(self, instance: Instance) -> tuple[Any, ...]:
        """Of the content of the networks, with their names, and of the property."""
        networks = [self._networks[path] for path in self._paths[instance]]
        return *networks, *(name for name, _ in instance.named), self._properties[instance.locate(instance.prop)]

    def values(self, instance: Instance) -> tuple[Loaded | dict[str, Loaded], Property | Text]:
        """The networks and the property that have those fingerprints."""
        paths = self._paths[instance]
        self._latest = {path: network for path, network in self._latest.items() if path in paths}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ProvenetWarning)  # the check has given them
            for name, path in zip(instance.files, paths, strict=False):
                if path not in self._kept and path not in self._latest:
                    network = self._load(instance, name)
                    _require_unchanged(name, self._networks[path], network_fingerprint(network))
                    self._latest[path] = network
        prop, content = self._read(instance)
        _require_unchanged(instance.prop, self.fingerprints(instance)[-1], content)
        networks = [self._kept.get(path) or self._latest[path] for path in paths]
        return {name: each for (name, _), each in zip(instance.named, networks, strict=False)} or networks[0], prop

    def release(self, instance: Instance) -> None:
        """The row has its result."""
        for path in self._paths[instance]:
            self._rows_left[path] -= 1
            if self._rows_left[path] <= 0:
                self._kept.pop(path, None)

    def _check(self, instance: Instance) -> None:
        for name in instance.files:
            if name not in self._objects and not os.path.exists(path := instance.locate(name)):
                hint = "" if os.path.isabs(name) else " (paths start at the list's folder)"
                raise FileFormatError(f"there is no file {path}{hint}")
        for name, path in zip(instance.files, self._paths[instance], strict=False):
            if path in self._unreadable:
                raise FileFormatError(self._unreadable[path])
            if path not in self._networks:
                try:
                    network = self._load(instance, name)
                except ProvenetError as error:
                    self._unreadable[path] = str(error)
                    raise
                self._networks[path] = network_fingerprint(network)
                if sum(kept.size for kept in self._kept.values()) < _KEPT_WEIGHTS:
                    self._kept[path] = network
        if (path := instance.locate(instance.prop)) not in self._properties:
            self._properties[path] = self._read(instance)[1]

    def _load(self, instance: Instance, name: str) -> Loaded:
        return verifiable(self._objects.get(name, instance.locate(name)), self._outputs, name)

    def _read(self, instance: Instance) -> tuple[Property | Text, str]:
        """A text is parsed by the row's job, within its time."""
        if instance.prop in self._objects:
            return self._objects[instance.prop], fingerprint(pickle.dumps(self._objects[instance.prop]))
        text = read_text(instance.locate(instance.prop))
        return text, fingerprint(text.text.encode())


def _require_unchanged(name: str, before: object, now: object) -> None:
    if before != now:
        raise ProvenetError(f"{name} was changed during the run")


def _refuse(faults: Mapping[Instance, str]) -> None:
    """One error for all bad rows, with each fault at the first row that has it."""
    first: dict[str, Instance] = {}
    for instance, fault in faults.items():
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
