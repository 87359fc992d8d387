"""Workers that run jobs in parallel: local threads, or a Dask cluster.

Results come back in the order of the jobs. A fault of the cluster itself is reported as a one-line
error. `distributed` is optional, so it is imported only where a cluster is used.
"""

import contextlib
import functools
import logging
import multiprocessing
import os
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numba

import bjenv
from bjenv import checks
from bjenv.checks import InputError

Progress = Callable[[str, int, int], None]  # takes a stage's name, the work done and the total
_Result = TypeVar("_Result")

_PENDING_JOBS_PER_WORKER = 4
_CONNECT_TIMEOUT_SECONDS = 10
_CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]


class ClusterLostError(ConnectionError):
    """Raised by `agents.evaluate` and `agents.train` when their Dask scheduler stops.

    Training saves a checkpoint first, from which `resume=True` continues.

    Attributes:
        results: From `evaluate`, the `Evaluation`s of the rounds played so far. From `train`, it is
            empty.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.results: list[Any] = []


class Workers:
    """A pool of `size` workers. Get one from `open_workers`."""

    remote = False  # whether jobs are pickled and run in other processes

    def __init__(self, executor: Executor, size: int) -> None:
        self._executor = executor
        self.size = size

    def run(self, jobs: Iterable[Callable[[], _Result]]) -> Generator[_Result, None, None]:
        """Yield the jobs' results in order. Only a few are pending at once, to bound the memory.

        Unless the workers are remote, a job whose `thread_safe` attribute is false runs in the
        calling thread. That is for users' policies, which may not be thread-safe.
        """
        pending: deque[Future[_Result] | Callable[[], _Result]] = deque()

        def next_result() -> _Result:
            job = pending.popleft()
            return job.result() if isinstance(job, Future) else job()

        try:
            for job in jobs:
                can_submit = getattr(job, "thread_safe", True)
                pending.append(self._executor.submit(job) if can_submit else job)
                if len(pending) > _PENDING_JOBS_PER_WORKER * self.size:
                    yield next_result()
            while pending:
                yield next_result()
        finally:
            for unfinished in pending:
                if isinstance(unfinished, Future):
                    unfinished.cancel()


@contextlib.contextmanager
def open_workers(workers: int | None = None, cluster: Any = None) -> Iterator[Workers]:
    """Open a pool of `workers` threads or local Dask workers, by default one for each core.

    `cluster` is None for threads. For Dask, it is "local", a scheduler's address or a `Client`. An
    open `Workers` is used as it is, so that several evaluations can share it.
    """
    if isinstance(cluster, Workers):
        yield cluster
        return
    size = _CORES if workers is None else checks.integer("workers", workers, 1, 1024)
    if cluster is None:
        with ThreadPoolExecutor(size) as executor:
            yield Workers(executor, size)
        return
    checks.require_extra("cluster", "a cluster", "distributed")
    with _open_client(cluster, size) as client:
        yield _DaskWorkers(client, size)


class _DaskWorkers(Workers):
    remote = True

    def __init__(self, client: Any, size: int) -> None:
        self._client = client
        self._address = client.scheduler.address
        threads = sum(client.nthreads().values())
        if not threads:
            message = f"the Dask scheduler at {self._address} has no workers; waiting for one"
            warnings.warn(message, stacklevel=1)
        super().__init__(client.get_executor(pure=False), max(size, threads))

    def run(self, jobs: Iterable[Callable[[], _Result]]) -> Generator[_Result, None, None]:
        import cloudpickle

        version = bjenv.__version__

        # Each job checks its worker, as `Client.get_versions` would miss one that joins later.
        # Dask pickles a nested function by value, so this one starts even where bjenv is missing.
        def run_on_worker(pickled_job: bytes) -> Any:
            import bjenv

            if bjenv.__version__ != version:
                raise ImportError(f"it has bjenv {bjenv.__version__}")
            return pickle.loads(pickled_job)()

        pickled_jobs = map(cloudpickle.dumps, jobs)
        try:
            yield from super().run(functools.partial(run_on_worker, job) for job in pickled_jobs)
        except ImportError as error:
            raise InputError(
                f"a Dask worker cannot run this: {error}; "
                f"every worker needs bjenv {bjenv.__version__}, and whatever your agent imports"
            ) from None
        except Exception as error:
            # Dask cancels every job when it loses its scheduler.
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise ClusterLostError(f"the Dask scheduler at {self._address} has stopped") from error


@contextlib.contextmanager
def _open_client(cluster: Any, size: int) -> Iterator[Any]:
    """Yield a Dask client. One that the caller passed in is left open."""
    import distributed

    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    with contextlib.ExitStack() as stack:
        # Dask logs a traceback for each lost connection.
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL + 1))
        if cluster == "local":
            cluster = stack.enter_context(_local_cluster(size))
        try:
            client = distributed.Client(
                cluster, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
        stack.callback(client.close)
        yield client


def _local_cluster(size: int) -> Any:
    import distributed

    if getattr(multiprocessing.current_process(), "_inheriting", False):
        # This is a new worker that is running its parent's script again, for lack of a
        # `__main__` guard. It exits quietly, and the parent raises the error below.
        os._exit(1)
    try:
        return distributed.LocalCluster(
            n_workers=size,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError:
        raise InputError(
            'the workers of cluster="local" did not start: each imports your script, '
            'so put its work under `if __name__ == "__main__":`'
        ) from None
