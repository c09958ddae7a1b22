"""What the projects and files of one catalog share: the scheduler, and their background tasks."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from dexaflow.model.codebase import ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.catalog.registry import Registered, register_file
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer
from dexaflow.store import Store

T = TypeVar("T")
log = logging.getLogger("dexaflow.catalog")

RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 30.0
_SAVED_FILES_AT_ONCE = 4
_MOST_FILES_AT_ONCE = 8


class LoadContext:
    def __init__(self, scheduler: Scheduler, store: Store, root: Path) -> None:
        self.scheduler = scheduler
        self.store = store
        self.root = root
        # A file that was saved has a lane of its own, so that it never waits behind the others.
        self.fast_lane = asyncio.Semaphore(_SAVED_FILES_AT_ONCE)
        self.slow_lane = asyncio.Semaphore(min(os.cpu_count() or 1, _MOST_FILES_AT_ONCE))
        self.has_loaded = False
        self.revision = uuid4()
        self._tasks: set[asyncio.Task[None]] = set()
        self._latest: dict[Origin, Future[Registered]] = {}
        self._one_ended = asyncio.Event()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def until(self, condition: Callable[[], bool]) -> None:
        """The condition is tried whenever a piece of work ends."""
        while not condition():
            self._one_ended.clear()
            await self._one_ended.wait()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextmanager
    def observed_by(self, observer: Observer) -> Iterator[None]:
        self.scheduler.observers.append(observer)
        try:
            yield
        finally:
            self.scheduler.observers.remove(observer)

    def commit(self, change: Callable[[Batch], T]) -> asyncio.Future[T]:
        """Changes take effect in the order of these calls, whether or not anyone waits."""
        return asyncio.wrap_future(self.scheduler.edit(change))

    def register(self, origin: Origin, file: ParsedFile, digest: str = "") -> Future[Registered]:
        def note(done: Future[Registered]) -> None:
            if not done.exception() and done.result().is_news:
                self.revision = uuid4()

        outcome = self.scheduler.edit(lambda batch: register_file(batch, origin, file, digest))
        outcome.add_done_callback(note)
        self._latest[origin] = outcome
        return outcome

    def register_until_committed(self, origin: Origin, file: ParsedFile) -> None:
        """It gives up only if the file is registered anew meanwhile."""

        async def retry(outcome: Future[Registered]) -> None:
            pause = RETRY_SECONDS
            while await _fails(outcome):
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
                if self._latest.get(origin) is not outcome:
                    return
                outcome = self.register(origin, file)
            if self._latest.get(origin) is outcome:
                del self._latest[origin]

        self.start(retry(self.register(origin, file)))

    def forget(self, origin: Origin) -> None:
        self.register_until_committed(origin, ParsedFile())

    def shown(self, path: Path) -> Path:
        return path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._one_ended.set()
        if not task.cancelled() and (error := task.exception()):
            log.error("Loading Dags failed: %s", error, exc_info=error)


async def _fails(outcome: Future[Registered]) -> bool:
    """The scheduler has logged why."""
    (result,) = await asyncio.gather(asyncio.wrap_future(outcome), return_exceptions=True)
    return isinstance(result, Exception)


def is_pending(task: asyncio.Task[None] | None) -> bool:
    return task is not None and not task.done()
