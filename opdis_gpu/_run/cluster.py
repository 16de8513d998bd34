"""A job on the workers of a Dask cluster, which places the tasks and repeats lost ones."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, TypeVar

from .._core.arrays import Array, Ints, to_host
from .._core.errors import needs
from .._table import Kind, Table
from .devices import choose
from .executors import Spread
from .job import Job
from .searcher import Searcher

T = TypeVar("T")

_FIRST_USE = threading.Lock()


class Cluster(Spread):
    prefix = "dask: "

    def __init__(self, job: Job, client: Any, device: str, threads: int | None) -> None:
        with needs("dask"):
            from distributed import Client
        if not isinstance(client, Client):
            raise TypeError(f"client must be a dask.distributed.Client, not {client!r:.60}.")
        if client.status == "closed":
            raise ValueError("The Dask client is closed. Connect a new one.")
        self._client = client
        self._executor = client.get_executor(pure=False)
        self._parcel = _Parcel(replace(job, table=_Columns(job)), device, threads)
        self._sent = self._send()

    def _send(self) -> Any:
        return self._client.scatter(self._parcel, broadcast=True, hash=False)

    def submit(self, method: Callable[..., T], *arguments: Any) -> Future[T]:
        if self._sent.status != "finished":  # every worker that held it has gone
            self._sent = self._send()
        task: Future[T] = self._executor.submit(_call, self._sent, _Call(method, arguments))
        return task

    def capacity(self) -> int:
        """One task at work on each worker and one on its way. Workers may come and go."""
        return 2 * max(1, len(self._client.nthreads()))

    def close(self) -> None:
        self._sent.cancel()


class _Columns(Table):
    """The compared numbers alone: nothing else of the caller's table leaves the machine."""

    def __init__(self, job: Job) -> None:
        self.data = {j: to_host(job.table.column(j)) for j in job.columns}
        self._kinds = {j: job.table.kind(j) for j in job.columns}
        self.names = [name if j in self.data else None for j, name in enumerate(job.table.names)]
        self.n_rows = job.table.n_rows

    def kind(self, j: int) -> Kind:
        return self._kinds[j]

    def numbers(self, j: int) -> Array:
        return self.data[j]

    labels = column = numbers

    def take(self, rows: Ints) -> Any:
        return {j: column[rows] for j, column in self.data.items()}


class _Parcel:
    """What each worker is sent. Its searcher lives as long as Dask keeps it there."""

    def __init__(self, job: Job, device: str, threads: int | None) -> None:
        self.job, self.device, self.threads = job, device, threads
        self._searcher: Searcher | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.job, self.device, self.threads)

    def searcher(self) -> Searcher:
        from distributed import get_worker

        with _FIRST_USE:
            if self._searcher is None:
                threads = self.threads or get_worker().state.nthreads
                self._searcher = Searcher(self.job, choose(self.device, threads, self.job.demand()))
            return self._searcher


class _Call:
    """Opaque, so that Dask does not search the arguments for tasks."""

    def __init__(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.method, self.arguments = method, arguments


def _call(parcel: _Parcel, call: _Call) -> Any:
    return call.method(parcel.searcher(), *call.arguments)
