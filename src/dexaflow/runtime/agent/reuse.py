"""Under `isolation: run`, the workers that wait for another task of their run."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from dexaflow.runtime.agent.family import PROCESSORS
from dexaflow.runtime.agent.imports import LIFETIME, Key, Snapshot
from dexaflow.runtime.agent.worker import Worker

_COST_OF_A_WORKER = 10
"""In short tasks."""
_PATIENCE = 0.004
"""A run gets one more worker whenever so long passes and none of its own comes free."""
_PATIENCE_WHILE_BRISK = 0.03
"""Or so long after one came free: short tasks that crowd the processors gain nothing by more."""


@dataclass
class _Line:
    first: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Event = field(default_factory=asyncio.Event)
    freed_at: float = 0.0
    working: int = 0
    waiting: int = 0

    @property
    def has_work_for_another(self) -> bool:
        """And a processor for it."""
        return self.working < PROCESSORS and self.waiting >= _COST_OF_A_WORKER

    async def until_freed(self) -> None:
        """Or until it is time for one more worker."""
        self.freed.clear()
        brisk_for = self.freed_at + _PATIENCE_WHILE_BRISK - time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(max(_PATIENCE, brisk_for)):
                await self.freed.wait()


class IdleWorkers:
    def __init__(self, most: int) -> None:
        self._most = most
        self._idle: dict[Worker, tuple[Key, Snapshot, asyncio.TimerHandle]] = {}
        self._lines: WeakValueDictionary[Key, _Line] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, key: Key) -> AsyncIterator[None]:
        """A new worker is costly, so a task gives a busy one a moment."""
        line = self._lines.setdefault(key, _Line())
        line.waiting += 1
        try:
            async with line.first:
                if line.working and not self._find(key) and not line.has_work_for_another:
                    await line.until_freed()
        finally:
            line.waiting -= 1
        line.working += 1
        try:
            yield
        finally:
            line.working -= 1
            line.freed_at = time.monotonic()
            line.freed.set()

    def has_backlog(self, key: Key) -> bool:
        """Whether the run's workers have enough to go on with while the scheduler sends more."""
        line = self._lines.get(key)
        return line is not None and line.waiting > 2 * line.working

    def take(self, key: Key) -> tuple[Worker, Snapshot] | None:
        if not (worker := self._find(key)):
            return None
        _, snapshot, timer = self._idle.pop(worker)
        timer.cancel()
        return worker, snapshot

    def put(self, key: Key, worker: Worker, snapshot: Snapshot) -> None:
        timer = asyncio.get_running_loop().call_later(LIFETIME, self._dismiss, worker)
        self._idle[worker] = key, snapshot, timer
        if len(self._idle) > self._most:
            self._dismiss(next(iter(self._idle)))

    def _find(self, key: Key) -> Worker | None:
        """The one that worked last, whose caches are the warmest."""
        own = (it for it in reversed(self._idle) if self._idle[it][0] == key and not it.exit)
        return next(own, None)

    def _dismiss(self, worker: Worker) -> None:
        self._idle.pop(worker)[2].cancel()
        worker.dismiss()
