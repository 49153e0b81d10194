"""Tiles on a Dask cluster. Workers read their own windows, and the results come back in order to the one writer."""

import operator
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any, TypeVar

from clearcube.errors import ClusterError, needs_extra

T = TypeVar("T")
U = TypeVar("U")

_PATIENCE = 30  # seconds, for the scheduler and for a worker
_POLL = 2  # seconds
_AGAIN = "and the same command goes on"
_AHEAD = 3  # tiles for each thread, so that none waits for the writer


@dataclass(frozen=True)
class Cluster:
    client: Any
    address: str
    threads: int

    def map(self, work: Callable[[T], U], items: Sequence[T]) -> Generator[U, None, None]:
        import cloudpickle
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        client = self.client
        pending: deque[Any] = deque()
        try:
            # As a task and not as scattered data, the work can be made again if every worker that held it dies.
            shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
            # Tasks go to the workers that hold their inputs, so each gets a copy at once.
            copies = [
                client.submit(callable, shared, workers=[worker], allow_other_workers=True, pure=False)
                for worker in client.nthreads()
            ]
            for copy in copies:
                self._result(copy)
            for index, item in enumerate(items):
                pending.append(client.submit(operator.call, shared, item, priority=-index, pure=False))
                if len(pending) >= _AHEAD * self.threads:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        except KilledWorker as error:
            raise ClusterError("workers keep dying on one tile; give them more memory or fewer threads") from error
        except Exception as error:
            # A lost scheduler shows as any of Dask's errors, and some are bare ones.
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                raise ClusterError(f"{self.address}: the scheduler dropped the run; restart it, {_AGAIN}") from error
            raise

    def _result(self, future: Any) -> Any:
        """Dask itself would wait for ever for a worker."""
        while True:
            with suppress(TimeoutError):
                return future.result(_POLL)
            if future.done():  # the task's own error
                return future.result()
            _await_worker(self.client, self.address, f"has lost all its workers; start new ones, {_AGAIN}")


@contextmanager
def find_cluster(address: str | None) -> Iterator[Cluster | None]:
    """The scheduler at the address, or else the caller's active client, if there is one."""
    if address is None:
        client = _active_client()
        yield client and _checked(client)
        return
    with needs_extra("--scheduler", "dask"):
        from distributed import Client
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"{address}: no Dask scheduler answers there; give one such as tcp://host:8786") from error
    with client:
        yield _checked(client)


def _active_client() -> Any:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return None  # a task that waited for its own cluster could block it
        with suppress(ValueError):
            return distributed.default_client()
    return None


def _await_worker(client: Any, address: str, complaint: str) -> None:
    try:
        client.wait_for_workers(1, _PATIENCE)
    except TimeoutError as error:
        raise ClusterError(f"{address}: {complaint}") from error


def _checked(client: Any) -> Cluster:
    name, version = client.scheduler.address, metadata.version("clearcube")
    _await_worker(client, name, f"has no workers; start some with: dask worker {name}")
    for worker, found in client.run(metadata.version, "clearcube", on_error="return").items():
        if isinstance(found, str | ImportError) and found != version:
            raise ClusterError(f"{worker}: does not have clearcube {version}; install that on every worker")
    return Cluster(client, name, max(sum(client.nthreads().values()), 1))
