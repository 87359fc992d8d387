"""Workers that run jobs in parallel: local threads, or a Dask cluster.

Results come back in the order of the jobs. A fault of the cluster itself is reported as a one-line
error. `distributed` is optional, so it is imported only where a cluster is used.
"""

import contextlib
import logging
import multiprocessing
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import bjenv
from bjenv import checks
from bjenv.checks import InputError

Progress = Callable[[str, int, int], None]  # takes a stage's name, the work done and the total
_Result = TypeVar("_Result")

_PENDING_JOBS_PER_WORKER = 4
_CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 2


class ClusterLostError(ConnectionError):
    """Raised by `agents.evaluate` and `agents.train` when their Dask scheduler stops.

    Training saves a checkpoint first, from which `resume=True` continues.

    Args:
        message: The error's message.

    Attributes:
        results: From `evaluate`, the `Evaluation`s of the rounds played so far. From `train`, it is
            empty.

    Example:
        >>> try:  # doctest: +SKIP
        ...     results = agents.evaluate(["hilo", "basic"], cluster=address)
        ... except agents.ClusterLostError as error:
        ...     results = error.results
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

    def run(self, jobs: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the jobs' results in order. Only a few are pending at once, to bound the memory.

        Unless the workers are remote, a job whose `thread_safe` attribute is false runs in the
        calling thread. That is for users' policies, which may not be thread-safe.
        """
        pending: deque[Future[_Result] | Callable[[], _Result]] = deque()

        def next_result() -> _Result:
            job = pending.popleft()
            return self._wait_for(job) if isinstance(job, Future) else job()

        try:
            for job in jobs:
                can_submit = self.remote or getattr(job, "thread_safe", True)
                pending.append(self._submit(job) if can_submit else job)
                if len(pending) > _PENDING_JOBS_PER_WORKER * self.size:
                    yield next_result()
            while pending:
                yield next_result()
        finally:
            for unfinished in pending:
                if isinstance(unfinished, Future):
                    unfinished.cancel()

    def _submit(self, job: Callable[[], _Result]) -> Future[_Result]:
        return self._executor.submit(_call, job)

    def _wait_for(self, future: Future[_Result]) -> _Result:
        return future.result()


@contextlib.contextmanager
def open_workers(workers: int | None = None, cluster: Any = None) -> Iterator[Workers]:
    """Open a pool of workers for the length of a `with` block.

    Args:
        workers: The number of threads, or of local Dask workers. The default is one per core.
        cluster: None for threads. For Dask, "local", a scheduler's address or a `Client`. An open
            `Workers` is used as it is, so that several evaluations can share it.
    """
    if isinstance(cluster, Workers):
        yield cluster
        return
    size = _available_cores() if workers is None else checks.integer("workers", workers, 1, 1024)
    if cluster is None:
        with ThreadPoolExecutor(size) as executor:
            yield Workers(executor, size)
        return
    checks.require_extra("cluster", "a cluster", "distributed")
    with _open_client(cluster, size) as client:
        yield _DaskWorkers(client, size)


class _DaskWorkers(Workers):
    """The workers of a Dask cluster, each of which must have this version of bjenv."""

    remote = True

    def __init__(self, client: Any, size: int) -> None:
        self._client = client
        self._address = client.scheduler.address
        self._checked_workers: set[str] = set()
        self._warned_of_no_workers = False
        with self._detect_lost_scheduler():
            _check_version("scheduler", self._address, client.run_on_scheduler(_version_reader()))
            threads = self._check_workers()
        super().__init__(client.get_executor(pure=False), max(size, threads))

    def _submit(self, job: Callable[[], _Result]) -> Future[_Result]:
        with self._detect_lost_scheduler():
            return super()._submit(job)

    def _wait_for(self, future: Future[_Result]) -> _Result:
        with self._detect_lost_scheduler():
            # This polls, because Dask cancels a future without waking the threads that wait for it.
            while not future.done():
                if not wait([future], _POLL_SECONDS).done:
                    self._check_workers()
            if not future.cancelled() and future.exception():
                self._check_workers()  # the job may have failed on a new worker that lacks bjenv
            return future.result()

    def _check_workers(self) -> int:
        """Check the version on each new worker, and return the cluster's number of threads."""
        if self._client.status != "running":
            raise ConnectionError
        threads_by_worker = self._client.nthreads()
        if new := list(threads_by_worker.keys() - self._checked_workers):
            versions = self._client.run(_version_reader(), workers=new, on_error="ignore")
            for address, version in versions.items():
                _check_version("worker", address, version)
            self._checked_workers |= versions.keys()
        if not threads_by_worker and not self._warned_of_no_workers:
            message = f"the Dask scheduler at {self._address} has no workers; waiting for one"
            warnings.warn(message, stacklevel=1)
        self._warned_of_no_workers = not threads_by_worker
        return sum(threads_by_worker.values())

    @contextlib.contextmanager
    def _detect_lost_scheduler(self) -> Iterator[None]:
        """Turn an error into a `ClusterLostError` if the scheduler no longer responds."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            if self._client.status == "running" and self._scheduler_responds():
                raise
            raise ClusterLostError(f"the Dask scheduler at {self._address} has stopped") from error

    def _scheduler_responds(self) -> bool:
        try:
            self._client.nthreads()
        except Exception:
            return False
        return True


def _call(job: Callable[[], _Result]) -> _Result:
    return job()


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextlib.contextmanager
def _open_client(cluster: Any, size: int) -> Iterator[Any]:
    """Yield a Dask client. One that the caller passed in is left open."""
    import distributed

    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    with contextlib.ExitStack() as stack:
        stack.enter_context(_silence_dask_logs())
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


def _version_reader() -> Callable[[], str | None]:
    """Return a function that gives the version of bjenv wherever it runs, or None without bjenv."""

    # Dask pickles a nested function by value, so this one runs even where `agents` is missing.
    def version() -> str | None:
        try:
            import bjenv
        except ImportError:
            return None
        return bjenv.__version__

    return version


def _check_version(role: str, address: str, version: str | None) -> None:
    if version != bjenv.__version__:
        found = f"has bjenv {version}" if version else "does not have bjenv"
        raise InputError(
            f"the Dask {role} at {address} {found}; "
            f"install bjenv {bjenv.__version__} on the scheduler and on every worker"
        )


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


@contextlib.contextmanager
def _silence_dask_logs() -> Iterator[None]:
    """Silence Dask, which logs a traceback for each lost connection."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
