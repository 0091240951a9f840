"""The threads of one search. What they compute does not depend on how many there are."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

import numpy as np

from provenet.core.deadline import Deadline, TimeUp
from provenet.core.threads import available_cores
from provenet.fit.search.body import SMALL_BODY

_Item = TypeVar("_Item")


class Crew:
    """The caller's thread only waits and reports, so Ctrl-C reaches it at once. The others end at their next step."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline, self._stopped = deadline, Event()

    def watch(self) -> None:
        if self._stopped.is_set():
            raise TimeUp
        self.deadline.check()

    def each(
        self, work: Callable[[_Item], object], items: Sequence[_Item], size: float, activity: Callable[[], str]
    ) -> None:
        """The work is on bodies of about `size` weights. On small ones, threads would only contend for the GIL."""

        def quietly(item: _Item) -> None:
            # A step that overflows is simply not taken.
            with np.errstate(all="ignore"):
                work(item)

        cores = available_cores() if size > SMALL_BODY else 1
        self._stopped.clear()
        with ThreadPoolExecutor(max(min(cores, len(items)), 1)) as threads:
            try:
                pending = {threads.submit(quietly, item) for item in items}
                while pending:
                    self.deadline.progress(activity())
                    done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                self._stopped.set()
                raise
        self._stopped.clear()
