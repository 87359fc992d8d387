"""Opening the workers that a caller asks for."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agents.workers.running import Workers
from bjenv import checks


@contextlib.contextmanager
def open_workers(workers: int | None = None, cluster: Any = None) -> Iterator[Workers]:
    """Threads, or Dask: `cluster` is "local", a scheduler's address or a `Client`."""
    if isinstance(cluster, Workers):  # already open, for several evaluations in a row
        yield cluster
        return
    size = _available_cores() if workers is None else checks.whole("workers", workers, 1, 1024)
    if cluster is None:
        with ThreadPoolExecutor(size) as threads:
            yield Workers(threads, size)
        return
    checks.require("cluster", "a cluster", "distributed")
    from agents.workers._dask import open_cluster

    with open_cluster(cluster, size) as remote:
        yield remote


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
