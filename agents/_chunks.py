"""Work in seeded chunks, so that results do not depend on who runs them, or in what order."""

import contextlib
import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np

from bjenv import _checks
from bjenv._kernels.jit import Array

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 10


class Stream(IntEnum):
    """Separate uses of one seed never share shoes: no agent is judged on its training deals."""

    TRAINING = 1
    EVALUATION = 2
    SAMPLING = 3


def chunk_keys(stream: Stream, seed: int, *place: int) -> Array:
    """Two keys for a chunk: one for its shoes, and one for any other chance."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream), *place))
    return sequence.generate_state(2, np.uint64)


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    executor: Executor
    size: int
    remote: bool

    def run(self, jobs: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """The jobs' results in order. Few are under way at once, so memory stays constant.

        A job with a true `in_caller` runs in this thread: users' code may not be thread-safe.
        """
        pending: deque[Future[_Result] | Callable[[], _Result]] = deque()

        def oldest() -> _Result:
            job = pending.popleft()
            return job.result() if isinstance(job, Future) else job()

        try:
            for job in jobs:
                here = getattr(job, "in_caller", False) and not self.remote
                pending.append(job if here else self.executor.submit(_call, job))
                if len(pending) > 4 * self.size:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for left in pending:
                if isinstance(left, Future):
                    left.cancel()


def _call(job: Callable[[], _Result]) -> _Result:
    return job()


@contextlib.contextmanager
def open_workers(workers: int | None = None, cluster: Any = None) -> Iterator[Workers]:
    """Threads, or Dask: `cluster` is "local", a scheduler's address or a `Client`."""
    if isinstance(cluster, Workers):  # already open, for several evaluations in a row
        yield cluster
        return
    size = available_cores() if workers is None else _checks.whole("workers", workers, 1, 1024)
    if cluster is None:
        with ThreadPoolExecutor(size) as threads:
            yield Workers(threads, size, remote=False)
        return
    _checks.require("cluster", "a cluster", "distributed")
    import distributed

    with contextlib.ExitStack() as stack:
        client = cluster
        if cluster == "local":
            cluster = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=size,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            )
        if not isinstance(client, distributed.Client):
            try:
                client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ValueError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
            stack.enter_context(client)
        size = max(size, sum(client.nthreads().values()))
        yield Workers(client.get_executor(pure=False), size, remote=True)
