"""Running jobs in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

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

        A job with a true `in_caller` runs in this thread: users' code may not be thread-safe.
        """
        pending: deque[Future[Result] | Callable[[], Result]] = deque()

        def oldest() -> Result:
            job = pending.popleft()
            return self._wait_for(job) if isinstance(job, Future) else job()

        try:
            for job in jobs:
                here = getattr(job, "in_caller", False) and not self.remote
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
