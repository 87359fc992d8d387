"""Saved play for a server, whose tables must never wait for the disk or for a lock."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from bjapp.storage.database import StoreError
from bjapp.storage.store import Profile, Store
from bjenv.checks import InputError

_Answer = TypeVar("_Answer")
_LOCK_SECONDS, _RETRY_SECONDS, _PATIENCE_SECONDS = 1.5, 0.5, 0.25


@dataclass(frozen=True, eq=False)
class _QueuedWrite:
    change: Callable[[Store], object]
    paid: Mapping[int, int]
    done: asyncio.Event = field(default_factory=asyncio.Event)


class WriteQueue:
    """Writes in order, in one thread. What cannot be written yet counts, and is tried again."""

    def __init__(self, store: Store, on_trouble: Callable[[], None]) -> None:
        self._store, self._on_trouble = store, on_trouble
        self.error_text: str | None = None  # such as "is locked by another program"
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_QueuedWrite] = []
        self._saved_chips: dict[int, int] = {}
        self._writer: asyncio.Task[None] | None = None
        store.set_busy_timeout(_LOCK_SECONDS)

    def follow(self, profile: Profile) -> None:
        """Call it before asking for a profile's chips."""
        is_changing = any(profile.id in entry.paid for entry in self._waiting)
        if not (is_changing and profile.id in self._saved_chips):
            self._saved_chips[profile.id] = profile.chips

    def chips(self, profile: int) -> int:
        return self._saved_chips[profile] + sum(e.paid.get(profile, 0) for e in self._waiting)

    def write(self, change: Callable[[Store], object], paid: Mapping[int, int] = {}) -> None:
        self._waiting.append(_QueuedWrite(change, paid))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())

    async def refresh(self, profile: int) -> None:
        """Learn of what another game has done to a profile's chips."""
        if not self.error_text:
            self.write(lambda store: None, {profile: 0})
            await self.wait_for_writes(profile)

    async def wait_for_writes(self, profile: int | None) -> None:
        """Give a profile's changes a moment to reach the disk, so that what is shown is safe."""
        own = [entry for entry in self._waiting if profile in entry.paid]
        if own and not self.error_text:
            await _within(_PATIENCE_SECONDS, own[-1].done)

    async def ask(self, question: Callable[[Store], _Answer]) -> _Answer:
        """After all that is waiting to be written."""
        if self._waiting and not self.error_text:
            await _within(2 * _LOCK_SECONDS, self._waiting[-1].done)
        problem = self.error_text
        if not problem:
            try:
                return await asyncio.wrap_future(self._thread.submit(question, self._store))
            except StoreError as error:
                problem = error.error_text
        raise InputError(f"the saved play {problem}; try again in a moment")

    async def close(self, seconds: float) -> bool:
        """Whether everything was written in time."""
        if self._waiting:
            await _within(seconds, self._waiting[-1].done)
        if self._writer:
            self._writer.cancel()
        self._thread.shutdown()
        return not self._waiting

    async def _write_all(self) -> None:
        while batch := list(self._waiting):
            try:
                self._saved_chips |= await asyncio.wrap_future(
                    self._thread.submit(self._commit, batch)
                )
            except StoreError as error:
                self._set_trouble(error.error_text)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            del self._waiting[: len(batch)]
            for entry in batch:
                entry.done.set()
            self._set_trouble(None)

    def _commit(self, batch: list[_QueuedWrite]) -> dict[int, int]:
        with self._store.transaction():
            for entry in batch:
                entry.change(self._store)
            return {each: self._store.chips(each) for entry in batch for each in entry.paid}

    def _set_trouble(self, problem: str | None) -> None:
        if problem != self.error_text:
            self.error_text = problem
            self._on_trouble()


async def _within(seconds: float, event: asyncio.Event) -> None:
    try:
        await asyncio.wait_for(event.wait(), seconds)
    except TimeoutError:
        return
