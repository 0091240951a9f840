"""The folder that experiments write into, with the journal from which an interrupted run resumes."""

import hashlib
import os
import shutil
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError, ProvenetWarning
from provenet.experiments.catalogue import EXPERIMENTS
from provenet.experiments.experiment import Claim
from provenet.experiments.running import Reproduced
from provenet.jobs.journal import Journal, tell_of_resuming, writing


class Folder:
    """`keys` has the fingerprint of each experiment of this run. What other runs have left unfinished stays."""

    def __init__(self, path: Path, keys: Mapping[str, str], fresh: bool) -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileFormatError(f"cannot make the folder {path}: {error.strerror or error}") from error
        for name in keys:
            for file in EXPERIMENTS[name].files:
                require_writable(path / file)
        self._path, self._keys = path, keys
        self._older: Path | None = None
        self._finished: set[str] = set()
        self._journal = Journal(path / "unfinished.resume")
        if fresh:
            self._journal.forget(self._keys.__contains__)

    def __enter__(self) -> "Folder":
        return self

    def __exit__(self, *error: Any) -> None:
        self._journal.__exit__(*error)

    def earlier(self) -> dict[str, Reproduced]:
        """What an interrupted run finished with the same setting, if its files are still as it wrote them."""
        records = {name: self._journal.get(key) for name, key in self._keys.items()}
        found = {name: result for name, record in records.items() if record and (result := self._read(name, record))}
        self._finished |= set(found)
        tell_of_resuming(len(found), len(records), stale=self._journal.count(records.__contains__) > len(found))
        return found

    def add(self, result: Reproduced) -> None:
        for name, content in result.files.items():
            self._write(self._path / name, content)
        files = {name: hashlib.sha256(content).hexdigest() for name, content in result.files.items()}
        record = {"claims": [asdict(claim) for claim in result.claims], "files": files, "seconds": result.seconds}
        self._journal.add(self._keys[result.name], record, result.name)
        self._finished.add(result.name)

    def finish(self) -> None:
        """After a complete run the next one starts afresh. After any other, it tries the experiments that failed."""
        if self._finished >= set(self._keys):
            self._journal.forget(self._keys.__contains__)

    def _write(self, path: Path, content: bytes) -> None:
        """Nothing is overwritten: what differs is set aside, and only once the new file is whole."""
        with writing(path):
            if path.is_file() and path.read_bytes() == content:
                return
            if path.is_symlink():
                # What it points to is not ours to write. From a subfolder, only an absolute link still reaches that.
                (self._older_folder() / path.name).symlink_to(os.path.realpath(path))
                path.unlink()
        with replacing(path) as scratch:
            scratch.write_bytes(content)
            if path.is_file():
                shutil.copy2(path, self._older_folder() / path.name)

    def _read(self, name: str, record: dict[str, Any]) -> Reproduced | None:
        try:
            files = {file: (self._path / Path(file).name).read_bytes() for file in record["files"]}
        except OSError:
            return None
        if {file: hashlib.sha256(content).hexdigest() for file, content in files.items()} != record["files"]:
            return None
        return Reproduced(name, tuple(Claim(**claim) for claim in record["claims"]), files, record["seconds"])

    def _older_folder(self) -> Path:
        if self._older is None:
            self._older = next(path for number in count(1) if not os.path.lexists(path := self._path / f"old{number}"))
            self._older.mkdir()
            message = f"files that were in {self._path} already, with another content, are kept in {self._older}"
            warnings.warn(message, ProvenetWarning, stacklevel=2)
        return self._older
