"""Running jobs in order.

Opening the workers that a caller asks for.

Workers on a Dask cluster. Whatever goes wrong with the cluster itself is said in one line.
"""

import contextlib
import logging
import multiprocessing
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import bjenv
from bjenv import checks
from bjenv.checks import InputError

Progress = Callable[[str, int, int], None]  # a stage's name, the work done, the work in all
Result = TypeVar("Result")


class ClusterLostError(ConnectionError):
    """The Dask scheduler stopped. From `evaluate`, `results` holds the figures so far."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.results: list[Any] = []


class Workers:
    remote = False

    def __init__(self, executor: Executor, size: int) -> None:
        self.executor, self.size = executor, size

    def run(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """The jobs' results in order. Few are under way at once, so memory stays constant.

        A job whose `thread_safe` is false runs in this thread: users' code may not be thread-safe.
        """
        pending: deque[Future[Result] | Callable[[], Result]] = deque()

        def oldest() -> Result:
            job = pending.popleft()
            return self._wait_for(job) if isinstance(job, Future) else job()

        try:
            for job in jobs:
                here = not (getattr(job, "thread_safe", True) or self.remote)
                pending.append(job if here else self._submit(job))
                if len(pending) > 4 * self.size:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for left in pending:
                if isinstance(left, Future):
                    left.cancel()

    def _submit(self, job: Callable[[], Result]) -> Future[Result]:
        return self.executor.submit(_call, job)

    def _wait_for(self, future: Future[Result]) -> Result:
        return future.result()


def _call(job: Callable[[], Result]) -> Result:
    return job()


@contextlib.contextmanager
def open_workers(workers: int | None = None, cluster: Any = None) -> Iterator[Workers]:
    """Threads, or Dask: `cluster` is "local", a scheduler's address or a `Client`."""
    if isinstance(cluster, Workers):  # already open, for several evaluations in a row
        yield cluster
        return
    size = _available_cores() if workers is None else checks.integer("workers", workers, 1, 1024)
    if cluster is None:
        with ThreadPoolExecutor(size) as threads:
            yield Workers(threads, size)
        return
    checks.require_extra("cluster", "a cluster", "distributed")

    with open_cluster(cluster, size) as remote:
        yield remote


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_CONNECT_SECONDS, _WATCH_SECONDS = 10, 2


@contextlib.contextmanager
def open_cluster(cluster: Any, size: int) -> Iterator[Workers]:
    import distributed

    with contextlib.ExitStack() as stack:
        client = cluster
        if not isinstance(client, distributed.Client):
            stack.enter_context(_without_logs())
            if cluster == "local":
                cluster = stack.enter_context(_local_cluster(size))
            try:
                client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
            stack.callback(client.close)
        yield _Cluster(client, size)


class _Cluster(Workers):
    remote = True

    def __init__(self, client: Any, size: int) -> None:
        self._client, self._address = client, client.scheduler.address
        self._checked: set[str] = set()  # the workers that are known to have bjenv
        self._told_of_no_workers = False
        with self._noticing_loss():
            _check_version("scheduler", self._address, client.run_on_scheduler(_version_reader()))
            threads = self._look_at_workers()
        super().__init__(client.get_executor(pure=False), max(size, threads))

    def _submit(self, job: Callable[[], Result]) -> futures.Future[Result]:
        with self._noticing_loss():
            return super()._submit(job)

    def _wait_for(self, future: futures.Future[Result]) -> Result:
        with self._noticing_loss():
            # Dask cancels a future without waking those who wait for it.
            while not future.done():
                if not futures.wait([future], _WATCH_SECONDS).done:
                    self._look_at_workers()
            if not future.cancelled() and future.exception():
                self._look_at_workers()  # one that joined late may lack bjenv
            return future.result()

    def _look_at_workers(self) -> int:
        """Check those that are new. Returns the threads of all."""
        if self._client.status != "running":
            raise ConnectionError
        threads = self._client.nthreads()
        if new := list(threads.keys() - self._checked):
            versions = self._client.run(_version_reader(), workers=new, on_error="ignore")
            for address, version in versions.items():
                _check_version("worker", address, version)
            self._checked |= versions.keys()
        if not threads and not self._told_of_no_workers:
            message = f"the Dask scheduler at {self._address} has no workers; waiting for one"
            warnings.warn(message, stacklevel=1)
        self._told_of_no_workers = not threads
        return sum(threads.values())

    @contextlib.contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            if self._client.status == "running" and self._answers():
                raise
            raise ClusterLostError(f"the Dask scheduler at {self._address} has stopped") from error

    def _answers(self) -> bool:
        try:
            self._client.nthreads()
        except Exception:
            return False
        return True


def _version_reader() -> Callable[[], str | None]:
    # Dask sends a nested function whole, so it runs where bjenv is missing.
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
        # This is a new worker, running its parent's script again. The parent will say so.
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
def _without_logs() -> Iterator[None]:
    """Dask logs a traceback for each lost connection."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
