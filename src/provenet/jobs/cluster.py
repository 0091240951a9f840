"""Jobs on a Dask cluster. Its scheduler itself sends the tasks of a dead worker to another."""

import logging
import pickle
import pkgutil
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from time import monotonic, sleep
from typing import Any

from provenet.core.errors import ProvenetError
from provenet.core.text import listed
from provenet.jobs.executors import Loss, Workers
from provenet.jobs.worker import VERSION, Job, packed

_HOW = "give the address that dask scheduler prints, such as tcp://HOST:8786"
_SECONDS_TO_CONNECT = 10.0
_SECONDS_FOR_FIRST_WORKER = 5.0
# Long enough for a dead worker to be started again.
_SECONDS_WITHOUT_WORKERS = 60.0
_SECONDS_BETWEEN_COUNTS = 1.0


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address."""
    if find_spec("distributed") is None:
        raise ProvenetError("a cluster needs Dask; install it with pip install 'provenet[cluster]'")
    from distributed import Client

    # Dask logs a traceback for what the command says in one line.
    log = logging.getLogger("distributed")
    with ExitStack() as stack:
        for logger in (log, log.getChild("client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = Client(_checked(address), timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except OSError as error:
            raise ProvenetError(f"no Dask scheduler answers at {address}; {_HOW}") from error
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=_SECONDS_TO_CONNECT)


def _checked(address: str) -> str:
    """A client waits for ever on a server that is silent, and takes long to close after any other fault."""
    import asyncio

    from distributed import Security
    from distributed.comm import connect, get_address_host_port

    async def identity() -> Any:
        line = await connect(address, timeout=_SECONDS_TO_CONNECT, **Security().get_connection_args("client"))
        try:
            await line.write({"op": "identity"})
            return (await line.read())["type"]
        finally:
            line.abort()

    try:
        host, port = get_address_host_port(address := address.strip())
    except (ValueError, NotImplementedError, ImportError):
        host, port = "", 0
    if not host or not 0 < port < 2**16:
        raise ProvenetError(f"{address!r} is not the address of a scheduler; {_HOW}")
    try:
        kind = asyncio.run(asyncio.wait_for(identity(), _SECONDS_TO_CONNECT))
    except Exception as error:  # another kind of server may answer anything, which Dask takes for a length
        how = "name its certificates in Dask's configuration" if address.startswith("tls:") else _HOW
        raise ProvenetError(f"no Dask scheduler answers at {address}; {how}") from error
    if kind == "Worker":
        raise ProvenetError(f"{address} is a worker, not its scheduler; {_HOW}")
    return address


class DaskWorkers(Workers):
    """A job gets one core for the thread that it takes. Making one checks the cluster."""

    def __init__(self, client: Any, executor: Any) -> None:
        super().__init__(executor)
        if client.asynchronous:
            raise ProvenetError("an asynchronous Dask client cannot be used; make one with asynchronous=False")
        if client.status != "running":
            raise ProvenetError(f"the Dask client is {client.status}")
        self._submit = executor.submit
        self._client, self._address = client, client.scheduler.address
        self._counted = self._staffed = monotonic()
        while not (threads := self._count()):
            if monotonic() - self._staffed > _SECONDS_FOR_FIRST_WORKER:
                raise ProvenetError(
                    f"the scheduler at {self._address} has no workers; start some with: dask worker {self._address}"
                )
            sleep(0.1)
        self._threads = threads
        self._require_same_version()

    def slots(self) -> int:
        if monotonic() - self._counted > _SECONDS_BETWEEN_COUNTS:
            self._threads, self._counted = self._count(), monotonic()
            if self._threads:
                self._staffed = self._counted
            elif self._counted - self._staffed > _SECONDS_WITHOUT_WORKERS:
                raise ProvenetError(f"the scheduler at {self._address} has no workers left")
        return max(1, self._threads)

    def capacity(self) -> int:
        return self.slots()

    def submit(self, job: Job) -> Future[Any]:
        content = packed(job, self._run, 1)
        with self._talking(), warnings.catch_warnings():
            # Data that is scattered instead dies with its worker, and takes the jobs with it.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._submit(pickle.loads, content, pure=False)

    def loss(self, error: BaseException, losses: int) -> Loss | None:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            # Dask blames every task on a worker that dies, so one more try shows whose fault it was.
            return Loss(alone=True) if losses == 1 else Loss("its workers died each time that it ran")
        if isinstance(error, CancelledError | OSError):
            raise ProvenetError(f"the scheduler at {self._address} was lost, or cancelled the jobs") from error
        if isinstance(error, ImportError):
            raise ProvenetError(f"a worker of {self._address} lacks provenet or what it needs: {error}") from error
        return None

    def close(self, unfinished: Iterable[Future[Any]]) -> None:
        if self._client.status == "running":
            super().close(unfinished)

    def _count(self) -> int:
        with self._talking():
            return int(sum(self._client.nthreads().values()))

    def _require_same_version(self) -> None:
        with self._talking():
            found = self._client.run(pkgutil.resolve_name, "provenet:__version__", on_error="return")
        cure = f"install provenet {VERSION} on every worker"
        if lacking := [worker for worker, version in found.items() if isinstance(version, ImportError)]:
            raise ProvenetError(f"provenet cannot be imported on {listed(lacking)}; {cure}")
        for worker, version in found.items():
            if isinstance(version, str) and version != VERSION:
                raise ProvenetError(f"the worker {worker} has provenet {version}; {cure}")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        lost = f"the scheduler at {self._address} was lost, or cancelled the jobs"
        if self._client.status != "running":
            raise ProvenetError(lost)
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise ProvenetError(lost) from error
            raise
