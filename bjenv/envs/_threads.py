"""Stepping parts of a vector environment at once. Kernels release the GIL."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

_PARTS_A_THREAD = 4  # so that a thread which starts late, or runs slowly, holds nobody up


def share_out(work: Callable[[int, int], None], size: int, threads: int) -> None:
    """Call `work(start, stop)` on parts of a range. This thread is one of the `threads`."""
    count = _PARTS_A_THREAD * threads
    parts = deque(itertools.pairwise(size * place // count for place in range(count + 1)))

    def take_parts() -> None:
        while True:
            try:
                part = parts.popleft()
            except IndexError:
                return
            work(*part)

    others = [_helpers(threads - 1, os.getpid()).submit(take_parts) for _ in range(threads - 1)]
    try:
        take_parts()
    finally:
        wait(others)
    for future in others:
        future.result()


@functools.cache
def _helpers(count: int, process: int) -> ThreadPoolExecutor:
    """Kept here so that envs can be copied, and by process as a fork loses its threads."""
    return ThreadPoolExecutor(count, "bjenv")
