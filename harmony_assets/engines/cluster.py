"""Running a job on a Dask cluster, with Dask's failures in Harmony's words."""

import asyncio
import logging
import operator
import pkgutil
import time
import uuid
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from typing import Any

from dask.task_spec import Task
from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning

from harmony_assets.engines.jobs import Job, T, ranges
from harmony_assets.engines.worker import RELEASE, request_for, request_for_precisions, serve
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import ModelSettings, Precision
from harmony_assets.models.registry import backend_name

WINDOW = 4  # ranges for each worker that are submitted and not yet read: their results wait in its memory
_CHECK_SECONDS = 1.0  # between checks on the cluster, while a result is awaited
_SILENCE_SECONDS = 30.0  # a busy scheduler may take this long to answer
_REMEMBER_SECONDS = 60.0  # a cluster that has just failed is not waited for again, pair after pair
_LOGGERS = "distributed", "distributed.client"  # they tell of a lost scheduler in tracebacks
_WAY_OUT = "or remove dask.scheduler from harmony.toml to run the model here."


class ClusterError(TransientError):
    """The scheduler or its workers are not there, so no job can be run."""


class Cluster:
    """A Dask scheduler. Each job connects to it, and Dask drops the tasks of a client that has left."""

    def __init__(self, address: str, patience: float) -> None:
        self._address, self._patience = address, patience
        self._failure, self._retry_at = "", 0.0
        self._precisions: dict[tuple[str, ModelSettings], list[Precision]] = {}
        # The older of two runs goes first, or their tasks would take turns and each load its model anew.
        self._priority = -time.time()

    def run(self, job: Job[T]) -> Generator[list[T], None, None]:
        """Each range's results, in order."""
        unsent, window = deque(ranges(job.positions)), deque[Any]()
        with job.model.hold(), self._client() as client:
            while unsent or window:
                room = WINDOW * max(self._count_workers(client), 1)
                while unsent and len(window) < room:
                    window.append(self._submit(client, request_for(job, unsent.popleft())))
                yield self._result(client, window.popleft())

    def precisions(self, source: str, settings: ModelSettings) -> Sequence[Precision]:
        """Those that a worker's device offers for this kind of model. One worker is asked, once."""
        if (key := (backend_name(source), settings)) not in self._precisions:
            with self._client() as client:
                asked = self._submit(client, request_for_precisions(source, settings))
                self._precisions[key] = self._result(client, asked)
        return self._precisions[key]

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """A connection, unless the cluster has just failed."""
        if self._failure and time.monotonic() < self._retry_at:
            raise ClusterError(self._failure)
        try:
            with _dask_silenced(), self._connected() as client:
                yield client
        except ClusterError as error:
            self._failure, self._retry_at = str(error), time.monotonic() + _REMEMBER_SECONDS
            raise

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        warnings.filterwarnings("ignore", category=VersionMismatchWarning)  # a table, at every connection
        try:
            client: Any = Client(self._address, set_as_default=False, timeout=self._patience, name="harmony")
        except Exception as error:
            reason = str(error.__cause__ or error).rpartition(">: ")[2].strip().partition("\n")[0]
            raise ClusterError(
                f"Cannot reach the Dask scheduler at {self._address} ({reason or 'no answer'}).\n"
                f"Start it, check the address and the TLS settings, {_WAY_OUT}"
            ) from None
        client.loop.asyncio_loop.set_exception_handler(lambda *_: None)  # for when the scheduler has gone
        try:
            yield client
        finally:
            with suppress(Exception):
                client.close(timeout=2)

    def _count_workers(self, client: Any) -> int:
        """How many take tasks. One that is over its memory limit does not."""
        self._check(client)
        limit = max(self._patience, _SILENCE_SECONDS)
        try:
            workers = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=limit)["workers"]
        except OSError:
            raise self._lost() from None
        return sum(worker["status"] == "running" for worker in workers.values())

    def _submit(self, client: Any, request: bytes) -> Any:
        self._check(client)
        # Found by name inside the task: a worker that lacks Harmony then fails the task, and does not crash.
        function = Task(None, pkgutil.resolve_name, f"{serve.__module__}:{serve.__name__}")
        key = f"harmony-{uuid.uuid4().hex}"
        return client.submit(
            operator.call, function, RELEASE, request, key=key, priority=self._priority, fifo_timeout="0 ms"
        )

    def _result(self, client: Any, future: Any) -> list[Any]:
        """Wait for a task. Dask alone would wait for ever for a worker, or for a scheduler that has hung."""
        # Not `future.result(timeout)`, whose timeout would break off the transfer of a large result.
        fetching = asyncio.run_coroutine_threadsafe(_fetch(future), client.loop.asyncio_loop)
        last_staffed = time.monotonic()
        while not wait([fetching], _CHECK_SECONDS).done:
            if self._count_workers(client):
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > self._patience:
                raise ClusterError(
                    f"The Dask scheduler at {self._address} has had no running worker for "
                    f"{self._patience:g} s.\nStart one with `dask worker`, raise dask.patience_seconds, "
                    f"{_WAY_OUT}"
                )
        try:
            return fetching.result()
        except HarmonyError as error:
            raise error from None
        except CancelledError:  # as the futures of a client that lost its scheduler are
            raise self._lost() from None
        except Exception as error:
            self._check(client)
            raise _explained(error) from None

    def _check(self, client: Any) -> None:
        if client.status != "running":
            raise self._lost()

    def _lost(self) -> ClusterError:
        return ClusterError(
            f"The Dask scheduler at {self._address} stopped answering.\n"
            "Start it again and repeat the command, which carries on from what was stored."
        )


async def _fetch(future: Any) -> list[Any]:
    results: list[Any] = await future
    return results


@contextmanager
def _dask_silenced() -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _explained(error: Exception) -> HarmonyError:
    if isinstance(error, KilledWorker):
        return TransientError(
            "Several Dask workers died while running the same items, perhaps for lack of memory.\n"
            "Read their logs, and start them with --memory-limit 0."
        )
    if isinstance(error, ImportError):
        return HarmonyError(
            f"A Dask worker lacks a package ({error}).\n"
            "Install the same harmony-assets[dask] on every worker, and restart it."
        )
    return TransientError(f"A Dask worker failed with {type(error).__name__}: {error}\nIts log has more.")
