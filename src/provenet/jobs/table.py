"""A table that grows as results come, with the journal beside it from which an interrupted run resumes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from provenet.core.atomic import replacing
from provenet.core.errors import ProvenetError
from provenet.jobs.journal import Journal, set_aside, tell_of_resuming, writing
from provenet.jobs.rows import Cells, journal_of, result_row


class ResultTable:
    """Rows are added in any order, each group at its `place`. When the run ends they are put in order."""

    def __init__(self, path: Path, columns: Sequence[str], journal: Journal) -> None:
        self._path, self._journal = path, journal
        self._texts = {-1: result_row(path, columns)}

    def earlier(self, key: str) -> Any:
        """What an interrupted run recorded under this fingerprint, or None."""
        return self._journal.get(key)

    def start(self, reused: Mapping[int, Sequence[Cells]], rows_in_all: int) -> None:
        """Write the rows that an interrupted run left. A file that holds anything else is kept under another name."""
        self._texts |= {place: self._text(rows) for place, rows in reused.items()}
        tell_of_resuming(sum(map(len, reused.values())), rows_in_all, stale=self._journal.count() > len(reused))
        with writing(self._path):
            if self._path.exists() and not self._holds_nothing_else():
                set_aside(self._path)
        self._put_in_order()

    def add(self, place: int, rows: Iterable[Cells], key: str | None, value: Any) -> None:
        """Without a key the rows are not recorded, so a resumed run tries them again."""
        if key is not None:
            self._journal.add(key, value)
        self._texts[place] = self._text(rows)
        with writing(self._path), self._path.open("ab") as stream:
            stream.write(self._texts[place])

    def finish(self, *, complete: bool) -> None:
        """After a complete run the next one starts afresh. After any other, it tries the rows that failed."""
        self._put_in_order()
        if complete:
            self._journal.forget()

    def _put_in_order(self) -> None:
        with replacing(self._path) as scratch:
            scratch.write_bytes(b"".join(self._texts[place] for place in sorted(self._texts)))

    def _text(self, rows: Iterable[Cells]) -> bytes:
        return b"".join(result_row(self._path, cells) for cells in rows)

    def _holds_nothing_else(self) -> bool:
        ours = set(b"".join(self._texts.values()).splitlines(keepends=True))
        with self._path.open("rb") as stream:
            # The last line may have been cut short.
            return all(line in ours or any(whole.startswith(line) for whole in ours) for line in stream)


@contextmanager
def result_table(path: Path | None, columns: Sequence[str], fresh: bool) -> Iterator[ResultTable | None]:
    if path is None:
        yield None
        return
    with Journal(journal_of(path)) as journal:
        if fresh:
            journal.forget()
        yield ResultTable(path, columns, journal)


@contextmanager
def old_table_withdrawn(path: Path, columns: Sequence[str]) -> Iterator[None]:
    """An earlier run's table is kept under another name, so that it cannot pass for that of a run that fails.

    That of an unfinished run stays to be resumed, unless the block fails before it has written the table again.
    """

    def version() -> tuple[int, int] | None:
        with suppress(OSError), path.open("rb") as stream:
            if stream.readline(1024) == result_row(path, columns) and stream.read(1):
                return path.stat().st_ino, path.stat().st_mtime_ns
        return None

    def withdraw() -> None:
        with Journal(journal_of(path)):
            set_aside(path)

    if version() and not journal_of(path).exists():
        withdraw()
    before = version()
    try:
        yield
    except BaseException:
        if before and version() == before:
            with suppress(ProvenetError):  # Another run is writing it.
                withdraw()
        raise
