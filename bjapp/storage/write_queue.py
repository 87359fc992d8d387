"""Background writes to the store, so that the web server never blocks on the disk or a lock."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from bjapp.storage.database import StoreError
from bjapp.storage.store import Store
from bjenv.checks import InputError

_T = TypeVar("_T")
_LOCK_SECONDS = 1.5  # how long one attempt waits for another program's lock
_RETRY_SECONDS = 0.5
_FLUSH_SECONDS = 0.25  # how long a player waits for their writes to reach the disk


@dataclass(frozen=True, eq=False)
class _QueuedWrite:
    change: Callable[[Store], object]
    profiles: Collection[int]
    done: asyncio.Event = field(default_factory=asyncio.Event)


class WriteQueue:
    """A `StoreWriter` that applies writes in order, in one background thread.

    A failed write stays queued and is retried. The store must be used only through this queue.
    """

    def __init__(self, store: Store, on_error_change: Callable[[], None]) -> None:
        self._store, self._on_error_change = store, on_error_change
        self.error_text: str | None = None  # why writes are failing
        self._executor = ThreadPoolExecutor(1)
        self._pending: list[_QueuedWrite] = []
        self._task: asyncio.Task[None] | None = None
        self._retries = True
        store.query(f"PRAGMA busy_timeout = {round(1000 * _LOCK_SECONDS)}")

    def write(self, change: Callable[[Store], object], profiles: Collection[int] = ()) -> None:
        self._pending.append(_QueuedWrite(change, profiles))
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._write_pending())

    async def wait_for_writes(self, profile: int | None) -> None:
        """Wait briefly for a profile's writes, so that the player is shown what has been saved."""
        writes = [entry for entry in self._pending if profile in entry.profiles]
        if writes and not self.error_text:
            await _wait_at_most(_FLUSH_SECONDS, writes[-1].done)

    async def run(self, query: Callable[[Store], _T]) -> _T:
        """Run a function on the store after the pending writes, or raise an `InputError`."""
        if self._pending and not self.error_text:
            await _wait_at_most(2 * _LOCK_SECONDS, self._pending[-1].done)
        error_text = self.error_text
        if not error_text:
            try:
                return await asyncio.wrap_future(self._executor.submit(query, self._store))
            except StoreError as error:
                error_text = error.error_text
        raise InputError(f"the saved play {error_text}; try again in a moment")

    async def close(self, seconds: float) -> bool:
        """Retry the pending writes for up to `seconds`, stop, and return whether all were saved."""
        timer = asyncio.get_running_loop().call_later(seconds, self.give_up)
        if self._task:
            await self._task
        timer.cancel()
        self._executor.shutdown()
        return not self._pending

    def give_up(self) -> None:
        """Stop after the next attempt that fails. This is safe to call from a signal handler."""
        self._retries = False

    async def _write_pending(self) -> None:
        while batch := list(self._pending):
            try:
                await asyncio.wrap_future(self._executor.submit(self._commit, batch))
            except StoreError as error:
                self._set_error(error.error_text)
                if not self._retries:
                    return
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            del self._pending[: len(batch)]
            for entry in batch:
                entry.done.set()
            self._set_error(None)

    def _commit(self, batch: list[_QueuedWrite]) -> None:
        with self._store.transaction():
            for entry in batch:
                entry.change(self._store)

    def _set_error(self, error_text: str | None) -> None:
        if error_text != self.error_text:
            self.error_text = error_text
            self._on_error_change()


async def _wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
