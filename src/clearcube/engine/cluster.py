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

_PATIENCE = 30  # seconds, for the scheduler and for a first worker
_AHEAD = 3  # tiles for each thread, so that none waits for the writer


@dataclass(frozen=True)
class Cluster:
    client: Any
    threads: int

    def map(self, job: Callable[[T], U], items: Sequence[T]) -> Generator[U, None, None]:
        import cloudpickle
        from distributed import KilledWorker

        # As a task and not as scattered data, the job can be made again if every worker that held it dies.
        client = self.client
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
        pending: deque[Any] = deque()
        # Tasks go to the workers that hold their inputs, so each gets a copy at once.
        copies = [
            client.submit(callable, shared, workers=[worker], allow_other_workers=True, pure=False)
            for worker in client.nthreads()
        ]
        try:
            client.gather(copies)
            for index, item in enumerate(items):
                pending.append(client.submit(operator.call, shared, item, priority=-index, pure=False))
                if len(pending) >= _AHEAD * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except KilledWorker as error:
            raise ClusterError("workers keep dying on one tile; give them more memory or fewer threads") from error
        except CancelledError as error:
            raise ClusterError("the scheduler dropped the run; check that it is still up, and start again") from error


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


def _checked(client: Any) -> Cluster:
    name, version = client.scheduler.address, metadata.version("clearcube")
    try:
        client.wait_for_workers(1, _PATIENCE)
    except TimeoutError as error:
        raise ClusterError(f"{name}: has no workers; start some with: dask worker {name}") from error
    for worker, found in client.run(metadata.version, "clearcube", on_error="return").items():
        if isinstance(found, str | ImportError) and found != version:
            raise ClusterError(f"{worker}: does not have clearcube {version}; install that on every worker")
    return Cluster(client, max(sum(client.nthreads().values()), 1))
